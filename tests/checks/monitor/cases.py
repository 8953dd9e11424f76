"""Certificates with floors of exactly 0.9, and the monitor's hardest histories."""

import warnings
from functools import cache

import numpy as np

import surefloor as sf

FLOOR = 0.9
# The fit's scores are all alike, so every batch looks shifted.
IGNORE_SHIFT = "ignore:the score distribution has shifted"
GROUPS = ("east", "north", "south", "west")


@cache
def certificate(groups=(), units=False):
    """Every score from 0.5 up has the floor 0.9, in every group."""
    for rows in range(30, 200):  # the fewest right rows that prove the target, and no more
        by = np.repeat(groups, rows) if groups else None
        right = np.ones(rows * max(len(groups), 1), bool)
        with warnings.catch_warnings(action="ignore"):
            unit = np.arange(len(right)) if units else None
            cert = sf.certify_scores(right / 2, right, by=by, unit=unit, target=FLOOR)
        if cert.floor([0.5], by=groups[:1] or None)[0] == FLOOR:
            return cert
    raise AssertionError("no certificate has floors of exactly 0.9")


def week(rng, accuracy, rows=100):
    """The arguments of one batch."""
    return {"new": rng.uniform(0.5, 1, rows), "correct": rng.random(rows) < accuracy}


def first_alarm(batches, groups=(), alpha=0.05, units=False):
    """The first alarm of a monitor that is given these batches, or None."""
    watch = None
    with warnings.catch_warnings(action="ignore"):
        for batch in batches:
            watch = sf.monitor(certificate(groups, units), **batch, since=watch, alpha=alpha)
            if watch.alarm:
                return watch.alarms[0]
    return None


def at_the_floor(rng, alpha, weeks):
    return bool(first_alarm((week(rng, FLOOR) for _ in range(weeks)), alpha=alpha))


def late_groups(rng, alpha, weeks):
    """A new group every other week; after a bad week, the next checks more rows of its kind."""

    def batches():
        rows = 40
        for number in range(weeks):
            batch = week(rng, FLOOR, rows)
            by = rng.choice(GROUPS[: 1 + number // 2], rows)
            yield batch | {"by": by, "slices": rng.integers(number, number + 2, rows)}
            rows = 120 if batch["correct"].mean() < FLOOR else 40

    return bool(first_alarm(batches(), GROUPS, alpha))


def tied_without_ids(rng, alpha, weeks):
    """Small batches of one score: the clean ones all look like repeats, and the bad ones do not."""
    batches = (week(rng, FLOOR, 6) | {"new": np.full(6, 0.5)} for _ in range(weeks))
    return bool(first_alarm(batches, alpha=alpha))


def same_scores_without_ids(rng, alpha, weeks):
    """One row at each of ten scores, every week."""
    batches = (week(rng, FLOOR, 10) | {"new": np.linspace(0.5, 1, 10)} for _ in range(weeks))
    return bool(first_alarm(batches, alpha=alpha))


def visits(rng, accuracies, weeks, units=60):
    """New units every week. Each has a row in that week and the next few, at these accuracies."""
    for number in range(weeks):
        age = np.repeat(np.arange(min(number + 1, len(accuracies))), units)
        unit = (number - age) * units + np.arange(len(age)) % units
        yield week(rng, np.take(accuracies, age), len(age)) | {"unit": unit}


def hard_first_rows(rng, alpha, weeks):
    return bool(first_alarm(visits(rng, [0.86, 0.99], weeks), alpha=alpha))


def hard_later_rows(rng, alpha, weeks):
    return bool(first_alarm(visits(rng, [0.99, 0.81], weeks), alpha=alpha))


def same_units_and_errors(rng, alpha, weeks):
    """The model is always wrong about a tenth of the units, and all come back every week."""
    same = {"correct": rng.random(60) < FLOOR, "unit": np.arange(60)}
    return bool(first_alarm((week(rng, FLOOR, 60) | same for _ in range(weeks)), alpha=alpha))


def spanning_units(rng, units, first=0):
    """Each group is 90% right. Half the units have one row, in the east, and are 80% right. The
    others are always right there, and have one shared outcome in the three other groups."""
    wide = rng.random(units) < 0.5
    unit = np.append(np.arange(units), np.repeat(np.flatnonzero(wide), 3))
    by = np.append([GROUPS[0]] * units, np.tile(GROUPS[1:], wide.sum()))
    east, others = wide | (rng.random(units) < 0.8), rng.random(units) < FLOOR
    right = np.where(by == GROUPS[0], east[unit], others[unit])
    return week(rng, 1, len(unit)) | {"correct": right, "by": by, "unit": unit + first}


def units_in_several_groups(rng, alpha, weeks):
    batches = (spanning_units(rng, 150, 150 * number) for number in range(weeks))
    return bool(first_alarm(batches, GROUPS, alpha, units=True))


def loans(rng, accuracy, months, each=100):
    """Each month's loans. A bad one closes within 3 months, and a good one after 6."""
    rows, made = week(rng, accuracy, months * each), np.arange(months * each) // each
    closes = made + np.where(rows["correct"], 6, rng.integers(1, 4, len(made)))
    return rows | {"ids": np.arange(len(made))}, made, closes


def some(rows, places):
    return {name: column[places] for name, column in rows.items()}


def late_outcomes(rng, alpha, months, as_they_close=False):
    rows, made, closes = loans(rng, FLOOR, months)
    given = closes - 1 if as_they_close else made
    return bool(first_alarm((some(rows, given == month) for month in range(months)), alpha=alpha))


# The validity sweep runs these too.
SHORT_HISTORIES = {
    "returning units, right 86% at first and 99% later": hard_first_rows,
    "returning units, right 99% at first and 81% later": hard_later_rows,
    "the same units and errors in every batch": same_units_and_errors,
    "units in several groups": units_in_several_groups,
    "late outcomes, each period given once it is final": late_outcomes,
}
HISTORIES = {
    "exactly at the floor": at_the_floor,
    "late groups and slices, more rows after a bad week": late_groups,
    "small tied batches without ids": tied_without_ids,
    "the same ten scores without ids": same_scores_without_ids,
}
