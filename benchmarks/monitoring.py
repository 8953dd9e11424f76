"""How soon the monitor raises the alarm, and how often it raises a false one."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import binomtest

import surefloor as sf
from benchmarks.common import in_parallel, section, table, timed
from tests.checks.monitor import cases

ALPHA, PIECES = 0.05, 4
FALL_RUNS, LONGEST = 200, 100
QUIET_WEEKS = 200
QUIET_RUNS = dict.fromkeys(cases.HISTORIES, 60) | {"exactly at the floor": 400}
FALLS = ((0, 0.85), (20, 0.85), (100, 0.85), (0, 0.88), (20, 0.8))  # good weeks, then accuracy


def _falls(good_weeks, accuracy, seed):
    """For each run: weeks from the fall to the alarm, the error in its date, and one audit."""
    rng, runs = np.random.default_rng(seed), []
    for _ in range(FALL_RUNS // PIECES):
        weeks = (cases.week(rng, a) for a in [0.94] * good_weeks + [accuracy] * LONGEST)
        alarm = cases.first_alarm(weeks, alpha=ALPHA)
        audit = sf.audit(cases.certificate(), **cases.week(rng, accuracy), alpha=ALPHA)
        delay = alarm.raised - good_weeks if alarm else np.inf
        misdated = abs(alarm.began - good_weeks - 1) if alarm else np.inf
        runs.append((delay, misdated, audit.verdict == "failed"))
    return runs


def _false_alarms(name, seed):
    rng, history = np.random.default_rng(seed), cases.HISTORIES[name]
    return sum(history(rng, ALPHA, QUIET_WEEKS) for _ in range(QUIET_RUNS[name] // PIECES))


def _fall_row(good_weeks, accuracy, runs):
    delay, misdated, failed = runs.T
    median, late = np.quantile(delay, [0.5, 0.9], method="higher")
    dated = np.mean(misdated <= 2)
    weeks = [f"{q:.0f}" if np.isfinite(q) else f"over {LONGEST}" for q in (median, late)]
    return [good_weeks, f"{accuracy:.0%}", *weeks, f"{dated:.0%}", f"{failed.mean():.0%}"]


def _quiet_row(name, alarms):
    runs = QUIET_RUNS[name]
    low, high = binomtest(int(alarms), runs).proportion_ci()
    return [name, runs, f"{alarms / runs:.1%} ({low:.1%} to {high:.1%})"]


def _long_history(days=1826, groups=200, rows=1000):
    """One more daily call, from the state file and back to it."""
    rng, watch = np.random.default_rng(0), None
    cert = cases.certificate(tuple(range(groups)))

    def add(day, since):
        by, ids = np.arange(rows) % groups, np.arange(rows) + day * rows
        return sf.monitor(cert, **cases.week(rng, 0.94, rows), by=by, ids=ids, since=since)

    lines = []
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "state.json")
        for day in range(1, days + 1):
            watch = add(day, watch)
            if day in (days // 5, days):
                watch.save(path)
                watch, seconds = timed(add, -day, path)
                seconds += timed(watch.save, path)[1]
                lines.append(
                    [f"{day:,}", f"{path.stat().st_size / 1e6:.0f} MB", f"{seconds:.1f} s"]
                )
    return (
        f"One call that reads the state file, adds {rows:,} rows with ids in {groups} groups, and "
        "saves it.",
        table(["earlier daily batches", "state file", "time"], lines, 0),
    )


def run():
    falls = in_parallel(_falls, [(*fall, seed) for fall in FALLS for seed in range(PIECES)])
    falls = np.reshape(falls, (len(FALLS), FALL_RUNS, 3))
    quiet = in_parallel(_false_alarms, [(n, seed) for n in QUIET_RUNS for seed in range(PIECES)])
    quiet = np.reshape(quiet, (-1, PIECES)).sum(axis=1)
    header = [
        "good weeks at 94%", "then", "weeks to the alarm: median", "nine in ten",
        "start dated within 2 weeks", "one week's audit fails",
    ]  # fmt: skip
    return section(
        "The monitor",
        f"Simulated rows with floors of exactly 0.9, 100 checked a week, α = {ALPHA}, and "
        f"{FALL_RUNS} histories a row.",
        table(header, [_fall_row(*fall, runs) for fall, runs in zip(FALLS, falls, strict=True)], 0),
        f"False alarms over {QUIET_WEEKS} weeks in which every row is right with probability "
        "exactly 0.9. The interval is exact, at 95%.",
        table(["case", "histories", "with an alarm"], list(map(_quiet_row, QUIET_RUNS, quiet))),
        *_long_history(),
    )
