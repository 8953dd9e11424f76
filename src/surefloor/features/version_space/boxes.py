"""Boxes with sides along the axes, which in one dimension are intervals: positive inside."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints, Numbers, query_features
from surefloor.features.version_space.space import BuiltInSpace, Conflict, Sample

_PAIRS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Box:
    """The points with low <= x <= high in every feature."""

    low: tuple[float, ...]
    high: tuple[float, ...]

    @classmethod
    def around(cls, points: Floats) -> Self:
        low = points.min(axis=0, initial=np.inf)
        high = points.max(axis=0, initial=-np.inf)
        return cls(tuple(low.tolist()), tuple(high.tolist()))

    def __call__(self, X: Numbers) -> Bools:
        points = query_features(X, "X", None, len(self.low)).values
        return np.logical_and.reduce((points >= self.low) & (points <= self.high), axis=1)

    def __str__(self) -> str:
        if self.low > self.high:
            return "x is in the empty set"
        if self.low == self.high:
            return f"x = {list(self.low)}"
        return f"{list(self.low)} <= x <= {list(self.high)}"


class Boxes(BuiltInSpace):
    name = "boxes"
    region = "inside some box with sides along the axes"

    def essential(self) -> Sample:
        positive = self.sample.positive
        outermost = _outermost(self.sample.points, positive)
        return self.sample.only(np.append(outermost, np.flatnonzero(~positive)))

    def _fit(self, points: Floats, positive: Bools) -> Box:
        box = Box.around(points[positive])
        trapped = box(points) & ~positive
        if not trapped.any():
            return box

        # Name few rows: drop each positive without which the box still holds the negative.
        negative = points[trapped.argmax()][None]
        around = _outermost(points, positive)
        for place in around:
            rest = around[around != place]
            if Box.around(points[rest])(negative)[0]:
                around = rest
        raise Conflict(np.append(around, trapped.argmax()))

    @cached_property
    def _box(self) -> Box:
        return Box.around(self.sample.points[self.sample.positive])

    @cached_property
    def _negatives(self) -> Floats:
        """First those that leave the box in few features, and not far: they settle the most."""
        points = self.sample.points[~self.sample.positive]
        with np.errstate(over="ignore"):
            gaps = abs(points - np.clip(points, self._box.low, self._box.high))
            return points[np.lexsort([gaps.sum(axis=1), (gaps > 0).sum(axis=1)])]

    def _certain(self, points: Floats) -> tuple[Bools, Bools]:
        if not self.sample.positive.any():
            return self.sample.labels_of(points)
        inside = self._box(points)

        # A point outside is surely negative if the box, stretched to hold it, holds a negative.
        undecided = np.flatnonzero(~inside)
        low = np.minimum(points[undecided], self._box.low).T
        high = np.maximum(points[undecided], self._box.high).T
        start = 0
        while len(undecided) and start < len(self._negatives):
            block = self._negatives[start : start + 1 + _PAIRS_AT_ONCE // len(undecided)]
            clear = ~_holds_any(low, high, block)
            undecided = undecided[clear]
            low = low[:, clear]
            high = high[:, clear]
            start += len(block)

        negative = ~inside
        negative[undecided] = False
        return negative, inside


def _holds_any(low: Floats, high: Floats, points: Floats) -> Bools:
    """For boxes with corners of shape (d, n), whether each holds one of the points."""
    held = np.ones((len(points), low.shape[1]), dtype=bool)
    for lows, highs, x in zip(low, high, points.T[:, :, None], strict=True):
        held &= (lows <= x) & (x <= highs)
    return np.logical_or.reduce(held)


def _outermost(points: Floats, positive: Bools) -> Ints:
    """At most 2d positives with the same box around them as all have."""
    places = np.flatnonzero(positive)
    if not len(places):
        return places
    lowest = places[points[places].argmin(axis=0)]
    highest = places[points[places].argmax(axis=0)]
    return np.union1d(lowest, highest)
