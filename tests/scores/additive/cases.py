"""The hardest known cases for additive groups, as `simulate` takes it.

Label 1 stands for "the prediction is right". X holds the score and two group columns.
"""

import numpy as np
from scipy.special import expit

import surefloor as sf
from tests.features.logistic.cases import without_trees
from tests.scores.cases import FloorOfBeingRight


@without_trees
def additive(X, y, delta, rng):
    order = np.argsort(y, kind="stable")
    X, y = X[order], y[order]
    cert = sf.certify_scores(X[:, 0], y, by=X[:, 1:], combine="additive", delta=delta, target=None)
    return FloorOfBeingRight(lambda new: cert.floor(new[:, 0], by=new[:, 1:]))


def _draw(n, rng):
    first = np.arange(n) < 8  # a rare value, whose rows are often all right
    second = (rng.random(n) < 0.5) & ~first
    return np.column_stack([rng.random(n), first, second])


def _chance(X):
    # Straight in the population's ranks, which the sample's only approach, and flat beyond.
    curve = np.interp(X[:, 0], [0, 0.25, 0.5, 0.75, 1], [0, 0, 0, 2, 2])
    return expit(curve + X[:, 1] - X[:, 2])


RARE_VALUE = sf.distributions.Distribution(
    _draw, _chance, probes=[[score, 1, 1] for score in (-1, 0, 0.5, 0.75, 1, 2)]
)

# Its log-odds fall steeply in the lowest ranks.
CALIBRATED = sf.distributions.Distribution(
    lambda n, rng: np.column_stack([rng.beta(5, 1, n), np.zeros(n)]), lambda X: X[:, 0]
)

CASES = [
    ("a rare value, and a combination with no rows", additive, RARE_VALUE, 400),
    ("a calibrated score", additive, CALIBRATED, 2000),
]
