"""Floating-point checks that hold for the exact directions, whatever a solver proposed.

Every array of directions here has one a row, as a frame gives them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from surefloor.data.arrays import EPSILON, Bools, Floats


def _slack(size: int) -> float:
    """Twice the most by which w · direction can be off, for each unit of the sum of |w|."""
    return 2 * (size + 4) * EPSILON


@dataclass(frozen=True, eq=False)
class Plane:
    """A plane through 0. If every generator is `above` it, it proves what lies outside the cone."""

    normal: Floats

    @classmethod
    def of(cls, normal: Floats) -> Self:
        # Scaled, so that the allowance cannot underflow. A normal of 0 has nothing on either side.
        size = abs(normal).sum()
        return cls(normal / size if 0 < size < np.inf else np.zeros_like(normal))

    def above(self, directions: Floats) -> Bools:
        return directions @ self.normal > _slack(len(self.normal))

    def settles(self, directions: Floats) -> Bools:
        return directions @ self.normal < -_slack(len(self.normal))


@dataclass(frozen=True, eq=False)
class Simplex:
    """As many generators as dimensions. It proves what lies inside their cone."""

    inverse: Floats
    blur: float  # bounds the error of a weight from rounding a direction and multiplying
    defect: float  # bounds the distance from the identity of `inverse` times the exact generators

    @classmethod
    def of(cls, generators: Floats) -> Self | None:
        count, size = generators.shape
        if count != size:
            return None
        try:
            inverse = np.asarray(np.linalg.inv(generators.T), dtype=np.float64)
        except np.linalg.LinAlgError:
            return None
        if not abs(inverse).max() < 1 / EPSILON:
            return None

        blur = _slack(size) * abs(inverse).sum(axis=1).max()
        defect = abs(inverse @ generators.T - np.eye(size)).sum(axis=1).max() + size * blur
        return cls(inverse, blur, defect) if defect < 0.25 else None

    def settles(self, directions: Floats) -> Bools:
        weights = self.inverse @ directions.T
        error = self.blur + 2 * self.defect * (weights.max(axis=0) + self.blur)
        return weights.min(axis=0) > error
