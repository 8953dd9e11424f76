"""The rows that have come back, known by the hashes of their ids, so that each counts once."""

from dataclasses import dataclass

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.hashing import Hashes
from surefloor.data.rows import joined, take
from surefloor.scores.campaign.pool import Counts, Pool

# The lowest wins: if an id comes with two labels at once, it counts as wrong.
MISS, HIT, EMPTY = 0, 1, 2


@dataclass(frozen=True)
class Receipt:
    """What became of each row of one update."""

    new: Bools  # a label that the ledger did not have
    repeated: Bools  # a label for an id that has one
    empty: Bools  # no label, now or before
    changed: Bools  # a label other than the one that stands
    moved: Bools  # in another bin than the id's labelled row: perhaps another row altogether
    outside: Bools  # labelled, but in no bin


@dataclass(frozen=True)
class Ledger:
    """Rows in the order of their ids. The rows of an update have the same columns."""

    ids: Hashes
    bin: Ints
    outcome: Ints
    score: Floats  # NaN for the rows that an older release entered

    @classmethod
    def blank(cls) -> "Ledger":
        return cls(
            np.zeros(0, np.uint64), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
        )

    @property
    def labelled(self) -> "Ledger":
        return take(self, self.outcome != EMPTY)

    def holds(self, ids: Hashes) -> Bools:
        if not len(self.ids):
            return np.zeros(len(ids), dtype=bool)
        return self.ids.take(np.searchsorted(self.ids, ids), mode="clip") == ids

    def entered(self, rows: "Ledger") -> tuple["Ledger", Receipt]:
        """Add rows in any order. An id's first label stands for ever; an empty row is no label.

        A row in no bin (-1) is not entered, so it can come back corrected.
        """
        inside, labelled, old = rows.bin >= 0, rows.outcome != EMPTY, len(self.ids)
        both: Ledger = joined([self, rows])
        is_new = np.arange(len(both.ids)) >= old
        # Each id keeps its oldest label, or else its newest empty row.
        age = np.where(both.outcome == EMPTY, ~is_new, is_new)
        order = np.lexsort((-both.bin, both.outcome, age, both.outcome == EMPTY, both.ids))
        order = order[both.bin[order] >= 0]
        kept = order[np.unique(both.ids[order], return_index=True)[1]]
        ledger: Ledger = take(both, kept)

        first = np.zeros(len(rows.ids), dtype=bool)
        first[kept[kept >= old] - old] = True
        standing: Ledger = take(rows, np.arange(len(rows.ids)))
        place = np.searchsorted(ledger.ids, rows.ids[inside])
        standing.bin[inside], standing.outcome[inside] = ledger.bin[place], ledger.outcome[place]
        moved = labelled & (standing.bin != rows.bin)
        repeated = labelled & inside & ~first & ~moved
        changed = repeated & (standing.outcome != rows.outcome)
        empty, outside = first & ~labelled, labelled & ~inside
        return ledger, Receipt(first & labelled, repeated, empty, changed, moved, outside)

    def counts(self, pool: Pool, sides: int) -> Counts:
        """With two sides, a row also counts at its negated score, with the opposite outcome."""
        bins, places, outcome = len(pool), self.bin, self.outcome
        if sides == 2:
            places = np.append(places, pool.find(-self.score, pool.group[-1 - places]))
            outcome = np.append(outcome, np.where(outcome == EMPTY, EMPTY, HIT - outcome))
        cells = np.bincount((outcome * bins + places)[places >= 0], minlength=3 * bins)
        return Counts(*cells.reshape(3, bins)[[HIT, MISS, EMPTY]])
