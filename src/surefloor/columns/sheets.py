"""Tables that come back from labelling: sheets that `pick` wrote, or any labelled rows."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from surefloor.columns import pick_codes
from surefloor.columns.labelling import (
    POSITION,
    Columns,
    Picking,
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
from surefloor.data.identities import id_hashes
from surefloor.data.labels import Index, Labels
from surefloor.errors import InputError, counted
from surefloor.scores.campaign.learning import LearningFit, Placed, Returned
from surefloor.tables import Batch, open_table
from surefloor.tables.cells import blank


@dataclass(frozen=True)
class _Part:
    """Some rows of a sheet, which are all labelled or all empty."""

    batch: Batch
    codes: Codes
    labelled: bool


def read_returned(
    fit: LearningFit, sources: Sequence[TableSource], naming: Naming, ids: str | None
) -> tuple[list[Returned], Columns]:
    """The tables' rows, labelled or left empty, and the columns that later commands should use.

    Tables take turns in the order given. Rows with a code take turns as they were picked.
    """
    role, name = outcome_column(fit, naming)
    naming = replace(naming, roles=of_inputs(naming).roles | {role: name}, drop_unlabeled=True)
    if "unit" in naming.roles:
        fit.check_units(True)
    id_column, returned, parts, run = id_name(fit, ids), [], [], 0
    for source in sources:
        if (column := source.table.lookup(pick_codes.COLUMN)) is None:
            id_column = source.finder.find(id_name(fit, ids), "--id").name
            rows = _without_codes(fit, source, naming, role, id_column)
            returned += [replace(one, turn=(run + 1) << 32) for one in rows]
            run += 2
            continue
        if len(naming.roles) > 1:  # the user names scores, which may be another model's
            pick_codes.refuse_picked(fit, source, match(fit, source, of_inputs(naming)))
        found = {role: find_role(source, naming, role, [name])}
        layout = _settled(fit, source, layout_of(source, fit.inputs[0], found, None), naming)
        own = list(_parts(source, layout, role, column))
        id_column = _checked_ids(fit, source, own, id_column)
        returned += [_from_codes(fit, layout, part, run << 32) for part in own]
        parts += own
    _require_whole(fit, parts)
    return returned, dict(fit.header.columns) | {"id": (id_column,)}


def is_spent(path: str, picking: Picking) -> bool:
    """Whether a file is a bare sheet of this campaign, which has counted every row as it stands."""
    fit = picking.fit
    written = {picking.outcome, pick_codes.COLUMN, POSITION, *picking.source.table.columns}
    try:
        with open_table([path]) as table:
            if table.lookup(pick_codes.COLUMN) is None or not set(table.columns) <= written:
                return False
            if table.has_sheets and _has_annotations(path):
                return False
            naming = Naming({picking.role: picking.outcome})
            returned, _ = read_returned(fit, [TableSource(table)], naming, picking.id_name)
            rows = sum(len(batch) for batch in table.batches())
            if table.notes:  # the reader passed over a title, a total or another tab
                return False
        _, change = fit.learn(returned)
    except InputError:
        return False
    return change.already_counted == rows and not change.changed_labels


def _has_annotations(workbook: str) -> bool:
    """Whether it has comments or text boxes, which no reader of cells sees."""
    with zipfile.ZipFile(workbook) as book:
        return any(re.search("comment|drawing", name, re.IGNORECASE) for name in book.namelist())


def _settled(fit: LearningFit, source: TableSource, layout: Layout, naming: Naming) -> Layout:
    # On a source of its own, since empty rows get a warning in place of the survey's note.
    layout, seen = survey(TableSource(source.table), layout, naming)
    layout = respelled(source, layout, naming, seen, fit.known_labels)
    return replace(layout, integer_classes=False)  # the survey did not see the empty rows


def _without_codes(
    fit: LearningFit, source: TableSource, naming: Naming, role: str, id_column: str
) -> Iterator[Returned]:
    field = source.finder.find(id_column, "--id")
    layout = _settled(fit, source, match(fit, source, naming, labelled=True), naming)
    fit.check_units("unit" in layout.columns)
    for batch in source.table.batches(used_columns(layout, field)):
        filled, empty = layout.labelled(batch), batch.keep(layout.is_blank(batch, role))
        rows = layout.evidence(filled)
        placed = fit.place(rows.query, read_ids(filled, field), rows.unit, from_table=True)
        yield Returned(placed, rows.truth, rows.correct, filled.where)
        # A note below the table has neither a label nor an id.
        if len(empty := empty.keep(~blank(field.cells(empty)))):
            rows = layout.without(role).evidence(empty)
            placed = fit.place(rows.query, read_ids(empty, field), rows.unit, from_table=True)
            yield Returned(placed, None, None, empty.where)


def _parts(source: TableSource, layout: Layout, role: str, column: str) -> Iterator[_Part]:
    for batch in source.table.batches():
        empty = layout.is_blank(batch, role)
        for rows, labelled in ((~empty, True), (empty & ~batch.is_blank(column), False)):
            kept = batch.keep(rows)
            yield _Part(kept, read_codes(kept, column), labelled)


def _from_codes(fit: LearningFit, layout: Layout, part: _Part, first_turn: int) -> Returned:
    codes, truth, correct, predictions = part.codes, None, None, None
    if part.labelled:
        rows = layout.evidence(part.batch)
        truth, correct = rows.truth, rows.correct
    if truth is not None:
        # A prediction that is none of these equals no label here, so its name does not matter.
        known = Index(fit.known_labels)
        names = (*fit.known_labels, *(label for label in truth.values if known.find(label) < 0))
        sums = label_checksums(Labels(names, np.arange(len(names))), fit.known_labels).tolist()
        place = dict(zip(sums, range(len(names)), strict=True))
        found = [place.get(one, -1) for one in codes["prediction"].tolist()]
        predictions = Labels(names, np.array(found, dtype=np.int64))
    group, unit, turn = (codes[name].astype(np.int64) for name in ("group", "unit", "turn"))
    placed = Placed(codes["id"].copy(), codes["score"].copy(), group, unit, predictions)
    return Returned(placed, truth, correct, part.batch.where, first_turn + turn)


def _checked_ids(fit: LearningFit, source: TableSource, parts: list[_Part], given: str) -> str:
    """Check that the codes are this campaign's, and beside their own rows. Gives the id column."""
    for part in parts:
        if (foreign := part.codes["campaign"] != fit.short_identity).any():
            raise InputError(
                f"{part.batch.where(int(foreign.argmax()))} was picked by another campaign, for "
                f"its own score, so it is not a fair sample for this one. {pick_codes.REUSE}"
            )
    codes = np.concatenate([part.codes for part in parts])
    names = (given, id_name(fit, None))
    own = next((n for n in names if (codes["id_column"] == name_checksum(n)).all()), None)
    if own is None:
        raise InputError(
            f"{source.table.name} was picked with another id column than {given!r}; give `update` "
            "the --id that `pick` had"
        )
    if (field := source.finder.lookup(given)) is None:
        return own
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
    return own


def _require_whole(fit: LearningFit, parts: list[_Part]) -> None:
    """Known labels were chosen by an older score, so alone they are not a fair sample."""
    codes = np.concatenate([np.zeros(0, pick_codes.FIELDS), *(part.codes for part in parts)])
    filled = np.repeat([part.labelled for part in parts], [len(p.codes) for p in parts]) == 1
    counted_before = np.isin(codes["id"], fit.labelled_ids)
    new = filled & ~counted_before & (codes["together"] > 0)
    for turn, rows in np.unique(codes[["turn", "together"]][new]).tolist():
        sheet = (codes["turn"] == turn) & (codes["together"] == rows) & (filled | counted_before)
        if (lacking := rows - len(np.unique(codes["id"][sheet]))) > 0:
            raise InputError(
                f"{lacking:,} of this sheet's {rows:,} rows are missing or have no label. The "
                "labels that `pick` filled in are not a fair sample without them. Label the rest, "
                "and give the whole sheet to one `update`"
            )
