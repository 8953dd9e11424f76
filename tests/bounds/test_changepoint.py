import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefloor.bounds.changepoint import FACTORS, IMPOSSIBLE, likeliest_start, log_ratios

BOTH = np.array([True, False])


@given(st.floats(2**-53, 1), st.floats(0, 1), st.sampled_from(FACTORS))
def test_no_bet_gains_on_average_while_the_floor_holds(allowed, share, factor):
    wrong, right = np.exp(log_ratios(np.full(2, allowed), BOTH, factor))
    assert right <= 1 <= wrong
    assert allowed * wrong + (1 - allowed) * right == pytest.approx(1, abs=1e-12)
    assert share * allowed * wrong + (1 - share * allowed) * right <= 1 + 1e-12


def test_at_a_floor_of_one_an_error_is_proof_and_a_right_row_shows_nothing():
    assert log_ratios(np.zeros(2), BOTH, 2).tolist() == [IMPOSSIBLE, 0]


def test_the_start_is_that_of_the_best_run_and_the_latest_of_equals():
    assert likeliest_start(np.array([[1.0], [-3], [2], [-1], [4]])) == 2
    assert likeliest_start(np.array([[0.0], [0], [9]])) == 2
