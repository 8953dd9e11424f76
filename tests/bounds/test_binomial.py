"""The binomial bound, against its definition and by exact enumeration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from surefloor.bounds.binomial import lower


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


@pytest.mark.parametrize("alpha", [0.05, 1e-5])
def test_lower_holds_where_the_beta_inverse_is_unreliable(alpha):
    trials = np.concatenate([[70_081, 72_651, 297_937], np.arange(10**6, 10**8, 99_991)])
    for successes in (1000, trials - 999):
        tail = stats.binom.sf(successes - 1, trials, lower(successes, trials, alpha))
        assert (alpha / 2 < tail).all()
        assert (tail <= alpha).all()
