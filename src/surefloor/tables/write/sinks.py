"""Streaming writers for CSV, TSV, JSON Lines and Parquet."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from gzip import GzipFile
from itertools import count
from pathlib import Path
from typing import IO

import polars as pl

from surefloor.support.text import printable
from surefloor.tables import limits
from surefloor.tables.batch import Batch

# Appends a frame, which holds the batch's columns and then the added ones.
Sink = Callable[[pl.DataFrame, Batch], object]


def as_text(cells: pl.Series) -> pl.Series:
    """Spell the types that a flat file has no form for: lists as JSON, and bytes in hex."""
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    if cells.dtype == pl.Duration:
        return cells.dt.to_string("iso")
    if cells.dtype.is_nested():
        texts = [None if cell is None else _dump(cell) for cell in cells.to_list()]
        return pl.Series(cells.name, texts, dtype=pl.String)
    return cells


def _dump(value: object) -> str:
    def plain(other: object) -> str:
        return other.hex() if isinstance(other, bytes) else str(other)

    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=plain)


def text_sink(stream: IO[bytes] | GzipFile, kind: str, *, terminal: bool = False) -> Sink:
    sep, batches = "\t" if kind == "tsv" else ",", count()

    def write(frame: pl.DataFrame, batch: Batch) -> None:
        header = not next(batches)
        data = _json_lines(frame, batch) if kind == "jsonl" else _csv(frame, batch, sep, header)
        stream.write(printable(data.decode(), keep="\t\n").encode() if terminal else data)

    return write


def _csv(frame: pl.DataFrame, batch: Batch, sep: str, header: bool) -> bytes:
    frame = pl.DataFrame({cells.name: as_text(cells) for cells in frame})
    # An added cell with nothing to say is left empty, where polars would write "".
    added = frame.get_columns()[len(batch.own_names) :]
    frame = frame.with_columns(c.set(c == "", None) for c in added if c.dtype == pl.String)
    # Through a buffer: some versions of polars miss a full disk when they write to a file.
    frame.write_csv(buffer := io.BytesIO(), separator=sep, include_header=header)
    return buffer.getvalue()


def _json_lines(frame: pl.DataFrame, batch: Batch) -> bytes:
    if batch.cells.records is None or frame.width == len(batch.own_names):
        return _objects(frame.get_columns()).encode()
    # JSON input keeps its own text, so nested values and long numbers come out as they went in.
    records = batch.cells.records.to_list()
    if dropped := batch.source.schema.keys() - batch.own_names.values():
        objects = map(json.loads, records)
        records = [_dump({k: v for k, v in row.items() if k not in dropped}) for row in objects]
    starts = (record[:-1].rstrip() for record in records)
    added = _objects(frame.get_columns()[len(batch.own_names) :]).split("\n")
    lines = (f"{a}{'' if a == '{' else ','}{b[1:]}\n" for a, b in zip(starts, added, strict=False))
    return "".join(lines).encode(errors="backslashreplace")


def _objects(columns: Sequence[pl.Series]) -> str:
    cells = {c.name: as_text(c) if "Binary" in str(c.dtype) else c for c in columns}
    return pl.DataFrame(cells).write_ndjson()


@contextmanager
def parquet_sink(path: Path, scratch: Path, dtypes: dict[str, pl.DataType]) -> Iterator[Sink]:
    """polars cannot append to a Parquet file, so batches wait on disk and are joined at the end."""
    group_rows: dict[Path, int] = {}  # for each waiting file, how many such rows fill a batch

    def write(frame: pl.DataFrame, batch: Batch) -> None:
        own = {name: frame[name].cast(dtypes[name]) for name in batch.own_names}
        frame, waiting = pl.DataFrame(frame.to_dict() | own), scratch / str(len(group_rows))
        frame.write_parquet(waiting, compression="lz4", statistics=False)
        group_rows[waiting] = int(limits.BATCH_BYTES * frame.height / (frame.estimated_size() + 1))

    yield write
    size = min([limits.BATCH_ROWS, *filter(None, group_rows.values())])
    rows = pl.scan_parquet(list(group_rows), glob=False, hive_partitioning=False)
    with path.open("wb") as file:
        rows.sink_parquet(file, row_group_size=size)
