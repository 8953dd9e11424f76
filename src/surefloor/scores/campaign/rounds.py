"""One round of a budget: the labels that it asks for, and each bin's bet on them.

Proof: docs/proofs/sequential.md.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefloor.bounds.anytime import BinomialTests, at_most
from surefloor.data.arrays import Floats, Ints
from surefloor.scores.campaign.pool import Counts, window_sums
from surefloor.scores.campaign.steering import Forecast

# An early bet plays for a little more than a pass, so that a clear case passes before the end.
_EARLY_PRIZE = 1.1
_LATER_SHARE = 0.55  # of its group's labels in later rounds, that a bin expects to be of use to it
_KEPT = np.linspace(1, 0.1, 19)  # the windows tried, as shares of the round's rows up to a bin


@dataclass(frozen=True)
class Round:
    """Each bin stakes its level on an exact test of the next `trials` labels in its window.

    All of it is fixed when the round opens. It does not matter which rows then arrive.
    """

    quota: Ints  # the labels wanted from each bin
    before: Counts
    level: Floats  # the chance of a false pass that each bin has left to spend
    start: Ints  # the first bin of each bin's window
    trials: Ints
    last: bool

    @classmethod
    def plan(
        cls, forecast: Forecast, design: Floats, size: int, before: Counts, level: Floats,
        target: Floats, shared: Callable[[Ints], Ints],
    ) -> "Round":  # fmt: skip
        """Ask for `size` labels, spread as `design` spreads all that are left.

        `shared` adds to each bin the labels that it will get from the other side of a risk score.
        """
        later = round(design.sum()) - size
        below = np.append(0, np.rint(np.cumsum(design) * size / design.sum())).astype(np.int64)
        quota, first, bins = np.diff(below), forecast.pool.first, np.arange(len(design))
        lowest = below[1:] - _KEPT[:, None] * (below[1:] - below[first])
        starts = np.clip(np.searchsorted(below, lowest, "right") - 1, first, bins)
        quota = shared(quota)
        rows = window_sums(quota, starts, bins + 1)

        # A bin's window matters only under the curves that leave the bin in doubt.
        weight = forecast.gains(design) + 1e-60
        weight /= weight.sum(axis=0)
        running = np.cumsum(np.pad(forecast.excess * quota, ((0, 0), (1, 0))), axis=1)
        excess = np.array([(weight * (running[:, 1:] - running[:, s])).sum(axis=0) for s in starts])
        excess /= np.maximum(rows, 1)
        if later:
            merit = excess * np.sqrt(rows)
        else:
            # Exact power favours the sizes at which a whole number of misses wastes little level.
            accuracy = np.clip(target + excess * np.sqrt(target * (1 - target)), 0, 1)
            merit = at_most(BinomialTests.at_level(level, rows, target).allowed, rows, accuracy)
        best = merit.argmax(axis=0)
        later_in_group = (below[forecast.pool.stop] - below[first]) * later / size
        trials = rows[best, bins] + (_LATER_SHARE * later_in_group).astype(np.int64)
        return cls(quota, before, level, starts[best, bins], trials, later == 0)

    def level_now(self, counts: Counts, target: Floats) -> Floats:
        """What each bin's level has become. At 1 the bin passes."""
        prize = 1.0 if self.last else _EARLY_PRIZE
        tests = BinomialTests.at_level(self.level / prize, self.trials, target)
        hits, misses = counts.since(self.before).within(self.start, np.arange(len(target)) + 1)
        return np.minimum(prize * tests.chance(hits, misses, target), 1)

    def unmet(self, counts: Counts) -> Ints:
        """The labels still wanted from each bin."""
        return np.maximum(self.quota - counts.since(self.before).labelled, 0)
