"""True labels that stand in a second table, matched to the model's outputs by id or position."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from surefloor.columns.fields import Field, LabelsById, LabelsByPosition, row_ids
from surefloor.columns.layout import Naming
from surefloor.columns.source import TableSource
from surefloor.data.arrays import Ints
from surefloor.data.hashing import Hashes
from surefloor.data.splitting import UNITS
from surefloor.errors import InputError, counted
from surefloor.tables import Table
from surefloor.tables.cells import blank


def joined_field(source: TableSource, name: str, flag: str, naming: Naming) -> Field:
    """The second table's field, as a field of the first. Its cells are held in memory."""
    second = source.label_finder
    field = second.require_shape(second.find(name, flag), flag)
    if source.id_name is None:
        in_order = _by_position(source.table, second.table, field)
        any_column = source.table.columns[0]  # a batch is read for its rows' places alone
        return Field(field.name, any_column, joined=in_order, recode=field.recode)
    by_id = _by_id(source, source.id_name, field, naming)
    return Field(field.name, by_id.key.column, joined=by_id, recode=field.recode)


def _by_position(table: Table, labels: Table, field: Field) -> LabelsByPosition:
    places: dict[Path, list[Ints]] = defaultdict(list)
    for batch in table.batches(table.columns[:1]):
        places[batch.source.path].append(batch.cells.places)
    files = {}
    rows = 0
    for path, pieces in places.items():
        files[path] = rows, np.concatenate(pieces)
        rows += sum(map(len, pieces))

    cells = _label_cells(labels, field)
    if len(cells) != rows:
        raise InputError(
            f"--by-position needs tables of one length, but {table.name} has "
            f"{counted(rows, 'row')} and {labels.name} has {len(cells):,}; check that no row is "
            "missing or taken for a header, or join them with --id"
        )
    return LabelsByPosition(files, cells)


def _by_id(source: TableSource, id_name: str, field: Field, naming: Naming) -> LabelsById:
    table = source.table
    second = source.label_finder.table
    key = source.finder.find(id_name, "--id")
    second_key = source.label_finder.find(id_name, "--id")
    ids = _ids(table, key)
    known = _ids(second, second_key)
    _require_unique(table, key, ids, "keep one row for each")
    # The unit that --rows implies says nothing of how many people labelled an item.
    if naming.roles.get("unit") in (None, table.default_unit):
        remedy = f"if several people labelled each item, pass --unit {key.name}"
        _require_unique(second, second_key, known, remedy)

    lacking = int(np.isin(ids, known, invert=True).sum())
    if lacking and not naming.drop_unlabeled:
        raise InputError(
            f"{second.name} lacks {counted(lacking, 'id')} of {table.name}; check --id, or pass "
            "--drop-unlabeled to skip those rows"
        )
    added = len(np.setdiff1d(known, ids))
    if added and not naming.drop_unscored:
        raise InputError(
            f"{table.name} lacks {counted(added, 'id')} of {second.name}; check --id, or pass "
            "--drop-unscored to skip those labels"
        )
    if added:
        source.notes.append(f"skipped {counted(added, 'label')} with no row in {table.name}")

    labels = _one_for_each_id(key, known, _label_cells(second, field))
    if len(labels.ids) < len(known):
        source.notes.append(
            f"{second.name} has several labels for some ids, so one label of each id was drawn at "
            "random. Right then means that a random labeller of the item agrees"
        )
    return labels


def _label_cells(table: Table, field: Field) -> pl.Series:
    raw = replace(field, recode=None)  # the joined field applies it
    parts = [
        raw.label_cells(batch).column(field.name).to_frame("cells")
        for batch in table.batches([field.column])
    ]
    return pl.concat(parts, how="vertical_relaxed").to_series()


def _one_for_each_id(key: Field, ids: Hashes, cells: pl.Series) -> LabelsById:
    """A random label of each id, empty only if all are. The order of the rows changes nothing."""
    empty = blank(cells)
    order = np.lexsort((cells.cast(pl.String).fill_null("").rank("dense"), empty, ids))
    unique, starts = np.unique(ids[order], return_index=True)
    filled = np.bincount(np.searchsorted(unique, ids[~empty]), minlength=len(unique))
    drawn = np.random.default_rng([UNITS, int(unique.sum())]).integers(np.maximum(filled, 1))
    return LabelsById(key, unique, cells.gather(order[starts + drawn]))


def _ids(table: Table, key: Field) -> Hashes:
    batches = table.batches([key.column])
    return np.concatenate([row_ids(batch, key.name, key.cells(batch)) for batch in batches])


def _require_unique(table: Table, key: Field, ids: Hashes, remedy: str) -> None:
    repeated = int((np.unique(ids, return_counts=True)[1] > 1).sum())
    if repeated:
        raise InputError(
            f"{table.name} repeats {counted(repeated, 'id')} in column {key.name!r}; {remedy}, "
            "or name another column with --id"
        )
