"""The rows that have come back, known by the hashes of their ids, so that each counts once."""

from dataclasses import dataclass

import numpy as np

from surefloor.data.arrays import Bools, Ints
from surefloor.data.hashing import Hashes
from surefloor.methods.sequential.pool import Counts

# In this order one id's rows give way to each other: a doubt between labels resolves downward.
MISS, HIT, EMPTY = 0, 1, 2


@dataclass(frozen=True)
class Receipt:
    """What became of each row of one update."""

    new: Bools  # a label that the ledger did not have
    empty: Bools  # no label, now or before
    changed: Bools  # a label other than the one that stands
    moved: Bools  # in another bin than the id's labelled row: perhaps another row altogether


@dataclass(frozen=True)
class Ledger:
    ids: Hashes  # rising
    bin: Ints  # -1 for a row outside every bin
    outcome: Ints

    @classmethod
    def blank(cls) -> "Ledger":
        return cls(np.zeros(0, np.uint64), np.zeros(0, np.int64), np.zeros(0, np.int64))

    def holds(self, ids: Hashes) -> Bools:
        if not len(self.ids):
            return np.zeros(len(ids), dtype=bool)
        return self.ids.take(np.searchsorted(self.ids, ids), mode="clip") == ids

    def entered(self, ids: Hashes, bins: Ints, outcome: Ints) -> tuple["Ledger", Receipt]:
        """Add rows in any order. An id's first label stands for ever; an empty row is no label."""
        order = np.lexsort((-bins, outcome, ids))
        chosen = order[np.unique(ids[order], return_index=True)[1]]
        unknown = ids[chosen][~self.holds(ids[chosen])]
        at = np.searchsorted(self.ids, unknown)
        all_ids = np.insert(self.ids, at, unknown)
        all_bins, all_outcomes = np.insert(self.bin, at, -1), np.insert(self.outcome, at, EMPTY)

        place = np.searchsorted(all_ids, ids)
        taken = chosen[all_outcomes[place[chosen]] == EMPTY]
        all_bins[place[taken]], all_outcomes[place[taken]] = bins[taken], outcome[taken]
        first = np.zeros(len(ids), dtype=bool)
        first[taken] = True
        labelled = outcome != EMPTY
        moved = labelled & (all_bins[place] != bins)
        changed = labelled & ~moved & (all_outcomes[place] != outcome)
        receipt = Receipt(first & labelled, first & ~labelled, changed, moved)
        return Ledger(all_ids, all_bins, all_outcomes), receipt

    def counts(self, bins: int) -> Counts:
        inside = self.bin >= 0
        cells = np.bincount(self.outcome[inside] * bins + self.bin[inside], minlength=3 * bins)
        cells = cells.reshape(3, bins)
        return Counts(cells[HIT], cells[MISS], cells[EMPTY])
