"""Parquet files, read a range of rows at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import polars as pl

from surefloor.errors import InputError
from surefloor.tables import limits
from surefloor.tables.cells import ByColumn, RawCells
from surefloor.tables.options import ReadOptions
from surefloor.tables.source import Source, explained


class ParquetSource(Source):
    unit = "row"

    def __init__(
        self, path: Path, name: str, options: ReadOptions, partition: Mapping[str, str | None]
    ) -> None:
        """`partition` holds the columns that the file's folders give, as in year=2024/."""
        super().__init__(path, name, options)
        with self._reading():
            scan = self._scan()
            self.schema = dict(scan.collect_schema())
            self.height: int = scan.select(pl.len()).collect().item()
        self._partition = {key: cell for key, cell in partition.items() if key not in self.schema}
        self.schema |= dict.fromkeys(self._partition, pl.String())

    def read(self, columns: Sequence[str], rows: range | None = None) -> Iterator[RawCells]:
        start, stop = (0, self.height) if rows is None else (rows.start, rows.stop)
        fetch = self._fetcher(columns)
        step = min(rows_like(fetch(start, limits.sample_rows(len(columns)))), limits.BATCH_ROWS)
        while start < stop:
            count = min(step, stop - start)
            frame = fetch(start, count)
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
        rows = rows_like(self._fetcher(list(self.schema))(0, limits.sample_rows(len(self.schema))))
        step = limits.PART_BATCHES * min(rows, limits.BATCH_ROWS)
        return [range(self.height)[at : at + step] for at in range(0, self.height or 1, step)]

    def _fetcher(self, columns: Sequence[str]) -> Callable[[int, int], pl.DataFrame]:
        """Fetches rows by their start and count. One scan parses the file's footer only once."""
        position = {name: index for index, name in enumerate(self.schema)}
        wanted = [position[name] for name in dict.fromkeys(columns) if name not in self._partition]
        scan = self._scan().select(pl.nth(wanted)) if wanted else pl.LazyFrame()

        def fetch(start: int, count: int) -> pl.DataFrame:
            with self._reading():
                return scan.slice(start, count).collect()

        return fetch

    def _scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.path, glob=False, hive_partitioning=False)

    def _reading(self) -> AbstractContextManager[None]:
        remedy = "export it again, or pass --format if it is something else"
        return explained(f"cannot read {self.name} as Parquet", remedy)


def rows_like(frame: pl.DataFrame) -> int:
    """How many rows like these fit in a batch's bytes."""
    # The estimate leaves out the 16 bytes of every text cell, and a number will be widened to 8.
    least = sum(8 if dtype.is_numeric() else 16 for dtype in frame.dtypes)
    row_bytes = frame.estimated_size() / max(frame.height, 1) + least + 1
    return max(1, int(limits.BATCH_BYTES / row_bytes))
