"""One or several files, opened as one table."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from surefloor.data.batches import made_ahead
from surefloor.data.progress import progress
from surefloor.errors import InputError, listing
from surefloor.tables import limits
from surefloor.tables.batch import Batch
from surefloor.tables.cells import ByColumn, RawCells
from surefloor.tables.names import Names, fold
from surefloor.tables.numbers import is_list
from surefloor.tables.options import ReadOptions
from surefloor.tables.passes import Passes
from surefloor.tables.read.formats import open_sources, unpacked
from surefloor.tables.read.items import ItemsSource, can_unpack
from surefloor.tables.source import Source


@dataclass(frozen=True)
class Part:
    """A small, picklable piece of a table, which any process on the same file system can read."""

    source: Source
    own_names: Mapping[str, str]  # the table's name for each column, and this file's
    rows: range | None = None  # only Parquet can be read from the middle

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[Batch]:
        """The rows in file order, in at least one batch."""
        names = self.own_names if columns is None else {c: self.own_names[c] for c in columns}
        cells = None
        self.source.require_unchanged()
        for cells in self.source.read(list(names.values()), self.rows):
            most = max(1, limits.BATCH_BYTES // (8 * self.source.widest))
            if len(cells) <= most:
                yield Batch(self.source, cells, names)
                continue
            parts = np.arange(len(cells)) // most
            for part in range(parts[-1] + 1):
                yield Batch(self.source, cells.keep(parts == part), names)
        self.source.require_unchanged()
        if cells is None:
            yield replace(self, own_names=names).no_rows()

    def no_rows(self) -> Batch:
        empty = {c: pl.Series(c, [], self.source.schema[c]) for c in self.own_names.values()}
        return Batch(
            self.source, RawCells(ByColumn(empty), np.empty(0, dtype=np.int64)), self.own_names
        )


class Table(Names):
    """Named columns whose rows can be read any number of times, in bounded memory."""

    def __init__(self, sources: Sequence[Source]) -> None:
        first = sources[0]
        limits.require_narrow(len(first.schema), first.name)
        super().__init__(list(first.schema), first.name, first.column_hint)
        self._files = [Part(source, self._match_columns(source)) for source in sources]
        self._readings = ExitStack()
        self._passes: Passes | None = None
        self._items = [source for source in sources if isinstance(source, ItemsSource)]

    @property
    def default_unit(self) -> str | None:
        """With --rows, the column that links the items of a row, unless one row held them all."""
        if sum(source.holders for source in self._items) < 2:
            return None
        return self._items[0].holder_column

    @property
    def item_fields(self) -> list[str]:
        """With --rows, the columns that come from the items, and not from their rows."""
        return [name for source in self._items for name in source.item_fields]

    def lookup(self, name: str) -> str | None:
        """With --rows fields, the item's field conf may also be called fields.conf."""
        found = super().lookup(name)
        if found is not None or not self._items:
            return found
        start = fold(f"{self._items[0].options.rows}.").replace(".*.", ".")
        whole = name.replace(".*.", ".")
        if not fold(whole).startswith(start):
            return None
        found = super().lookup(whole.split(".", start.count("."))[-1])
        return found if found in self._items[0].item_fields else None

    @property
    def notes(self) -> list[str]:
        """What was not the plain case. Reading may add to it, as rows show something new."""
        notes = [note for file in self._files for note in file.source.notes]
        if len(notes) > limits.MOST_NOTES:
            return [*notes[: limits.MOST_NOTES], "further notes on these files are left out"]
        return notes

    @property
    def has_sheets(self) -> bool:
        return any(file.source.has_sheets for file in self._files)

    @property
    def known_rows(self) -> int:
        """The rows of those files that state how many they have."""
        return sum(file.source.height or 0 for file in self._files)

    def is_list(self, column: str) -> bool:
        return any(map(is_list, self._dtypes(column)))

    def dtype(self, column: str) -> pl.DataType:
        """A type that holds the column's cells from every file."""
        dtypes = self._dtypes(column)
        if len(dtypes) == 1:
            return dtypes[0]
        try:
            empties = [pl.DataFrame(schema={"cells": dtype}) for dtype in dtypes]
            return pl.concat(empties, how="vertical_relaxed").dtypes[0]
        except pl.exceptions.PolarsError:
            raise InputError(
                f"column {column!r} has the types {listing(dtypes)} in different files; convert "
                "them to one, or take the files one at a time"
            ) from None

    def mixed_dtypes(self) -> dict[str, pl.DataType]:
        """`dtype` for each column whose type differs between the files."""
        columns = self.columns if len(self._files) > 1 else ()
        return {name: self.dtype(name) for name in columns if len(self._dtypes(name)) > 1}

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[Batch]:
        """The rows in file order, in at least one batch."""
        return self._readings.enter_context(closing(self._read(columns)))

    def expect_passes(self) -> None:
        """From now on, keep what is made of the columns that are asked for by name."""
        if self._passes is None:
            self._passes = self._readings.enter_context(closing(Passes()))

    def expect_width(self, numbers: int) -> None:
        """Keep batches so short that a matrix of this many numbers a row stays small."""
        for file in self._files:
            file.source.widest = max(file.source.widest, numbers)

    def close(self) -> None:
        """End any reading that was broken off, so that its progress bar goes before a message."""
        self._readings.close()

    def parts(self) -> list[Part]:
        """The rows in file order, in pieces for other processes."""
        return [replace(file, rows=rows) for file in self._files for rows in file.source.pieces()]

    def _read(self, columns: Sequence[str] | None) -> Generator[Batch, None, None]:
        with progress("Reading", 100 * len(self._files)) as advance:
            for file in self._files:
                percent = 0
                if self._passes is None or columns is None:
                    batches: Iterator[Batch] = made_ahead(file.batches(columns))
                else:
                    read = partial(file.batches, columns)
                    batches = self._passes.batches(file.source, columns, read)
                for batch in batches:
                    yield batch
                    advance(int(100 * batch.cells.done) - percent)
                    percent = int(100 * batch.cells.done)

    def _dtypes(self, column: str) -> list[pl.DataType]:
        return list(dict.fromkeys(f.source.schema[f.own_names[column]] for f in self._files))

    def _match_columns(self, other: Source) -> dict[str, str]:
        if list(other.schema) == self.columns:
            return dict(zip(self.columns, self.columns, strict=True))
        names = Names(list(other.schema), other.name)
        matches = {name: names.lookup(name) for name in self.columns}
        found = {name: match for name, match in matches.items() if match is not None}
        used = set(found.values())
        lacking = [name for name in self.columns if name not in found]
        extra = [name for name in other.schema if name not in used]
        if lacking or extra or len(used) < len(found):
            differences = {"lacks": lacking, "adds": extra}
            faults = [f"{verb} {listing(names)}" for verb, names in differences.items() if names]
            raise InputError(
                f"{other.name} {' and '.join(faults) or 'has fewer columns'}, unlike {self.name}; "
                "files that are read together need the same columns"
            )
        return found


@contextmanager
def open_table(
    paths: Sequence[str], options: ReadOptions | None = None, secondary: bool = False
) -> Iterator[Table]:
    """Open files, folders of Parquet parts, or "-" for standard input.

    A `secondary` table, such as one of labels, is read as it stands if it lacks the --rows path.
    """
    options = options or ReadOptions()
    with ExitStack() as cleanup:
        sources = open_sources(paths, options, cleanup)
        if options.rows is not None and (not secondary or can_unpack(sources[0], options.rows)):
            sources = unpacked(sources, options.rows, cleanup)
        yield cleanup.enter_context(closing(Table(sources)))
