"""The bins of an unlabelled pool, and the counts of labelled rows in them."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from surefloor.certificate import Contents
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.batches import joined, take
from surefloor.scores.evidence.bins import Bins
from surefloor.scores.groups.groups import split

# Groups share the bins in proportion to their rows, within these limits for each.
_BINS_IN_ALL = 2048
_FEWEST_BINS = 16
_MOST_BINS = 320
_MAX_ROWS = 2**44  # in a bin, so that no sum overflows


@dataclass(frozen=True)
class Pool:
    """The bins of all groups, by group and then by edge. They are fixed before any label."""

    group: Ints
    low: Floats  # the pool's lowest score in the bin
    edge: Floats  # and its highest
    rows: Ints
    at_edge: Ints  # those of its rows that score exactly the edge, at least

    @classmethod
    def of(cls, groups: list[Bins]) -> "Pool":
        """Join each group's fine bins into quantiles. The highest score is an edge."""
        total = sum(int(bins.rows.sum()) for bins in groups)
        parts = []
        for group, bins in enumerate(groups):
            reached = np.cumsum(bins.rows)
            count = int(np.clip(_BINS_IN_ALL * reached[-1] // total, _FEWEST_BINS, _MOST_BINS))
            tops = np.searchsorted(reached * count, np.arange(1, count + 1) * reached[-1])
            # A heavy tie gets a bin to itself, so that lower scores do not dilute it.
            tops = np.union1d(tops, np.flatnonzero(bins.rows[1:] * count > 2 * reached[-1]))
            low = bins.low[np.append(0, tops[:-1] + 1)]
            rows = np.diff(reached[tops], prepend=0)
            at_edge = np.where(bins.low == bins.high, bins.rows, 1)[tops]
            parts.append(cls(np.full(len(tops), group), low, bins.high[tops], rows, at_edge))
        return joined(parts)

    def with_mirror(self) -> "Pool":
        """These bins, and then the same on the negated score. Bin b mirrors bin -1 - b."""
        at_edge = np.where(self.low == self.edge, self.rows, 1)
        group = 2 * self.group[-1] + 1 - self.group
        mirror = Pool(group, -self.edge, -self.low, self.rows, at_edge)
        return joined([self, take(mirror, slice(None, None, -1))])

    def __len__(self) -> int:
        return len(self.edge)

    @cached_property
    def spans(self) -> list[slice]:
        """The bins of each group."""
        ends = np.searchsorted(self.group, np.arange(self.group[-1] + 2))
        return [slice(start, stop) for start, stop in pairwise(ends.tolist())]

    @cached_property
    def first(self) -> Ints:
        """For each bin, the lowest bin of its group."""
        return np.searchsorted(self.group, self.group)

    @cached_property
    def stop(self) -> Ints:
        """For each bin, one past the highest bin of its group."""
        return np.searchsorted(self.group, self.group, "right")

    @cached_property
    def group_rows(self) -> Ints:
        """For each bin, the rows of its group."""
        return self.group_sums(self.rows)

    @cached_property
    def reaching(self) -> Ints:
        """For each bin, the rows of its group that score at least its edge."""
        return self.at_edge + window_sums(self.rows, np.arange(1, len(self) + 1), self.stop)

    def find(self, score: Floats, group: Ints) -> Ints:
        """Each row's bin: the first whose edge is at or above it. -1 if none, or in group -1."""
        found = np.full(len(score), -1)
        for code, rows in split(group):
            if code >= 0:
                span = self.spans[code]
                place = span.start + np.searchsorted(self.edge[span], score[rows])
                found[rows] = np.where(place < span.stop, place, -1)
        return found

    def restored(self, score: Floats, group: Ints) -> Floats:
        """Scores read from a file, with each edge that was spelled short made exact again.

        Spreadsheets keep 15 or 16 digits, and a float32 is written with 9 at most. Rounded up, a
        tied score would move all its rows to the next bin, or off the top.
        """
        next_low = np.where(np.arange(1, len(self) + 1) < self.stop, np.roll(self.low, -1), np.inf)
        with np.errstate(over="ignore"):
            single = self.edge.astype(np.float32)
        short = np.where(single == self.edge, single.astype(str).astype(np.float64), self.edge)
        rounded = (np.char.mod(form, self.edge).astype(np.float64) for form in ("%.15g", "%.16g"))
        for spelled in (short, *rounded):
            edge = np.where((spelled > self.edge) & (spelled < next_low), spelled, self.edge)
            lower = replace(self, edge=edge).find(score, group)
            score = np.where((lower >= 0) & (score == edge[lower]), self.edge[lower], score)
        return score

    def far_from(self, bins: Ints, score: Floats, group: Ints) -> Bools:
        """Whether rows lie further from these bins than rounding could have moved them."""
        below = np.where(bins > self.first[bins], self.edge[bins - 1], -np.inf)
        near = np.isclose(score, np.clip(score, below, self.edge[bins]), rtol=1e-4, atol=1e-4)
        tied_below = (score == below) & (self.low[bins] - below > 1e-3)
        return (group != self.group[bins]) | ~near | tied_below

    def all_from_here_up(self, flags: Bools) -> Bools:
        """Whether a bin and every higher bin of its group are flagged."""
        return window_sums((~flags).astype(np.int64), np.arange(len(self)), self.stop) == 0

    def group_sums(self, values: Ints | Bools) -> Ints:
        """For each bin, the sum over the bins of its group."""
        return window_sums(values, self.first, self.stop)

    @classmethod
    def read(cls, file: Contents, groups: int) -> "Pool":
        group = file.ints("group", None)
        file.require(np.array_equal(np.unique(group), np.arange(groups)), "group")
        low = file.floats("low", len(group))
        edge = file.floats("edge", len(group))
        rising = np.where(np.diff(group) == 0, low[1:] > edge[:-1], np.diff(group) > 0)
        file.require(rising.all() and (low <= edge).all(), "edge")
        rows = file.ints("rows", len(group), low=1, high=_MAX_ROWS)
        at_edge = file.ints("at_edge", len(group), low=1, high=_MAX_ROWS)
        file.require((at_edge <= rows).all(), "at_edge")
        return cls(group, low, edge, rows, at_edge)


@dataclass(frozen=True)
class Counts:
    """The rows of each bin that count as right, and as wrong."""

    hits: Ints
    misses: Ints
    unknown: Ints | int = 0  # those of the misses that only count as wrong, for lack of a label

    @classmethod
    def none(cls, bins: int) -> "Counts":
        return cls(*np.zeros((2, bins), dtype=np.int64))

    def since(self, earlier: "Counts") -> "Counts":
        """The labels that came later."""
        return Counts(self.hits - earlier.hits, self.misses - earlier.misses)

    def at_best(self) -> "Counts":
        """The counts if every row with no label was right. Only these can speak against a floor."""
        return Counts(self.hits + self.unknown, self.misses - self.unknown)

    def outside(self, bins: Bools) -> "Counts":
        """The counts without the labels of these bins."""
        return Counts(self.hits * ~bins, self.misses * ~bins, self.unknown * ~bins)

    @property
    def labelled(self) -> Ints:
        return self.hits + self.misses

    def within(self, start: Ints, stop: Ints) -> tuple[Ints, Ints]:
        """The hits and the misses in each run of bins [start, stop)."""
        return window_sums(self.hits, start, stop), window_sums(self.misses, start, stop)


def window_sums(values: Ints | Bools, start: Ints, stop: Ints) -> Ints:
    below = np.append(0, np.cumsum(values))
    return below[stop] - below[start]
