"""The hardest cases for `Lipschitz`: (name, method, distribution, rows).

Every assumption here is true, so a run that is refuted has failed too.
"""

import numpy as np
from scipy.special import expit, softmax

import surefloor as sf
from surefloor.research.distributions import Distribution, gaussians, wave

FAR = 1.7e9


def fitting(constant, scale="probability"):
    assumption = sf.Lipschitz(constant, scale=scale)
    return lambda X, y, delta, rng: sf.certify(X, y, assumption, delta=delta, random_state=rng)


def valley(shift):
    """Rows on both rims, and a probe at the bottom, where the cell of all rows has its centre."""
    return Distribution.finite(
        shift + np.array([-1.0, 0, 1]), lambda X: 0.05 + 0.9 * abs(X[:, 0] - shift), mass=[1, 0, 1]
    )


def _valley_far_from_the_median():
    return Distribution.finite(
        [0, FAR - 1, FAR, FAR + 1],
        lambda X: np.minimum(0.05 + 0.9 * abs(X[:, 0] - FAR), 0.95),
        mass=[3, 1, 0, 1],
    )


def logistic_tail():
    """expit is convex here, so a cell's mean probability overstates the point's."""
    return Distribution.finite([0, 7], lambda X: expit(X[:, 0] - 5), mass=[19, 1])


def flat(*shares):
    """With constant 0 nothing is lost to distance, and every cell's error shows."""
    return Distribution(lambda n, rng: rng.random((n, 2)), lambda X: np.tile(shares, (len(X), 1)))


def _ring_around_a_pit():
    """eta is a cone of slope exactly the constant, and Jensen's inequality is tight at its tip."""

    def draw(n, rng):
        points = rng.normal(size=(n, 2))
        return points / np.linalg.norm(points, axis=1, keepdims=True)

    return Distribution(draw, lambda X: 0.3 + 0.6 * np.linalg.norm(X, axis=1), probes=[[0, 0]])


def _peak(eta):
    """All rows at the tip of a cone: the floor falls exactly as fast as the truth."""
    points = np.linspace(0, 1, 11)
    return Distribution.finite(points, lambda X: eta(X[:, 0]), mass=points == 0)


def _three_classes():
    weights = 2 * np.array([[1, 0], [-0.5, 0.75**0.5], [-0.5, -(0.75**0.5)]])
    return Distribution(
        lambda n, rng: rng.normal(size=(n, 2)), lambda X: softmax(X @ weights.T, axis=1)
    )


def _duplicates():
    return Distribution.finite(np.arange(5), lambda X: 0.5 + 0.1 * X[:, 0])


def _constant_feature():
    return Distribution(
        lambda n, rng: np.column_stack([rng.random(n), np.full(n, 7.0)]),
        lambda X: np.clip(0.2 + 0.6 * np.hypot(X[:, 0], X[:, 1] - 7), 0, 1),
        probes=[[0, 7], [0.5, 7.5], [1, 6.9]],
    )


def _mixed_units():
    return Distribution(
        lambda n, rng: rng.random((n, 3)) * [1e6, 1e-6, 1],
        lambda X: 0.95 - 0.6 * np.hypot(X[:, 0] / 1e6, X[:, 1] * 1e6),
    )


CASES = [
    ("valley", fitting(0.9), valley(0), 1000),
    ("valley far from the origin", fitting(0.9), valley(FAR), 1000),
    ("valley far from the median", fitting(0.9), _valley_far_from_the_median(), 1000),
    ("logistic tail", fitting(1, "log-odds"), logistic_tail(), 20_000),
    ("flat", fitting(0), flat(0.3, 0.7), 600),
    ("flat with three classes", fitting(0), flat(0.5, 0.3, 0.2), 600),
    ("flat with twenty classes", fitting(0), flat(*[0.05] * 20), 600),
    ("ring around a pit", fitting(0.6), _ring_around_a_pit(), 600),
    ("peak", fitting(0.8), _peak(lambda x: 0.9 - 0.8 * x), 600),
    ("log-odds peak", fitting(4, "log-odds"), _peak(lambda x: expit(2 - 4 * x)), 600),
    ("three logistic classes", fitting(2 * 3**0.5, "log-odds"), _three_classes(), 600),
    ("duplicates", fitting(0.1), _duplicates(), 1000),
    ("constant feature", fitting(0.6), _constant_feature(), 600),
    ("mixed units", fitting([0.6e-6, 0.6e6, 0]), _mixed_units(), 600),
    ("wave", fitting(0.96 * np.pi), wave(), 1000),
    ("gaussians", fitting(4, "log-odds"), gaussians(), 600),
]
