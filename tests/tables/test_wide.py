"""A wide table takes other paths, which must give the same results in far fewer calls."""

import cProfile
import datetime
import decimal
import pstats
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from surefloor.errors import InputError
from surefloor.tables import limits, open_table, write_table
from tests.tables.samples import blocks_of, only_batch, saved
from tests.tables.test_writing import score


@pytest.mark.parametrize("kind", ["csv", "tsv"])
def test_wide_text_output_is_what_polars_writes(tmp_path, monkeypatch, kind):
    moment = datetime.datetime(2024, 1, 2, 3, 4, 5, 6000)
    columns = {
        "text": ['a "b"', "", None],
        "a,b": [0.1, 1e-7, float("nan")],
        "more": ["x,\ty", "\r", " \n"],
        "large": [1e21, -0.0, float("inf")],
        "single": pl.Series([0.1, None, 1e-9], dtype=pl.Float32),
        "": [1, None, -3],
        "truth": [True, False, None],
        "list": [[1, 2], [], None],
        "kind": pl.Series(["a", None, "a"], dtype=pl.Categorical),
        "money": [decimal.Decimal("1.50"), None, None],
        "moment": [moment, None, moment],
        "time": [None, moment.time(), None],
        "span": [datetime.timedelta(hours=36), None, None],
        "nothing": [None] * 3,
    }
    pl.DataFrame(columns).write_parquet(path := str(tmp_path / "a.parquet"))
    narrow = Path(score(tmp_path / f"narrow.{kind}", path)).read_bytes()
    monkeypatch.setattr(limits, "WIDE", 1)
    assert Path(score(tmp_path / f"wide.{kind}", path)).read_bytes() == narrow


def test_each_column_keeps_its_own_decimal_mark(tmp_path):
    text = "a;b;c;d\n1,234;1,234;50%;NA\n0,5;1,234.5;0.25;2\n"
    values = only_batch(saved(tmp_path, text)).numbers(list("dbac"), strict=False).values
    np.testing.assert_array_equal(values, [[np.nan, 1234, 1.234, 0.5], [2, 1234.5, 0.5, 0.25]])


@pytest.mark.parametrize(
    ("cell", "fault"), [("0,5", "does not go"), ("1,234", "could have"), ("x", "is")]
)
def test_a_bad_cell_among_many_columns_is_named(tmp_path, cell, fault):
    text = f"a;b;c\n0.5;0.5;0.5\n0.5;0.5;0.5\n0.5;{cell};0.5\n"
    with pytest.raises(InputError, match=f"line 4 of .*column 'b': '{cell}' {fault}"):
        only_batch(saved(tmp_path, text)).numbers(list("abc"), strict=True)


@pytest.mark.parametrize("kind", ["csv", "ndjson"])
def test_a_batch_takes_no_call_of_polars_for_each_column(tmp_path, rng, kind):
    def calls(columns):
        path = str(tmp_path / f"{columns}.{kind}")
        getattr(pl.DataFrame(rng.random((9, columns))), f"write_{kind}")(path)
        with (
            blocks_of(20 * columns),
            cProfile.Profile() as profile,
            open_table([path]) as table,
            write_table(str(tmp_path / f"out.{kind}"), table) as writer,
        ):
            for batch in table.parts()[0].batches():
                first = batch.numbers(table.columns, strict=True).values[:, 0]
                writer.write(batch, pl.DataFrame({"floor": first}))
        counts = pstats.Stats(profile).stats.items()
        return sum(found[0] for (file, _, _), found in counts if Path(file).parent.name == "series")

    assert 0 < calls(1000) < 2 * calls(100)
