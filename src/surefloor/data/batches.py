"""Rows that arrive in batches: the one shape behind in-memory, streamed and Dask fits.

A method folds over its rows twice, once for a label-free plan and once for a tally. What it folds
must merge in any order and grouping, so that the batching never shows in the result.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property, partial, reduce
from itertools import islice
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from surefloor.data.arrays import Bools, Features, Ints
from surefloor.data.labels import Labels
from surefloor.errors import InputError, row_number

_AHEAD = 2  # items; enough to even out slow and fast ones
MAX_CELLS_IN_MEMORY = 250_000_000
ENOUGH_CELLS = 2**19


class Mergeable(Protocol):
    def merge(self, other: Self) -> Self: ...


Batch = TypeVar("Batch")
Batch_co = TypeVar("Batch_co", covariant=True)
Other = TypeVar("Other")
Summary = TypeVar("Summary", bound=Mergeable)


class Batches(Protocol[Batch_co]):
    """At least one batch, possibly empty, that can be read any number of times.

    Functions given to it must pickle and must not warn: they may run in another process.
    """

    def map(self, convert: Callable[[Batch_co], Other]) -> "Batches[Other]":
        """The same rows, with each batch converted as it is read."""

    def fold(self, summarise: Callable[[Batch_co], Summary]) -> Summary:
        """Summarise every batch, and merge the summaries."""

    def first(self, describe: Callable[[Batch_co], Other]) -> Other:
        """Describe the first batch, reading no more than that takes."""


@dataclass(frozen=True)
class Stream(Batches[Batch]):
    """Batches read one after another in this process."""

    read: Callable[[], Iterable[Batch]]

    def map(self, convert: Callable[[Batch], Other]) -> Batches[Other]:
        return Stream(lambda: map(convert, self.read()))

    def fold(self, summarise: Callable[[Batch], Summary]) -> Summary:
        return reduce(merge, map(summarise, self.read()))

    def first(self, describe: Callable[[Batch], Other]) -> Other:
        return describe(self._first)

    @cached_property
    def _first(self) -> Batch:
        return next(iter(self.read()))


def merge(first: Summary, second: Summary) -> Summary:
    return first.merge(second)


def merge_dicts(
    first: dict[Other, Batch], second: dict[Other, Batch], both: Callable[[Batch, Batch], Batch]
) -> dict[Other, Batch]:
    return first | second | {key: both(first[key], second[key]) for key in first if key in second}


class _Held(Stream[Batch]):
    """Batches that are in memory anyway, so each is converted only once."""

    def map(self, convert: Callable[[Batch], Other]) -> Batches[Other]:
        return in_memory(*map(convert, self.read()))


class Pipeline(Stream[Batch]):
    """A stream whose next batches are read and converted while one is being summarised."""

    def map(self, convert: Callable[[Batch], Other]) -> Batches[Other]:
        return Pipeline(lambda: map(convert, self.read()))

    def fold(self, summarise: Callable[[Batch], Summary]) -> Summary:
        with closing(made_ahead(self.read())) as batches:
            return reduce(merge, map(summarise, batches))


def in_memory(*batches: Batch) -> Batches[Batch]:
    return _Held(lambda: batches)


def made_ahead(items: Iterable[Batch]) -> Generator[Batch, None, None]:
    """The same items, made in another thread while earlier ones are in use."""
    source = iter(items)
    pool = ThreadPoolExecutor(1, "surefloor")
    coming: deque[Future[list[Batch]]] = deque()
    try:
        while True:
            while len(coming) <= _AHEAD:
                coming.append(pool.submit(list, islice(source, 1)))
            made = coming.popleft().result()
            if not made:
                return
            yield made.pop()
    finally:
        pool.shutdown(cancel_futures=True)


def require_some(rows: int) -> None:
    if rows == 0:
        raise InputError("there are no labelled rows; a fit needs at least one")


def require_same_width(first: int, second: int) -> None:
    if first != second:
        raise InputError(f"some rows have {first} values and others {second}; give each the same")


@dataclass(frozen=True)
class _Pile:
    batches: tuple[Any, ...]
    cells: int

    @classmethod
    def of(cls, batch: Any) -> "_Pile":
        # A batch's `where` would keep the whole of its table's cells alive.
        kept = replace(batch, where=row_number) if hasattr(batch, "where") else batch
        return cls((kept,), cells_in(batch))

    def merge(self, other: "_Pile") -> "_Pile":
        cells = self.cells + other.cells
        if cells > MAX_CELLS_IN_MEMORY:
            raise InputError(
                f"this needs all rows in memory, and takes at most {MAX_CELLS_IN_MEMORY:,} "
                "values (rows × columns) from tables; give it a random sample of the rows or units"
            )
        return _Pile(self.batches + other.batches, cells)


def cells_in(batch: Any) -> int:
    if is_dataclass(batch):
        return sum(cells_in(getattr(batch, field.name)) for field in fields(batch))
    if _is_table(batch):
        return sum(map(cells_in, batch))
    return batch.size if isinstance(batch, np.ndarray) else 0


def gather(batches: Batches[Batch]) -> Batch:
    """All rows as one batch, in order, for methods that cannot stream.

    A batch is a dataclass of columns.
    """
    parts = batches.fold(_Pile.of).batches
    return joined([part for part in parts if cells_in(part)] or parts[:1])


def joined(parts: Sequence[Any]) -> Any:
    """Columns, or dataclasses of them, one after another."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if hasattr(first, "joined"):  # a column whose codes point into a table of its own
        return first.joined(parts)
    if isinstance(first, Features):
        for part in parts:
            require_same_width(first.values.shape[1], part.values.shape[1])
        values = np.concatenate([part.values for part in parts])
        return Features(values, first.names, max(part.epsilon for part in parts))
    if is_dataclass(first) and not isinstance(first, type):
        columns = {f.name: joined([getattr(part, f.name) for part in parts]) for f in fields(first)}
        return replace(first, **columns)
    if _is_table(first):
        return tuple(map(joined, zip(*parts, strict=True)))
    return np.concatenate(parts) if isinstance(first, np.ndarray) else first


def take(batch: Any, rows: Ints | Bools | slice) -> Any:
    """Some rows of a column, or of a dataclass of columns."""
    if isinstance(batch, np.ndarray | Labels):
        return batch[rows]
    if is_dataclass(batch) and not isinstance(batch, type):
        return replace(batch, **{f.name: take(getattr(batch, f.name), rows) for f in fields(batch)})
    return tuple(take(column, rows) for column in batch) if _is_table(batch) else batch


def _is_table(value: object) -> bool:
    """Whether it is a tuple of columns, and not of names or labels."""
    return isinstance(value, tuple) and bool(value) and is_dataclass(value[0])


def fold_in_bulk(batches: Batches[Batch], summarise: Callable[[Batch], Summary]) -> Summary:
    """What `batches.fold(summarise)` gives. A batch is a dataclass of columns."""
    return batches.fold(partial(_Progress.of, summarise)).flushed().done[0]


@dataclass(frozen=True)
class _Progress:
    summarise: Callable[[Any], Any]
    waiting: tuple[Any, ...]  # batches
    cells: int  # in those
    done: tuple[Any, ...] = ()  # summaries

    @classmethod
    def of(cls, summarise: Callable[[Any], Any], batch: Any) -> "_Progress":
        new = cls(summarise, (batch,), cells_in(batch))
        return new.flushed() if new.cells >= ENOUGH_CELLS else new

    def merge(self, other: "_Progress") -> "_Progress":
        waiting = self.waiting + other.waiting
        done = self.done + other.done
        both = _Progress(
            summarise=self.summarise, waiting=waiting, cells=self.cells + other.cells, done=done
        )
        return both.flushed() if both.cells >= ENOUGH_CELLS or len(done) > 1 else both

    def flushed(self) -> "_Progress":
        parts = [batch for batch in self.waiting if cells_in(batch)] or self.waiting[:1]
        new = (self.summarise(joined(parts)),) if parts else ()
        return replace(self, waiting=(), cells=0, done=(reduce(merge, self.done + new),))
