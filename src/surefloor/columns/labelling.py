"""The tables of the round trip: a pool with no labels, and the rows to label."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from surefloor.columns import pick_codes
from surefloor.columns.fields import Field, row_ids
from surefloor.columns.fitting import Fitting
from surefloor.columns.layout import OUTCOMES, Layout, Naming
from surefloor.columns.matching import match
from surefloor.columns.pick_codes import Codes
from surefloor.columns.source import TableSource
from surefloor.data.arrays import Ints
from surefloor.data.batches import Batches, Stream
from surefloor.data.hashing import Hashes
from surefloor.data.identities import id_hashes
from surefloor.data.labels import spelling
from surefloor.errors import InputError
from surefloor.scores.campaign.fitted import SequentialFit
from surefloor.scores.campaign.picking import Candidates
from surefloor.scores.campaign.returns import Placed
from surefloor.scores.segments.context import GAPS, text_key
from surefloor.tables import Batch
from surefloor.tables.cells import Steps
from surefloor.tables.literals import as_json, as_text
from surefloor.tables.reordering import reordered

# Without an id column, `pick` adds this one: the row's position in the pool, counted from 0.
POSITION = "pool_row"
_ROUNDED = r"^\d([.,]\d+)?E\+\d\d$"

Columns = dict[str, tuple[str, ...]]


def pool_columns(pool: Fitting, naming: Naming, ids: str | None, has_meaning: bool) -> Columns:
    """The columns for a campaign to remember, with those of the id and of the outcome."""
    layout = pool.layout
    table = pool.source.table
    predicted = layout.main.role != "score" or "prediction" in layout.columns
    possible = "label" if predicted and not has_meaning else "correct"
    role = next((role for role in OUTCOMES if role in naming.roles), possible)
    if role == "label" and possible != "label":
        raise InputError("with --meaning, or without --prediction, use --correct, not --label")
    if role in naming.roles:
        name = table.lookup(naming.roles[role]) or naming.roles[role]
    else:
        # A column that is already there may hold the model's own answer.
        names = (role if number == 1 else f"{role}_{number}" for number in count(1))
        name = next(name for name in names if table.lookup(name) is None)
    id_name = POSITION if ids is None else pool.source.finder.find(ids, "--id").name
    return replace(layout, columns=layout.columns | {role: (name,)}).columns | {"id": (id_name,)}


@dataclass(frozen=True)
class Picking:
    fit: SequentialFit
    source: TableSource
    layout: Layout
    id: Field | None  # None where positions are the ids
    role: str
    outcome: str  # the name of the column to fill in

    @classmethod
    def of(
        cls, fit: SequentialFit, source: TableSource, naming: Naming, ids: str | None
    ) -> "Picking":
        layout = match(fit.ungated, source, of_inputs(naming), units=True)
        name = id_name(fit, ids)
        fit.check_units("unit" in layout.columns)
        field = source.finder.lookup(name) if name == POSITION else source.finder.find(name, "--id")
        pick_codes.refuse_picked(fit, source, layout)
        return cls(fit, source, layout, field, *outcome_column(fit, naming))

    @property
    def id_name(self) -> str:
        return POSITION if self.id is None else self.id.name

    @property
    def labels_carry_over(self) -> bool:
        """Whether a label that was collected for another model serves this one."""
        return self.role == "label" and self.id_name != POSITION

    @property
    def instruction(self) -> str:
        what = "the true label" if self.role == "label" else "1 where it is right and 0 where not"
        return f"the column {self.outcome!r} with {what}"

    def candidates(self) -> Batches[Candidates]:
        def read() -> Iterator[Candidates]:
            for first, batch in self._numbered(used_columns(self.layout, self.id)):
                if self.id is None:
                    ids = id_hashes(first + np.arange(len(batch)), POSITION)
                else:
                    ids = read_ids(batch, self.id)
                rows = self.layout.evidence(batch)
                yield Candidates(rows.query, ids, first, rows.unit)

        return Stream(read)

    def chosen(self, positions: Ints) -> tuple[list[Batch], Codes]:
        """The rows at these positions, in their order, and their codes."""
        rising = np.sort(positions)
        found = []
        codes = [np.zeros(0, pick_codes.FIELDS)]
        for first, batch in self._numbered(None):
            wanted = rising[slice(*np.searchsorted(rising, [first, first + len(batch)]))]
            if first and not len(wanted):  # the first batch stays, if only for its columns
                continue
            kept = np.zeros(len(batch), dtype=bool)
            kept[wanted - first] = True
            rows = batch.keep(kept)
            found.append(rows)
            if len(rows):
                ids = id_hashes(wanted, POSITION) if self.id is None else read_ids(rows, self.id)
                read = self.layout.evidence(rows)
                codes.append(self.codes(self.fit.place(read.query, ids, read.unit)))
        order = np.searchsorted(rising, positions)
        return list(reordered(found, order)), np.concatenate(codes)[order]

    def codes(self, rows: Placed) -> Codes:
        fit = self.fit
        codes = np.zeros(len(rows.ids), pick_codes.FIELDS)
        codes["campaign"] = fit.short_identity
        codes["turn"] = fit.header.guarantee.rows
        codes["id_column"] = pick_codes.name_checksum(self.id_name)
        codes["id"] = rows.ids
        codes["score"] = rows.score
        codes["group"] = rows.group
        codes["unit"] = rows.unit
        if rows.predictions is not None:
            codes["prediction"] = pick_codes.label_checksums(rows.predictions, fit.known_labels)
        return codes

    def telling_fields(self) -> list[Field]:
        """The columns, or the fields inside them, that give the model's answer away."""
        if self.role != "label":
            raise InputError(
                "--blind hides the model's answer, but the labeller must see it to fill in "
                f"{self.outcome!r}; leave --blind out, or start with --prediction and --label"
            )
        layout = self.layout.without("by", "unit")
        names = [name for names in layout.columns.values() for name in names]
        fields = [layout.fields.get(name) or Field(name, name) for name in names]
        fields += layout.ranked.fields if layout.ranked else ()
        return [field for field in fields if field.column in layout.used]

    def labels(self, batches: list[Batch], known: list[str | None]) -> list[str | None]:
        """Each picked row's label so far: a known one, or else that in the pool's own column."""
        column = self.source.table.lookup(self.outcome)
        if column is None:
            return known
        gaps = set(GAPS) - set(map(text_key, self.fit.label_choices))
        cells = (cell for batch in batches for cell in batch.column(column).cast(pl.String))
        in_pool = (None if cell is None or text_key(cell) in gaps else cell for cell in cells)
        return [label or fallback for label, fallback in zip(known, in_pool, strict=True)]

    def sheet(
        self,
        batches: list[Batch],
        positions: Ints,
        codes: Codes,
        known: list[str | None],
        *,
        hidden: list[Field],
        drop_down: bool,
    ) -> Iterator[tuple[Batch, pl.DataFrame]]:
        """The picked rows, and the columns to add to them."""
        labels = pl.Series(self.outcome, known, pl.String)
        if drop_down:  # an xlsx sheet offers the values of an Enum
            choices = map(spelling, self.fit.label_choices) if self.role == "label" else "10"
            labels = labels.cast(pl.Enum(list(dict.fromkeys([*choices, *filter(None, known)]))))
        if any(known):
            codes = codes.copy()
            codes["together"] = len(codes)
        whole = {field.column for field in hidden if not field.path}
        inside = [field for field in hidden if field.column not in whole]

        done = 0
        for batch in batches:
            rows = slice(done, done + len(batch))
            done = rows.stop
            added = _without_fields(batch, inside)
            if self.id is None:
                added.append(pl.Series(POSITION, positions[rows]))
            added.append(labels[rows])
            texts = [pick_codes.encode(code) for code in codes[rows]]
            added.append(pl.Series(pick_codes.COLUMN, texts, pl.String))
            replaced = filter(None, (self.source.table.lookup(column.name) for column in added))
            yield batch.without([*whole, *replaced]), pl.DataFrame(added)

    def _numbered(self, columns: list[str] | None) -> Iterator[tuple[int, Batch]]:
        first = 0
        for batch in self.source.table.batches(columns):
            yield first, batch
            first += len(batch)


def _without_fields(batch: Batch, fields: list[Field]) -> list[pl.Series]:
    """What is left of the columns that hold these fields, as JSON."""
    columns = []
    for name in dict.fromkeys(field.column for field in fields):
        # A cell that is no JSON cannot be shown to be free of the answer, so it is left empty.
        texts = as_json(as_text(batch.column(name)).cast(pl.String))
        cells = [text and json.loads(text) for text in texts]
        for field in fields:
            if field.column == name:
                cells = [_pruned(cell, field.path) for cell in cells]
        texts_left = [json.dumps(cell, ensure_ascii=False) if cell else None for cell in cells]
        columns.append(pl.Series(name, texts_left, pl.String))
    return columns


def _pruned(value: Any, path: Steps) -> Any:
    """A JSON value without the end of the path, in any item of a list: the others are rivals."""
    if not path:
        return None
    if isinstance(value, list):
        rest = path if isinstance(path[0], str) else path[1:]
        return [_pruned(item, rest) for item in value] if rest else None
    if isinstance(value, str):  # JSON inside a text
        nested = as_json(pl.Series([value]))[0]
        return nested and _pruned(json.loads(nested), path)
    if not isinstance(value, dict) or path[0] not in value:
        return value
    others = {key: item for key, item in value.items() if key != path[0]}
    left = _pruned(value[path[0]], path[1:])
    return others if left is None else value | {path[0]: left}


def of_inputs(naming: Naming) -> Naming:
    return replace(naming, roles={r: t for r, t in naming.roles.items() if r not in OUTCOMES})


def outcome_column(fit: SequentialFit, naming: Naming) -> tuple[str, str]:
    """The role and the name of the column that labellers fill in."""
    if naming.roles.keys() >= set(OUTCOMES):
        raise InputError("give either --label or --correct")
    remembered = {role: names[0] for role, names in fit.header.columns if names}
    for known in (naming.roles, remembered):
        for role in OUTCOMES:
            if role in known:
                return role, known[role]
    predicted = fit.predicts or "prediction" in naming.roles | remembered
    role = "label" if predicted and not fit.header.meaning else "correct"
    return role, role


def id_name(fit: SequentialFit, given: str | None) -> str:
    remembered = next(iter(dict(fit.header.columns).get("id", ())), None)
    if given is not None and remembered == POSITION != given and fit.progress.labels:
        raise InputError(
            f"this certificate knows rows by their position in the pool ({POSITION!r}), so under "
            f"--id {given!r} it could count them again; leave --id out, or start again with it"
        )
    return given or remembered or POSITION


def used_columns(layout: Layout, ids: Field | None) -> list[str]:
    return layout.used if ids is None else list(dict.fromkeys([*layout.used, ids.column]))


def read_ids(batch: Batch, field: Field) -> Hashes:
    cells = field.cells(batch)
    # Whole numbers, the usual ids, need no look at each distinct value.
    if cells.dtype.is_integer() and not cells.null_count():
        return id_hashes(cells.to_numpy(), field.name)
    if cells.dtype == pl.String and len(rounded := cells.str.contains(_ROUNDED).arg_true()):
        raise field.bad_cell(
            batch, rounded[0], "is an id that a spreadsheet has rounded, so it matches no row; "
            "restore the column, and next time pick to an xlsx file",
        )  # fmt: skip
    return row_ids(batch, field.name, cells)
