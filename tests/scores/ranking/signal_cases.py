"""The hardest known cases for the distance signals, as `simulate` takes them."""

import numpy as np

import surefloor as sf
from tests.scores.cases import Distribution, FloorOfBeingRight, flat


def with_signals(score, correct, features, **options):
    """One predicted class, and training rows that all lie at the origin."""
    reference = np.zeros((4, features.shape[1])), [0, 0, 1, 1]
    cert = sf.certify_scores(
        score,
        correct,
        predictions=np.zeros(len(score), int),
        features=features,
        reference=reference,
        **options,
    )
    return lambda score, features: cert.floor(score, predictions=0, features=features)


def repeated_inputs(y, rng):
    """Fifty inputs, equally far from the training rows. Five are always wrong, the rest right."""
    return np.eye(50)[np.where(y, rng.integers(5, 50, len(y)), rng.integers(5, size=len(y)))]


def split_case(X, y, delta, rng):
    floor = with_signals(
        X[:, 0], y, repeated_inputs(y, rng), delta=delta, target=None, random_state=rng
    )
    return FloorOfBeingRight(lambda new: floor(new[:, 0], np.eye(50)[np.zeros(len(new), int)]))


def gate_case(X, y, delta, rng):
    floor = with_signals(X[:, 0], y, X[:, 1:], delta=delta, target=None, random_state=rng)
    return FloorOfBeingRight(lambda new: floor(new[:, 0], new[:, 1:]))


ONE_SCORE = flat(0.9, lambda n, rng: np.zeros(n), None)
# Columns: score, feature. The far rows are top-scored and always right.
FAR_ROWS = Distribution.finite(
    [[0, 1], [1, 1], [1, 100]],
    lambda X: np.select([X[:, 1] == 100, X[:, 0] == 1], [1, 0.9], 0.5),
    mass=[0.99, 0.005, 0.005],
)

CASES = [
    ("50 repeated inputs, five always wrong", split_case, ONE_SCORE, 3000),
    ("far rows top-scored and always right", gate_case, FAR_ROWS, 30_000),
]
