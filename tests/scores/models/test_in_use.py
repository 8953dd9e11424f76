"""A cascade in the audit, the monitor, the report, the exports and the commands."""

import json
import shutil
from functools import cache
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sqlglot
from polars.testing import assert_frame_equal

import surefloor as sf
import surefloor.distributed
from tests.export.engines import ENGINES
from tests.export.test_json import in_node, needs_node
from tests.released.test_cascades import SAVED
from tests.scores.models.test_models import MODELS, scores, three_models
from tests.validity import holds

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")

NEW = three_models(1)
FLAGS = "--model small=small,small_ok --model large=large,large_ok --cascade --target 0.9"


@cache
def chain():
    return sf.cascade(MODELS, target=0.9).certificate


def verdicts(models):
    return {name: right for name, (_, right) in models.items()}


def spoiled(name, rng):
    """With 15% of one model's accepted rows made wrong, and no verdict that is not needed."""
    decided = chain().decide(scores(NEW))
    accepted = (decided["decision"] == "accept").to_numpy()
    wrong = accepted & (decided["model"] == name).to_numpy() & (rng.random(len(decided)) < 0.15)
    return {
        model: np.where(decided["model"] == model, right & ~wrong, None)
        for model, right in verdicts(NEW).items()
    }


@pytest.mark.parametrize("name", ["medium", "large"])
def test_a_later_stage_that_falls_short_fails_the_audit_and_raises_the_alarm(name, rng):
    correct = spoiled(name, rng)
    audit = sf.audit(chain(), scores(NEW), correct=correct)
    assert audit.verdict == "failed"
    assert {check.model for check in audit.failures} - {""} == {name}
    assert f"model {name!r}" in audit.brief()
    watch = sf.monitor(chain(), scores(NEW), correct=correct)
    assert ("model", name) in [(alarm.kind, alarm.name) for alarm in watch.alarms]
    assert "Do not rely" in sf.report(chain(), scores(NEW), correct=correct, monitor=watch).html


def test_good_rows_pass_and_those_of_the_fit_cannot():
    audit = sf.audit(chain(), scores(NEW), verdicts(NEW))
    assert audit.passed
    assert audit.accepted_share == chain().accept(scores(NEW)).mean()
    assert {check.model for check in audit.checks} == {"", *MODELS}
    assert sf.audit(chain(), scores(MODELS), correct=verdicts(MODELS)).same_rows
    first_only = sf.audit(chain(), {"small": NEW["small"][0]}, verdicts(NEW))
    assert first_only.verdict == "too few rows"
    assert "none tests the model 'medium'" in first_only.summary
    with pytest.raises(sf.InputError, match="model 'medium': it decides row"):
        sf.audit(chain(), scores(NEW), correct={"small": NEW["small"][1]})
    with pytest.raises(sf.InputError, match="need predictions="):
        sf.audit(chain(), scores(NEW), NEW["small"][1])


def test_the_stages_share_the_audits_false_alarms(rng):
    new = scores(NEW)
    floor = chain().floor(new)
    runs = (dict.fromkeys(new, rng.random(len(floor)) < floor) for _ in range(42))
    failed = sum(bool(sf.audit(chain(), new, correct=ok, alpha=0.3).failures) for ok in runs)
    assert holds(failed, 42, 0.3)


def test_a_row_that_waits_for_a_model_is_counted_once_it_is_decided():
    ids = np.arange(3000)
    first = {"small": NEW["small"][0]}
    with pytest.warns(sf.SurefloorWarning, match="still need a later model"):
        watch = sf.monitor(chain(), first, correct=verdicts(NEW), ids=ids)
    assert watch.rows == chain().accept(first).sum()
    watch = sf.monitor(chain(), scores(NEW), correct=verdicts(NEW), ids=ids, since=watch)
    assert watch.rows == chain().accept(scores(NEW)).sum()
    assert not watch.alarm


@cache
def with_groups_and_classes():
    """Its first model has a weak class, and its second proves two classes."""
    rng = np.random.default_rng(0)
    score, right = MODELS["small"]
    says = rng.choice(["a", "b", "weak"], len(score), p=[0.5, 0.45, 0.05])
    small = score, right & ((says != "weak") | (rng.random(len(score)) < 0.3)), says
    medium = *MODELS["medium"], rng.choice(["a", "b"], len(score))
    by = rng.choice(["north", "south"], len(score))
    models = {"small": small, "it's": medium, "large": MODELS["large"]}
    return sf.cascade(models, by=by, target=0.8).certificate


@pytest.mark.parametrize("engine", ENGINES)
def test_the_query_decides_as_the_certificate_does(engine, rng):
    cascade = with_groups_and_classes()

    def column(*odd):
        return rng.choice(np.array(odd, dtype=object), 3000).tolist()

    new = {
        name: [score if rng.random() < 0.8 else odd for score, odd in zip(usual, odds, strict=True)]
        for name, usual in zip(cascade.models, scores(MODELS).values(), strict=True)
        for odds in [column(None, -5.0, np.inf, 0.0)]
    }
    predictions = {name: column("a", "a", "b", "weak", "other", None) for name in new}
    del predictions["large"]
    by = column("north", "south", "south", "east", None)
    expected = cascade.decide(new, predictions=predictions, by=by).drop("prediction")
    assert {"next model", "weak class", "out of range", ""} <= set(expected["reason"])

    table = {f"{name}_score": score for name, score in new.items()}
    table |= {f"{name}_prediction": says for name, says in predictions.items()}
    rows = pl.DataFrame(table | {"site": by})
    found = ENGINES[engine](sf.export(cascade, dialect=engine, columns={"by": "site"}), rows)
    assert found.columns == ["n", *rows.columns, *expected.columns]
    assert_frame_equal(found[expected.columns], expected)


def test_the_query_parses_in_the_other_dialects_and_takes_no_other_target():
    for dialect in ("postgres", "spark", "bigquery", "snowflake"):
        sqlglot.parse_one(sf.export(chain(), dialect=dialect), dialect=dialect)
    with pytest.raises(sf.InputError, match="only at its own target"):
        sf.export(chain(), target=0.8)
    with pytest.raises(sf.InputError, match="this cascade reads"):
        sf.export(chain(), columns={"score": "mine"})


@needs_node
@pytest.mark.parametrize("cascade", [chain, with_groups_and_classes])
def test_the_javascript_example_passes_the_vectors(cascade, tmp_path):
    steps = json.loads(sf.export(cascade(), to="json"))
    accepting = {test["model"] for test in steps["tests"] if test["decision"] == "accept"}
    assert accepting == set(cascade().models)
    result = in_node(steps, tmp_path)
    assert result.returncode == 0, result.stderr


def as_log(models):
    """The second model ran only below an old threshold."""
    columns = {name: models[name][0] for name in ("small", "large")}
    columns |= {f"{name}_ok": models[name][1] for name in ("small", "large")}
    ran = pl.when(pl.col("small") < 0.99)
    return pl.DataFrame(columns).with_columns(ran.then("large"), ran.then("large_ok"))


def test_every_command_takes_the_one_file(run):
    as_log(MODELS).write_csv("log.csv")
    new = as_log(NEW)
    new.write_csv("new.csv")
    assert "floor 0" not in run(f"compare log.csv {FLAGS} -o chain.sfc").err
    expected = sf.load("chain.sfc").decide(new["small", "large"].to_dict())
    assert "'small' passes a row on to 'large'" in run("show chain.sfc --verbose").out
    thresholds = json.loads(run("show chain.sfc --json").out)["thresholds"]
    assert [threshold["model"] for threshold in thresholds] == ["small", "large"]

    run("score chain.sfc new.csv -o decided.csv")
    assert_frame_equal(pl.read_csv("decided.csv")[expected.columns].fill_null(""), expected)
    new.rename({"large": "big"}).write_csv("renamed.csv")
    assert "next model" in run("score chain.sfc renamed.csv -o first.csv").err
    run("score chain.sfc renamed.csv -o second.csv --score large=big")
    assert pl.read_csv("second.csv")["model", "floor"].equals(expected["model", "floor"])
    assert "names a model" in run("score chain.sfc new.csv -o x.csv --score small", 2).err
    assert "its own target" in run("score chain.sfc new.csv -o x.csv --target 0.8", 2).err
    new.with_columns(pl.col("large") ** 0.02).write_csv("shifted.csv")
    assert "'large'" in run("score chain.sfc shifted.csv -o x.csv", 3).err

    # A few rows that the second model has scored are no shift, however many still wait.
    new.with_columns(pl.when(pl.int_range(pl.len()) < 900).then("large")).write_csv("some.csv")
    run("score chain.sfc some.csv -o x.csv")

    run("audit chain.sfc new.csv")
    run("audit chain.sfc log.csv", 4)
    run("monitor chain.sfc new.csv --state state.json")
    run("report chain.sfc new.csv --monitor state.json -o page.html")
    assert "Who decides" in Path("page.html").read_text()
    assert '"large"' in run("export chain.sfc --to sql").out

    # The first stage's output is no longer a way to count rows that it did not decide.
    decided = pl.read_csv("decided.csv")
    turned = (pl.col("model") == "large") & (pl.int_range(pl.len()) % 7 == 0)
    decided.with_columns(pl.col("large_ok") & ~turned).write_csv("worse.csv")
    assert "model 'large'" in run("audit chain.sfc worse.csv", 3).out
    decided.with_columns(pl.when(~turned).then("large_ok")).write_csv("gaps.csv")
    assert "there is no label" in run("audit chain.sfc gaps.csv", 2).err
    run("audit chain.sfc gaps.csv --drop-unlabeled")


def test_the_commands_judge_each_models_prediction_by_one_label(run, rng):
    for path, models in (("log.csv", MODELS), ("new.csv", NEW)):
        truth = pl.Series("y", rng.random(3000) < 0.5)
        says = (pl.col(f"{name}_ok") == truth for name in ("small", "large"))
        as_log(models).with_columns(truth, *says).cast({pl.Boolean: pl.Int8}).write_csv(path)
    run(f"compare log.csv {FLAGS} --label y -o chain.sfc")
    assert "its predicted class" in sf.load("chain.sfc").guarantee.given
    run("score chain.sfc new.csv -o decided.csv")
    accepted = pl.read_csv("decided.csv").filter(decision="accept")
    audit = json.loads(run("audit chain.sfc new.csv --json").out)
    assert audit["accepted_accuracy"] == (accepted["prediction"] == accepted["y"]).mean() > 0.9
    run("report chain.sfc new.csv -o page.html")


def test_a_released_stage_refuses_rows_that_it_cannot_show_were_passed_on(run):
    shutil.copytree(SAVED, ".", dirs_exist_ok=True)
    columns = dict(sf.load("stages/medium.sfc")._fit.header.columns)
    for name in ("new", "after-small"):
        labelled = pl.read_csv(f"{name}.csv").with_columns(pl.lit(1).alias(columns["correct"][0]))
        labelled.write_csv(f"{name}.csv")
    for command in ("score -o x.csv", "audit", "monitor --state s.json", "report -o x.html"):
        error = run(f"{command} stages/medium.sfc new.csv", 2).err
        assert "does not show which those are" in error
    assert "its own target" in run("score stages/small.sfc new.csv -o x.csv --target 0.8", 2).err

    run("monitor stages/medium.sfc after-small.csv --state s.json")
    passed_on = (pl.read_csv("after-small.csv")["reason"] == "low floor").sum()
    assert json.loads(Path("s.json").read_text())["batches"][0]["rows"] == passed_on
    assert "Only for rows that earlier models" in sf.report(sf.load("stages/large.sfc")).html


def test_dask_decides_as_the_certificate_does():
    frame = pd.DataFrame(scores(NEW)).iloc[100:400]
    frame.loc[::3, "large"] = np.nan
    frame["said"] = "yes"
    lazy = dd.from_pandas(frame, 3)
    for names in (["large", "small"], ["small"]):
        for predicted in ([], ["small"]):
            here = chain().decide(
                {name: frame[name] for name in names},
                predictions=dict.fromkeys(predicted, frame["said"]),
            )
            there = sf.distributed.decide(
                chain(),
                {name: lazy[name] for name in names},
                predictions=dict.fromkeys(predicted, lazy["said"]),
            ).compute(scheduler="sync")
            assert there.to_dict("list") == here.to_dict(as_series=False)
            assert there.index.equals(frame.index)

    arrays = {name: da.from_array(score, 1000) for name, score in scores(NEW).items()}
    floors = sf.distributed.floor(chain(), arrays).compute(scheduler="sync")
    assert np.array_equal(floors, chain().floor(scores(NEW)))
    with pytest.raises(sf.InputError, match="a dict by model"):
        sf.distributed.accept(chain(), arrays["small"])


def test_a_log_needs_the_first_models_verdicts_on_the_rows_that_it_passed_on(run):
    passed_on = pl.col("small") < pl.col("small").median()
    right = {f"{name}_ok": right for name, right in verdicts(MODELS).items()}
    pl.DataFrame(scores(MODELS) | right).with_columns(
        large=pl.when(passed_on).then("large"), small_ok=pl.when(~passed_on).then("small_ok")
    ).write_csv("log.csv")
    error = run(f"compare log.csv {FLAGS} --drop-unlabeled -o chain.sfc", 2).err
    assert "leaves no row that 'large' scored" in error
