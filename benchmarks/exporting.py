"""The exported SQL on a real PostgreSQL server, and its speed in DuckDB."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import duckdb
import polars as pl
import psycopg

import surefloor as sf
from benchmarks.common import section, table, timed
from benchmarks.scale import FIT, command_seconds, model_outputs
from tests.exporting.cases import NAMES, case, disagreements
from tests.exporting.engines import fetched, quoted

ROWS = 20_000_000
TYPES = {pl.Float64: "float8", pl.Float32: "float4", pl.String: "text", pl.Boolean: "boolean"}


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
        call("pg_ctl", "-o", f"-k {folder} -h ''", "-l", f"{folder}/log", "start")
        try:
            with psycopg.connect(host=folder, user="bench", dbname="postgres") as db:
                yield db
        finally:
            call("pg_ctl", "stop")


def _answers(db, sql, rows):
    rows = rows.with_row_index("n")
    columns = (f"{quoted(name)} {TYPES.get(kind, 'bigint')}" for name, kind in rows.schema.items())
    with db.transaction(force_rollback=True), db.cursor() as cursor:
        cursor.execute(f"CREATE TABLE predictions ({', '.join(columns)})")
        with cursor.copy("COPY predictions FROM STDIN") as copy:
            for row in rows.iter_rows():
                copy.write_row(row)
        return fetched(cursor.execute("ANALYZE predictions").execute(sql))


def _agreement():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    if not found:
        return section("PostgreSQL", "Skipped: install a PostgreSQL server, with `initdb`.")
    lines = []
    with _postgres(Path(found).resolve().parent) as db:
        version = db.info.parameter_status("server_version").split()[0]
        for name in NAMES:
            sql, both = sf.export(case(name).cert, dialect="postgres"), []
            for one in (case(name), case(name).as_float32()):
                both.append([len(one.rows), *disagreements(one, _answers(db, sql, one.rows))])
            lines.append(
                [name.replace("_", " "), *(f"{a + b:,}" for a, b in zip(*both, strict=True))]
            )
    return section(
        "PostgreSQL",
        f"PostgreSQL {version}, on the cases that the tests run in SQLite and DuckDB: every step's "
        "edge, the floats either side, and bad values, in float64 and in float32 columns. Logits "
        "[on an edge](export.md#where-an-engine-could-differ) get the lower floor by design.",
        table(
            ["certificate", "rows", "higher floor, or wrongly accepted", "any difference"], lines
        ),
    )


def _speed():
    rows, lines = model_outputs(ROWS).with_columns(site=pl.col("id") % 1000), []
    rows.write_parquet("new.parquet")
    rows[:200_000].write_parquet("fit.parquet")
    for name, flags in (("one score", ""), ("1,000 groups", " --by site --target 0.7")):
        command_seconds(FIT.format("fit.parquet", "model") + flags)
        sql = sf.export(sf.load("model.sfc"), dialect="duckdb", table="new.parquet")
        with duckdb.connect() as db:
            db.execute("SET enable_progress_bar = false")
            theirs = min(timed(db.execute, f"COPY ({sql}) TO 'sql.parquet'")[1] for _ in range(2))
        ours = min(command_seconds("score model.sfc new.parquet -o out.parquet") for _ in range(2))
        one, other = (
            pl.scan_parquet(f"{path}.parquet").sort("id").select("floor", "reason").collect()
            for path in ("sql", "out")
        )
        same = "yes" if one.equals(other) else "**no**"
        lines.append([name, f"{len(sql) / 1000:,.0f} KB", f"{theirs:.1f} s", f"{ours:.1f} s", same])
    return section(
        "DuckDB",
        f"DuckDB {duckdb.__version__} reads {ROWS:,} Parquet rows and writes them back with their "
        "decisions; the best of 2 runs, start-up aside.",
        table(["certificate", "query", "DuckDB", "`surefloor score`", "same answers"], lines),
    )


def run():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return f"{_agreement()}\n\n{_speed()}"
