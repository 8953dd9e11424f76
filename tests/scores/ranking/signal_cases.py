"""The hardest known cases for signals from features, as `simulate` takes them."""

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier

import surefloor as sf
from tests.scores.cases import Distribution, FloorOfBeingRight, flat
from tests.scores.guard.cases import OTHERS, WEAK_TOP, network, quietly


def with_signals(score, correct, features, **options):
    """One predicted class, and training rows whose one mean is the origin."""
    width = features.shape[1]
    reference = np.repeat([[-1], [0], [1]], 3, axis=0) * np.ones(width), [0] * 9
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


def noise_case(X, y, delta, rng):
    def given(rows):
        return {"predictions": rows[:, 1] > 9, "features": rows[:, 1:]}

    cert = sf.certify_scores(X[:, 0], y, target=0.9, delta=delta, random_state=rng, **given(X))
    return FloorOfBeingRight(lambda new: cert.floor(new[:, 0], **given(new)))


NOISE = flat(0.899, lambda n, rng: rng.normal(size=(n, 13)), None)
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
    ("features of pure noise, just under the target", noise_case, NOISE, 600),
]


def _points(count, rng, chance):
    """Points whose label is the sign of their first column, with this chance."""
    X = rng.normal(size=(count, 4))
    return X, (X[:, 0] > 0) == (rng.random(count) < chance)


@quietly
def copies_in_the_wrapper(rng):
    X, y = _points(400, rng, 0.85)
    near_copies = np.repeat(X, 5, axis=0) + rng.normal(0, 1e-3, (2000, 4))
    wrapper = sf.CertifiedClassifier(KNeighborsClassifier(1), target=0.9)
    return wrapper.fit(near_copies, np.repeat(y, 5)).accept(_points(200, rng, 0.85)[0]).any()


@quietly
def training_rows_among_the_labelled(rng):
    X, y = _points(1500, rng, 0.85)
    training = X[:1200], y[:1200]
    frozen = FrozenEstimator(KNeighborsClassifier(1).fit(*training))
    wrapper = sf.CertifiedClassifier(frozen, target=0.9).fit(X, y, reference=training)
    return wrapper.accept(_points(200, rng, 0.85)[0]).any()


@quietly
def copies_with_features(rng):
    def given(rows):
        return {"predictions": np.zeros(len(rows), int), "features": rows[:, 1:]}

    items = rng.normal(size=(300, 31))
    X = np.repeat(items, 5, axis=0)
    correct = np.repeat(rng.random(300) < 0.8, 5)
    cert = sf.certify_scores(X[:, 0], correct, target=0.9, **given(X))
    new = rng.normal(size=(200, 31))
    return cert.accept(new[:, 0], **given(new)).any()


@quietly
def weak_top_with_features(rng):
    score, correct = network(rng, 1500)
    top = rng.random(1500) < 0.05
    score[top] = rng.uniform(0.93, 0.97, top.sum())
    correct[top] = rng.random(top.sum()) < 0.88
    cert = sf.certify_scores(score, correct, features=rng.normal(size=(1500, 3)))
    return cert.accept(np.full(100, 0.95), features=rng.normal(size=(100, 3))).mean() > 0.25


@quietly
def weak_class_with_scores(rng):
    score, correct = network(rng, 2000)
    predictions = rng.integers(20, size=2000)
    weak = predictions == 0
    correct[weak] = rng.random(weak.sum()) < 0.75
    scores = np.column_stack([score, rng.normal(size=2000)])
    cert = sf.certify_scores(scores, correct, predictions=predictions)
    return cert.accept([[0.7, 0]], predictions=[0])[0]


WEAK = [
    ("a weak top, with features of pure noise", weak_top_with_features, WEAK_TOP),
    ("five near-copies of each item, in the wrapper", copies_in_the_wrapper, OTHERS),
    ("five copies of each item, with features", copies_with_features, OTHERS),
    ("four labelled rows in five are training rows", training_rows_among_the_labelled, OTHERS),
]
