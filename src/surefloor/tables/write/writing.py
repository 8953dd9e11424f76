"""Writing a table back with columns added, whole or not at all."""

import gzip
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import IO

import polars as pl

from surefloor.errors import InputError, listing
from surefloor.support.files import replacing
from surefloor.support.text import printable
from surefloor.tables.batch import Batch
from surefloor.tables.read.formats import EXTENSIONS, extension
from surefloor.tables.source import explained
from surefloor.tables.table import Table
from surefloor.tables.write.sinks import Sink, parquet_sink, text_sink


def with_added(batch: Batch, added: pl.DataFrame) -> pl.DataFrame:
    """The batch's columns, untouched, followed by the added ones."""
    if clashes := [name for name in added.columns if name in batch.own_names]:
        raise InputError(
            f"{batch.source.name} already has the column {listing(clashes)}; rename or remove it"
        )
    if added.width and added.height != len(batch):
        raise ValueError(f"{added.height} added rows for a batch of {len(batch)}")
    return pl.DataFrame(batch.frame.to_dict() | added.to_dict())


class Writer:
    def __init__(self, sink: Sink, name: str) -> None:
        self._sink, self._name = sink, name
        self.started = False

    def write(self, batch: Batch, added: pl.DataFrame) -> None:
        """Append the batch's untouched columns and the added ones."""
        with _reporting(self._name):
            self._sink(with_added(batch, added), batch)
        self.started = True


@contextmanager
def write_table(path: str, source: Table) -> Iterator[Writer]:
    """Write in the format that the extension names; "-" is CSV on standard output."""
    path = os.fspath(path)
    name = "standard output" if path == "-" else printable(path)
    with ExitStack() as cleanup:
        writer = Writer(_open_sink(path, source, cleanup), name)
        yield writer
        if not writer.started:
            writer.write(source.parts()[0].no_rows(), pl.DataFrame())
        with _reporting(name):
            cleanup.close()


def _output_format(path: str) -> str:
    kind = EXTENSIONS.get(extension(path))
    if kind is None or (path.lower().endswith(".gz") and kind in ("parquet", "xlsx")):
        raise InputError(
            f"cannot tell what format to write {printable(path)} in; end its name in one of "
            f"{listing(EXTENSIONS)} (with .gz after a text format, if you like), or give - for CSV "
            "on standard output"
        )
    return kind


def _open_sink(path: str, source: Table, cleanup: ExitStack) -> Sink:
    """The output is complete once `cleanup` has closed without an error."""
    if path == "-":
        sys.stdout.flush()
        cleanup.callback(sys.stdout.flush)
        return text_sink(sys.stdout.buffer, "csv", terminal=sys.stdout.isatty())
    kind, draft = _output_format(path), cleanup.enter_context(replacing(path))
    if kind in ("parquet", "xlsx"):
        # Beside the output, because the usual temporary folder may be small or in memory.
        folder = tempfile.TemporaryDirectory(".partial", ".surefloor-", draft.parent)
        scratch = Path(cleanup.enter_context(folder))
        if kind == "parquet":
            dtypes = {column: source.dtype(column) for column in source.columns}
            return cleanup.enter_context(parquet_sink(draft, scratch, dtypes))
        from surefloor.tables.write.xlsx_sink import sheet_sink

        return cleanup.enter_context(sheet_sink(draft, scratch))
    stream: IO[bytes] | gzip.GzipFile = cleanup.enter_context(draft.open("wb"))
    if path.lower().endswith(".gz"):
        # Without a name or a time, so that equal tables give equal files.
        stream = cleanup.enter_context(gzip.GzipFile("", "wb", 4, stream, mtime=0))
    return text_sink(stream, kind)


def _reporting(name: str) -> AbstractContextManager[None]:
    remedy = "check that there is room for it, or try another format"
    return explained(f"cannot write {name}", f"{remedy}. Any earlier output is unchanged")
