"""Finding proofs by non-negative least squares. A poor find costs time, and never an answer."""

from dataclasses import dataclass

import numpy as np

from surefloor.data.arrays import Floats, Ints
from surefloor.features.version_space.halfspaces.proofs import Plane, Simplex

_NOISE = 1e-11  # a weight this much below the largest is taken for 0


@dataclass(frozen=True)
class Attempt:
    proof: Plane | Simplex | None
    support: Ints  # the generators that the solver used: where exact arithmetic should start


def _nearest(columns: Floats, target: Floats) -> tuple[Ints, Floats]:
    """The columns that make the nearest point of their cone, and the step from the target to it."""
    from scipy.optimize import nnls

    try:
        weights = nnls(columns, target, maxiter=30 * len(target))[0]
    except (RuntimeError, np.linalg.LinAlgError):
        weights = np.zeros(columns.shape[1])
    support = np.flatnonzero((weights > _NOISE * weights.max()) & (weights < 1e100))
    return support, columns[:, support] @ weights[support] - target


def separate(generators: Floats) -> Attempt:
    """Seek a plane with every generator above it, or else generators that average to 0."""
    averaged = np.column_stack([generators, np.ones(len(generators))])
    zero = np.eye(averaged.shape[1])[-1]
    support, _ = _nearest(averaged.T, zero)
    simplex = Simplex.of(averaged[support])
    if simplex and simplex.settles(zero[None])[0]:
        return Attempt(simplex, support)

    # The widest plane is equally far from all the generators that were used.
    normal = np.linalg.lstsq(generators[support], np.ones(len(support)))[0]
    plane = Plane.of(np.asarray(normal, dtype=np.float64))
    return Attempt(plane if plane.above(generators).all() else None, support)


class Search:
    """Proofs about one cone. Few generators matter, so it works with those that have so far."""

    def __init__(self, generators: Floats, widest: Plane | None, start: Ints) -> None:
        self._generators = generators
        self._widest = widest
        self._active = np.empty(0, dtype=np.int64)
        self._columns = np.empty((generators.shape[1], 0))
        self._activate(np.union1d(start, [0]))

    def _activate(self, generators: Ints) -> None:
        self._active = np.append(self._active, generators)
        self._columns = np.hstack([self._columns, self._stretched(generators).T])

    def _stretched(self, generators: Ints) -> Floats:
        """At equal height the outermost are longest. The solver prefers them, so cones are wide."""
        vectors = self._generators[generators]
        if self._widest is None:
            return vectors
        return vectors / (vectors @ self._widest.normal)[:, None]

    def attempt(self, target: Floats) -> Attempt:
        while True:
            used, step = _nearest(self._columns, target)
            support = self._active[used]
            simplex = Simplex.of(self._generators[support])
            if simplex:
                return Attempt(simplex, support)
            if step @ step < 1e-20:  # on a face, as far as floating point can tell
                return Attempt(None, support)

            # The target is outside the cone of the active generators. Try a plane against all.
            plane = Plane.of(self._tilted(step, target))
            below = np.flatnonzero(~plane.above(self._generators))
            if not len(below):
                return Attempt(plane, support)

            # Some lie under it. Bring in the few that lie lowest, and solve again.
            below = np.setdiff1d(below, self._active, assume_unique=True)
            if not len(below):
                return Attempt(None, support)
            lowest = np.argsort(self._stretched(below) @ plane.normal)
            self._activate(below[lowest[:3]])

    def _tilted(self, step: Floats, target: Floats) -> Floats:
        """The plane normal to `step` touches the cone. Tilt it clear, but not past the target."""
        if self._widest is None:
            return step
        height = max(float(self._widest.normal @ target), 1e-12)
        return step + min(1.0, 0.01 * float(step @ step) / height) * self._widest.normal
