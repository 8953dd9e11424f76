"""The map from features to the Euclidean space in which cells and cones live."""

import math
from dataclasses import dataclass

import numpy as np

from surefloor.data.arrays import Floats

# Coordinates stop here, so that no square overflows.
EDGE = 1e100
# Only clipped points, and cells that hold one, have distances or allowances beyond this.
TOO_FAR = 1e50

Constant = float | tuple[float, ...]


@dataclass(frozen=True)
class Metric:
    """Heights change by at most `slope` for each unit of distance between placed points.

    The features are rescaled to bring the slope near 1. Distances that matter then neither
    overflow nor underflow, whatever the features' own units.
    """

    constant: Constant  # as stated: one number, or one for each feature
    origin: Floats

    @property
    def unit(self) -> float:
        """Placed distance for each unit of stated distance: a power of 2, to round nothing."""
        if isinstance(self.constant, tuple) or self.constant == 0:
            return 1.0
        return math.ldexp(0.5, math.frexp(self.constant)[1])

    @property
    def slope(self) -> float:
        return 1.0 if isinstance(self.constant, tuple) else self.constant / self.unit

    def place(self, features: Floats) -> Floats:
        units = np.array(self.constant) if isinstance(self.constant, tuple) else self.unit
        with np.errstate(over="ignore", invalid="ignore"):
            points = features - self.origin
            points *= units
        if not -EDGE <= points.min(initial=0) <= points.max(initial=0) <= EDGE:
            # NaN is an overflowed difference times a constant of 0.
            points = np.clip(np.nan_to_num(points), -EDGE, EDGE)
        return points
