"""A Spark of our own for the exported SQL: one core, under 2 GB, and only on this machine."""

import contextlib
import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import polars as pl

SETTINGS = {
    "spark.master": "local[1]",
    "spark.driver.memory": "1200m",  # the heap; Java needs some more
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.extraJavaOptions": "-XX:ActiveProcessorCount=1 -XX:TieredStopAtLevel=1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": "1",
}


@contextlib.contextmanager
def spark():
    """Its version, and a function that runs a query on some rows."""
    from pyspark.sql import SparkSession

    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict(os.environ, SPARK_LOCAL_IP="127.0.0.1"),
    ):
        folders = {"spark.local.dir": folder, "spark.sql.warehouse.dir": f"{folder}/warehouse"}
        session = SparkSession.builder.config(map=SETTINGS | folders).getOrCreate()

        def answers(sql, rows):
            given, found = (str(Path(tempfile.mkdtemp(dir=folder)) / "rows") for _ in range(2))
            rows.with_columns(n=pl.int_range(pl.len())).write_parquet(given, use_pyarrow=True)
            session.read.parquet(given).createOrReplaceTempView("predictions")
            session.sql(sql).write.parquet(found)
            return pl.read_parquet(f"{found}/*.parquet").sort("n")

        try:
            yield session.version, answers
        finally:
            java = session.sparkContext._gateway.proc  # noqa: SLF001
            session.stop()
            java.stdin.close()  # Java then ends, and leaves its memory to the next benchmark
            java.wait()
