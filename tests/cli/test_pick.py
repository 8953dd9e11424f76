"""What `pick` writes, and what it must never write over."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

ROWS = 300
SCORE = np.linspace(0.5, 1, ROWS)
POOL = pl.DataFrame({"id": range(ROWS), "text": "words", "prediction": "cat", "score": SCORE})
START = "start pool.csv --score score --prediction prediction --id id --target 0.7 --budget 100"
MARK = "somebody's work"


@pytest.fixture
def filled(run):
    """The first round's rows, labelled. counted.sfc has counted them, and m.sfc has not."""
    POOL.write_csv("pool.csv")
    run(f"{START} -o m.sfc")
    run("pick m.sfc pool.csv -o first.csv")
    sheet = pl.read_csv("first.csv", infer_schema=False).with_columns(label=pl.lit("cat"))
    sheet.write_csv("first.csv")
    run("update m.sfc first.csv -o counted.sfc")
    return [sheet.columns, *map(list, sheet.rows())]


def write(path, rows, tab=False, comment=False):
    if path.endswith(".csv"):
        Path(path).write_text("".join(",".join(row) + "\n" for row in rows), "utf-8")
        return
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    if comment:
        book.active["E2"].comment = openpyxl.comments.Comment(MARK, "labeller")
    if tab:
        book.create_sheet("instructions", 0).append([MARK])
    book.save(path)


def _cell(column, text, in_header=False):
    def spoil(rows, row):
        rows[0 if in_header else row][column] = text

    return spoil


SPOILERS = {
    "a cleared code": _cell(5, ""),
    "a cut code": _cell(5, "sfabc"),
    "another label": _cell(4, "dog"),
    "a renamed label column": _cell(4, "answer", in_header=True),
    "a renamed code column": _cell(5, "code", in_header=True),
    "a stray comma": lambda rows, row: rows[row].insert(2, ""),
    "a note beside a row": lambda rows, row: rows[row].append(MARK),
    "a note under the labels": lambda rows, _: rows.append(["", "", "", "", MARK, ""]),
    "a note under the ids": lambda rows, _: rows.append([MARK, "", "", "", "", ""]),
    "a title": lambda rows, _: rows.insert(0, [MARK, "", "", "", "", ""]),
    "a second labeller": lambda rows, _: [row.append("dog") for row in rows],
    "tab": lambda *_: None,
    "comment": lambda *_: None,
}


def test_a_spoiled_sheet_is_kept_with_every_label(run, filled):
    def check(names, row, form, campaign):
        rows = [list(cells) for cells in filled]
        for name in names:
            SPOILERS[name](rows, row)
        path = "sheet.xlsx" if {"tab", "comment"} & set(names) else f"sheet.{form}"
        write(path, rows, tab="tab" in names, comment="comment" in names)
        before = Path(path).read_bytes()
        assert "kept as" in run(f"pick {campaign} pool.csv -o {path}").err
        assert before in [copy.read_bytes() for copy in Path().glob("kept-*")]

    for name in SPOILERS:
        check([name], 3, "csv", "counted.sfc")
    at_random = given(
        st.lists(st.sampled_from(list(SPOILERS)), min_size=1, max_size=3, unique=True),
        st.integers(1, len(filled) - 1),
        st.sampled_from(["csv", "xlsx"]),
        st.sampled_from(["m.sfc", "counted.sfc"]),
    )
    settings(max_examples=15, suppress_health_check=list(HealthCheck))(at_random(check))()


def test_labels_typed_into_another_column_are_kept(run, filled):
    write("sheet.csv", [filled[0], *([row[0], "dog", *row[2:4], "", row[5]] for row in filled[1:])])
    assert "kept as" in run("pick m.sfc pool.csv -o sheet.csv").err


@pytest.mark.parametrize("path", ["sheet.csv", "sheet.xlsx"])
def test_an_untouched_sheet_leaves_no_copy_and_a_counted_one_does(run, filled, path):
    for _ in range(2):
        run(f"pick m.sfc pool.csv -o {path}")
    assert not list(Path().glob("kept-*"))
    write(path, filled)
    counted = Path(path).read_bytes()
    run(f"pick counted.sfc pool.csv -o {path}")
    assert Path(f"kept-1-{path}").read_bytes() == counted


def test_the_advice_on_a_lost_code_brings_it_back(run, filled):
    lost = filled[3][5]
    filled[3][5] = ""
    write("sheet.csv", filled)
    assert "another name after -o" in run("update m.sfc sheet.csv", 2).err
    run("pick m.sfc pool.csv -o codes.csv")
    assert pl.read_csv("codes.csv")["pick_code"][2] == lost


@pytest.mark.parametrize("form", ["jsonl", "csv", "parquet"])
def test_a_blind_sheet_keeps_the_rest_of_a_nested_column(run, form):
    results = [{"text": "naïve", "top": [{"label": "cat", "score": score}]} for score in SCORE]
    pool = pl.DataFrame({"id": range(ROWS), "r": results})
    if form == "csv":
        pool = pool.with_columns(pl.col("r").struct.json_encode())
    getattr(pool, "write_ndjson" if form == "jsonl" else f"write_{form}")(f"pool.{form}")
    flags = "--score r.top.0.score --prediction r.top.0.label --id id --target 0.7 --budget 100"
    run(f"start pool.{form} {flags} -o m.sfc")
    run(f"pick m.sfc pool.{form} -o sheet.csv --blind")
    sheet = pl.read_csv("sheet.csv")
    assert json.loads(sheet["r"][0]) == {"text": "naïve", "top": [{}]}
    sheet.with_columns(label=pl.lit("cat")).write_csv("sheet.csv")
    assert "15 new labels" in run("update m.sfc sheet.csv").out
