"""Tables that come back from labelling: sheets that `pick` wrote, or any labelled rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from surefloor.columns import pick_codes
from surefloor.columns.labelling import (
    Columns,
    id_name,
    of_inputs,
    outcome_column,
    read_ids,
    used_columns,
)
from surefloor.columns.layout import Layout, Naming
from surefloor.columns.matching import match
from surefloor.columns.pick_codes import Codes, label_checksums, name_checksum, read_codes
from surefloor.columns.roles import find_role, layout_of
from surefloor.columns.source import TableSource
from surefloor.columns.vocabulary import respelled, survey
from surefloor.data.arrays import Ints
from surefloor.data.identities import id_hashes
from surefloor.data.labels import Index, Label, Labels
from surefloor.errors import InputError, counted
from surefloor.scores.campaign.fitted import SequentialFit
from surefloor.scores.campaign.returns import Placed, Returned
from surefloor.tables import Batch
from surefloor.tables.cells import blank


@dataclass(frozen=True)
class _Part:
    """Some rows of a sheet, which are all labelled or all empty."""

    batch: Batch
    codes: Codes
    labelled: bool
    line: Ints | int  # as in `Returned`


def read_returned(
    fit: SequentialFit, sources: Sequence[TableSource], naming: Naming, ids: str | None
) -> tuple[list[Returned], Columns]:
    """The tables' rows, labelled or left empty, and the columns that later commands should use.

    Tables take turns in the order given. Rows with a code take turns as they were picked.
    """
    role, name = outcome_column(fit, naming)
    never_asked = naming.drop_unlabeled  # said of the empty rows that have no code
    naming = replace(naming, roles=of_inputs(naming).roles | {role: name}, drop_unlabeled=True)
    if "unit" in naming.roles:
        fit.check_units(True)
    id_column = id_name(fit, ids)
    returned = []
    every_part = []
    # A turn is this number, followed by 32 bits for the code's own. Neighbouring sheets share it.
    run = 0
    for source in sources:
        column = source.table.lookup(pick_codes.COLUMN)
        if column is None:
            id_column = source.finder.find(id_name(fit, ids), "--id").name
            batches = _without_codes(fit, source, naming, role, id_column, never_asked)
            returned += [replace(batch, turn=(run + 1) << 32) for batch in batches]
            run += 2
            continue
        if len(naming.roles) > 1:  # the user names scores, which may be another model's
            pick_codes.refuse_picked(fit, source, match(fit, source, of_inputs(naming)))
        found = {role: find_role(source, naming, role, [name])}
        layout = _settled(fit, source, layout_of(source, fit.inputs[0], found, None), naming)
        parts = list(_parts(source, layout, role, column))
        id_column = _checked_ids(fit, source, parts, id_column)
        returned += [_from_codes(fit, layout, part, run << 32) for part in parts]
        every_part += parts
    _require_whole(fit, every_part)
    return returned, dict(fit.header.columns) | {"id": (id_column,)}


def _settled(fit: SequentialFit, source: TableSource, layout: Layout, naming: Naming) -> Layout:
    # On a source of its own, since empty rows get a warning in place of the survey's note.
    layout, seen = survey(TableSource(source.table), layout, naming)
    layout = respelled(source, layout, naming, seen, fit.known_labels)
    return replace(layout, integer_classes=False)  # the survey did not see the empty rows


def _without_codes(
    fit: SequentialFit,
    source: TableSource,
    naming: Naming,
    role: str,
    id_column: str,
    drop_empty: bool,
) -> Iterator[Returned]:
    field = source.finder.find(id_column, "--id")
    layout = _settled(fit, source, match(fit, source, naming, labelled=True), naming)
    fit.check_units("unit" in layout.columns)

    def returned(batch: Batch, reading: Layout) -> Returned:
        rows = reading.evidence(batch)
        placed = fit.place(rows.query, read_ids(batch, field), rows.unit, from_table=True)
        return Returned(placed, rows.truth, rows.correct, batch.where, line=batch.cells.places)

    for batch in source.table.batches(used_columns(layout, field)):
        yield returned(layout.labelled(batch), layout)
        # A note below the table has neither a label nor an id.
        empty = batch.keep(layout.is_blank(batch, role) & ~blank(field.cells(batch)))
        if len(empty) and not drop_empty:
            yield returned(empty, layout.without(role))


def _parts(source: TableSource, layout: Layout, role: str, column: str) -> Iterator[_Part]:
    for batch in source.table.batches():
        empty = layout.is_blank(batch, role)
        for rows, labelled in ((~empty, True), (empty & ~batch.is_blank(column), False)):
            kept = batch.keep(rows)
            line = -1 if pick_codes.in_known_order(kept, column) else kept.cells.places
            yield _Part(kept, read_codes(kept, column), labelled, line)


def _from_codes(fit: SequentialFit, layout: Layout, part: _Part, first_turn: int) -> Returned:
    codes = part.codes
    truth = correct = None
    if part.labelled:
        rows = layout.evidence(part.batch)
        truth = rows.truth
        correct = rows.correct
    placed = Placed(
        ids=codes["id"].copy(),
        score=codes["score"].copy(),
        group=codes["group"].astype(np.int64),
        unit=codes["unit"].astype(np.int64),
        predictions=_predictions(fit, codes, truth.values if truth is not None else ()),
    )
    turn = first_turn + codes["turn"].astype(np.int64)
    return Returned(placed, truth, correct, part.batch.where, turn, part.line, picked=True)


def _predictions(fit: SequentialFit, codes: Codes, labels: Sequence[Label]) -> Labels:
    """From their checksums. One that is neither a class nor a label is wrong, whatever its name."""
    known = Index(fit.known_labels)
    names = (*fit.known_labels, *(label for label in labels if known.find(label) < 0))
    checksums = label_checksums(Labels(names, np.arange(len(names))), fit.known_labels)
    place = {checksum: place for place, checksum in enumerate(checksums.tolist())}
    found = [place.get(checksum, -1) for checksum in codes["prediction"].tolist()]
    return Labels(names, np.array(found, dtype=np.int64))


def _checked_ids(fit: SequentialFit, source: TableSource, parts: list[_Part], given: str) -> str:
    """Check that the codes are this campaign's, and beside their own rows. Gives the id column."""
    for part in parts:
        foreign = part.codes["campaign"] != fit.short_identity
        if foreign.any():
            raise InputError(
                f"{part.batch.where(int(foreign.argmax()))} was picked by another campaign, for "
                f"its own score, so it is not a fair sample for this one. {pick_codes.REUSE}"
            )
    codes = np.concatenate([part.codes for part in parts])
    names = (given, id_name(fit, None))
    picked_by = next((n for n in names if (codes["id_column"] == name_checksum(n)).all()), None)
    if picked_by is None:
        raise InputError(
            f"{source.table.name} was picked with another id column than {given!r}; give `update` "
            "the --id that `pick` had"
        )
    field = source.finder.lookup(given)
    if field is None:
        return picked_by
    cells = [cell for part in parts for cell in field.cells(part.batch).to_list()]
    shown = id_hashes(np.array([str(cell).strip() or "?" for cell in cells], object), given)
    changed = shown != codes["id"]
    if 2 * np.isin(codes["id"][changed], shown).sum() > changed.sum():
        raise InputError(
            f"in {source.table.name}, the codes of {counted(int(changed.sum()), 'row')} belong to "
            f"other rows' ids. Perhaps some columns were sorted or copied without "
            f"{pick_codes.COLUMN!r}; undo that, so that each code stands beside its own row"
        )
    if changed.any():
        source.notes.append(
            f"{counted(int(changed.sum()), 'id')} changed since `pick`; the rows are matched by "
            f"their {pick_codes.COLUMN!r}"
        )
    return picked_by


def _require_whole(fit: SequentialFit, parts: list[_Part]) -> None:
    """Known labels were chosen by an older score, so alone they are not a fair sample."""
    codes = np.concatenate([np.zeros(0, pick_codes.FIELDS), *(part.codes for part in parts)])
    filled = np.repeat([part.labelled for part in parts], [len(p.codes) for p in parts]) == 1
    counted_before = np.isin(codes["id"], fit.labelled_ids)
    new = filled & ~counted_before & (codes["together"] > 0)
    for turn, rows in np.unique(codes[["turn", "together"]][new]).tolist():
        sheet = (codes["turn"] == turn) & (codes["together"] == rows) & (filled | counted_before)
        lacking = rows - len(np.unique(codes["id"][sheet]))
        if lacking > 0:
            raise InputError(
                f"{lacking:,} of this sheet's {rows:,} rows are missing or have no label. The "
                "labels that `pick` filled in are not a fair sample without them. Label the rest, "
                "and give the whole sheet to one `update`"
            )
