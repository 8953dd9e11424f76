"""Rows that are not independent: units that the user names, and copies that the pool shows.

One row of each counts. Proof: docs/proofs/sequential.md.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefloor.certificate import Contents
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.batches import joined
from surefloor.data.hashing import Hashes, hash_rows, mix
from surefloor.errors import InputError
from surefloor.scores.campaign.ledger import COUNTED, NOT_REACHED, Ledger, read_bits
from surefloor.scores.campaign.pool import Pool
from surefloor.scores.campaign.returns import Placed
from surefloor.scores.evidence.bins import Bins
from surefloor.scores.groups.groups import Groups
from surefloor.scores.intake.extractor import ScoredRows

_MOST_COPIES = 20  # a larger tie is a score that many items share, such as 1
_LEAST_SPARE = 0.1  # of the pool. Fewer repeats are chance
_FEWEST_SCORES = 100  # to tell them from a few fixed levels


@dataclass(frozen=True)
class Drawn:
    """The rows that were drawn at the start, with their unit, group, score and id."""

    keys: Hashes  # of the unit and the group, rising
    score: Floats
    ids: Hashes  # the highest possible, until they are `named`

    @classmethod
    def of(cls, rows: ScoredRows, groups: Groups) -> "Drawn":
        assert rows.units is not None
        keys = _keys(rows.units, groups.find(len(rows.score), rows.by, rows.predictions))
        return cls(np.sort(keys), rows.score[np.argsort(keys)], ~np.zeros_like(keys))

    def found(self, rows: Placed, units: Hashes) -> Placed:
        """With each row's place among these."""
        keys = _keys(units, rows.group)
        place = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        # A row's own score loses digits in a table, and differs a little if it is computed again.
        slack = 1e-4 * (rows.ids == self.ids[place])
        same = abs(rows.score - self.score[place]) <= slack * abs(self.score[place])
        same &= self.keys[place] == keys
        score = np.where(same, self.score[place], rows.score)
        return replace(rows, score=score, unit=np.where(same, place, -1))

    def admits(self, rows: Placed) -> Bools:
        """Whether each row is a drawn one."""
        drawn = (rows.unit >= 0) & (self.ids[rows.unit] == rows.ids)
        # Shifted ids would still match within large units, and so favour them.
        if (np.isin(rows.ids, self.ids) & ~drawn & ~np.isnan(rows.score)).any():
            raise InputError(
                "an id that was drawn at the start now has another unit, group or score. Give "
                "`start`, `pick` and `update` the same ids= (--id), and restore any changed cells"
            )
        return np.asarray(drawn)

    def named(self, pool: Placed) -> "Drawn":
        """With ids from the pool. Of a unit's rows with one score, the lowest id counts."""
        ids = self.ids.copy()
        found = pool.unit >= 0
        np.minimum.at(ids, pool.unit[found], pool.ids[found])
        if np.isin(pool.ids, ids).sum() > len(ids):
            raise InputError(
                "some rows of the pool have the same id, so the drawn row of a unit could not be "
                "told from the others; give every row an id of its own in ids= (--id)"
            )
        return replace(self, ids=ids)

    def contents(self) -> dict[str, Any]:
        return {"keys": self.keys.view("i8"), "score": self.score, "ids": self.ids.view("i8")}

    @classmethod
    def read(cls, file: Contents, rows: int) -> "Drawn":
        keys = read_bits(file, "keys", rows)
        file.require((keys[1:] > keys[:-1]).all(), "keys")
        return cls(keys, file.floats("score", rows), read_bits(file, "ids", rows))


@dataclass(frozen=True)
class Copies:
    """In this pool, the rows of a group that have the same score are copies of one item."""

    shared: Floats  # the scores that too many rows have for that

    @classmethod
    def of(cls, groups: list[Bins]) -> "Copies | None":
        """None unless scores repeat, though they have so many digits that none should."""
        bins: Bins = joined(groups)
        scores = np.unique(bins.high)
        # Rounded scores lie on a grid, so many neighbours are equally far apart.
        gaps = np.unique(np.diff(scores).astype(np.float32).view(np.int32) >> 8)
        if len(scores) < _FEWEST_SCORES or len(gaps) < 0.5 * min(len(scores), 10_000):
            return None
        copies = cls(np.unique(bins.high[(bins.low == bins.high) & (bins.rows > _MOST_COPIES)]))
        return copies if copies.repeats(bins).sum() >= _LEAST_SPARE * bins.rows.sum() else None

    def repeats(self, bins: Bins) -> Ints:
        copied = (bins.low == bins.high) & ~np.isin(bins.high, self.shared)
        return (bins.rows - 1) * copied

    def spare(self, groups: list[Bins], pool: Pool) -> Ints:
        """The rows in each bin of the pool that repeat another."""
        spare = np.zeros_like(pool.rows)
        for group, bins in enumerate(groups):
            places = pool.find(bins.high, np.full(len(bins.high), group))
            np.add.at(spare, places, self.repeats(bins))
        return spare

    def items(self, ids: Hashes, score: Floats, group: Ints) -> Hashes:
        """A name for each row, which only its copies share."""
        return np.where(np.isin(score, self.shared), ids, _keys(hash_rows(score), group))

    def items_in(self, rows: Ledger, pool: Pool) -> Hashes:
        return self.items(rows.ids, rows.score, pool.group[rows.bin])

    def repeating(self, rows: Ledger, ledger: Ledger, pool: Pool) -> Bools:
        """The rows whose item counts under another id: an earlier one, or else the lowest."""
        earlier = ledger.having(*COUNTED)
        both: Ledger = joined([earlier, rows])
        items = self.items_in(both, pool)
        is_new = np.arange(len(items)) >= len(earlier.ids)
        not_reached = np.isin(both.outcome, NOT_REACHED)
        order = np.lexsort((both.ids, not_reached, is_new, items))
        first = order[np.searchsorted(items[order], items)]
        return np.asarray((both.ids != both.ids[first]) & (both.bin >= 0))[is_new]


def _keys(units: Hashes, group: Ints) -> Hashes:
    return mix(units) + group.astype(np.uint64)
