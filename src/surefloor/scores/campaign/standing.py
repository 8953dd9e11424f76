"""The tests that need no budget: of the target, and of every other level.

Their windows depend on the pool alone. Proof: docs/proofs/sequential.md.
"""

from dataclasses import replace

import numpy as np

from surefloor.bounds.anytime import anytime_lower, wealth
from surefloor.bounds.binomial import share_by_scale
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.batches import joined
from surefloor.scores.campaign.pool import Counts, Pool, window_sums
from surefloor.scores.evidence.steps import Steps, windows

_WIDTHS = np.geomspace(0.02, 0.4, 6)  # as shares of the group's pool


def standing_passes(pool: Pool, counts: Counts, target: Floats, alpha: float) -> Bools:
    """The bins whose wealth, a mean over windows that end at the bin, has reached 1 / alpha."""
    below = np.append(0, np.cumsum(pool.rows))
    stop = np.arange(1, len(pool) + 1)
    start = np.searchsorted(below, below[stop] - _WIDTHS[:, None] * pool.group_rows)
    start = np.clip(start, pool.first, stop - 1)
    return wealth(*counts.within(start, stop), target).mean(axis=0) * alpha >= 1


def band_floors(pool: Pool, counts: Counts, alpha: float) -> Steps:
    """Candidate floors on a hit, by score. `alpha` is one group's."""
    start, stop, share = _band_windows(pool)
    hits, misses = counts.within(start, stop)
    return _steps_up(pool, counts, start, stop, anytime_lower(hits, misses, share * alpha))


def band_ceilings(pool: Pool, counts: Counts, alpha: float) -> Steps:
    """Candidate floors on a miss, by the negated score. `alpha` is one group's."""
    start, stop, share = _band_windows(pool)
    hits, misses = counts.at_best().within(start, stop)
    # A labelled row need not come from the pool, so all that is known of its score is that it lies
    # above the edge below. A group's first bin has no such edge.
    has_edge_below = start > pool.first[start]
    return Steps(
        group=pool.group[start],
        edge=-pool.edge[start - 1],
        floor=anytime_lower(misses, hits, share * alpha) * has_edge_below,
        reached=window_sums(pool.rows, pool.first[start], start),
        start=-pool.edge[stop - 1],
        rows=hits + misses,
        hits=misses,
    )


def _band_windows(pool: Pool) -> tuple[Ints, Ints, Floats]:
    """Runs of bins [start, stop), and the share of its group's level that each one has."""
    parts = []
    for span in pool.spans:
        below = np.append(0, np.cumsum(pool.rows[span]))
        start, stop = windows(below)
        share = share_by_scale(below[stop] - below[start], 1.0)
        parts.append((start + span.start, stop + span.start, share))
    start, stop, share = map(np.concatenate, zip(*parts, strict=True))
    return start, stop, share


def target_steps(pool: Pool, counts: Counts, target: Floats, proven: Bools) -> Steps:
    """A step at each group's lowest proven bin, with the window that best shows why."""
    opens_group = np.arange(len(pool)) == pool.first
    lowest_proven = proven & (opens_group | ~np.roll(proven, 1))
    starts = []
    stops = []
    for top in np.flatnonzero(lowest_proven):
        start = np.arange(pool.first[top], top + 1)
        hits, misses = counts.within(start, np.full(len(start), top + 1))
        rate = hits / np.maximum(hits + misses, 1)
        # Later labels can leave no window above the target. The floor then waits for more.
        if rate.max() >= target[top]:
            starts.append(start[np.argmax((rate - target[top]) * np.sqrt(hits + misses + 1e-9))])
            stops.append(top + 1)
    start, stop = np.array([starts, stops], dtype=np.int64)
    return _steps_up(pool, counts, start, stop, target[stop - 1])


def _steps_up(pool: Pool, counts: Counts, start: Ints, stop: Ints, floor: Floats) -> Steps:
    top = stop - 1
    hits, misses = counts.within(start, stop)
    return Steps(
        group=pool.group[top],
        edge=pool.edge[top],
        floor=floor,
        reached=pool.reaching[top],
        start=pool.low[start],
        rows=hits + misses,
        hits=hits,
    )


def regrouped(steps: Steps, pool: Pool) -> Steps:
    """Steps moved from each group to its mirror, in a pool that has both."""
    return highest(replace(steps, group=pool.group[-1] - steps.group))


def highest(*candidates: Steps) -> Steps:
    """The upper envelope of steps in any order. Of equal ones, the first given stays."""
    steps = joined(list(candidates))
    order = np.lexsort((-steps.floor, steps.edge, steps.group))
    order = order[steps.floor[order] > 0]
    # Whole-number heights, so that each group starts above the one before with no rounding.
    ranks = np.unique(steps.floor[order], return_inverse=True)[1]
    heights = ranks + steps.group[order] * len(order)
    rising = order[np.diff(np.maximum.accumulate(heights), prepend=-1) > 0]
    return Steps(**{name: column[rising] for name, column in steps.contents().items()})
