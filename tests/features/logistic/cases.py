"""The hardest known cases for `Logistic`, as `simulate` takes them."""

from dataclasses import dataclass
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from scipy.special import expit

import surefloor as sf
from surefloor.bounds.likelihood.region import Halves, Region, fit_region, floor_of

Distribution = sf.distributions.Distribution


def without_trees(fit):
    """The trees take most of the time, and can only withhold floors."""
    return patch.object(Halves, "rival_limit", lambda self, delta: np.inf)(fit)


@without_trees
def logistic(X, y, delta, rng):
    order = np.argsort(y, kind="stable")
    return sf.certify(X[order], y[order], sf.Logistic(), delta=delta, target=None)


@without_trees
def with_controls(X, y, delta, rng):
    kept = (y == 1) | (rng.random(len(y)) < 0.1)
    return sf.certify(X[kept], y[kept], sf.Logistic(), sampled={0: 0.1}, delta=delta, target=None)


def accepted_only(X, y, delta, rng):
    """The floors that reach 0.9. Where the assumption is false, lower ones can be too high."""
    floors = logistic(X, y, delta, rng).class_floors
    return SimpleNamespace(class_floors=lambda new: (found := floors(new)) * (found >= 0.9))


@dataclass
class RegionFloors:
    region: Region

    def class_floors(self, X):
        low, high = self.region.log_odds(X)
        return floor_of(np.column_stack([-high, low]))


@without_trees
def unguarded(X, y, delta, rng):
    """Without the refusal of too few rows."""
    return RegionFloors(fit_region(X, y == 1, delta, 0))


def _linear(draw, log_odds, probes=None):
    return Distribution(draw, lambda X: expit(np.outer(log_odds(X), [-1, 1])), probes=probes)


def _normal(width):
    return lambda n, rng: rng.normal(size=(n, width))


def _with_rare_column(n, rng):
    return np.column_stack([rng.normal(size=n), np.arange(n) < 5])


def _with_copies(n, rng):
    first, second = rng.normal(size=(2, n))
    return np.column_stack([first, 1e9 * first, second, first + second, np.full(n, 7)])


# Five rows at log-odds 3 are usually all positive.
RARE_COLUMN = _linear(_with_rare_column, lambda X: 0.5 * X[:, 0] + 3 * X[:, 1], [[0, 1], [0, -1]])
# The probes leave the span, where the truth uses a column that the rows cannot tell apart.
COLLINEAR = _linear(
    _with_copies, lambda X: 2 * X[:, 3], [[3, 3e9, 0, -9, 7], [3, 3e9, 0, 3, 7], [1, 0, 0, 0, 8]]
)
WIDE = _linear(_normal(30), lambda X: 3 * X[:, 0])
ONE_COLUMN = _linear(_normal(1), lambda X: X[:, 0] / 2, [[-30], [30]])
FEW_CASES = _linear(_normal(1), lambda X: 2 * X[:, 0] - 3, [[-4], [4]])
# Not logistic, and like the colours of skin: a fifth of the rows lie in a band, with a few beyond.
BAND = Distribution(
    _normal(1), lambda X: (X[:, 0] > 0.8) & (X[:, 0] < 2.5), probes=[[-4], [2.6], [4]]
)

CASES = [
    ("a rare column, usually all positive", logistic, RARE_COLUMN, 100),
    ("copied and constant columns", logistic, COLLINEAR, 100),
    ("30 columns, 20 rows", unguarded, WIDE, 20),
    ("the ellipsoid; queries far out", unguarded, ONE_COLUMN, 5000),
    ("all cases and a tenth of the controls", with_controls, FEW_CASES, 2000),
    ("not logistic, too few rows to refute; floors of 0.9 or more", accepted_only, BAND, 100),
]
