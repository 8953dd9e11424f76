"""The cells of some rows, as a reader found them.

A table may have 100,000 columns and only a few rows in a batch, so a call for each column would
cost more than the cells do. Work on many columns is therefore done on one long column, which
holds them end to end.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Protocol

import numpy as np
import polars as pl

from surefloor.data.arrays import Bools, Ints
from surefloor.data.cells import SPACES

# A step is an object's key, a position in a list, or ... for each item of a list.
Steps = tuple[str | int | EllipsisType, ...]
Follow = Callable[[pl.Series, Steps], pl.Series]


class CellStore(Protocol):
    def stack(self, names: Sequence[str]) -> pl.Series:
        """One or more columns of the same type, end to end."""

    def inside(self, name: str, path: Steps, follow: Follow) -> pl.Series:
        """What `follow` finds along a path into the column. A reader may know a shorter way."""
        return follow(self.stack([name]), path)

    def keep(self, mask: Bools) -> "CellStore": ...


@dataclass(frozen=True)
class ByColumn(CellStore):
    # Not a data frame, which takes the names "*" and "^...$" for patterns.
    series: Mapping[str, pl.Series]

    def stack(self, names: Sequence[str]) -> pl.Series:
        if len(names) == 1:
            return self.series[names[0]]
        return pl.concat([self.series[name] for name in names], rechunk=True)

    def keep(self, mask: Bools) -> "ByColumn":
        kept = pl.Series(mask, dtype=pl.Boolean)
        return ByColumn({name: cells.filter(kept) for name, cells in self.series.items()})


@dataclass(frozen=True)
class ByRow(CellStore):
    cells: pl.Series  # row after row
    width: int
    positions: Mapping[str, int]

    def stack(self, names: Sequence[str]) -> pl.Series:
        return self.at(np.fromiter(map(self.positions.__getitem__, names), np.int64, len(names)))

    def at(self, positions: Ints) -> pl.Series:
        starts = np.arange(0, len(self.cells), self.width, dtype=np.uint32)
        return self.cells.gather(np.add.outer(positions.astype(np.uint32), starts).ravel())

    def blank_rows(self) -> Bools:
        rows = blank(self.cells.gather_every(self.width)).copy()  # the first cell rules out most
        rows[rows] = blank(self.keep(rows).cells).reshape(-1, self.width).all(axis=1)
        return rows

    def keep(self, mask: Bools) -> "ByRow":
        return ByRow(self.cells.filter(mask.repeat(self.width)), self.width, self.positions)


@dataclass(frozen=True)
class RawCells:
    """Consecutive rows of one file."""

    columns: CellStore
    places: Ints  # each row's line or row number, counted from 1
    done: float = 1.0  # the share of the file that has been read
    # Where text columns also hold true numbers, those numbers: no decimal mark applies to them.
    stored: CellStore | None = None
    records: pl.Series | None = None  # each row's JSON, as it was written

    def __len__(self) -> int:
        return len(self.places)

    def column(self, name: str) -> pl.Series:
        return self.columns.stack([name])

    def keep(self, mask: Bools) -> "RawCells":
        records = None if self.records is None else self.records.filter(mask)
        stored = self.stored and self.stored.keep(mask)
        return RawCells(self.columns.keep(mask), self.places[mask], self.done, stored, records)

    def typed_text(self, names: Sequence[str]) -> pl.Series:
        """Text columns end to end, without the cells that are true numbers."""
        text = self.columns.stack(names)
        return text.set(self.stored.stack(names).is_not_null(), None) if self.stored else text


def blank(cells: pl.Series) -> Bools:
    """Which cells are null, only spaces, or a float that is not finite."""
    if cells.null_count() == len(cells):
        return np.ones(len(cells), dtype=bool)
    if isinstance(cells.dtype, pl.Categorical | pl.Enum):
        cells = cells.cast(pl.String)
    if cells.dtype == pl.String:
        if str(cells.min()) >= "!" and str(cells.max()) < "\x7f":  # none starts with a space
            return cells.is_null().to_numpy()
        return (cells.str.strip_chars(SPACES) == "").fill_null(True).to_numpy()
    if cells.dtype.is_float():
        return ~np.isfinite(cells.to_numpy())
    return cells.is_null().to_numpy()
