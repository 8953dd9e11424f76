"""Every method on its worst cases, a thousand times. The cases are those of the tests."""

import warnings
from dataclasses import dataclass
from importlib import import_module
from itertools import groupby

import numpy as np
from scipy.stats import binomtest

import surefloor as sf
from benchmarks.common import HIGHLIGHTS, in_parallel, table

RUNS, PIECES, DELTA = 1000, 4, 0.05
AUDITS = 500
GUARDED_RUNS = 200
# Modules of the tests, each with a list WEAK.
GUARDED = ["scores.guard.cases", "scores.ranking.signal_cases", "scores.campaign.cases"]
FAMILIES = {
    "scores.cases": "scores",
    "scores.ranking.signal_cases": "signals",
    "scores.untidy_cases": "untidy rows",
    "scores.combined_cases": "combined options",
    "scores.campaign.cases": "updates",
    "scores.models.cases": "several models",
    "scores.additive.cases": "additive groups",
    "features.logistic.cases": "`Logistic`",
    "features.lipschitz.cases": "`Lipschitz`",
    "features.grid.cases": "`Grid`",
    "features.noise_free_cases": "noise-free",
}


def _cases(module):
    return import_module(f"tests.{module}")


def _piece(module, place, seed):
    _, method, distribution, rows = _cases(module).CASES[place]
    result = sf.simulate(
        method,
        distribution,
        rows=rows,
        runs=RUNS // PIECES,
        points=100,
        delta=DELTA,
        random_state=seed,
    )
    return result.overestimated.count, result.refuted


def _false_alarms(history, batches, seed):
    """Of monitors; benchmarks.monitoring runs longer histories."""
    rng = np.random.default_rng(seed)
    return sum(history(rng, DELTA, batches) for _ in range(RUNS // PIECES))


def _with_segments(weak, seed):
    rng, cases = np.random.default_rng(seed), _cases("scores.segments.cases")
    return sum(cases.overestimates(rng, DELTA, weak) for _ in range(cases.RUNS // PIECES))


def _false_claims(case, seed):
    rng = np.random.default_rng(seed)
    return sum(case(rng, DELTA) for _ in range(AUDITS // PIECES))


def _over_the_limit(name, seed):
    rng = np.random.default_rng(seed)
    case = _cases("scores.miss_cases").CASES[name]
    return sum(case(rng, DELTA) for _ in range(RUNS // PIECES))


@dataclass(frozen=True)
class Result:
    method: str
    case: str
    rows: int | str
    failures: int
    refuted: int = 0
    runs: int = RUNS

    @property
    def size(self):
        return self.rows if isinstance(self.rows, str) else f"{self.rows:,}"

    @property
    def above_delta(self):
        return binomtest(int(self.failures), self.runs, DELTA, alternative="greater").pvalue < 0.05

    def cells(self):
        interval = binomtest(int(self.failures), self.runs).proportion_ci()
        rate = f"{self.failures / self.runs:.1%} ({100 * interval.low:.1f}–{interval.high:.1%})"
        if self.above_delta:
            rate = f"**{rate}, above δ**"
        if self.refuted:
            rate += f"; {self.refuted} refuted"
        return [self.case, self.size, rate]


def _paragraphs(results):
    """For each method, a table of the cases that ever failed, and a list of the others."""
    for (method, runs), alike in groupby(results, lambda result: (result.method, result.runs)):
        yield f"### {method[0].upper()}{method[1:]}"
        failing = []
        spotless = []
        for result in alike:
            if result.failures or result.refuted:
                failing.append(result.cells())
            else:
                spotless.append(f"- {result.case} ({result.size})")
        if failing:
            yield table(["case", "rows", f"failed, of {runs:,}"], failing)
        if spotless:
            yield f"None of {runs:,} failed:"
            yield "\n".join(spotless)


def run():
    cases = [(m, place, case) for m in FAMILIES for place, case in enumerate(_cases(m).CASES)]
    tasks = [(module, place, seed) for module, place, _ in cases for seed in range(PIECES)]
    counts = np.reshape(in_parallel(_piece, tasks), (len(cases), PIECES, 2)).sum(axis=1)
    rows = [
        Result(FAMILIES[module], case[0], case[3], *count)
        for (module, _, case), count in zip(cases, counts, strict=True)
    ]
    rng, wrongly_accepts = (
        np.random.default_rng(0),
        _cases("checks.average_cases").wrongly_accepts,
    )
    with warnings.catch_warnings(action="ignore"):
        failures = sum(wrongly_accepts(rng) for _ in range(RUNS))
    rows.append(Result("average guarantee", "flat, just under the target", 2000, failures, 0))
    for name, weak in (segments := _cases("scores.segments.cases")).CASES.items():
        failures = sum(in_parallel(_with_segments, [(weak, seed) for seed in range(PIECES)]))
        rows.append(Result("weak segments", name, segments.ROWS, failures, 0, segments.RUNS))
    for name in _cases("scores.miss_cases").CASES:
        failures = sum(in_parallel(_over_the_limit, [(name, seed) for seed in range(PIECES)]))
        rows.append(Result("limit on misses (exceeded)", name, "1,500 to 6,000", failures, 0))
    for name, case in _cases("checks.audit_cases").CASES.items():
        claims = sum(in_parallel(_false_claims, [(case, seed) for seed in range(PIECES)]))
        rows.append(Result("audit (false claims)", name, 1500, claims, 0, AUDITS))
    monitors = _cases("checks.monitor.cases")
    histories = [("exactly at the floor", monitors.at_the_floor, 20)]
    for name, history, batches in histories + [(*h, 6) for h in monitors.SHORT_HISTORIES.items()]:
        alarms = in_parallel(_false_alarms, [(history, batches, seed) for seed in range(PIECES)])
        rows.append(Result("monitor (false alarms)", name, f"{batches} batches", sum(alarms), 0))
    above = sum(row.above_delta for row in rows)
    HIGHLIGHTS["Worst cases that fail significantly more often than δ"] = f"{above} of {len(rows)}"
    about = (
        "`make bench PARTS=validity` writes this page, on [this machine](benchmarks.md). Each "
        f"case is a simulation in which the truth is known, at δ = {DELTA}. A fit fails if any "
        "floor exceeds the truth at any point checked: the sample's, 100 fresh ones, and the "
        "case's own probes. A refuted fit gives no floors. The noise-free methods may never fail. "
        "Brackets after a case give its rows, and those after a rate its exact 95% interval. "
        f"By a one-sided binomial test at 5%, {above} of "
        f"{len(rows)} cases fail more often than δ."
    )
    return "\n\n".join([about, "## Worst cases", *_paragraphs(rows), *_guard()])


def _accepted(module, place, seed):
    rng = np.random.default_rng(seed)
    case = _cases(module).WEAK[place][1]
    return sum(case(rng) for _ in range(GUARDED_RUNS // PIECES))


def _guard():
    rows = []
    for module in GUARDED:
        for place, (name, _, limit) in enumerate(_cases(module).WEAK):
            pieces = in_parallel(_accepted, [(module, place, seed) for seed in range(PIECES)])
            rows.append([name, f"{sum(pieces) / GUARDED_RUNS:.1%}", f"{limit:.0%}"])
    return [
        "## Rows that break the assumption",
        f"{GUARDED_RUNS} fits of each case with default settings. The assumption is false here, so "
        "nothing is promised: this measures [the guard](guarantee.md#the-guard).",
        table(["case", "fits that accept the weak rows", "aim: at most"], rows, 1),
    ]
