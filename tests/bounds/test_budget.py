"""How delta is shared between windows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefloor.bounds.binomial import share_by_scale


@given(st.lists(st.integers(1, 10**9), min_size=1), st.sampled_from([1.5, 2]))
def test_the_budget_sums_to_delta(sizes, ratio):
    assert share_by_scale(np.array(sizes), 0.05, ratio).sum() == pytest.approx(0.05, rel=1e-12)


def test_the_budget_is_equal_between_scales():
    assert share_by_scale(np.array([2, 3, 3, 100]), 0.06).tolist() == pytest.approx(
        [0.01, 0.01, 0.01, 0.03]
    )
