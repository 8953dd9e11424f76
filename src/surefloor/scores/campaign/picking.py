"""Choosing rows from a pool by seeded hashes of their ids, so that row order never matters."""

from dataclasses import dataclass, replace

import numpy as np

from surefloor.data.arrays import Floats, Ints
from surefloor.data.hashing import Hashes, mix
from surefloor.data.rows import joined
from surefloor.errors import InputError


@dataclass(frozen=True)
class Request:
    """The `total` rows with the lowest keys, and at most `limit` of them from each bin."""

    total: int
    limit: Ints
    rate: Floats  # divides the keys of each bin's rows
    seed: int

    def offer(self, names: Hashes, ids: Hashes, bins: Ints, positions: Ints) -> "Shortlist":
        """`names` give the keys. They are the ids, or units, since a large unit has a low id."""
        coins = mix(names ^ mix(np.array([self.seed], np.uint64))) / 2.0**64
        return self.shortlist(_Rows(coins / self.rate[bins], ids, bins, positions))

    def shortlist(self, rows: "_Rows") -> "Shortlist":
        order = np.lexsort((rows.id, rows.key, rows.bin))
        bins = rows.bin[order]
        kept = order[np.arange(len(order)) - np.searchsorted(bins, bins) < self.limit[bins]]
        return Shortlist(self, rows[kept[np.argsort(rows.key[kept])[: self.total]]])


@dataclass(frozen=True)
class _Rows:
    key: Floats
    id: Hashes
    bin: Ints
    position: Ints

    def __getitem__(self, rows: Ints) -> "_Rows":
        return _Rows(self.key[rows], self.id[rows], self.bin[rows], self.position[rows])


@dataclass(frozen=True)
class Shortlist:
    """The best rows of some batches. Shortlists merge exactly."""

    request: Request
    rows: _Rows  # by rising key
    labelled: int = 0  # rows of the pool whose ids have a label
    moved: int = 0  # those of them that were labelled in another bin
    offered: int = 0  # all rows

    def merge(self, other: "Shortlist") -> "Shortlist":
        both = self.request.shortlist(joined([self.rows, other.rows]))
        labelled, moved = self.labelled + other.labelled, self.moved + other.moved
        return replace(both, labelled=labelled, moved=moved, offered=self.offered + other.offered)

    def positions(self) -> Ints:
        order = np.argsort(self.rows.id, kind="stable")
        if len(clashes := np.flatnonzero(np.diff(self.rows.id[order]) == 0)):
            one, other = sorted(self.rows.position[order[clashes[0] : clashes[0] + 2]])
            raise InputError(
                f"rows {one} and {other} of the pool (counting from 0) have the same id; give "
                "every row an id of its own, and list each item once"
            )
        # Not in the pool's order: it may be sorted by label, and a labeller may stop halfway.
        return self.rows.position
