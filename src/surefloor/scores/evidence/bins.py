"""Plan, tally and merge: from scored rows to counts in label-free bins."""

from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.batches import (
    Batches,
    fold_in_bulk,
    gather,
    in_memory,
    merge,
    merge_dicts,
    require_some,
)
from surefloor.data.hashing import Hashes, digest, hash_rows
from surefloor.data.labels import MAX_GROUPS, require_few
from surefloor.errors import InputError
from surefloor.scores.groups.groups import Groups, Key
from surefloor.scores.intake.extractor import ScoredRows

# Every distinct score is a bin up to this many in all. Beyond it, those with the smallest hashes
# are the bins' upper edges, and each group keeps its own first few whatever the others hold.
MAX_BINS = 2**15
MIN_BINS_A_GROUP = 2**8


@dataclass(frozen=True)
class Bins:
    """One group's rows in rising, disjoint, non-empty ranges of score."""

    low: Floats
    high: Floats
    rows: Ints
    hits: Ints

    def mirrored(self) -> "Bins":
        """The same rows with scores negated, and misses counted as hits."""
        return replace(self, hits=self.rows - self.hits).negated()

    def negated(self) -> "Bins":
        return Bins(-self.high[::-1], -self.low[::-1], self.rows[::-1], self.hits[::-1])

    def running_totals(self) -> tuple[Ints, Ints]:
        """The rows and the hits below each bin, and in all."""
        return np.append(0, np.cumsum(self.rows)), np.append(0, np.cumsum(self.hits))

    def merge(self, other: "Bins") -> "Bins":
        low = np.minimum(self.low, other.low)
        return Bins(low, self.high, self.rows + other.rows, self.hits + other.hits)


@dataclass(frozen=True)
class _Edges:
    """A group's distinct scores with the smallest hashes, in order of hash, and its range."""

    hashes: Hashes
    scores: Floats
    low: float
    high: float

    @classmethod
    def of(cls, score: Floats, seed: int) -> "_Edges":
        hashes = hash_rows(score, seed)
        # Hashes are uniform, so a cut finds the smallest without a sort, unless scores repeat.
        cut = np.uint64(min(2**64 - 1, 2**64 * MAX_BINS * 11 // (10 * len(score))))
        scores = np.unique(score[(small := hashes <= cut)])
        if len(scores) < MAX_BINS and not small.all():
            scores = np.unique(score)
        scores += 0.0  # -0.0 is 0.0
        hashes = hash_rows(scores, seed)
        kept = np.argsort(hashes)[:MAX_BINS]
        return cls(hashes[kept], scores[kept], score.min() + 0.0, score.max() + 0.0)

    def merge(self, other: "_Edges") -> "_Edges":
        hashes, first = np.unique(np.append(self.hashes, other.hashes), return_index=True)
        scores = np.append(self.scores, other.scores)[first]
        return _Edges(hashes, scores, min(self.low, other.low), max(self.high, other.high))

    def up_to(self, limit: np.uint64) -> "_Edges":
        kept = max(MIN_BINS_A_GROUP, int(np.searchsorted(self.hashes, limit, "right")))
        return _Edges(self.hashes[:kept].copy(), self.scores[:kept].copy(), self.low, self.high)


@dataclass(frozen=True)
class _Sketch:
    """Candidate edges for each group. It sees no label."""

    edges: dict[Key, _Edges]

    @classmethod
    def of(cls, seed: int, rows: ScoredRows) -> "_Sketch":
        groups = rows.groups()
        require_few(len(groups), MAX_GROUPS, "groups")
        return cls({key: _Edges.of(rows.score[part], seed) for key, part in groups})

    def merge(self, other: "_Sketch") -> "_Sketch":
        edges = merge_dicts(self.edges, other.edges, merge)
        require_few(len(edges), MAX_GROUPS, "groups")
        return _Sketch(dict(zip(edges, _trimmed(list(edges.values())), strict=True)))

    def plan(self) -> tuple[Groups, list[Floats]]:
        require_some(len(self.edges))
        groups = Groups.of(self.edges)
        spellings: list[list[_Edges]] = [[] for _ in range(len(groups))]
        for key, edges in self.edges.items():
            spellings[groups.position(key)].append(edges)
        merged = _trimmed([reduce(merge, parts) for parts in spellings])
        return groups, [np.union1d(edges.scores, [edges.low, edges.high]) for edges in merged]


def _trimmed(groups: list[_Edges]) -> list[_Edges]:
    if sum(len(edges.hashes) for edges in groups) <= MAX_BINS:
        return groups
    hashes = np.concatenate([edges.hashes for edges in groups])
    limit = np.partition(hashes, MAX_BINS - 1)[MAX_BINS - 1]
    return [edges.up_to(limit) for edges in groups]


@dataclass(frozen=True)
class _Counts:
    bins: dict[int, Bins]
    digest: int

    @classmethod
    def of(cls, groups: Groups, edges: list[Floats], rows: ScoredRows) -> "_Counts":
        bins = {}
        for key, part in rows.groups():
            group = min(groups.position(key), len(groups) - 1)
            bins[group] = _count(rows.score[part], rows.hit[part], edges[group])
        return cls(bins, digest(rows.score, rows.hit))

    def merge(self, other: "_Counts") -> "_Counts":
        bins = merge_dicts(self.bins, other.bins, merge)
        return _Counts(bins, (self.digest + other.digest) % 2**64)


def _count(score: Floats, hit: Bools, edges: Floats) -> Bins:
    rows = np.zeros(len(edges), np.int64)
    low = np.full(len(edges), np.inf)
    for outcome in (False, True):
        ordered = score.compress(hit == outcome)
        ordered.sort()
        ends = np.searchsorted(ordered, edges, "right")
        if ends[-1] < len(ordered):
            _changed()
        hits = np.diff(ends, prepend=0)
        rows += hits
        held = hits > 0
        low[held] = np.minimum(low[held], ordered[(ends - hits)[held]])
    return Bins(low + 0.0, edges, rows, hits)


def _changed() -> None:
    raise InputError("the rows changed between two passes of the fit; fit a fixed copy of them")


@dataclass(frozen=True)
class Tally:
    """All that a fit needs to know of its rows."""

    groups: Groups
    bins: list[Bins]
    digest: int

    @property
    def rows(self) -> int:
        return sum(int(bins.rows.sum()) for bins in self.bins)


def tally(rows: Batches[ScoredRows], seed: int) -> Tally:
    """Plan the bins in one pass over the rows, and count in a second."""
    groups, edges = fold_in_bulk(rows, partial(_Sketch.of, seed)).plan()
    counts = fold_in_bulk(rows, partial(_Counts.of, groups, edges))
    if len(counts.bins) < len(groups) or not all(bins.rows.all() for bins in counts.bins.values()):
        _changed()
    return Tally(groups, [counts.bins[group] for group in range(len(groups))], counts.digest)


@dataclass(frozen=True)
class Sample:
    """Rows that can be read again. Counting them takes two passes, and is done once."""

    batches: Batches[ScoredRows]
    seed: int

    @cached_property
    def counts(self) -> Tally:
        return tally(self.batches, self.seed)

    @cached_property
    def rows(self) -> ScoredRows:
        """All of them, in memory."""
        return gather(self.batches)

    def of(self, rows: ScoredRows) -> "Sample":
        return Sample(in_memory(rows), self.seed)
