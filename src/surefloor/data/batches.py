"""Rows that arrive in batches: the one shape behind in-memory, streamed and Dask fits.

A method folds over its rows twice, once for a label-free plan and once for a tally. What it folds
must merge in any order and grouping, so that the batching never shows in the result.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import islice
from typing import Protocol, Self, TypeVar

_AHEAD = 2  # items; enough to even out slow and fast ones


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
