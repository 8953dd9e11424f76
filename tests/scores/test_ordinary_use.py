"""Ordinary uses that could give a false floor are valid, refused, or come with a warning."""

import numpy as np
import pytest

import surefloor as sf
from surefloor.scores.ranking import choice, learning
from tests.scores import combined_cases as cases
from tests.validity import floors_hold

QUIET = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")


@pytest.mark.parametrize(("name", "method", "distribution", "rows"), cases.CASES)
def test_is_valid(name, method, distribution, rows):
    assert floors_hold(method, distribution, rows)


@pytest.mark.parametrize("distribution", [cases.RATING_AND_CHECK, cases.TWO_RATINGS, cases.FLAGGED])
def test_a_signal_with_few_values_is_refused(distribution):
    X, y = distribution.sample(2000, 0)
    with pytest.raises(sf.InputError, match=r"few distinct values.*by="):
        sf.certify_scores(X[:, :2], y, target=0.9)


def test_ranking_such_signals_fails_and_its_saved_certificate_says_so(monkeypatch, tmp_path):
    def ranked(X, y, delta, rng):
        cert = sf.certify_scores(X, y, target=0.9, delta=delta, random_state=rng)
        cert.save(tmp_path / "old.sfc")
        return cases.FloorOfBeingRight(cert.floor)

    monkeypatch.setattr(learning, "_require_many_values", lambda *_: None)
    monkeypatch.setattr(choice, "_worth", lambda draft: draft.axis.banded)  # the ranking wins
    assert not floors_hold(ranked, cases.RATING_AND_CHECK, 2000)
    with pytest.warns(sf.SurefloorWarning, match="few values.*floors are 0"):
        sf.load(tmp_path / "old.sfc")


def test_a_rank_for_each_cell_of_whole_percentages_fails():
    assert not floors_hold(cases.percentages(banded=False), cases.PERCENTAGES, 2000)


def test_a_floor_from_several_scores_is_given_the_ranking_alone(rng):
    X = rng.random((3000, 2))
    cert = sf.certify_scores(X, rng.random(3000) < 0.6 + X.sum(axis=1) / 3, target=0.9)
    assert "ranking alone" in cert.guarantee.given


def test_labelling_only_flagged_rows_fails_unless_the_flag_is_a_group():
    def blind(X, y, delta, rng):
        X, y = cases.flagged_only(X, y)
        cert = sf.certify_scores(X[:, 0], y, target=0.9, delta=delta)
        assert "no other model, rule or column chose the labelled rows" in str(cert.guarantee)
        return cases.FloorOfBeingRight(lambda new: cert.floor(new[:, 0]))

    assert not floors_hold(blind, cases.FLAGGED, 2000)


def test_one_row_counts_for_each_unit_and_group():
    unit, by = np.repeat(np.arange(200), 4), np.tile(["a", "a", "b", "b"], 200)
    cert = sf.certify_scores(np.ones(800), np.ones(800), by=by, unit=unit)
    assert cert.guarantee.rows == 400
    assert cert.explain(1, by="b").rows == 200


def test_a_target_below_a_half_accepts_from_the_cut_off_that_is_shown(rng):
    risk = rng.random(20_000)
    cert = sf.certify(risk, rng.random(20_000) < risk, sf.Monotone(), target={0: 0.9, 1: 0.3})
    table = cert.decide(np.linspace(0.4, 1, 50))
    assert set(table["decision"]) == {"accept"}
    assert set(table["prediction"]) == {1}


@QUIET
@pytest.mark.parametrize(
    ("fitted", "inside", "beyond"), [(np.log, -1e-9, 0.0007), (np.asarray, 1.0, 1.5)]
)
def test_scores_past_a_natural_limit_are_out_of_range(rng, fitted, inside, beyond):
    chance = rng.uniform(0.01, 1, 5000)
    cert = sf.certify_scores(fitted(chance), rng.random(5000) < chance, target=0.8)
    assert cert.decide([inside, beyond])["reason"].to_list() == ["", "out of range"]


def test_a_few_scores_in_percent_are_named_and_stay_out_of_range(rng):
    chance = rng.uniform(0.3, 1, 5000)
    score = np.where(np.arange(5000) % 1000 == 7, 100 * chance, chance)
    with pytest.warns(sf.SurefloorWarning, match=r"5 rows look like percentages: .*\b7\b"):
        cert = sf.certify_scores(score, rng.random(5000) < chance, target=0.8)
    assert cert.decide([0.99, 30])["reason"].to_list() == ["", "out of range"]


def test_classes_with_ranges_of_their_own_are_pointed_to_per_class(rng):
    predicted, place = rng.integers(2, size=4000), rng.random(4000)
    rows = (place + predicted) / 2, rng.random(4000) < 0.2 + 0.8 * place
    with pytest.raises(sf.AssumptionRefuted, match="per_class=True"):
        sf.certify_scores(*rows, predictions=predicted, target=0.8, per_class=False)
    cert = sf.certify_scores(*rows, predictions=predicted, target=0.8, per_class=True)
    assert cert.accept([0.49, 0.99], predictions=[0, 1]).all()


def test_sigmoids_of_several_labels_are_pointed_to_one_certificate_each(rng):
    with pytest.raises(sf.InputError, match="one certificate for each label"):
        sf.certify_outputs(rng.random((50, 4)), rng.integers(4, size=50))
