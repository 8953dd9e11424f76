"""The evidence of sequential certificates, against formulas and against the best cheat."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from surefloor.bounds.anytime import BinomialTests, anytime_lower, wealth


def best_cheat(payoff, success, most):
    """The exact mean payoff of a labeller who sees every outcome, and stops when it pays best."""
    value = np.zeros(most + 2)
    for trials in range(most, -1, -1):
        misses = np.arange(trials + 1)
        going_on = success * value[:-1] + (1 - success) * value[1:]
        value = np.maximum(payoff(trials - misses, misses), going_on)
    return value[0]


def one_test(level, trials, target):
    return BinomialTests.at_level(np.array([level]), np.array([trials]), np.array([target]))


@given(st.floats(0, 1), st.integers(0, 40), st.floats(0.05, 0.99), st.floats(0.8, 1))
def test_stopping_short_or_going_on_gains_nothing_on_a_round(level, trials, target, below):
    test = one_test(level, trials, target)
    gain = best_cheat(lambda s, f: test.chance(s, f, target), target * below, 2 * trials + 5)
    assert gain <= level + 1e-300
    assert gain >= level * (1 - 1e-9) - 1e-300


@pytest.mark.parametrize("sizes", [range(101), range(100, 201)], ids=["short", "long"])
def test_a_p_value_of_whatever_came_back_is_cheated(sizes):
    def passes(successes, failures):
        rows = successes + failures
        return (binom.cdf(failures, rows, 0.1) <= 0.05) & np.isin(rows, sizes)

    assert best_cheat(passes, 0.9, 200) > 0.08


@given(st.floats(1e-6, 0.999), st.integers(1, 2000), st.floats(0.5, 0.999))
def test_a_whole_round_is_the_exact_binomial_test(level, trials, target):
    misses = np.arange(trials + 1)
    won = one_test(level, trials, target).chance(trials - misses, misses, target) >= 1
    p_value = binom.cdf(misses, trials, 1 - target)
    assert (p_value[won] <= level).all()
    assert won[p_value <= level * (1 - 1e-8)].all()


def test_the_wealth_is_a_mean_of_likelihood_ratios():
    rivals = 1 - 0.1 * (1 - np.geomspace(0.1, 0.85, 6))
    expected = np.mean((rivals / 0.9) ** 190 * ((1 - rivals) / 0.1) ** 10)
    assert wealth(np.array([190]), np.array([10]), np.array([0.9])) == pytest.approx(expected)


@pytest.mark.parametrize("target", [0.3, 0.9])
def test_the_wealth_spends_most_of_its_level_and_no_more(target):
    assert 0.025 < best_cheat(lambda s, f: wealth(s, f, target) >= 20, target, 600) <= 0.05


@pytest.mark.parametrize("truth", [0.05, 0.5, 0.95])
def test_the_lower_bound_holds_at_every_moment(truth):
    def too_high(successes, failures):
        return anytime_lower(successes, failures, np.array(0.2)) > truth

    assert 0.02 < best_cheat(too_high, truth, 400) <= 0.2


def test_the_lower_bound_closes_in_on_the_rate():
    bounds = anytime_lower(np.array([0, 90, 90_000]), np.array([5, 10, 10_000]), np.array(0.05))
    assert bounds[0] == 0
    assert 0.72 < bounds[1] < 0.895 < bounds[2] < 0.9
