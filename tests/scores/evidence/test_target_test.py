"""The sequential test, against its definition and by exact enumeration."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefloor.scores.evidence.target_test import SequentialTest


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
