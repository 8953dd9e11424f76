"""Units, sampled labels, one peak and the ranking are valid, and their known mistakes are not."""

import numpy as np
import pytest

from surefloor.scores.ranking import learning
from tests.scores import untidy_cases as cases
from tests.validity import floors_hold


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


def test_certifying_the_rows_that_the_ranking_learned_from_fails(monkeypatch, unguarded):
    monkeypatch.setattr(learning, "split_units", lambda keys, *_: (np.arange(len(keys)),) * 2)
    noise = cases.flat(cases.UNDER, lambda n, rng: rng.normal(size=(n, 40)), None)
    assert not floors_hold(cases.several_scores, noise, 1500)
