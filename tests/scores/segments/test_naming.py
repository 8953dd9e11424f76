"""Which segments are tried, named, called weak and dropped, and which new cells are bad."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import surefloor as sf
from surefloor.certificate import fit_of
from surefloor.cli import main
from surefloor.data.batches import joined
from surefloor.scores.segments.candidates import candidates, word_conditions
from surefloor.scores.segments.conditions import Condition, Segment
from surefloor.scores.segments.context import Column, Kind, as_context
from surefloor.scores.segments.descent import descend
from surefloor.scores.segments.ids import looks_like_ids
from surefloor.scores.segments.reading import Reading
from surefloor.stored.segments import upgrade_segments

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.SurefloorWarning")

ROWS = 1000
SCORE, LEVEL, COIN = np.random.default_rng(0).random((3, ROWS))
WEAK = LEVEL > 0.9
RIGHT = np.where(WEAK, 0.2, 0.98) > COIN


def fit(cells, right=RIGHT):
    return sf.certify_scores(SCORE, right, context={"x": cells}, target=0.9)


def reasons(cert, cells):
    cert = pickle.loads(pickle.dumps(cert))
    return cert.decide([0.99] * len(cells), context={"x": cells})["reason"].to_list()


def set_aside(cert):
    segments = json.loads(sf.export(cert, to="json"))["segments"]
    return [condition["words"] for segment in segments for condition in segment]


def tried(cells, name="x"):
    found = candidates(Column.of(name, cells, len(cells)), fewest=5)
    return [family.condition(place) for family in found for place in range(len(family))]


def test_a_stray_word_does_not_turn_off_the_type_of_a_column():
    amounts = ["unknown", *["pending"] * 5, *(f"{level * 1000:.2f}" for level in LEVEL[6:])]
    cert = fit(amounts)
    good = ["12.5", "Pending", "1 000,50"]
    assert reasons(cert, good) == ["", "", "weak segment"]
    assert reasons(cert, ["$912.50", "unknown", "2024-01-01", "1,234"]) == ["bad value"] * 4
    assert "unknown" not in sf.export(cert, to="json")
    assert "is not written like" in str(cert.explain(0.99, context={"x": "$5"}))


def test_a_stray_number_among_dates_lets_no_other_number_pass():
    days = np.datetime64("1980-01-01") + (LEVEL * 300).astype(int)
    cert = fit(["0"] * 5 + list(days[5:].astype(str)))
    assert reasons(cert, ["1980-01-02", "25/09/1980", "29489"]) == ["", "bad value", "bad value"]
    assert reasons(cert, np.zeros(1)) == [""]


@pytest.mark.parametrize("container", [list, np.array, pl.Series, pd.Series])
def test_long_codes_keep_every_digit(container):
    stores = 10**17 + (LEVEL * 10).astype(int)
    cert = fit(container(stores.tolist()))
    assert set_aside(cert) == ["x is '100000000000000009'"]
    assert reasons(cert, container([10**17 + 9, 10**17 + 8])) == ["weak segment", ""]
    assert reasons(cert, [1e17]) == ["bad value"]


def test_a_recode_keeps_the_decimal_commas_of_a_column(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kg = np.where(np.arange(ROWS) < 9, -999, (1 + LEVEL * 9).round(3))
    pl.DataFrame({"score": SCORE, "ok": RIGHT, "kg": kg}).write_csv(
        "t.csv", separator=";", decimal_comma=True
    )
    flags = "--score score --correct ok --target 0.9 --context kg --recode kg:-999="
    assert main(f"fit t.csv {flags} -o m.sfc".split()) == 0
    decided = sf.load("m.sfc").decide([0.99] * 3, context={"kg": [2.0, 9.9, None]})
    assert decided["reason"].to_list() == ["", "weak segment", ""]


def test_batches_join_into_the_column_that_they_came_from():
    cells = ["web", None, "7", "3,5", "Web", "2024-01-01", "fax", "1.5"]
    parts = [Column.of("x", pl.Series(cells[at : at + 1], dtype=pl.String), 1) for at in range(8)]
    assert joined(parts).keys().tolist() == Column.of("x", cells, 8).keys().tolist()


def test_no_value_of_under_five_rows_is_named():
    names = np.array(["a", "b", "c"], dtype=object)[np.arange(ROWS) % 3]
    top = np.argsort(-SCORE)
    for rows, named in ((4, False), (5, True)):
        names[top[:rows]] = "rare"
        assert ("x is 'rare'" in set_aside(fit(names, names != "rare"))) == named


def test_rows_of_other_groups_count_towards_the_five():
    column = Column.of("x", ["a"] * 5 + ["b"] * 4, 9)
    (family,) = candidates(column.of_group(np.array([0, 1, 5, 6, 7])), fewest=5)
    assert [str(family.condition(place)) for place in range(len(family))] == ["x is 'a'"]


def test_codes_get_no_ranges():
    codes = (LEVEL * 40).astype(int)
    diagnoses = [f"V{code}" if code < 12 else f"{code}.5" for code in codes]
    declared = [
        pd.Series(codes, dtype="category"),
        pl.Series(codes.astype(str), dtype=pl.Categorical),
    ]
    for conditions in (*map(tried, [*declared, diagnoses]), tried(codes, "storeId")):
        assert len(conditions) == 40
        assert not any(condition.is_range for condition in conditions)


def test_the_command_takes_codes_and_its_pattern_takes_no_ids(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    email = np.where(WEAK, "ann@example.org", "bob@example.org")
    columns = {"score": SCORE, "ok": RIGHT, "job": (LEVEL * 20).astype(int), "from": email}
    pl.DataFrame(columns).write_csv("t.csv")
    flags = "--score score --correct ok --target 0.9 --context *,job:codes"
    assert main(f"fit t.csv {flags} -o m.sfc".split()) == 0
    cert = sf.load("m.sfc")
    assert sorted(set_aside(cert)) == ["job is 18", "job is 19"]
    assert "from" not in dict(fit_of(cert).header.columns)["context"]


def test_one_value_of_a_quantity_is_set_aside_only_beyond_doubt():
    balance = (LEVEL * 60).astype(int)
    unlucky = np.flatnonzero(balance == 30)[np.argsort(-SCORE[balance == 30])][:4]
    assert "x is 30" not in set_aside(fit(balance, ~np.isin(np.arange(ROWS), unlucky)))
    assert "x is 30" in set_aside(fit(balance, balance != 30))


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("x", np.arange(ROWS), True),
        ("x", [f"r{row // 2}" for row in range(ROWS)], True),
        ("x", ["ann@example.org", "bob@example.org"] * 3, True),
        ("patientId", np.arange(ROWS) // 10, True),
        ("x", [f"c{row // 15}" for row in range(ROWS)], False),
        ("x", pd.Series(np.arange(ROWS) // 2).astype(str).astype("category"), False),
        ("x", (LEVEL * 2000).astype(int), False),
        ("x", LEVEL, False),
        ("x", [f"write to u{row}@example.org today" for row in range(ROWS)], False),
    ],
)
def test_ids_are_told_from_codes_amounts_and_free_text(name, cells, expected):
    assert looks_like_ids(Column.of(name, cells, len(cells))) == expected


def test_free_text_gives_conditions_on_its_words():
    verbs = np.where(WEAK, "freeze", "antifreeze")
    texts = [f"please {verb} card {row}" for row, verb in enumerate(verbs)]
    cert = fit(texts)
    assert cert.segments["segment"].to_list() == ["x has the word 'freeze'"]
    assert reasons(cert, ["FREEZE!", "a freezer"]) == ["weak segment", ""]

    column = Column.of("x", [None, *texts], ROWS + 1)
    words = word_conditions(column)
    assert len(words) == 4  # no card's number
    for place, count in enumerate(words.totals()):
        mask = words.condition(place).mask(column)
        assert (mask.sum(), mask.tolist()) == (count, words.mask(place).tolist())


def test_noise_is_seldom_called_weak_though_it_is_set_aside():
    rng = np.random.default_rng(0)
    named = 0
    precautions = 0
    for _ in range(20):
        cert = fit(
            pd.Series(rng.integers(60, size=ROWS), dtype="category"), rng.random(ROWS) < 0.94
        )
        named += len(cert.segments) > 0
        precautions += fit_of(cert).facts().get("segments_set_aside_as_a_precaution", 0)
    assert precautions > 0
    assert named <= 2


def test_a_segment_that_more_rows_clear_is_dropped():
    first = Segment((Condition("x", Kind.NUMBER, "1"),))
    offers = iter([[first]])
    hit = COIN < 0.97
    context = as_context({"x": LEVEL < 0.4}, ROWS)
    end = descend(SCORE, hit, context, 0.9, 0.05, 0, lambda *_: next(offers, []))
    assert (end.segments, end.share) == ((), 0.125)
    assert end.edge < 0.3


def test_what_was_text_in_an_older_file_still_matches():
    conditions = {
        str(place): {"column": "x", "kind": "text", "value": value}
        for place, value in enumerate(["?", "50%"])
    }
    document = {"context": {"x": ["text"]}, "segments": {"0": {"segment": conditions}}}
    upgrade_segments(document)
    assert [condition["value"] for condition in conditions.values()] == ["?", "0.5"]
    stored = document["context"]["x"]
    reading = Reading(tuple(Kind[kind.upper()] for kind in stored["kinds"]), tuple(stored["words"]))
    column, bad = reading.read(Column.of("x", ["?", "-", "30%", None], 4))
    assert bad.tolist() == [False, False, False, True]
    assert Condition("x", Kind.TEXT, "?").mask(column).tolist() == [True, False, False, False]


def test_a_long_code_was_a_number_in_an_older_file_and_still_matches():
    condition = {"column": "x", "kind": "number", "value": str(10**17)}
    segments = {"0": {"segment": {"0": condition}}}
    document = {"context": {"x": ["text", "number"]}, "segments": segments}
    upgrade_segments(document)
    reading = Reading((Kind.TEXT, Kind.NUMBER), long_codes=document["context"]["x"]["long_codes"])
    column, bad = reading.read(Column.of("x", [str(10**17), str(2 * 10**17), "x"], 3))
    assert not bad.any()
    assert Condition("x", Kind.NUMBER, str(10**17)).mask(column).tolist() == [True, False, False]


def test_with_units_the_rows_of_other_groups_do_not_count():
    """Three units are from 'rare'. Each has a row in both groups, but they are not five."""
    top = np.sort(SCORE)[-3] <= SCORE
    names = np.where(top, "rare", np.array(["a", "b"])[np.arange(ROWS) % 2])
    twice = {
        "context": {"x": np.tile(names, 2)},
        "by": np.repeat(["north", "south"], ROWS),
        "target": 0.9,
    }
    score = np.append(SCORE, SCORE**2)
    for unit, named in ((None, True), (np.tile(np.arange(ROWS), 2), False)):
        cert = sf.certify_scores(score, np.tile(~top, 2), unit=unit, **twice)
        assert ("x is 'rare'" in set_aside(cert)) == named


@pytest.mark.parametrize("form", ["{day}/09/19{year}", "Sep {day}, 19{year}", "${year}{day}.50"])
def test_dates_and_amounts_that_would_stay_text_are_refused(form, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cells = [form.format(day=1 + row % 28, year=10 + int(LEVEL[row] * 90)) for row in range(ROWS)]
    with pytest.raises(sf.InputError, match="a weak range would be missed"):
        fit(cells)
    columns = {"score": SCORE, "ok": RIGHT, "x": cells, "y": np.arange(ROWS) % 2}
    pl.DataFrame(columns).write_csv("t.csv")
    command = "fit t.csv --score score --correct ok --target 0.8 -o m.sfc --context"
    for context in ("x", "*"):
        assert main(f"{command} {context}".split()) == 2
        assert "(--context x:codes)" in capsys.readouterr().err
    assert main(f"{command} x:codes".split()) == 0
