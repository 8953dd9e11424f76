"""Rows back from labelling: their bins and outcomes, and what to tell the user about them."""

from collections.abc import Callable

import numpy as np

from surefloor.data.arrays import Bools, Ints, require_rows
from surefloor.data.labels import as_labels
from surefloor.errors import InputError, counted
from surefloor.scores.campaign.learning import Change, Returned
from surefloor.scores.campaign.ledger import EMPTY, HIT, MISS, Ledger, Receipt
from surefloor.scores.campaign.pool import Pool


def entries(batch: Returned, pool: Pool) -> Ledger:
    rows, outcome = batch.rows, _outcomes(batch)
    if (bad := np.isnan(rows.score) & (outcome != EMPTY)).any():
        raise InputError(
            f"{batch.where(int(bad.argmax()))} has a label, but a missing or impossible score, "
            "group or prediction; restore it from the pool"
        )
    return Ledger(rows.ids, pool.find(rows.score, rows.group), outcome, rows.score)


def _outcomes(batch: Returned) -> Ints:
    outcome = np.full(len(batch.rows.ids), EMPTY)
    if batch.truth is not None:
        assert batch.rows.predictions is not None
        truth = as_labels(batch.truth, "y")
        require_rows(len(truth), len(outcome), "y")
        outcome[truth.codes >= 0] = MISS
        outcome[truth.same_as(batch.rows.predictions)] = HIT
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


def describe(
    receipt: Receipt, not_drawn: Bools, where: Callable[[int], str], notes: tuple[str, ...]
) -> Change:
    def some(rows: Bools) -> str:
        return f"{counted(int(rows.sum()), 'row')} (the first is {where(int(rows.argmax()))})"

    troubles = (
        (
            receipt.empty,
            "no label in {}. Others will be picked instead. Skipping rows because they are hard "
            "breaks the guarantee: label them, and if unsure, mark them as wrong",
        ),
        (
            receipt.changed,
            "a changed label in {}. The first label is kept; two different labels in one update "
            "count as wrong. To correct labels, start again and reuse them with `pick --known`",
        ),
        (
            receipt.moved,
            "skipped {} whose id was counted with another score or group. An id must name the "
            "same row in every table and every pool",
        ),
        (
            receipt.outside & ~not_drawn,
            "ignored {}: the group is not in the pool, or the score is above the pool's highest. "
            "If a spreadsheet changed those columns, restore them and update again",
        ),
        (
            receipt.outside & not_drawn,
            "ignored {}: `start` drew one row of each unit, and only that row counts. Label the "
            "rows that `pick` chooses",
        ),
    )
    kinds = (receipt.new, receipt.repeated, *(rows for rows, _ in troubles))
    new, again, empty, changed, moved, beyond, others = (int(rows.sum()) for rows in kinds)
    warnings = tuple(text.format(some(rows)) for rows, text in troubles if rows.any())
    return Change(new, again, empty, changed, moved, beyond + others, warnings + notes)
