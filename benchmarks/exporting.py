"""The exported SQL on real PostgreSQL and Spark, and its speed in DuckDB."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import tempfile
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import psycopg
import sqlglot

import surefloor as sf
from benchmarks.common import section, table, timed
from benchmarks.scale import FIT, command_seconds, model_outputs
from benchmarks.spark import spark
from surefloor.certificate import as_certificate, fit_of
from tests.export.cases import NAMES, TYPED, Case, case, disagreements, thousand_classes, typed
from tests.export.engines import fetched, on_sqlite, quoted
from tests.scores.segments.saved import STRAYS, WAYS, saved_table

ROWS = 20_000_000
TYPES = {pl.Float64: "float8", pl.Float32: "float4", pl.String: "text", pl.Boolean: "boolean"}
TYPES |= {pl.Decimal: "numeric", pl.Date: "date", pl.Datetime: "timestamptz"}
# Each query takes Spark a second or more.
ON_SPARK = (
    "scores", "awkward_groups", "thousand_groups", "whole_floats", "any_prediction", "risk",
    "logits", "several_scores", "recoded_columns", "weak_segments", "weak_predictions",
    "weak_class", "weak_free_text", "weak_top",
)  # fmt: skip
TYPED_ON_SPARK = ("decimal groups", "float predictions", "text scores", "times", "float32 context")


@contextlib.contextmanager
def _postgres(programs):
    """A server of our own, on a socket in a temporary folder."""
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        call("initdb", "-U", "bench", "-E", "UTF8", "-A", "trust")
        call("pg_ctl", "-o", f"-k {folder} -h '' -c timezone=UTC", "-l", f"{folder}/log", "start")
        try:
            with psycopg.connect(host=folder, user="bench", dbname="postgres") as db:
                yield db
        finally:
            call("pg_ctl", "stop")


def _answers(db, sql, rows, types=None):
    """`types` gives some columns a type of PostgreSQL's own."""
    rows = rows.with_row_index("n")
    kinds = {name: TYPES.get(kind.base_type(), "bigint") for name, kind in rows.schema.items()}
    columns = [f"{quoted(name)} {kind}" for name, kind in (kinds | (types or {})).items()]
    with db.transaction(force_rollback=True), db.cursor() as cursor:
        cursor.execute(f"CREATE TABLE predictions ({', '.join(columns)})")
        with cursor.copy("COPY predictions FROM STDIN") as copy:
            for row in rows.iter_rows():
                copy.write_row(row)
        return fetched(cursor.execute("ANALYZE predictions").execute(sql))


def _agreement(dialect, answers, cases):
    """How many rows are wrong or differ, over all the certificates, and the slowest query."""
    counts = {}
    seconds = []
    for name, forms in cases.items():
        sql = sf.export(forms[0].cert, dialect=dialect)
        counts[name] = 0
        for form in forms:
            found, taken = timed(answers, sql, form.rows)
            counts[name] += np.array([len(form.rows), *disagreements(form, found)])
            seconds.append(taken)
    rows, higher, different = sum(counts.values())
    differing = [name.replace("_", " ") for name, count in counts.items() if count[2]]
    return (
        f"Of {rows:,} rows for {len(cases)} certificates, **{higher:,} get a higher floor or are "
        f"wrongly accepted**. {different:,} differ at all ({'; '.join(differing) or 'none'}). The "
        f"slowest query takes {max(seconds):.1f} s, with loading its rows."
    )


def _types(dialect, answers, names):
    right = 0
    for base, rows, reasons in map(typed, names):
        right += answers(sf.export(base.cert, dialect=dialect), rows)["reason"].to_list() == reasons
    return f"{right} of {len(names)} columns of other types get our reasons: {'; '.join(names)}."


def _saved_columns(dialect, answers):
    """A real fit on each way to save a context column, and new rows with strays."""
    counts = 0
    for way in WAYS:
        rng = np.random.default_rng(0)
        old, _ = saved_table(rng, way, ["unknown"])
        new, _ = saved_table(rng, way, STRAYS)
        cert = sf.certify_scores(old["score"], old["ok"], context=old["cell"], target=0.8)
        saved = Case(cert, new.drop("ok"), context=("cell",))
        found = answers(sf.export(cert, dialect=dialect), saved.rows)
        counts += np.array([len(new), *disagreements(saved, found)])
    rows, higher, different = counts
    return (
        f"Of {rows:,} rows with a context column saved in {len(WAYS)} ways, {higher:,} get a "
        f"higher floor. {different:,} differ at all: SQL reads no grouped digits, and only "
        "times in UTC."
    )


def _own_types(db):
    """Recodes of types that have no cast to a float, and dates under another DateStyle."""
    cert = case("scores").cert
    recode = ("recode", ("score:low=0.1,high=0.99,true=0.99,false=0.1",))
    sql = sf.export(as_certificate(fit_of(cert).with_header(columns=(recode,))), dialect="postgres")
    right = {}
    with db.transaction(force_rollback=True):
        db.execute("CREATE TYPE level AS ENUM ('low', 'high')")
        words = ["low", "high"]
        for kind, cells in (("level", words), ("char(9)", words), ("boolean", [False, True])):
            found = _answers(db, sql, pl.DataFrame({"score": cells}), {"score": kind})
            right[f"a recode of {kind.replace('level', 'an enum')}"] = found[
                "decision"
            ].to_list() == ["review", "accept"]
        db.execute("SET LOCAL DateStyle = 'German'")
        for name in ("dates", "times"):
            base, rows, reasons = typed(name)
            query = sf.export(base.cert, dialect="postgres")
            found = _answers(db, f"SELECT n, reason FROM ({query}) AS decided", rows)
            right[f"{name} in the German DateStyle"] = found["reason"].to_list() == reasons
    return f"{sum(right.values())} of {len(right)} are right: {'; '.join(right)}."


def _on_postgres():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    if not found:
        return section("PostgreSQL", "Skipped: install a PostgreSQL server, with `initdb`.")
    with _postgres(Path(found).resolve().parent) as db:
        version = db.info.parameter_status("server_version").split()[0]
        answers = partial(_answers, db)
        return section(
            "PostgreSQL",
            f"PostgreSQL {version}, on the cases that the tests run in SQLite and DuckDB: every "
            "step's edge, the floats either side, and bad values, in float64 and in float32 "
            "columns. Logits and several scores get the lower floor by design when they are "
            "[on an edge](export.md#where-an-engine-could-differ).",
            _agreement("postgres", answers, {n: [case(n), case(n).as_float32()] for n in NAMES}),
            _types("postgres", answers, list(TYPED)),
            _saved_columns("postgres", answers),
            _own_types(db),
        )


def _on_spark():
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")) or not find_spec("pyspark"):
        return section("Spark", "Skipped: install Java 17 or later, and pyspark.")
    cases = {name: [case(name)] for name in ON_SPARK}
    for name, kind in (("probabilities", "proba"), ("logits", "logits")):
        cases[f"1,000 classes, {name}"] = [thousand_classes(kind)]
    with spark() as (version, answers):
        return section(
            "Spark",
            f"Spark {version} in local mode and ANSI mode, on one core, with sqlglot "
            f"{sqlglot.__version__}. The cases are some of those above, in float64.",
            _agreement("spark", answers, cases),
            _types("spark", answers, TYPED_ON_SPARK),
            _saved_columns("spark", answers),
        )


def _lengths():
    cert = case("thousand_groups").cert
    sql = sf.export(cert, dialect="sqlite")
    _, seconds = timed(on_sqlite, sql, case("thousand_groups").rows[:1])
    with warnings.catch_warnings(action="ignore"):
        length = len(sf.export(cert, dialect="bigquery"))
    return section(
        "Many groups",
        f"SQLite {sqlite3.sqlite_version} prepares the query of a thousand groups, and "
        f"answers one row, in {seconds:.1f} s. For BigQuery that query has {length:,} characters.",
    )


def _speed():
    rows = model_outputs(ROWS).with_columns(site=pl.col("id") % 1000)
    lines = []
    rows.write_parquet("new.parquet")
    rows[:200_000].write_parquet("fit.parquet")
    for name, flags in (("one score", ""), ("1,000 groups", " --by site --target 0.7")):
        command_seconds(FIT.format("fit.parquet", "model") + flags)
        sql = sf.export(sf.load("model.sfc"), dialect="duckdb", table="new.parquet")
        with duckdb.connect() as db:
            db.execute("SET enable_progress_bar = false")
            theirs = min(timed(db.execute, f"COPY ({sql}) TO 'sql.parquet'")[1] for _ in range(2))
        ours = min(command_seconds("score model.sfc new.parquet -o out.parquet") for _ in range(2))
        by_sql, by_command = (
            pl.scan_parquet(f"{path}.parquet").sort("id").select("floor", "reason").collect()
            for path in ("sql", "out")
        )
        same = "yes" if by_sql.equals(by_command) else "**no**"
        lines.append([name, f"{len(sql) / 1000:,.0f} KB", f"{theirs:.1f} s", f"{ours:.1f} s", same])
    return section(
        "DuckDB",
        f"DuckDB {duckdb.__version__} reads {ROWS:,} Parquet rows and writes them back with their "
        "decisions; the best of 2 runs, start-up aside.",
        table(["certificate", "query", "DuckDB", "`surefloor score`", "same answers"], lines),
    )


def run():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return "\n\n".join([_on_postgres(), _on_spark(), _lengths(), _speed()])
