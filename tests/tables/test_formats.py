import datetime
import os
import pickle
import zipfile
from pathlib import Path

import openpyxl
import polars as pl
import pytest
import xlsxwriter

from surefloor.errors import InputError
from surefloor.tables import limits, open_table
from tests.tables.samples import blocks_of, numbers, only_batch, places, read, saved, workbook


def test_parquet_comes_in_bounded_batches_and_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 2000)
    monkeypatch.chdir(tmp_path)
    frame = pl.DataFrame({"*": range(100), "^p$": [[0.5] * 20] * 100})
    frame.write_parquet("a[1].parquet")
    with open_table(["a[1].parquet"]) as table:
        batches, parts = list(table.batches()), pickle.dumps(table.parts())
        assert (table.is_list("^p$"), table.is_list("*")) == (True, False)
    assert max(map(len, batches)) < 20
    assert pl.concat([batch.frame for batch in batches]).equals(frame)
    monkeypatch.chdir("/")
    pieces = [batch for part in pickle.loads(parts) for batch in part.batches(["*"])]
    assert len(pieces) > 1
    assert [cell for batch in pieces for (cell,) in batch.frame.rows()] == list(range(100))
    assert pieces[-1].where(len(pieces[-1]) - 1) == "row 100 of a[1].parquet"


def test_a_table_without_rows_gives_one_empty_batch(tmp_path):
    pl.DataFrame(schema={"x": pl.Float32}).write_parquet(tmp_path / "a.parquet")
    paths = [str(tmp_path / "a.parquet"), saved(tmp_path, "x,y"), workbook(tmp_path, s=[["x"]])]
    for path in paths:
        batch = only_batch(path)
        assert batch.numbers(["x"], strict=True).values.shape == (0, 1)
        assert len(batch.labels("x", strict=True)) == len(batch.is_blank("x")) == 0


def test_a_folder_of_parts_keeps_its_order_and_partition_columns(tmp_path):
    for number, name in enumerate(["y=a%20b/part.2.parquet", "y=a%20b/part.10.parquet", "y=c/0"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pl.DataFrame({"x": [number]}).write_parquet(tmp_path / name)
    saved(tmp_path, "", "_SUCCESS")
    saved(tmp_path, "About these files", "README.md")
    columns, rows, _ = read(str(tmp_path))
    assert (columns, rows) == (["x", "y"], [(0, "a b"), (1, "a b"), (2, "c")])
    more = saved(tmp_path, "x\n1\n", "more.csv")
    with pytest.raises(InputError, match=r"'more.csv' beside its Parquet parts.*Name every file"):
        read(str(tmp_path))
    assert read(str(tmp_path / "y=c/0"), more)[1] == [(2,), ("1",)]
    (tmp_path / "more.csv").rename(tmp_path / "_more.csv")
    assert read(str(tmp_path))[1] == rows
    saved(tmp_path, "", "y=c/1.parquet")
    with pytest.raises(InputError, match=r"1.parquet as Parquet"):
        read(str(tmp_path))
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="deleted or repeated rows"):
        read(str(tmp_path))


def test_no_part_hides_behind_a_link_or_an_underscore(tmp_path):
    for number, name in enumerate(["table/_day=1", "elsewhere"]):
        (tmp_path / name).mkdir(parents=True)
        pl.DataFrame({"x": [number]}).write_parquet(tmp_path / name / "0.parquet")
    (tmp_path / "table/_day=2").symlink_to(tmp_path / "elsewhere")
    assert read(str(tmp_path / "table"))[1] == [(0, "1"), (1, "2")]
    (tmp_path / "table/1.parquet").symlink_to(tmp_path / "gone")
    with pytest.raises(InputError, match=r"1\.parquet"):
        read(str(tmp_path / "table"))


def test_several_files_must_agree_on_columns(tmp_path):
    first, second = saved(tmp_path, "a,b\n1,2\n"), saved(tmp_path, "B;a\n4;3\n", "b.csv")
    assert read(first, second)[:2] == (["a", "b"], [("1", "2"), ("3", "4")])
    with pytest.raises(InputError, match=r"c.csv lacks 'b' and adds 'c'"):
        read(first, saved(tmp_path, "a,c\n1,2\n", "c.csv"))
    with pytest.raises(InputError, match="count twice"):
        read(first, os.path.relpath(first))
    with pytest.raises(InputError, match=r"cannot read .*gone.csv"):
        read(first, str(tmp_path / "gone.csv"))


def test_a_file_that_changes_between_passes_is_refused(tmp_path):
    with open_table([saved(tmp_path, "a\n1\n")]) as table:
        saved(tmp_path, "a\n1\n2\n")
        with pytest.raises(InputError, match="changed while"):
            list(table.batches())


def test_json_lines_keep_a_type_only_where_every_line_agrees(tmp_path):
    lines = [
        '{"id": "007", "n": 1, "x": 1.234, "p": [1, 0.5], "big": 9007199254740993}',
        "",
        '{"n": 2.5, "x": "0,5", "p": null, "late": {"a": "\\ud83d"}, "big": 0.5}',
    ]
    path = saved(tmp_path, "\r\n".join(lines), "a.txt")
    with blocks_of(8):
        columns, rows, _ = read(path)
        assert numbers(path) == [1.234, 0.5]
    assert columns == ["id", "n", "x", "p", "big", "late"]
    assert rows == [
        ("007", 1.0, "1.234", [1.0, 0.5], "9007199254740993", None),
        (None, 2.5, "0,5", None, "0.5", '{"a":"\\ud83d"}'),
    ]
    assert places(path) == [1, 3]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"a": 1, "a": 2}', "key 'a' twice"),
        ('{"a": 1', "not JSON Lines"),
        ("[1]", "not an object"),
        ("[" * 10**5, "too deep"),
    ],
    ids=["repeated", "cut", "list", "deep"],
)
def test_a_bad_json_line_is_named(tmp_path, line, message):
    with pytest.raises(InputError, match=f"line 2 of .*{message}"):
        read(saved(tmp_path, '{"a": 1}\n' + line, "a.jsonl"))


def test_a_sheet_keeps_digits_types_and_row_numbers(tmp_path):
    day = datetime.date(2024, 1, 15)
    rows = [
        [None, "Results"],
        [],
        [None, "id", "x", "y", "n", "day", "ok", "mixed"],
        [None, "007", 1.234, 1e-20, 1, day, True, True],
        [],
        [None, "NA", "0,5", 0.1234567890123456, 2, day, False, 1],
        [None, "Total", None, None, 3],
    ]
    path = workbook(tmp_path, data=rows)
    columns, found, notes = read(path)
    assert columns == rows[2][1:]
    assert found == [
        ("007", "1.234", 1e-20, 1, day, True, "TRUE"),
        ("NA", "0,5", 0.1234567890123456, 2, day, False, "1"),
    ]
    assert (numbers(path), places(path)) == ([1.234, 0.5], [4, 6])
    assert "header is on row 3" in notes
    assert "left out row 7" in notes
    with open_table([path]) as table:
        (part,) = table.parts()
    assert next(pickle.loads(pickle.dumps(part)).batches()).frame.rows() == found


@pytest.mark.parametrize(
    "second",
    [
        [["a", "b"], ["x", "y"]],
        [["February"], [], ["B", "A"], ["x", 0.5]],
        [["score"], [0.5]],
        [["z", 0.5], ["z", 0.7]],
    ],
    ids=["same header", "title", "other columns", "no header"],
)
def test_a_second_table_is_never_left_unread(tmp_path, second):
    path = workbook(tmp_path, Jan=[["a", "b"], ["w", 0.9]], Feb=second)
    with pytest.raises(InputError, match=r"sheets 'Jan', 'Feb'.*--sheet Jan"):
        read(path)
    assert read(path, sheet="Jan")[1] == [("w", 0.9)]


def test_a_page_of_notes_is_not_a_second_table(tmp_path):
    notes = [["column", "meaning"], ["a", "the label"], ["b", "the score"]]
    assert read(workbook(tmp_path, notes=notes, rows=[["a", "b"], ["w", 0.9]]))[1] == [("w", 0.9)]


def test_sheets_are_chosen_by_name_or_position(tmp_path):
    path = workbook(tmp_path, cover=[["Note"]], 一=[["a", "b"], [1, 2]], Last=[["c"], ["d"]], no=[])
    columns, _, notes = read(path)
    assert columns == ["a", "b"]
    assert "--sheet" in notes
    assert read(path, sheet="last")[0] == read(path, sheet="3")[0] == ["c"]
    with pytest.raises(InputError, match="its sheets are 'cover', '一'"):
        read(path, sheet="first")
    with pytest.raises(InputError, match="is empty"):
        read(path, sheet="no")


def test_workbooks_that_would_fill_memory_are_refused(tmp_path, monkeypatch):
    path = workbook(tmp_path, data=[["a"], [1]])
    book = openpyxl.load_workbook(path)
    book.active["XFD1048576"].number_format = "0.0"
    book.save(path)
    assert read(path)[1] == [(1,)]
    book.active["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(InputError, match="spans over"):
        read(path)
    monkeypatch.setattr(limits, "MAX_XLSX_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to over"):
        read(path)


def test_a_zip_of_text_is_not_a_workbook(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", "a\n1\n")
    with pytest.raises(InputError, match="unpack it"):
        read(str(tmp_path / "a.zip"))


@pytest.mark.parametrize(
    ("name", "shape", "column", "first"),
    [
        ("bank-additional.csv", (399, 21), "euribor3m", 1.313),
        ("winequality-white.csv", (4898, 12), "density", 1.001),
        ("synchronous_machine.csv", (557, 5), "If", 1.563),
        ("Real estate valuation data set.xlsx", (414, 8), "X5 latitude", 24.98298),
        ("stock portfolio performance data set.xlsx", (63, 19), " Large B/P ", 1),
        ("adult-test.csv", (400, 15), "3", 226802),
        ("breast-cancer.csv", (286, 10), "6", 3),
        ("datatest.txt", (2665, 8), "Temperature", 23.7),
        ("HTRU_2.csv", (619, 9), "meanprof", 140.5625),
    ],
)
def test_files_as_people_published_them(shared_data: Path, name, shape, column, first):
    path = str(shared_data / "raw" / name)
    columns, rows, _ = read(path, sheet="1")
    assert (len(rows), len(columns)) == shape
    assert numbers(path, column, sheet="1")[0] == first


@pytest.mark.parametrize("date_1904", [False, True])
def test_times_and_durations_do_not_become_dates(tmp_path, date_1904):
    columns = {
        "took": ("[h]:mm:ss", [1.5, 0.25]),
        "at": ("hh:mm:ss", [0.5, 0]),
        "mixed": ("hh:mm:ss", [0.75, "never"]),
        "day": ("yyyy-mm-dd", [datetime.date(1905, 1, 2), datetime.date(2024, 1, 2)]),
    }
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx", {"date_1904": date_1904}) as book:
        sheet = book.add_worksheet()
        for index, (name, (style, cells)) in enumerate(columns.items()):
            sheet.write_column(0, index, [name, *cells], book.add_format({"num_format": style}))
    assert read(str(path))[1] == [
        ("36:00:00", datetime.time(12), "18:00:00", datetime.date(1905, 1, 2)),
        ("06:00:00", datetime.time(0), "never", datetime.date(2024, 1, 2)),
    ]
