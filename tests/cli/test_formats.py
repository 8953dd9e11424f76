"""The same rows give the same floors in every format."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.cli.conftest import floors, outputs
from tests.tables.samples import workbook


def save(frame, name):
    if name.endswith(".npz"):
        np.savez(name, label=frame["label"].to_list(), p=frame["p"].to_list())
    else:
        {"a.json": frame.write_json, "a.jsonl": frame.write_ndjson}[name](name)


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.npz"])
def test_a_format_gives_the_floors_of_parquet(run, name):
    frame = outputs(0, 1000).select("label", p=pl.concat_list("^p_.*$"))
    frame.write_parquet("a.parquet")
    save(frame, name)
    for path in ("a.parquet", name):
        run(f"fit {path} --label label --proba p --classes ant,bee,cat --target 0.8 -o m.sfc")
        run(f"score m.sfc {path} -o {path}.csv")
    assert floors("a.parquet.csv").max() > 0.8
    np.testing.assert_array_equal(floors(f"{name}.csv"), floors("a.parquet.csv"))


def test_a_wide_table_gives_the_same_output_from_every_format(run):
    rare = {f"p_rare{number}": pl.lit(0.0) for number in range(100)}
    frame = outputs(0, 500).select("label", "^p_.*$", **rare)
    for kind in ("csv", "ndjson", "parquet"):
        getattr(frame, f"write_{kind}")(f"a.{kind}")
        run(f"fit a.{kind} --label label --proba p_ --target 0.8 -o m.sfc")
        run(f"score m.sfc a.{kind} -o {kind}.csv")
    assert floors("csv.csv").max() > 0.8
    assert len({path.read_bytes() for path in Path().glob("[cnp]*.csv")}) == 1


def test_sheet_needs_one_workbook_among_the_tables(run):
    pl.DataFrame({"s": [0.9] * 50}).write_csv("a.csv")
    workbook(Path(), old=[["ok"], [0]], new=[["ok"], *[[1]] * 50])
    fit = "fit a.csv --score s --correct ok --target 0.8 -o m.sfc"
    assert "--sheet" in run(f"{fit} --labels a.xlsx --by-position", 2).err
    run(f"{fit} --labels a.xlsx --by-position --sheet new")
    assert "--sheet is for xlsx" in run(f"{fit} --sheet new", 2).err
