"""Whole units: docs/proofs/whole.md."""

import dask
import dask.array as da
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefloor as sf
import surefloor.distributed
from surefloor.scores.intake import fields
from tests.validity import DELTA, RUNS, holds

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")


def extracted(rng, documents=1500, missing=0.03):
    """Fields in no order. A missed field is a wrong row with no score, and of no known kind."""
    document = np.repeat(np.arange(documents), rng.integers(1, 6, documents))
    score = rng.random(len(document)) ** 0.1
    table = pl.DataFrame({"document": document, "score": score, "kind": document % 2})
    table = table.with_columns(ok=rng.random(len(score)) < np.where(score > 0.8, 0.99, 0.6))
    lost = rng.integers(documents + 20, size=int(missing * documents))
    missed = pl.DataFrame(
        {"document": lost, "ok": [False] * len(lost)}, {"document": int, "ok": bool}
    )
    table = pl.concat([table, missed], how="diagonal")
    return table[rng.permutation(len(table))]


def by_hand(table, weakest=pl.min):
    units = table.group_by("document").agg(weakest("score"), pl.all("ok"), pl.max("kind"))
    return units.drop_nulls("score")


def fitted(table, **options):
    options = {"target": 0.85, "unit": table["document"], "whole": True} | options
    return sf.certify_scores(table["score"], table["ok"], **options)


FIT = extracted(np.random.default_rng(1))
LABELLED = extracted(np.random.default_rng(2))
NEW = LABELLED.drop_nulls("score")


@settings(max_examples=8)
@given(
    st.integers(0, 2**32),
    st.sampled_from([{}, {"reverse": True}, {"shape": "unimodal"}, {"combine": "additive"}]),
)
def test_it_is_a_plain_fit_on_one_row_for_each_unit(seed, options):
    table = extracted(np.random.default_rng(seed), 300)
    new = NEW.head(200)
    weakest = pl.min
    if "reverse" in options:
        table, new = (rows.with_columns(-pl.col("score")) for rows in (table, new))
        weakest = pl.max
    units = by_hand(table, weakest)
    plain = sf.certify_scores(units["score"], units["ok"], by=units["kind"], target=0.7, **options)
    lowest = new.select(weakest("score").over("document"))["score"]

    cert = fitted(table, by=table["kind"], target=0.7, **options)
    decided = cert.decide(new["score"], by=new["kind"], unit=new["document"])
    assert decided.equals(plain.decide(lowest, by=new["kind"]))


def too_high(rng):
    """Every field that has a score is right, but a tenth of the documents lack one."""
    missed = np.flatnonzero(rng.random(300) < 0.101)
    unit = np.append(np.repeat(np.arange(300), 3), missed)
    score = np.append(rng.random(900), np.full(len(missed), np.nan))
    options = {"unit": unit, "whole": True, "target": 0.9, "delta": DELTA}
    cert = sf.certify_scores(score, ~np.isnan(score), **options)
    return cert.floor([1.0], unit=[0])[0] > 0.899


def test_the_floors_hold_for_whole_units(rng, unguarded):
    assert holds(sum(too_high(rng) for _ in range(RUNS)), RUNS, DELTA)


def test_leaving_missed_fields_out_fails_that_test(rng, unguarded, monkeypatch):
    checked = fields.Fields.checked

    def forgetful(*arguments, **keywords):
        rows = checked(*arguments, **keywords)
        return fields.Fields(rows.scored, rows.missed[:0])

    monkeypatch.setattr(fields.Fields, "checked", forgetful)
    assert not holds(sum(too_high(rng) for _ in range(RUNS)), RUNS, DELTA)


def test_most_good_units_are_accepted():
    accepted = fitted(FIT).accept(NEW["score"], unit=NEW["document"])
    good = NEW.select(pl.min("score").over("document") > 0.8).to_series()
    assert accepted[good].mean() > 0.85


@pytest.mark.parametrize(
    ("score", "kind", "reason"),
    [
        (None, 0, "bad value"),
        (np.inf, 0, "bad value"),
        (99.0, 0, "out of range"),
        (0.99, None, "bad value"),
        (0.99, 1, "bad value"),
        (0.3, 0, "low floor"),
    ],
)
def test_one_bad_field_sends_its_whole_unit_to_review(score, kind, reason):
    cert = fitted(FIT, by=FIT["kind"])
    decided = cert.decide([0.99, 0.99, score], by=[0, 0, kind], unit=["a", "b", "a"])
    assert decided["reason"].to_list() == [reason, "", reason]


def test_an_unseen_prediction_sends_its_unit_to_review():
    names = FIT.select(pl.when(pl.col("score") > 0).then(pl.col("kind").cast(str))).to_series()
    cert = fitted(FIT, predictions=names)
    decided = cert.decide([0.99] * 3, predictions=["0", "1", "ERROR"], unit=[1, 2, 1])
    assert decided["reason"].to_list() == ["uncovered prediction", "", "uncovered prediction"]
    assert decided["prediction"].to_list() == ["0", "1", "ERROR"]


def test_a_field_may_score_far_above_every_unit(rng):
    score = np.column_stack([rng.uniform(0.1, 0.2, 300), rng.uniform(0.9, 1, 300)]).ravel()
    cert = sf.certify_scores(score, [True] * 600, unit=np.arange(600) // 2, whole=True)
    assert cert.accept([0.19, 0.99], unit=[0, 0]).all()


def test_a_score_in_percent_does_not_stretch_the_range():
    stray = pl.DataFrame({"document": [3], "score": [99.0], "kind": [1], "ok": [True]})
    cert = fitted(pl.concat([FIT, stray]))
    assert cert.decide([0.99, 60], unit=[1, 1])["reason"].to_list() == ["out of range"] * 2


def test_outputs_with_a_missed_field():
    outputs = np.column_stack([1 - FIT["score"], FIT["score"]])
    options = {"unit": FIT["document"], "whole": True, "target": 0.85}
    table = FIT.with_columns(pl.max_horizontal("score", 1 - pl.col("score")))
    truth = (FIT["score"].fill_null(1) > 0.5) == FIT["ok"]
    cert = sf.certify_outputs(outputs, truth.cast(int), **options)
    floor = cert.floor([[0.01, 0.99], [0.9, 0.1]], unit=[1, 1])
    assert floor.tolist() == fitted(table).floor([0.9, 0.9], unit=[1, 2]).tolist()


def test_the_guarantee_is_about_units_and_survives_a_file(tmp_path):
    fitted(FIT).save(tmp_path / "m.sfc")
    cert = sf.load(tmp_path / "m.sfc")
    assert cert.guarantee.rows == 1500
    assert "every row of a unit is right and none is missing" in str(cert.guarantee)
    assert "1,500 labelled units" in str(cert.guarantee)
    rows = {"new": NEW["score"], "unit": NEW["document"]}
    assert cert.decide(**rows).equals(fitted(FIT).decide(**rows))
    assert (cert.ceiling(**rows) >= cert.floor(**rows)).all()
    assert cert.explain([0.99, 0.9], unit=[1, 1]).floor == cert.floor([0.9], unit=[1])[0]


@pytest.mark.filterwarnings("error")
def test_large_units_are_no_shift(rng):
    unit = np.repeat(np.arange(600), np.tile([1, 30], 300))
    score = rng.random(len(unit))
    cert = sf.certify_scores(score, score >= 0, unit=unit, whole=True)
    cert.decide(score, unit=unit)


def test_a_unit_may_lie_in_several_partitions():
    def parts(table, name):
        return da.from_array(table[name].to_numpy(), chunks=1700)

    with dask.config.set(scheduler="synchronous"):
        options = {"unit": parts(FIT, "document"), "whole": True, "target": 0.85}
        cert = surefloor.distributed.certify_scores(
            parts(FIT, "score"), parts(FIT, "ok"), **options
        )
        new = parts(NEW, "score")
        floor = surefloor.distributed.floor(cert, new, unit=parts(NEW, "document")).compute()
    assert (floor == fitted(FIT).floor(NEW["score"], unit=NEW["document"])).all()


def test_new_rows_must_all_have_a_unit():
    with pytest.raises(sf.InputError, match="new rows need unit="):
        fitted(FIT).decide([0.99])
    with pytest.raises(sf.InputError, match=r"unit.*row 1"):
        fitted(FIT).decide([0.99, 0.2], unit=["a", None])
    by_row = sf.certify_scores(NEW["score"], NEW["ok"], unit=NEW["document"])
    with pytest.raises(sf.InputError, match="whole=True"):
        by_row.decide([0.99], unit=[1])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"unit": None}, "which rows belong together"),
        ({"by": np.arange(len(FIT)) % 2}, "same in all the rows of a unit"),
        ({"per_class": True}, "no one prediction"),
        ({"sampled": {0: 0.5}}, "no one true label"),
        ({"context": {"kind": FIT["kind"]}}, "describe single rows"),
        ({"features": np.ones((len(FIT), 2))}, "describe single rows"),
    ],
)
def test_what_cannot_work_is_refused(options, words):
    with pytest.raises(sf.InputError, match=words):
        fitted(FIT, **options)


@pytest.mark.parametrize(("score", "right"), [(np.nan, True), (np.inf, False)])
def test_only_a_missed_field_may_lack_a_score(score, right):
    with pytest.raises(sf.InputError, match=r"row 1 .*no usable score"):
        sf.certify_scores([0.9, score], [True, right], unit=[1, 1], whole=True)


def test_units_with_no_score_prove_nothing():
    with pytest.raises(sf.InputError, match="no row has a score"):
        sf.certify_scores([np.nan], [False], unit=[1], whole=True)
