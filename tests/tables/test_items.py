"""--rows, and labels joined by position."""

import json
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import surefloor as sf
from surefloor.errors import InputError
from surefloor.tables import ReadOptions, open_table
from tests.columns.cases import FIT, PREDICTED, SCORE, Y, clean_floors, save, scored
from tests.tables.samples import read, saved

RIGHT = Y == PREDICTED
NAMES = ["total", "date", "tax"]
ITEMS = [
    {"name": NAMES[at % 3], "conf": float(score), "ok": bool(right)}
    for at, (score, right) in enumerate(zip(SCORE, RIGHT, strict=True))
]
LISTS = [ITEMS[at : at + 3] for at in range(0, len(ITEMS), 3)]
MAPS = [{i["name"]: {"conf": i["conf"], "ok": i["ok"]} for i in items} for items in LISTS]
DOCS = np.arange(len(LISTS))
FLAGS = "--score conf --correct ok"


def lines(folder, *rows, name="a.jsonl"):
    return saved(folder, "\n".join(map(json.dumps, rows)), name)


def flat_fit(run):
    pl.DataFrame(ITEMS).write_csv("flat.csv")
    run(FIT.format(f"flat.csv {FLAGS} --prediction name"))


def test_every_format_of_lists_and_maps_gives_one_fit_with_a_unit_for_each_row(run):
    floors = []
    for kind in ("jsonl", "csv", "parquet"):
        for fields in (LISTS, MAPS):
            table = save(f"a.{kind}", doc=DOCS, fields=fields)
            printed = run(FIT.format(f"{table} {FLAGS} --rows fields --json"))
            assert json.loads(printed.out)["rows"] == len(LISTS)
            floors.append(scored(run, table, "--rows fields").tolist())
            written = pl.read_parquet("out.parquet")
            assert written["conf"].to_list() == SCORE.tolist()
            assert written["doc"].cast(pl.Int64).to_list() == DOCS.repeat(3).tolist()
    assert floors == floors[:1] * 6
    assert max(floors[0]) > 0.5


@pytest.mark.parametrize("indent", [None, 1])
def test_the_rows_under_a_key_of_one_object_have_no_unit(run, indent):
    Path("a.json").write_text(json.dumps({"info": {"v": 1}, "images": ITEMS}, indent=indent))
    assert "--rows images" in run(FIT.format(f"a.json {FLAGS}"), 2).err
    run(FIT.format(f"a.json {FLAGS} --rows images"))
    assert np.array_equal(scored(run, "a.json", "--rows images"), clean_floors())


@pytest.mark.parametrize("table", ["a.jsonl", "a.parquet"])
def test_a_list_of_fields_is_not_taken_for_rival_answers(run, table):
    flat_fit(run)
    save(table, fields=LISTS)
    flags = "--score fields.conf --prediction fields.name"
    error = " ".join(run(f"score m.sfc {table} {flags} -o out.csv", 2).err.split())
    assert "pass --rows fields." in error
    assert np.array_equal(scored(run, table, f"{flags} --rows fields"), clean_floors())
    best = error.split("give ")[-1].partition(" in place")[0]
    assert len(scored(run, table, best)) == len(LISTS)


def test_rival_answers_are_still_decided_by_the_best(run):
    flat_fit(run)
    rivals = [[{"name": "tax", "conf": 1 - s}, {"name": "date", "conf": s}] for s in SCORE.tolist()]
    flags = "--score out.conf --prediction out.name"
    expected = clean_floors()[SCORE > 0.5]
    assert np.array_equal(scored(run, save("a.jsonl", out=rivals), flags)[SCORE > 0.5], expected)


def test_an_item_without_the_field_or_a_row_without_the_list_goes_to_review(run):
    flat_fit(run)
    best = {"name": "tax", "conf": 1.0}
    lines(Path(), {"parts": [{"kind": "page"}, best]}, {"parts": []}, {}, {"parts": "timeout"})
    assert scored(run, "a.jsonl", "--rows parts").tolist() == [0, clean_floors().max(), 0, 0]
    assert pl.read_parquet("out.parquet")["parts"][-1] == "timeout"
    error = run(FIT.format("a.jsonl --rows parts --score conf --correct name"), 2).err
    assert "item 1 in line 1 of a.jsonl" in error


def test_a_path_keeps_the_cells_beside_it(tmp_path):
    pages = [{"n": 1, "words": [{"id": "a"}, {"id": "b"}]}, {"n": 2, "words": [{"id": "c"}]}]
    path = lines(tmp_path, {"id": 7, "out": {"model": "m", "pages": pages}})
    columns, rows, _ = read(path, rows="out.pages.words")
    assert columns == ["source_row", "source_id", "out.model", "out.pages.n", "id"]
    assert [row[1:] for row in rows] == [(7, "m", 1, "a"), (7, "m", 1, "b"), (7, "m", 2, "c")]
    assert read(path, rows="OUT.pages.*.words")[1] == rows
    assert [row[-1] for row in read(path, rows="out.pages.-1.words")[1]] == ["c"]
    assert read(lines(tmp_path, {"p": {"a": 0.5}}), rows="p")[0] == ["source_row", "key", "p"]


def test_units_differ_between_files_and_between_days(tmp_path):
    paths = [lines(tmp_path, {"f": LISTS[at]}, name=f"{at}.jsonl") for at in (0, 1)]
    with open_table(paths, ReadOptions(rows="f")) as table:
        units = [batch.column(table.default_unit)[0] for batch in table.batches()]
    assert len(set(units)) == 2
    assert read(paths[1], rows="f")[1][0][0] != units[0]  # each is the first row of its table


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("field", "no column 'field' for --rows; did you mean 'fields'"),
        ("doc", "no row of .* has a list or map"),
        ("out.x", "no row of .* has a list or map"),
    ],
)
def test_a_wrong_path_is_named(tmp_path, path, message):
    table = lines(tmp_path, {"doc": 1, "fields": ITEMS[:1], "out": {}}, {"fields": "[oops"})
    with pytest.raises(InputError, match=message):
        read(table, rows=path)


def test_a_fault_in_one_large_object_is_named_by_its_line(tmp_path):
    with pytest.raises(InputError, match=r"line 4 of .* is not JSON "):
        read(saved(tmp_path, '{\n"rows": [\n{"a": 1},\n{"a": }\n]}', "a.json"), rows="rows")


def test_an_audit_counts_one_item_of_each_row(run):
    flat_fit(run)
    assert "of 29 rows" in run(f"audit m.sfc {save('a.jsonl', f=LISTS[1:])} --rows f", 4).out


def test_pick_takes_a_count_and_a_path(run):
    pool = save("a.jsonl", f=[[{"conf": item["conf"]} for item in items] for items in LISTS])
    run(f"start {pool} --rows f --score conf --target 0.5 -o m.sfc")
    run(f"pick m.sfc {pool} --rows f --rows 12 -o sheet.csv")
    sheet = pl.read_csv("sheet.csv", infer_schema=False)
    assert sheet["source_row"].n_unique() == len(sheet) == 12
    sheet.with_columns(correct=1).write_csv("sheet.csv")
    run("update m.sfc sheet.csv")
    assert "whole number" in run(f"pick m.sfc {pool} --rows 1.5 -o sheet.csv", 2).err


def test_labels_join_by_position_only_when_asked_and_of_one_length(run):
    tables = [save("a.csv", s=SCORE[:50]), save("b.jsonl", s=SCORE[50:])]
    fit = FIT.format(f"{shlex.join(tables)} --score s --correct ok --labels y.csv")
    save("y.csv", ok=RIGHT)
    assert "--by-position" in run(fit, 2).err
    run(f"{fit} --by-position")
    assert np.array_equal(sf.load("m.sfc").floor(SCORE), clean_floors())
    assert "either" in run(f"{fit} --by-position --id s", 2).err
    save("y.csv", ok=RIGHT[1:])
    assert "90 rows and y.csv has 89" in " ".join(run(f"{fit} --by-position", 2).err.split())


@pytest.mark.parametrize("table", ["a.jsonl", "a.csv"])
@pytest.mark.parametrize("unit", ["id", 'meta.the "id"'])
def test_long_ids_stay_apart(run, table, unit):
    ids = [10**21 + row for row in range(len(SCORE))]
    save(table, conf=SCORE, ok=RIGHT, id=ids, meta=[{'the "id"': i} for i in ids])
    printed = run(FIT.format(f"{table} {FLAGS} --unit {shlex.quote(unit)} --json"))
    assert json.loads(printed.out)["rows"] == len(ids)
