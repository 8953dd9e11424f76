"""Labels that were paid for already, found in earlier sheets or in any table with ids."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from surefloor.columns import pick_codes
from surefloor.columns.labelling import Picking, read_ids
from surefloor.columns.layout import Naming
from surefloor.columns.matching import match
from surefloor.columns.pick_codes import Codes, name_checksum, read_codes, same_scores
from surefloor.columns.source import TableSource
from surefloor.data.arrays import Bools
from surefloor.data.labels import meaning, spelling
from surefloor.errors import InputError, counted


def known_labels(picking: Picking, codes: Codes, sources: list[TableSource]) -> list[str | None]:
    """For each picked row, its label if the tables have one and agree on it."""
    place = {name: row for row, name in enumerate(codes["id"].tolist())}
    found: dict[int, dict[str, str]] = defaultdict(dict)
    for source in sources:
        for theirs, labels in _labelled_rows(picking, source):
            held = np.flatnonzero(np.isin(theirs["id"], codes["id"]))
            rows = np.array([place[name] for name in theirs["id"][held].tolist()], dtype=np.int64)
            usable = _transferable(picking, source, codes[rows], theirs[held])
            for row, at in zip(rows[usable].tolist(), held[usable].tolist(), strict=True):
                found[row][meaning(labels[at])] = labels[at]
    agreed = {row: next(iter(labels.values())) for row, labels in found.items() if len(labels) == 1}
    doubtful = len(found) - len(agreed)
    if doubtful:
        picking.source.notes.append(
            f"left {counted(doubtful, 'row')} empty, since their labels in --known conflict"
        )
    return [agreed.get(row) for row in range(len(codes))]


def _labelled_rows(picking: Picking, source: TableSource) -> Iterator[tuple[Codes, list[str]]]:
    """A table's labels, with what it shows of their rows. A score that it does not show is NaN."""
    field = source.finder.find(picking.outcome, f"--{picking.role}")
    column = source.table.lookup(pick_codes.COLUMN)
    layout = None
    if column is None and not picking.labels_carry_over:
        with suppress(InputError):
            layout = match(picking.fit, TableSource(source.table), Naming({}))
    for whole in source.table.batches():
        batch = whole.keep(~field.label_cells(whole).is_blank(field.name))
        labels = field.label_cells(batch).labels(field.name, strict=True)
        codes = np.zeros(len(batch), pick_codes.FIELDS)
        codes["score"] = np.nan
        if column is not None:
            codes = read_codes(batch, column).copy()
        if column is None or (codes["id_column"] != name_checksum(picking.id_name)).any():
            codes["id"] = read_ids(batch, source.finder.find(picking.id_name, "--id"))
        if layout is not None:
            codes = picking.codes(picking.fit.place(layout.query(batch), codes["id"]))
        yield codes, [spelling(labels.values[code]) for code in labels.codes]


def _transferable(picking: Picking, source: TableSource, ours: Codes, theirs: Codes) -> Bools:
    """A true label holds for any model. A verdict holds only for the prediction that it judged."""
    shown = ~np.isnan(theirs["score"])
    compared = (ours["prediction"] != 0) & (theirs["prediction"] != 0)
    differs = compared & (ours["prediction"] != theirs["prediction"])
    same_model = same_scores(ours["score"], theirs["score"])[shown].all() and not differs.any()
    if same_model or picking.labels_carry_over:
        return np.ones(len(ours), dtype=bool)
    if picking.id is None:
        raise InputError(
            f"{source.table.name} has different scores from this pool, so its rows cannot be "
            "matched without ids; `start` again with --id, naming a column that both tables have"
        )
    if not compared.all():
        raise InputError(
            f"the column {picking.outcome!r} of {source.table.name} says whether another model was "
            "right, which tells nothing about this one. Only true labels carry over: collect those "
            "with --prediction and --label"
        )
    return ~differs
