import datetime
import decimal
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

from surefloor.errors import InputError
from surefloor.tables import open_table, with_added, write_table
from surefloor.tables.write import xlsx_sink
from tests.tables.samples import blocks_of, numbers, only_batch, read, saved

FORMATS = ["csv", "TSV", "txt", "csv.gz", "parquet", "jsonl", "ndjson.gz", "xlsx"]


def score(output, *paths, floor=0.95, without=()):
    with open_table(paths) as table, write_table(str(output), table) as writer:
        for batch in table.batches():
            writer.write(
                batch.without(without), pl.DataFrame({"floor": np.full(len(batch), floor)})
            )
    return str(output)


@pytest.mark.parametrize("kind", FORMATS)
def test_text_passes_through_untouched_and_stays_readable(tmp_path, kind):
    path = saved(tmp_path, ';*;x;y\n007;" a,\n""b""";1,563;0,5\n1e3;;1,250;2\n')
    with blocks_of(16):
        output = score(tmp_path / f"out.{kind}", path)
    columns, rows, _ = read(output)
    assert columns == ["", "*", "x", "y", "floor"]
    assert [row[:-1] for row in rows] == read(path)[1]
    assert (numbers(output, "y"), numbers(output, "floor")) == ([0.5, 2], [0.95, 0.95])
    assert numbers(output) == [1.563, 1.25]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.csv", f"out.{kind}"]


@pytest.mark.parametrize("kind", ["csv", "parquet", "xlsx"])
def test_a_table_without_rows_keeps_its_header(tmp_path, kind):
    output = score(tmp_path / f"out.{kind}", saved(tmp_path, "a,b\n"))
    assert read(output)[:2] == (["a", "b", "floor"], [])


def test_parquet_types_survive_and_flat_formats_spell_them(tmp_path):
    moment = datetime.datetime(2024, 1, 2, 3, 4, 5)
    frame = pl.DataFrame(
        {
            "list": [[1, 2]],
            "struct": [{"a": "é"}],
            "bytes": [b"\xff"],
            "id": [2**60 + 1],
            "single": pl.Series([0.5], dtype=pl.Float32),
            "kind": pl.Series(["a"], dtype=pl.Enum(["b", "a"])),
            "money": [decimal.Decimal("1.50")],
            "moment": [moment],
            "zoned": [moment.replace(tzinfo=datetime.UTC)],
            "span": [datetime.timedelta(hours=1)],
            "time": [moment.time()],
            "nothing": [None],
        }
    )
    path = str(tmp_path / "a.parquet")
    frame.write_parquet(path)
    written = pl.read_parquet(score(tmp_path / "out.parquet", path)).drop("floor")
    assert written.schema == frame.schema
    assert written.equals(frame)
    for kind in ("csv", "xlsx"):
        (row,) = read(score(tmp_path / f"out.{kind}", path))[1]
        assert row[:4] == ("[1,2]", '{"a":"é"}', "ff", str(2**60 + 1))
    row = json.loads(Path(score(tmp_path / "out.jsonl", path)).read_bytes())
    assert list(row.values())[:4] == [[1, 2], {"a": "é"}, "ff", 2**60 + 1]


def test_files_of_different_types_give_one_parquet_column(tmp_path):
    pl.DataFrame({"a": [1]}).write_parquet(tmp_path / "a.parquet")
    paths = str(tmp_path / "a.parquet"), saved(tmp_path, "a\n007\n")
    assert read(score(tmp_path / "out.parquet", *paths))[1] == [("1", 0.95), ("007", 0.95)]


def test_json_lines_keep_their_own_text(tmp_path):
    path = saved(tmp_path, '{"a": 1.50, "b": {"c": [1]}}\n{"a": "x"}\n{ }\n', "a.jsonl")
    assert Path(score(tmp_path / "out.jsonl", path)).read_text().splitlines() == [
        '{"a": 1.50, "b": {"c": [1]},"floor":0.95}',
        '{"a": "x","floor":0.95}',
        '{"floor":0.95}',
    ]
    lines = Path(score(tmp_path / "out.jsonl", path, without=["a"])).read_text().splitlines()
    assert json.loads(lines[0]) == {"b": {"c": [1]}, "floor": 0.95}


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet", "xlsx"])
def test_floors_are_never_rounded_up(tmp_path, rng, kind):
    floors = np.array([0.0, 1.0, 0.95, np.nextafter(0.95, 0), np.nextafter(1, 0), *rng.random(95)])
    output = str(tmp_path / f"out.{kind}")
    pl.DataFrame({"x": floors}).write_parquet(tmp_path / "a.parquet")
    with open_table([str(tmp_path / "a.parquet")]) as table, write_table(output, table) as writer:
        writer.write(next(table.batches()), pl.DataFrame({"floor": floors}))
    lost = floors - numbers(output, "floor")
    assert lost.min() >= 0
    assert lost.max() <= (2e-15 if kind == "xlsx" else 0)
    assert not lost[:3].any()
    assert numbers(output) == floors.tolist()


def test_text_is_never_a_formula_or_markup_in_xlsx(tmp_path):
    texts = ["=1+1", "{=A1}", "@x", "mailto:someone", "<r><t>x</t></r>", "<r>&</r>"]
    path = saved(tmp_path, "=name,n\n" + "".join(f"{text},1\n" for text in texts))
    sheet = openpyxl.load_workbook(score(tmp_path / "out.xlsx", path)).active
    assert [(c.value, c.data_type) for c in sheet["A"]] == [(t, "s") for t in ["=name", *texts]]


def test_what_a_sheet_cannot_hold_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"line 2 of .*'a' has 40,000 characters"):
        score(tmp_path / "out.xlsx", saved(tmp_path, f"a,b\n{'x' * 40_000},1\n"))
    monkeypatch.setattr(xlsx_sink, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="at most 1 rows"):
        score(tmp_path / "out.xlsx", saved(tmp_path, "a\n1\n2\n"))


@pytest.mark.parametrize(("terminal", "cell"), [(False, "\x1b[31m\x9b"), (True, r"\x1b[31m\x9b")])
def test_control_codes_never_reach_a_terminal(tmp_path, capsys, monkeypatch, terminal, cell):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    score("-", saved(tmp_path, "a,b\n\x1b[31m\x9b,1\n"))
    assert capsys.readouterr().out == f"a,b,floor\n{cell},1,0.95\n"


@pytest.mark.parametrize("name", ["out.json", "out", "out.parquet.gz"])
def test_an_unknown_extension_is_refused(tmp_path, name):
    with pytest.raises(InputError, match=r"'\.csv'"):
        score(tmp_path / name, saved(tmp_path, "a\n1\n"))


def test_a_column_is_never_overwritten(tmp_path):
    batch, added = only_batch(saved(tmp_path, "a,floor\n1,2\n")), pl.DataFrame({"floor": [0.5]})
    with pytest.raises(InputError, match="already has the column 'floor'"):
        with_added(batch, added)
    assert with_added(batch.without(["floor"]), added).rows() == [("1", 0.5)]


@pytest.mark.parametrize("kind", ["csv.gz", "parquet", "xlsx"])
def test_an_interrupt_leaves_the_earlier_file_and_nothing_else(tmp_path, kind):
    path, output = saved(tmp_path, "a\n1\n"), saved(tmp_path, "earlier", f"out.{kind}")

    def interrupted():
        with open_table([path]) as table, write_table(output, table) as writer:
            writer.write(next(table.batches()), pl.DataFrame({"floor": [0.5]}))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert Path(output).read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


FULL_DISK = """
import resource, sys
import polars as pl
from surefloor.errors import InputError
from surefloor.tables import limits, open_table, write_table

limits.BLOCK_BYTES = 4000
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
for output in sys.argv[2:]:
    try:
        with open_table(sys.argv[1:2]) as table, write_table(output, table) as writer:
            for batch in table.batches():
                writer.write(batch, pl.DataFrame({"floor": [0.5] * len(batch)}))
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_is_an_input_error(tmp_path, rng):
    path = saved(tmp_path, "a\n" + "\n".join(map(str, rng.random(3000))))
    outputs = [saved(tmp_path, "earlier", f"out.{kind}") for kind in FORMATS]
    run = subprocess.run([sys.executable, "-c", FULL_DISK, path, *outputs], capture_output=True)
    assert run.stderr == b""
    assert run.stdout.count(b"cannot write") == len(FORMATS)
    assert {Path(output).read_text() for output in outputs} == {"earlier"}
    assert len(list(tmp_path.iterdir())) == 1 + len(FORMATS)


def test_a_replaced_key_leaves_the_rest_of_a_line_as_it_was(tmp_path):
    rest = '"a": "x\ty, \\"floor\\": }","b" : [1e999, {"floor": 1}],"c": 0.12345678901234567890123'
    lines = [f'{{"floor": [0], {rest}}}', f'{{{rest} , "\\u0066loor":"}}" }}', '{"floor": 1}']
    path = saved(tmp_path, "\n".join(lines), "a.jsonl")
    written = Path(score(tmp_path / "out.jsonl", path, without=["floor"])).read_text()
    assert written.splitlines() == [f'{{{rest},"floor":0.95}}'] * 2 + ['{"floor":0.95}']


@pytest.mark.parametrize("content", ["a,b\n{},1\n", "a,{}\n1,x\n"], ids=["cell", "header"])
def test_an_emoji_counts_twice_in_xlsx(tmp_path, content):
    path = saved(tmp_path, content.format("😀" * 16_383))
    assert "😀" * 16_383 in str(read(score(tmp_path / "out.xlsx", path))[:2])
    with pytest.raises(InputError, match="has 40,000 characters"):
        score(tmp_path / "out.xlsx", saved(tmp_path, content.format("😀" * 20_000)))


def test_a_carriage_return_survives_xlsx(tmp_path):
    path = saved(tmp_path, 'a,b\n"x\r\ny _x000D_",1\n')
    assert read(score(tmp_path / "out.xlsx", path))[1][0][0] == "x\r\ny _x000D_"


def test_too_many_parquet_rows_for_a_sheet_are_refused_before_any_is_read(tmp_path):
    pl.select(a=pl.zeros(2**20)).write_parquet(path := str(tmp_path / "a.parquet"))
    with open_table([path]) as table:
        with pytest.raises(InputError, match="at most 1,048,575 rows"):
            write_table(str(tmp_path / "out.xlsx"), table).__enter__()
        with write_table(str(tmp_path / "few.xlsx"), table, every_row=False) as writer:
            batch = next(table.batches())
            writer.write(batch.keep(np.arange(len(batch)) < 2), pl.DataFrame())
    assert read(str(tmp_path / "few.xlsx"))[1] == [(0,), (0,)]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.parquet", "few.xlsx"]
