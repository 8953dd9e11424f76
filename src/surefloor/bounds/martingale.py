"""The sequential test of "no trial succeeds with probability above the target".

Proof: docs/proofs/target-test.md.
"""

import math
from dataclasses import dataclass

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints

_ALTERNATIVES = 12
_SLACK = 1e-6  # in log wealth; far above its rounding


@dataclass(frozen=True)
class SequentialTest:
    """A mixture of likelihood ratios, each of a higher success probability against the target.

    It rejects when their weighted sum, the wealth, reaches 1 / alpha. By Ville's inequality that
    has level alpha however often it is consulted.
    """

    log_weights: Floats  # each with log(alpha) added, so that the threshold is 0
    gains: Floats  # the log ratio for a success, above 0
    losses: Floats  # the log ratio for a failure, below 0

    @classmethod
    def of(cls, target: float, alpha: float, trials: int) -> "SequentialTest":
        """`trials`, the most that there will be, only tunes the power."""
        # An alternative removes a share of the target's failures, and wins against truths that
        # remove about half as much or more. The smallest covers the least that so many trials can
        # show; weight below it would leave alpha unspent. Small shares weigh most, since they
        # decide where a smooth curve crosses the target.
        odds = min((1 - target) / target, 1e100)
        removed = np.geomspace(min(0.9, 6 / math.sqrt(trials * odds)), 0.95, _ALTERNATIVES)
        weights = 1 / removed
        log_weights = np.log(weights / weights.sum()) + math.log(alpha)
        return cls(log_weights, np.log1p(removed * odds), np.log1p(-removed))

    def _terms(self, successes: Floats | Ints, failures: Floats | Ints) -> Floats:
        gains = self.gains[:, None]
        losses = self.losses[:, None]
        return gains * successes + losses * failures + self.log_weights[:, None]

    def rejects(self, successes: Floats | Ints, failures: Floats | Ints) -> Bools:
        # A term above the threshold rejects by itself, so capping it only avoids overflow.
        return np.exp(np.minimum(self._terms(successes, failures), 1)).sum(axis=0) >= 1 + _SLACK

    def successes_needed(self, failures: Floats) -> Floats:
        """About how many successes it takes to reject, beside so many failures."""
        successes = (-self._terms(0 * failures, failures) / self.gains[:, None]).min(axis=0)
        for _ in range(5):  # Newton's method on the convex log wealth, from above
            terms = np.exp(np.clip(self._terms(successes, failures), -700, 1))
            wealth = terms.sum(axis=0)
            successes -= np.log(wealth) * wealth / (self.gains[:, None] * terms).sum(axis=0)
        return successes
