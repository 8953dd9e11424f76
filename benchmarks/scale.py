"""Large fits on features, and on Dask. commands.py has the other jobs."""

import contextlib
import io
import shlex
import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import surefloor as sf
from benchmarks.common import in_a_new_process, peak_bytes, section, table, timed
from surefloor.cli import main

FIT = "fit {0} --label label --prediction prediction --score score -o {1}.sfc"
LIPSCHITZ = "fit {0} --label label --features a,b --lipschitz 3.02 -o {1}.sfc"


def model_outputs(rows):
    rng = np.random.default_rng(0)
    score = rng.beta(5, 1, rows)
    prediction = rng.integers(10, size=rows)
    label = np.where(rng.random(rows) < score, prediction, (prediction + 1) % 10)
    return pl.DataFrame(
        {"id": np.arange(rows), "label": label, "prediction": prediction, "score": score}
    )


def _wave(rows):
    X, y = sf.distributions.wave().sample(rows, 0)
    return pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "label": y})


def command_seconds(command):
    with contextlib.redirect_stdout(said := io.StringIO()), contextlib.redirect_stderr(said):
        status, seconds = timed(main, shlex.split(command))
    assert status == 0, said.getvalue()
    return seconds


def _measured(template, path):
    # A small table first, for the imports and the kernels.
    command_seconds(template.format("small-" + path.partition("-")[2], "small"))
    return command_seconds(template.format(path, "large")), peak_bytes()


def _growth(name, template, make, kind, rows):
    make(5000).write_parquet(f"small-{kind}.parquet")
    lines = []
    first = None
    for count in (rows, 10 * rows):
        if not Path(path := f"{count}-{kind}.parquet").exists():
            make(count).write_parquet(path)
        seconds, peak = in_a_new_process(_measured, template, path)
        growth = [f"{seconds / first[0]:.1f} ×", f"{peak / first[1]:.2f} ×"] if first else ["", ""]
        lines.append(
            [name, f"{count:,}", f"{seconds:.1f} s", growth[0], f"{peak / 1e6:.0f} MB", growth[1]]
        )
        first = seconds, peak
    return lines


def _reference():
    rng = np.random.default_rng(0)
    names = [f"x{place}" for place in range(768)]

    def part(rows):
        label = rng.integers(10, size=rows)
        features = rng.standard_normal((rows, 768), np.float32) + np.float32(label[:, None] / 4)
        return pl.DataFrame(features, names).with_columns(label=label)

    Path("reference").mkdir()
    for number in range(50):
        part(20_000).write_parquet(f"reference/{number}.parquet", compression="uncompressed")
    score = rng.beta(5, 1, 2000)
    wrong = pl.Series(rng.random(2000) > score).cast(pl.Int64)
    held = part(2000).with_columns(score=score, prediction=(pl.col("label") + wrong) % 10)
    held.write_parquet("held.parquet")
    command = FIT.format("held.parquet", "gated") + " --features 'x*' --reference reference"
    seconds, peak = in_a_new_process(_once, command)
    shutil.rmtree("reference")
    return section(
        "A large reference",
        "`fit --reference` with 2,000 labelled rows, in a new process. The reference is a folder "
        "of 50 Parquet parts in float32.",
        table(
            ["training rows", "features", "time", "peak memory"],
            [["1,000,000", 768, f"{seconds:.0f} s", f"{peak / 1e6:.0f} MB"]],
            0,
        ),
    )


def _many_groups():
    rng = np.random.default_rng(0)
    rows = 400_000
    frame = model_outputs(rows).with_columns(site=rng.integers(1000, size=rows))
    Path("sites").mkdir()
    for number, part in enumerate(frame.iter_slices(rows // 200)):
        part.write_parquet(f"sites/{number}.parquet")
    command = FIT.format("sites", "sites") + " --by site"
    return section(
        "Many groups in many parts",
        "`fit --by` on 400,000 rows in 1,000 groups, from 200 Parquet parts. Dask's time includes "
        "starting two workers.",
        table(
            ["in one process", "on Dask"],
            [[f"{command_seconds(command + flag):.1f} s" for flag in ("", " --workers 2")]],
            0,
        ),
    )


def _once(command):
    return command_seconds(command), peak_bytes()


def _on_dask():
    model_outputs(20_000_000).write_parquet("scores.parquet")
    seconds = command_seconds(FIT.format("scores.parquet", "dask") + " --workers 2")
    return ["`fit --score --workers 2`, with start-up", "20,000,000", f"{seconds:.1f} s", *[""] * 3]


def run():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        rows = [*_growth("`fit --lipschitz`", LIPSCHITZ, _wave, "wave", 1_000_000), _on_dask()]
        reference = _reference()
        groups = _many_groups()
    growth = section(
        "Streaming Parquet",
        "Each line is one command in a new process, start-up aside, on one Parquet file as polars "
        "writes it. `fit` includes scoring its own rows for the summary.",
        table(["command", "rows", "time", "growth", "peak memory", "growth"], rows),
    )
    return f"{growth}\n\n{reference}\n\n{groups}"
