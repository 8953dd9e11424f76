"""Going over the rows several times, for little more than the cost of once.

What a pass makes of a batch, such as its numbers, is kept on disk. A later pass gets batches of the
same rows at once, and the file is read again only if it asks for something new.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from threading import Lock

import polars as pl

from surefloor.data.arrays import Bools, Ints
from surefloor.data.batches import made_ahead
from surefloor.tables.batch import Batch
from surefloor.tables.cells import CellStore, Follow, RawCells, Steps
from surefloor.tables.source import Source
from surefloor.tables.spool import Spool


@dataclass(frozen=True)
class _Outline:
    """What is known of a batch without its cells."""

    rows: tuple[int, int]  # the first one's place, and how many there are
    done: float
    has_stored: bool


class Passes:
    def __init__(self) -> None:
        self._spool = Spool()
        self._outlines: dict[object, tuple[dict[str, str], list[_Outline]]] = {}

    def batches(
        self, source: Source, columns: Sequence[str], read: Callable[[], Iterable[Batch]]
    ) -> Iterator[Batch]:
        """The batches that `read` gives, each of which remembers what is made of it."""
        cutting = (source, tuple(columns), source.widest)  # all that decides where batches end
        if cutting in self._outlines:
            yield from self._again(source, *self._outlines[cutting], read)
            return
        outlines = []
        for batch in made_ahead(read()):
            cells = batch.cells
            rows = (int(cells.places[0]) if len(cells) else 0, len(cells))
            outlines.append(_Outline(rows, cells.done, cells.stored is not None))
            memory = self._spool.memory_of((source, rows))
            memory("places", cells.places.copy)
            yield replace(batch, memory=memory)
        self._outlines[cutting] = dict(batch.own_names), outlines

    def close(self) -> None:
        self._spool.close()

    def _again(
        self,
        source: Source,
        names: dict[str, str],
        outlines: list[_Outline],
        read: Callable[[], Iterable[Batch]],
    ) -> Iterator[Batch]:
        source.require_unchanged()
        with closing(_Rereading(read)) as rereading:
            for number, outline in enumerate(outlines):
                unread = _Unread(rereading, number)
                memory = self._spool.memory_of((source, outline.rows))
                cells = RawCells(
                    _Deferred(unread.columns),
                    memory("places", unread.places),
                    outline.done,
                    stored=_Deferred(unread.stored) if outline.has_stored else None,
                )
                yield Batch(source, cells, names, memory)


class _Rereading:
    """Reads the file as far as the batch that is asked for."""

    def __init__(self, read: Callable[[], Iterable[Batch]]) -> None:
        self._read = read
        self._batches: Generator[Batch, None, None] | None = None
        self._passed = 0
        self._lock = Lock()

    def cells(self, number: int) -> RawCells:
        with self._lock:
            if self._batches is None or number < self._passed:
                self.close()
                self._batches = made_ahead(self._read())
                self._passed = 0
            batch = next(islice(self._batches, number - self._passed, None))
            self._passed = number + 1
            return batch.cells

    def close(self) -> None:
        if self._batches is not None:
            self._batches.close()
        self._batches = None


@dataclass
class _Unread:
    rereading: _Rereading
    number: int

    @cached_property
    def _cells(self) -> RawCells:
        return self.rereading.cells(self.number)

    def places(self) -> Ints:
        return self._cells.places

    def columns(self) -> CellStore:
        return self._cells.columns

    def stored(self) -> CellStore:
        assert self._cells.stored is not None
        return self._cells.stored


@dataclass(frozen=True)
class _Deferred(CellStore):
    load: Callable[[], CellStore]

    def stack(self, names: Sequence[str]) -> pl.Series:
        return self.load().stack(names)

    def inside(self, name: str, path: Steps, follow: Follow) -> pl.Series:
        return self.load().inside(name, path, follow)

    def keep(self, mask: Bools) -> CellStore:
        return self.load().keep(mask)
