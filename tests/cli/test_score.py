"""`surefloor score`."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

import surefloor as sf
from tests.cli.conftest import CLASSES, FIT, floors


def test_a_prediction_column_that_is_there_is_the_one_judged(run, tables):
    run("fit fit.csv --label label --proba p_ -o m.sfc")
    tables[1].with_columns(prediction=pl.lit("bee")).write_csv("new.csv")
    assert "column 'prediction' as --prediction" in run("score m.sfc new.csv -o out.csv").err
    assert not floors()[(tables[1]["prediction"] != "bee").to_numpy()].any()


def test_the_model_id_must_match(run, tables):
    run(f"{FIT} --model-id v1")
    run("score m.sfc new.csv -o out.csv --model-id v1")
    assert "is for 'v1'" in run("score m.sfc new.csv -o out.csv --model-id v2", 2).err
    assert "is for 'v1'" in run("audit m.sfc new.csv --model-id v2", 2).err


def test_no_target_until_scoring(run, tables):
    run(f"{FIT} --target none")
    assert "--target" in run("score m.sfc new.csv -o out.csv", 2).err
    run("score m.sfc new.csv -o out.csv --target 90%")
    assert np.array_equal(pl.read_csv("out.csv")["decision"] == "accept", floors() >= 0.9)


def test_bad_cells_stop_a_fit_but_not_scoring(run, tables):
    run(FIT)
    Path("fit.csv").write_text("label,prediction,score\nant,ant,0.9999\nant,ant,oops\nant,ant,99\n")
    assert all(part in run(FIT, 2).err for part in ("line 3", "'score'", "oops"))
    printed = run("score m.sfc fit.csv -o -")
    assert [line.split(",")[-1] for line in printed.out.splitlines()[1:]] == [
        "",
        "bad value",
        "out of range",
    ]
    assert "line 3 of fit.csv" in printed.err
    assert run("score m.sfc fit.csv -o - --allow-out-of-range").out.endswith("accept,\n")


def test_existing_columns_are_never_overwritten_silently(run, tables):
    run(FIT)
    run("score m.sfc new.csv -o out.csv")
    assert "--replace-columns" in run("score m.sfc out.csv -o again.csv", 2).err
    run("score m.sfc out.csv -o again.csv --replace-columns")
    assert Path("again.csv").read_bytes() == Path("out.csv").read_bytes()
    run("score m.sfc out.csv -o again.csv --prefix new_")
    assert pl.read_csv("again.csv").columns[-4:] == [
        "reason",
        "new_floor",
        "new_decision",
        "new_reason",
    ]


def test_a_pipe_in_and_out_loads_no_heavy_library(run, tables):
    run(FIT)
    program = (
        "import sys; from surefloor.cli import main; main(['--help']);"
        "main(['score', 'm.sfc', '-', '-o', '-']);"
        "print([m for m in ('sklearn', 'numba', 'scipy', 'matplotlib') if m in sys.modules])"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], input=b"score\n0.9999\n", capture_output=True, check=True
    )
    header, row, loaded = done.stdout.decode().splitlines()[-3:]
    assert (header, row.split(",")[2], loaded) == ("score,floor,decision,reason", "accept", "[]")


def test_classes_from_column_names_are_sorted_and_a_list_may_give_its_own_order(run, tables):
    fit, new = (table.drop("prediction") for table in tables)
    fit[fit.columns[::-1]].write_csv("fit.csv")
    run("fit fit.csv --label label --proba p_ -o m.sfc")
    for order, flags in ((CLASSES, ""), (["cat", "ant", "bee"], "--classes cat,ant,bee")):
        new.select(p=pl.concat_list(f"p_{name}" for name in order)).write_parquet("new.parquet")
        run(f"score m.sfc new.parquet --proba p {flags} -o out.parquet")
        assert pl.read_parquet("out.parquet")["prediction"].equals(tables[1]["prediction"])
    assert "each of" in run("score m.sfc new.parquet --proba p --classes a,b,c -o -", 2).err


def test_a_column_is_never_guessed_into_a_second_role(run, tables):
    tables[0].select(prediction="p_ant", truth=pl.col("label") == "ant").write_csv("fit.csv")
    run("fit fit.csv --label truth --risk prediction -o m.sfc")
    assert "--prefix" in run("score m.sfc fit.csv -o out.csv", 2).err
    run("score m.sfc fit.csv -o out.csv --prefix sf_")
    assert "accept" in pl.read_csv("out.csv")["sf_decision"]
    pl.read_csv("fit.csv").rename({"truth": "label"}).write_csv("new.csv")
    assert "have no labels" in run("audit m.sfc new.csv").out


def test_dates_as_groups_match_across_formats(run, tables):
    table = tables[0].with_columns(site=pl.datetime(2024, 1, pl.col("site")))
    table.write_parquet("fit.parquet")
    table.write_csv("new.csv")
    run(f"{FIT.replace('.csv', '.parquet')} --by site")
    run("score m.sfc new.csv -o out.csv")
    for days in (table["site"], table["site"].to_list(), table["site"].dt.date()):
        assert np.array_equal(floors(), sf.load("m.sfc").floor(table["score"], by=days))
    assert floors().mean() > 0.5
    assert "no row is in a group of the fit" in run("score m.sfc fit.csv -o out.csv").err
