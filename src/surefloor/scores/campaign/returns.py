"""Rows back from labelling: their bins and outcomes, and what to tell the user about them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints, require_rows
from surefloor.data.hashing import Hashes
from surefloor.data.labels import Label, Labels, as_labels
from surefloor.errors import InputError, counted, row_number
from surefloor.scores.campaign.ledger import EMPTY, GAP, HIT, MISS, STOPPED, Ledger, Receipt
from surefloor.scores.campaign.picking import sheet_order
from surefloor.scores.campaign.pool import Pool


@dataclass(frozen=True)
class Placed:
    """Rows as a campaign knows them."""

    ids: Hashes
    score: Floats  # NaN where the row has a missing or impossible value
    group: Ints  # -1 for none of the pool's
    unit: Ints  # its place among the rows drawn for units; -1 if not drawn, or with no units
    predictions: Labels | None


@dataclass(frozen=True)
class Returned:
    """One batch of rows back from labelling. A row with neither outcome was left empty."""

    rows: Placed
    truth: Any = None
    correct: Any = None
    where: Callable[[int], str] = row_number
    turn: Ints | int = 0  # rows of a lower turn are counted first, in an update of their own
    line: Ints | int = -1  # each row's place in its table; -1 if it was listed in `sheet_order`
    picked: bool = False  # as a code shows


@dataclass(frozen=True)
class Change:
    """What became of the rows of one update."""

    new_labels: int = 0
    already_counted: int = 0
    empty: int = 0
    changed_labels: int = 0
    reused_ids: int = 0
    outside_the_pool: int = 0
    copies: int = 0
    warnings: tuple[str, ...] = ()


def entries(batch: Returned, pool: Pool, known: tuple[Label, ...]) -> Ledger:
    rows = batch.rows
    outcome = _outcomes(batch)
    unscored = np.isnan(rows.score) & (outcome != EMPTY)
    if unscored.any():
        raise InputError(
            f"{batch.where(int(unscored.argmax()))} has a label, but a missing or impossible "
            "score, group or prediction; restore it from the pool"
        )
    unknown = np.full(len(outcome), -1)
    return Ledger(
        ids=rows.ids,
        bin=pool.find(rows.score, rows.group),
        outcome=outcome,
        score=rows.score,
        prediction=unknown if rows.predictions is None else rows.predictions.among(known),
        round=unknown,
    )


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
        strange = (value < 0) & (correct.codes >= 0)
        if strange.any():
            row = int(strange.argmax())
            raise InputError(
                f"correct is {correct.at(row)!r} in {batch.where(row)}, but must be true, false, "
                "1, 0 or empty; it says whether the prediction was right"
            )
        outcome[value == 0] = MISS
        outcome[value == 1] = HIT
    return outcome


def with_gaps(rows: Ledger, line: Ints, seed: int) -> Ledger:
    """Tell the rows that a labeller passed over from an unfinished tail.

    A sheet may have been sorted since, so what counts is the order in which `pick` listed its rows.
    That is unknown for rows with a `line`, so there the table's own order will do too.
    """
    empty = rows.outcome == EMPTY
    if not empty.any():
        return rows
    orders = [sheet_order(rows.ids, seed)]
    if (line >= 0).all():
        orders.append(np.argsort(line, kind="stable"))
    tails = (order[np.flatnonzero(~empty[order]).max(initial=-1) + 1 :] for order in orders)
    tail = max(tails, key=len)
    outcome = np.where(empty, GAP, rows.outcome)
    outcome[tail] = EMPTY
    outcome[tail[:1]] = STOPPED
    return replace(rows, outcome=outcome)


def describe(
    receipt: Receipt, not_drawn: Bools, where: Callable[[int], str], notes: tuple[str, ...]
) -> Change:
    troubles = (
        (
            receipt.gap,
            "no label in {}, which the labeller passed over. Skipped rows may be the hard ones, so "
            "they count as wrong until they are labelled. `pick` asks for each once more",
        ),
        (
            receipt.empty & ~receipt.gap,
            "no label in the last {}. They count once they are filled in. With a budget, `pick` "
            "asks for them again, and if they all come back empty they count as wrong",
        ),
        (
            receipt.changed,
            "a changed label in {}. A row that has had two different labels counts as wrong, and "
            "no floor rests on its other label. To have it count as right, start again and reuse "
            "the labels with `pick --known`",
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
        (
            receipt.copy,
            "ignored {}: rows of this pool with the same score are copies of one item, and only "
            "one of them counts. Label the rows that `pick` chooses",
        ),
    )
    warnings = [
        text.format(f"{counted(int(rows.sum()), 'row')} (the first is {where(int(rows.argmax()))})")
        for rows, text in troubles
        if rows.any()
    ]
    return Change(
        new_labels=int(receipt.new.sum()),
        already_counted=int(receipt.repeated.sum()),
        empty=int(receipt.empty.sum()),
        changed_labels=int(receipt.changed.sum()),
        reused_ids=int(receipt.moved.sum()),
        outside_the_pool=int(receipt.outside.sum()),
        copies=int(receipt.copy.sum()),
        warnings=(*warnings, *notes),
    )
