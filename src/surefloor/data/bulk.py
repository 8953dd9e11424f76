"""A fold that joins small batches first, for summaries that cost something for every group."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

from surefloor.data.batches import Batch, Batches, Summary, merge
from surefloor.data.rows import cells_in, joined

ENOUGH_CELLS = 2**19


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
