"""`surefloor monitor`."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from surefloor.cli.monitor import monitor
from tests.cli.conftest import FIT

WATCH = "monitor m.sfc week.csv --state watch.json"


def test_weeks_add_up_to_an_alarm_that_stays(run, tables):
    _, new = tables
    run(f"{FIT} --by site --target 0.9")
    new[:1000].write_csv("week.csv")
    first = run(f"{WATCH} --id id --alpha 0.01 --date 2026-03-01")
    assert "batch 1 (week.csv, 2026-03-01)" in first.out
    assert first.out.startswith("No alarm after 1 batch")
    assert "started a new monitor" in first.err
    before = Path("watch.json").read_bytes()
    assert "nothing was counted" in run(f"{WATCH} --id id", 4).err
    assert "alpha=0.01" in run(f"{WATCH} --alpha 0.05", 2).err
    assert "'nope'" in run(f"{WATCH} --id nope", 2).err
    assert Path("watch.json").read_bytes() == before

    wrong = (pl.col("site") == 2) & pl.col("id").str.contains("^01..[05]$")
    label = pl.when(wrong).then(pl.col("label").shift(1)).otherwise("label")
    new[:2000].with_columns(label=label).write_csv("week.csv")
    printed = run(f"{WATCH} --id id", 3).out
    assert "group '2'" in printed
    assert "began about batch 2 (week.csv" in printed
    assert "seen before: 1,000" in printed

    new[2000:].drop("label").write_csv("week.csv")
    result = json.loads(run(f"{WATCH} --json", 3).out)
    assert (result["alarm"], result["batches"], result["alpha"]) == (True, 3, 0.01)
    assert {alarm["name"] for alarm in result["alarms"]} - {"all"} == {"2"}
    assert 0 < result["shift"] < 0.1


def test_the_state_is_never_an_input(run, tables):
    run(FIT)
    assert "would change the input" in run("monitor m.sfc new.csv --state m.sfc", 2).err
    assert "not a monitor's file" in run("monitor m.sfc new.csv --state fit.csv", 2).err


def test_runs_at_once_each_add_their_batch(run, tables):
    run(FIT)
    for week in range(4):
        tables[1][week::4].write_csv(f"{week}.csv")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda week: monitor("m.sfc", f"{week}.csv", state="w.json"), range(4)))
    batches = json.loads(Path("w.json").read_text())["batches"]
    assert sorted(batch["source"] for batch in batches) == [f"{week}.csv" for week in range(4)]


def test_labels_may_come_in_a_second_table(run, tables):
    run(f"{FIT} --target 0.9")
    tables[1].drop("label").write_csv("week.csv")
    tables[1].select("id", "label").reverse().write_csv("labels.csv")
    joined = json.loads(run(f"{WATCH} --labels labels.csv --id id --json").out)
    assert joined == json.loads(run("monitor m.sfc new.csv --state other.json --json --id id").out)
    assert joined["rows"] > 0
    assert "nothing was counted" in run(f"{WATCH} --labels labels.csv --id id", 4).err


def test_a_batch_given_again_without_ids_exits_4_and_dropping_rows_gets_a_warning(run, tables):
    run(f"{FIT} --target 0.9")
    tables[1].write_csv("week.csv")
    assert "not known yet" in run(f"{WATCH} --drop-unlabeled").err
    assert run(WATCH, 4).out.startswith("This batch was not counted")
