"""The command line on wide tables: time and peak memory against columns, at equal cells."""

import contextlib
import tempfile

import numpy as np
import polars as pl

from benchmarks.common import in_a_new_process, peak_bytes, section, table, timed

CELLS = 5_000_000
WIDTHS = (1_000, 10_000, 99_990)  # the last leaves room under the limit for the added columns
FORMATS = {"CSV": "csv", "JSON Lines": "jsonl", "Parquet": "parquet"}
COMMANDS = {
    "`fit --proba`": "fit wide.{0} --label label --proba p_ -o wide.sfc",
    "`score`": "score wide.sfc wide.{0} -o scored.{0}",
}


def save_outputs(classes, cells=CELLS):
    """A calibrated model's probabilities, to 7 decimals, in each format."""
    rng, rows = np.random.default_rng(0), cells // classes
    top, score = rng.integers(classes, size=rows), rng.uniform(0.5, 1, rows)
    proba = rng.random((rows, classes))
    proba *= ((1 - score) / proba.sum(axis=1))[:, None]
    proba[np.arange(rows), top] += score
    label = np.where(rng.random(rows) < score, top, rng.integers(classes, size=rows))
    frame = pl.DataFrame(proba.round(7), [f"p_{place}" for place in range(classes)], orient="row")
    frame.insert_column(0, pl.Series("label", label))
    frame.write_csv("wide.csv")
    frame.write_ndjson("wide.jsonl")
    frame.write_parquet("wide.parquet")


def _command(command):
    from benchmarks.scale import command_seconds  # here, so that polars alone loads no surefloor

    command_seconds(command)
    return peak_bytes()


def _polars_copy():
    pl.read_parquet("wide.parquet").write_parquet("copy.parquet")
    return peak_bytes()


def measured(work, *arguments):
    """Seconds and peak bytes, in a new process."""
    peak, seconds = timed(in_a_new_process, work, *arguments)
    return seconds, peak


def run():
    found = {(name, command): [] for name in FORMATS for command in COMMANDS}
    copies = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for classes in WIDTHS:
            save_outputs(classes)
            for (name, command), results in found.items():
                results.append(measured(_command, COMMANDS[command].format(FORMATS[name])))
            copies.append(measured(_polars_copy))
    found["Parquet", "polars alone, copying it"] = copies
    lines = []
    for (name, command), results in found.items():
        growth = np.max(np.divide(results[1:], results[:-1]), axis=0)
        cells = [f"{seconds:.1f} s, {peak / 1e6:.0f} MB" for seconds, peak in results]
        lines.append([name, command, *cells, f"{growth[0]:.1f} ×", f"{growth[1]:.2f} ×"])
    header = ["format", "command", *(f"{classes:,} classes" for classes in WIDTHS)]
    return section(
        "Wide tables",
        f"Each table has {CELLS:,} cells, and `score` writes the format that it reads. Each figure "
        "is one command in a new process, with start-up. The last two columns give the largest "
        "growth from one width to the next. Near the limit a table has only 50 rows, so the work "
        "done once for each column outweighs that for its cells: matching the name to a class, "
        "and polars' own bookkeeping, which the last line shows.",
        table([*header, "growth of time", "growth of memory"], lines, text_columns=2),
    )
