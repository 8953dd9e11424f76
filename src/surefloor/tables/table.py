"""One or several files, opened as one table."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from weakref import WeakSet

import polars as pl

from surefloor.data.batches import made_ahead
from surefloor.errors import InputError, listing
from surefloor.support.progress import progress
from surefloor.tables import limits
from surefloor.tables.batch import Batch
from surefloor.tables.names import Names
from surefloor.tables.numbers import is_list
from surefloor.tables.options import ReadOptions
from surefloor.tables.read.formats import open_sources
from surefloor.tables.source import Source

_MOST_NOTES = 20


@dataclass(frozen=True)
class Part:
    """A small, picklable piece of a table, which any process on the same file system can read."""

    source: Source
    own_names: Mapping[str, str]  # the table's name for each column, and this file's

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[Batch]:
        """The rows in file order, in at least one batch."""
        names = self.own_names if columns is None else {c: self.own_names[c] for c in columns}
        own = list(names.values())
        cells = None
        self.source.require_unchanged()
        for cells in self.source.read(own):
            yield Batch(self.source, cells, names)
        self.source.require_unchanged()
        if cells is None:
            yield Batch(self.source, self.source.no_rows(own), names)


class Table:
    """Named columns whose rows can be read any number of times, in bounded memory."""

    def __init__(self, sources: Sequence[Source]) -> None:
        first = sources[0]
        limits.require_narrow(len(first.schema), first.name)
        self.columns = list(first.schema)
        self.name = first.name
        self._names = Names(self.columns, first.name, first.column_hint)
        self._files = [Part(source, _match_columns(first, source)) for source in sources]
        self._unfinished: WeakSet[Generator[Batch, None, None]] = WeakSet()

    @property
    def notes(self) -> list[str]:
        """What was not the plain case. Reading may add to it, as rows show something new."""
        notes = [note for file in self._files for note in file.source.notes]
        if len(notes) > _MOST_NOTES:
            return [*notes[:_MOST_NOTES], "further notes on these files are left out"]
        return notes

    def find(self, name: str, flag: str) -> str:
        """The column with this name, despite case and stray spaces."""
        return self._names.find(name, flag)

    def lookup(self, name: str) -> str | None:
        return self._names.lookup(name)

    def select(self, patterns: Sequence[str], flag: str) -> list[str]:
        """The columns that names, or patterns such as emb_*, stand for, each once."""
        return self._names.select(patterns, flag)

    def prefixed(self, prefix: str, flag: str) -> dict[str, str]:
        """The columns that start with the prefix, by the rest of their name."""
        return self._names.prefixed(prefix, flag)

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

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[Batch]:
        """The rows in file order, in at least one batch."""
        batches = self._read(columns)
        self._unfinished.add(batches)
        return batches

    def close(self) -> None:
        """End any reading that was broken off, so that its progress bar goes before a message."""
        for batches in list(self._unfinished):
            batches.close()

    def parts(self) -> list[Part]:
        """The rows in file order, in pieces for other processes."""
        return [replace(file, source=s) for file in self._files for s in file.source.pieces()]

    def _read(self, columns: Sequence[str] | None) -> Generator[Batch, None, None]:
        with progress("Reading", len(self._files)) as advance:
            for file in self._files:
                done = 0.0
                for batch in made_ahead(file.batches(columns)):
                    yield batch
                    advance(batch.cells.done - done)
                    done = batch.cells.done

    def _dtypes(self, column: str) -> list[pl.DataType]:
        return list(dict.fromkeys(f.source.schema[f.own_names[column]] for f in self._files))


def _match_columns(first: Source, other: Source) -> dict[str, str]:
    names = Names(list(other.schema), other.name)
    found = {name: own for name in first.schema if (own := names.lookup(name)) is not None}
    used = set(found.values())
    lacking = [name for name in first.schema if name not in found]
    extra = [name for name in other.schema if name not in used]
    if lacking or extra or len(used) < len(found):
        faults = [f"lacks {listing(lacking)}"] * bool(lacking)
        faults += [f"adds {listing(extra)}"] * bool(extra)
        raise InputError(
            f"{other.name} {' and '.join(faults) or 'has fewer columns'}, unlike {first.name}; "
            "files that are read together need the same columns"
        )
    return found


@contextmanager
def open_table(paths: Sequence[str], options: ReadOptions | None = None) -> Iterator[Table]:
    """Open files, folders of Parquet parts, or "-" for standard input."""
    with ExitStack() as cleanup:
        table = Table(open_sources(paths, options or ReadOptions(), cleanup))
        yield cleanup.enter_context(closing(table))
