"""The certificates that `compare` saved in earlier releases decide as they did."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import surefloor as sf

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")

SAVED = Path(__file__).parent / "cascades" / "v3"
STAGES = ("small", "medium", "large")


def assert_as_released(found, name):
    """`found` has the rows, floors, decisions and reasons that the release wrote."""
    expected = pl.read_csv(SAVED / f"after-{name}.csv")
    columns = ["id", "floor", "decision", "reason"]
    assert_frame_equal(found[columns].fill_null(""), expected[columns].fill_null(""))


@pytest.mark.parametrize("saved_again", [False, True])
def test_each_stage_scores_only_the_rows_that_the_one_before_passed_on(saved_again, run):
    shutil.copytree(SAVED / "stages", "stages")
    shutil.copy(SAVED / "new.csv", "new.csv")
    table = "new.csv"
    for stage in STAGES:
        certificate = f"stages/{stage}.sfc"
        if saved_again:
            sf.load(certificate).save(certificate)
        run(f"score {certificate} {table} -o after-{stage}.csv")
        table = f"after-{stage}.csv"
        assert_as_released(pl.read_csv(table), stage)


def test_a_later_stage_takes_the_table_that_the_release_wrote(run):
    shutil.copytree(SAVED, ".", dirs_exist_ok=True)
    run("score stages/large.sfc after-medium.csv -o scored.csv")
    assert_as_released(pl.read_csv("scored.csv"), "large")


def test_the_stages_chain_in_python():
    waiting = pl.read_csv(SAVED / "new.csv")
    for stage in STAGES:
        decided = sf.load(SAVED / "stages" / f"{stage}.sfc").decide(waiting[f"{stage}_score"])
        assert_as_released(decided.with_columns(waiting["id"]), stage)
        waiting = waiting.filter(decided["reason"] == "low floor")


def test_a_later_stage_still_names_the_stages_before_it():
    given = sf.load(SAVED / "stages" / "large.sfc").guarantee.given
    assert "'small' and 'medium' passed the row on" in given


def test_a_compared_model_scores_every_row_even_after_another_model(run):
    shutil.copytree(SAVED, ".", dirs_exist_ok=True)
    run("score compared.sfc after-small.csv -o scored.csv --replace-columns")
    assert_as_released(pl.read_csv("scored.csv"), "compared")
