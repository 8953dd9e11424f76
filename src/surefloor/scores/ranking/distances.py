"""Distances from rows to labelled points, by blocks of one matrix product."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefloor.data.arrays import Floats, Ints
from surefloor.data.kernels import kernel, read_only
from surefloor.data.progress import progress

_BLOCK_CELLS = 2**22


@dataclass(frozen=True)
class Distances:
    """A class's distance is to its second-nearest point, or its only one; inf if it has none."""

    own: Floats  # to the predicted class
    other: Floats  # to the nearest other class
    nearest: Floats  # to the nearest point of any class

    @property
    def trust(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self.own == self.other, 1.0, self.other / self.own)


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

    def distances(self, rows: Floats, predicted: Ints) -> Distances:
        """`predicted` holds each row's class, or -1 for one that has no points."""
        found = np.empty((len(rows), 3))
        step = max(1, _BLOCK_CELLS // len(self.points))
        fixed = read_only(self.points), read_only(self.starts), read_only(self._half_norms)
        room = np.empty((min(step, len(rows)), len(self.points)))
        with progress("Measuring distances", len(rows)) as advance:
            for start in range(0, len(rows), step):
                block = slice(start, start + step)
                part, classes = read_only(rows[block]), read_only(predicted[block])
                with np.errstate(over="ignore", invalid="ignore"):
                    products = np.matmul(part, self.points.T, out=room[: len(part)])
                _nearest(products, part, classes, *fixed, found[block])
                advance(len(part))
        return Distances(*found.T)


@kernel
def _distance(row: Floats, points: Floats, index: int) -> float:
    if index < 0:
        return np.inf
    total = 0.0
    for column in range(len(row)):
        total += (row[column] - points[index, column]) ** 2
    return np.sqrt(total)


@kernel
def _nearest(
    products: Floats,
    rows: Floats,
    predicted: Ints,
    points: Floats,
    starts: Ints,
    half_norms: Floats,
    found: Floats,
) -> None:
    # The products only pick the points. Distances come from direct differences, which neither
    # cancel nor depend on how the rows were blocked.
    for i in range(len(rows)):
        own = other = nearest = -1
        other_key = nearest_key = np.inf
        for label in range(len(starts) - 1):
            first = second = -1
            first_key = second_key = np.inf
            for j in range(starts[label], starts[label + 1]):
                key = half_norms[j] - products[i, j]
                if key < second_key:
                    if key < first_key:
                        second, second_key, first, first_key = first, first_key, j, key
                    else:
                        second, second_key = j, key
            if second < 0:
                second, second_key = first, first_key
            if first_key < nearest_key:
                nearest, nearest_key = first, first_key
            if label == predicted[i]:
                own = second
            elif second_key < other_key:
                other, other_key = second, second_key
        found[i, 0] = _distance(rows[i], points, own)
        found[i, 1] = _distance(rows[i], points, other)
        found[i, 2] = _distance(rows[i], points, nearest)
