import numpy as np
import pytest

from surefloor.bounds.likelihood.region import Halves
from surefloor.scores.evidence.additive_model import Curve, fit_table
from tests.features.logistic.validity import floors_hold, hugging
from tests.scores.additive.cases import CASES


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_floors_hold(case):
    assert floors_hold(case)


def test_a_set_that_hugs_the_best_weights_fails(monkeypatch):
    monkeypatch.setattr(Halves, "limit", hugging)
    assert not floors_hold(CASES[1])


def excess_on_a_calibrated_score(rows):
    """The most by which a floor is too high, and by which a ceiling is too low."""
    rng = np.random.default_rng(0)
    score = rng.beta(2, 1, rows)
    table = fit_table(score, rng.random(rows) < score, np.zeros((rows, 1), int), (1,), 0.05, 0)
    return (table.right - table.edges).max(), (table.wrong - (1 - table.edges)).max()


@pytest.mark.parametrize("rows", [9_000, 12_000])
def test_both_ends_of_a_calibrated_score_are_bounded(rows):
    assert max(excess_on_a_calibrated_score(rows)) <= 0


def test_a_curve_that_cannot_bend_fails_at_both_ends(monkeypatch):
    columns = Curve.columns
    monkeypatch.setattr(Curve, "columns", lambda self, rank: columns(self, rank)[:4])
    assert min(excess_on_a_calibrated_score(12_000)) > 0
