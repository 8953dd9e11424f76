"""Units with several rows: keeping one row of each. Proof: docs/proofs/sampling.md."""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from surefloor.data.arrays import Bools
from surefloor.data.batches import Batch, Batches, gather, in_memory, take
from surefloor.data.hashing import Hashes, hash_rows
from surefloor.data.labels import Labels
from surefloor.data.splitting import UNITS

_NOT_CONTENT = ("where", "place", "context")


def keep_one_per_unit(batches: Batches[Batch], seed: int) -> tuple[Batches[Batch], Batch | None]:
    """The rows to use. Where they have units, also all the rows, which are then held in memory."""
    if not batches.first(has_units):
        return batches, None
    every = gather(batches)
    return in_memory(one_per_unit(every, seed)), every


def has_units(batch: Any) -> bool:
    return batch.units is not None


def one_per_unit(rows: Any, seed: int, within: Iterable[Labels] = ()) -> Any:
    """One row of each unit, drawn at random, from a dataclass of columns with `units` among them.

    With `within`, one of each unit for each combination of those columns' values.
    The rows' contents only put them in order, so that the order of a file changes nothing.
    """
    numbers, labels = _content_hashes(rows, len(rows.units))
    keys = np.array([*(c.numbered_by(numbers).astype(np.uint64) for c in within), rows.units])
    order = np.lexsort((labels, numbers, *keys))

    # Sorted, the rows to draw one from are a run of equal keys.
    is_first = np.ones(len(order), dtype=bool)
    is_first[1:] = np.diff(keys[:, order]).any(axis=0)
    starts = np.flatnonzero(is_first)
    counts = np.diff(starts, append=len(order))

    rng = np.random.default_rng([seed, UNITS, int(numbers.sum())])
    return take(rows, order[starts + rng.integers(counts)])


def one_group_each(units: Hashes, spread: int, seed: int) -> Bools:
    """Of sorted units with at most `spread` rows, keep each row with the chance 1 / `spread`, and
    never two of one unit. Drawing among a unit's own rows would favour units with few groups."""
    first = np.searchsorted(units, units)
    slots = np.random.default_rng([seed, UNITS, spread]).integers(spread, size=len(units))
    return np.arange(len(units)) - first == slots[first]


def _content_hashes(column: Any, count: int) -> Hashes:
    """Each row's hash of its numbers, and of its labels, whose spelling should matter last."""
    hashes = np.zeros((2, count), np.uint64)
    if isinstance(column, Labels):
        hashes[1] = column.checksums()
    elif isinstance(column, np.ndarray):
        hashes[0] = hash_rows(np.nan_to_num(column.astype(np.float64)))
    elif is_dataclass(column):
        # A row's place and its context are left out, so that neither changes which row is drawn.
        names = [field.name for field in fields(column) if field.name not in _NOT_CONTENT]
        for name in names:
            hashes = hashes * np.uint64(31) + _content_hashes(getattr(column, name), count)
    elif isinstance(column, tuple):  # columns that are only checked come last, like spellings
        for part in filter(is_dataclass, column):
            hashes[1] = hashes[1] * np.uint64(31) + _content_hashes(part, count).sum(axis=0)
    return hashes
