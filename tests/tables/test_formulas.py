import csv

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefloor.tables import limits, open_table, unescape_formulas, write_table
from surefloor.tables.write.formulas import escaped, formulas
from tests.tables.samples import read, saved

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "-cmd|'/c calc'!A0", "-e1", "=5"]
HARMLESS = ["-1", "-0,5", "+1e-05", "-1,234.5", "-12%", "-", "--", "-inf", "a=b", "'=1", "é"]


def copy(path, output, prediction="cat", **options):
    with open_table([path]) as table, write_table(str(output), table, **options) as writer:
        for batch in table.batches():
            writer.write(batch, pl.DataFrame({"prediction": [prediction] * len(batch)}))
    return writer.notes


def test_signed_numbers_are_not_formulas():
    assert formulas(pl.Series([*FORMULAS, None, *HARMLESS])).tolist() == list(range(len(FORMULAS)))


@given(st.lists(st.none() | st.text("'=-+1a \t", max_size=4), max_size=8))
def test_the_escape_leaves_no_formula_and_is_undone_exactly(cells):
    safe = escaped(original := pl.Series(cells, dtype=pl.String))
    assert not len(formulas(safe))
    assert unescape_formulas(safe).to_list() == original.to_list() == cells


@pytest.mark.parametrize("wide", [1, 64])
@pytest.mark.parametrize(
    ("content", "prediction", "place"),
    [
        ("a,b\n-1,x\n-2,=y\n", "cat", "'=y' (line 3 of"),
        ("a,=b\n-1,x\n", "cat", "'=b' (the header)"),
        ("a,b\n-1,x\n", "=1+1", "column 'prediction'"),
    ],
)
def test_formulas_are_reported_or_escaped(tmp_path, monkeypatch, wide, content, prediction, place):
    monkeypatch.setattr(limits, "WIDE", wide)
    path, output = saved(tmp_path, content), tmp_path / "out.csv"
    (note,) = copy(path, output, prediction)
    assert place in note
    assert "--escape-formulas" in note
    plain = output.read_text()
    assert [row[:2] for row in read(str(output))[1]] == read(path)[1]
    assert copy(path, output, prediction, escape_formulas=True) == []
    assert output.read_text() == plain.replace("=", "'=")
    for safe, row in zip(
        *(csv.reader(t.splitlines()) for t in (output.read_text(), plain)), strict=True
    ):
        assert unescape_formulas(pl.Series(safe)).to_list() == row


@pytest.mark.parametrize("kind", ["parquet", "jsonl", "xlsx"])
def test_other_formats_need_no_escape(tmp_path, kind):
    path, output = saved(tmp_path, "a,b\n=x,1\n"), tmp_path / f"out.{kind}"
    assert copy(path, output) == copy(path, output, escape_formulas=True) == []
    assert read(str(output))[1] == [("=x", "1", "cat")]
