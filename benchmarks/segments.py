"""What context= finds on public data, what it costs when there is nothing to find, and its size."""

import warnings
from functools import cache

import numpy as np
import polars as pl

import surefloor as sf
from benchmarks.common import (
    DATA,
    NO_DATA,
    in_a_new_process,
    in_parallel,
    peak_bytes,
    read,
    scores_of,
    section,
    share,
    table,
    timed,
)

CENSUS = ["AGEP", "COW", "SCHL", "MAR", "OCCP", "POBP", "RELP", "WKHP", "SEX", "RAC1P"]
CODES = ["COW", "MAR", "OCCP", "POBP", "RELP", "RAC1P"]
# The context, target and splits; and a segment known to be weak, with its column and value.
SETS = {
    "gpt4o_misinfo": (["source", "topic"], 0.8, 10, None),
    "acs_income": (CENSUS, 0.9, 5, ("flight attendants", "OCCP", "9050")),
    "chest_xray": (["age", "sex", "view", "follow_up"], 0.9, 5, None),
}
SHUFFLED_ROWS = 20_000


def _noise(rng, rows, width=6):
    """Codes with few and with many values, and real numbers."""
    kinds = (lambda: rng.integers(5, size=rows), lambda: rng.integers(100, size=rows))
    kinds += (lambda: rng.normal(size=rows),)
    return {f"noise_{place}": kinds[place % 3]() for place in range(width)}


def _halves(name, rng):
    rows = read(name)
    if name == "acs_income":
        rows = rows.with_columns(pl.col(CODES).cast(pl.Int64).cast(pl.String).cast(pl.Categorical))
    rows = rows[rng.permutation(len(rows))]
    if "patient" in rows.columns:
        # One row of each patient, at random, as unit= would keep. No patient is in both halves.
        rows = rows.unique("patient", keep="first", maintain_order=True)
        rows = rows[rng.permutation(len(rows))]
    return rows[: len(rows) // 2], rows[len(rows) // 2 :]


def _shuffled(name, seed):
    """How many segments a fit calls weak when its context has nothing to do with its rows."""
    columns, target, *_ = SETS[name]
    rng = np.random.default_rng(seed)
    old = _halves(name, rng)[0][:SHUFFLED_ROWS]
    context = old[columns][rng.permutation(len(old))]
    return len(sf.certify_scores(*scores_of(old), target=target, context=context).segments)


def _false_alarms():
    tasks = [(name, seed) for name in SETS for seed in range(10)]
    named = sum(count > 0 for count in in_parallel(_shuffled, tasks))
    return (
        f"With the context shuffled, on at most {SHUFFLED_ROWS:,} rows of each table, {named} of "
        f"{len(tasks)} fits call a segment weak."
    )


def _split(name, seed):
    columns, target, _, known = SETS[name]
    rng = np.random.default_rng(seed)
    old, new = _halves(name, rng)
    score, right = scores_of(new)

    def decide(old_context=None, new_context=None):
        """The fits differ in their context alone."""
        cert = sf.certify_scores(
            *scores_of(old), target=target, predictions=old["prediction"], context=old_context
        )
        return cert, cert.decide(score, predictions=new["prediction"], context=new_context)

    plain = (decide()[1]["decision"] == "accept").to_numpy()
    _, noisy = decide(_noise(rng, len(old)), _noise(rng, len(new)))
    cert, decided = decide(old[columns], new)
    accepted = (decided["decision"] == "accept").to_numpy()
    weak = (decided["reason"] == "weak segment").to_numpy()
    lost = weak & plain
    suspects = (new[known[1]] == known[2]).to_numpy() if known else weak
    masks = {"plain": plain, "accepted": accepted, "lost": lost}
    return {
        "rows": len(new),
        "noisy": (noisy["decision"] == "accept").sum(),
        "segments": len(cert.segments),
        # A segment holds within one predicted class, so only rows that would be accepted count.
        "found": bool(known) and weak[suspects & plain].mean() > 0.9,
        **{key: mask.sum() for key, mask in masks.items()},
        **{f"{key} right": right[mask].sum() for key, mask in masks.items()},
    }


@cache
def _totals():
    tasks = [(name, seed) for name, (_, _, splits, _) in SETS.items() for seed in range(splits)]
    each = list(zip(tasks, in_parallel(_split, tasks), strict=True))
    return {
        name: {
            key: sum(counts[key] for task, counts in each if task[0] == name) for key in each[0][1]
        }
        for name in SETS
    }


def _share_and_accuracy(total, key):
    accuracy = total[f"{key} right"] / total[key] if total[key] else np.nan
    return f"{share(total[key] / total['rows'])}; {share(accuracy)}"


def headline():
    header = ["data", "target", "no context: accepted; right", "context: accepted; right"]
    rows = [
        [name, SETS[name][1], *(_share_and_accuracy(t, k) for k in ("plain", "accepted", "lost"))]
        for name, t in _totals().items()
    ]
    return table([*header, "set aside; right"], rows)


def _details():
    rows = []
    for name, total in _totals().items():
        columns, _, splits, known = SETS[name]
        found = f"{known[0]}, in {total['found']} of {splits}" if known else "–"
        counts = f"{total['segments'] / splits:.1f}", f"{total['noisy'] / total['plain']:.3f}"
        rows.append([name, ", ".join(columns), found, splits, *counts])
    header = ["data", "context", "known weak segment set aside", "splits", "called weak"]
    return table([*header, "accepted with noise ÷ without"], rows, 3)


def _large(rows=10**6, width=20):
    rng = np.random.default_rng(0)
    score = rng.random(rows)
    context = _noise(rng, rows, width)
    weak = (context["noise_0"] == 3) & (context["noise_2"] > 1.96)
    right = rng.random(rows) < np.where(weak, 0.5, 0.85 + 0.15 * score)
    with warnings.catch_warnings(action="ignore"):
        cert, seconds = timed(sf.certify_scores, score, right, context=context, target=0.9)
    peak = peak_bytes()
    aside = cert.floor(1.0 + 0 * score, context=context) == 0
    return (
        f"{rows:,} rows by {width} columns fit in {seconds:.0f} s, with a peak of {peak / 1e9:.2f} "
        f"GB, the data included. Of a planted segment with two conditions and {weak.mean():.1%} of "
        f"the rows, {aside[weak].mean():.0%} is set aside, and so is {aside[~weak].mean():.1%} of "
        "the other rows."
    )


def run():
    size = section("A million rows", in_a_new_process(_large))
    if not DATA.is_dir():
        return f"{NO_DATA}\n\n{size}"
    found = section(
        "On public data",
        "Half of the rows certify, and every figure is from the other half, pooled over the "
        "splits. Both fits have the predictions and default settings, so they differ only in the "
        "context. chest_xray keeps one random row of each patient. The noise is six random "
        "columns, in place of the context. [The README](../README.md#what-context-is-worth) has "
        "the shares accepted.",
        _details(),
        _false_alarms(),
    )
    return f"{found}\n\n{size}"
