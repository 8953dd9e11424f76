"""Writing a table back with columns added, whole or not at all."""

import gzip
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO, cast

import polars as pl

from surefloor.errors import InputError, listing
from surefloor.support.files import replacing
from surefloor.tables.batch import Batch
from surefloor.tables.read.formats import EXTENSIONS, extension
from surefloor.tables.source import first_line, printable
from surefloor.tables.table import Table
from surefloor.tables.write.sinks import DelimitedSink, JsonLinesSink, ParquetSink, Sink
from surefloor.tables.write.xlsx_sink import SheetSink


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
    def __init__(self, sink: Sink, name: str, table: Table | None) -> None:
        """`table` is given where the format needs one type for each column."""
        self._sink, self._name = sink, name
        self._dtypes = {column: table.dtype(column) for column in table.columns} if table else {}
        self.started = False

    def write(self, batch: Batch, added: pl.DataFrame) -> None:
        """Append the batch's untouched columns and the added ones."""
        frame = with_added(batch, added)
        with _reporting(self._name):
            if self._dtypes:
                dtypes = {name: self._dtypes[name] for name in batch.own_names}
                frame = pl.DataFrame({c.name: c.cast(dtypes.get(c.name, c.dtype)) for c in frame})
            self._sink.write(frame, batch)
        self.started = True


@contextmanager
def write_table(path: str, source: Table) -> Iterator[Writer]:
    """Write in the format that the extension names; "-" is CSV on standard output."""
    path = os.fspath(path)
    name = "standard output" if path == "-" else printable(path)
    kind = "csv" if path == "-" else _output_format(path)
    with ExitStack() as cleanup:
        sink: Sink
        if path == "-":
            sys.stdout.flush()
            sink = DelimitedSink(sys.stdout.buffer, ",", terminal=sys.stdout.isatty())
        else:
            sink = _file_sink(cleanup.enter_context(replacing(path)), path, kind, cleanup)
        writer = Writer(sink, name, source if kind == "parquet" else None)
        yield writer
        if not writer.started:
            first = source.parts()[0]
            cells = first.source.no_rows(list(first.own_names.values()))
            writer.write(Batch(first.source, cells, first.own_names), pl.DataFrame())
        with _reporting(name):
            sink.finish()


def _output_format(path: str) -> str:
    kind = EXTENSIONS.get(extension(path))
    if kind is None or (path.lower().endswith(".gz") and kind in ("parquet", "xlsx")):
        raise InputError(
            f"cannot tell what format to write {printable(path)} in; end its name in one of "
            f"{listing(EXTENSIONS)} (with .gz after a text format, if you like), or give - for CSV "
            "on standard output"
        )
    return kind


def _file_sink(draft: Path, path: str, kind: str, cleanup: ExitStack) -> Sink:
    if kind in ("parquet", "xlsx"):
        # Beside the output, because the usual temporary folder may be small or in memory.
        folder = tempfile.TemporaryDirectory(".partial", ".surefloor-", draft.parent)
        scratch = Path(cleanup.enter_context(folder))
        if kind == "parquet":
            return ParquetSink(draft, scratch)
        return cleanup.enter_context(closing(SheetSink(draft, scratch)))
    stream: IO[bytes] = cleanup.enter_context(draft.open("wb"))
    if path.lower().endswith(".gz"):
        # Without a name or a time, so that equal tables give equal files.
        packed = gzip.GzipFile("", "wb", compresslevel=4, fileobj=stream, mtime=0)
        stream = cast("IO[bytes]", cleanup.enter_context(packed))
    if kind == "jsonl":
        return JsonLinesSink(stream)
    return DelimitedSink(stream, "\t" if kind == "tsv" else ",", on_disk=True)


@contextmanager
def _reporting(name: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has seen enough, which is no fault of the user's
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(
            f"cannot write {name}: {first_line(error)}; check that there is room for it, or try "
            "another format. Any earlier output is unchanged"
        ) from error
