"""Probabilities among rows that were kept at unequal rates. Proof: docs/proofs/sampling.md."""

import numpy as np
from numpy.typing import ArrayLike

from surefloor.data.arrays import Floats

_ROUNDING = 1e-14  # far above that of the five operations in `tilt`


def tilt(probability: ArrayLike, factor: ArrayLike) -> Floats:
    """The probability whose odds are `factor` times as high."""
    p = np.asarray(probability, dtype=np.float64)
    return factor * p / (factor * p + (1 - p))  # type: ignore[operator]


def tilt_down(probability: ArrayLike, factor: ArrayLike) -> Floats:
    return tilt(probability, factor) * np.where(np.equal(factor, 1), 1, 1 - _ROUNDING)


def tilt_up(probability: ArrayLike, factor: ArrayLike) -> Floats:
    return tilt(probability, factor) * np.where(np.equal(factor, 1), 1, 1 + _ROUNDING)
