"""--recode, and the other ways in which people write verdicts and labels."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from surefloor.tables.recoding import parse_recodes, recode_text, recoded
from tests.columns.cases import CODES, FIT, PREDICTED, SCORE, Y, clean_floors, save, scored

LEVELS = 1 + (SCORE > 0.9) + (SCORE > 0.99)
WORDS = np.array(["", "low", "medium", "high"])[LEVELS]
FLAGS = "--label y --prediction c --score s"


def test_words_become_a_score_and_the_certificate_remembers(run):
    fit = FIT.format(f"{save('a.csv', y=Y, c=PREDICTED, s=WORDS)} {FLAGS}")
    printed = run(fit, 2).err
    assert "encode it: with --recode s:" in printed
    assert "mend" not in printed
    assert "does not list it" in run(f"{fit} --recode s:low=1,high=3", 2).err
    run(f"{fit} --recode S:low=1,medium=2,high=3")
    expected = clean_floors(LEVELS)
    assert np.array_equal(scored(run, "a.csv"), expected)
    assert pl.read_parquet("out.parquet")["s"].to_list() == WORDS.tolist()
    save("b.jsonl", s=[" high ", "sure", None])
    assert scored(run, "b.jsonl").tolist() == [expected.max(), 0, 0]
    assert scored(run, "b.jsonl", "--recode s:sure=3").tolist() == [*[expected.max()] * 2, 0]


def test_a_recode_follows_its_column_to_another_name(run):
    save("a.parquet", y=Y, c=PREDICTED, s=4 - LEVELS)
    run(FIT.format(f"a.parquet {FLAGS} --recode s:1=3,3=1"))
    save("b.jsonl", out=[{"rank": 4.0 - level} for level in LEVELS.tolist()])
    assert np.array_equal(scored(run, "b.jsonl", "--score out.rank"), clean_floors(LEVELS))


@pytest.mark.parametrize(
    ("column", "flags"),
    [
        ("y", "--label y --prediction c --score s"),
        ("y", "--label y --prediction c --score s --labels b.csv --id id"),
        ("p.k", "--label word --proba p.v --classes p.k"),
        ("m", "--label word --proba m"),
    ],
)
def test_coded_labels(run, column, flags):
    top = [(["ant", "bee", "fly"].index(c), s) for c, s in zip(PREDICTED, SCORE, strict=True)]
    lists = {
        "p": [[{"k": k, "v": float(v)}, {"k": (k + 1) % 3, "v": 0.0}] for k, v in top],
        "m": [{str(k): float(v)} for k, v in top],
    }
    save("a.csv", id=np.arange(len(Y)), y=CODES, word=Y, c=PREDICTED, s=SCORE, **lists)
    save("b.csv", id=np.arange(len(Y)), y=CODES * 1.0)
    run(FIT.format(f"a.csv {flags} --recode {column}:0=ant,1=bee,2=fly"))
    assert np.array_equal(scored(run, "a.csv"), clean_floors())


def test_a_recode_is_never_ignored_in_silence(run):
    fit = FIT.format(f"{save('a.csv', y=Y, c=PREDICTED, s=SCORE, z=Y)} {FLAGS}") + " --recode"
    assert "no column 'q' for --recode" in run(f"{fit} q:a=b", 2).err
    assert "no effect on 'z'" in run(f"{fit} z:a=b").err
    for text in ("a=b", "y:a", "y:a=0,5", "y:a=1,a=2"):
        assert "--recode" in run(f"{fit} {text}", 2).err


def test_a_recode_is_read_back_as_it_was_saved():
    recodes = parse_recodes(["ns:conf:>=5=high,12:30=noon", "ns:conf: n/a ="])
    assert recodes == {"ns:conf": {">=5": "high", "12:30": "noon", "n/a": ""}}
    assert parse_recodes([recode_text("ns:conf", recodes["ns:conf"])]) == recodes


@pytest.mark.parametrize("words", ["Y N", "T F", "Pass FAIL", "good bad"])
def test_verdicts(run, words):
    save("a.csv", ok=np.where(Y == PREDICTED, *words.split()), s=SCORE)
    fit = FIT.format("a.csv --correct ok --score s")
    if "good" in words:
        advice = "--recode ok:good=1,bad=0"
        assert advice in run(fit, 2).err
        fit += f" {advice}"
    run(fit)
    assert np.array_equal(scored(run, "a.csv"), clean_floors())


def test_one_of_several_annotators_is_drawn_for_each_item(run):
    ids = np.arange(600)
    save("a.csv", id=ids, c=["a"] * len(ids), s=np.ones(len(ids)))
    labels = pl.DataFrame({"id": ids.repeat(4), "y": ["a", "a", "b", None] * len(ids)})
    fit, saved = f"fit a.csv {FLAGS} --labels y.csv --id id --target 0.5 -o m.sfc", []
    for rows in (labels, labels.reverse()):
        rows.write_csv("y.csv")
        run(f"{fit} --unit id")
        saved.append(Path("m.sfc").read_bytes())
    assert saved[0] == saved[1]
    assert 0.55 < scored(run, "a.csv")[0] < 2 / 3  # a majority vote would give nearly 1
    assert "pass --unit id" in run(fit, 2).err


@pytest.mark.parametrize("table", ["a.csv", "a.jsonl", "a.parquet"])
def test_an_empty_label_can_mean_that_there_is_no_such_thing(run, table):
    labels = [str(y) if y == c else None for y, c in zip(Y, PREDICTED, strict=True)]
    save(table, y=labels, c=PREDICTED, s=SCORE)
    run(FIT.format(f"{table} {FLAGS} --recode y:=nothing"))
    assert np.array_equal(scored(run, table), clean_floors())
    save(table, y=labels[:60], c=PREDICTED[:60], s=SCORE[:60])
    assert "60 rows" in run(f"audit m.sfc {table}", 4).out  # the certificate remembers it


def test_every_kind_of_empty_cell_is_recoded():
    floats = pl.Series([1.5, None, np.nan, np.inf, -np.inf])
    assert recoded(floats, {"": "x", "-inf": "y"}).to_list() == ["1.5", "x", "x", "x", "y"]
    assert recoded(pl.Series(["NA", None, " "]), {"": "x"}).to_list() == ["NA", "x", "x"]


def test_a_recode_keeps_the_decimal_commas_of_the_other_cells(run):
    run(FIT.format(f"{save('a.csv', y=Y, c=PREDICTED, s=SCORE)} {FLAGS}"))
    cells = [*(str(score).replace(".", ",") for score in SCORE), "-999,0", "sure"]
    Path("b.csv").write_text("c;s\n" + "".join(f"ant;{cell}\n" for cell in cells))
    floors = scored(run, "b.csv", "--recode s:-999=,sure=1.0")
    assert floors.tolist() == [*clean_floors(), 0, clean_floors().max()]
