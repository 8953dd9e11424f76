"""`score` stops when it would accept far more rows than the fit did."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import surefloor as sf
from surefloor.certificate import Policy, Query, fit_of
from surefloor.scores import shift

FIT = "fit fit.csv --correct ok --score score --target 0.8 -o m.sfc"


def model(rng, rows, power=1.0):
    """Calibrated scores. A lower `power` reports higher ones for the same rows."""
    chance = rng.uniform(0.3, 1, rows)
    return pl.DataFrame({"score": chance**power, "ok": rng.random(rows) < chance})


def rise_of(certificate, scores, **columns):
    policy = Policy.of(fit_of(certificate))
    decided = policy.decide(Query(np.asarray(scores), **columns))
    check = shift.ShiftCheck.of(policy)
    return check.rise(check.count(decided))


@pytest.mark.parametrize("out", ["out.csv", "out.parquet", "-"])
def test_another_models_scores_stop_it_until_the_shift_is_allowed(run, rng, out):
    model(rng, 3000).write_csv("fit.csv")
    model(rng, 3000, power=0.3).write_csv("new.csv")
    Path("out.csv").write_text("earlier")
    run(FIT)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    printed = run(f"score m.sfc new.csv -o {out}", 3)
    assert (printed.out, "--allow-shift" in printed.err) == ("", True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    assert "3,000 rows" in run(f"score m.sfc new.csv -o {out} --allow-shift").err


def test_harder_rows_and_one_easy_group_are_no_shift(run, rng):
    def sites(rows):
        easy = model(rng, 4 * rows).filter(pl.col("score") > 0.8).with_columns(site=pl.lit("easy"))
        return pl.concat([easy, model(rng, 4 * rows).with_columns(site=pl.lit("usual"))])

    sites(1000).write_csv("fit.csv")
    run(f"{FIT} --by site")
    for kept in (pl.col("site") == "easy", pl.col("score") < 0.9):
        sites(1000).filter(kept).write_csv("new.csv")
        run("score m.sfc new.csv -o out.csv")


def test_a_rank_within_its_batch_stops_it(run, rng):
    def ranked(rows):
        included = rng.random(rows) < np.linspace(1, 0, rows)
        return pl.DataFrame({"rank": np.arange(rows), "included": included.astype(int)})

    ranked(4000).write_csv("fit.csv")
    ranked(300).write_csv("new.csv")
    run("fit fit.csv --risk rank --label included --positive 0 --target 0.8 -o m.sfc")
    assert "100% of these rows" in run("score m.sfc new.csv -o out.csv", 3).err


def test_a_risk_score_that_only_changes_sides_is_noticed(rng):
    risk = rng.random(5000)
    certificate = sf.certify(risk, rng.random(5000) < risk, sf.Monotone(), target=0.7)
    assert rise_of(certificate, risk) is None
    assert rise_of(certificate, 0.5 + risk / 2).label == 1


def test_missing_scores_do_not_hide_a_shift(rng):
    fit = model(rng, 3000)
    certificate = sf.certify_scores(fit["score"], fit["ok"], target=0.8)
    scores = model(rng, 3000, power=0.3)["score"].to_numpy()
    assert rise_of(certificate, np.append(scores, np.full(9000, np.nan)))


def test_small_fresh_batches_raise_no_false_alarm(rng, monkeypatch):
    def alarms():
        count = 0
        for _ in range(10):
            fit = model(rng, 400)
            certificate = sf.certify_scores(fit["score"], fit["ok"], target=0.7)
            for rows in [1, 3, 10, 30, 300] * 4:
                count += rise_of(certificate, rng.uniform(0.3, 1, rows)) is not None
        return count

    assert alarms() == 0
    monkeypatch.setattr(shift, "FALSE_ALARM", 1)  # which makes no allowance for chance
    assert alarms() > 10


@pytest.mark.filterwarnings("ignore::surefloor.SurefloorWarning")
@pytest.mark.parametrize("fitted", ["mobilenetv3", "senet154", "efficientnet_b3"])
def test_swapped_imagenet_models_stop_it(shared_data, fitted):
    first, second = np.split(np.random.default_rng(0).permutation(50_000), 2)

    def half(name, rows):
        return pl.read_parquet(shared_data / f"imagenet_{name}.parquet")[rows]

    fit = half(fitted, first)
    certificate = sf.certify_scores(fit["score"], fit["label"] == fit["prediction"])
    fresh = half(fitted, second)
    harder = pl.concat([fresh, fresh.filter(pl.col("label") != pl.col("prediction"))])
    assert rise_of(certificate, fresh["score"]) is None
    assert rise_of(certificate, harder["score"]) is None
    for other in ("resnet101", "resnext101"):
        assert rise_of(certificate, half(other, second)["score"])
