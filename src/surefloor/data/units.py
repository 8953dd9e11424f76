"""Units with several rows: keeping one row of each. Proof: docs/proofs/sampling.md."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from surefloor.data.batches import Batch, Batches, in_memory
from surefloor.data.hashing import Hashes, hash_rows
from surefloor.data.labels import Labels
from surefloor.data.rows import gather, take
from surefloor.data.splitting import UNITS


def keep_one_per_unit(batches: Batches[Batch], seed: int) -> tuple[Batches[Batch], Batch | None]:
    """The rows to use. Where they have units, also all the rows, which are then held in memory."""
    if not batches.first(_has_units):
        return batches, None
    every = gather(batches)
    return in_memory(one_per_unit(every, seed)), every


def _has_units(batch: Any) -> bool:
    return batch.units is not None


def one_per_unit(rows: Any, seed: int) -> Any:
    """One row of each unit, drawn at random, from a dataclass of columns with `units` among them.

    The rows' contents only put them in order, so that the order of a file changes nothing.
    """
    numbers, labels = _content_hashes(rows, len(rows.units))
    order = np.lexsort((labels, numbers, rows.units))
    _, starts, counts = np.unique(rows.units[order], return_index=True, return_counts=True)
    rng = np.random.default_rng([seed, UNITS, int(numbers.sum())])
    return take(rows, order[starts + rng.integers(counts)])


def _content_hashes(column: Any, count: int) -> Hashes:
    """Each row's hash of its numbers, and of its labels, whose spelling should matter last."""
    hashes = np.zeros((2, count), np.uint64)
    if isinstance(column, Labels):
        hashes[1] = column.checksums()
    elif isinstance(column, np.ndarray):
        hashes[0] = hash_rows(np.nan_to_num(column.astype(np.float64)))
    elif is_dataclass(column):
        for field in fields(column):
            hashes = hashes * np.uint64(31) + _content_hashes(getattr(column, field.name), count)
    return hashes
