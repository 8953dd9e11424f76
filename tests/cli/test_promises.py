"""The flags that say what the rows are and what to prove give the floors of the Python calls."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import surefloor as sf

_rng = np.random.default_rng(0)
_score, _other = _rng.random((2, 1500))
_right, _pred = _rng.random(1500) < 0.3 + 0.5 * _score + 0.3 * _other, _rng.integers(0, 2, 1500)
ROWS = pl.DataFrame(
    {
        "s": _score,
        "t": _other,
        "ok": _right,
        "c": _pred,
        "label": np.where(_right, _pred, 1 - _pred),
        "sex": _rng.choice(["f", "m"], 1500),
        "site": _rng.integers(1, 3, 1500),
        "patient": _rng.integers(0, 900, 1500),
    }
)
GROUPS = ROWS["sex", "site"]
FIT = "fit a.csv --target 0.6 -o m.sfc"


def floors(run, flags=""):
    run(f"score m.sfc a.csv -o out.parquet {flags}")
    return pl.read_parquet("out.parquet")["floor"].to_numpy()


@pytest.fixture(autouse=True)
def table(run):
    ROWS.write_csv("a.csv")


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("--meaning 'a judge agrees'", {"meaning": "a judge agrees"}),
        ("--unit patient", {"unit": ROWS["patient"]}),
        ("--shape unimodal", {"shape": "unimodal"}),
        ("--by sex --by site", {"by": GROUPS}),
        ("--by sex --by site --combine additive", {"by": GROUPS, "combine": "additive"}),
    ],
)
def test_a_column_of_verdicts(run, flags, settings):
    printed = run(f"{FIT} --score s --correct ok {flags}").out
    cert = sf.certify_scores(_score, _right, target=0.6, **settings)
    assert str(cert.guarantee) in printed
    assert (found := floors(run)).max() > 0.6
    assert np.array_equal(found, cert.floor(_score, by=settings.get("by")))


def test_sampled(run):
    run(f"{FIT} --score s --correct ok --prediction c --per-class --sampled 0=0.9")
    settings = {"predictions": _pred, "per_class": True, "sampled": {0: 0.9}}
    cert = sf.certify_scores(_score, _right, target=0.6, **settings)
    assert np.array_equal(floors(run), cert.floor(_score, predictions=_pred))
    assert "sampled by true label" in run("audit m.sfc a.csv --sampled 0=0.9", 4).out


def test_several_scores_and_groups_go_by_name_in_any_order(run):
    assert "Weights" in run(f"{FIT} --correct ok --score s --score t --by sex --by site").out
    cert = sf.certify_scores(ROWS["s", "t"], _right, by=GROUPS, target=0.6)
    expected = cert.floor(ROWS["s", "t"], by=GROUPS)
    assert np.array_equal(floors(run), expected)
    assert np.array_equal(floors(run, "--score t --score s --by site --by sex"), expected)


def test_logistic(run):
    run(f"{FIT} --label ok --features s,t --logistic --unit patient")
    cert = sf.certify(ROWS["s", "t"], _right, sf.Logistic(), unit=ROWS["patient"], target=0.6)
    assert np.array_equal(floors(run), cert.floor(ROWS["s", "t"]))


def test_an_audit_asks_for_the_verdicts_and_never_guesses_labels(run):
    run(
        f"{FIT} --score s --correct ok --prediction c --meaning 'in the top 3' --unit patient "
        "--no-per-class"
    )
    ROWS[1:].rename({"ok": "judged"}).write_csv("b.csv")
    for flags in ("", "--label label"):
        assert "'in the top 3'" in run(f"audit m.sfc b.csv {flags}", 2).err
    result = json.loads(run("audit m.sfc b.csv --correct judged --by sex --by site --json").out)
    assert result["passed"]
    assert "One row of each unit" in result["as_taken"]
    assert "sex=f, site=1" in [check["name"] for check in result["checks"]]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--score s --correct site", "must be true or false"),
        ("--score ok --correct ok", "also given as --score"),
        ("--score s --correct ok --label label", "either --label or --correct"),
        ("--score s --score s --correct ok", "twice"),
        ("--score s --prediction c --label label --meaning x", "--meaning describes"),
        ("--score s --prediction c --label label --sampled 7=0.5", "7"),
        ("--score s --correct ok --prediction c --sampled 7=0.5", "7"),
    ],
)
def test_mistakes(run, flags, message):
    assert message in run(f"{FIT} {flags}", 2).err


def test_a_plan_with_a_budget(run):
    plan = "plan a.csv --score s --correct ok --target 0.6"
    assert "777" in run(f"{plan} --budget 777").out


def test_formulas_are_escaped_by_default(run):
    run(f"{FIT} --score s --correct ok")
    pl.DataFrame({"s": [0.5], "note": ["=1+1"]}).write_csv("b.csv")
    assert ",'=1+1," in run("score m.sfc b.csv -o -").out
    assert ",=1+1," in run("score m.sfc b.csv -o - --no-escape-formulas").out


def test_dropped_rows_are_named_in_the_guarantee_wherever_it_is_shown(run):
    rows = [f"0.9,{'' if row % 4 == 0 else 1}" for row in range(400)]
    Path("approved.csv").write_text("\n".join(["score,ok", *rows]))
    run("fit approved.csv --score score --correct ok --drop-unlabeled -o m.sfc")
    run("report m.sfc -o page.html")
    for text in (run("show m.sfc").out, Path("page.html").read_text()):
        assert "(100 rows had none)" in " ".join(text.split())
