"""What the benchmarks share: the public data, timing, and Markdown."""

import os
import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("SUREFLOOR_DATA", ROOT.parent / "shared" / "data"))
NO_DATA = "Skipped: the public data sets are missing; set SUREFLOOR_DATA to their folder."
SEEDS = range(5)
HIGHLIGHTS = {}  # the figures of the running part that open the page, by what they measure
MODEL_OUTPUTS = (
    "imagenet_resnet101",
    "imagenet_resnext101",
    "cifar10_resnet110",
    "cifar10_cleanlab",
    "cifar100_densenet40",
    "mnist_cleanlab",
    "imdb_cleanlab",
    "20news_cleanlab",
    "nfl_elo",
)


def read(name):
    return pl.read_parquet(DATA / f"{name}.parquet")


def scores_of(table):
    return table["score"].to_numpy().astype(float), (
        table["label"] == table["prediction"]
    ).to_numpy()


def halves(name, seed):
    """Scores and whether each is right: of the half that certifies, and of the half scored."""
    table = read(name)
    table = table[np.random.default_rng(seed).permutation(len(table))]
    return scores_of(table[: len(table) // 2]), scores_of(table[len(table) // 2 :])


def weakest(score, correct, accepted, count):
    """The accuracy of the lowest-scored accepted rows; NaN when none is accepted."""
    if not accepted.any():
        return np.nan
    order = np.argsort(score[accepted], kind="stable")
    return correct[accepted][order[:count]].mean()


def in_parallel(function, tasks):
    """`function(*task)` for each task, on every core, with warnings off. Not for timings."""
    with (
        patch.dict(os.environ, OMP_NUM_THREADS="1"),
        ProcessPoolExecutor(mp_context=get_context("spawn")) as pool,
    ):
        return list(pool.map(partial(_quietly, function), tasks))


def _quietly(function, task):
    # These labels are honest. One rare false alarm would end the whole part.
    trusting = patch("surefloor.scores.draft.refuse_made_labels")
    with warnings.catch_warnings(action="ignore"), trusting:
        return function(*task)


def in_a_new_process(function, *arguments):
    """For a peak of memory that no earlier work has raised."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def timed(function, *arguments, **keywords):
    start = time.perf_counter()
    return function(*arguments, **keywords), time.perf_counter() - start


def peak_bytes():
    # On Linux ru_maxrss starts from the parent's peak, and this figure does not.
    if (status := Path("/proc/self/status")).exists():
        return 1024 * int(status.read_text().split("VmHWM:")[1].split()[0])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


def share(value, digits=1):
    return "–" if np.isnan(value) else f"{value:.{digits}%}"


def mean_of_known(rows):
    """The mean of each column, without its NaNs."""
    rows = np.array(rows, dtype=float)
    with np.errstate(invalid="ignore"):
        return np.nansum(rows, axis=0) / (~np.isnan(rows)).sum(axis=0)


def table(header, rows, text_columns=1):
    rule = ["---"] * text_columns + ["--:"] * (len(header) - text_columns)
    lines = [f"| {' | '.join(map(str, row))} |" for row in [header, *rows]]
    return "\n".join([lines[0], f"|{'|'.join(rule)}|", *lines[1:]])


def section(title, *paragraphs):
    return "\n\n".join([f"### {title}", *paragraphs])
