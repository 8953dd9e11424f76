"""Every command and its Python call beside polars, as whole processes, at two sizes.

`python -m benchmarks.commands 0.002` tries it on tables of that share of the size.
"""

import contextlib
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import HIGHLIGHTS, section, table

CLASSES = np.array([f"class {number}" for number in range(10)])
MODELS = 30


def five_columns(rows, rng):
    score = rng.beta(5, 1, rows)
    prediction = rng.integers(10, size=rows)
    label = np.where(rng.random(rows) < score, prediction, (prediction + 1) % 10)
    names = pl.Series(CLASSES)
    return pl.DataFrame(
        {
            "id": np.arange(rows),
            "label": names.gather(label),
            "prediction": names.gather(prediction),
            "score": score,
            "site": rng.integers(200, size=rows),
        }
    )


def with_context(rows, rng):
    seconds = pl.Series(1_700_000_000 + rng.integers(10**7, size=rows))
    return five_columns(rows, rng).with_columns(
        at=pl.from_epoch(seconds),
        amount=rng.lognormal(4, 1, rows).round(2),
        code="C" + pl.Series(rng.integers(20_000, size=rows)).cast(pl.String),
    )


def long_strings(rows, rng):
    body = pl.format('Ticket {}, "urgent":\n' + "the order came late, and was damp. " * 30, "id")
    return five_columns(rows, rng).with_columns(body=body)


def text_columns(rows, rng):
    texts = {f"text{n}": pl.format("word {}", pl.col("id") % (7 + n)) for n in range(60)}
    return five_columns(rows, rng).with_columns(**texts)


def many_models(rows, rng):
    columns = {}
    for model in range(MODELS):
        score = rng.beta(3 + model / 5, 1, rows).round(6)
        columns |= {f"score{model}": score, f"ok{model}": rng.random(rows) < score}
    return pl.DataFrame(columns)


@dataclass(frozen=True)
class Table:
    about: str
    make: Callable
    rows: int  # at the larger size
    extension: str = "csv"


CSV = Table("five columns", five_columns, 5_000_000)
PARQUET = Table("five columns, Parquet", five_columns, 5_000_000, "parquet")
PLAIN = Table("five columns", five_columns, 500_000)
CONTEXT = Table("a time, an amount, 20,000 codes", with_context, 300_000)
LONG = Table("strings of 1 kB", long_strings, 200_000)
TEXT = Table("60 text columns", text_columns, 300_000)
WIDE = Table(f"{MODELS} models", many_models, 100_000)


@dataclass(frozen=True)
class Job:
    """In a command, FIT and NEW are two tables of the same kind. In Python, `t` is the one read."""

    name: str
    table: Table
    command: str
    python: str
    rewrites: bool = False  # then polars, and the Python call, write the table again
    prepare: str = ""  # a program that is not timed


COLUMNS = "--label label --prediction prediction --score score --target 0.9"
CERTIFY = (
    "sf.certify_scores(t['score'], t['label'] == t['prediction'], predictions=t['prediction'], "
    "target=0.9{}).save('python.sfc')"
)
NEW_ROWS = "sf.load('m.sfc'), t['score'], t['label'], predictions=t['prediction']"
DECIDE = (
    "decided = sf.load('m.sfc').decide(t['score'], predictions=t['prediction']{});"
    "t = t.with_columns(decided.select('floor', 'decision', 'reason'))"
)
CONTEXT_COLUMNS = "t.select('at', 'amount', 'code')"
MODEL_FLAGS = " ".join(f"--model m{n}=score{n},ok{n}" for n in range(MODELS))
MODEL_PAIRS = f"{{f'm{{n}}': (t[f'score{{n}}'], t[f'ok{{n}}']) for n in range({MODELS})}}"


def fit(table, name="fit", flags="", keywords=""):
    return Job(name, table, f"fit FIT {COLUMNS} {flags} -o m.sfc", CERTIFY.format(keywords))


def score(table, name="score", keywords=""):
    command = f"score m.sfc NEW -o out.{table.extension}"
    return Job(name, table, command, DECIDE.format(keywords), rewrites=True)


# In order: a job uses the certificate of the last fit on its table.
JOBS = [
    fit(CSV),
    score(CSV),
    Job(
        "audit --by",
        CSV,
        "audit m.sfc NEW --by site",
        f"sf.audit({NEW_ROWS}, slices=t.select('site'))",
    ),
    fit(PARQUET),
    score(PARQUET),
    fit(PLAIN, "fit --by, 200 groups", "--by site", ", by=t['site']"),
    score(PLAIN, "score, 200 groups", ", by=t['site']"),
    fit(PLAIN),
    Job("show", PLAIN, "show m.sfc", "print(sf.load('m.sfc'))"),
    Job("export", PLAIN, "export m.sfc --to sql", "sf.export(sf.load('m.sfc'))"),
    Job(
        "monitor",
        PLAIN,
        "monitor m.sfc NEW --state watch.json",
        f"sf.monitor({NEW_ROWS}).save('python.json')",
    ),
    Job(
        "report",
        PLAIN,
        "report m.sfc NEW -o page.html",
        f"sf.report({NEW_ROWS}).save('python.html')",
    ),
    Job(
        "plan",
        PLAIN,
        f"plan FIT {COLUMNS}",
        "sf.plan(t['score'], t['label'] == t['prediction'], target=0.9)",
    ),
    Job(
        "start",
        PLAIN,
        "start POOL --prediction prediction --score score --target 0.9 --id id --budget 1000 "
        "-o campaign.sfc",
        "sf.start(t['score'], predictions=t['prediction'], target=0.9, budget=1000)"
        ".save('python.sfc')",
        prepare="pl.read_csv('FIT').drop('label').write_csv('POOL')",
    ),
    Job(
        "pick",
        PLAIN,
        "pick campaign.sfc POOL -o sheet.csv",
        "np.save('picked', sf.load('python.sfc').pick(t['score'], predictions=t['prediction']))",
    ),
    Job(
        "update",
        PLAIN,
        "update campaign.sfc labelled.csv",
        "rows = np.load('picked.npy'); t = t[rows];"
        "sf.load('python.sfc').update(t['score'], t['label'], predictions=t['prediction'], "
        "ids=rows)",
        prepare="pl.read_csv('sheet.csv', infer_schema=False)"
        ".with_columns(label='prediction').write_csv('labelled.csv')",
    ),
    fit(CONTEXT, "fit --context", "--context at,amount,code", f", context={CONTEXT_COLUMNS}"),
    Job(
        "audit --by, three columns",
        CONTEXT,
        "audit plain.sfc NEW --by at --by amount --by code",
        f"sf.audit({NEW_ROWS.replace('m.sfc', 'plain.sfc')}, slices={CONTEXT_COLUMNS})",
        prepare=f"from surefloor.cli import main; main('fit FIT {COLUMNS} -o plain.sfc'.split())",
    ),
    fit(LONG),
    score(LONG),
    fit(TEXT),
    score(TEXT),
    Job(
        "compare",
        WIDE,
        f"compare FIT {MODEL_FLAGS} --target 0.9 -o models",
        f"sf.compare({MODEL_PAIRS}, target=0.9)",
    ),
]


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def process(*arguments):
    """Run Python with these arguments, and measure it from outside."""
    with tempfile.TemporaryFile() as said:
        start = time.perf_counter()
        child = subprocess.Popen([sys.executable, *arguments], stdout=said, stderr=said)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        said.seek(0)
        assert child.returncode == 0, (arguments, said.read().decode())
    return Cost(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))


def write_tables(place, share):
    """Runs in a process of its own, since a child's peak memory starts from its parent's."""
    kind = JOBS[place].table
    frame = kind.make(max(int(kind.rows * share), 300), np.random.default_rng(0))
    for name in ("fit", "new"):
        getattr(frame, f"write_{kind.extension}")(f"{name}.{kind.extension}")
        # The same rows would be known for the fit's, and not be audited.
        frame = frame.head(-1)


def measure(share):
    """Each job's cost as a command, in Python, and for polars alone."""
    costs = []
    with contextlib.ExitStack() as folder:
        for place, job in enumerate(JOBS):
            if not place or job.table != JOBS[place - 1].table:
                folder.close()
                path = folder.enter_context(tempfile.TemporaryDirectory())
                folder.enter_context(contextlib.chdir(path))
                process("-c", f"import benchmarks.commands as c; c.write_tables({place}, {share})")
                polars_alone = cache(lambda program: process("-c", program))
            costs.append(_costs(job, polars_alone))
    return costs


def _costs(job, polars_alone):
    kind = job.table.extension

    def with_paths(text):
        for name in ("FIT", "NEW", "POOL"):
            text = text.replace(name, f"{name.lower()}.{kind}")
        return text

    if job.prepare:
        process("-c", f"import polars as pl; {with_paths(job.prepare)}")
    name = "new" if "NEW" in job.command else "fit"
    read = f"import polars as pl; t = pl.read_{kind}('{name}.{kind}')"
    write = f"t.write_{kind}('copy.{kind}')" if job.rewrites else "pass"
    return (
        process("-m", "surefloor", *shlex.split(with_paths(job.command))),
        process("-c", f"{read}; import numpy as np, surefloor as sf; {job.python}; {write}"),
        polars_alone(f"{read}; {write}"),
    )


def _line(job, share, small, large):
    command, python, polars = large
    return [
        f"`{job.name}`",
        job.table.about,
        f"{int(job.table.rows * share):,}",
        f"{polars.seconds:.2f} s",
        f"{command.seconds / polars.seconds:.1f} ×",
        f"{command.seconds / small[0].seconds:.1f} ×",
        f"{small[0].megabytes:.0f}, {command.megabytes:.0f}",
        f"{python.seconds / polars.seconds:.1f} ×",
        f"{python.seconds / small[1].seconds:.1f} ×",
    ]


def _start_up():
    def best(*arguments):
        return min(process(*arguments).seconds for _ in range(3))

    polars = best("-c", "import polars")
    lines = []
    for words in ("--help", "fit --help"):
        seconds = best("-m", "surefloor", *words.split())
        lines.append([f"`{words}`", f"{seconds:.2f} s", f"{seconds / polars:.1f} ×"])
    return section("Start-up", table(["command", "time", "against importing polars"], lines))


def run(share=1.0):
    # The children work in other folders, and must still find these sources.
    os.environ["PYTHONPATH"] = os.pathsep.join(str(Path(path).absolute()) for path in sys.path)
    small = measure(share / 10)
    large = measure(share)
    lines = [_line(job, share, *costs) for job, *costs in zip(JOBS, small, large, strict=True)]
    HIGHLIGHTS[f"`fit` and `score` on {lines[0][2]} rows of CSV, against polars"] = (
        f"{lines[0][4]}; {lines[1][4]}"
    )
    header = ["job", "table", "rows", "polars", "command", "growth", "MB", "Python", "growth"]
    jobs = section(
        "Beside polars",
        "Each figure is one whole process, start-up included, on a CSV file unless said. polars "
        "reads the table, and for `score` writes it again. The command and the Python call, which "
        "reads the table with polars, are multiples of that time. Growth is against a table with a "
        "tenth of the rows, and MB is the command's peak memory on the two. `show`, `export` and "
        "`update` do not read the table. `demo` and `paper` take none, and are left out.",
        table(header, lines, 2),
    )
    return f"{jobs}\n\n{_start_up()}"


if __name__ == "__main__":
    print(run(*map(float, sys.argv[1:])))
