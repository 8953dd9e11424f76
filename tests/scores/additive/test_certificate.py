import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import surefloor as sf


def people(rows=2000):
    """No row is both young and in the north."""
    rng = np.random.default_rng(0)
    score, young = rng.random(rows), rng.random(rows) < 0.3
    north = (rng.random(rows) < 0.5) & ~young
    by = {"age": np.where(young, "young", "old"), "area": np.where(north, "north", "south")}
    return score, rng.random(rows) < expit(5 * score - young + 0.5 * north), pl.DataFrame(by)


SCORE, RIGHT, BY = people()


def fit(score=SCORE, right=RIGHT, by=BY, **keywords):
    return sf.certify_scores(score, right, by=by, combine="additive", **{"target": 0.8} | keywords)


@pytest.fixture(scope="module")
def cert():
    return fit()


def test_a_combination_with_no_rows_is_bounded_saved_and_explained(cert, tmp_path):
    cert.save(tmp_path / "model.sfc")
    loaded, by = sf.load(tmp_path / "model.sfc"), [["young", "north"]] * 50
    score = np.linspace(0, 1, 50)
    assert (loaded.floor(score, by=by) <= expit(5 * score - 0.5)).all()
    assert (loaded.ceiling(score, by=by) >= expit(5 * score - 0.5)).all()
    found = loaded.explain(0.9, by=by[:1])
    assert (found.floor > 0.8, found.rows, found.own_rows) == (True, 2000, 0)
    assert "age=young, area=north" in str(found)


def test_nothing_is_extended_beyond_the_scores_or_the_values_seen(cert):
    score, by = [-0.1, SCORE.max(), 1.5], [["old", "south"]] * 3
    below, top, above = cert.floor(score, by=by, check_range=False)
    assert (below, above) == (0, top)
    assert cert.ceiling(score, by=by)[2] == 1
    assert cert.floor([0.9], by=[["old", "east"]]) == 0


def test_the_order_of_rows_and_the_names_of_groups_change_no_floor(cert):
    order, renamed = np.argsort(RIGHT), BY.select("area", pl.col("age").replace("old", "zeal"))
    other = fit(SCORE[order], RIGHT[order], renamed[order])
    np.testing.assert_allclose(other.floor(SCORE, by=renamed), cert.floor(SCORE, by=BY), atol=1e-12)


def test_a_reversed_score_gives_the_same_floors(cert):
    found = fit(-SCORE, reverse=True).floor(-SCORE, by=BY)
    np.testing.assert_array_equal(found, cert.floor(SCORE, by=BY))


def test_the_predicted_class_is_one_more_column(cert):
    other = fit(by=BY["age"], predictions=BY["area"], per_class=True)
    found = other.floor(SCORE, by=BY["age"], predictions=BY["area"])
    np.testing.assert_allclose(found, cert.floor(SCORE, by=BY), atol=1e-12)


def test_another_target_needs_no_refit(cert):
    accepted = cert.accept(SCORE, by=BY, target=0.9)
    assert accepted.tolist() == (cert.floor(SCORE, by=BY) >= 0.9).tolist()


def test_effects_that_do_not_add_are_refuted(rng):
    by = rng.integers(2, size=(2000, 2))
    right = rng.random(2000) < np.where(by[:, 0] == by[:, 1], 0.95, 0.6)
    with pytest.raises(sf.AssumptionRefuted, match=r'boosted trees.*combine="cells"'):
        fit(right=right, by=by)


@pytest.mark.parametrize(
    ("by", "message"),
    [
        (None, "by="),
        (np.arange(2000) % 101, "101 values.*merge rare values"),
        (np.arange(2000)[:, None] % [11, 12, 13], "11 × 12 × 13 values.*1,000 combinations"),
    ],
)
def test_groups_that_cannot_be_solved_get_a_remedy(by, message):
    with pytest.raises(sf.InputError, match=message):
        fit(by=by)


def test_a_note_says_when_nothing_is_accepted():
    with pytest.warns(sf.SurefloorWarning, match="40 labelled rows for 4 group values"):
        fit(*people(40))
