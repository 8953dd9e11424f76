"""The tables of the round trip: a pool with no labels, rows to label, and those rows come back."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import numpy as np
import polars as pl

from surefloor.binding.fields import Field, row_ids
from surefloor.binding.fitting import Fitting
from surefloor.binding.layout import OUTCOMES, Layout, Naming
from surefloor.binding.matching import match
from surefloor.binding.source import TableSource
from surefloor.binding.vocabulary import respelled, survey
from surefloor.certificate import Query
from surefloor.curves.learning import Candidates, LearningFit, Returned
from surefloor.curves.reader import Reader, check_labels
from surefloor.data.arrays import Ints
from surefloor.data.batches import Batches, Stream
from surefloor.data.hashing import Hashes
from surefloor.data.identities import id_hashes
from surefloor.data.labels import Index, Label
from surefloor.errors import InputError, listing
from surefloor.tables import Batch, unescape_formulas
from surefloor.tables.cells import ByColumn, blank
from surefloor.tables.read.delimited import DelimitedSource
from surefloor.tables.reordering import reordered

# Without an id column, `pick` adds this one: the row's position in the pool, counted from 0.
POSITION = "pool_row"
_ROUNDED = r"^\d([.,]\d+)?E\+\d\d$"

Columns = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class Starting:
    queries: Batches[Query]
    reader: Reader
    predicted: bool  # whether the rows show the model's label
    columns: Columns  # to remember, with those of the id and of the outcome

    @classmethod
    def of(
        cls, source: TableSource, main: str, naming: Naming, reverse: bool, ids: str | None,
        own_meaning: bool,
    ) -> "Starting":  # fmt: skip
        fitting = Fitting.of(source, main, _of_inputs(naming), reverse)
        layout, table = fitting.layout, source.table
        predicted = fitting.reader.outputs is not None or "prediction" in layout.columns
        possible = "label" if predicted and not own_meaning else "correct"
        role = next((role for role in OUTCOMES if role in naming.roles), possible)
        if role == "label" != possible:
            raise InputError("--label needs --prediction, and no --meaning; or use --correct")
        if role in naming.roles:
            name = table.lookup(naming.roles[role]) or naming.roles[role]
        else:
            # A column that is already there may hold the model's own answer.
            names = (role if number == 1 else f"{role}_{number}" for number in count(1))
            name = next(name for name in names if table.lookup(name) is None)
        id_name = POSITION if ids is None else source.finder.find(ids, "--id").name
        columns = replace(layout, columns=layout.columns | {role: (name,)}).columns
        queries = source.batches(layout.used).map(partial(_pool_query, layout, fitting.reader))
        return cls(queries, fitting.reader, predicted, columns | {"id": (id_name,)})


def _pool_query(layout: Layout, reader: Reader, batch: Batch) -> Query:
    batch = layout.with_scores(batch)
    query = layout.query(batch, strict=True)
    if reader.outputs is not None and len(batch):
        reader.outputs.require_usable(reader.outputs.matrix(query.new), batch.where)
    return query


@dataclass(frozen=True)
class Picking:
    source: TableSource
    layout: Layout
    id: Field | None  # None where positions are the ids
    role: str
    outcome: str  # the name of the column to fill in

    @classmethod
    def of(
        cls, fit: LearningFit, source: TableSource, naming: Naming, ids: str | None
    ) -> "Picking":
        layout, name = match(fit, source, _of_inputs(naming)), _id_name(fit, ids)
        field = source.finder.lookup(name) if name == POSITION else source.finder.find(name, "--id")
        return cls(source, layout, field, *_outcome(fit, naming))

    @property
    def instruction(self) -> str:
        what = "the true label" if self.role == "label" else "1 where it is right and 0 where not"
        return f"the column {self.outcome!r} with {what}"

    def candidates(self) -> Batches[Candidates]:
        def read() -> Iterator[Candidates]:
            for first, batch in self._numbered(_used(self.layout, self.id)):
                if self.id is None:
                    ids = id_hashes(first + np.arange(len(batch)), POSITION)
                else:
                    ids = _ids(batch, self.id)
                yield Candidates(self.layout.query(batch), ids, first)

        return Stream(read)

    def chosen(self, positions: Ints) -> Iterator[tuple[Batch, pl.DataFrame]]:
        """The rows at these positions, in their order, and the columns to add to them."""
        rising, found = np.sort(positions), []
        for first, batch in self._numbered(None):
            own = rising[slice(*np.searchsorted(rising, [first, first + len(batch)]))]
            if len(own) or not first:
                kept = np.zeros(len(batch), dtype=bool)
                kept[own - first] = True
                found.append(batch.keep(kept))
        done = 0
        for batch in reordered(found, np.searchsorted(rising, positions)) if found else ():
            own, done = positions[done : done + len(batch)], done + len(batch)
            added = [pl.Series(POSITION, own)] if self.id is None else []
            if self.source.table.lookup(self.outcome) is None:
                added.append(pl.Series(self.outcome, [None] * len(own), pl.String))
            yield batch, pl.DataFrame(added)

    def _numbered(self, columns: list[str] | None) -> Iterator[tuple[int, Batch]]:
        first = 0
        for batch in self.source.table.batches(columns):
            yield first, batch
            first += len(batch)


def read_returned(
    fit: LearningFit, source: TableSource, naming: Naming, ids: str | None
) -> tuple[Iterator[Returned], Columns]:
    """A table's rows, labelled or left empty, and the columns that later commands should use."""
    role, name = _outcome(fit, naming)
    id_field = source.finder.find(_id_name(fit, ids), "--id")
    naming = replace(naming, roles=_of_inputs(naming).roles | {role: name}, drop_unlabeled=True)
    layout = match(fit, source, naming, labelled=True)
    # On a source of its own, since empty rows get a warning in place of the survey's note.
    layout, seen = survey(TableSource(source.table), layout, naming)
    layout = respelled(source, layout, naming, seen, fit.classes if fit.predicts else ())
    layout = replace(layout, integer_classes=False)  # the survey did not see the empty rows

    def spelled(own: str) -> list[Label]:
        cells = unescape_formulas(pl.Series(sorted(map(str, seen.cells[own])), dtype=pl.String))
        return [layout.class_spellings.merged.get(cell.strip(), cell) for cell in cells]

    if role == "label" and fit.predicts:
        check_labels(spelled("label"), fit.classes)
    elif role == "label" and "prediction" in seen.cells:
        # The model's classes are unknown, but a slip such as "?" would count against it for good.
        known = Index([*spelled("prediction"), *fit.classes])
        if odd := [label for label in spelled("label") if known.find(label) < 0]:
            source.notes.append(
                f"no labelled row predicts the label {listing(odd)}; those rows count as wrong"
            )

    def read() -> Iterator[Returned]:
        for batch in map(_as_picked, source.table.batches(_used(layout, id_field))):
            filled, empty = layout.labelled(batch), batch.keep(layout.is_blank(batch, role))
            rows = layout.evidence(filled)
            hashes = _ids(filled, id_field)
            yield Returned(rows.query, hashes, rows.truth, rows.correct, filled.where, True)
            # A note below the table has neither a label nor an id.
            if len(empty := empty.keep(~blank(id_field.cells(empty)))):
                hashes = _ids(empty, id_field)
                yield Returned(layout.query(empty), hashes, None, None, empty.where, True)

    return read(), dict(fit.header.columns) | {"id": (id_field.name,)}


def _as_picked(batch: Batch) -> Batch:
    """Undo the escape that `pick` gives to formulas in CSV and TSV."""
    if not isinstance(batch.source, DelimitedSource):
        return batch
    cells = {name: unescape_formulas(batch.cells.column(name)) for name in batch.own_names.values()}
    return replace(batch, cells=replace(batch.cells, columns=ByColumn(cells)))


def _of_inputs(naming: Naming) -> Naming:
    if "unit" in naming.roles:
        raise InputError(
            "labels over time take no --unit; keep one row of each unit in the pool, drawn at "
            "random, and name the unit's column with --id"
        )
    return replace(naming, roles={r: t for r, t in naming.roles.items() if r not in OUTCOMES})


def _outcome(fit: LearningFit, naming: Naming) -> tuple[str, str]:
    """The role and the name of the column that labellers fill in."""
    if naming.roles.keys() >= set(OUTCOMES):
        raise InputError("give either --label or --correct")
    remembered = {role: names[0] for role, names in fit.header.columns if names}
    for known in (naming.roles, remembered):
        if roles := [role for role in OUTCOMES if role in known]:
            return roles[0], known[roles[0]]
    predicted = fit.predicts or "prediction" in naming.roles | remembered
    role = "label" if predicted and not fit.header.meaning else "correct"
    return role, role


def _id_name(fit: LearningFit, given: str | None) -> str:
    (own, *_) = dict(fit.header.columns).get("id") or (None,)
    if given is not None and own == POSITION != given and fit.progress.labels:
        raise InputError(
            f"this certificate knows rows by their position in the pool ({POSITION!r}), so under "
            f"--id {given!r} it could count them again; leave --id out, or start again with it"
        )
    return given or own or POSITION


def _used(layout: Layout, ids: Field | None) -> list[str]:
    return layout.used if ids is None else list(dict.fromkeys([*layout.used, ids.column]))


def _ids(batch: Batch, field: Field) -> Hashes:
    cells = field.cells(batch)
    # Whole numbers, the usual ids, need no look at each distinct value.
    if cells.dtype.is_integer() and not cells.null_count():
        return id_hashes(cells.to_numpy(), field.name)
    if cells.dtype == pl.String and len(rounded := cells.str.contains(_ROUNDED).arg_true()):
        raise field.bad_cell(
            batch, rounded[0], "is an id that a spreadsheet has rounded, so it names no row; "
            "restore the column, and next time pick to an xlsx file",
        )  # fmt: skip
    return row_ids(batch, field.name, cells)
