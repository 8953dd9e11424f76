"""Bets that rows have become wrong more often than allowed. Proof: docs/proofs/monitor.md."""

import math

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints

FACTORS = (1.2, 1.5, 2.0, 3.0, 5.0)  # each bet is that errors are so many times too common
# In place of the infinite log ratio of an error that cannot happen. It passes any alarm level.
IMPOSSIBLE = 1e4


def log_ratios(allowed: Floats, wrong: Bools, factor: float) -> Floats:
    """Each row's log likelihood ratio, against a chance of error of at most `allowed`."""
    # The alternative never takes more than half of the chance of being right.
    extra = np.minimum((factor - 1) * allowed, (1 - allowed) / 2)

    gain = np.divide(extra, allowed, out=np.zeros(len(extra)), where=allowed > 0)
    loss = np.divide(extra, 1 - allowed, out=np.zeros(len(extra)), where=allowed < 1)
    return np.where(wrong, np.where(allowed > 0, np.log1p(gain), IMPOSSIBLE), np.log1p(-loss))


def staked(log_stakes: Floats, batches: Ints, log_ratio: Floats) -> Floats:
    """The wealth of each (set, bet) after that set's latest batch, where a new product starts."""
    stake = np.log(_unstaked(batches - 1) - _unstaked(batches))
    return np.logaddexp(log_stakes, stake[:, None]) + log_ratio


def log_wealth(log_stakes: Floats, batches: Ints) -> Floats:
    """Each set's mean wealth over the bets, with the weight that is kept for later batches."""
    mean = np.logaddexp.reduce(log_stakes, axis=1) - math.log(len(FACTORS))
    return np.logaddexp(mean, np.log(_unstaked(batches)))


def likeliest_start(log_ratios: Floats) -> int:
    """From (batches, bets): where the best run that ends at the last batch starts. An estimate."""
    runs = np.cumsum(log_ratios[::-1], axis=0).max(axis=1)
    return len(runs) - 1 - int(runs.argmax())


def _unstaked(batches: Ints) -> Floats:
    return 1 / np.sqrt(batches + 1)
