"""What the labelled rows show, the fit acts on; and it leaves clean fits alone."""

import pickle
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surefloor as sf
from surefloor.certificate import Targets
from surefloor.scores import fitting
from tests.scores.guard import cases
from tests.validity import exceeds

QUIET = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")
RUNS = 30


def accepts_too_often(case, limit):
    rng = np.random.default_rng(0)
    return exceeds(sum(case(rng) for _ in range(RUNS)), RUNS, limit)


@pytest.mark.parametrize(("name", "case", "limit"), cases.WEAK, ids=[c[0] for c in cases.WEAK])
def test_weak_rows_are_rarely_accepted(name, case, limit):
    assert not accepts_too_often(case, limit)


@pytest.mark.parametrize(
    "case", [cases.weak_top_of_a_later_stage, cases.weak_class_of_many, cases.hard_large_units]
)
def test_without_the_guard_they_are(case, unguarded):
    assert accepts_too_often(case, cases.WEAK_TOP)


@QUIET
@given(st.integers(0, 10**6), st.integers(1, 3), st.floats(0.3, 1), st.booleans(), st.booleans())
def test_the_guard_never_raises_a_floor(seed, copies, top, with_units, as_risk):
    rng = np.random.default_rng(seed)
    score = rng.random(600)
    correct = rng.random(600) < np.where(score > 0.9, top, 0.5 + 0.55 * score)
    score, correct = np.repeat([score, correct], copies, axis=1)
    by = rng.integers(2, size=len(score))
    unit = rng.geometric(0.002, len(score)) if with_units else None

    def floors():
        if as_risk:
            cert = sf.certify(score, correct, sf.Monotone(), by=by, unit=unit, target=0.7)
            return pickle.loads(pickle.dumps(cert)).class_floors(score, by=by)
        cert = sf.certify_scores(score, correct, by=by, unit=unit, target=0.7)
        if not with_units:
            shown = sum(cutoff.share for cutoff in cert._fit.cutoffs(Targets(0.7)).each)
            assert shown == pytest.approx(cert.accept(score, by=by).mean())
        return pickle.loads(pickle.dumps(cert)).floor(score, by=by)

    try:
        guarded = floors()
    except sf.AssumptionRefuted:
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "GUARD", fitting.Stage(None, {}))
        assert (guarded <= floors()).all()


def test_clean_rows_lose_at_most_a_hundredth(monkeypatch):
    def accepted():
        rng = np.random.default_rng(0)
        samples = (cases.network(rng, 2000) for _ in range(40))
        return np.mean([sf.certify_scores(*rows).accept(rows[0]).mean() for rows in samples])

    guarded = accepted()
    monkeypatch.setattr(fitting, "GUARD", fitting.Stage(None, {}))
    assert guarded >= 0.99 * accepted() > 0.3


@pytest.mark.parametrize("sign", [1, -1])
def test_a_weak_top_is_lowered_and_the_rest_stands(rng, sign, run):
    score = rng.random(5000)
    correct = rng.random(5000) < np.select([score > 0.95, score > 0.2], [0.6, 0.99], 0.5)
    sf.certify_scores(sign * score, correct, reverse=sign < 0).save("m.sfc")
    cert = sf.load("m.sfc")
    table = cert.decide(sign * np.array([0.1, 0.6, 0.98]))
    assert table["reason"].to_list() == ["low floor", "", "weak top"]
    assert table["floor"][2] < 0.6
    assert cert.ceiling([sign * 0.6]) >= 0.99
    assert "best scores fell short" in str(cert.explain(sign * 0.98))
    assert "best-scored labelled rows were only" in run("show m.sfc").out


def test_a_weak_class_goes_to_review(rng, run):
    score = rng.random(6000)
    predicted = rng.choice(["cat", "dog", "elk"], 6000, p=[0.5, 0.46, 0.04])
    correct = rng.random(6000) < np.where(predicted == "elk", 0.6, 0.98)
    sf.certify_scores(score, correct, predictions=predicted, target=0.9).save("m.sfc")
    cert = sf.load("m.sfc")
    table = cert.decide([0.9] * 3, predictions=["cat", "elk", "ERROR"])
    assert table["reason"].to_list() == ["", "weak class", "uncovered prediction"]
    assert table["floor"].to_list()[1:] == [0, 0]
    assert "with a high enough score were right" in str(cert.explain(0.9, predictions="elk"))
    assert "'elk'" in run("show m.sfc").out
    with pytest.raises(sf.InputError, match="need predictions="):
        cert.accept([0.9])


def test_free_text_is_no_closed_set_and_is_not_stored(rng, tmp_path):
    predicted = [f"invoice-{number}" for number in rng.integers(3000, size=2000)]
    cert = sf.certify_scores(rng.random(2000), rng.random(2000) < 0.99, predictions=predicted)
    assert cert.accept([0.9], predictions=["a new one"])[0]
    assert b"invoice" not in pickle.dumps(cert)


def test_two_classes_are_each_proven_unless_pooled(rng):
    score = rng.uniform(0.5, 1, 2000)
    outputs = np.c_[score, 1 - score]
    outputs[:5] = outputs[:5, ::-1]
    y = outputs.argmax(axis=1)
    assert sf.certify_outputs(outputs, y, trust_labels=True).accept(
        [[0.9, 0.1], [0.1, 0.9]]
    ).tolist() == [True, False]
    assert sf.certify_outputs(outputs, y, per_class=False, trust_labels=True).accept([[0.1, 0.9]])[
        0
    ]


def test_copies_count_once_and_honest_ties_count_in_full(rng):
    score = rng.random(1000)
    correct = rng.random(1000) < 0.5 + score / 2
    copied = sf.certify_scores(np.repeat(score, 5), np.repeat(correct, 5), target=0.8)
    assert copied.guarantee.rows == 1000
    assert "copies of an item counted as one row" in copied.guarantee.assumption
    once = sf.certify_scores(score, correct, target=0.8)
    assert (copied.floor(score) <= once.floor(score)).all()
    assert copied.accept(score).mean() > 0.9 * once.accept(score).mean()
    tied = np.repeat(score, 5)
    honest = sf.certify_scores(tied, rng.random(5000) < 0.5 + tied / 2, target=0.8)
    assert honest.guarantee.rows == 5000


def test_the_cut_off_rises_until_the_pooled_rows_pass(rng):
    size = np.where(np.arange(3000) < 100, 50, 1)
    unit = np.repeat(np.arange(3000), size)
    score = rng.random(len(unit))
    hard = (size[unit] > 1) & (score < 0.6)
    correct = rng.random(len(unit)) < np.where(hard, 0.7, 0.99)
    cert = sf.certify_scores(score, correct, unit=unit)
    assert correct[cert.accept(score)].mean() >= 0.95
    assert cert.decide([0.4, 0.7])["reason"].to_list() == ["weak units", ""]


@pytest.mark.parametrize("combine", ["cells", "additive"])
def test_a_group_of_four_rows_is_not_named(rng, combine):
    by = {"site": rng.choice(["north", "south"], 1000).astype(object), "sex": np.arange(1000) % 2}
    by["site"][:4] = "12 Elm Street"
    cert = sf.certify_scores(
        rng.random(1000), np.arange(1000) > 9, by=by, combine=combine, target=0.9
    )
    assert b"Elm" not in pickle.dumps(cert)
    rare = cert.decide([0.9], by={"site": ["12 Elm Street"], "sex": [0]})
    assert rare["reason"].to_list() == ["unseen group"]
    with pytest.raises(sf.InputError, match=r"no value of by=.*unit="):
        sf.certify_scores(rng.random(1000), np.ones(1000), by=np.arange(1000) // 2)


@QUIET
def test_a_weak_top_of_a_risk_score_is_no_evidence_for_the_other_label(rng):
    floors = []
    for _ in range(20):
        risk = rng.random(1000)
        chance = np.where(risk > 0.95, 0.8, np.clip(2.5 * risk - 0.75, 0.01, 0.99))
        with suppress(sf.AssumptionRefuted):
            cert = sf.certify(risk, rng.random(1000) < chance, sf.Monotone(), target=0.9)
            floors.append(cert.class_floors([0.85])[0, 0])
    assert len(floors) > 10
    assert np.mean(np.array(floors) > 0.01) < 0.2


@QUIET
def test_the_order_of_copies_changes_nothing(rng):
    item = np.repeat(np.arange(1000), 4)
    score = rng.random(1000)[item]
    site = rng.choice(["A", "B"], 4000, p=[0.8, 0.2])
    correct = (rng.random(1000)[item] < 0.7 + 0.3 * score) & ((site == "A") | (item % 4 > 0))
    first, second = (
        sf.certify_scores(score[rows], correct[rows], context={"site": site[rows]}, target=0.8)
        for rows in (np.arange(4000), rng.permutation(4000))
    )
    assert pickle.dumps(first) == pickle.dumps(second)


def test_one_persons_rows_do_not_make_a_group(rng):
    by = np.array(["Ann"] * 6 + ["north"] * 994)
    unit = np.maximum(np.arange(1000), 5)
    cert = sf.certify_scores(rng.random(1000), np.ones(1000), by=by, unit=unit)
    assert b"Ann" not in pickle.dumps(cert)


def test_copies_stop_a_fit_on_features_and_the_advice_works(rng):
    X = rng.random((400, 2))
    y = rng.random(400) < X[:, 0]
    item = np.repeat(np.arange(400), 5)
    with pytest.raises(sf.InputError, match=r"have copies.*unit="):
        sf.certify(X[item], y[item], sf.Lipschitz(2))
    assert sf.certify(X[item], y[item], sf.Lipschitz(2), unit=item).guarantee.rows == 400
    assert sf.certify(X[item], y[item], sf.Lipschitz(9), unit=range(2000)).guarantee.rows == 2000
