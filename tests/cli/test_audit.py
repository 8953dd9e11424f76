"""`surefloor audit`."""

import json

import polars as pl
import pytest

import surefloor as sf
from tests.cli.conftest import FIT


def test_audit_exit_statuses(run, tables):
    _, new = tables
    run(f"{FIT} --by site")
    assert run("audit m.sfc new.csv").out.startswith("Passed")
    assert "used for the fit" in run("audit m.sfc fit.csv", 4).err
    new.drop("label").write_csv("unlabelled.csv")
    assert json.loads(run("audit m.sfc unlabelled.csv --json").out)["verdict"] == "no labels"
    new.head(10).write_csv("few.csv")
    assert "Too few rows" in run("audit m.sfc few.csv", 4).out
    wrong = (pl.col("site") == 2) & pl.col("id").str.contains("[05]$")
    new.with_columns(
        label=pl.when(wrong).then(pl.lit("dog")).otherwise("label"), day=pl.col("id").str.tail(1)
    ).write_csv("new.csv")
    assert "group '2'" in run("audit m.sfc new.csv", 3).out
    result = json.loads(run("audit m.sfc new.csv --by day --json", 3).out)
    assert {check["name"] for check in result["failures"] if check["kind"] == "slice"} == {"0", "5"}
    assert "refitting" in result["summary"]
    assert result["segments"][0]["verdict"] == "short"
    brief, whole = (run(f"audit m.sfc new.csv --by day {v}", 3).out for v in ("", "--verbose"))
    assert "day is 0" in brief
    assert result["guarantee"]["text"] in whole
    assert result["guarantee"]["text"] not in brief


def test_true_labels_with_no_predictions_are_warned_of(run, rng):
    score, label = rng.random(2000), rng.integers(2, size=2000)
    pl.DataFrame({"s": score, "y": label, "p": label}).write_csv("rows.csv")
    run("fit rows.csv --score s --label y --prediction p --no-per-class --target 0.9 -o m.sfc")
    cert, fresh = sf.load("m.sfc"), rng.permutation(score)[1:]
    with pytest.warns(sf.SurefloorWarning, match="pass predictions= too"):
        sf.audit(cert, fresh, label[1:])
    audit = sf.audit(cert, fresh, label[1:], predictions=label[1:])
    assert audit.passed
    assert "89.9%" not in audit.brief()
