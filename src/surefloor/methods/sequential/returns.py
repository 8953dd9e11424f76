"""Rows back from labelling: their bins and outcomes, and what to tell the user about them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefloor.certificate import Assessment, Reason
from surefloor.curves.learning import Change, Returned
from surefloor.curves.reader import unknown_labels
from surefloor.data.arrays import Bools, Floats, Ints, require_rows
from surefloor.data.hashing import Hashes
from surefloor.data.labels import as_labels
from surefloor.errors import InputError, counted
from surefloor.methods.sequential.ledger import EMPTY, HIT, MISS, Receipt
from surefloor.methods.sequential.pool import Pool

# So many labels with nothing in common with the predictions are misspelled, not just wrong.
_ENOUGH_TO_COMPARE = 20


@dataclass(frozen=True)
class Entries:
    ids: Hashes
    score: Floats
    bin: Ints
    outcome: Ints

    @classmethod
    def of(cls, batch: Returned, rows: Assessment, pool: Pool) -> "Entries":
        assert rows.score is not None and rows.group is not None
        require_rows(len(batch.ids), len(rows.score), "ids")
        outcome = _outcomes(batch, rows)
        if (bad := (rows.reasons == Reason.BAD_VALUE) & (outcome != EMPTY)).any():
            raise InputError(
                f"{batch.where(int(bad.argmax()))} has a label, but a missing or impossible score, "
                "group or prediction; restore it from the pool"
            )
        find = pool.find_written if batch.from_table else pool.find
        bins = find(rows.score, np.where(rows.reasons, -1, rows.group))
        return cls(batch.ids, rows.score, bins, outcome)


def _outcomes(batch: Returned, rows: Assessment) -> Ints:
    outcome = np.full(len(batch.ids), EMPTY)
    if batch.truth is not None:
        assert rows.predictions is not None
        truth = as_labels(batch.truth, "y")
        require_rows(len(truth), len(outcome), "y")
        if np.count_nonzero(truth.codes >= 0) >= _ENOUGH_TO_COMPARE:
            unknown_labels(truth.counts(), rows.predictions.values)
        outcome[truth.codes >= 0] = MISS
        outcome[truth.same_as(rows.predictions)] = HIT
    elif batch.correct is not None:
        correct = as_labels(batch.correct, "correct")
        require_rows(len(correct), len(outcome), "correct")
        value = correct.among([0, 1])
        if (bad := (value < 0) & (correct.codes >= 0)).any():
            row = int(bad.argmax())
            raise InputError(
                f"correct is {correct.at(row)!r} in {batch.where(row)}, but must be true, false, "
                "1, 0 or empty; it says whether the prediction was right"
            )
        outcome[value == 0], outcome[value == 1] = MISS, HIT
    return outcome


def describe(entries: Entries, receipt: Receipt, where: Callable[[int], str]) -> Change:
    outside = receipt.new & (entries.bin < 0)
    repeated = (entries.outcome != EMPTY) & ~receipt.new & ~receipt.moved

    def some(rows: Bools) -> str:
        return f"{counted(int(rows.sum()), 'row')} (the first is {where(int(rows.argmax()))})"

    troubles = (
        (
            receipt.empty,
            "no label in {}. Others will be picked instead. Leaving rows empty because they are "
            "hard voids the promise: label those, if need be as wrong",
        ),
        (
            receipt.changed,
            "a changed label in {}. The label that was counted first stands, or the wrong one of "
            "two that came together. If labels were mistaken, start again",
        ),
        (
            receipt.moved,
            "skipped {} whose id was counted with another score or group. An id must name the "
            "same row in every table and every pool",
        ),
        (
            outside,
            "no floor gains from {} in no group of the pool, or above its group's top score. A "
            "spreadsheet may have respelled the groups, as it does dates",
        ),
    )
    kinds = (receipt.new & ~outside, repeated, *(rows for rows, _ in troubles))
    new, again, empty, changed, moved, beyond = (int(rows.sum()) for rows in kinds)
    warnings = tuple(text.format(some(rows)) for rows, text in troubles if rows.any())
    return Change(new, again, empty, changed, moved, beyond, warnings)
