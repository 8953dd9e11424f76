"""Parquet files, read a range of rows at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from surefloor.errors import InputError
from surefloor.tables import limits
from surefloor.tables.cells import ByColumn, RawCells
from surefloor.tables.options import ReadOptions
from surefloor.tables.source import Source, explained

_COLUMNS_THAT_DOUBLE = 2**15


class ParquetSource(Source):
    unit = "row"

    def __init__(
        self, path: Path, name: str, options: ReadOptions, partition: Mapping[str, str | None]
    ) -> None:
        """`partition` holds the columns that the file's folders give, as in year=2024/."""
        super().__init__(path, name, options)
        with self._reading():
            scan = _scan(self)
            self.schema = dict(scan.collect_schema())
            self.height: int = scan.select(pl.len()).collect().item()
        self._partition = {key: cell for key, cell in partition.items() if key not in self.schema}
        self.schema |= dict.fromkeys(self._partition, pl.String())

    def read(self, columns: Sequence[str], rows: range | None = None) -> Iterator[RawCells]:
        start, stop = (0, self.height) if rows is None else (rows.start, rows.stop)
        step = self._rows_that_fit(columns, start)
        while start < stop:
            count = min(step, stop - start)
            frame = self._slice(columns, start, count)
            if frame.width and frame.height != count:
                raise InputError(f"{self.name} is damaged; export it again")
            # polars fetches a whole row group for any slice of it, so slices are few and large.
            for at in range(0, count, limits.BATCH_ROWS):
                places = start + 1 + np.arange(at, min(at + limits.BATCH_ROWS, count))
                found = frame.slice(at, len(places)).to_dict() | {
                    key: pl.repeat(cell, len(places), dtype=pl.String, eager=True)
                    for key, cell in self._partition.items()
                }
                yield RawCells(ByColumn(found), places, places[-1] / stop)
            start += count
            step = min(rows_like(frame), 4 * step)  # cells may grow along the file

    def pieces(self) -> list[range]:
        step = limits.PART_BATCHES * self._rows_that_fit(list(self.schema), 0)
        return [range(self.height)[at : at + step] for at in range(0, self.height or 1, step)]

    def _rows_that_fit(self, columns: Sequence[str], start: int) -> int:
        if all(dtype.is_numeric() for dtype in self.by_type(columns)):
            return min(_rows_of(8 * len(columns), len(columns)), limits.BATCH_ROWS)
        sample = self._slice(columns, start, min(64, limits.sample_rows(len(columns))))
        return min(rows_like(sample), limits.BATCH_ROWS)

    def _slice(self, columns: Sequence[str], start: int, count: int) -> pl.DataFrame:
        position = {name: index for index, name in enumerate(self.schema)}
        wanted = [position[name] for name in dict.fromkeys(columns) if name not in self._partition]
        if not wanted:
            return pl.DataFrame()
        with self._reading():
            if len(wanted) > _COLUMNS_THAT_DOUBLE and (start, count) == (0, self.height):
                return _whole(self, tuple(wanted))
            return _scan(self).slice(start, count).select(pl.nth(wanted)).collect()

    def _reading(self) -> AbstractContextManager[None]:
        remedy = "export it again, or pass --format if it is something else"
        return explained(f"cannot read {self.name} as Parquet", remedy)


@lru_cache(maxsize=1)
def _scan(source: ParquetSource) -> pl.LazyFrame:
    """A scan keeps the file's footer, which is slow to parse and large if the file is wide."""
    return pl.scan_parquet(source.path, glob=False, hive_partitioning=False)


@lru_cache(maxsize=1)
def _whole(source: ParquetSource, positions: tuple[int, ...]) -> pl.DataFrame:
    """A very wide file that is one batch: a fit reads it again, and each fetch takes seconds."""
    return _scan(source).select(pl.nth(positions)).collect()


def rows_like(frame: pl.DataFrame) -> int:
    """How many rows like these fit in a batch."""
    return _rows_of(frame.estimated_size() / max(frame.height, 1), frame.width)


def _rows_of(row_bytes: float, columns: int) -> int:
    # Each fetch costs polars time and memory for every column, so wide batches are larger.
    room = limits.BATCH_BYTES * (1 + columns / _COLUMNS_THAT_DOUBLE)
    # Each cell is copied, as a number of 8 bytes or as a view of its text.
    return max(1, int(room / (row_bytes + 8 * columns + 1)))
