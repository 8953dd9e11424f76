"""Dask collections as batches: map over the partitions, and merge the results in a tree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any
from uuid import uuid4

import dask
import dask.array as da
from dask.core import literal

from surefloor.data.batches import Batch, Batches, Other, Summary, in_memory, merge
from surefloor.errors import InputError

_FAN_IN = 4
_UNORDERED = ("zpartd-", "shuffle-barrier-")  # tasks of the shuffles on disk and between workers


def opaque(value: Any) -> Any:
    """A node of the graph that holds a value: sent once, and never searched for collections."""
    return dask.delayed(literal(value), name="surefloor", traverse=False)(
        dask_key_name=f"surefloor-{uuid4().hex}"
    )


@dataclass(frozen=True)
class Partitions(Batches[Batch]):
    """Each partition is a delayed `Batches`, which one task reads through."""

    delayed: Sequence[Any]
    converters: tuple[Callable[[Any], Any], ...] = ()
    numbered: bool = True  # whether errors count rows from the start of a partition

    def map(self, convert: Callable[[Batch], Other]) -> Batches[Other]:
        return Partitions(self.delayed, (*self.converters, convert), self.numbered)

    def fold(self, summarise: Callable[[Batch], Summary]) -> Summary:
        work = opaque((self.converters, summarise))
        level = [
            dask.delayed(_fold)(part, work, number if self.numbered else None)
            for number, part in enumerate(self.delayed)
        ]
        while len(level) > 1:
            level = [
                dask.delayed(reduce)(merge, level[start : start + _FAN_IN])
                for start in range(0, len(level), _FAN_IN)
            ]
        return level[0].compute()

    def first(self, describe: Callable[[Batch], Other]) -> Other:
        work = opaque((self.converters, describe))
        number = 0 if self.numbered else None
        return dask.delayed(_fold)(self.delayed[0], work, number, first=True).compute()


def of_streams(streams: Sequence[Batches[Batch]]) -> Batches[Batch]:
    """One task for each stream, whose errors name their own places."""
    return Partitions([opaque(stream) for stream in streams], numbered=False)


def _fold(batches: Batches[Any], work: Any, number: int | None, first: bool = False) -> Any:
    converters, summarise = work
    try:
        for convert in converters:
            batches = batches.map(convert)
        return batches.first(summarise) if first else batches.fold(summarise)
    except InputError as error:
        if number is None:
            raise
        raise InputError(f"in partition {number}: {error}") from None


def _blocks(column: Any, name: str, leader: Any) -> list[Any]:
    if isinstance(column, da.Array):
        if column.ndim not in (1, 2):
            raise InputError(f"{name} has {column.ndim} dimensions; it must have one or two")
        chunks: dict[int, Any] = {1: -1} if column.ndim == 2 else {}
        if isinstance(leader, da.Array) and column.shape[0] == leader.shape[0]:
            chunks[0] = leader.chunks[0]
        return list(column.rechunk(chunks).to_delayed().ravel())
    if not hasattr(column, "npartitions"):
        raise InputError(
            f"{name} is a {type(column).__name__}, not a Dask array, series or data frame; "
            "convert it, or call the function of the same name in surefloor itself"
        )
    # Optimised one by one, the columns of a frame would each get a shuffle and partitions of their
    # own, and a row's score would meet another row's label.
    return list(column.to_delayed(optimize_graph=False))


def require_settled(column: Any, name: str) -> None:
    """Refuse rows that a shuffle will put in another order each time they are computed."""
    if not dask.is_dask_collection(column):
        return
    graph = column.__dask_graph__()
    keys = (
        key
        for key in graph
        if str(key[0] if isinstance(key, tuple) else key).startswith(_UNORDERED)
    )
    # An array's rechunk uses the same machinery, but leaves every row in its place.
    if any(type(getattr(graph[key], "spec", None)).__name__ != "ArrayRechunkSpec" for key in keys):
        raise InputError(
            f"{name} comes from a shuffle or a merge, whose order of rows changes each time it is "
            "computed, so rows cannot be matched by position; persist() the data frame first, or "
            "write it to Parquet and read it back"
        )


def aligned(**columns: Any) -> list[dict[str, Any]]:
    """For each partition, the delayed block of every column that was given."""
    leader = next(iter(columns.values()))
    if any(isinstance(column, da.Array) for column in columns.values()):
        for name, column in columns.items():  # an array no longer shares its frame's graph
            require_settled(column, name)

    blocks = {
        name: _blocks(column, name, leader)
        for name, column in columns.items()
        if column is not None or column is leader
    }
    if len({len(parts) for parts in blocks.values()}) > 1:
        counts = ", ".join(f"{name} has {len(parts)}" for name, parts in blocks.items())
        raise InputError(
            f"the columns must have the same partitions, but {counts}; repartition them"
        )
    return [dict(zip(blocks, parts, strict=True)) for parts in zip(*blocks.values(), strict=True)]


def partitioned(**columns: Any) -> Batches[dict[str, Any]]:
    """Batches that are dicts of the columns' blocks."""
    return Partitions([dask.delayed(in_memory)(blocks) for blocks in aligned(**columns)])
