"""Writing a table back with columns added, whole or not at all."""

import gzip
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from surefloor.data.files import replacing
from surefloor.data.text import printable
from surefloor.errors import InputError, listing
from surefloor.tables.batch import Batch
from surefloor.tables.read.formats import EXTENSIONS, extension
from surefloor.tables.source import explained
from surefloor.tables.table import Table
from surefloor.tables.write.delimited import DelimitedSink
from surefloor.tables.write.parquet import parquet_sink
from surefloor.tables.write.sinks import Sink, json_lines_sink


def with_added(batch: Batch, added: pl.DataFrame) -> pl.DataFrame:
    """The batch's columns, untouched, followed by the added ones."""
    _require_addable(batch, added)
    return pl.DataFrame(batch.columns() | added.to_dict())


def _require_addable(batch: Batch, added: pl.DataFrame) -> None:
    clashes = [name for name in added.columns if name in batch.own_names]
    if clashes:
        raise InputError(
            f"{batch.source.name} already has the column {listing(clashes)}; rename or remove it"
        )
    if added.width and added.height != len(batch):
        raise ValueError(f"{added.height} added rows for a batch of {len(batch)}")


@dataclass
class Writer:
    sink: Sink
    name: str
    started: bool = False

    def write(self, batch: Batch, added: pl.DataFrame) -> None:
        """Append the batch's untouched columns and the added ones."""
        _require_addable(batch, added)
        with _reporting(self.name):
            self.sink(batch, added)
        self.started = True


@contextmanager
def write_table(
    path: str, source: Table, *, escape_formulas: bool = True, every_row: bool = True
) -> Iterator[Writer]:
    """Write in the format that the extension names; "-" is CSV on standard output.

    `escape_formulas` puts an apostrophe before each cell of CSV or TSV that a spreadsheet would
    run. `every_row` promises that all of `source` is coming, so that too many are refused at once.
    """
    path = os.fspath(path)
    name = "standard output" if path == "-" else printable(path)
    kind = "csv" if path == "-" else _output_format(path)
    with ExitStack() as cleanup:
        if kind in ("parquet", "xlsx"):
            sink = _binary_sink(path, kind, source, every_row, cleanup)
        elif kind == "jsonl":
            sink = json_lines_sink(_open_text(path, cleanup))
        else:
            sep = "\t" if kind == "tsv" else ","
            sink = DelimitedSink(_open_text(path, cleanup), sep, escape_formulas)
        writer = Writer(sink, name)
        yield writer
        if not writer.started:
            writer.write(source.parts()[0].no_rows(), pl.DataFrame())
        with _reporting(name):
            cleanup.close()  # which completes the output


def _output_format(path: str) -> str:
    kind = EXTENSIONS.get(extension(path))
    if kind is None or (path.lower().endswith(".gz") and kind in ("parquet", "xlsx")):
        raise InputError(
            f"cannot tell what format to write {printable(path)} in; end its name in one of "
            f"{listing(EXTENSIONS)} (with .gz after a text format, if you like), or give - for CSV "
            "on standard output"
        )
    return kind


def _binary_sink(path: str, kind: str, source: Table, every_row: bool, cleanup: ExitStack) -> Sink:
    draft = cleanup.enter_context(replacing(path))
    if kind == "parquet":
        return cleanup.enter_context(parquet_sink(draft, source.mixed_dtypes()))
    from surefloor.tables.write.xlsx_sink import require_fits, sheet_sink

    require_fits(source.known_rows if every_row else 0, len(source.columns))
    # Beside the output, because the usual temporary folder may be small or in memory.
    scratch = cleanup.enter_context(
        tempfile.TemporaryDirectory(".partial", ".surefloor-", draft.parent)
    )
    return cleanup.enter_context(sheet_sink(draft, Path(scratch)))


def _open_text(path: str, cleanup: ExitStack) -> Callable[[bytes], object]:
    """A function that appends bytes to the output."""
    if path == "-":
        sys.stdout.flush()
        cleanup.callback(sys.stdout.flush)
        if sys.stdout.isatty():
            return lambda data: sys.stdout.buffer.write(printable(data.decode(), "\t\n").encode())
        return sys.stdout.buffer.write
    file = cleanup.enter_context(cleanup.enter_context(replacing(path)).open("wb"))
    if path.lower().endswith(".gz"):
        # Without a name or a time, so that equal tables give equal files.
        return cleanup.enter_context(gzip.GzipFile("", "wb", 4, file, mtime=0)).write
    return file.write


def _reporting(name: str) -> AbstractContextManager[None]:
    remedy = "check that there is room for it, or try another format"
    return explained(f"cannot write {name}", f"{remedy}. Any earlier output is unchanged")
