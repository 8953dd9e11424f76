"""However a column is saved, the commands and Python decide alike, and SQL is never higher."""

import contextlib
import tempfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefloor as sf
from surefloor.cli import main
from tests.export.engines import ENGINES
from tests.scores.segments.saved import STRAYS, WAYS, saved_table

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.SurefloorWarning")


def check(way, suffix, old_strays, new_strays):
    rng = np.random.default_rng(0)
    old, _ = saved_table(rng, way, old_strays)
    new, level = saved_table(rng, way, new_strays)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, rows in (("old", old), ("new", new)):
            getattr(rows, f"write_{suffix}")(f"{name}.{suffix}")
        flags = "--score score --correct ok --context cell --target 0.8"
        assert main(f"fit old.{suffix} {flags} -o m.sfc".split()) == 0
        assert main(f"score m.sfc new.{suffix} -o out.parquet".split()) == 0
        by_command = pl.read_parquet("out.parquet").select("floor", "decision", "reason")
        fitted = sf.load("m.sfc")

    in_python = sf.certify_scores(old["score"], old["ok"], context=old["cell"], target=0.8)
    for cert in (fitted, in_python):
        decided = cert.decide(new["score"], context=new)
        assert decided.select(by_command.columns).equals(by_command)
    accepted = (by_command["decision"] == "accept").to_numpy()[len(new_strays) :]
    level = level[len(new_strays) :]
    assert accepted[level > 0.875].mean() < 0.2  # the search may miss the rim of a range
    assert accepted[level < 0.75].mean() > 0.7

    for dialect, engine in ENGINES.items():
        in_sql = engine(sf.export(fitted, dialect=dialect), new.drop("ok"))
        assert (in_sql["floor"] <= by_command["floor"]).all()
        if way not in ("thousands", "thousands, with commas", "times in a zone"):
            assert (in_sql["floor"] == by_command["floor"]).mean() > 0.98


@pytest.mark.parametrize("way", WAYS)
def test_each_way_to_save_a_column(way):
    check(way, "csv", ["unknown"], STRAYS)


@settings(max_examples=4, derandomize=True, deadline=None)
@given(
    st.sampled_from(list(WAYS)),
    st.sampled_from(["csv", "parquet", "ndjson"]),
    st.lists(st.sampled_from(STRAYS), max_size=12),
    st.lists(st.sampled_from(STRAYS), max_size=12),
)
def test_any_way_with_any_strays(way, suffix, old_strays, new_strays):
    check(way, suffix, old_strays, new_strays)
