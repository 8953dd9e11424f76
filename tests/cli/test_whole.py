"""--whole, from a file to decisions, and the audit, the monitor and the page of whole units."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import surefloor as sf
from tests.scores.test_whole import FIT, LABELLED, NEW, by_hand, extracted, fitted

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")
FLAGS = "--score score --correct ok --whole --target 0.85 -o m.sfc"


def nested(table, path):
    items = pl.struct("score", "ok").alias("fields")
    table.group_by("document", maintain_order=True).agg(items).write_ndjson(path)


def test_a_unit_s_rows_may_lie_in_different_files(run):
    FIT.write_csv("fit.csv")
    printed = run(f"fit fit.csv --unit document --by kind {FLAGS}").out
    assert "of 1,500 units" in printed
    assert "had only missed fields" in printed

    NEW.head(2000).write_csv("a.csv")
    NEW.tail(-2000).write_csv("b.csv")
    printed = run("score m.sfc a.csv b.csv -o out.csv").err
    expected = fitted(FIT, by=FIT["kind"]).decide(
        NEW["score"], by=NEW["kind"], unit=NEW["document"]
    )
    assert pl.read_csv("out.csv")["floor"].to_list() == expected["floor"].to_list()
    assert "1,500 units" in printed


def test_an_unreadable_score_sends_its_unit_to_review_and_stops_a_fit(run):
    fitted(FIT).save("m.sfc")
    Path("new.csv").write_text("document,score,ok\na,0.99,1\nb,0.99,1\na,high,0\n")
    run("score m.sfc new.csv --score score -o out.csv")
    assert pl.read_csv("out.csv")["decision"].to_list() == ["review", "accept", "review"]
    error = run(f"fit new.csv --unit document {FLAGS}", 2).err
    assert "line 4" in error
    assert "--drop-unscored" not in error


def test_nested_output_goes_from_a_file_to_a_decision_for_each_document(run):
    nested(FIT, "fit.jsonl")
    nested(NEW, "new.jsonl")
    nested(LABELLED, "labelled.jsonl")
    run(f"fit fit.jsonl --rows fields {FLAGS}")
    run("score m.sfc new.jsonl --rows fields -o out.csv")
    found = pl.read_csv("out.csv")
    assert found["floor"].to_list() == list(
        fitted(FIT).floor(found["score"], unit=found["document"])
    )
    audit = json.loads(run("audit m.sfc labelled.jsonl --rows fields --json").out)
    assert (audit["verdict"], audit["rows"]) == ("passed", 1500)


def test_true_values_in_place_of_verdicts(run):
    values = pl.when(pl.col("score").is_not_null()).then(pl.format("v{}", "score"))
    table = FIT.with_columns(value=values)
    table.with_columns(truth=pl.when("ok").then("value").otherwise(pl.lit("other"))).write_csv(
        "f.csv"
    )
    flags = FLAGS.replace("--correct ok", "--label truth --prediction value")
    run(f"fit f.csv --unit document {flags}")
    rows = {"new": NEW["score"], "unit": NEW["document"]}
    assert (sf.load("m.sfc").floor(**rows) == fitted(FIT).floor(**rows)).all()


@pytest.mark.parametrize("flag", ["--drop-unscored", "--drop-unlabeled"])
def test_no_row_of_a_unit_may_be_skipped(run, flag):
    FIT.write_csv("fit.csv")
    fitted(FIT).save("old.sfc")
    assert "none may be skipped" in run(f"fit fit.csv --unit document {flag} {FLAGS}", 2).err
    assert "none may be skipped" in run(f"audit old.sfc fit.csv --correct ok {flag}", 2).err


def test_the_shift_is_judged_by_units(run):
    FIT.write_csv("fit.csv")
    run(f"fit fit.csv --unit document {FLAGS}")
    # As many units are accepted as before, but they hold nearly all the rows.
    good = NEW.filter(pl.min("score").over("document") > 0.85)
    pl.concat([NEW, *[good] * 5]).write_csv("long.csv")
    assert "shift" not in run("score m.sfc long.csv -o out.csv").err
    good.write_csv("easy.csv")
    run("score m.sfc easy.csv -o out.csv", 3)


def checked(check, table, **options):
    return check(
        fitted(FIT), table["score"], correct=table["ok"], unit=table["document"], **options
    )


def test_an_audit_counts_each_unit_once_and_its_missed_fields_against_it():
    audit = checked(sf.audit, LABELLED)
    units = by_hand(LABELLED)
    accepted = fitted(FIT).accept(units["score"], unit=units["document"])
    assert audit.passed
    assert audit.accepted_share == pytest.approx(accepted.mean())
    assert audit.accepted_accuracy == pytest.approx(units["ok"].filter(accepted).mean())
    assert checked(sf.audit, FIT).same_rows


def test_more_missed_fields_fail_the_audit_and_raise_the_alarm(rng):
    worse = extracted(rng, missing=0.25)
    assert checked(sf.audit, worse).verdict == "failed"
    assert checked(sf.monitor, worse).alarm
    assert not checked(sf.monitor, LABELLED).alarm
    assert "Do not rely" in checked(sf.report, worse).html


def test_without_labels_a_row_with_no_score_is_a_bad_value():
    audit = sf.audit(fitted(FIT), [0.99, np.nan, 0.99], unit=[1, 1, 2])
    assert audit.reasons == {"bad value": 1}


def test_a_row_for_each_unit_even_across_files(run):
    fitted(FIT).save("m.sfc")
    NEW.head(2000).write_csv("a.csv")
    NEW.tail(-2000).write_csv("b.csv")
    nested(NEW, "new.jsonl")
    decided = fitted(FIT).decide(NEW["score"], unit=NEW["document"])
    expected = dict(zip(NEW["document"], decided["floor"], strict=True))
    for table in ("a.csv b.csv --unit document", "new.jsonl --rows fields"):
        run(f"score m.sfc {table} --score score --row-per-unit -o out.csv")
        found = pl.read_csv("out.csv").drop("source_row", strict=False)
        assert found.columns == ["document", "floor", "decision", "reason"]
        assert found.select("document", "floor").rows() == list(expected.items())

    assert "Dask" in run("score m.sfc a.csv --row-per-unit --workers 1 -o parts", 2).err
    sf.certify_scores(NEW["score"], NEW["ok"], unit=NEW["document"]).save("fields.sfc")
    assert "--whole" in run("score fields.sfc a.csv --row-per-unit -o out.csv", 2).err


def test_summaries_of_whole_units_name_no_class(run):
    fitted(FIT).save("m.sfc")
    for text in (run("show m.sfc").out, checked(sf.report, LABELLED).html):
        assert "Share of units" in text
        assert "predicted class" not in text.lower()
