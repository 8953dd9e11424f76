"""Lower bounds on every class of a window, from one alpha. Proof: docs/proofs/lipschitz.md."""

import numpy as np
from numpy.typing import ArrayLike

from surefloor.bounds.binomial import MAX_ALPHA, ROUND_DOWN
from surefloor.data.arrays import Floats

_MOST_STEPS = 20
_CLOSE = 1e-4  # in log probability; the step that follows leaves about its square
_AIM_BELOW = 1e-6  # so that rounding does not carry a converged step past the root


def class_lower(successes: ArrayLike, trials: ArrayLike, alpha: ArrayLike) -> Floats:
    """The largest b with `lower(successes, trials, alpha * b) >= b`, rounded down.

    It exceeds a class's mean probability p with probability at most `alpha * p`. So it holds for
    all classes at once with probability `1 - alpha`, however many there are. Arguments broadcast.
    """
    s, k, level = np.broadcast_arrays(successes, trials, np.minimum(alpha, MAX_ALPHA))
    bounds = np.zeros(s.shape)
    enough = s > 1
    bounds[enough] = _solve(s[enough].astype(np.float64), k[enough], level[enough])
    return bounds * ROUND_DOWN


def _solve(s: Floats, k: Floats, alpha: Floats) -> Floats:
    """Solve P(Binomial(k, b) >= s) = alpha * b by Newton's method on the logarithms."""
    from scipy.special import betainc, betaln, ndtri

    z = -ndtri(alpha * s / k)
    b = s * s / k / (s + z * z / 2 + z * np.sqrt(s * (k - s) / k + z * z / 4))  # Wilson's bound

    rest = k - s + 1
    moving = np.arange(len(s))
    log_scale = betaln(s, rest)
    with np.errstate(all="ignore"):
        for _ in range(_MOST_STEPS):
            wins = s[moving]
            others = rest[moving]
            guess = b[moving]
            log_tail = np.log(betainc(wins, others, guess))
            log_rise = wins * np.log(guess) + (others - 1) * np.log1p(-guess) - log_scale[moving]
            excess = log_tail - np.log(alpha[moving] * guess) + _AIM_BELOW

            # Take Newton's step, and go on only with the bounds that are still far from the root.
            b[moving] = guess * np.exp(-excess / np.expm1(log_rise - log_tail))
            moving = moving[abs(excess) > _CLOSE]
            if not len(moving):
                break

        # Validity rests on this test alone, not on convergence.
        return np.where(betainc(s, rest, b) <= alpha * b, b, 0.0)
