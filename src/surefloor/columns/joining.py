"""True labels that stand in a second table, matched to the model's outputs by id."""

from dataclasses import replace

import numpy as np
import polars as pl

from surefloor.columns.fields import Field, LabelsById, row_ids
from surefloor.columns.layout import Naming
from surefloor.columns.source import TableSource
from surefloor.data.hashing import Hashes
from surefloor.data.splitting import UNITS
from surefloor.errors import InputError, counted
from surefloor.tables import Table
from surefloor.tables.cells import blank


def joined_field(source: TableSource, name: str, flag: str, naming: Naming) -> Field:
    """The second table's field, as a field of the first. Its cells are held in memory."""
    assert source.labels is not None and source.id_name is not None
    second = source.label_finder
    field = second.require_shape(second.find(name, flag), flag)
    key, other_key = source.finder.find(source.id_name, "--id"), second.find(source.id_name, "--id")
    ids, known = _ids(source.table, key), _ids(source.labels, other_key)
    _require_unique(source.table, key, ids, "keep one row for each")
    if "unit" not in naming.roles:
        remedy = f"if several people labelled each item, pass --unit {key.name}"
        _require_unique(source.labels, other_key, known, remedy)
    if (lacking := int(np.isin(ids, known, invert=True).sum())) and not naming.drop_unlabeled:
        raise InputError(
            f"{source.labels.name} lacks {counted(lacking, 'id')} of {source.table.name}; check "
            "--id, or pass --drop-unlabeled to skip those rows"
        )
    if (added := len(np.setdiff1d(known, ids))) and not naming.drop_unscored:
        raise InputError(
            f"{source.table.name} lacks {counted(added, 'id')} of {source.labels.name}; check "
            "--id, or pass --drop-unscored to skip those labels"
        )
    if added:
        source.notes.append(f"skipped {counted(added, 'label')} with no row in {source.table.name}")
    batches, raw = source.labels.batches([field.column]), replace(field, recode=None)
    parts = [raw.label_cells(batch).column(field.name).to_frame("cells") for batch in batches]
    labels = _one_for_each_id(key, known, pl.concat(parts, how="vertical_relaxed").to_series())
    if len(labels.ids) < len(known):
        source.notes.append(
            f"{source.labels.name} has several labels for some ids, so one label of each id was "
            "drawn at random. Right then means that a random labeller of the item agrees"
        )
    return Field(field.name, key.column, joined=labels, recode=field.recode)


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
    if repeated := int((np.unique(ids, return_counts=True)[1] > 1).sum()):
        raise InputError(
            f"{table.name} repeats {counted(repeated, 'id')} in column {key.name!r}; {remedy}, "
            "or name another column with --id"
        )
