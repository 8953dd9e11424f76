"""`start`, `pick` and `update`: the round trip as people make it."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

import surefloor as sf
from surefloor.cli.update import update

START = "start pool.csv --score score --prediction prediction --target 0.9 -o m.sfc"
ROWS = 3000
_rng = np.random.default_rng(0)
SCORE = _rng.integers(1, 31, ROWS) / 30
RIGHT = _rng.random(ROWS) < 1 - 0.4 * (1 - SCORE) ** 2
POOL = pl.DataFrame(
    {
        "id": [f"=t{row}" for row in range(ROWS)],
        "score": SCORE,
        "prediction": "cat",
        "site": np.where(np.arange(ROWS) < 20, "small", "large"),
    }
)
LABEL = np.where(RIGHT, "cat", "dog")


@pytest.fixture(autouse=True)
def pool(run):
    POOL.write_csv("pool.csv")


def positions(table):
    return table["id"].str.extract(r"(\d+)").cast(int).to_numpy()


def fill(path):
    table = pl.read_csv(path)
    table = table.with_columns(label=LABEL[positions(table)])
    table.write_csv(path)
    return table


def write_rows(path, rows):
    POOL.with_columns(label=LABEL)[rows].write_csv(path)


def test_the_commands_agree_with_python_and_name_the_next_one(run):
    said = run(f"{START} --id id --budget 400").out
    assert "60 more labels for this round: surefloor pick m.sfc pool.csv -o to-label.xlsx" in said
    cert, sheets = sf.start(SCORE, target=0.9, budget=400), []
    while len(rows := cert.pick(SCORE, ids=POOL["id"])):
        printed = run("pick m.sfc pool.csv -o todo.csv").err
        assert "surefloor update m.sfc todo.csv" in printed
        sheets.append(fill("todo.csv"))
        assert positions(sheets[-1]).tolist() == rows.tolist()
        assert sheets[-1]["id"].str.starts_with("'=").all()
        pl.concat(sheets).sort("label").write_csv("all.csv")
        said = run("update m.sfc all.csv").out
        assert "gain usually comes in the last" in said or len(sheets) > 1
        assert "lower bound" not in said
        cert = cert.update(SCORE[rows], RIGHT[rows], ids=POOL["id"][rows])
    assert "60 new labels, 340 counted before. That makes 400 in all" in said
    assert f"{cert.accept(SCORE).mean():.1%} now" in said
    assert "The budget is spent" in said
    assert "gain usually" not in said
    run("score m.sfc pool.csv -o out.csv")
    assert pl.read_csv("out.csv")["floor"].to_list() == cert.floor(SCORE).tolist()
    assert "0 rows to label" in run("pick m.sfc pool.csv -o todo.csv").err
    assert "Budget used: 400" in run("show m.sfc --verbose").out
    POOL.with_columns(label=LABEL).write_csv("checked.csv")
    run("audit m.sfc checked.csv")


def test_a_spreadsheet_comes_back_sorted_partly_empty_and_then_changed(run):
    run(f"{START} --budget 400")
    run("pick m.sfc pool.csv -o todo.xlsx")
    header, *rows = map(list, openpyxl.load_workbook("todo.xlsx").active.values)
    assert header == [*POOL.columns, "pool_row", "label", "pick_code"]

    def send_back(empty, first_label=None):
        book = openpyxl.Workbook()
        book.active.append(header[1:-1])
        for place, row in enumerate(sorted(rows, key=lambda row: row[1])):
            label = first_label if first_label and not place else str(LABEL[row[4]])
            book.active.append([*row[1:5], None if place >= len(rows) - empty else label])
        book.save("back.xlsx")
        return run("update m.sfc back.xlsx")

    printed = send_back(10)
    assert "50 new labels, 10 left empty" in printed.out
    assert "no label in the last 10 rows" in printed.err
    printed = send_back(
        0, first_label="dog" if RIGHT[min(rows, key=lambda row: row[1])[4]] else "cat"
    )
    assert "10 new labels, 50 counted before" in printed.out
    assert "a changed label in 1 row (the first is row 2" in printed.err


@pytest.mark.parametrize("written", [np.float32, lambda score: score], ids=["float32", "15 digits"])
def test_scores_that_lose_digits_on_the_way_stay_in_their_bins(run, written):
    score = written(SCORE * 0.9 + 1 / 15)
    POOL.with_columns(score=score).write_parquet("pool.parquet")
    run("start pool.parquet --score score --budget 2000 -o m.sfc")
    run("pick m.sfc pool.parquet -o todo.csv")
    table = pl.read_csv("todo.csv")
    short = [f"{value:.15g}" for value in table["score"]]
    table.with_columns(score=pl.Series(short), correct=RIGHT[positions(table)]).write_csv("b.csv")
    details = json.loads(run("update m.sfc b.csv --json").out)["details"]
    assert details["budget_used"] == details["labels"] == 300


def test_outputs_in_groups_name_those_that_accept_nothing(run):
    outputs = POOL.select("id", "site", p_cat=0.5 + SCORE / 2, p_dog=0.5 - SCORE / 2, label=0)
    outputs.write_csv("pool.csv")
    run("start pool.csv --proba p_ --no-per-class --by site --id id --target 0.9 -o m.sfc")
    assert "--rows" in run("pick m.sfc pool.csv -o todo.csv", 2).err
    assert "'label_2'" in run("pick m.sfc pool.csv -o todo.csv --rows 900").err
    table = pl.read_csv("todo.csv")
    table.with_columns(label_2=LABEL[positions(table)]).write_csv("todo.csv")
    assert (
        "Nothing is accepted yet in 1 group: [group 'small']." in run("update m.sfc todo.csv").out
    )


def test_two_updates_at_once_both_count(run):
    run(f"{START} --id id")
    for part in range(4):
        write_rows(f"{part}.csv", slice(100 * part, 100 * part + 100))
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda part: update("m.sfc", f"{part}.csv"), range(4)))
    assert sf.load("m.sfc").guarantee.rows == 400


def test_no_command_writes_over_labels(run):
    run(f"{START} --id id")
    write_rows("a.csv", slice(100))
    write_rows("b.csv", slice(100, 200))
    run("update m.sfc a.csv -o next.sfc")
    assert sf.load("m.sfc").guarantee.rows == 0
    assert "100 labels" in run("update m.sfc b.csv -o next.sfc", 2).err
    assert "100 labels" in run(START.replace("m.sfc", "next.sfc"), 2).err


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (lambda t: t.drop("id"), "", "no column 'id'"),
        (lambda t: t.drop("label"), "", "no column 'label'"),
        (lambda t: t.with_columns(label=pl.lit("maybe")), "--correct label", "true or false"),
        (lambda t: t.with_columns(label=pl.Series(RIGHT[:99])), "", "nothing in common"),
        (lambda t: t.with_columns(pl.col("score").shift(1)), "", "line 2"),
        (lambda t: t.with_columns(pl.col("id").shift(-1)), "", "line 100"),
        (lambda t: t, "--model-id other", "names no model"),
    ],
)
def test_a_failed_update_leaves_the_certificate_whole(run, change, flags, message):
    run(f"{START} --id id")
    before = Path("m.sfc").read_bytes()
    change(POOL.with_columns(label=LABEL)[:99]).write_csv("back.csv")
    assert message in run(f"update m.sfc back.csv {flags}", 2).err
    assert Path("m.sfc").read_bytes() == before


def test_positions_and_ids_are_never_mixed(run):
    run(f"{START} --budget 400")
    run("pick m.sfc pool.csv -o todo.csv")
    assert "0 new labels, 60 left empty" in run("update m.sfc todo.csv").out
    fill("todo.csv")
    run("update m.sfc todo.csv")
    assert "count them again" in run("update m.sfc todo.csv --id id", 2).err


def test_a_certificate_from_one_fit_takes_no_more_labels(run):
    sf.certify_scores(SCORE, RIGHT, target=0.9).save("m.sfc")
    for command in ("pick m.sfc pool.csv -o todo.csv", "update m.sfc pool.csv"):
        assert "surefloor start" in run(command, 2).err


@pytest.mark.parametrize("form", ["csv", "ndjson", "parquet"])
def test_rows_picked_from_several_files_come_whole_and_in_random_order(run, form):
    names = [f"{part}.{form}" for part in "ab"]
    for name, part in zip(names, POOL.iter_slices(ROWS // 2), strict=True):
        getattr(part, f"write_{form}")(name)
    run(f"{START} --budget 400")
    run(f"pick m.sfc {' '.join(names)} -o todo.jsonl")
    picked = pl.read_ndjson("todo.jsonl").cast({"score": pl.Float64})
    assert picked["pool_row"].to_list() == sf.load("m.sfc").pick(SCORE).tolist()
    assert picked.select(POOL.columns).equals(POOL[picked["pool_row"]])
    assert not picked["pool_row"].is_sorted()


def test_ids_that_a_spreadsheet_rounded_are_refused(run):
    run(f"{START} --id id")
    POOL[:3].with_columns(id=pl.lit("1.00000E+17"), label=pl.lit("cat")).write_csv("back.csv")
    assert "line 2 of back.csv, column 'id'" in run("update m.sfc back.csv", 2).err
