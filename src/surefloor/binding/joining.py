"""True labels that stand in a second table, matched to the model's outputs by id."""

from dataclasses import replace

import numpy as np
import polars as pl

from surefloor.binding.fields import Field, LabelsById, row_ids
from surefloor.binding.finder import Finder
from surefloor.binding.source import TableSource
from surefloor.data.hashing import Hashes
from surefloor.errors import InputError, counted
from surefloor.tables import Table


def joined_field(source: TableSource, name: str, flag: str, may_lack: bool, may_add: bool) -> Field:
    """The second table's field, as a field of the first. Its cells are held in memory.

    The second table `may_lack` ids of the first, or `may_add` some, only on the user's word.
    """
    assert source.labels is not None and source.id_name is not None
    second = Finder(source.labels)
    field = second.require_shape(second.find(name, flag), flag)
    key, other_key = source.finder.find(source.id_name, "--id"), second.find(source.id_name, "--id")
    ids, known = _ids(source.table, key), _ids(source.labels, other_key)
    if (lacking := int(np.isin(ids, known, invert=True).sum())) and not may_lack:
        raise InputError(
            f"{source.labels.name} lacks {counted(lacking, 'id')} of {source.table.name}; check "
            "--id, or pass --drop-unlabeled to skip those rows"
        )
    if (added := int(np.isin(known, ids, invert=True).sum())) and not may_add:
        raise InputError(
            f"{source.table.name} lacks {counted(added, 'id')} of {source.labels.name}; check "
            "--id, or pass --drop-unscored to skip those labels"
        )
    if added:
        source.notes.append(f"skipped {counted(added, 'label')} with no row in {source.table.name}")
    parts = [field.label_cells(b).column(field.name) for b in source.labels.batches([field.column])]
    cells = pl.concat([part.to_frame("cells") for part in parts], how="vertical_relaxed")
    order = np.argsort(known)
    labels = LabelsById(known[order], cells.to_series().gather(order))
    return replace(key, name=field.name, shape="plain", joined=labels)


def _ids(table: Table, key: Field) -> Hashes:
    batches = table.batches([key.column])
    ids = np.concatenate([row_ids(batch, key.name, key.cells(batch)) for batch in batches])
    if repeated := int((np.unique(ids, return_counts=True)[1] > 1).sum()):
        raise InputError(
            f"{table.name} repeats {counted(repeated, 'id')} in column {key.name!r}; keep one row "
            "for each, or name another column with --id"
        )
    return ids
