"""The fixed-target test: how far down the scores a target holds.

Proof: docs/proofs/target-test.md.
"""

import numpy as np

from surefloor.bounds.martingale import SequentialTest
from surefloor.data.arrays import Ints

# Exact for few misses; between later knots the boundary is all but straight.
_KNOTS = np.concatenate([np.arange(256.0), np.geomspace(256, 2.0**50, 600).round()])


def lowest_passing_walk(
    rows_below: Ints, hits_below: Ints, target: float, alpha: float, stops: Ints | None = None
) -> tuple[int, int] | None:
    """Test bins from the top down, and stop at the first whose walks all fail.

    Returns the run of bins [start, stop) that passed the lowest passing bin, `stop - 1`.
    Given falling `stops`, only the bins that end there are tested.
    """
    test = SequentialTest.of(target, alpha, int(rows_below[-1]))
    misses_below = rows_below - hits_below
    knots = _KNOTS[: np.searchsorted(_KNOTS, misses_below[-1]) + 1]
    needed = test.successes_needed(knots)
    passed = None
    stops = np.arange(len(rows_below) - 1, 0, -1) if stops is None else stops
    while len(stops):
        stop = stops[0]
        # Interpolation only picks the most promising walk; `rejects` alone passes a bin.
        misses = misses_below[stop] - misses_below[:stop]
        start = int(np.argmin(hits_below[:stop] + np.interp(misses, knots, needed)))
        # A walk that ends there usually passes many lower bins as well.
        within = stops[stops > start]
        passes = test.rejects(
            hits_below[within] - hits_below[start], misses_below[within] - misses_below[start]
        )
        run = int(np.argmin(np.append(passes, False)))
        if run == 0:
            break
        passed, stops = (start, int(stops[run - 1])), stops[run:]
    return passed
