"""However a column is saved, the commands and Python decide alike, and SQL is never higher."""

import contextlib
import json
import shutil
import tempfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefloor as sf
from surefloor.cli import main
from tests.export.engines import ENGINES
from tests.export.test_json import in_node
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


@pytest.mark.parametrize(
    ("saved", "good", "bad"),
    [
        (lambda level: str(int(level * 9000)), "850", ["8.500", "95%"]),
        (lambda level: str(10**17 if level > 0.875 else int(level * 8)), "3", ["1E+17"]),
        (lambda level: "belirsiz" if level < 0.05 else f"{level:.2f}", "Belirsiz", ["BELİRSİZ"]),
    ],
    ids=["fractions among whole numbers", "a rounded code", "a dotted capital"],
)
def test_a_cell_that_may_be_misread_is_bad_everywhere(saved, good, bad, tmp_path):
    score, level, coin = np.random.default_rng(0).random((3, 600))
    right = coin < np.where(level > 0.875, 0.1, 0.99)
    cert = sf.certify_scores(score, right, context={"cell": list(map(saved, level))}, target=0.8)
    new = pl.DataFrame({"score": 0.9, "cell": [good, *bad]})
    expected = ["", *["bad value"] * len(bad)]
    assert cert.decide(new["score"], context=new)["reason"].to_list() == expected
    for dialect, engine in ENGINES.items():
        decisions = engine(sf.export(cert, dialect=dialect), new)["decision"]
        assert decisions.to_list() == ["accept", *["review"] * len(bad)]
    if shutil.which("node"):
        tests = zip(new.to_dicts(), expected, strict=True)
        steps = json.loads(sf.export(cert, to="json"))
        steps["tests"] = [{"row": row, "reason": reason} for row, reason in tests]
        assert in_node(steps, tmp_path).stderr == ""
