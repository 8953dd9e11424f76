"""The rows that have come back, known by the hashes of their ids, so that each counts once.

Proof: docs/proofs/sequential.md.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefloor.certificate import Contents
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.batches import joined, take
from surefloor.data.hashing import Hashes
from surefloor.scores.campaign.pool import Counts, Pool

MISS = 0
HIT = 1
# With no label, and not counted, so `pick` takes them as new:
EMPTY = 2  # the labeller did not get this far
STOPPED = 3  # the labeller stopped here. It is a gap once other labels arrive without it
# Counted as wrong, and on a risk score against both labels:
GAP = 4  # the labeller passed over it, and `pick` asks again
SKIPPED = 5  # it came back empty again
DISPUTED = 6  # on a risk score, it came back with both labels

LABELLED = (MISS, HIT, DISPUTED)
NOT_REACHED = (EMPTY, STOPPED)
_UNKNOWN = (GAP, SKIPPED, DISPUTED)
COUNTED = (MISS, HIT, *_UNKNOWN)
# Of several entries for one id, that of the lowest rank stands.
_RANK = np.argsort([DISPUTED, MISS, HIT, SKIPPED, GAP, STOPPED, EMPTY])


@dataclass(frozen=True)
class Receipt:
    """What became of each row of one update."""

    new: Bools  # a label that the ledger did not have
    repeated: Bools  # a label for an id that has one
    empty: Bools  # no label, now or before
    gap: Bools  # no label, and so it counts as wrong
    changed: Bools  # a label for an id that has had another
    moved: Bools  # in another bin than the id's counted row: perhaps another row altogether
    outside: Bools  # labelled, but in no bin
    copy: Bools  # labelled, but another copy of its item counts


@dataclass(frozen=True)
class Ledger:
    """Rows in the order of their ids. The rows of an update have the same columns."""

    ids: Hashes
    bin: Ints
    outcome: Ints
    score: Floats  # NaN for the rows that release 0.2 entered
    prediction: Ints  # its place among the campaign's known labels, or -1
    round: Ints  # how many kept rounds had closed when it first counted; -1 if that is unknown

    @classmethod
    def blank(cls) -> "Ledger":
        none = np.zeros(0, np.int64)
        return cls(
            ids=np.zeros(0, np.uint64),
            bin=none,
            outcome=none,
            score=np.zeros(0),
            prediction=none,
            round=none,
        )

    def having(self, *outcomes: int) -> "Ledger":
        return take(self, np.isin(self.outcome, outcomes))

    @property
    def labelled(self) -> "Ledger":
        return self.having(*LABELLED)

    def holds(self, ids: Hashes) -> Bools:
        if not len(self.ids):
            return np.zeros(len(ids), dtype=bool)
        return self.ids.take(np.searchsorted(self.ids, ids), mode="clip") == ids

    def at(self, ids: Hashes) -> "Ledger":
        """The entries of ids that it holds."""
        return take(self, np.searchsorted(self.ids, ids))

    def entered(self, rows: "Ledger", round_now: int, sides: int) -> tuple["Ledger", Receipt]:
        """Add rows in any order. A row in no bin (-1) is not entered, so it can come back mended.

        An id that has had two different labels counts as wrong for ever.
        """
        old = len(self.ids)
        both: Ledger = joined([self, replace(rows, round=np.full(len(rows.ids), round_now))])
        is_new = np.arange(len(both.ids)) >= old
        names, name = np.unique(both.ids, return_inverse=True)

        def anywhere(flags: Bools) -> Bools:
            """Whether any entry of the same id is flagged."""
            return np.bincount(name[flags], minlength=len(names))[name] > 0

        # An id stays in the bin and the round in which it first counted.
        inside = both.bin >= 0
        counted_before = ~is_new & np.isin(both.outcome, COUNTED)
        rank = _RANK[both.outcome]
        order = np.lexsort((is_new, -both.bin, rank, ~counted_before, ~inside, name))
        first = order[np.searchsorted(name[order], name)]
        valid = inside & (both.bin == both.bin[first])

        labelled = np.isin(both.outcome, LABELLED)
        order = np.lexsort((is_new, rank, ~valid, name))
        best = order[np.searchsorted(name[order], name)]
        outcome = both.outcome[best]
        gave = [anywhere(valid & (both.outcome == label)) for label in (HIT, MISS)]
        conflict = gave[0] & gave[1]
        outcome[conflict] = MISS if sides == 1 else DISPUTED

        is_best = valid & (best == np.arange(len(best)))
        new = is_best & labelled & ~anywhere(labelled & ~is_new)
        # Rows that come back twice with no label beside them were not just left for later.
        all_empty = not (labelled & is_new).any()
        given_up = anywhere(~is_new) & anywhere(is_new & valid) & all_empty
        # The same sheet, given again, shows nothing new about its gaps.
        passed_again = anywhere(is_new & (both.outcome == GAP)) & new.any()
        outcome[(outcome == GAP) & anywhere(counted_before) & (given_up | passed_again)] = SKIPPED
        passed_over = (outcome == STOPPED) & (best < old) & new.any()
        passed_over |= np.isin(outcome, NOT_REACHED) & given_up
        outcome[passed_over] = GAP
        settled = replace(
            both,
            outcome=outcome,
            score=both.score[first],
            round=np.where(passed_over, round_now, both.round[first]),
        )

        receipt = Receipt(
            new=new,
            repeated=labelled & valid & ~new,
            empty=is_best & ~labelled,
            gap=valid & np.isin(outcome, (GAP, SKIPPED)),
            changed=labelled & valid & conflict,
            moved=labelled & inside & ~valid,
            outside=labelled & ~inside,
            copy=np.zeros_like(new),
        )
        kept = np.flatnonzero(is_best)
        return take(settled, kept[np.argsort(name[kept])]), take(receipt, slice(old, None))

    def counts(self, pool: Pool, sides: int) -> Counts:
        """With two sides, a row also counts at its negated score, with the opposite label."""
        places = self.bin
        outcome = self.outcome
        if sides == 2:
            places = np.append(places, pool.find(-self.score, pool.group[-1 - places]))
            outcome = np.append(outcome, np.where(outcome <= HIT, HIT - outcome, outcome))

        def rows_with(*outcomes: int) -> Ints:
            chosen = np.isin(outcome, outcomes) & (places >= 0)
            return np.bincount(places[chosen], minlength=len(pool))

        return Counts(
            hits=rows_with(HIT),
            misses=rows_with(MISS, *_UNKNOWN),
            unknown=rows_with(*_UNKNOWN),
        )

    def contents(self) -> dict[str, Any]:
        as_bits = {"ids": self.ids.view(np.int64), "score": self.score.view(np.int64)}
        return vars(self) | as_bits | {"scored": True}

    @classmethod
    def read(cls, file: Contents, bins: int, labels: int) -> "Ledger":
        ids = read_bits(file, "ids", None)
        file.require((ids[1:] > ids[:-1]).all(), "ids")
        score = np.full(len(ids), np.nan)
        if file.flag("scored"):
            score = read_bits(file, "score", len(ids)).view(np.float64)

        def places(name: str, high: int) -> Ints:
            if not file.has(name):
                return np.full(len(ids), -1)
            return file.ints(name, len(ids), low=-1, high=high)

        ledger = cls(
            ids=ids,
            bin=file.ints("bin", len(ids), low=-1, high=bins - 1),
            outcome=file.ints("outcome", len(ids), high=DISPUTED),
            score=score,
            prediction=places("prediction", high=labels - 1),
            round=places("round", high=2**31),
        )
        return take(ledger, ledger.bin >= 0)


def read_bits(file: Contents, name: str, length: int | None) -> Hashes:
    return file.ints(name, length, low=-(2**63), high=2**63 - 1).view(np.uint64)
