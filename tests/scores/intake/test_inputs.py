"""Inputs that break calibration libraries, and what a score certificate makes of them."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import surefloor as sf

quiet = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")


@pytest.fixture
def rows(rng):
    score = rng.random(3000)
    return score, rng.random(3000) < np.minimum(1, 0.5 + score)


@pytest.fixture
def cert(rows):
    return sf.certify_scores(*rows)


def test_the_guarantee_says_what_given_what_and_assuming_what(rows):
    guarantee = sf.certify_scores(*rows, by=np.arange(3000) % 2, delta=0.001).guarantee
    assert (guarantee.delta, guarantee.rows, guarantee.given) == (
        0.001,
        3000,
        "the score and the group",
    )
    assert all(part in str(guarantee) for part in ("99.9%", "3,000", guarantee.assumption))


def test_decide_gives_each_reason(rows):
    cert = sf.certify_scores(*rows, by=["a"] * 3000)
    with pytest.warns(sf.SurefloorWarning, match="2 rows .* first is row 2"):
        table = cert.decide([0.9, 0.1, np.nan, 0.9, 0.9, 90], by=["a", "a", "a", None, "b", "a"])
    assert table["reason"].to_list() == [
        "",
        "low floor",
        "bad value",
        "bad value",
        "unseen group",
        "out of range",
    ]
    assert table["decision"].to_list() == ["accept"] + ["review"] * 5
    assert table["floor"].to_list()[2:5] == [0, 0, 0]


def test_no_new_rows(cert):
    assert cert.floor([]).shape == cert.accept([]).shape == (0,)
    assert cert.decide([]).columns == ["floor", "decision", "reason"]


@pytest.mark.parametrize("correct", [[0, 2], ["a", "b"], [0.5, 1], [-1, 1]])
def test_correct_must_be_boolean(correct):
    with pytest.raises(sf.InputError, match=r"in row \d .*boolean"):
        sf.certify_scores([1, 2], correct)


def test_a_pandas_index_is_ignored(rows, cert, rng):
    score, correct = (pd.Series(column, index=rng.permutation(3000)) for column in rows)
    assert np.array_equal(sf.certify_scores(score, correct).floor(score), cert.floor(rows[0]))


@quiet
@pytest.mark.parametrize("count", [1, 6, 50])
def test_all_right_and_all_wrong(count):
    score = np.arange(count)
    assert 0 < sf.certify_scores(score, [True] * count).floor([count])[0] <= 0.05 ** (1 / count)
    assert sf.certify_scores(score, [False] * count).floor([count])[0] == 0


def test_no_rows_is_an_error():
    with pytest.raises(sf.InputError, match="no labelled rows"):
        sf.certify_scores([], [])


@pytest.mark.parametrize(
    ("count", "accuracy", "advice"),
    [
        (6, 1, "about 66 labelled rows"),
        (200, 0.965, "too close to the target"),
        (1000, 0.964, "label roughly"),
        (2000, 0.8, "unlikely to help"),
    ],
)
def test_an_unreached_target_comes_with_advice(count, accuracy, advice):
    with pytest.warns(sf.SurefloorWarning, match=advice):
        cert = sf.certify_scores(np.ones(count), np.arange(count) < accuracy * count)
    assert advice in cert.notes[0]


def test_ties_have_one_floor_in_any_order(rng):
    correct = np.arange(800) >= 400
    fits = [
        sf.certify_scores(np.ones(800), z, target=None) for z in (correct, rng.permutation(correct))
    ]
    assert 0.45 < fits[0].floor([1])[0] == fits[1].floor([1])[0] < 0.5


def test_saturated_and_huge_scores():
    values = np.array([-1.7e308, 0, 1e-320, 1 - 1e-16, 1, 1.00001, 1.7e308])
    cert = sf.certify_scores(np.repeat(values, 100), np.ones(700, dtype=bool))
    floors = cert.decide(values)["floor"].to_numpy()
    assert (np.diff(floors) >= 0).all()
    assert 0 < floors[0] <= floors[-1] < 1


def test_float32_is_widened_exactly():
    narrow, correct = np.float32(0.9), [True] * 100
    assert sf.certify_scores(np.full(100, narrow), correct).floor([0.9])[0] >= 0.95
    assert sf.certify_scores([0.9] * 100, correct).floor(np.array([narrow]))[0] == 0


def test_only_the_order_of_scores_matters(rows, cert):
    score, correct = rows
    logits = np.log(score / (1 - score))
    assert np.array_equal(sf.certify_scores(logits, correct).floor(logits), cert.floor(score))


def test_a_change_of_units_goes_to_review(rows, cert):
    percent = 100 * rows[0][rows[0] > 0.03]
    with pytest.warns(sf.SurefloorWarning, match="distribution has shifted"):
        assert not cert.accept(percent).any()
    assert cert.floor([90])[0] == 0
    assert cert.floor([90], check_range=False)[0] == cert.floor([1])[0]
    assert cert.accept([90], check_range=False)[0]
    assert sf.certify_scores([5] * 100, [True] * 100).accept([90])[0]


@quiet
@pytest.mark.parametrize("count", [100, 3000])
def test_a_reversed_score_is_refuted_and_can_be_reversed(rows, count):
    score, correct = (column[:count] for column in rows)
    with pytest.raises(sf.AssumptionRefuted, match="reverse=True"):
        sf.certify_scores(-score, correct)
    reversed_ = sf.certify_scores(-score, correct, reverse=True)
    assert np.array_equal(reversed_.floor(-score), sf.certify_scores(score, correct).floor(score))


def test_a_dip_in_one_group_is_refuted_by_name(rows):
    score, correct = rows
    by = np.where(np.arange(3000) % 2, "odd", "even")
    dip = (by == "odd") & (abs(score - 0.7) < 0.1)
    with pytest.raises(sf.AssumptionRefuted, match="in group 'odd'"):
        sf.certify_scores(score, correct & ~dip, by=by, trust_labels=True)


@pytest.mark.parametrize("bad", [np.nan, np.inf, None, pd.NA])
def test_a_gap_at_fit_names_its_row(bad):
    for name in ("score", "correct", "by"):
        columns = {"score": [1, 2, 3], "correct": [1, 1, 0], "by": ["a", "b", "a"]}
        columns[name][1] = bad
        with pytest.raises(sf.InputError, match=f"{name} .*row 1"):
            sf.certify_scores(**columns)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": 95}, "for 95% pass 0.95"),
        ({"target": 1}, "outside"),
        ({"delta": 0}, "delta=0"),
        ({"delta": "0.05"}, "finite number"),
        ({"by": [1]}, "by has 1 row but the data has 2"),
        ({"target": {"a": 0.9}}, "per_class"),
        ({"per_class": True}, "predictions="),
        ({"target": {"a": 0.9}, "predictions": ["a", "b"]}, "but not 'b'"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.certify_scores([1, 2], [True, False], **options)


def test_groups_are_needed_exactly_when_the_fit_had_them(rows, cert):
    grouped = sf.certify_scores(*rows, by=np.arange(3000) % 2)
    spellings = [1, "1", 1.0, " 1.0", True]
    assert len({grouped.floor([0.9], by=[group])[0] for group in spellings} - {0}) == 1
    with pytest.raises(sf.InputError, match="need by="):
        grouped.floor([0.9])
    with pytest.raises(sf.InputError, match="had no by="):
        cert.floor([0.9], by=[1])


def test_groups_that_a_column_keeps_apart_stay_apart():
    by = ["1", "1.0", "01"] * 100
    cert = sf.certify_scores(np.ones(300), [True, False, False] * 100, by=by, target=None)
    assert (cert.floor([1, 1, 1], by=by[:3]) > 0).tolist() == [True, False, False]


def test_overriding_the_target_warns(rows, cert):
    with pytest.warns(sf.SurefloorWarning, match="refit"):
        assert np.array_equal(cert.accept(rows[0], target=0.7), cert.floor(rows[0]) >= 0.7)
    assert np.array_equal(cert.accept(rows[0], target=0.95), cert.accept(rows[0]))
    with pytest.raises(sf.InputError, match="no target"):
        sf.certify_scores(*rows, target=None).accept([1])


@pytest.mark.parametrize("sign", [1, -1])
def test_explain_counts_the_rows_behind_a_floor(rows, sign):
    score, correct = sign * rows[0], rows[1]
    cert = sf.certify_scores(score, correct, reverse=sign < 0)
    evidence = cert.explain(sign * 0.4)
    inside = (score >= evidence.window[0]) & (score <= evidence.window[1])
    assert (evidence.rows, evidence.agreeing) == (inside.sum(), correct[inside].sum())
    assert evidence.floor == cert.floor([sign * 0.4])[0]
    assert evidence.floor + evidence.sampling_loss == pytest.approx(correct[inside].mean())
    assert cert.explain(0.0).rows == 0
    assert "missing" in str(cert.explain(np.nan))


def test_is_immutable_pickles_and_is_safe_between_threads(rows, cert):
    copy = pickle.loads(pickle.dumps(cert))
    with ThreadPoolExecutor(4) as pool:
        assert all(
            np.array_equal(f, cert.floor(rows[0])) for f in pool.map(copy.floor, [rows[0]] * 8)
        )
    with pytest.raises(AttributeError):
        copy.target = 0.5
    with pytest.raises(ValueError, match="read-only"):
        copy._fit.curves.up.floor[0] = 1


def test_a_columns_name_is_not_taken_for_its_values(rows):
    with pytest.raises(sf.InputError, match="by='region' must hold one label a row"):
        sf.certify_scores(*rows, by="region")
    with pytest.raises(sf.InputError, match="y='label' must hold one label a row"):
        sf.certify(rows[0], "label", sf.Grid(1))


def test_a_tiny_delta_is_never_called_certainty(rows):
    assert "1 − 1e-15 confidence" in str(sf.certify_scores(*rows, delta=1e-15).guarantee)
