"""The target test, setting weak segments aside on its way down. Proof: docs/proofs/segments.md."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.hashing import hash_rows
from surefloor.scores.evidence.bins import MAX_BINS
from surefloor.scores.evidence.target_test import lowest_passing_walk
from surefloor.scores.segments.conditions import Segment, in_any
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
    score, hit, count = score[order], hit[order], len(order)
    context = tuple(column[order] for column in context)
    checkpoints = count - np.arange(CHECKPOINTS + 1) * count // CHECKPOINTS
    # A position is given by the number of rows at or below it. These are at the tops of ties.
    ties = np.flatnonzero(score[1:] > score[:-1]) + 1
    anchored = np.searchsorted(score, score[checkpoints[ANCHOR] - 1], "right")
    ties = np.union1d(ties[:: len(ties) // MAX_BINS + 1], [anchored, count])

    last = Descent((), order[:0], np.inf, order, 0.5)
    segments: tuple[Segment, ...] = ()
    outside, fresh, share, searched = np.ones(count, dtype=bool), order, 0.5, 0
    level, unbroken = alpha * FIRST_SHARE, True
    for number, (top, bottom) in enumerate(pairwise(checkpoints)):
        # Search even after a failure. Lower rows decide failures, and must not shape the segments.
        above, found = top + np.flatnonzero(outside[top:]), []
        if (misses := int(np.sum(~hit[above]))) > _GROWTH * searched:
            found = search(tuple(column[above] for column in context), hit[above], target)
            searched = misses
        if found:
            segments = _widest((*segments, *found))
            outside = outside & ~in_any(found, context, count)
            fresh, share = order[:top][outside[:top]], share / 2
            searched = int(np.sum(outside[top:] & ~hit[top:]))
        restart = number == ANCHOR and not unbroken
        if number == ANCHOR:
            level, unbroken = alpha * (1 - FIRST_SHARE) if restart else alpha, True
        # Inside a tie, a position with the same segments as the last would only repeat its claim.
        tested = ties[(ties > bottom) & (ties <= top)]
        tested = np.union1d(tested, [top]) if found or restart else tested
        if unbroken and len(tested):
            ends = np.union1d([*tested, top], np.arange(0, top, top // MAX_BINS + 1))
            rows, hits = (np.append(0, np.cumsum(kept))[ends] for kept in (outside, outside & hit))
            stops = np.searchsorted(ends, tested[::-1])
            passed = lowest_passing_walk(rows, hits, target, level, stops) if rows[-1] else None
            if passed:
                walk = slice(*ends[list(passed)])
                edge = float(score[walk.stop - 1])
                last = Descent(segments, order[walk][outside[walk]], edge, fresh, share)
            unbroken = passed is not None and passed[1] == stops[-1]
        if not unbroken and number >= ANCHOR:
            break
    return last


def shuffled_ties(score: Floats, hit: Bools, context: Context, seed: int) -> Ints:
    """The rows by rising score, each tie in a random order that the order of the file cannot touch.

    The rows' contents only put them in order, before a seeded generator shuffles them.
    """
    keys = row_hashes(context, hash_rows(np.column_stack([score, hit])))
    rng = np.random.default_rng([seed, _TIES, int(keys.sum())])
    shuffled = rng.permutation(np.argsort(keys, kind="stable"))
    return shuffled[np.argsort(score[shuffled], kind="stable")]


def _widest(segments: tuple[Segment, ...]) -> tuple[Segment, ...]:
    """The same rows, without the segments that a later one covers."""
    return tuple(
        one for at, one in enumerate(segments) if not any(s.covers(one) for s in segments[at + 1 :])
    )
