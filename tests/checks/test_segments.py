"""Named columns in an audit and a monitor, and units that have rows in several groups."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import beta

import surefloor as sf
from surefloor.certificate import Policy, Query, fit_of
from surefloor.certificate.header import Header
from surefloor.checks import segments, tally
from surefloor.checks.audit import judge
from surefloor.checks.evidence import Evidence
from surefloor.checks.monitor.watch import History
from surefloor.checks.outcomes import Outcomes
from surefloor.data.batches import in_memory
from tests.checks import audit_cases
from tests.checks.monitor import cases
from tests.checks.monitor.cases import GROUPS, certificate, week
from tests.validity import exceeds, holds, runs_needed

pytestmark = pytest.mark.filterwarnings(cases.IGNORE_SHIFT)
ALPHA = 0.4
RUNS = runs_needed(ALPHA)


def columns(rng, rows, others=0):
    named = {"site": rng.choice(list("abcde"), rows), "age": rng.uniform(20, 80, rows)}
    return named | {f"other{n}": rng.integers(0, 8, rows) for n in range(others)}


@pytest.mark.parametrize("case", audit_cases.CASES.values())
def test_false_claims_stay_within_alpha(rng, case):
    assert holds(sum(case(rng, ALPHA) for _ in range(RUNS)), RUNS, ALPHA)


@pytest.mark.parametrize("case", [audit_cases.short_by_chance, audit_cases.proven_by_chance])
def test_the_full_alpha_for_each_segment_does_not(rng, monkeypatch, case):
    counted = segments.Search.counted

    def broken(search):
        counts = counted(search)
        return replace(counts, shares=np.ones_like(counts.shares))

    monkeypatch.setattr(segments.Search, "counted", broken)
    assert exceeds(sum(case(rng, ALPHA) for _ in range(12)), 12, ALPHA)


def test_one_row_of_each_unit_whatever_its_group_does_not(rng, monkeypatch):
    monkeypatch.setattr(Header, "per_unit_and_group", False)
    assert exceeds(sum(audit_cases.units_in_several_groups(rng, 0.05) for _ in range(5)), 5, 0.05)


def test_a_unit_counts_in_each_of_its_groups_but_once_overall(rng):
    cert, rows = certificate(GROUPS, True), cases.spanning_units(rng, 2000)
    counted = {c.name: c.rows for c in sf.audit(cert, **rows).checks if c.floors == "accepted"}
    assert counted["east"] == 2000
    assert counted["all"] == pytest.approx(2000 * (1 / 4 + 1) / 2, rel=0.06)
    watch = sf.monitor(cert, **rows | {"correct": rows["correct"] & (rows["by"] != "west")})
    assert {(a.name, a.rows) for a in watch.alarms} >= {("west", counted["west"])}
    # A later batch with no wide unit still counts each row at the same rate.
    later = week(rng, 1, 2000) | {"by": "east", "unit": np.arange(2000) + 5000}
    assert sf.monitor(cert, **later, since=watch).rows - watch.rows == pytest.approx(500, rel=0.15)


def test_agrees_with_counting_by_hand(rng):
    named = {"site": rng.choice(["a", "b"], 900), "day": rng.choice(["x", "y"], 900)}
    rows = week(rng, 0.99, 900) | {"new": rng.choice([0.4, 0.5], 900)}
    audit, accepted = sf.audit(certificate(), **rows, slices=named), rows["new"] == 0.5
    assert len(audit.segments) == 8
    for name, share, count, accuracy, at_least, verdict in audit.segments.rows():
        right = round(accuracy * count)
        inside = np.all([named[w.split()[0]] == w[-2] for w in name.split(" and ")], axis=0)
        assert (count, right) == (sum(inside & accepted), sum(inside & accepted & rows["correct"]))
        assert share == pytest.approx(accepted[inside].mean())
        level = 0.05 / (16 if " and " in name else 8)
        assert at_least == pytest.approx(beta.ppf(level, right, count - right + 1))
        assert verdict == ("proven" if at_least >= 0.9 else "unknown")
    wrong = sum(accepted & ~rows["correct"])
    most = beta.isf(0.05 / 4, wrong + 1, accepted.sum() - wrong)
    assert audit.hidden_share == pytest.approx(most / 0.1)
    assert pickle.loads(pickle.dumps(audit)).segments.equals(audit.segments)


def test_more_columns_hide_neither_a_value_nor_a_pair(rng):
    named = columns(rng, 6000, others=5)
    weak = (named["site"] == "c") & (named["age"] >= 74)
    audit = sf.audit(certificate(), **week(rng, np.where(weak, 0.4, 0.97), 6000), slices=named)
    assert audit.failures[0].segment.startswith("site is 'c' and age is at least 7")
    assert len(audit.failures) < 4
    assert audit.main_segments.row(0)[::5] == (audit.failures[0].segment, "short")
    rows = week(rng, np.where(named["site"] == "a", 0.82, 0.97), 6000)
    assert sf.audit(certificate(), **rows, slices=named).segments["segment"][0] == "site is 'a'"


def test_sampling_by_label_lowers_the_bounds(rng):
    rows = week(rng, 0.97, 2000) | {"slices": rng.integers(0, 2, 2000)}
    plain, kept = (sf.audit(certificate(), **rows, sampled=s) for s in (None, {"rare": 0.2}))
    assert set(plain.segments["verdict"]) == {"proven"}
    assert set(kept.segments["verdict"]) == {"unknown"}


def test_points_out_a_class_that_only_one_group_gets(rng):
    by = {"sex": rng.choice(["f", "m"], 8000), "age": rng.choice(["young", "old"], 8000)}
    cert = sf.certify_scores(np.ones(8000), np.ones(8000, bool), by=by, target=0.9)
    decided = np.where((by["sex"] == "f") & (rng.random(8000) < 0.1), "decline", "approve")
    audit = sf.audit(cert, np.ones(8000), by=by, predictions=decided)
    (found,) = audit.differences
    assert (found.segment, found.prediction, found.share) == ("sex is 'm'", "decline", 0)
    assert "decline" in audit.brief()
    assert "<table>" in audit._repr_html_()


def test_the_monitor_watches_columns_alone_and_in_pairs(rng):
    watch = None
    for _ in range(4):
        named = columns(rng, 3000, others=3)
        weak = (named["site"] == "c") & (named["age"] // 10 == 7)
        accuracy = np.select([weak, named["other1"] == 3], [0.5, 0.82], 0.98)
        watch = sf.monitor(certificate(), **week(rng, accuracy, 3000), slices=named, since=watch)
    assert {alarm.name for alarm in watch.alarms} >= {"site=c, age=70 to 80", "other1=3"}
    assert sum(np.exp(History.of(watch).tracks.log_alpha)) < 0.05


@pytest.mark.filterwarnings("ignore:ignored the column")
@pytest.mark.parametrize("rows", [0, 1, 400])
def test_takes_dates_gaps_and_ids_in_any_order(rng, rows):
    days = np.datetime64("2026-01-01") + rng.integers(0, 90, rows)
    gaps = np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows))
    named = {"day": days, "gaps": gaps, "none": np.full(rows, None), "id": np.arange(rows)}
    given = week(rng, np.where(days >= np.datetime64("2026-03-01"), 0.3, 1), rows)
    order = rng.permutation(rows)
    audit = sf.audit(certificate(), **given, slices=named)
    again = sf.audit(certificate(), **cases.some(given, order), slices=cases.some(named, order))
    assert audit.segments.equals(again.segments)
    assert str(audit) == str(again)
    if rows > 1:
        assert audit.segments["segment"][0].startswith("day is on or after 2026-0")
        watch = sf.monitor(certificate(), **given, slices=named)
        assert "day=2026-03" in {alarm.name for alarm in watch.alarms}


def test_too_many_columns_are_refused(rng):
    with pytest.raises(sf.InputError, match="at most 50 columns"):
        sf.audit(certificate(), **week(rng, 1), slices=np.zeros((100, 51)))


def in_batches(rows, named, size):
    policy = Policy.of(fit_of(certificate()))
    parts = [slice(start, start + size) for start in range(0, len(rows["new"]), size)]
    batches = [
        Evidence(Query(rows["new"][part]), None, rows["correct"][part], cases.some(named, part))
        for part in parts
    ]
    outcomes = Outcomes.over(policy, in_memory(*batches))
    return outcomes.slices, judge(policy, outcomes, 0.05)


def test_batches_are_held_as_counts_and_change_nothing(rng, monkeypatch):
    named = {"site": rng.choice(list("abcde"), 12_000), "age": rng.integers(20, 40, 12_000) / 2}
    rows = week(rng, np.where(named["site"] == "c", 0.8, 0.97), 12_000)
    monkeypatch.setattr(tally, "_PROBE", 10**6)  # so that no rows are joined
    plain = sf.audit(certificate(), **rows, slices=named)
    monkeypatch.undo()
    held, streamed = in_batches(rows, named, 3000)
    assert len(held.parts[0]) <= 4 * 100
    assert_frame_equal(streamed.segments, plain.segments)
    assert str(streamed) == str(plain)


def test_too_many_different_rows_are_sampled(rng, monkeypatch):
    monkeypatch.setattr(tally, "MOST_ENTRIES", 2000)
    amount = rng.uniform(0, 100, 8000)
    rows = week(rng, np.where(amount > 90, 0.6, 0.97), 8000)
    held, audit = in_batches(rows, {"amount": amount}, 1000)
    assert len(held.parts[0]) == pytest.approx(2000, rel=0.1)
    assert audit.rows == 8000
    assert audit.failures[0].segment.startswith("amount is at least")
    assert "a random 25% of the rows" in audit.as_taken


def test_overlapping_segments_are_listed_once(rng):
    named = columns(rng, 20_000)
    # Two more names for nearly the same rows.
    named["region"] = np.where(named["site"] == "a", "north", "south")
    named["born"] = 2026.5 - named["age"]
    weak = (named["site"] == "a") | (named["age"] >= 74)
    audit = sf.audit(certificate(), **week(rng, np.where(weak, 0.6, 0.97), 20_000), slices=named)
    short = audit.main_segments.filter(verdict="short")["segment"]
    assert len(audit.segments.filter(verdict="short")) > 50
    assert len(short) == sum(check.kind == "slice" for check in audit.failures) == 2
    assert {name.split()[0] in ("site", "region") for name in short} == {True, False}
    ages = [name for name in audit.main_segments["segment"] if name.startswith("age")]
    assert len(ages) <= 16  # of over 100 ranges
    counted = audit.segments.filter(audit.segments["accepted"] > 0)["verdict"].to_list()
    assert f"{counted.count('proven'):,} proven, {counted.count('unknown'):,} unk" in audit.brief()


def test_free_text_is_searched_by_its_words(rng):
    words = rng.choice([f"word{number}" for number in range(200)], (3000, 5))
    words[:200, 2] = "freeze"
    body = [" ".join(row) for row in words]
    rows = week(rng, np.where(np.arange(3000) < 200, 0.5, 0.97), 3000)
    audit = sf.audit(certificate(), **rows, slices={"body": body, "site": np.arange(3000) % 3})
    assert [(c.segment, c.rows) for c in audit.failures] == [("body has the word 'freeze'", 200)]
    assert body[0].encode() not in pickle.dumps(audit)


@pytest.mark.parametrize("check", [sf.audit, sf.monitor])
def test_ids_are_ignored_as_in_a_fit(rng, check):
    email = [f"user{number}@example.org" for number in rng.integers(50, size=1000)]
    rows = week(rng, np.where(np.array(email) == email[0], 0, 1), 1000)
    with pytest.warns(sf.SurefloorWarning, match="'email': its values look like ids"):
        result = check(certificate(), **rows, slices={"email": email})
    assert "@" not in str(result)


def test_no_rare_value_is_named(rng):
    site = np.array(["ada"] * 4 + ["city", "port"] * 998)
    rows = {"new": np.full(2000, 0.5), "correct": site != "ada"}
    for given in ({"slices": site}, {"predictions": site}):
        audit = sf.audit(certificate(), **rows, **given)
        assert "city" in f"{audit.checks}"
        assert "ada" not in f"{audit.checks} {audit.segments.rows()} {audit}"
