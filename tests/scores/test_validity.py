"""Floors from a score are valid on their hardest cases, and known mistakes are caught by them."""

import numpy as np
import pytest

import surefloor as sf
from surefloor.scores.evidence import steps as band
from surefloor.scores.evidence import target_test
from surefloor.scores.evidence.target_test import SequentialTest
from tests.scores import cases
from tests.validity import floors_hold


@pytest.mark.parametrize(("name", "method", "distribution", "rows"), cases.CASES)
def test_is_valid(name, method, distribution, rows, unguarded):
    assert floors_hold(method, distribution, rows)


def test_splitting_ties_fails():
    def untied(X, y):
        X, y = cases.sorted_by_label(X, y)
        return X + np.arange(len(X))[:, None] * 1e-9, y

    def unchecked(X, y, delta, rng):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("surefloor.scores.guard.diagnosis.contradiction", lambda *_: None)
            return cases.scores(prepare=untied)(X, y, delta, rng)

    assert not floors_hold(unchecked, cases.FIVE_TIES, 1000)


def test_no_budget_split_within_a_scale_fails(monkeypatch):
    def by_scale_alone(sizes, delta, ratio):
        return np.full(len(sizes), delta / len(np.unique(np.log2(sizes).astype(int))))

    monkeypatch.setattr(band, "share_by_scale", by_scale_alone)
    assert not floors_hold(cases.scores(), cases.FLAT, 2000)


def test_not_stopping_at_the_first_failure_fails(monkeypatch, unguarded):
    def any_passing_walk(rows_below, hits_below, target, alpha, stops):
        test = SequentialTest.of(target, alpha, int(rows_below[-1]))
        for stop in range(50, len(rows_below), 50):
            hits = hits_below[stop] - hits_below[:stop]
            if (passes := test.rejects(hits, rows_below[stop] - rows_below[:stop] - hits)).any():
                return int(passes.argmax()), stop
        return None

    monkeypatch.setattr(target_test, "lowest_passing_walk", any_passing_walk)
    assert not floors_hold(cases.scores(0.9), cases.UNDER_TARGET, 2000)


@pytest.mark.parametrize("misplace", [np.ceil, lambda score: np.nan_to_num(score, nan=1)])
def test_rounding_a_query_up_or_sorting_nan_to_the_top_fails(misplace):
    def misplaced(X, y, delta, rng):
        cert = sf.certify_scores(X[:, 0], y, delta=delta, target=None)
        return cases.FloorOfBeingRight(lambda new: cert.floor(misplace(new[:, 0])))

    assert not floors_hold(misplaced, cases.TWO_SCORES, 1000)


def test_the_full_delta_for_each_group_fails():
    def each_alone(X, y, delta, rng):
        floors = np.zeros(100)
        for g in range(20):
            cert = sf.certify_scores(X[g::100, 0], y[g::100], delta=delta, target=None)
            floors[g] = cert.floor([0])[0]
        return cases.FloorOfBeingRight(lambda new: floors[new[:, 1].astype(int)])

    assert not floors_hold(each_alone, cases.GROUPS, 10_000)


def test_dropping_repeated_rows_fails():
    def deduplicated(X, y):
        rows = np.unique(np.column_stack([X, y]), axis=0)
        return rows[:, :1], rows[:, 1]

    assert not floors_hold(cases.scores(prepare=deduplicated), cases.REPEATS, 10_000)


def test_has_power():
    rising = cases.Distribution(lambda n, rng: rng.random(n), lambda X: 0.5 + X[:, 0] / 2)
    result = sf.simulate(cases.scores(), rising, rows=10_000, runs=5)
    assert result.bayes_floor.mean > 0.66  # the truth is 0.75


def test_the_target_test_accepts_more_than_the_band(rng):
    score = rng.random(10_000)
    correct = rng.random(10_000) < 0.5 + score / 2
    tested = sf.certify_scores(score, correct, target=0.9).accept(score).mean()
    banded = sf.certify_scores(score, correct, target=None).floor(score) >= 0.9
    assert banded.mean() + 0.01 < tested < 0.2  # a fifth truly reach the target
    assert tested > 0.1


def test_both_labels_of_a_rare_class_reach_their_targets(rng):
    risk = rng.random(50_000)
    label = np.where(rng.random(50_000) < np.where(risk > 0.99, 0.98, 1e-5), "fraud", "legit")
    cert = sf.certify(risk, label, sf.Monotone("fraud"), target={"legit": 0.999, "fraud": 0.9})
    table = cert.decide([0.1, 0.985, 0.999])
    assert table["prediction"].to_list() == ["legit", "legit", "fraud"]
    assert table["decision"].to_list() == ["accept", "review", "accept"]
