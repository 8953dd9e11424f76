"""Units, sampled labels, one peak and the ranking are valid, and their known mistakes are not."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import surefloor as sf
from surefloor.scores.ranking import learning
from surefloor.scores.ranking.model import LogRanking
from tests.scores import untidy_cases as cases
from tests.validity import exceeds, floors_hold


@pytest.mark.parametrize(("name", "method", "distribution", "rows"), cases.CASES)
def test_is_valid(name, method, distribution, rows):
    assert floors_hold(method, distribution, rows)


def test_ignoring_the_units_fails(unguarded):
    assert not floors_hold(cases.three_rows_a_unit(named=False), cases.flat(0.93), 300)


@pytest.mark.parametrize("sampled", [None, {1: 0.1}])
def test_ignoring_the_rates_or_turning_them_upside_down_fails(sampled):
    assert not floors_hold(cases.sampled_risk(sampled), cases.RISING, 10_000)


def test_assuming_a_steady_rise_fails(unguarded):
    assert not floors_hold(cases.shaped("monotone", 0.96), cases.PEAK, 25_000)


def test_a_distance_of_0_by_its_logarithm_fails(monkeypatch):
    def on_logarithms(signals, tuning):
        signals = replace(signals, least_distance=None)
        near = signals.distances(tuning.features, tuning.predictions)
        columns = signals.columns(tuning.scores, near)
        logs = np.column_stack([LogRanking(True, one).rank(columns) for one in np.eye(3)])
        weights = LogisticRegression(C=100).fit(logs, tuning.hit).coef_[0]
        return replace(signals, ranking=LogRanking(True, weights))

    monkeypatch.setattr(learning, "_learned", on_logarithms)
    found = sf.simulate(cases.wrapper_at_the_record, cases.REPEATED, rows=5000, runs=80, points=50)
    assert exceeds(found.overestimated.count, 80, 0.05)


def test_certifying_the_rows_that_the_ranking_learned_from_fails(monkeypatch):
    monkeypatch.setattr(learning, "split_units", lambda keys, *_: (np.arange(len(keys)),) * 2)
    noise = cases.flat(cases.UNDER, lambda n, rng: rng.normal(size=(n, 40)), None)
    assert not floors_hold(cases.several_scores, noise, 1500)
