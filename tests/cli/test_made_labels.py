"""Labels that are not the truth: the model's own answers, unchecked rows, verdicts and gaps."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import surefloor as sf
from surefloor.scores.intake import made_labels
from surefloor.scores.intake.made_labels import ErrorCounts, dead_stop

FIT = "fit a.csv --target 0.8 -o m.sfc"


def churn(rng, threshold, truth="outcome"):
    """`label` is the model's answer at this threshold."""
    chance = rng.random(2000).round(3)
    columns = {
        "p_stay": (1 - chance).round(3),
        "p_leave": chance,
        "label": np.where(chance > threshold, "leave", "stay"),
        truth: np.where(rng.random(2000) < chance, "leave", "stay"),
    }
    pl.DataFrame(columns).write_csv("a.csv")


def review_log(rng, rows=4000):
    """Rows above 0.8 were never checked, so they count as right."""
    score = rng.uniform(0.4, 1, rows)
    return score, (score > 0.8) | (rng.random(rows) < score)


def stops(score, right):
    return dead_stop(ErrorCounts.of(score, np.ones(len(score)), ~right)) is not None


@pytest.mark.parametrize("threshold", [0.5, 0.49, 0.45, 0.2])
def test_the_models_own_answer_is_refused_as_the_label_and_never_proposed(run, rng, threshold):
    churn(rng, threshold)
    for flags in ("--proba p_", "--proba p_ --no-per-class", "--risk p_leave --positive leave"):
        assert "--trust-labels" in run(f"{FIT} --label label {flags}", 2).err
    assert not Path("m.sfc").exists()
    command = run(FIT, 2).err.rpartition("surefloor ")[2]
    assert "--prediction label --label outcome --proba p_" in command
    run(command)
    run(f"{FIT} --label label --proba p_ --trust-labels")


def test_a_model_with_its_own_threshold_is_proposed_with_its_predictions(run, rng):
    churn(rng, 0.1, truth="y")
    pl.read_csv("a.csv").rename({"label": "predict"}).write_csv("a.csv")
    assert "--label y --prediction predict --proba p_" in run(f"{FIT} --label y", 2).err


@pytest.mark.parametrize("sign", [1, -1])
def test_rows_that_were_never_checked_stop_the_fit(run, rng, sign):
    score, right = review_log(rng)
    pl.DataFrame({"conf": sign * score, "ok": right}).write_csv("a.csv")
    fit = f"{FIT} --score conf --correct ok {'--reverse' if sign < 0 else ''}"
    assert f"errors stop dead at a score of {sign * 0.8:.2f}:" in run(fit, 2).err
    run(f"{fit} --trust-labels")


def test_python_refuses_the_same_labels(rng):
    score, right = review_log(rng)
    chance = rng.random(500)
    fits = (
        lambda **more: sf.certify_scores(score, right, **more),
        lambda **more: sf.certify(-score, ~right, sf.Monotone(), target=None, **more),
        lambda **more: sf.certify_outputs(chance, chance > 0.5, **more),
    )
    for fit in fits:
        with pytest.raises(sf.InputError, match="trust_labels=True"):
            fit()
        fit(trust_labels=True)


def test_a_sharp_edge_and_near_copies_within_a_unit_are_not_refused(rng):
    score = rng.random(3000)
    sf.certify_scores(score, score > 0.3)
    sf.certify(score, score > 0.5, sf.Monotone())
    for _ in range(5):
        sf.certify_scores(score, (score > 0.5) | (rng.random(3000) < 0.5))
        unit = np.arange(1000).repeat(10)
        right = rng.random(1000) < 0.6 + score[:1000] / 2
        near_copies = score[unit] + rng.normal(0, 1e-6, len(unit))
        sf.certify_scores(near_copies, right[unit], unit=unit, target=None)


def honest_samples(rng):
    for rows in [300, 3000] * 40:
        score = rng.random(rows)
        for chance in (0.4 + score, 3 * score - 0.5, expit(10 * score - 5)):
            yield score, rng.random(rows) < chance
        yield score.repeat(5), (rng.random(rows) < 0.4 + score).repeat(5)
        label = rng.random(rows) < 0.5
        yield expit(6 * rng.normal(size=rows) + 36 * (label - 0.5)), label  # with a gap


def test_honest_labels_are_rarely_refused(rng, monkeypatch):
    samples = list(honest_samples(rng))
    assert sum(stops(*sample) for sample in samples) <= 2  # of 400
    monkeypatch.setattr(made_labels, "_EVIDENCE", 1.0)
    assert sum(stops(*sample) for sample in samples) > 20


def test_unchecked_rows_are_nearly_always_noticed(rng):
    assert sum(stops(*review_log(rng)) for _ in range(50)) >= 45


def test_real_models_are_not_refused(shared_data, rng):
    alarms = 0
    for name in ("mnist_cleanlab", "cifar10_resnet110", "banking77", "gpt4o_misinfo"):
        table = pl.read_parquet(shared_data / f"{name}.parquet")
        score = table["score"].to_numpy()
        right = (table["label"] == table["prediction"]).to_numpy()
        for size in [300, 1500] * 25:
            rows = rng.choice(len(score), size, replace=False)
            alarms += stops(score[rows], right[rows])
    assert alarms <= 1  # of 200


@pytest.mark.parametrize(
    ("name", "words"),
    [("is_correct", "01"), ("smallOk", "01"), ("HIT", "01"), ("grade", ["wrong", "right"])],
)
def test_verdicts_are_refused_as_the_label_of_a_risk_score(run, rng, name, words):
    score = rng.random(500)
    verdicts = np.array(list(words))[1 * (rng.random(500) < score)]
    pl.DataFrame({"s": score, name: verdicts}).write_csv("a.csv")
    risk = f"{FIT} --risk s --label {name} --positive {words[1]}"
    advice = re.search(r"use (--score s --correct \w+)", run(risk, 2).err)[1]
    run(f"{FIT} {advice}")
    run(f"{risk} --trust-labels")


@pytest.mark.parametrize("flags", ["--label truth --prediction found", "--correct ok"])
def test_an_empty_truth_is_first_taken_for_a_false_alarm(run, rng, flags):
    score = rng.random(1000)
    there = rng.random(1000) < score
    truth = pl.when(pl.Series(there)).then(pl.lit("car"))
    table = pl.DataFrame({"conf": score, "found": "car"}).with_columns(truth=truth)
    table.with_columns(ok=pl.when(pl.Series(there)).then(1)).write_csv("a.csv")
    fit = f"{FIT} --score conf {flags} --json"
    first_advice = re.search(r"pass (--\S+ \S+)\.", run(fit, 2).err)[1]
    details = json.loads(run(f"{fit} {first_advice}").out)["details"]
    assert details["accuracy_of_the_labelled_rows"] == there.mean()
