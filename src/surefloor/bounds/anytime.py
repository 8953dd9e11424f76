"""Evidence that a success probability is high, valid however the trials are chosen and stopped.

Proof: docs/proofs/sequential.md.
"""

import math
from dataclasses import dataclass

import numpy as np

from surefloor.bounds.binomial import ROUND_DOWN
from surefloor.data.arrays import Floats, Ints

# Each alternative removes this share of the failures that the null allows. They must never be
# tuned to the number of trials, which the outcomes may have decided.
_REMOVED = np.geomspace(0.1, 0.85, 6)
_REMOVED_AT_ANY_LEVEL = np.geomspace(0.02, 0.95, 10)
_MOST_LOG_WEALTH = 500.0


def wealth(successes: Ints, failures: Ints, target: Floats) -> Floats:
    """A mean of likelihood ratios: a supermartingale while no trial's chance is above `target`."""
    odds = (1 - target) / target
    total = np.zeros(successes.shape)
    for removed in _REMOVED:
        log_ratio = successes * np.log1p(removed * odds) + failures * math.log1p(-removed)
        total += np.exp(np.minimum(log_ratio, _MOST_LOG_WEALTH))
    return total / len(_REMOVED) * ROUND_DOWN


def anytime_lower(successes: Ints, failures: Ints, alpha: Floats) -> Floats:
    """A bound that ever exceeds the trials' highest chance with probability at most `alpha`."""
    needed = np.log(len(_REMOVED_AT_ANY_LEVEL) / alpha)
    bound = np.zeros(successes.shape)
    for removed in _REMOVED_AT_ANY_LEVEL:
        # Solve (1 + removed (1 - p) / p)^successes (1 - removed)^failures = exp(needed) for p.
        gain = (needed - failures * math.log1p(-removed)) / np.maximum(successes, 1)
        root = removed / (np.expm1(np.minimum(gain, _MOST_LOG_WEALTH)) + removed)
        bound = np.maximum(bound, root)
    return np.where(successes > 0, bound * ROUND_DOWN, 0.0)


@dataclass(frozen=True)
class BinomialTests:
    """Exact tests, each of its next `trials` trials, that can be left or read at any point.

    A test is won with at most `allowed` failures. One failure more wins the `part` of it that
    makes up its level exactly.
    """

    trials: Ints
    allowed: Ints
    part: Floats

    @classmethod
    def at_level(cls, level: Floats, trials: Ints, target: Floats) -> "BinomialTests":
        """The tests whose `chance` starts at `level`, rounded down. Each level is at most 1."""
        level = level * ROUND_DOWN
        allowed = np.full(trials.shape, -1)
        too_many = trials
        for _ in range(int(trials.max(initial=0)).bit_length()):
            middle = (allowed + too_many) // 2
            fits = at_most(middle, trials, target) <= level
            allowed = np.where(fits, middle, allowed)
            too_many = np.where(fits, too_many, middle)
        below = at_most(allowed, trials, target)
        above = at_most(allowed + 1, trials, target)
        return cls(trials, allowed, (level - below) / (above - below))

    def chance(self, successes: Ints, failures: Ints, target: Floats) -> Floats:
        """The chance of winning from here, if every trial left succeeds with probability `target`.

        The order of the trials is unknown, so failures beyond the last trial count too.
        """
        left = np.maximum(self.trials - successes - failures, 0)
        allowed = self.allowed - np.minimum(failures, self.trials)
        below = at_most(allowed, left, target)
        above = at_most(allowed + 1, left, target)
        return below + self.part * (above - below)


def at_most(failures: Ints, trials: Ints, success: Floats) -> Floats:
    """The binomial probability of so many failures or fewer."""
    from scipy.special import betainc

    inside = betainc(np.maximum(trials - failures, 1), np.maximum(failures + 1, 1), success)
    return np.where(failures < 0, 0.0, np.where(failures >= trials, 1.0, inside))
