"""The average guarantee."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import surefloor as sf
from surefloor.checks import average
from tests.checks.average_cases import wrongly_accepts
from tests.validity import exceeds, holds


def test_is_valid_with_accuracy_just_under_the_target(rng):
    assert holds(sum(wrongly_accepts(rng) for _ in range(396)), 396, 0.05)


def test_the_full_delta_for_each_threshold_fails(rng, monkeypatch):
    exact = average.lower
    monkeypatch.setattr(average, "lower", lambda s, k, alpha: exact(s, k, 0.05))
    assert exceeds(sum(wrongly_accepts(rng) for _ in range(200)), 200, 0.05)


@given(st.integers(0, 10**6), st.integers(1, 600), st.integers(1, 50))
def test_matches_the_naive_method(seed, rows, levels):
    rng = np.random.default_rng(seed)
    score = rng.integers(levels, size=rows) / levels
    correct = rng.random(rows) < 0.7 + score / 2
    passing = [np.inf]
    for threshold in {-np.inf, *(np.sort(score)[j * rows // 100] for j in range(1, 100))}:
        above = correct[score > threshold]
        if stats.binom.sf(above.sum() - 1, len(above), 0.8) <= 0.05 / 100:
            passing.append(threshold)
    assert sf.average_guarantee(score, correct, target=0.8).threshold == min(passing)


def test_accepts_more_than_floors_by_hiding_weak_rows(rng):
    score = rng.random(20_000)
    correct = rng.random(20_000) < 0.5 + score / 2
    result = sf.average_guarantee(score, correct, target=0.9)
    assert 0.6 < result.threshold < 0.7  # rows at 0.7 are only 85% right
    assert sf.certify_scores(score, correct, target=0.9).accept(score).mean() < 0.2
    assert result.accept([0.9, np.nan, np.inf]).tolist() == [True, False, False]
    assert "on average" in str(result)
    with pytest.raises(sf.InputError, match="target"):
        sf.average_guarantee(score, correct, target=90)
