"""The shared bounds, against their definitions and by exact enumeration."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from surefloor.bounds.binomial import lower
from surefloor.bounds.budget import share_by_scale
from surefloor.bounds.martingale import SequentialTest


@given(st.integers(2, 10**9), st.floats(0, 1), st.floats(1e-30, 0.25))
def test_lower_ends_just_inside_the_exact_test(trials, share, alpha):
    successes = max(2, round(share * trials))
    bound = float(lower(successes, trials, alpha))
    assert stats.binom.sf(successes - 1, trials, bound) <= alpha
    assert stats.binom.sf(successes - 1, trials, min(1, bound * (1 + 1e-8))) > alpha


def test_lower_at_no_and_one_success_and_a_large_alpha():
    assert lower([0, 0, 1], [0, 10, 10], 0.1).tolist() == [0, 0, pytest.approx(0.01)]
    assert lower(5, 10, 0.9) == lower(5, 10, 0.25)


def chance_of_exceeding(bound, chances, alpha):
    pmf = np.ones(1)
    for chance in chances:
        pmf = np.convolve(pmf, [1 - chance, chance])
    return pmf[bound(np.arange(len(pmf)), len(chances), alpha) > np.mean(chances)].sum()


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12), st.floats(0.001, 0.9))
def test_lower_holds_for_unequal_probabilities(chances, alpha):
    assert chance_of_exceeding(lower, chances, alpha) <= alpha


def test_plain_clopper_pearson_does_not():
    def plain(successes, trials, alpha):
        return np.nan_to_num(stats.beta.ppf(alpha, successes, trials - successes + 1))

    chances = [0.0505] + [0] * 9
    assert (
        chance_of_exceeding(plain, chances, 0.05)
        > 0.05
        >= chance_of_exceeding(lower, chances, 0.05)
    )


@given(st.lists(st.integers(1, 10**9), min_size=1), st.sampled_from([1.5, 2]))
def test_the_budget_sums_to_delta(sizes, ratio):
    assert share_by_scale(np.array(sizes), 0.05, ratio).sum() == pytest.approx(0.05, rel=1e-12)


def test_the_budget_is_equal_between_scales():
    assert share_by_scale(np.array([2, 3, 3, 100]), 0.06).tolist() == pytest.approx(
        [0.01, 0.01, 0.01, 0.03]
    )


def exact_size(test, target, trials):
    alive = np.ones(1)  # by the number of failures
    for length in range(1, trials + 1):
        alive = np.convolve(alive, [target, 1 - target])[:400]
        failures = np.arange(len(alive))
        alive[test.rejects(length - failures, failures)] = 0
    return 1 - alive.sum()


@pytest.mark.parametrize(("target", "trials"), [(0.5, 400), (0.9, 2000), (0.95, 300), (0.99, 3000)])
def test_the_sequential_test_spends_most_of_alpha_and_no_more(target, trials):
    assert 0.8 * 0.05 < exact_size(SequentialTest.of(target, 0.05, trials), target, trials) <= 0.05


@given(st.floats(1e-6, 1 - 1e-9), st.integers(1, 10**9))
def test_each_alternative_is_a_fair_bet_at_the_target(target, trials):
    test = SequentialTest.of(target, 0.05, trials)
    assert target * np.exp(test.gains) + (1 - target) * np.exp(test.losses) == pytest.approx(1)
    assert math.fsum(np.exp(test.log_weights)) == pytest.approx(0.05)
    assert (test.gains > 0).all()


def test_successes_needed_is_where_the_test_starts_to_reject():
    test, failures = SequentialTest.of(0.95, 0.05, 10**6), np.arange(0.0, 5000, 7)
    needed = test.successes_needed(failures)
    assert test.rejects(needed + 0.01, failures).all()
    assert not test.rejects(needed - 0.01, failures).any()


@pytest.mark.parametrize("alpha", [0.05, 1e-5])
def test_lower_holds_where_the_beta_inverse_is_unreliable(alpha):
    trials = np.concatenate([[70_081, 72_651, 297_937], np.arange(10**6, 10**8, 99_991)])
    for successes in (1000, trials - 999):
        tail = stats.binom.sf(successes - 1, trials, lower(successes, trials, alpha))
        assert (alpha / 2 < tail).all()
        assert (tail <= alpha).all()
