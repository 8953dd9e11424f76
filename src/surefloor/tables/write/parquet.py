"""Writes Parquet in one pass.

polars cannot append to a file, but it can write what a generator yields. It does so in a thread
of its own, to which the batches are handed one at a time.
"""

import io
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Full, Queue

import polars as pl
from polars.io.plugins import register_io_source

from surefloor.tables.batch import Batch
from surefloor.tables.read.parquet import rows_like
from surefloor.tables.write.sinks import Sink

_GROUP_ROWS = 2**17  # at most; a group is held in memory until it is full


@contextmanager
def parquet_sink(path: Path, dtypes: Mapping[str, pl.DataType]) -> Iterator[Sink]:
    """`dtypes` has the type to give each column whose type differs between batches."""
    frames: Queue[pl.DataFrame | None] = Queue(1)  # None ends the file
    writing: Future[None] | None = None
    empty = pl.DataFrame()

    def arriving(*_: object) -> Iterator[pl.DataFrame]:
        while (frame := frames.get()) is not None:
            yield frame

    def write_file(schema: pl.Schema, rows: int) -> None:
        with path.open("wb") as file:
            source = register_io_source(arriving, schema=schema)
            source.sink_parquet(file, row_group_size=rows, compression_level=1)

    def hand_over(frame: pl.DataFrame | None) -> None:
        while writing:
            with suppress(Full):
                frames.put(frame, timeout=0.05)
                return
            if writing.done():  # it failed, and will take no more
                return

    def write(batch: Batch, added: pl.DataFrame) -> None:
        nonlocal writing, empty
        columns = batch.columns()
        columns |= {name: columns[name].cast(dtypes[name]) for name in dtypes.keys() & columns}
        frame = pl.DataFrame(columns | added.to_dict())
        if not frame.height:
            empty = frame  # it says nothing of how large rows are
            return
        writing = writing or thread.submit(
            write_file, frame.schema, min(rows_like(frame), _GROUP_ROWS)
        )
        hand_over(frame)
        if writing.done():
            writing.result()

    with ThreadPoolExecutor(1, "surefloor") as thread:
        try:
            yield write
        finally:
            hand_over(None)
    if writing is None:
        buffer = io.BytesIO()
        empty.write_parquet(buffer)
        path.write_bytes(buffer.getvalue())
    else:
        writing.result()
