"""The audit."""

import warnings

import numpy as np
import polars as pl
import pytest

import surefloor as sf
from surefloor.certificate import as_certificate, fit_of
from surefloor.checks import audit as audit_module
from tests.validity import exceeds, holds, runs_needed


def draw(rng, count):
    score = rng.random(count)
    return (
        score,
        rng.random(count) < np.minimum(0.99, 0.5 + score),
        rng.choice(list("abcde"), count),
    )


@pytest.fixture(scope="module")
def cert():
    score, correct, by = draw(np.random.default_rng(1), 20_000)
    return sf.certify_scores(score, correct, by=by)


def false_alarms(cert, rng, runs, alpha=0.05):
    """Audits of rows that are right exactly as often as their floors: the hardest case."""
    score, _, by = draw(rng, 3000)
    floor, slices = cert.floor(score, by=by), rng.integers(3, size=3000)
    audits = (
        sf.audit(cert, score, rng.random(3000) < floor, by=by, slices=slices, alpha=alpha)
        for _ in range(runs)
    )
    return sum(result.verdict == "failed" for result in audits)


def test_false_alarms_stay_within_the_budget(cert, rng):
    runs = runs_needed(0.3)
    assert holds(false_alarms(cert, rng, runs, 0.3), runs, 0.3)


def test_the_full_alpha_for_each_check_does_not(cert, rng, monkeypatch):
    exact = audit_module.lower
    monkeypatch.setattr(audit_module, "lower", lambda s, k, alpha: exact(s, k, 0.05))
    assert exceeds(false_alarms(cert, rng, 30), 30, 0.05)


def test_passes_fresh_rows_and_names_a_failing_group(cert, rng):
    score, correct, by = draw(rng, 3000)
    result = sf.audit(cert, score, correct, by=by)
    accepted = cert.accept(score, by=by)
    assert result.passed
    assert (result.accepted_share, result.accepted_accuracy) == (
        accepted.mean(),
        correct[accepted].mean(),
    )
    failed = sf.audit(cert, score, correct & ((by != "c") | (rng.random(3000) > 0.2)), by=by)
    assert failed.verdict == "failed"
    assert {check.name for check in failed.failures if check.kind == "group"} == {"c"}
    assert "group 'c'" in str(failed)


def test_a_slice_that_fails_calls_for_a_refit(rng):
    score, site = np.ones(6000), rng.choice(["big", "small"], 6000, p=[0.95, 0.05])
    correct = (site == "big") | (rng.random(6000) < 0.6)
    cert = sf.certify_scores(score[:3000], correct[:3000])
    assert sf.audit(cert, score[3000:], correct[3000:]).passed
    result = sf.audit(cert, score[3000:], correct[3000:], by=site[3000:])
    assert {(check.kind, check.name) for check in result.failures} == {("slice", "small")}
    assert "refitting" in result.summary
    assert "Stop relying" not in result.summary
    for name in ("context", "by"):
        with warnings.catch_warnings(action="ignore"):
            again = sf.certify_scores(score[:3000], correct[:3000], **{name: {"site": site[:3000]}})
        new = {name: {"site": site[3000:]}, "slices": site[3000:]}
        assert sf.audit(again, score[3000:], correct[3000:], **new).passed


def test_too_few_rows_to_tell_can_still_fail(cert):
    assert sf.audit(cert, [0.9] * 8, [True] * 8, by="a").verdict == "too few rows"
    assert sf.audit(cert, [0.9] * 8, [False] * 8, by="a").verdict == "failed"
    assert sf.audit(cert, [], [], by=[]).verdict == "too few rows"


def test_the_rows_of_the_fit_are_recognised_in_any_order(cert):
    score, correct, by = (column[::-1] for column in draw(np.random.default_rng(1), 20_000))
    with pytest.warns(sf.SurefloorWarning, match="used for the fit"):
        sf.audit(cert, score, correct, by=by)
    X, y = sf.distributions.ramp().sample(10_000, 0)
    with pytest.warns(sf.SurefloorWarning, match="used for the fit"):
        sf.audit(sf.certify(X, y, sf.Grid(3, 0.1)), X[::-1], y[::-1].astype(str))


def test_without_labels_it_reports_the_shift(cert, rng):
    score, _, by = draw(rng, 3000)
    same = sf.audit(cert, score, by=by)
    with pytest.warns(sf.SurefloorWarning, match="distribution has shifted"):
        moved = sf.audit(cert, score / 2, by=by)
    assert (same.verdict, same.checks, same.accepted_accuracy) == ("no labels", (), None)
    assert same.shift < 0.04
    assert moved.shift == pytest.approx(0.5, abs=0.02)


def test_shows_the_share_of_a_rare_class_that_is_wrongly_accepted(rng):
    risk, y = rng.random(20_000), np.where(rng.random(20_000) < 0.01, "fraud", "legit")
    with pytest.warns(sf.SurefloorWarning, match="no prediction of 'fraud'"):
        cert = sf.certify(risk[:10_000], y[:10_000], sf.Monotone("fraud"))
    result = sf.audit(cert, risk[10_000:], y[10_000:])
    worst = result.class_errors[0]
    assert result.passed
    assert (worst.label, worst.rows) == ("fraud", (y[10_000:] == "fraud").sum())
    assert worst.share > 0.9


@pytest.mark.parametrize("grouping", ["by", "per_class", "none"])
def test_on_cifar10(shared_data, rng, grouping):
    table = pl.read_parquet(shared_data / "cifar10_cleanlab.parquet")[rng.permutation(10_000)]
    score, label, prediction = (table[name].to_numpy() for name in ("score", "label", "prediction"))
    fit, new = slice(5000), slice(5000, None)
    options = {"by": prediction[fit]} if grouping == "by" else {"per_class": grouping != "none"}
    cert = sf.certify_scores(
        score[fit], (label == prediction)[fit], predictions=prediction[fit], **options
    )
    given = {
        "predictions": prediction[new],
        "by": None if grouping == "per_class" else prediction[new],
    }
    if grouping != "none":
        assert sf.audit(cert, score[new], label[new], **given).passed
    changed = np.where((prediction == "ship") & (rng.random(10_000) < 0.2), "cat", label)
    assert sf.audit(cert, score[new], changed[new], **given).failures[0].name == "ship"


@pytest.mark.filterwarnings("ignore:the score distribution has shifted")
def test_a_weak_class_fails_pooled_floors_and_the_advice_mends_it(rng):
    said = rng.choice(["a", "b", "c"], 6000, p=[0.49, 0.49, 0.02])
    right = (said != "c") | (rng.random(6000) < 0.6)
    score = np.ones(3000)
    pooled = sf.certify_scores(score, right[:3000])
    new = {"correct": right[3000:], "predictions": said[3000:]}
    result = sf.audit(pooled, score, **new)
    assert {(check.kind, check.name) for check in result.failures} == {("prediction", "c")}
    assert "per_class=True" in result.summary
    assert "Stop relying" not in result.summary
    with warnings.catch_warnings(action="ignore"):
        apart = sf.certify_scores(score, right[:3000], predictions=said[:3000], per_class=True)
    assert sf.audit(apart, score, **new).passed


def test_pooled_classes_stay_within_the_budget(cert, rng):
    score, _, by = draw(rng, 1500)
    floor = cert.floor(score, by=by)
    new = {"by": by, "predictions": rng.integers(30, size=1500), "alpha": 0.4}
    runs = runs_needed(0.4)
    audits = [sf.audit(cert, score, correct=rng.random(1500) < floor, **new) for _ in range(runs)]
    assert any(check.kind == "prediction" for check in audits[0].checks)
    assert holds(sum(result.verdict == "failed" for result in audits), runs, 0.4)


@pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")
def test_it_does_not_advise_context_that_the_fit_had(rng):
    site = rng.choice(["big", "small"], 3000, p=[0.95, 0.05])
    cert = sf.certify_scores(np.ones(3000), np.ones(3000, bool))
    searched = as_certificate(fit_of(cert).with_header(columns=(("context", ("site",)),)))
    new = {"new": np.ones(3000), "correct": (site == "big") | (rng.random(3000) < 0.6)}
    assert "'site' added to context=" in sf.audit(cert, **new, slices={"site": site}).summary
    advice = sf.audit(searched, **new, slices={"site": site}).summary
    assert "The fit searched 'site'" in advice
    assert "context" not in advice


def test_rows_without_their_units_prove_nothing():
    cert = sf.certify_scores(np.ones(300), np.ones(300, bool), unit=np.arange(300))
    with pytest.warns(sf.SurefloorWarning, match="name their units"):
        result = sf.audit(cert, np.ones(900), np.ones(900, bool), slices=np.arange(900) % 2)
    assert result.hidden_share is None
    assert set(result.segments["verdict"]) == {"unknown"}


def test_unknown_labels_and_bad_rows_get_a_warning(cert):
    with pytest.warns(sf.SurefloorWarning) as caught:
        sf.audit(cert, [0.9, 0.9, np.nan], ["cat", "Cat", "cat"], by="a", predictions="cat")
    assert ["'Cat'" in str(caught[0].message), "1 row" in str(caught[1].message)] == [True, True]
