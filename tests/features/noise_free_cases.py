"""The hardest cases for the noise-free methods: (name, method, distribution, rows).

Their delta is 0, so no run of `simulate` may overestimate, and none may be refuted.
"""

from itertools import product

import numpy as np

import surefloor as sf
from surefloor.research.distributions import Distribution


def fitting(assumption):
    return lambda X, y, delta, rng: sf.certify(X, y, assumption, delta=delta)


def lattice(side, dimensions):
    return np.array(list(product(range(side), repeat=dimensions)), dtype=float)


def _on_the_boundary(offset):
    """A whole diagonal of the grid lies on the true boundary."""
    return Distribution.finite(lattice(7, 2) + offset, lambda X: (X - offset).sum(axis=1) > 6)


def _a_hair_past_a_face():
    """The one negative in reach is rarely sampled, and lies 1e-13 outside the positives' hull."""
    points = [[0, 0], [1, 0], [0.5, 1], [0.5, -1e-13], [0.5, -1]]
    return Distribution.finite(points, lambda X: X[:, 1] >= 0, mass=[10, 10, 10, 1, 10])


def _shares():
    """Features that sum to 1, but for rounding."""
    return Distribution(lambda n, rng: rng.dirichlet([1, 1, 1], n), lambda X: X[:, 0] > X[:, 1])


def alternating(dtype, offset=0):
    """The points of a grid of step 0.1, and labels that change at every step."""
    grid = (offset + np.arange(11) / 10).astype(dtype)
    return grid, Distribution.finite(grid, lambda X: np.rint((X[:, 0] - offset) * 10) % 2)


def _rounded_margin(dtype, offset):
    grid, distribution = alternating(dtype, offset)
    return fitting(sf.Margin(0.1, unlabeled=grid)), distribution, 4


def _three_stripes():
    """Three labels on stripes exactly one margin apart."""
    points = lattice(11, 2)
    points = points[points[:, 0] % 4 != 3]
    distribution = Distribution.finite(points, lambda X: np.eye(3)[X[:, 0].astype(int) // 4])
    return fitting(sf.Margin(2, unlabeled=points[::2])), distribution, 4


_HALFSPACES = fitting(sf.Realizable("halfspaces"))
_NEIGHBOURING_FLOATS = 1 + np.arange(12) * 2.0**-52
_CUTS = [lambda X, cut=cut: X[:, 0] > cut for cut in range(-1, 12)]

CASES = [
    (
        "thresholds on neighbouring floats",
        fitting(sf.Realizable("thresholds")),
        Distribution.finite(_NEIGHBOURING_FLOATS, lambda X: X[:, 0] > _NEIGHBOURING_FLOATS[5]),
        5,
    ),
    (
        "singletons with a rare positive",
        fitting(sf.Realizable("singletons")),
        Distribution.finite(lattice(4, 2), lambda X: (X == 1).all(axis=1)),
        10,
    ),
    (
        "boxes with points on the sides",
        fitting(sf.Realizable("boxes")),
        Distribution.finite(lattice(6, 2), lambda X: ((X >= 1) & (X <= [3, 4])).all(axis=1)),
        10,
    ),
    ("halfspaces with points on the boundary", _HALFSPACES, _on_the_boundary(0), 12),
    ("halfspaces far from the origin", _HALFSPACES, _on_the_boundary(1e15), 12),
    ("halfspaces a hair past a face", _HALFSPACES, _a_hair_past_a_face(), 12),
    ("halfspaces of dependent features", _HALFSPACES, _shares(), 20),
    (
        "a list of rules",
        fitting(sf.Realizable(_CUTS)),
        Distribution.finite(np.arange(12), _CUTS[5]),
        4,
    ),
    ("margin on a float64 grid", *_rounded_margin(np.float64, 0)),
    ("margin on a float32 grid", *_rounded_margin(np.float32, 0)),
    ("margin on a float32 grid far from the origin", *_rounded_margin(np.float32, 1000)),
    ("margin with three labels", *_three_stripes()),
]
