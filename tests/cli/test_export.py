"""`surefloor export`, and what it refuses."""

import json
from pathlib import Path

import duckdb
import polars as pl
import pytest

import surefloor as sf
from tests.cli.conftest import FIT
from tests.released.kinds import FOLDER

STEPS = {"scores", "outputs", "risk", "unimodal-units", "sampled", "additive", "several-scores"}


@pytest.mark.parametrize(
    "flags",
    [
        "--score score --prediction prediction --by site --per-class",
        "--proba p_cat,p_ant,p_bee --by site",
        "--proba p_ --prediction prediction --per-class",
        "--logits z_",
        "--score score --score p_ant --prediction prediction",
        "--score score --prediction prediction --by site --recode site:1=2,2=1",
        "--risk p_ant --positive ant",
        "--risk p_ant --positive ant --prediction prediction",
    ],
)
def test_the_query_gives_what_score_gives(run, tables, flags):
    fit, new = tables
    if "--risk" in flags:
        fit, new = (
            t.with_columns(pl.col("label", "prediction").replace("cat", "bee")) for t in tables
        )
    if "--prediction" not in flags:
        new = new.drop("prediction")
    fit.write_csv("fit.csv")
    new.write_parquet("new.parquet")
    run(f"fit fit.csv --label label {flags} --target 0.8 -o m.sfc")
    run("score m.sfc new.parquet -o out.parquet")
    sql = run("export m.sfc --to sql --table new.parquet").out
    with duckdb.connect() as db:
        assert db.sql(sql).pl().sort("id").equals(pl.read_parquet("out.parquet"))


def test_it_writes_files_and_renames_columns(run, tables):
    run(f"{FIT} --model-id v7")
    run("export m.sfc --to json --column score=a=b -o steps.json")
    steps = json.loads(Path("steps.json").read_text())
    assert (steps["score"], steps["model_id"]) == ("a=b", "v7")
    run("export m.sfc --to sql --dialect postgres -o m.sql")
    assert Path("m.sql").read_text() == sf.export(sf.load("m.sfc"), dialect="postgres")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--to xml", "'sql' or 'json'"),
        ("--to sql --dialect oracle", "snowflake"),
        ("--to json --table t", "leave them out"),
        ("--to sql --column conf=score", "reads 'score'"),
        ("--to sql --column conf", "two names"),
        ("--to sql -o m.sfc", "would change the input"),
    ],
)
def test_a_mistake_is_named(run, flags, words):
    sf.certify_scores([0.9] * 100, [True] * 100).save("m.sfc")
    assert words in run(f"export m.sfc {flags}", 2).err


@pytest.mark.parametrize("path", sorted(FOLDER.glob("v*/*.sfc")), ids=lambda p: p.stem)
def test_every_saved_kind_exports_or_is_refused_with_a_remedy(run, path):
    families = ("sequential", "additive", "segments", "cascade", "guarded", "limited")
    steps = path.stem in STEPS or path.stem.startswith(families)
    printed = run(f"export {path} --to json --target 0.8", 0 if steps else 2)
    assert json.loads(printed.out)["tests"] if steps else "surefloor score" in printed.err
