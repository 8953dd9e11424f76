"""The exact lower bound on the mean of independent trials, and one budget for many such bounds.

Proof: docs/proofs/binomial.md.
"""

import numpy as np
from numpy.typing import ArrayLike

from surefloor.data.arrays import Floats, Ints

# Above this the Clopper-Pearson bound is not known to hold for trials of unequal probability.
MAX_ALPHA = 0.25
# Takes a computed root to its safe side.
ROUND_DOWN = 1 - 1e-10


def lower(successes: ArrayLike, trials: ArrayLike, alpha: ArrayLike) -> Floats:
    """A bound that exceeds the trials' mean success probability with probability at most `alpha`.

    The trials are independent, and their probabilities may differ. Arguments broadcast.
    """
    from scipy.special import betainc, betaincinv

    s, k, level = np.broadcast_arrays(
        np.asarray(successes, dtype=np.float64), np.maximum(trials, 1), np.minimum(alpha, MAX_ALPHA)
    )
    wins = np.maximum(s, 1)
    rest = np.maximum(k - s + 1, 1)
    quantile = np.asarray(betaincinv(wins, rest, level) * ROUND_DOWN)
    # Validity rests on this test: SciPy's inverse can be far off, as when a parameter is 1000.
    tail = betainc(wins, rest, quantile)
    if (doubtful := ~((tail <= level) & (tail > level / 2))).any():
        quantile[doubtful] = _bisect(wins[doubtful], rest[doubtful], level[doubtful])
    return np.where(s > 1, quantile, s * level / k * ROUND_DOWN)


def _bisect(wins: Floats, rest: Floats, level: Floats) -> Floats:
    """The Beta quantile, from the safe end of its bracket."""
    from scipy.special import betainc

    safe = np.zeros(len(wins))
    unsafe = np.ones(len(wins))
    for _ in range(60):
        middle = (safe + unsafe) / 2
        holds = betainc(wins, rest, middle) <= level
        safe = np.where(holds, middle, safe)
        unsafe = np.where(holds, unsafe, middle)
    return safe * ROUND_DOWN


def share_by_scale(sizes: Ints, delta: float, ratio: float = 2.0) -> Floats:
    """An alpha for each window, summing to `delta`: equal between scales, then inside a scale.

    A window's scale is the logarithm of its size (at least 1) to the base `ratio`, rounded down.
    """
    scales = (np.log2(sizes) / np.log2(ratio)).astype(np.int64)
    windows = np.bincount(scales)
    return delta / (np.count_nonzero(windows) * windows[scales])
