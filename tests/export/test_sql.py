"""The exported SQL gives our answers on real engines."""

import json
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace

import duckdb
import numpy as np
import polars as pl
import pytest
import sqlglot
from hypothesis import given
from hypothesis import strategies as st

import surefloor as sf
from surefloor.certificate import Query, as_certificate, fit_of
from surefloor.export import rules
from surefloor.export.dialects import DIALECTS, Dialect
from surefloor.export.stretches import stretches
from tests.export.cases import AWKWARD, NAMES, ODD_NAME, TYPED, case, disagreements, typed
from tests.export.engines import ENGINES, on_sqlite, quoted

pytestmark = pytest.mark.xdist_group("exporting")  # so that one process fits the cases

NOT_IN_SQLITE = ("decimal groups", "text scores")
CONNECT = {"sqlite": sqlite3.connect, "duckdb": duckdb.connect}


@pytest.mark.parametrize("dialect", ENGINES)
@pytest.mark.parametrize("name", NAMES)
def test_every_edge_gets_our_answer_and_never_a_higher_floor(name, dialect):
    double = case(name)
    sql, single = sf.export(double.cert, dialect=dialect), double.as_float32()
    assert {"accept", "review"} == set(double.answers()["decision"])
    for one in (double, replace(single, rows=single.rows[-2000:])):
        higher, different = disagreements(one, ENGINES[dialect](sql, one.rows))
        assert higher == 0
        assert different == 0 or (not one.exact and different < len(one.rows) / 10)


@pytest.mark.parametrize(
    ("name", "reasons"),
    [
        ("weak_class", {"weak class", "uncovered prediction"}),
        ("weak_free_text", {"weak class"}),
        ("weak_output_class", {"weak class", "uncovered prediction"}),
        ("weak_top", {"weak top"}),
        ("weak_bottom", {"weak top"}),
        ("weak_top_of_a_risk", {"weak top"}),
        ("weak_units", {"weak units"}),
    ],
)
def test_the_cases_reach_each_reason_of_the_guard(name, reasons):
    assert reasons <= set(case(name).answers()["reason"])


def test_logits_that_are_not_on_an_edge_get_our_answer(rng):
    one = case("logits")
    one = replace(one, rows=pl.DataFrame(rng.normal(size=(500, 3)) * 3, list(one.numbers)))
    assert disagreements(one, on_sqlite(sf.export(one.cert, dialect="sqlite"), one.rows)) == (0, 0)


def test_rows_that_tie_on_every_score_get_our_floor_exactly():
    one = case("several_scores")
    one = replace(one, rows=one.rows.filter(a=0, b=9))
    assert disagreements(one, on_sqlite(sf.export(one.cert, dialect="sqlite"), one.rows)) == (0, 0)


def test_a_ranking_that_is_a_little_too_high_is_caught(monkeypatch):
    one, found = case("several_scores"), []
    fit = fit_of(one.cert)
    # Rows just below each edge, found by halving between a poor row and a good one.
    low, high, edges = 0.0, 1.0, fit.curves.up.edge
    for _ in range(60):
        middle = np.broadcast_to((low + high) / 2, len(edges))
        below = fit.assess(Query(np.column_stack([1 - middle, 4 * middle]))).score < edges
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    one = replace(one, rows=pl.DataFrame({"a": 1 - low, "b": 4 * low}))
    for drop in (rules.DROP, -rules.DROP):
        monkeypatch.setattr(sys.modules[stretches.__module__], "DROP", drop)
        found += [disagreements(one, on_sqlite(sf.export(one.cert, dialect="sqlite"), one.rows))[0]]
    assert found[0] == 0 < found[1]


def test_a_refuted_campaign_accepts_nothing_and_says_why():
    score = np.linspace(0, 1, 2000)
    with pytest.raises(sf.AssumptionRefuted) as raised:
        sf.start(score, target=0.8).update(score, score < 0.6, ids=range(len(score)))
    sql = sf.export(raised.value.certificate, dialect="sqlite")
    found = on_sqlite(sql, pl.DataFrame({"score": score}))
    assert (found["floor"].max(), set(found["decision"]), "refute" in sql) == (0, {"review"}, True)
    (group,) = json.loads(sf.export(raised.value.certificate, to="json"))["curves"]
    assert all(step["reason"] and not step["floor"] for step in group["steps"])


def test_the_comment_has_the_whole_guarantee_and_every_segment():
    cert = case("weak_segments").cert
    comment = " ".join(sf.export(cert).partition("\n\n")[0].replace("--", "").split())
    assert all(str(words) in comment for words in (cert.guarantee, *cert.segments["segment"]))


def test_the_comment_says_which_group_and_label_a_segment_is_for():
    assert "code is 2 in group 1, for the label 'ok'" in sf.export(case("weak_sides").cert)


def test_edges_that_are_one_float_too_low_are_caught(monkeypatch):
    def too_low(*arguments):
        found = stretches(*arguments)
        return [replace(own, start=float(np.nextafter(own.start, -np.inf))) for own in found]

    monkeypatch.setattr(rules, "stretches", too_low)
    one = case("scores")
    assert disagreements(one, on_sqlite(sf.export(one.cert, dialect="sqlite"), one.rows))[0] > 10


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=20))
def test_any_double_is_read_back_exactly(values):
    for name, connect in CONNECT.items():
        numbers = ", ".join(Dialect.of(name).number(value) for value in values)
        assert name == "sqlite" or all("e" in one.lower() for one in numbers.split(", "))
        with closing(connect(":memory:")) as db:
            assert list(db.execute(f"SELECT {numbers}").fetchone()) == values


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("name", ["awkward_groups", "one_logit", "weak_sides"])
def test_every_dialect_parses_as_one_select_with_its_groups_as_text(name, dialect):
    cert = as_certificate(fit_of(case(name).cert).with_header(model_id="m\nDROP TABLE t; */ \\"))
    sql = sf.export(cert, dialect=dialect, table="db.my table")
    (select,) = sqlglot.parse(sql, dialect)
    assert select.named_selects[-3:] == ["floor", "decision", "reason"]
    assert (select.find(sqlglot.exp.Table).db, "DROP" in sql) == ("db", True)
    texts = {literal.this for literal in select.find_all(sqlglot.exp.Literal)}
    assert name != "awkward_groups" or texts >= set(AWKWARD)
    assert " ".join(str(cert.guarantee).split()[:9]) in sql


@pytest.mark.parametrize("dialect", ENGINES)
def test_names_stay_names_and_a_column_that_ignores_case_does_not(dialect):
    cert = case("awkward_groups").cert
    sql = sf.export(cert, dialect=dialect, table=ODD_NAME, columns={"by": ODD_NAME}, prefix="'")
    with closing(CONNECT[dialect](":memory:")) as db:
        name = quoted(ODD_NAME)
        db.execute(f"CREATE TABLE {name} (score DOUBLE, {name} TEXT COLLATE NOCASE, floor INT)")
        db.execute(f"INSERT INTO {name} VALUES (0.1, 'a', 1), (0.99, 'IT''S', 1)")
        cursor = db.execute(sql)
        assert [row[-1] for row in sorted(cursor.fetchall())] == ["low floor", "unseen group"]
        assert cursor.description[-1][0] == "'reason"


@pytest.mark.parametrize(
    ("name", "dialect"),  # SQLite has no decimals, and takes no text for a score
    [(n, d) for n in TYPED for d in ENGINES if d != "sqlite" or n not in NOT_IN_SQLITE],
)
def test_columns_of_other_types_get_our_reasons(name, dialect):
    one, rows, reasons = typed(name)
    found = ENGINES[dialect](sf.export(one.cert, dialect=dialect), rows)
    assert found["reason"].to_list() == reasons


def test_a_query_too_long_for_a_bigquery_view_gets_a_warning():
    with pytest.warns(sf.SurefloorWarning, match="a view in bigquery may have only 256,000"):
        assert len(sf.export(case("thousand_groups").cert, dialect="bigquery")) < 1_000_000


def test_sqlite_takes_neither_text_for_a_score_nor_a_near_float_for_a_group():
    cert = sf.certify_scores([0.0] * 100, [True] * 100, by=[1] * 100, reverse=True)
    rows = pl.DataFrame({"score": [0.0, 0.0], "by": [1.0, 1 + 2**-52]})
    sql = sf.export(cert, dialect="sqlite")
    assert on_sqlite(sql, rows)["reason"].to_list() == ["", "unseen group"]
    assert set(on_sqlite(sql, rows.with_columns(score=pl.lit("n/a")))["reason"]) == {"bad value"}
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        on_sqlite(sql, rows.drop("by"))


@pytest.mark.parametrize(
    ("dialect", "name"),
    [("spark", "${env}"), ("bigquery", "a\\"), ("sqlite", "\0"), ("duckdb", "")],
)
def test_a_name_that_quoting_cannot_protect_is_refused(dialect, name):
    with pytest.raises(sf.InputError, match="rename"):
        sf.export(case("scores").cert, dialect=dialect, columns={"score": name})


def test_a_risk_score_gives_floors_for_the_labels_of_a_column_that_is_named():
    one = case("risk")
    one = replace(one, rows=one.rows.with_columns(prediction=pl.lit("ok")))
    sql = sf.export(one.cert, dialect="sqlite", columns={"prediction": "prediction"})
    assert disagreements(one, on_sqlite(sql, one.rows)) == (0, 0)
    assert "not for any that the table has" in sf.export(one.cert)
