"""Some rows of a table, held in memory, in another order."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import polars as pl

from surefloor.data.arrays import Ints
from surefloor.tables.batch import Batch
from surefloor.tables.cells import ByColumn, RawCells


def reordered(batches: Sequence[Batch], order: Ints) -> Iterator[Batch]:
    """The batches' rows at these positions. A batch is of one file, so there may be many."""
    files = [_joined(list(run)) for _, run in groupby(batches, lambda batch: id(batch.source))]
    starts = np.cumsum([0, *map(len, files)])
    file_of = np.searchsorted(starts, order, "right") - 1
    for run in np.split(np.arange(len(order)), np.flatnonzero(np.diff(file_of)) + 1):
        file = file_of[run[0]] if len(run) else 0
        yield _taken(files[file], order[run] - starts[file])


def _joined(batches: Sequence[Batch]) -> Batch:
    first = batches[0]
    cells = [batch.cells for batch in batches]
    columns = {n: pl.concat([c.column(n) for c in cells]) for n in first.own_names.values()}
    stored = None
    if first.cells.stored:
        texts = (name for name, column in columns.items() if column.dtype == pl.String)
        stored = ByColumn(
            {n: pl.concat([c.stored.stack([n]) for c in cells if c.stored]) for n in texts}
        )
    records = [c.records for c in cells if c.records is not None]
    places = np.concatenate([c.places for c in cells])
    whole = RawCells(
        ByColumn(columns), places, 1.0, stored, pl.concat(records) if records else None
    )
    return Batch(first.source, whole, first.own_names)


def _taken(batch: Batch, rows: Ints) -> Batch:
    cells = batch.cells
    columns, stored = (
        ByColumn({name: column.gather(rows) for name, column in part.series.items()})
        if isinstance(part, ByColumn)
        else None
        for part in (cells.columns, cells.stored)
    )
    assert columns is not None
    records = None if cells.records is None else cells.records.gather(rows)
    taken = RawCells(columns, cells.places[rows], stored=stored, records=records)
    return Batch(batch.source, taken, batch.own_names)
