"""--max-miss, the wrapper's `max_miss`, and how the audit, the monitor and the page check it."""

import json

import numpy as np
import polars as pl
import pytest

import surefloor as sf
from tests.scores.miss_cases import LIMIT, drawn, proba
from tests.scores.test_misses import FIT, NEW, missed, on_risk
from tests.validity import DELTA, RUNS, holds

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")


def table(rows):
    outputs = proba(rows)
    return pl.DataFrame(rows | {"score": outputs.max(axis=1), "said": outputs.argmax(axis=1)})


def slipping():
    """More of the class has a low risk, though far too little to break a floor of 0.6."""
    hidden = (NEW["label"] == 1) & (NEW["other"] > 0.8)
    return NEW | {"risk": np.where(hidden, NEW["risk"] / 2, NEW["risk"])}


def test_a_score_with_true_labels_takes_a_limit(run):
    table(FIT).write_csv("fit.csv")
    table(NEW).write_csv("new.csv")
    flags = "--score score --prediction said --target 0.6 --max-miss 1=0.2 -o m.sfc"
    assert "Limit on misses" in run(f"fit fit.csv --label label {flags}").out
    assert "Limit on misses" in run("show m.sfc").out
    run("score m.sfc new.csv -o out.csv")
    assert 0.1 < missed(pl.read_csv("out.csv").rename({"said": "prediction"})) < LIMIT
    assert "void its limit" in run("score m.sfc new.csv --target 0.5 -o out.csv", 2).err
    assert "true label" in run(f"fit fit.csv --correct label {flags}", 2).err


def test_the_advice_on_a_rare_class_works(run):
    table(FIT).write_csv("fit.csv")
    fit = "fit fit.csv --risk risk --label label --target 0.8 -o m.sfc"
    advice = " ".join(run(fit).out.split()).partition("limit such as ")[2].partition(". ")[0]
    run(f"{fit} {advice}")
    assert 0 < missed(sf.load("m.sfc").decide(NEW["risk"])) < float(advice.partition("=")[2])


def test_the_audit_fails_on_the_limit_alone(run):
    assert sf.audit(on_risk(), NEW["risk"], NEW["label"]).passed
    on_risk().save("m.sfc")
    table(slipping()).write_csv("new.csv")
    audit = json.loads(run("audit m.sfc new.csv --label label --json", 3).out)
    (limit,) = audit["limits"]
    assert limit["failed"]
    assert limit["rows"] == NEW["label"].sum()
    assert not audit["failures"]
    assert "is broken" in run("audit m.sfc new.csv --label label", 3).out


def test_the_monitor_raises_an_alarm_on_the_limit_alone(tmp_path):
    cert = on_risk()
    watch = sf.monitor(cert, NEW["risk"], NEW["label"])
    assert not watch.alarm
    watch.save(tmp_path / "watch.json")
    watch = sf.monitor(cert, slipping()["risk"], NEW["label"], since=tmp_path / "watch.json")
    assert [(alarm.kind, alarm.name) for alarm in watch.alarms] == [("misses", "1")]
    assert "limit on misses of '1'" in watch.summary

    page = sf.report(cert, slipping()["risk"], NEW["label"], monitor=watch).html
    assert "Do not rely" in page
    assert "Limit on misses, as an average: at most 20%" in page


def test_rows_at_the_limit_in_large_units_raise_no_false_alarm(rng):
    cert = on_risk()

    def alarms():
        risk = np.repeat(np.where(rng.random(60) < LIMIT, 0.01, 0.5), 20)
        # Enough of the other class for the floors to hold.
        risk = np.append(risk + rng.normal(0, 1e-6, len(risk)), np.full(200, 0.01))
        label = np.arange(1400) < 1200
        unit = np.where(label, np.arange(1400) // 20, np.arange(1400))
        rows = {"y": label.astype(int), "unit": unit, "alpha": DELTA}
        return sf.audit(cert, risk, **rows).limits[0].failed, sf.monitor(cert, risk, **rows).alarm

    for count in np.sum([alarms() for _ in range(RUNS)], axis=0):
        assert holds(count, RUNS, DELTA)


def test_without_true_labels_the_checks_say_that_the_limit_is_untested(rng):
    rows = drawn(rng, 500)
    for check in (sf.audit, sf.monitor):
        result = check(on_risk(), rows["risk"], correct=rows["label"] == 0)
        assert any("limit on misses was not tested" in text for text in result.warnings)


def test_rows_that_were_labelled_for_their_score_prove_no_limit(run):
    rows = table(FIT)
    flags = f"--label label --max-miss 1={LIMIT} --target 0.6 --drop-unlabeled -o m.sfc"
    at_random = pl.int_range(pl.len()) % 4 == 0
    for name, checked in {
        "risky": at_random | (pl.col("risk") > 0.3),
        "flagged": at_random | (pl.col("said") == 1),
        "random": at_random,
    }.items():
        rows.with_columns(pl.when(checked).then("label").alias("label")).write_csv(f"{name}.csv")

    risky = pl.read_csv("risky.csv").drop_nulls()
    assert missed(on_risk(risky).decide(NEW["risk"])) > LIMIT
    assert "random sample" in run(f"fit risky.csv --risk risk {flags}", 2).err
    assert "random sample" in run(f"fit flagged.csv --score score --prediction said {flags}", 2).err
    run(f"fit random.csv --risk risk {flags}")
    run(f"fit random.csv --score score --prediction said {flags}")

    # Nor can they test one.
    risky = pl.read_csv("risky.csv")
    risky.with_columns(ok=pl.col("said") == pl.col("label")).write_csv("risky.csv")
    assert "random sample" in run("audit m.sfc risky.csv --drop-unlabeled", 2).err
    assert "not tested" in run("audit m.sfc risky.csv --drop-unlabeled --correct ok").err


@pytest.mark.parametrize("check", [sf.audit, sf.monitor])
def test_accepted_rows_alone_cannot_test_the_limit(check):
    cert = on_risk()
    accepted = cert.accept(NEW["risk"])
    risk = NEW["risk"][accepted]
    label = NEW["label"][accepted]
    with pytest.raises(sf.InputError, match="cannot test the limit on misses"):
        check(cert, risk, label)
    result = check(cert, risk, correct=cert.decide(risk)["prediction"].to_numpy() == label)
    assert result.passed if check is sf.audit else not result.alarm
