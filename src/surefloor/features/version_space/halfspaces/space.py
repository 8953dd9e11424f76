"""The version space of halfspaces."""

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints, Numbers, query_features, require_finite
from surefloor.data.progress import progress
from surefloor.features.version_space.halfspaces.exact import ExactCone, Inside, Whole, whole
from surefloor.features.version_space.halfspaces.frames import Centred, Orthogonal, lifted
from surefloor.features.version_space.halfspaces.proofs import Plane, Simplex
from surefloor.features.version_space.halfspaces.search import Search, separate
from surefloor.features.version_space.space import BuiltInSpace, Conflict, distinct_points

_FLAT = 1e-5  # the thickness below which a sample needs the orthogonal frame
_MOST_ORTHOGONAL = 128  # features; beyond this that frame costs more than it saves
_NUDGES = (2.0**-4, 2.0**-12)
_SWEEP = 2**23  # the multiplications spent on trying each proof on other points
_MOST_AT_ONCE = 2**16


@dataclass(frozen=True)
class Halfspace:
    """The points with weights · x + offset > 0, in exact arithmetic."""

    weights: tuple[Fraction, ...]
    offset: Fraction

    @classmethod
    def of(cls, normal: list[Fraction] | Whole) -> Self:
        largest = max(map(abs, normal[:-1])) or abs(normal[-1])
        *weights, offset = (Fraction(entry) / largest for entry in normal)
        return cls(tuple(weights), offset)

    def __call__(self, X: Numbers) -> Bools:
        points = query_features(X, "X", None, len(self.weights)).values
        require_finite(points, "X")
        return whole(lifted(points)) @ np.array([*self.weights, self.offset]) > 0

    def __str__(self) -> str:
        # Through Decimal, since an offset may be too large for a float.
        *weights, offset = (
            f"{Decimal(entry.numerator) / entry.denominator:.12g}"
            for entry in (*self.weights, -self.offset)
        )
        return f"[{', '.join(weights)}] · x > {offset}"


def _signs(positive: Bools) -> Floats:
    return np.where(positive, 1.0, -1.0)[:, None]


@dataclass(frozen=True, eq=False)
class _Cone:
    """The cone of the labelled points, both as directions in a frame and exactly."""

    frame: Centred | Orthogonal
    generators: Floats
    widest: Plane | None  # has all the generators above it; None if rounding hides every such plane
    support: Ints
    exact: ExactCone

    @classmethod
    def of(cls, points: Floats, positive: Bools) -> Self:
        frame: Centred | Orthogonal = Centred.of(points)
        directions = frame.directions(points)[0]
        if points.shape[1] <= min(_MOST_ORTHOGONAL, len(points) - 1) and _is_flat(directions):
            frame = Orthogonal.of(points)
            directions = frame.directions(points)[0]

        generators = directions * _signs(positive)
        found = separate(generators)
        widest = found.proof if isinstance(found.proof, Plane) else None
        exact = ExactCone(lifted(points) * _signs(positive))
        return cls(
            frame=frame, generators=generators, widest=widest, support=found.support, exact=exact
        )

    def holds(self, points: Floats, search: Search) -> Bools:
        """Whether the cone holds each point as a negative, and as a positive: shape (2, n)."""
        directions, in_span = self.frame.directions(points)
        targets = _both_signs(directions)
        vectors = _both_signs(lifted(points))
        inside = np.zeros(len(targets), dtype=bool)

        # What lies off the sample's span, or under the widest plane, is outside the cone.
        possible = np.tile(in_span, 2)
        if self.widest:
            possible &= ~self.widest.settles(targets)

        # Each proof is found for one target, and then tried on all that are left.
        pending = np.flatnonzero(possible)
        targets = targets[possible]
        while len(pending):
            settled, verdict = self._settle_first(targets, vectors[pending[0]], search)
            inside[pending[settled]] = verdict
            if settled[1:].any():
                pending = pending[~settled]
                targets = targets[~settled]
            else:  # slices copy nothing
                pending = pending[1:]
                targets = targets[1:]
        return inside.reshape(2, -1)

    def _settle_first(self, targets: Floats, vector: Floats, search: Search) -> tuple[Bools, bool]:
        """The first target and others that share its proof, and whether they are inside."""
        found = search.attempt(targets[0])
        if found.proof:
            settled = found.proof.settles(targets)
            if settled[0]:
                return settled, isinstance(found.proof, Simplex)

        # With one-hot features, points deep in the cone still lie on faces of its simplices.
        # A point that is inside after a step outward was inside before it.
        for nudge in _NUDGES:
            nudged = targets - nudge * self._middle
            proof = search.attempt(nudged[0]).proof
            if isinstance(proof, Simplex):
                settled = proof.settles(nudged)
                if settled[0]:
                    return settled, True

        # Floating point proved nothing, so whole numbers settle this one target.
        place = self.exact.locate(vector, found.support)
        return np.arange(len(targets)) == 0, isinstance(place, Inside)

    @cached_property
    def _middle(self) -> Floats:
        """The mean generator, summed exactly so that its error does not grow with their number."""
        return np.array([math.fsum(column) / len(column) for column in self.generators.T])


def _both_signs(vectors: Floats) -> Floats:
    return np.vstack([-vectors, vectors])


def _is_flat(directions: Floats) -> bool:
    variances = np.linalg.eigvalsh(directions.T @ directions)
    return bool(variances[0] <= _FLAT**2 * variances[-1])


class Halfspaces(BuiltInSpace):
    name = "halfspaces"
    region = "on one side of some hyperplane"
    symmetric = True

    def _fit(self, points: Floats, positive: Bools) -> Halfspace:
        frame = Centred.of(points)
        found = separate(frame.directions(points)[0] * _signs(positive))
        if isinstance(found.proof, Plane):
            return Halfspace.of(frame.original(found.proof.normal))
        if isinstance(found.proof, Simplex):
            raise Conflict(found.support)

        # Floating point proved nothing. Ask exactly whether the signed points can average to 0.
        averaged = lifted(lifted(points) * _signs(positive))
        place = ExactCone(averaged).locate(np.eye(averaged.shape[1])[-1], found.support)
        if isinstance(place, Inside):
            raise Conflict(place.generators)
        return Halfspace.of(place.normal[:-1])

    @cached_property
    def _cone(self) -> _Cone:
        return _Cone.of(self.sample.points, self.sample.positive)

    def _certain(self, points: Floats) -> tuple[Bools, Bools]:
        cone = self._cone
        certain = np.array(self.sample.labels_of(points))

        # Points on a face of the cone are settled one at a time, and they often repeat.
        unsampled = np.flatnonzero(~certain.any(axis=0))
        first, place = distinct_points(points[unsampled])
        distinct = points[unsampled[first]]

        search = Search(cone.generators, cone.widest, cone.support)
        held = np.empty((2, len(distinct)), dtype=bool)
        step = min(_MOST_AT_ONCE, 1 + _SWEEP // cone.generators.shape[1] ** 2)
        with progress("Checking halfspaces", len(distinct)) as advance:
            for start in range(0, len(distinct), step):
                block = distinct[start : start + step]
                held[:, start : start + step] = cone.holds(block, search)
                advance(len(block))
        certain[:, unsampled] = held[:, place]
        return certain[0], certain[1]
