"""Streaming writers for CSV, TSV, JSON Lines and Parquet."""

import io
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Protocol

import polars as pl

from surefloor.tables import limits
from surefloor.tables.batch import Batch
from surefloor.tables.source import printable

# All but the tab and the line feed, with the marks that reverse the direction of text.
_SPELLED = {
    code: printable(chr(code))
    for code in (*range(32), *range(127, 160), *range(0x202A, 0x202F), *range(0x2066, 0x206A))
    if chr(code) not in "\t\n"
}


class Sink(Protocol):
    def write(self, frame: pl.DataFrame, batch: Batch) -> None:
        """Append `frame`, which holds the batch's columns and then the added ones."""

    def finish(self) -> None: ...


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


class DelimitedSink:
    def __init__(
        self, stream: IO[bytes], sep: str, *, on_disk: bool = False, terminal: bool = False
    ) -> None:
        self._stream, self._sep, self._on_disk, self._terminal = stream, sep, on_disk, terminal
        self._started = False

    def write(self, frame: pl.DataFrame, batch: Batch) -> None:
        frame = pl.DataFrame({cells.name: as_text(cells) for cells in frame})
        # An added cell with nothing to say is left empty, where polars would write "".
        added = frame.get_columns()[len(batch.own_names) :]
        frame = frame.with_columns(c.set(c == "", None) for c in added if c.dtype == pl.String)
        header, self._started = not self._started, True
        # Through a buffer: some versions of polars miss a full disk when they write to a file.
        frame.write_csv(buffer := io.BytesIO(), separator=self._sep, include_header=header)
        if self._terminal:
            self._stream.write(buffer.getvalue().decode().translate(_SPELLED).encode())
        else:
            self._stream.write(buffer.getbuffer())
        if self._on_disk and hasattr(os, "posix_fadvise"):
            # Starts the trip to the disk now, which the final fsync would otherwise wait for.
            os.posix_fadvise(self._stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def finish(self) -> None:
        self._stream.flush()


class JsonLinesSink:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def write(self, frame: pl.DataFrame, batch: Batch) -> None:
        if batch.cells.records is None or frame.width == len(batch.own_names):
            self._stream.write(_json_lines(frame.get_columns()).encode())
            return
        # JSON input keeps its own text, so nested values and long numbers come out as they went in.
        records = batch.cells.records.to_list()
        if dropped := batch.source.schema.keys() - batch.own_names.values():
            objects = map(json.loads, records)
            records = [_dump({k: v for k, v in row.items() if k not in dropped}) for row in objects]
        added = _json_lines(frame.get_columns()[len(batch.own_names) :]).split("\n")
        for record, more in zip(records, added, strict=False):
            start = record[:-1].rstrip()
            line = f"{start}{'' if start == '{' else ','}{more[1:]}\n"
            self._stream.write(line.encode(errors="backslashreplace"))

    def finish(self) -> None:
        self._stream.flush()


def _json_lines(columns: Sequence[pl.Series]) -> str:
    cells = {c.name: as_text(c) if "Binary" in str(c.dtype) else c for c in columns}
    return pl.DataFrame(cells).write_ndjson()


class ParquetSink:
    """polars cannot append to a Parquet file, so batches wait on disk and are joined at the end."""

    def __init__(self, path: Path, scratch: Path) -> None:
        self._path, self._scratch = path, scratch
        self._waiting: list[Path] = []
        self._group_rows = limits.BATCH_ROWS

    def write(self, frame: pl.DataFrame, batch: Batch) -> None:
        if frame.height:
            rows = limits.BATCH_BYTES * frame.height // max(int(frame.estimated_size()), 1)
            self._group_rows = max(1, min(self._group_rows, rows))
        self._waiting.append(self._scratch / str(len(self._waiting)))
        frame.write_parquet(self._waiting[-1], compression="lz4", statistics=False)

    def finish(self) -> None:
        rows = pl.scan_parquet(self._waiting, glob=False, hive_partitioning=False)
        with self._path.open("wb") as file:
            rows.sink_parquet(file, row_group_size=self._group_rows)
