"""The command line on nested JSON Lines, against polars alone on the same file."""

import contextlib
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import HIGHLIGHTS, in_a_new_process, peak_bytes, section, table, timed
from benchmarks.scale import command_seconds

ROWS = 500_000
FIT = "fit {} --label y --prediction out.label --score out.score --target 0.8 -o log.sfc"
SCORE = "score log.sfc {} -o scored.jsonl"


def _log(rows):
    """Five fields, two of them nested."""
    rng, names = np.random.default_rng(0), np.array(["billing", "login", "refund", "shipping"])
    guess, score = rng.integers(4, size=rows), rng.beta(5, 1, rows)
    truth = np.where(rng.random(rows) < score, guess, (guess + 1) % 4)
    flat = pl.DataFrame({"y": names[truth], "label": names[guess], "score": score})
    return flat.with_row_index("id").select(
        "id",
        pl.format("where is my order number {}, please", "id").alias("text"),
        "y",
        out=pl.struct("label", "score"),
        meta=pl.struct(model=pl.lit("m-1"), tokens=pl.col("id") % 900, tags=pl.concat_list("y")),
    )


def _measured(command, path):
    command_seconds(command.format("start.jsonl"))  # imports and kernels
    return command_seconds(command.format(path)), peak_bytes()


def _polars(path):
    reads = [timed(pl.read_ndjson, path)[1] for _ in range(3)]
    rewrites = [timed(lambda: pl.read_ndjson(path).write_ndjson("copy.jsonl"))[1] for _ in range(3)]
    return np.median(reads), np.median(rewrites)


def run(rows=ROWS):
    lines = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, count in {
            "start": 2_000,
            "fifth": rows // 5,
            "log": rows,
            "twice": 2 * rows,
        }.items():
            _log(count).write_ndjson(f"{name}.jsonl")
        megabytes = Path("log.jsonl").stat().st_size / 1e6
        alone = in_a_new_process(_polars, "log.jsonl")
        for command, work, base in zip((FIT, SCORE), ("reads", "rewrites"), alone, strict=True):
            found = [
                in_a_new_process(_measured, command, f"{name}.jsonl")
                for name in ("log", "fifth", "twice")
            ]
            seconds, peaks = found[0][0], [f"{peak / 1e6:.0f} MB" for _, peak in found[1:]]
            against = [f"{work} it in {base:.2f} s", f"{seconds / base:.1f} ×"]
            lines.append([f"`{command.split()[0]}`", f"{seconds:.1f} s", *against, *peaks])
    HIGHLIGHTS[f"{rows:,} nested JSON lines"] = ", ".join(f"{r[0]} takes {r[1]}" for r in lines)
    sizes = [f"memory at {count:,} lines" for count in (rows // 5, 2 * rows)]
    return section(
        "Against polars",
        f"{rows:,} lines of five fields, two of them nested ({megabytes:.0f} MB). The prediction "
        "and its score are inside one. Times leave out start-up, and `score` writes JSON Lines.",
        table(["command", "time", "polars alone", "ratio", *sizes], lines),
    )
