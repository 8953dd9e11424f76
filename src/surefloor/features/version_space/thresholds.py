"""Thresholds on one feature: positive exactly above a cut."""

from dataclasses import dataclass
from math import inf, nextafter

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints, Numbers, as_vector
from surefloor.features.version_space.space import BuiltInSpace, Conflict, Sample


@dataclass(frozen=True)
class Threshold:
    cut: float

    def __call__(self, X: Numbers) -> Bools:
        return as_vector(X, "X") > self.cut

    def __str__(self) -> str:
        return f"x > {self.cut!r}"


class Thresholds(BuiltInSpace):
    name = "thresholds"
    region = "above some threshold"
    one_feature = True

    def essential(self) -> Sample:
        return self.sample.only(_innermost(self.sample.points[:, 0], self.sample.positive))

    def _fit(self, points: Floats, positive: Bools) -> Threshold:
        below, above = _gap(points[:, 0], positive)
        if below >= above:
            raise Conflict(_innermost(points[:, 0], positive))
        return Threshold(nextafter(above, -inf) if positive.all() else below)

    def _certain(self, points: Floats) -> tuple[Bools, Bools]:
        below, above = _gap(self.sample.points[:, 0], self.sample.positive)
        return points[:, 0] <= below, points[:, 0] >= above


def _gap(x: Floats, positive: Bools) -> tuple[float, float]:
    """The largest negative and the smallest positive."""
    return float(x[~positive].max(initial=-inf)), float(x[positive].min(initial=inf))


def _innermost(x: Floats, positive: Bools) -> Ints:
    below, above = _gap(x, positive)
    return np.flatnonzero(x == np.where(positive, above, below))
