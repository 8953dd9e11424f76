"""Choosing rows from a pool by seeded hashes of their ids, so that row order never matters."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefloor.certificate import Query
from surefloor.data.arrays import Floats, Ints
from surefloor.data.batches import joined, take
from surefloor.data.hashing import Hashes, mix
from surefloor.errors import InputError

_FIRST_OF_ALL = 1e30  # as a rate


@dataclass(frozen=True)
class Candidates:
    """One batch of a pool to pick from."""

    query: Query
    ids: Hashes
    first: int = 0  # the position of its first row in the pool
    unit: Any = None


def _coins(names: Hashes, seed: int) -> Hashes:
    return mix(names ^ mix(np.array([seed], np.uint64)))


def sheet_order(ids: Hashes, seed: int) -> Ints:
    """The order in which `pick` lists rows, which `update` can work out again from their ids.

    It is not the pool's order: that may follow the labels, and a labeller may stop halfway.
    """
    return np.argsort(mix(_coins(ids, seed)), kind="stable")


@dataclass(frozen=True)
class Request:
    """The `total` rows with the lowest keys, and at most `limit` of them from each bin."""

    total: int
    limit: Ints
    rate: Floats  # divides the keys of each bin's rows
    seed: int

    def after(self, rows: int) -> "Request":
        """With one more bin, the last, whose rows come before all others."""
        limit = np.append(self.limit, rows)
        return replace(self, limit=limit, rate=np.append(self.rate, _FIRST_OF_ALL))

    def offer(self, names: Hashes, ids: Hashes, bins: Ints, positions: Ints) -> "Shortlist":
        """`names` give the keys. They are the ids, or units, since a large unit has a low id."""
        keys = _coins(names, self.seed) / 2.0**64 / self.rate[bins]
        return self.shortlist(_Rows(keys, ids, bins, positions))

    def shortlist(self, rows: "_Rows") -> "Shortlist":
        rows = take(rows, np.lexsort((rows.id, rows.key, rows.bin)))
        # Copies of an item share their key, and the lowest id stands for them.
        opens_item = np.diff(rows.key, prepend=-1) != 0
        rows = take(rows, rows.id == rows.id[opens_item][np.cumsum(opens_item) - 1])
        place_in_bin = np.arange(len(rows.bin)) - np.searchsorted(rows.bin, rows.bin)
        rows = take(rows, place_in_bin < self.limit[rows.bin])
        return Shortlist(self, take(rows, np.argsort(rows.key)[: self.total]))


@dataclass(frozen=True)
class _Rows:
    key: Floats
    id: Hashes
    bin: Ints
    position: Ints


@dataclass(frozen=True)
class Shortlist:
    """The best rows of some batches. Shortlists merge exactly."""

    request: Request
    rows: _Rows  # by rising key
    labelled: int = 0  # rows of the pool whose ids have a label
    moved: int = 0  # those of them that were labelled in another bin
    offered: int = 0  # all rows

    def merge(self, other: "Shortlist") -> "Shortlist":
        return replace(
            self.request.shortlist(joined([self.rows, other.rows])),
            labelled=self.labelled + other.labelled,
            moved=self.moved + other.moved,
            offered=self.offered + other.offered,
        )

    def positions(self, seed: int) -> Ints:
        rows: _Rows = take(self.rows, sheet_order(self.rows.id, seed))
        clashes = np.flatnonzero(np.diff(rows.id) == 0)
        if len(clashes):
            first, second = sorted(rows.position[clashes[0] : clashes[0] + 2])
            raise InputError(
                f"rows {first} and {second} of the pool (counting from 0) have the same id; give "
                "every row an id of its own, and list each item once"
            )
        return rows.position
