"""Several scores, combined by the ranking that the distance signals use."""

import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, ndtri
from scipy.stats import rankdata

import surefloor as sf
from surefloor.scores.ranking import learning
from surefloor.scores.ranking.model import Ranking

RELEASED = Path(__file__).parents[2] / "released"


@pytest.fixture
def rows(rng):
    own, other, noise = rng.normal(size=(3, 8000))
    frame = pl.DataFrame({"own": own, "doubt": np.exp(-other), "noise": noise})
    return frame, rng.random(8000) < expit(2 + 1.5 * own + 1.5 * other)


def test_they_accept_more_than_the_first_and_show_their_weights(rows, tmp_path):
    frame, correct = rows
    sf.certify_scores(frame, correct).save(tmp_path / "several.sfc")
    cert = sf.load(tmp_path / "several.sfc")
    alone = sf.certify_scores(frame["own"], correct).accept(frame["own"]).mean()
    assert cert.accept(frame).mean() > alone + 0.1
    assert np.array_equal(cert.floor(frame[:, ::-1]), cert.floor(frame.to_numpy()))
    weights = cert._fit.facts()["weights"]
    assert weights["own"] > 0.5 > abs(weights["noise"]) > -0.5 > weights["doubt"]
    assert "learned ranking" in cert.guarantee.given
    assert 6200 < cert.guarantee.rows < 6600


def test_a_bad_or_rescaled_signal_goes_to_review(rows):
    cert = sf.certify_scores(*rows)
    with pytest.warns(sf.SurefloorWarning, match="1 row"):
        table = cert.decide([[3, 0.1, 0], [3, 0.1, np.nan], [3, 0.1, 100]])
    assert table["reason"].to_list() == ["", "bad value", "out of range"]


def test_the_order_of_the_rows_changes_nothing(rows):
    frame, correct = rows
    order = np.argsort(correct)
    floors = [sf.certify_scores(frame[o], correct[o]).floor(frame) for o in (order, order[::-1])]
    assert np.array_equal(*floors)


def test_few_rows_all_go_to_the_first_score(rows):
    frame, correct = rows[0][:400], rows[1][:400]
    with pytest.warns(sf.SurefloorWarning, match="use own alone"):
        cert = sf.certify_scores(frame, correct, target=0.8)
    alone = sf.certify_scores(frame["own"], correct, target=0.8)
    assert np.array_equal(cert.floor(frame), alone.floor(frame["own"]))


def test_probabilities_are_not_taken_for_signals(rng):
    with pytest.raises(sf.InputError, match="certify_outputs"):
        sf.certify_scores(rng.dirichlet([1, 1, 1], 50), [True] * 50)


@given(st.integers(0, 99), st.sampled_from([1, 5, 1000]))
def test_normal_scores_match_the_ranks_and_never_leave_their_range(seed, digits):
    rng = np.random.default_rng(seed)
    signals = np.round(rng.normal(size=(1000, 2)) * digits)
    ranking = Ranking.learn(signals, rng.random(1000) < 0.5, np.ones(2))
    naive = ndtri((rankdata(signals, axis=0) - 0.5) / 1000)
    assert np.column_stack(ranking._normal(signals)) == pytest.approx(naive, abs=0.06)
    ends = np.array([signals.min(axis=0), signals.max(axis=0)])
    assert np.array_equal(ranking.rank(ends + np.array([[-1e9], [1e9]])), ranking.rank(ends))


def test_a_faulty_released_ranking_opens_whole_with_floors_of_0(tmp_path):
    record = json.loads((RELEASED / "formats/v1/signals-ranking.json").read_text())
    assert max(record["answers"]["floor"]) > 0.5
    openers = [
        lambda: sf.load(RELEASED / "formats/v1/signals-ranking.sfc"),
        lambda: sf.load(tmp_path / "again.sfc"),
        lambda: pickle.loads((RELEASED / "pickles/v1/signals-ranking.pickle").read_bytes()),
    ]
    for opener in openers:
        with pytest.warns(sf.SurefloorWarning, match="0 until you fit it again"):
            cert = opener()
        cert.save(tmp_path / "again.sfc")
        assert not cert.floor(**record["query"]).any()
        assert cert.guarantee.assumption in record["answers"]["guarantee"]
    row = {name: column[1] for name, column in record["query"].items()}
    assert "fit it again" in str(cert.explain(row.pop("new"), **row))


def test_a_ranking_of_few_values_opens_with_floors_of_0(rows, monkeypatch, tmp_path):
    frame, correct = rows
    frame = frame.with_columns(pl.col("doubt") > 1).cast(float)
    monkeypatch.setattr(learning, "_require_many_values", lambda *_: None)  # as in release 0.2
    cert = sf.certify_scores(frame, correct)
    assert cert.accept(frame).any()
    cert.save(tmp_path / "old.sfc")
    with pytest.warns(sf.SurefloorWarning, match=r"few values \(doubt\)"):
        opened = sf.load(tmp_path / "old.sfc")
    assert not opened.floor(frame).any()
    assert not len(opened._fit.step_view(opened._fit.header.targets).sides[0].steps.floor)


def test_a_score_that_adds_nothing_costs_little(rng):
    scores = rng.normal(size=(6000, 2))
    correct = rng.random(6000) < expit(3 + 2 * scores[:, 0])
    alone = sf.certify_scores(scores[:, 0], correct).accept(scores[:, 0]).mean()
    assert sf.certify_scores(scores, correct).accept(scores).mean() > 0.93 * alone > 0.3
