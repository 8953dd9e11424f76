"""The audit of named columns, beside three slice finders."""

import io
import warnings
from contextlib import redirect_stdout

import numpy as np
import pandas as pd

import surefloor as sf
from benchmarks.common import HIGHLIGHTS, in_a_new_process, peak_bytes, section, table, timed
from tests.checks.monitor.cases import certificate

ROWS, RUNS, OUR_RUNS, ERRORS = 20_000, 2, 60, 0.1
PLANTED = {"c0": "v3", "c1": "v7"}  # of 10 and 20 values, so 0.5% of the rows
SUPPORT = 0.002


def _frame(rng):
    sizes = (10, 20, 2, 3, 5, 8, 12, 30)
    return pd.DataFrame(
        {
            f"c{n}": np.char.add("v", rng.integers(0, k, ROWS).astype(str))
            for n, k in enumerate(sizes)
        }
    ).astype(object)


# Each finder returns its findings, the strongest first, as text.
def _ours(frame, wrong):
    audit = sf.audit(certificate(), np.full(len(wrong), 0.5), correct=~wrong, slices=frame)
    return audit.segments.filter(verdict="short")["segment"].to_list()


def _sliceline(frame, wrong):
    from sliceline.slicefinder import Slicefinder

    finder = Slicefinder(alpha=0.99, k=10, max_l=2, min_sup=int(SUPPORT * ROWS), verbose=False)
    found = finder.fit(frame, wrong.astype(float)).top_slices_
    return [str({c: v for c, v in zip(frame, row, strict=True) if v is not None}) for row in found]


def _divexplorer(frame, wrong):
    from divexplorer import DivergenceExplorer

    found = DivergenceExplorer(frame.assign(wrong=wrong.astype(int))).get_pattern_divergence(
        min_support=SUPPORT, boolean_outcomes=["wrong"], attributes=list(frame)
    )
    found = found[(found["wrong_div"] > 0) & (found["wrong_t"] > 2)]
    return list(map(str, found.sort_values("wrong_t", ascending=False)["itemset"]))


def _pysubgroup(frame, wrong):
    import pysubgroup as ps

    data = frame.assign(wrong=wrong)
    selectors, target = ps.create_selectors(data, ignore=["wrong"]), ps.BinaryTarget("wrong", True)
    task = ps.SubgroupDiscoveryTask(data, target, selectors, ps.StandardQF(0.5), 10, 2)
    return [str(found[1]) for found in ps.DFS().execute(task).results]


FINDERS = {
    "surefloor": _ours,
    "sliceline": _sliceline,
    "DivExplorer": _divexplorer,
    "pysubgroup": _pysubgroup,
}


def _row(name, finder):
    rng, seconds, hits, false = np.random.default_rng(0), [], 0, []
    frame = _frame(rng)
    planted = (frame[list(PLANTED)] == pd.Series(PLANTED)).all(axis=1).to_numpy()
    finder(frame[:2000], rng.random(2000) < ERRORS)  # imports and compiles
    for _ in range(RUNS):
        found, took = timed(finder, frame, rng.random(ROWS) < np.where(planted, 0.4, ERRORS))
        words = [*PLANTED, *PLANTED.values()]
        hits += any(all(word in one for word in words) for one in found[:10])
        seconds.append(took)
    for _ in range(OUR_RUNS if finder is _ours else RUNS):
        false.append(len(finder(frame, rng.permutation(ROWS) < ERRORS * ROWS)))
    return [
        name, f"{min(seconds):.3f} s", f"{np.count_nonzero(false)} of {len(false)}",
        f"{np.mean(false):.2f}", f"{hits} of {RUNS}",
    ]  # fmt: skip


def _million(rows=1_000_000):
    rng = np.random.default_rng(0)
    draws = (rng.random, lambda n: rng.integers(0, 80, n), lambda n: rng.integers(0, 5, n))
    frame = {f"c{n}": draws[n % 3](rows) for n in range(15)}
    frame |= {
        f"t{n}": np.array(list("abcdefghij"), object)[rng.integers(0, 10, rows)] for n in range(5)
    }
    right = rng.random(rows) > ERRORS
    with warnings.catch_warnings(action="ignore"):
        audit, seconds = timed(sf.audit, certificate(), np.full(rows, 0.5), right, slices=frame)
    segments, more = timed(getattr, audit, "segments")
    return (
        f"A million rows, all accepted, by 20 columns of numbers, codes and text make "
        f"{len(segments):,} segments. The audit takes {seconds + more:.0f} s and "
        f"{peak_bytes() / 1e9:.1f} GB, with the data."
    )


def run():
    with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
        rows = [_row(*finder) for finder in FINDERS.items()]
    fastest = min(rows[1:], key=lambda row: float(row[1].split()[0]))
    HIGHLIGHTS[f"Checking every segment of {ROWS:,} rows by 8 columns"] = (
        f"{rows[0][1]}; the fastest slice finder, {fastest[0]}, takes {fastest[1]}"
    )
    header = ["tool", "time", "shuffles with a finding", "false findings a run", "planted found"]
    return section(
        "Beside slice finders",
        f"{ROWS:,} simulated rows by 8 text columns, {ERRORS:.0%} wrong. The planted segment has "
        "two conditions, holds 0.5% of the rows and is 40% wrong; it counts as found among a "
        "tool's first ten. With shuffled errors every finding is false. The audit runs at α = 0.05 "
        f"with floors of 0.9. sliceline and DivExplorer take segments from {SUPPORT:.1%} of the "
        "rows. DivExplorer's findings are those with t > 2, and it has no limit on the number of "
        "conditions; the others stop at two. sliceline (at alpha=0.99, to allow small segments) "
        "and pysubgroup rank their ten best, and do "
        "not claim that those are significant.",
        table(header, rows),
        in_a_new_process(_million),
    )
