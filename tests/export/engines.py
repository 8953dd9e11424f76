"""Running a query on some rows, in the table `predictions`. The answer keeps their order."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import polars as pl


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def fetched(cursor):
    names = [column[0] for column in cursor.description]
    return pl.DataFrame(cursor.fetchall(), names, orient="row", infer_schema_length=None).sort("n")


def on_sqlite(sql, rows):
    rows = rows.with_row_index("n")
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE TABLE predictions ({', '.join(map(quoted, rows.columns))})")
        db.executemany(
            f"INSERT INTO predictions VALUES ({','.join('?' * rows.width)})", rows.rows()
        )
        return fetched(db.execute(sql))


def on_duckdb(sql, rows):
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as db:
        # pyarrow leaves NaN out of a file's statistics, which DuckDB trusts.
        rows.with_row_index("n").write_parquet(path := Path(folder) / "t.parquet", use_pyarrow=True)
        db.execute(f"CREATE VIEW predictions AS FROM '{path}'")
        return fetched(db.execute(sql))


ENGINES = {"sqlite": on_sqlite, "duckdb": on_duckdb}
