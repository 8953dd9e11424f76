"""The hardest known cases for units, sampled labels, one peak and a learned ranking."""

import numpy as np
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import surefloor as sf
from tests.scores.cases import Distribution, FloorOfBeingRight, flat


def three_rows_a_unit(named=True):
    def fit(X, y, delta, rng):
        unit = np.repeat(np.arange(len(y)), 3)
        cert = sf.certify_scores(X[unit, 0], y[unit], unit=unit if named else None, delta=delta)
        return FloorOfBeingRight(lambda new: cert.floor(new[:, 0]))

    return fit


def wrong_units_have_fewer_rows(X, y, delta, rng):
    """Weighing rows in place of units would overstate a new unit's chance."""
    unit = np.repeat(np.arange(len(y)), np.where(y, 4, 1))
    cert = sf.certify_scores(X[unit, 0], y[unit], unit=unit, delta=delta)
    return FloorOfBeingRight(lambda new: cert.floor(new[:, 0]))


def thinned(X, y, rng):
    kept = (y == 1) | (rng.random(len(y)) < 0.1)
    return X[kept, 0], y[kept]


def sampled_risk(sampled):
    def fit(X, y, delta, rng):
        rows = thinned(X, y, rng)
        return sf.certify(*rows, sf.Monotone(), sampled=sampled, target=0.9, delta=delta)

    return fit


def units_then_sampled(X, y, delta, rng):
    """Ten rows a unit, so a negative unit survives the sampling far more often than a tenth."""
    unit = np.repeat(np.arange(len(y)), 10)
    unit = unit[(y[unit] == 1) | (rng.random(len(unit)) < 0.1)]
    options = {"sampled": {0: 0.1}, "unit": unit, "target": 0.8, "delta": delta}
    return sf.certify(X[unit, 0], y[unit], sf.Monotone(), **options)


def sampled_scores(per_class):
    def fit(X, y, delta, rng):
        score, label = thinned(X, y, rng)
        options = {"sampled": {0: 0.1}, "target": 0.9, "delta": delta, "per_class": per_class}
        cert = sf.certify_scores(score, label == 1, predictions=np.ones_like(label), **options)
        return FloorOfBeingRight(lambda new: cert.floor(new[:, 0], predictions=1))

    return fit


def shaped(shape, target):
    def fit(X, y, delta, rng):
        cert = sf.certify_scores(X[:, 0], y, shape=shape, target=target, delta=delta)
        return FloorOfBeingRight(lambda new: cert.floor(new[:, 0]))

    return fit


def several_scores(X, y, delta, rng):
    cert = sf.certify_scores(X, y, target=0.9, delta=delta, random_state=rng)
    return FloorOfBeingRight(cert.floor)


RECORD = np.array([logit(0.9) / 4, 0.3, -0.5, 0.2, 0.1, -0.4])


def _with_a_repeated_record(n, rng):
    return np.where(rng.random((n, 1)) < 0.005, RECORD, rng.normal(size=(n, 6)))


def wrapper_at_the_record(X, y, delta, rng):
    model = sf.CertifiedClassifier(LogisticRegression(), delta=delta).fit(X, y)
    floor = model.predict_floor([RECORD])[0]
    # Elsewhere the promise is given the ranking, which the truth at one point need not match.
    return FloorOfBeingRight(lambda new: floor * (new == RECORD).all(axis=1))


def uniform(eta, probes):
    return Distribution(lambda n, rng: rng.random(n), lambda X: eta(X[:, 0]), probes=probes)


UNDER = 0.9 - 1e-9
# Each label is just short of its target wherever it is likeliest.
BOTH_UNDER = uniform(lambda s: np.where(s > 0.5, UNDER, 1 - UNDER), [-1, 2])
RISING = uniform(lambda s: 0.02 + 0.96 * s**2, [1])
PEAK = uniform(
    lambda s: np.interp(s, [0, 0.5, 0.8, 0.88, 0.881], [0.5, 0.9, 0.977, 0.977, 0.955]), [0.9, 1]
)
SHELF = uniform(lambda s: np.where(s < 0.85, 0.99, UNDER), [0.86, 0.9])
NOISE_SIGNALS = flat(UNDER, lambda n, rng: rng.normal(size=(n, 8)), None)
REPEATED = Distribution(_with_a_repeated_record, lambda X: expit(4 * X[:, 0]), atoms=[RECORD])

CASES = [
    ("300 units of 3 rows, one outcome", three_rows_a_unit(), flat(0.93), 300),
    ("wrong units have fewer rows", wrong_units_have_fewer_rows, flat(0.95 - 1e-9), 1000),
    ("a tenth of the negatives kept", sampled_risk({0: 0.1}), RISING, 10_000),
    ("the same, both labels just under the target", sampled_risk({0: 0.1}), BOTH_UNDER, 10_000),
    ("the same, scores by class", sampled_scores(True), flat(UNDER), 4000),
    ("the same, classes together", sampled_scores(False), flat(UNDER), 4000),
    ("the same, ten rows a unit", units_then_sampled, flat(0.2 + 1e-9, probes=[-1, 2]), 2000),
    ("one peak, 2.2 points lower at the top", shaped("unimodal", 0.96), PEAK, 25_000),
    ("one peak assumed, flat", shaped("unimodal", 0.9), flat(UNDER), 2000),
    ("one peak, just under the target from the anchor up", shaped("unimodal", 0.9), SHELF, 2000),
    ("eight scores of pure noise", several_scores, NOISE_SIGNALS, 2000),
    ("the wrapper, 0.5% one repeated record", wrapper_at_the_record, REPEATED, 5000),
]
