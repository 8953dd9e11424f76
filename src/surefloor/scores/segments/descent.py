"""The target test, setting weak segments aside on its way down. Proof: docs/proofs/segments.md."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.hashing import hash_rows
from surefloor.data.labels import FEWEST_TO_NAME
from surefloor.scores.evidence.bins import MAX_BINS
from surefloor.scores.evidence.target_test import lowest_passing_walk
from surefloor.scores.segments.conditions import Segment
from surefloor.scores.segments.context import Context, row_hashes
from surefloor.scores.segments.search import weak_segments

Search = Callable[[Context, Bools, float], list[Segment]]

CHECKPOINTS = 40  # evenly spaced among the rows
ANCHOR = 8  # the checkpoint where the second sequence starts
_GROWTH = 1.15  # a search waits until the misses above have grown by this factor
FIRST_SHARE = 0.8  # of alpha, for the sequence that starts at the top
_TIES = 4  # a stream of the seed; see data/splitting.py


@dataclass(frozen=True)
class Descent:
    """Where the test stopped. Rows are given by their place in the caller's arrays."""

    segments: tuple[Segment, ...]
    walk: Ints  # the rows that passed the last position; none if no position passed
    edge: float  # that position's score
    fresh: Ints  # the rows outside the segments that did not help to choose them
    share: float  # of a band's budget that may be spent on those rows
    high: Ints  # all rows from the edge up, in an order that the file's cannot touch


def descend(
    score: Floats,
    hit: Bools,
    context: Context,
    target: float,
    alpha: float,
    seed: int,
    search: Search = weak_segments,
) -> Descent:
    """With probability 1 - alpha, P(hit | score, in no segment) > target from `edge` upward."""
    order = shuffled_ties(score, hit, context, seed)
    score = score[order]
    hit = hit[order]
    count = len(order)
    aside = _SetAside(tuple(column[order] for column in context), hit, target, search)
    checkpoints = count - np.arange(CHECKPOINTS + 1) * count // CHECKPOINTS
    # A position is given by the number of rows at or below it. These are at the tops of ties.
    ties = np.flatnonzero(score[1:] > score[:-1]) + 1
    anchored = np.searchsorted(score, score[checkpoints[ANCHOR] - 1], "right")
    ties = np.union1d(ties[:: len(ties) // MAX_BINS + 1], [anchored, count])

    last = Descent((), walk=order[:0], edge=np.inf, fresh=order, share=0.5, high=order[:0])
    fresh = order
    share = 0.5
    level = alpha * FIRST_SHARE
    unbroken = True
    for number, (top, bottom) in enumerate(pairwise(checkpoints)):
        # Search even after a failure. Lower rows decide failures, and must not shape the segments.
        changed = aside.revise(int(top))
        outside = aside.outside
        if changed:
            fresh = order[:top][outside[:top]]
            share /= 2
        restart = number == ANCHOR and not unbroken
        if number == ANCHOR:
            level = alpha * (1 - FIRST_SHARE) if restart else alpha
            unbroken = True
        # Inside a tie, a position with the same segments as the last would only repeat its claim.
        tested = ties[(ties > bottom) & (ties <= top)]
        if changed or restart:
            tested = np.union1d(tested, [top])
        if unbroken and len(tested):
            walk = _lowest_walk(outside[:top], hit[:top], tested, target, level)
            if walk:
                edge = float(score[walk.stop - 1])
                high = order[np.searchsorted(score, edge) :]
                last = Descent(aside.segments, order[walk][outside[walk]], edge, fresh, share, high)
            unbroken = walk is not None and walk.stop == tested[0]
        if not unbroken and number >= ANCHOR:
            break
    return last


def _lowest_walk(
    outside: Bools, hit: Bools, tested: Ints, target: float, level: float
) -> slice | None:
    """Test the positions from the top down. The rows by which the last one passed, if any did."""
    top = len(hit)
    is_end = np.zeros(top + 1, dtype=bool)
    is_end[:: top // MAX_BINS + 1] = True
    is_end[tested] = True
    is_end[top] = True
    ends = np.flatnonzero(is_end)
    rows = np.append(0, np.cumsum(outside))[ends]
    hits = np.append(0, np.cumsum(outside & hit))[ends]
    stops = np.searchsorted(ends, tested[::-1])
    passed = lowest_passing_walk(rows, hits, target, level, stops) if rows[-1] else None
    return slice(*ends[list(passed)]) if passed else None


class _SetAside:
    """The segments in force. They change only by what the rows above a checkpoint show."""

    def __init__(self, context: Context, hit: Bools, target: float, search: Search) -> None:
        self._context = context  # by rising score
        self._hit = hit
        self._target = target
        self._search = search
        self._members: dict[Segment, Ints] = {}
        self._covering = np.zeros(len(hit), np.int32)  # how many segments hold each row
        self._searched = 0  # the misses that the last search left unexplained

    @property
    def segments(self) -> tuple[Segment, ...]:
        return tuple(self._members)

    @property
    def outside(self) -> Bools:
        return self._covering == 0

    def revise(self, top: int) -> bool:
        """Drop and add segments by the rows from `top` up. Whether any was dropped or added."""
        dropped = False
        for segment in self.segments:
            if self._is_cleared(segment, top):
                self._drop(segment)
                dropped = True
        above = top + np.flatnonzero(self.outside[top:])
        if not dropped and np.sum(~self._hit[above]) <= _GROWTH * self._searched:
            return False

        context = tuple(column[above] for column in self._context)
        found = self._search(context, self._hit[above], self._target)
        for segment in found:
            for narrower in filter(segment.covers, self.segments):
                self._drop(narrower)
            self._members[segment] = np.flatnonzero(segment.mask(self._context))
            self._covering[self._members[segment]] += 1
        self._searched = int(np.sum(self.outside[top:] & ~self._hit[top:]))
        return dropped or bool(found)

    def _is_cleared(self, segment: Segment, top: int) -> bool:
        """Whether the rows that only this segment holds have reached the target."""
        rows = self._members[segment]
        rows = rows[(rows >= top) & (self._covering[rows] == 1)]
        return len(rows) >= FEWEST_TO_NAME and bool(self._hit[rows].mean() >= self._target)

    def _drop(self, segment: Segment) -> None:
        self._covering[self._members.pop(segment)] -= 1


def shuffled_ties(score: Floats, hit: Bools, context: Context, seed: int) -> Ints:
    """The rows by rising score, each tie in a random order that the order of the file cannot touch.

    The rows' contents only put them in order, before a seeded generator shuffles them.
    """
    order = np.argsort(score)
    if (score[order[1:]] > score[order[:-1]]).all():
        return order
    keys = row_hashes(context, hash_rows(np.column_stack([score, hit])))
    rng = np.random.default_rng([seed, _TIES, int(keys.sum())])
    shuffled = rng.permutation(np.argsort(keys, kind="stable"))
    return shuffled[np.argsort(score[shuffled], kind="stable")]
