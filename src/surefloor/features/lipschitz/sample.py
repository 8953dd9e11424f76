"""The first pass: a bounded sample of the points that depends on neither labels nor row order."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from surefloor.data.arrays import Floats, Ints
from surefloor.data.hashing import Hashes, hash_rows
from surefloor.data.rows import Census, LabelledRows

MAX_POINTS = 2**16
MAX_VALUES = 2**22  # 32 MB


def _capacity(width: int) -> int:
    return max(min(MAX_POINTS, MAX_VALUES // width), 1)


@dataclass(frozen=True)
class PointSample:
    """The distinct points with the smallest hashes, in that order, and the rows at each."""

    hashes: Hashes
    points: Floats
    counts: Ints

    @classmethod
    def of(cls, features: Floats, seed: int) -> Self:
        hashes = hash_rows(features, seed)
        room = _capacity(features.shape[1])

        # Keep only the rows of the `room` smallest distinct hashes.
        rows = np.arange(len(hashes))
        if len(hashes) > room:
            ordered = np.sort(hashes)
            rises = np.flatnonzero(ordered[1:] != ordered[:-1])
            if len(rises) >= room:
                rows = np.flatnonzero(hashes <= ordered[rises[room - 1]])

        # Adding 0.0 turns -0.0 into 0.0, so that it does not matter which copy came first.
        kept, first, counts = np.unique(hashes[rows], return_index=True, return_counts=True)
        return cls(kept, features[rows[first]] + 0.0, counts)

    def merge(self, other: Self) -> Self:
        if not (len(self.hashes) and len(other.hashes)):
            return self if len(self.hashes) else other

        both = np.concatenate([self.hashes, other.hashes])
        hashes, first, place = np.unique(both, return_index=True, return_inverse=True)
        counts = np.zeros(len(hashes), np.int64)
        np.add.at(counts, place, np.concatenate([self.counts, other.counts]))

        room = _capacity(self.points.shape[1])
        points = np.concatenate([self.points, other.points])[first[:room]]
        return type(self)(hashes[:room], points, counts[:room])

    @property
    def rate(self) -> float:
        """About what share of all the distinct points the sample holds."""
        full = len(self.hashes) == _capacity(self.points.shape[1])
        return (int(self.hashes[-1]) + 1) / 2**64 if full else 1.0

    def median(self) -> Floats:
        """Each feature's lower median, which no outlier moves and no sum overflows."""
        return np.quantile(self.points, 0.5, axis=0, method="lower")


@dataclass(frozen=True)
class FirstPass:
    """All that the first pass learns. Only the sample may shape the cells."""

    census: Census
    sample: PointSample

    @classmethod
    def of(cls, seed: int, rows: LabelledRows) -> Self:
        return cls(Census.of(rows), PointSample.of(rows.features.values, seed))

    def merge(self, other: Self) -> Self:
        return type(self)(self.census.merge(other.census), self.sample.merge(other.sample))
