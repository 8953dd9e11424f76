"""The monitor's evidence: against the formula written out, for validity, and for power."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surefloor as sf
from surefloor.bounds.changepoint import FACTORS
from surefloor.checks.monitor import batch, tracks
from surefloor.checks.monitor.watch import History
from tests.checks.monitor import cases
from tests.checks.monitor.cases import GROUPS, certificate, first_alarm, week
from tests.validity import exceeds, holds, runs_needed

pytestmark = pytest.mark.filterwarnings(cases.IGNORE_SHIFT)


def naive_wealth(batches):
    """From each batch's pairs of a floor and whether the row was right."""
    wealth = 1 / math.sqrt(len(batches) + 1)
    for start in range(1, len(batches) + 1):
        for factor in FACTORS:
            product = (1 / math.sqrt(start) - 1 / math.sqrt(start + 1)) / len(FACTORS)
            for floor, right in (row for rows in batches[start - 1 :] for row in rows):
                error = min(factor * (1 - floor), 1 - floor / 2)
                product *= (1 - error) / floor if right else error / (1 - floor)
            wealth += product
    return wealth


def test_the_evidence_is_the_formula_written_out(rng):
    score, by = rng.random(4000), rng.choice(["a", "b", "c"], 4000)
    cert = sf.certify_scores(score, rng.random(4000) < score, by=by, target=0.6)
    watch, seen = None, {"all": [], "a": [], "b": [], "c": []}
    for names in (["a", "b"], ["a"], ["a", "b", "c"], ["c", "b"]):
        new, by, right = rng.random(90), rng.choice(names, 90), rng.random(90) < 0.7
        watch = sf.monitor(cert, new, correct=right, by=by, since=watch, alpha=0.1)
        floor, accepted = cert.floor(new, by=by), cert.accept(new, by=by)
        for name in ["all", *names]:
            rows = accepted & ((by == name) | (name == "all"))
            seen[name].append(list(zip(floor[rows], right[rows], strict=True)))
    shares = {"all": 0.45, "a": 0.45 / 3, "b": 0.45 / 3, "c": 0.45 / 12}
    expected = {name: naive_wealth(seen[name]) * 0.1 * shares[name] for name in seen}
    found = {n: math.exp(t.log_evidence[-1]) for (_, n), t in History.of(watch).tracks.items()}
    assert found == pytest.approx(expected, rel=1e-5)
    assert watch.evidence == max(found.values())
    assert watch.rows == sum(map(len, seen["all"]))


@pytest.mark.filterwarnings("ignore:ignored the column")
@given(st.lists(st.lists(st.integers(0, 40), min_size=1, max_size=12), min_size=1, max_size=4))
def test_the_shares_of_alpha_never_add_up_to_more_than_alpha(batches):
    watch, used = None, 0
    for slices in batches:
        rows, by = len(slices), [GROUPS[value % 4] for value in slices]
        watch = sf.monitor(
            certificate(GROUPS), [0.5] * rows, correct=[True] * rows, by=by, slices=slices,
            ids=np.arange(used, used := used + rows), since=watch,
        )  # fmt: skip
    assert sum(math.exp(track.log_alpha) for track in History.of(watch).tracks.values()) < 0.05


def false_alarms(history, alpha, runs=20, weeks=40):
    rng = np.random.default_rng(0)
    return exceeds(sum(history(rng, alpha, weeks) for _ in range(runs)), runs, alpha)


@pytest.mark.parametrize("name", cases.HISTORIES)
def test_false_alarms_stay_within_alpha(rng, name):
    history, runs, weeks = cases.HISTORIES[name], runs_needed(0.4), 40 if "ids" in name else 15
    assert holds(sum(history(rng, 0.4, weeks) for _ in range(runs)), runs, 0.4)


@pytest.mark.parametrize("name", cases.SHORT_HISTORIES)
def test_units_that_return_and_late_outcomes_raise_no_more_false_alarms(rng, name):
    history, runs = cases.SHORT_HISTORIES[name], runs_needed(0.4)
    assert holds(sum(history(rng, 0.4, 6) for _ in range(runs)), runs, 0.4)


def test_taking_a_first_row_for_a_random_one_raises_too_many(monkeypatch):
    counts = batch._counts
    monkeypatch.setattr(
        batch, "_counts", lambda sets, rows, new: counts(sets, replace(rows, accepted=new), new)
    )
    assert false_alarms(cases.hard_first_rows, 0.3, weeks=20)


def test_counting_a_unit_anew_in_every_batch_raises_too_many(rng, monkeypatch):
    # With floors that hold, 10 or more of 60 units are wrong 7% of the time: far above this alpha.
    same = {"correct": np.arange(60) >= 10, "unit": np.arange(60)}
    weeks = [week(rng, 1, 60) | same for _ in range(20)]
    assert not first_alarm(weeks, alpha=0.001)
    monkeypatch.setattr(batch, "among", lambda hashes, _: np.zeros(len(hashes), bool))
    assert first_alarm(weeks, alpha=0.001)


def test_giving_loans_as_they_close_raises_too_many_and_the_alarm_says_why():
    assert false_alarms(partial(cases.late_outcomes, as_they_close=True), 0.3, weeks=3)
    assert "all the rows of a period" in str(sf.monitor(certificate(), [0.5] * 9, correct=[0] * 9))


@pytest.mark.filterwarnings("ignore:some units were also")
def test_returning_units_that_fall_to_a_half_raise_the_alarm_late_in_life(rng, tmp_path):
    watch, unit = None, np.arange(100)
    for accuracy in [0.95] * 30:
        watch = sf.monitor(certificate(), **week(rng, accuracy), unit=unit, since=watch)
    watch.save(path := tmp_path / "watch")
    (alarm,) = sf.monitor(certificate(), **week(rng, 0.5), unit=unit, since=path).alarms
    assert (watch.alarm, alarm.kind, alarm.name, alarm.rows) == (False, "returning", "30", 100)


def test_a_few_returning_units_a_batch_add_up_within_a_round(rng):
    alarm = first_alarm(cases.visits(rng, [0.9, 0.5], 30, units=4))
    assert (alarm.kind, alarm.name) == ("returning", "1")
    assert alarm.rows > 4


def test_a_fresh_stake_for_every_batch_fails_that_test(monkeypatch):
    monkeypatch.setattr(tracks, "staked", lambda old, _, ratio: np.logaddexp(old, 0) + ratio)
    assert false_alarms(cases.at_the_floor, 0.3)


def test_skipping_every_batch_that_looks_like_a_repeat_fails_it_too(monkeypatch):
    skipped = (0.0,) * len(batch.FACTORS)
    monkeypatch.setattr(
        batch, "_doubted", lambda c: batch.Count(c.kind, c.name, 0, 0, 0.0, skipped)
    )
    assert false_alarms(cases.tied_without_ids, 0.3, weeks=60)


@pytest.mark.parametrize(("good_weeks", "median"), [(0, 6), (20, 10)])
def test_a_fall_of_five_points_is_noticed_in_weeks_and_dated(rng, good_weeks, median):
    accuracies = [0.94] * good_weeks + [0.85] * 60
    alarms = [first_alarm(week(rng, accuracy) for accuracy in accuracies) for _ in range(25)]
    assert np.median([alarm.raised - good_weeks for alarm in alarms]) <= median
    assert np.median([abs(alarm.began - good_weeks - 1) for alarm in alarms]) <= 1


def test_a_late_group_that_fails_is_named_and_the_alarm_stays(rng):
    watch = None
    for number in range(1, 16):
        by = rng.choice(GROUPS if number > 5 else GROUPS[:3], 200)
        accuracy = np.where(by == "west", 0.6 if number <= 8 else 1, 0.99)
        watch = sf.monitor(certificate(GROUPS), **week(rng, accuracy, 200), by=by, since=watch)
    (alarm,) = watch.alarms
    assert (alarm.kind, alarm.name, alarm.began) == ("group", "west", 6)
    assert watch.alarm
    assert watch.evidence < 1
    assert "group 'west'" in str(watch)
    assert "began about batch 6" in str(watch)


def test_a_failing_slice_is_not_blamed_on_the_certificate(rng):
    slices = np.repeat(["day", "night"], [900, 100])
    rows = week(rng, np.where(slices == "day", 0.99, 0.5), 1000)
    watch = sf.monitor(certificate(), **rows, by=slices)
    assert [(alarm.kind, alarm.name) for alarm in watch.alarms] == [("slice", "night")]
    assert "promised nothing" in watch.summary
    assert "Stop relying" not in watch.summary


def test_rows_sent_to_review_are_no_evidence():
    watch = sf.monitor(certificate(), [0.1] * 100, correct=[False] * 100)
    assert (watch.alarm, watch.rows, watch.evidence) == (False, 0, 0)
    assert "untested" in str(watch)
