"""Singletons: at most one point is positive."""

import numpy as np

from surefloor.data.arrays import Bools, Floats
from surefloor.features.version_space.boxes import Box
from surefloor.features.version_space.space import BuiltInSpace, Conflict, Sample


class Singletons(BuiltInSpace):
    name = "singletons"
    region = "at one point, or at none"

    def essential(self) -> Sample:
        return self.sample.only(self.sample.positive) if self.sample.positive.any() else self.sample

    def _fit(self, points: Floats, positive: Bools) -> Box:
        first = positive.argmax()
        hypothesis = Box.around(points[positive][:1])
        wrong = hypothesis(points) != positive
        if wrong.any():
            raise Conflict(np.array([first, wrong.argmax()]))
        return hypothesis

    def _certain(self, points: Floats) -> tuple[Bools, Bools]:
        negative, positive = self.sample.labels_of(points)
        # Once the positive point is known, every other point is negative.
        if self.sample.positive.any():
            negative = ~positive
        return negative, positive
