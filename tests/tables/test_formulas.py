import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefloor.tables import limits, open_table, write_table
from surefloor.tables.formulas import escaped, unescaped
from tests.tables.samples import read, saved

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "-cmd|'/c calc'!A0", "-e1", "=5"]
HARMLESS = ["-1", "-0,5", "+1e-05", "-1,234.5", "-12%", "-", "--", "-inf", "a=b", "'-1", "é"]


def copy(path, output, prediction="cat", **options):
    with open_table([path]) as table, write_table(str(output), table, **options) as writer:
        for batch in table.batches():
            writer.write(batch, pl.DataFrame({"prediction": [prediction] * len(batch)}))


def test_signed_numbers_are_not_formulas():
    safe = escaped(pl.Series([*FORMULAS, None, *HARMLESS]))
    assert safe.to_list() == [*(f"'{cell}" for cell in FORMULAS), None, *HARMLESS]


@given(st.lists(st.none() | st.text("'=-+@1a \t", max_size=4), max_size=8))
def test_the_escape_leaves_no_formula_and_is_undone_exactly(cells):
    original = pl.Series(cells, dtype=pl.String)
    safe = escaped(original)
    assert not safe.str.contains(r"^\s*(?:[=@]|[+-].*[a=@])").any()
    assert unescaped(safe).to_list() == original.to_list() == cells


@pytest.mark.parametrize("wide", [1, 64])
@pytest.mark.parametrize("ending", ["\n", "\r"])  # polars reads one, and Python the other
def test_formulas_are_escaped_and_read_back_as_they_were(tmp_path, monkeypatch, wide, ending):
    monkeypatch.setattr(limits, "WIDE", wide)
    path = saved(tmp_path, "a,=b\n-1,x\n-2,=y\n")
    output = tmp_path / "out.csv"
    copy(path, output, "=1+1", escape_formulas=False)
    plain = output.read_text()
    assert plain == "a,=b,prediction\n-1,x,=1+1\n-2,=y,=1+1\n"

    copy(path, output, "=1+1")
    assert output.read_text() == plain.replace("=", "'=")
    columns, rows, _ = read(saved(tmp_path, output.read_text().replace("\n", ending)))
    assert columns == ["a", "=b", "prediction"]
    assert rows == [("-1", "x", "=1+1"), ("-2", "=y", "=1+1")]


def test_a_second_pass_adds_no_apostrophe(tmp_path):
    copy(saved(tmp_path, "a,b\n1,'=x\n2,''=x\n3,'+44\n4,'tis\n"), tmp_path / "out.csv")
    cells = pl.read_csv(tmp_path / "out.csv")["b"]
    assert cells.to_list() == ["'=x", "''=x", "'+44", "'tis"]


@pytest.mark.parametrize("kind", ["parquet", "jsonl", "xlsx"])
def test_other_formats_need_no_escape(tmp_path, kind):
    path, output = saved(tmp_path, "a,b\n=x,1\n"), tmp_path / f"out.{kind}"
    copy(path, output)
    assert read(str(output))[1] == [("=x", "1", "cat")]
