"""Coordinates in which floating point sees the sample well, wherever it lies and however flat.

A frame is an invertible linear map of (x, 1), which changes no answer about cones. It gives each
point a direction: entries of size at most 1, each within 4 * EPSILON of those of a positive
multiple of the exact image. A direction that overflows is all 0, which proves nothing.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import numpy as np

from surefloor.data.arrays import Bools, Floats
from surefloor.features.version_space.halfspaces.exact import Whole, orthogonal_axes, whole


def lifted(points: Floats) -> Floats:
    return np.column_stack([points, np.ones(len(points))])


def _unit(vectors: Floats) -> Floats:
    """Rows whose largest entry is about 1, scaled to length 1."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)


@dataclass(frozen=True, eq=False)
class Centred:
    """Each feature less its median, over its typical distance from it."""

    centre: Floats
    scale: Floats  # powers of two

    @classmethod
    def of(cls, points: Floats) -> Self:
        centre = np.quantile(points, 0.5, axis=0, method="lower")
        typical = [
            np.quantile(away[away > 0], 0.5, method="lower") if away.any() else 1.0
            for away in abs(points / 2 - centre / 2).T
        ]
        return cls(centre, np.ldexp(1.0, np.minimum(np.frexp(typical)[1], 1023)))

    def directions(self, points: Floats) -> tuple[Floats, Bools]:
        """Each point's direction, and whether it may lie in the span of the sample."""
        with np.errstate(over="ignore"):
            vectors = lifted((points - self.centre) / self.scale)
        largest = abs(vectors).max(axis=1, keepdims=True)
        vectors[np.isinf(largest[:, 0])] = 0
        return _unit(vectors / largest), np.ones(len(points), dtype=bool)

    def original(self, normal: Floats) -> list[Fraction]:
        """The exact weights and offset, in the user's coordinates, of a normal in these."""
        weights = [Fraction(w) / Fraction(s) for w, s in zip(normal[:-1], self.scale, strict=True)]
        shift = sum(w * Fraction(c) for w, c in zip(weights, self.centre, strict=True))
        return [*weights, Fraction(normal[-1]) - shift]


@dataclass(frozen=True, eq=False)
class Orthogonal:
    """For features that depend on each other, exactly or nearly: one-hot codes, shares, totals."""

    varying: Whole
    flat: Whole

    @classmethod
    def of(cls, points: Floats) -> Self:
        return cls(*orthogonal_axes(whole(lifted(points))))

    def directions(self, points: Floats) -> tuple[Floats, Bools]:
        """Each point's direction, and whether it lies in the span of the sample."""
        vectors = whole(lifted(points))
        images = vectors @ self.varying.T
        largest = np.maximum(abs(images).max(axis=1, keepdims=True), 1)
        in_span = (vectors @ self.flat.T == 0).all(axis=1)
        return _unit((images / largest).astype(float)), in_span
