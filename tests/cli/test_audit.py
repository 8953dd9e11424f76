"""`surefloor audit`."""

import json

import polars as pl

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


def test_verdicts_are_refused_as_true_labels(run, rng):
    said = rng.integers(5, size=2000)
    pl.DataFrame({"s": rng.random(2000), "p": said, "ok": True}).write_csv("rows.csv")
    run("fit rows.csv --score s --correct ok --prediction p -o m.sfc")
    for command in ("audit m.sfc rows.csv", "monitor m.sfc rows.csv --state w.json"):
        assert "(--correct)" in run(f"{command} --label ok", 2).err
