"""The hardest known cases for options that combine, and for what else chooses a row."""

import numpy as np
import pytest
from scipy.special import expit

import surefloor as sf
from surefloor.scores.ranking import choice, learning
from tests.features.logistic.cases import without_trees
from tests.scores.cases import Distribution, FloorOfBeingRight, flat
from tests.scores.untidy_cases import UNDER


def by_second_column(prepare=lambda X, y: (X, y), **options):
    def fit(X, y, delta, rng):
        X, y = prepare(X, y)
        cert = sf.certify_scores(X[:, 0], y, by=X[:, 1], target=0.9, delta=delta, **options)
        return FloorOfBeingRight(lambda new: cert.floor(new[:, 0], by=new[:, 1]))

    return fit


def flagged_only(X, y):
    return X[X[:, 1] == 1], y[X[:, 1] == 1]


def units_in_every_group(X, y, delta, rng):
    """Each unit has two rows in each of three groups, and all six share one outcome."""
    unit, by = np.repeat(np.arange(len(y)), 6), np.tile([0, 0, 1, 1, 2, 2], len(y))
    cert = sf.certify_scores(X[unit, 0], y[unit], by=by, unit=unit, target=0.9, delta=delta)
    return FloorOfBeingRight(
        lambda new: np.max([cert.floor(new[:, 0], by=[g] * len(new)) for g in range(3)], axis=0)
    )


@without_trees
def additive_risk(X, y, delta, rng):
    options = {"by": X[:, 1], "combine": "additive", "target": 0.8, "delta": delta}
    cert = sf.certify(X[:, 0], y, sf.Monotone(), **options)

    class Floors:
        def class_floors(self, new):
            return cert.class_floors(new[:, 0], by=new[:, 1])

    return Floors()


@without_trees
def additive_several(X, y, delta, rng):
    options = {"combine": "additive", "target": 0.8, "delta": delta, "random_state": rng}
    cert = sf.certify_scores(X[:, [0, 2]], y, by=X[:, 1], **options)
    return FloorOfBeingRight(lambda new: cert.floor(new[:, [0, 2]], by=new[:, 1]))


_CELLS = np.indices((101, 101)).reshape(2, -1).T.astype(float)
_MASS = np.where(np.isin(_CELLS, range(50, 100, 10)), 0.105, 0.005).prod(axis=1)
_MASS /= _MASS.sum()
_CHANCE = expit(-2 + 0.032 * _CELLS.sum(axis=1))
PERCENTAGES = Distribution(
    lambda n, rng: _CELLS[rng.choice(len(_CELLS), n, p=_MASS)],
    lambda X: expit(-2 + 0.032 * X.sum(axis=1)),
)


def percentages(banded=True):
    """The promise is given the band, so a cell's floor is shifted by its lead over its band."""

    def fit(X, y, delta, rng):
        tuning, in_bands = [], learning._in_bands
        band = in_bands if banded else lambda rank, _: rank
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(learning, "_in_bands", lambda r, own: tuning.append(own) or band(r, own))
            patch.setattr(choice, "_worth", lambda draft: draft.axis.banded)  # the ranking wins
            cert = sf.certify_scores(X, y, target=0.9, delta=delta)
        ranking = cert._fit.parts[0].ranking  # None if it was refuted, and the first score stands
        given = _CELLS[:, 0] if ranking is None else band(ranking.rank(_CELLS), *tuning)
        place = np.unique(given, return_inverse=True)[1]
        lead = _CHANCE - (np.bincount(place, _MASS * _CHANCE) / np.bincount(place, _MASS))[place]
        return FloorOfBeingRight(lambda new: cert.floor(new) + lead[(new @ [101, 1]).astype(int)])

    return fit


def _with_a_flag(share):
    return lambda n, rng: np.column_stack([rng.random(n), rng.random(n) < share, rng.random(n)])


RATING_AND_CHECK = Distribution(
    lambda n, rng: np.column_stack([rng.integers(1, 11, n), rng.random(n) < 0.95]),
    lambda X: expit(-2 + 0.4 * X[:, 0] + 2 * X[:, 1]),
    probes=[[10, 0]],
)
TWO_RATINGS = Distribution(
    lambda n, rng: rng.integers(1, 6, (n, 2)), lambda X: expit(-2 + 0.7 * X.sum(axis=1))
)
FLAGGED = Distribution(_with_a_flag(0.5), lambda X: np.where(X[:, 1], 0.94, 0.8))
RARE_LABEL = Distribution(
    lambda n, rng: np.column_stack([expit(rng.normal(-5, 3, n)), rng.random(n) < 0.5]),
    lambda X: X[:, 0],
)
FLAT_BY_GROUP = Distribution(_with_a_flag(0.2), lambda X: expit(1.38 - X[:, 1]))

CASES = [
    ("a rating, and a check as its group", by_second_column(), RATING_AND_CHECK, 2000),
    ("a rating, and another as its group", by_second_column(), TWO_RATINGS, 2000),
    ("two scores in whole percent, half of them round", percentages(), PERCENTAGES, 2000),
    ("only flagged rows labelled, the flag a group", by_second_column(flagged_only), FLAGGED, 2000),
    ("each unit in every group, with one outcome", units_in_every_group, flat(UNDER), 500),
    ("a calibrated risk score with additive groups", additive_risk, RARE_LABEL, 3000),
    ("two scores of noise with additive groups", additive_several, FLAT_BY_GROUP, 800),
]
