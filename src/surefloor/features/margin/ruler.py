"""Which steps are surely shorter than the margin, once rounding is allowed for."""

import math
from dataclasses import dataclass

import numpy as np

from surefloor.data.arrays import EPSILON, Floats

# How far a stored coordinate may lie from the true one, in epsilons of the largest coordinate.
# One rounding needs 1/2; grids made by arange or linspace are rounded several times.
ROUNDINGS = 2


@dataclass(frozen=True)
class Ruler:
    """Measures in units of about one margin, so that no squared distance underflows."""

    margin: float
    size: float  # the largest coordinate of the fit, labelled or not, without its sign
    width: int
    epsilon: float

    def scaled(self, lengths: Floats | float) -> Floats:
        with np.errstate(over="ignore"):
            return np.ldexp(lengths, -math.frexp(self.margin)[1])

    @property
    def allowance(self) -> float:
        """The share of the margin that rounding could hide."""
        # A query within a margin of the fit's points has coordinates of at most size + margin.
        moved = ROUNDINGS * self.epsilon * (self.size / self.margin + 1) * math.sqrt(self.width)
        return 2 * moved + (self.width + 4) * EPSILON

    @property
    def reach(self) -> float:
        """Scaled points whose computed distance is below this are less than a margin apart."""
        return float(self.scaled(self.margin)) * max(1 - self.allowance, 0)
