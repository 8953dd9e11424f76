"""A sheet's way through spreadsheets, tools and tired people, and on to the next model."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import surefloor as sf
from surefloor.certificate import fit_of
from surefloor.cli import main

RELEASED = Path(__file__).parents[1] / "released" / "campaigns" / "v3"
ROWS = 1500
CLASSES = np.array(["refund", "billing", "log in", "card_lost"])
_rng = np.random.default_rng(0)
SCORE, _GUESS = _rng.beta(6, 1, ROWS), _rng.integers(4, size=ROWS)
POOL = pl.DataFrame(
    {
        "id": [str(1234567890123456000 + row) for row in range(ROWS)],
        "text": np.arange(ROWS).astype(str),
        "site": _rng.choice(["1-2", "2024-03-04"], ROWS),
        "prediction": CLASSES[_GUESS],
        "score": SCORE,
    }
)
LABEL = CLASSES[(_GUESS + (_rng.random(ROWS) > SCORE)) % 4]
_CHANGED = _rng.random(ROWS) < 0.1
RETRAINED = POOL.with_columns(
    score=SCORE * _rng.uniform(0.95, 1, ROWS), prediction=CLASSES[(_GUESS + _CHANGED) % 4]
)
FLAGS = "--score score --prediction prediction --by site --id id --target 0.7 --budget 400"


def read(path):
    return pl.read_csv(path, infer_schema=False)


def fill(path):
    sheet = read(path)
    sheet = sheet.with_columns(label=LABEL[sheet["text"].cast(int)])
    sheet.write_csv(path)
    return sheet


def saved(path="m.sfc"):
    return Path(path).read_bytes()


@pytest.fixture(scope="module")
def first_round(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("round")):
        POOL.write_csv("pool.csv")
        assert main(f"start pool.csv {FLAGS} -o m.sfc".split()) == 0
        assert main(["pick", "m.sfc", "pool.csv", "-o", "sheet.csv"]) == 0
        fill("sheet.csv")
        assert main(["update", "m.sfc", "sheet.csv", "-o", "clean.sfc"]) == 0
    return folder


@pytest.fixture
def sheet(run, first_round):
    """The first round, filled in as sheet.csv. clean.sfc has counted it, and m.sfc has not."""
    shutil.copytree(first_round, ".", dirs_exist_ok=True)
    return read("sheet.csv")


def _one_cell(column, change):
    def spoil(sheet, rng):
        cells, row = sheet[column].to_list(), rng.integers(len(sheet))
        cells[row] = cells[row] and change(cells[row])
        return sheet.with_columns(pl.Series(column, cells, pl.String))

    return spoil


def _column(expression):
    return lambda sheet, _: sheet.with_columns(expression)


_NUMBER = pl.col("score").str.strip_suffix("%").cast(float)
HARMLESS = {
    "ids lose digits": _column(pl.col("id").str.slice(0, 15) + "0000"),
    "a tool's own ids": _column(pl.int_range(pl.len()).cast(str).alias("id")),
    "rounded ids": _column(pl.lit("1.23457E+18").alias("id")),
    "dates": _column(pl.lit("02-Jan").alias("site")),
    "percent": _column((100 * _NUMBER).cast(str) + "%"),
    "4 digits": _column(_NUMBER.round(4).cast(str)),
    "capitals": _column(pl.col("pick_code").str.to_uppercase()),
    "no predictions": _column(pl.lit("").alias("prediction")),
    "shuffled": lambda sheet, rng: sheet[rng.permutation(len(sheet))],
    "twice": lambda sheet, _: pl.concat([sheet, sheet]),
}
HARMFUL = {
    "a typo": _one_cell("label", lambda text: text[:2] + text[3:]),
    "a capital": _one_cell("label", str.title),
    "a question mark": _one_cell("label", lambda _: "?"),
    "a cut code": _one_cell("pick_code", lambda text: text[:-3]),
    "a changed code": _one_cell("pick_code", lambda text: text[:9] + text[:8:-1]),
    "a lost code": _one_cell("pick_code", lambda _: None),
}


def test_a_spoiled_sheet_counts_as_the_clean_one_or_changes_nothing(sheet):
    fresh, spoilers = saved(), HARMLESS | HARMFUL

    @settings(max_examples=12, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.sampled_from(list(spoilers)), min_size=1, max_size=4), st.integers(0, 99))
    def check(names, seed):
        Path("m.sfc").write_bytes(fresh)
        spoiled, rng = sheet, np.random.default_rng(seed)
        for name in names:
            spoiled = spoilers[name](spoiled, rng)
        spoiled.write_csv("back.csv")
        status = main(["update", "m.sfc", "back.csv"])
        assert status == (2 if HARMFUL.keys() & set(names) else 0)
        assert saved() == (fresh if status else saved("clean.sfc"))
        assert main(["update", "m.sfc", "sheet.csv"]) == 0
        assert saved() == saved("clean.sfc")

    check()


def test_every_harmless_change_at_once_is_undone(run, sheet, rng):
    for spoil in HARMLESS.values():
        sheet = spoil(sheet, rng)
    sheet.write_csv("back.csv")
    assert "120 ids changed since `pick`" in run("update m.sfc back.csv").err
    assert saved() == saved("clean.sfc")


@pytest.mark.parametrize("moved", [pl.col("pick_code").reverse(), pl.col("pick_code").first()])
def test_codes_that_left_their_rows_are_refused(run, sheet, moved):
    sheet.with_columns(moved).write_csv("back.csv")
    assert "other rows' ids" in run("update m.sfc back.csv", 2).err


def test_a_row_with_no_code_that_cannot_count_is_not_used_up(run, sheet):
    sheet.drop("pick_code").with_columns(site=pl.lit("02-Jan")).write_csv("dates.csv")
    assert "ignored 60 rows" in run("update m.sfc dates.csv").err
    digits = pl.Series("score", [f"{float(text):.16g}" for text in sheet["score"]])
    sheet.drop("pick_code").with_columns(digits).write_csv("back.csv")
    assert "60 of the budget" in run("update m.sfc back.csv").out


def test_a_slip_is_named_and_a_new_class_can_be_confirmed(run, sheet):
    assert "warning" not in run("update m.sfc sheet.csv --dry-run").err
    labels = ["biling", "Log-in", "weather", *sheet["label"][3:]]
    sheet.with_columns(label=pl.Series(labels)).write_csv("back.csv")
    said = run("update m.sfc back.csv", 2).err
    assert "line 2 of back.csv has 'biling' (probably 'billing')" in said
    assert "'Log-in' (probably 'log in')" in said
    before, command = saved(), "update m.sfc back.csv --new-class biling --new-class Log-in"
    printed = run(f"{command} --dry-run")
    assert "'weather' is not among the classes" in printed.err
    assert "60 new labels" in printed.out
    assert saved() == before
    run(command)
    assert "60 counted before" in run("update m.sfc back.csv").out


def test_rounds_given_together_count_as_they_did_one_by_one(run, sheet):
    shutil.copy("sheet.csv", "0.csv")
    for number in range(1, 5):
        run(f"pick clean.sfc pool.csv -o {number}.csv")
        fill(f"{number}.csv")
        run(f"update clean.sfc {number}.csv")
    assert sf.load("clean.sfc").accept(SCORE, by=POOL["site"]).mean() > 0.3
    pl.concat(read(f"{number}.csv") for number in range(5)).sort("label").write_csv("all.csv")
    for number in range(5):
        read(f"{number}.csv").drop("pick_code").write_csv(f"old{number}.csv")
    for tables in ("4.csv 1.csv 0.csv 3.csv 2.csv", "all.csv", "old{}.csv " * 5):
        run(f"update m.sfc {tables.format(*range(5))} -o together.sfc")
        assert saved("together.sfc") == saved("clean.sfc")


def test_a_pool_with_no_ids_must_keep_its_rows(run, sheet):
    run(f"start pool.csv {FLAGS.replace('--id id', '')} -o rows.sfc")
    POOL[:-1].write_csv("shorter.csv")
    assert "counted twice" in run("pick rows.sfc shorter.csv -o next.csv", 2).err


def test_picking_onto_labels_that_were_not_counted_keeps_a_copy(run, sheet):
    assert "kept as kept-1-sheet.csv" in run("pick m.sfc pool.csv -o sheet.csv").err
    assert read("kept-1-sheet.csv").equals(sheet)


def _fill_workbook(path):
    book = openpyxl.load_workbook(path)
    names = [cell.value for cell in book.active[1]]
    for row in book.active.iter_rows(min_row=2):
        row[names.index("label")].value = str(LABEL[int(row[names.index("text")].value)])
    book.save(path)
    return names, book


def test_a_blind_workbook_has_a_drop_down_and_survives_openpyxl(run, sheet):
    run("pick m.sfc pool.csv -o blind.xlsx --blind")
    names, book = _fill_workbook("blind.xlsx")
    assert names == ["id", "text", "site", "label", "pick_code"]
    (rule,) = book.active.data_validations.dataValidation
    assert (rule.formula1, str(rule.sqref)[:2]) == (f'"{",".join(sorted(CLASSES))}"', "D2")
    run("update m.sfc blind.xlsx")
    assert saved() == saved("clean.sfc")


def test_a_long_drop_down_is_kept_on_a_hidden_sheet(run):
    names = [f"intent, number {row % 77}" for row in range(ROWS)]
    POOL.with_columns(prediction=pl.Series(names)).write_csv("pool.csv")
    run(f"start pool.csv {FLAGS} -o m.sfc")
    run("pick m.sfc pool.csv -o sheet.xlsx")
    assert {name for (name,) in openpyxl.load_workbook("sheet.xlsx")["choices"].values} == {*names}
    assert "60 left empty" in run("update m.sfc sheet.xlsx").out


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_a_sheet_survives_libreoffice(run, sheet, tmp_path):
    office = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    subprocess.run([*office, "--convert-to", "xlsx", "sheet.csv"], check=True, capture_output=True)
    assert "ids changed since `pick`" in run("update m.sfc sheet.xlsx").err
    assert saved() == saved("clean.sfc")


def test_a_retrained_model_reuses_labels_only_in_whole_rounds(run, sheet):
    RETRAINED.write_csv("new.csv")
    run(f"start new.csv {FLAGS} -o new.sfc")
    assert "--known" in run("update new.sfc sheet.csv", 2).err
    sheet.with_columns(id=pl.lit("lost")).write_csv("old.csv")
    run("pick new.sfc new.csv -o fresh.csv")
    run("pick new.sfc new.csv -o next.csv --known old.csv")
    picked = read("next.csv")
    assert picked["label"].is_not_null().equals(picked["id"].is_in(sheet["id"].to_list()))
    assert 0 < picked["label"].count() < 60
    assert "give the whole sheet" in run("update new.sfc next.csv", 2).err
    assert (picked["label"] == fill("fresh.csv")["label"]).all()  # which skips the empty ones
    fill("next.csv")
    read("next.csv")[:30].write_csv("top.csv")
    read("next.csv")[30:].write_csv("rest.csv")
    assert "30 of this sheet's 60 rows" in run("update new.sfc top.csv", 2).err
    run("update new.sfc top.csv rest.csv -o reused.sfc")
    run("update new.sfc fresh.csv")
    assert saved("reused.sfc") == saved("new.sfc")


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_labels_in_the_pool_count_only_in_whole_rounds(run, form):
    flagged = POOL.with_columns(label=pl.when(pl.int_range(ROWS) % 3 == 0).then(pl.Series(LABEL)))
    getattr(flagged, f"write_{form}")(f"pool.{form}")
    run(f"start pool.{form} {FLAGS} --label label -o m.sfc")
    said = run(f"pick m.sfc pool.{form} -o sheet.csv").err
    assert "give the whole sheet" in run("update m.sfc sheet.csv", 2).err
    assert f"{read('sheet.csv')['label'].null_count()} rows to label" in said
    assert "back whole" in said
    fill("sheet.csv")
    run("update m.sfc sheet.csv")
    assert sf.load("m.sfc").guarantee.rows == 60


def test_na_is_no_label_and_picking_again_keeps_corrections(run):
    some = pl.when(pl.int_range(ROWS) % 3 == 0).then(pl.Series(LABEL)).otherwise(pl.lit("NA"))
    POOL.with_columns(label=some).write_csv("pool.csv")
    run(f"start pool.csv {FLAGS} --label label -o m.sfc")
    for _ in range(2):
        assert "kept as" not in run("pick m.sfc pool.csv -o sheet.csv").err
    sheet = read("sheet.csv")
    assert 20 < sheet["label"].null_count() < 60
    sheet.with_columns(pl.col("label").fill_null("NA")).write_csv("na.csv")
    assert "'NA' (leave the cell empty)" in run("update m.sfc na.csv", 2).err
    sheet.with_columns(pl.col("label") + "s").write_csv("sheet.csv")
    assert "kept as" in run("pick m.sfc pool.csv -o sheet.csv").err


def test_an_audit_says_that_the_campaign_has_used_a_sheet(run, sheet):
    assert "already used the labels of 60 rows" in run("audit clean.sfc sheet.csv", 2).err
    assert "already used" not in run("audit m.sfc sheet.csv", 4).err


def test_no_command_takes_rows_picked_for_another_score_or_writes_over_labels(run, sheet):
    flags = "--score score --prediction prediction --by site --label label --target 0.7"
    RETRAINED.write_csv("new.csv")
    RETRAINED.with_columns(label=LABEL).write_csv("all.csv")
    run(f"fit all.csv {flags} -o fit.sfc")
    for command in (f"fit all.csv {flags}", "export fit.sfc --to json", "report fit.sfc"):
        assert "60 labels that" in run(f"{command} -o clean.sfc", 2).err
    read("new.csv").join(sheet["id", "label", "pick_code"], on="id").write_csv("rescored.csv")
    for table in ("rescored.csv", "new.csv --labels sheet.csv --id id --drop-unlabeled"):
        for command in (
            f"fit {{}} {flags} -o x.sfc",
            "audit fit.sfc {}",
            "monitor fit.sfc {} --state s",
        ):
            assert "--known" in run(command.format(table), 2).err
    run(f"fit sheet.csv {flags} -o x.sfc")
    run("pick clean.sfc pool.csv -o next.csv")
    fill("next.csv")
    assert "several rounds" in run(f"fit sheet.csv next.csv {flags} -o x.sfc", 2).err


def test_a_risk_score_with_units_goes_round_as_in_python(run):
    y, unit = np.where(SCORE > 0.85, "fraud", "legit"), np.arange(ROWS) // 3
    POOL.with_columns(customer=unit).write_csv("pool.csv")
    flags = "--risk score --positive fraud --classes legit,fraud --unit customer --target 0.7"
    run(f"start pool.csv {flags} --budget 200 -o m.sfc")
    options = {"classes": ["legit", "fraud"], "unit": unit, "target": 0.7, "budget": 200}
    cert = sf.start(SCORE, assumption=sf.Monotone("fraud"), **options)
    for dropped in ([], ["pick_code"]):
        run("pick m.sfc pool.csv -o sheet.csv")
        rows = cert.pick(SCORE, unit=unit)
        assert read("sheet.csv")["text"].cast(int).to_list() == rows.tolist()
        read("sheet.csv").with_columns(label=y[rows]).drop(dropped).write_csv("sheet.csv")
        run("update m.sfc sheet.csv")
        cert = cert.update(SCORE[rows], y[rows], ids=rows, unit=unit[rows])
    assert sf.load("m.sfc").class_floors(SCORE).tolist() == cert.class_floors(SCORE).tolist()
    assert cert.accept(SCORE).any()
    for command in ("show m.sfc", "report m.sfc -o page.html", "export m.sfc --to sql"):
        run(command)


def test_start_lists_no_flag_that_it_refuses(run):
    listed = run("start --help").out
    assert "--risk" in listed
    for flag in ("--features", "--context", "--sampled", "--shape", "--combine", "--max-miss"):
        assert flag not in listed


def test_known_labels_come_from_any_table_unless_they_disagree(run, sheet):
    truth = POOL.select("id", label=LABEL)
    truth.write_parquet("truth.parquet")
    sheet[:1].with_columns(label=pl.lit("other")).write_csv("second.csv")
    said = run("pick m.sfc pool.csv -o next.csv --known truth.parquet second.csv").err
    assert "1 row to label, and 59 more" in said
    assert read("next.csv")["label"].to_list() == [None, *sheet["label"][1:]]


def test_a_verdict_is_reused_only_for_the_prediction_that_it_judged(run):
    for name, pool in (("old", POOL), ("new", RETRAINED)):
        pool.write_csv(f"{name}.csv")
        run(f"start {name}.csv {FLAGS} --correct ok -o {name}.sfc")
        run(f"start {name}.csv --score score --id id --correct ok -o bare-{name}.sfc")
    POOL.with_columns(ok=1).write_csv("judged.csv")
    run("pick new.sfc new.csv -o next.csv --known judged.csv")
    picked = read("next.csv")
    assert picked["ok"].is_null().to_list() == _CHANGED[picked["text"].cast(int)].tolist()
    POOL.drop("prediction").with_columns(ok=1).write_csv("judged.csv")
    command = "pick bare-{0}.sfc {0}.csv -o {0}-next.csv --rows 9 --known judged.csv"
    assert "another model was right" in run(command.format("new"), 2).err
    assert "0 rows to label" in run(command.format("old")).err
    assert "must see it" in run("pick old.sfc old.csv -o next.csv --blind", 2).err


def test_a_refuted_campaign_accepts_nothing_anywhere_until_it_is_taken_back(run):
    table = POOL.with_columns(correct=POOL["prediction"].to_numpy() == LABEL)
    table.write_csv("pool.csv")
    run("start pool.csv --score score --id id --correct correct --target 0.7 -o m.sfc")
    table[:700].write_csv("first.csv")
    table[700:].write_csv("right.csv")
    table[700:].with_columns(correct=pl.col("score") < 0.85).write_csv("mistake.csv")
    run("update m.sfc first.csv")
    assert sf.load("m.sfc").accept(SCORE).mean() > 0.3
    assert "only an update that refuted" in run("update m.sfc --undo", 2).err
    run("update m.sfc right.csv -o clean.sfc")

    assert "Saved m.sfc" in run("update m.sfc mistake.csv", 3).err
    assert "accepts nothing" in run("score m.sfc pool.csv -o out.csv --target 0.01").err
    assert set(read("out.csv")["decision"]) == {"review"}
    assert "1,500 labels so far" in run("show m.sfc").out
    assert "accepts nothing" in run("export m.sfc --to sql --dialect sqlite -o m.sql").err
    with closing(sqlite3.connect(":memory:")) as base:
        base.execute("CREATE TABLE predictions AS SELECT 0.99 AS score")
        assert "review" in base.execute(Path("m.sql").read_text("utf-8")).fetchone()
    run("report m.sfc -o page.html")
    assert "accepts nothing from now on" in Path("page.html").read_text("utf-8")
    for command in ("update m.sfc right.csv", "pick m.sfc pool.csv -o next.csv --rows 5"):
        assert "--undo" in run(command, 3).err

    run("update m.sfc right.csv --undo")
    mended = sf.load("m.sfc")
    assert mended.floor(SCORE).tolist() == sf.load("clean.sfc").floor(SCORE).tolist()
    assert "taken back" in mended.notes[0]


def test_sorting_a_sheet_hides_no_gap_and_spoils_no_tail(run, sheet):
    row = pl.int_range(pl.len())
    for empty, said in ((row % 10 == 0, "count as wrong"), (row >= 54, "the last 6 rows")):
        back = sheet.with_columns(label=pl.when(~empty).then("label"))
        for nulls_last in (True, False):
            back.sort("label", nulls_last=nulls_last).write_csv("back.csv")
            assert said in run("update m.sfc back.csv --dry-run").err


def test_a_half_filled_sheet_of_release_0_3_has_no_gaps(run):
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)
    sheet = read("plain-sheet.csv")
    label = sheet.columns[-2]
    sheet.with_columns(pl.when(pl.int_range(pl.len()) < 30).then(label)).write_csv("half.csv")
    warned = run("update plain.sfc half.csv").err
    assert "the last 30 rows" in warned
    assert "passed over" not in warned
    sheet[30:].write_csv("rest.csv")
    run("update plain.sfc rest.csv")
    record = json.loads(Path("plain.json").read_text())
    floors = sf.load("plain.sfc").floor(**record["query"])
    assert (floors >= np.array(record["counted"]["floor"]) - 1e-12).all()
    assert not fit_of(sf.load("plain.sfc")).campaign.counts.unknown.any()


@pytest.mark.parametrize("name", ["plain", "risk-units"])
def test_a_sheet_of_release_0_3_gives_the_floors_that_it_gave_then(run, name):
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)
    record = json.loads(Path(f"{name}.json").read_text())
    run(f"update {name}.sfc {name}-sheet.csv")
    floors = sf.load(f"{name}.sfc").floor(**record["query"])
    assert floors == pytest.approx(record["counted"]["floor"], abs=1e-12)


def test_rows_that_nobody_was_asked_to_label_can_be_dropped(run, sheet):
    some = pl.when(pl.int_range(ROWS) % 10 == 0).then(pl.Series(LABEL))
    POOL.with_columns(label=some).write_csv("some.csv")
    assert "--drop-unlabeled" in run("update m.sfc some.csv", 2).err
    assert "150 new labels. " in run("update m.sfc some.csv --drop-unlabeled").out


def test_verdicts_on_a_sheet_show_a_weak_class(run):
    POOL.with_columns(prediction=np.arange(ROWS) % 8).write_csv("pool.csv")
    flags = "--score score --prediction prediction --correct ok --target 0.6"
    run(f"start pool.csv {flags} -o m.sfc")
    for _ in range(2):
        run("pick m.sfc pool.csv -o sheet.csv --rows 400")
        read("sheet.csv").with_columns(ok=pl.col("prediction") != "3").write_csv("sheet.csv")
        assert "go to review" in run("update m.sfc sheet.csv").out
    assert sf.load("m.sfc").accept([0.9, 0.9], predictions=[2, 3]).tolist() == [True, False]
