"""One round of a budget: the labels that it asks for, and each bin's bet on them.

Proof: docs/proofs/sequential.md.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefloor.bounds.anytime import BinomialTests, at_most
from surefloor.certificate import Contents
from surefloor.data.arrays import Floats, Ints
from surefloor.scores.campaign.pool import Counts, Pool, window_sums
from surefloor.scores.campaign.steering import Forecast, whole_numbers

# An early bet plays for a little more than a pass, so that a clear case passes before the end.
_EARLY_PRIZE = 1.1
_LATER_SHARE = 0.55  # of its group's labels in later rounds, that a bin expects to be of use to it
_KEPT = np.linspace(1, 0.1, 19)  # the windows tried, as shares of the round's rows up to a bin
MAX_BUDGET = 10**12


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
        cls,
        forecast: Forecast,
        design: Floats,
        size: int,
        *,
        checks: Ints,
        before: Counts,
        level: Floats,
        target: Floats,
        shared: Callable[[Ints], Ints],
    ) -> "Round":
        """Ask for the `checks`, and `size` labels spread as `design` spreads all that are left.

        `shared` adds to each bin the labels that it will get from the other side of a risk score.
        """
        pool = forecast.pool
        bins = np.arange(len(pool))
        left = max(design.sum(), 1e-9)
        size = min(size, round(left))
        later = round(left) - size
        steered = whole_numbers(design * size / left)
        quota = shared(steered + checks)

        # Each bin tries windows that drop ever more of the round's lowest rows.
        below = np.append(0, np.cumsum(steered + checks))
        lowest = below[1:] - _KEPT[:, None] * (below[1:] - below[pool.first])
        starts = np.clip(np.searchsorted(below, lowest, "right") - 1, pool.first, bins)
        rows = window_sums(quota, starts, bins + 1)
        excess = forecast.mean_excess(design, quota, starts) / np.maximum(rows, 1)
        if later:
            merit = excess * np.sqrt(rows)
        else:
            # Exact power favours the sizes at which a whole number of misses wastes little level.
            accuracy = np.clip(target + excess * np.sqrt(target * (1 - target)), 0, 1)
            merit = at_most(BinomialTests.at_level(level, rows, target).allowed, rows, accuracy)
        best = merit.argmax(axis=0)

        trials = rows[best, bins]
        if later:
            later_in_group = pool.group_sums(steered) * later / max(size, 1)
            trials += (_LATER_SHARE * later_in_group).astype(np.int64)
        return cls(
            quota=quota,
            before=before,
            level=level,
            start=starts[best, bins],
            trials=trials,
            last=later == 0,
        )

    def level_now(self, counts: Counts, target: Floats) -> Floats:
        """What each bin's level has become. At 1 the bin passes."""
        prize = 1.0 if self.last else _EARLY_PRIZE
        tests = BinomialTests.at_level(self.level / prize, self.trials, target)
        hits, misses = counts.since(self.before).within(self.start, np.arange(len(target)) + 1)
        return np.minimum(prize * tests.chance(hits, misses, target), 1)

    def unmet(self, counts: Counts) -> Ints:
        """The labels still wanted from each bin."""
        return np.maximum(self.quota - counts.since(self.before).labelled, 0)

    def contents(self) -> dict[str, Any]:
        before = {name: getattr(self.before, name) for name in ("hits", "misses")}
        return vars(self) | {"before": before}

    @classmethod
    def read(cls, file: Contents, pool: Pool, counts: Counts) -> "Round":
        bins = len(pool)
        earlier = file.section("before")
        before = Counts(*(earlier.ints(name, bins) for name in ("hits", "misses")))
        since = counts.since(before)
        file.require(since.hits.min() >= 0 and since.misses.min() >= 0, "before")
        start = file.ints("start", bins)
        file.require(((pool.first <= start) & (start <= np.arange(bins))).all(), "start")
        return cls(
            quota=file.ints("quota", bins, high=MAX_BUDGET),
            before=before,
            level=file.floats("level", bins, low=0, high=1),
            start=start,
            trials=file.ints("trials", bins, high=MAX_BUDGET),
            last=file.flag("last"),
        )
