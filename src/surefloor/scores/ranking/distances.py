"""Distances from rows to labelled points, by blocks of one matrix product."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefloor.data.arrays import Floats, Ints
from surefloor.data.progress import progress

_BLOCK_CELLS = 2**22


@dataclass(frozen=True)
class Distances:
    """Of each row. A class that has no points is infinitely far."""

    predicted: Floats  # to the predicted class
    other: Floats  # to the nearest other class
    nearest: Floats  # to the nearest point of any class

    @property
    def trust(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self.predicted == self.other, 1.0, self.other / self.predicted)


@dataclass(frozen=True)
class ClassPoints:
    """Points near the origin, in order of class: class c is `points[starts[c]:starts[c + 1]]`."""

    points: Floats
    starts: Ints

    @classmethod
    def of(cls, points: Floats, codes: Ints, classes: int) -> "ClassPoints":
        order = np.argsort(codes, kind="stable")
        return cls(points[order], np.searchsorted(codes[order], np.arange(classes + 1)))

    @cached_property
    def _half_norms(self) -> Floats:
        return np.einsum("ij,ij->i", self.points, self.points) / 2

    def distances(self, rows: Floats, predicted: Ints, by_second: bool) -> Distances:
        """`predicted` holds each row's class, or -1 for one that has no points.

        With `by_second`, a class is as far as its second-nearest point, so no stray row decides.
        """
        from surefloor.data.kernels import read_only  # these load numba
        from surefloor.scores.ranking.nearest import find_nearest

        found = np.empty((len(rows), 3))
        step = max(1, _BLOCK_CELLS // len(self.points))
        points = read_only(self.points)
        starts = read_only(self.starts)
        norms = read_only(self._half_norms)
        room = np.empty((min(step, len(rows)), len(self.points)))
        with progress("Measuring distances", len(rows)) as advance:
            for start in range(0, len(rows), step):
                block = slice(start, start + step)
                part = read_only(rows[block])
                classes = read_only(predicted[block])
                with np.errstate(over="ignore", invalid="ignore"):
                    products = np.matmul(part, self.points.T, out=room[: len(part)])
                find_nearest(
                    products, part, classes, points, starts, norms, by_second, found[block]
                )
                advance(len(part))
        return Distances(*found.T)
