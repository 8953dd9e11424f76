"""The loss that the true weights stay under, with probability 1 - delta."""

import math

import numpy as np
from scipy.special import expit, ndtr

from surefloor.bounds.likelihood.loss import (
    Normal,
    definite,
    lengths,
    posterior,
    softplus,
    weighted_gram,
)
from surefloor.data.arrays import Floats

_RIDGE = 0.1  # any is valid; from 0.03 to 0.3 the limit hardly changes
_MOST_STEPS = 100


def pilot(rows: Floats) -> Normal:
    """What one half of the rows says about the weights: the prior for the other half."""
    width = rows.shape[1]
    strength = _RIDGE
    fitted = posterior(rows, Normal.ridge(width, _RIDGE))

    # Labels with little noise need long weights, which a fixed ridge would hold back.
    size = fitted.mean @ fitted.mean
    while strength * size > 2 * width and strength > 1e-9:
        strength = width / size
        fitted = posterior(rows, Normal.ridge(width, strength), start=fitted.mean)
        size = fitted.mean @ fitted.mean
    return fitted


def threshold(first_loss: float, second_loss: float, delta: float) -> float:
    """From the losses of predicting each half by the other. Each row counts once."""
    return first_loss + second_loss - 2 * math.log(delta)


def mixture_loss(rows: Floats, prior: Normal) -> float:
    """An upper bound on minus the log of the rows' likelihood, averaged over the prior.

    Every normal gives one. The search for a good one matters where a column separates the labels.
    """
    guess = posterior(rows, prior)
    share = 1.0
    bound, slope, curvature = _bound(rows, prior, guess)
    for _ in range(_MOST_STEPS):
        # Move the guess a share of the way to where the last bound's derivatives point.
        wanted = prior.precision + weighted_gram(rows, curvature)
        precision = definite((1 - share) * guess.precision + share * wanted)
        descent = slope @ rows - prior.precision @ (guess.mean - prior.mean)
        trial = Normal(guess.mean + share * np.linalg.solve(precision, descent), precision)

        # Keep it only if it lowers the bound. Lengthen steps that do, and shorten the others.
        reached = _bound(rows, prior, trial)
        if abs(bound - reached[0]) < 0.01 * share:
            break
        if reached[0] < bound:
            guess = trial
            bound, slope, curvature = reached
            share = min(2 * share, 1)
        else:
            share /= 4
    return bound


def _bound(rows: Floats, prior: Normal, guess: Normal) -> tuple[float, Floats, Floats]:
    """The mean loss under `guess` plus its divergence from the prior; each row's derivatives."""
    # Both normals are defined by these factors, so an inexact factorisation costs no validity.
    spread = guess.spread()
    root = np.linalg.cholesky(prior.precision).T
    relative = root @ spread
    shift = root @ (guess.mean - prior.mean)
    divergence = (np.sum(relative**2) + shift @ shift - len(shift)) / 2
    divergence -= np.linalg.slogdet(relative).logabsdet

    expected, slope, curvature = expected_softplus(-(rows @ guess.mean), lengths(rows, spread))
    return float(expected.sum() + divergence) * (1 + 1e-9), slope, curvature


def expected_softplus(mean: Floats, deviation: Floats) -> Floats:
    """Three rows: upper bounds on the mean of softplus over normals, and rough derivatives."""
    variance = deviation**2

    # Any tilt is valid. The best solves tilt = expit(mean + (1/2 - tilt) variance).
    tilt = expit(mean)
    for _ in range(5):
        aim = expit(mean + (0.5 - tilt) * variance)
        tilt = np.clip(tilt + (aim - tilt) / (1 + variance * aim * (1 - aim)), 0, 1)
    narrow = tilt**2 * variance / 2 + softplus(mean + (0.5 - tilt) * variance)

    # Softplus is the positive part plus a bump of area π²/6.
    ratio = mean / deviation
    peak = 1 / (deviation * math.sqrt(2 * math.pi))
    above = ndtr(ratio)
    density = peak * np.exp(-(ratio**2) / 2)
    wide = mean * above + variance * density + math.pi**2 / 6 * peak

    # Both are upper bounds, so take the lower one, with its derivatives.
    return np.where(narrow <= wide, [narrow, tilt, tilt * (1 - tilt)], [wide, above, density])
