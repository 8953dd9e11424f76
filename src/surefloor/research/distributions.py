"""Distributions whose truth is known, for `simulate`: any that you state, and the benchmark's."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefloor.data.arrays import Floats, Ints, as_count, as_floats, as_vector, require_rows
from surefloor.errors import InputError

__all__ = ["Distribution", "gaussians", "ramp", "sheet", "wave"]

Points = NDArray[Any]  # (n, d), in the dtype that `draw` gave

_SUM_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Distribution:
    """A distribution of features, and the true probability of each label 0, 1, ... given them.

    Parameters
    ----------
    draw
        `draw(n, rng)` gives n independent points, shape (n, d), or (n,) for one feature.
    eta
        `eta(X)` gives each label's probability at points of shape (n, d), as (n, classes).
        With two labels it may give only that of label 1, shape (n,).
    probes
        Points where `simulate` always checks the floors: corners, gaps, wherever you doubt them.
    atoms
        The points that have positive mass, if any.

    Examples
    --------
    >>> slope = Distribution(lambda n, rng: rng.random(n), lambda X: X[:, 0], probes=[0, 1])
    >>> X, y = slope.sample(100, np.random.default_rng(0))
    """

    draw: Callable[[int, np.random.Generator], ArrayLike]
    eta: Callable[[Points], ArrayLike]
    _: KW_ONLY
    probes: ArrayLike | None = None
    atoms: ArrayLike | None = None

    def __post_init__(self) -> None:
        for name, call in (("draw", "draw(n, rng)"), ("eta", "eta(X)")):
            if not callable(getattr(self, name)):
                raise InputError(f"{name} must be a function; it is called as {call}")

    @classmethod
    def finite(
        cls, points: ArrayLike, eta: Callable[[Points], ArrayLike], *, mass: ArrayLike | None = None
    ) -> "Distribution":
        """All mass on `points`, equally or in proportion to `mass`. Those of mass 0 are probes."""
        support = as_points(points, "points")
        weights = np.ones(len(support)) if mass is None else as_vector(mass, "mass")
        require_rows(len(weights), len(support), "mass")
        if not ((weights >= 0).all() and 0 < weights.sum() < np.inf):
            raise InputError("mass must be finite and 0 or more, and above 0 for some of points")
        draw = partial(_choose, support, weights / weights.sum())
        return cls(draw, eta, probes=support[weights == 0], atoms=support[weights > 0])

    def sample(self, n: int, rng: np.random.Generator | int) -> tuple[Points, Ints]:
        """Independent labelled rows: X of shape (n, d) and y of shape (n,)."""
        n = as_count(n, "n")
        rng = np.random.default_rng(rng)
        X = as_points(self.draw(n, rng), "the result of draw")
        require_rows(len(X), n, "the result of draw")
        edges = self.probabilities(X).cumsum(axis=1)
        return X, (rng.random((n, 1)) * edges[:, -1:] >= edges[:, :-1]).sum(axis=1)

    def probabilities(self, X: ArrayLike) -> Floats:
        """The true probability of each label, shape (n, classes)."""
        points = as_points(X, "X")
        table = as_floats(self.eta(points), "the result of eta")
        if table.shape in ((len(points),), (len(points), 1)):
            table = np.column_stack([1 - table, table])
        if table.ndim != 2 or len(table) != len(points):
            raise InputError(
                f"eta gave shape {table.shape} for {len(points):,} points; return (n, classes), "
                "or (n,) for the probability of label 1"
            )
        proper = (table >= 0).all(axis=1) & (abs(table.sum(axis=1) - 1) <= _SUM_TOLERANCE)
        if not proper.all():
            row = proper.argmin()
            raise InputError(
                f"eta gave {table[row]} at {points[row]}; return probabilities that sum to 1"
            )
        return table


def as_points(data: ArrayLike, name: str) -> Points:
    """A matrix that keeps its dtype, since a method may allow for that dtype's rounding."""
    points = np.asarray(data)
    if points.ndim not in (1, 2):
        raise InputError(f"{name} has shape {points.shape}; it must be (n, d), or (n,)")
    return points[:, None] if points.ndim == 1 else points


def _choose(support: Points, mass: Floats, n: int, rng: np.random.Generator) -> Points:
    return rng.choice(support, n, p=mass)


def ramp() -> Distribution:
    """X uniform on [0, 1], and eta = clip(3x - 1, 0.02, 0.98). `Lipschitz(3)` holds."""
    return Distribution(
        lambda n, rng: rng.random(n),
        lambda X: np.clip(3 * X[:, 0] - 1, 0.02, 0.98),
        probes=np.linspace(0, 1, 301),
    )


def wave() -> Distribution:
    """X uniform on [0, 1]², and eta = 0.5 + 0.48 sin 2πx₁ sin 2πx₂. `Lipschitz(0.96π)` holds."""
    return Distribution(lambda n, rng: rng.random((n, 2)), _wave, probes=_lattice(0, 1))


def sheet() -> Distribution:
    """`wave`, turned into 50 dimensions by one fixed rotation. `Lipschitz(0.96π)` holds."""
    plane = np.linalg.qr(np.random.default_rng(0).normal(size=(50, 2)))[0].T
    return Distribution(
        lambda n, rng: rng.random((n, 2)) @ plane,
        lambda X: _wave(X @ plane.T),
        probes=_lattice(0, 1) @ plane,
    )


def gaussians() -> Distribution:
    """Two equally likely labels with X ~ N((±2, 0), I), so that eta = expit(4x₁).

    `Lipschitz(4, scale="log-odds")` holds.
    """
    from scipy.special import expit

    return Distribution(
        lambda n, rng: rng.normal(size=(n, 2)) + rng.choice([-2, 2], (n, 1)) * [1, 0],
        lambda X: expit(4 * X[:, :1] * [-1, 1]),
        probes=_lattice(-6, 6),
    )


def _wave(X: Floats) -> Floats:
    return 0.5 + 0.48 * np.sin(2 * np.pi * X).prod(axis=1)


def _lattice(low: float, high: float) -> Floats:
    axis = np.linspace(low, high, 25)
    return np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
