"""The hardest known cases for floors from a score, as `simulate` takes them.

Label 1 stands for "the prediction is right". X's first column is the score.
"""

from dataclasses import dataclass

import numpy as np

import surefloor as sf

Distribution = sf.distributions.Distribution


@dataclass
class FloorOfBeingRight:
    floor: object

    def class_floors(self, X):
        floor = self.floor(X)
        return np.column_stack([np.zeros_like(floor), floor])


def scores(target=None, prepare=lambda X, y: (X, y)):
    def fit(X, y, delta, rng):
        X, y = prepare(X, y)
        cert = sf.certify_scores(X[:, 0], y, delta=delta, target=target, trust_labels=True)
        return FloorOfBeingRight(lambda new: cert.floor(new[:, 0]))

    return fit


def sorted_by_label(X, y):
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def grouped(X, y, delta, rng):
    cert = sf.certify_scores(X[:, 0], y, by=X[:, 1], delta=delta, target=None)
    return FloorOfBeingRight(lambda new: cert.floor(new[:, 0], by=new[:, 1]))


def ceilings(X, y, delta, rng):
    # A ceiling on being wrong, with the score negated, is a floor on being right.
    cert = sf.certify_scores(-X[:, 0], 1 - y, delta=delta)
    return FloorOfBeingRight(lambda new: 1 - cert.ceiling(-new[:, 0]))


def risk(targets):
    return lambda X, y, delta, rng: sf.certify(X, y, sf.Monotone(), delta=delta, target=targets)


def flat(eta, draw=lambda n, rng: rng.random(n), probes=(0.0, 1.0, 2.0)):
    return Distribution(draw, lambda X: np.full(len(X), eta), probes=probes)


FIVE_TIES = flat(0.7, lambda n, rng: rng.integers(5, size=n).astype(float), [5.0])
FLAT = flat(0.7)
UNDER_TARGET = flat(0.9 - 1e-9)
TWO_SCORES = Distribution(
    lambda n, rng: rng.integers(2, size=n).astype(float),
    lambda X: np.where(X[:, 0] >= 1, 0.99, 0.5),
    probes=[0.999, np.nan],
)
GROUPS = flat(0.8, lambda n, rng: np.column_stack([np.zeros(n), np.arange(n) % 100]), None)
REPEATS = flat(0.1, lambda n, rng: np.arange(n) % 200.0, [200.0])
STEP_TO_TARGET = Distribution(
    lambda n, rng: rng.random(n),
    lambda X: np.where(X[:, 0] > 0.7, 1.0, 0.9 - 1e-9),
    probes=[0.7],
)
# 1% positives. Each label is just short of its target wherever it is likeliest.
RARE_POSITIVES = Distribution(
    lambda n, rng: rng.random(n),
    lambda X: np.where(X[:, 0] > 0.99, 0.9 - 1e-9, 0.001 + 1e-9),
    probes=[-1, 0.99, 2],
)

CASES = [
    ("five tied scores, sorted by label", scores(prepare=sorted_by_label), FIVE_TIES, 1000),
    ("flat accuracy", scores(), FLAT, 2000),
    ("flat accuracy, ceilings", ceilings, FLAT, 2000),
    ("flat, just under the target", scores(0.9), UNDER_TARGET, 2000),
    ("a step up from just under the target", scores(0.9), STEP_TO_TARGET, 2000),
    ("two scores; queries between, and NaN", scores(), TWO_SCORES, 1000),
    ("100 groups of 100", grouped, GROUPS, 10_000),
    ("200 scores, 50 rows each", scores(), REPEATS, 10_000),
    ("risk score with 1% positives", risk({0: 0.999, 1: 0.9}), RARE_POSITIVES, 10_000),
]
