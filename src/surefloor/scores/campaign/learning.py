"""A campaign after more labels. Proof: docs/proofs/sequential.md."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from surefloor.data.arrays import Ints
from surefloor.data.batches import joined, take
from surefloor.data.labels import Index, Label, Labels, as_labels, distinct
from surefloor.errors import InputError, listing
from surefloor.scores.campaign import guard
from surefloor.scores.campaign.counts import Campaign
from surefloor.scores.campaign.fitted import Refuted, SequentialFit
from surefloor.scores.campaign.ledger import COUNTED, GAP, HIT, LABELLED, Ledger, Receipt
from surefloor.scores.campaign.picking import sheet_order
from surefloor.scores.campaign.returns import Change, Returned, describe, entries, with_gaps
from surefloor.scores.campaign.slips import check_spelling
from surefloor.scores.evidence.steps import Steps
from surefloor.scores.groups.risk import TwoLabels
from surefloor.scores.intake.outcomes import require_usual_meaning

_FEW_GAPS = 50  # more than this, and more than were labelled or asked for, were shown to nobody


def learn(
    fit: SequentialFit, batches: Iterable[Returned], new_classes: Sequence[Label] = ()
) -> tuple[SequentialFit, Change]:
    """The fit with these rows too, which may be refuted. Never warns."""
    fit.require_standing()
    batches = list(batches)
    sizes = [len(batch.rows.ids) for batch in batches]
    starts = np.cumsum([0, *sizes])

    def where(row: int) -> str:
        part = int(np.searchsorted(starts, row, "right")) - 1
        return batches[part].where(row - int(starts[part]))

    def for_each_row(values: Iterable[Ints | int]) -> Ints:
        return np.concatenate(list(map(np.broadcast_to, values, sizes)))

    before = fit
    fit = replace(fit, new_classes=distinct([*fit.new_classes, *new_classes]))
    pool = fit.campaign.pool
    rows: Ledger = joined([entries(batch, pool, fit.known_labels) for batch in batches])
    notes = _checked_labels(fit, batches, where)
    not_drawn = np.zeros(len(rows.ids), dtype=bool)
    if fit.drawn:
        drawn = np.concatenate([fit.drawn.admits(batch.rows) for batch in batches])
        not_drawn = ~drawn & (rows.bin >= 0)
        rows.bin[not_drawn] = -1

    turns = for_each_row(batch.turn for batch in batches)
    lines = for_each_row(batch.line for batch in batches)
    picked = for_each_row(batch.picked for batch in batches)
    order = np.argsort(turns, kind="stable")
    receipts = []
    for turn in np.split(order, np.flatnonzero(np.diff(turns[order])) + 1):
        arrived = with_gaps(take(rows, turn), lines[turn], fit.seed)
        if not picked[turn].any():
            _require_asked(fit, arrived)
        fit, receipt = _entered(fit, arrived)
        receipts.append(receipt)
    change = describe(take(joined(receipts), np.argsort(order)), not_drawn, where, notes)
    return _judged(fit, before), change


def _checked_labels(
    fit: SequentialFit, batches: list[Returned], where: Callable[[int], str]
) -> tuple[str, ...]:
    if fit.all_labels and any(batch.correct is not None for batch in batches):
        raise InputError("a risk score needs true labels; give y (--label), not correct=")
    if all(batch.truth is None for batch in batches):
        return ()
    require_usual_meaning(fit)
    truth = Labels.joined([as_labels(b.truth, "y", len(b.rows.ids)) for b in batches])
    other = (truth.among(fit.classes) < 0) & (truth.codes >= 0)
    if fit.all_labels and other.any():
        row = int(other.argmax())
        raise InputError(
            f"{where(row)} has the label {truth.at(row)!r}, but the only labels are "
            f"{listing(fit.classes)}, so nothing was counted. Correct it, or start again "
            "with the right classes= (--classes)"
        )
    known = Index(fit.known_labels)
    columns = (batch.rows.predictions for batch in batches)
    predicted = [label for column in columns if column is not None for label in column.counts()]
    further = [label for label in predicted if known.find(label) < 0]
    classes = distinct([*fit.known_labels, *further])
    return check_spelling(truth, classes, fit.new_classes, where)


def _entered(fit: SequentialFit, rows: Ledger) -> tuple[SequentialFit, Receipt]:
    """The fit after one turn."""
    pool = fit.campaign.pool
    sides = fit.campaign.sides
    copy = np.zeros(len(rows.ids), bool)
    if fit.copies:
        copy = fit.copies.repeating(rows, fit.ledger, pool)
        rows = replace(rows, bin=np.where(copy, -1, rows.bin))
    round_now = len(fit.campaign.closed)
    ledger, receipt = fit.ledger.entered(rows, round_now, sides)
    receipt = replace(receipt, copy=receipt.outside & copy, outside=receipt.outside & ~copy)
    gaps = int((ledger.having(GAP).round == round_now).sum())
    campaign = _revised_for(fit, ledger).updated(ledger.counts(pool, sides), gaps)

    hit = rows.outcome[receipt.new] == HIT
    truth = None
    if isinstance(fit.claim, TwoLabels):
        truth = Labels(fit.classes, (hit == fit.claim.sides.positive).astype(np.int64))
    added = fit.claim.fingerprint(rows.score[receipt.new, None], truth, hit)
    fit = replace(fit, campaign=campaign, ledger=ledger).with_header(
        guarantee=replace(fit.header.guarantee, rows=len(ledger.labelled.ids)),
        digest=(fit.header.digest + added) % 2**64,
    )
    return _recorded(_guarded(fit)), receipt


def _require_asked(fit: SequentialFit, rows: Ledger) -> None:
    """A whole pool with a few labels in it would count nearly all its rows as wrong."""
    gaps = np.count_nonzero((rows.outcome == GAP) & ~fit.ledger.holds(rows.ids))
    labels = np.isin(rows.outcome, LABELLED).sum()
    if gaps > max(labels, fit.campaign.wanted().sum(), _FEW_GAPS):
        raise InputError(
            f"{gaps:,} rows between the labelled ones have no label, and would count as wrong, "
            "so nothing was counted. If nobody was asked to label them, leave them out "
            "(--drop-unlabeled)"
        )


def _revised_for(fit: SequentialFit, ledger: Ledger) -> Campaign:
    """The campaign, with its past put right where the ledger shows that it counted wrongly."""
    campaign = fit.campaign
    pool = campaign.pool
    was = fit.ledger.having(*COUNTED)
    now = ledger.at(was.ids)
    relabelled = (now.outcome != was.outcome) & np.isin(now.outcome, LABELLED)
    withheld = _withheld(fit, ledger)
    if not relabelled.any() and not len(withheld.ids):
        return campaign

    def groups_of(rows: Ledger) -> Ints:
        bins = rows.bin if campaign.sides == 1 else np.append(rows.bin, -1 - rows.bin)
        return pool.group[bins]

    # A gap that is filled in can only add to what was proven.
    corrected: Ledger = take(was, relabelled & np.isin(was.outcome, LABELLED))
    up_to = (take(ledger, ledger.round <= k) for k in range(max(len(campaign.closed), 1)))
    return campaign.revised(
        after_round=[rows.counts(pool, campaign.sides) for rows in up_to],
        corrected=groups_of(joined([corrected, withheld])),
        untraced=groups_of(take(corrected, corrected.round < 0)),
    )


def _withheld(fit: SequentialFit, ledger: Ledger) -> Ledger:
    """New gaps that come before a label which the open round has counted without them."""
    if fit.campaign.round is None:
        return Ledger.blank()
    in_round = ledger.round == len(fit.campaign.closed)
    rows: Ledger = take(ledger, in_round & np.isin(ledger.outcome, COUNTED))
    rows = take(rows, sheet_order(rows.ids, fit.seed))
    last_label = np.flatnonzero(fit.ledger.labelled.holds(rows.ids)).max(initial=0)
    gaps = take(rows, slice(last_label)).having(GAP)
    return take(gaps, ~fit.ledger.having(*COUNTED).holds(gaps.ids))


def _guarded(fit: SequentialFit) -> SequentialFit:
    curves = guard.guarded_curves(fit.curves, fit.campaign, guard.weak_tops(fit.campaign))
    known = fit.class_gate.known if fit.class_gate else None
    return replace(fit, curves=curves).with_classes_judged(known)


def _recorded(fit: SequentialFit) -> SequentialFit:
    """With the present state as the last point of its history."""
    labels = fit.header.guarantee.rows
    earlier = fit.label_history < labels
    return replace(
        fit,
        label_history=np.append(fit.label_history[earlier], labels),
        share_history=np.append(fit.share_history[earlier], fit.accepted_share()),
    )


def _judged(fit: SequentialFit, before: SequentialFit) -> SequentialFit:
    """Refuted, if lowering some floors cannot answer what the labels show."""
    campaign = fit.campaign
    groups = fit.curves.groups
    copied = not fit.drawn and guard.shows_copies(fit.ledger, campaign.pool, groups)
    evidence: str | None = "rows with the same score nearly always share their outcome"
    if not copied:
        evidence = guard.contradiction(campaign, guard.weak_tops(campaign), groups, fit.sign)
    if not evidence:
        return fit
    campaign = replace(campaign, up=Steps.none(), down=Steps.none(), round=None)
    refuted = replace(
        fit,
        campaign=campaign,
        curves=guard.guarded_curves(fit.curves, campaign, tops=[]),
        parts=(),
        refuted=Refuted(evidence, before, copied),
    )
    return _recorded(refuted)
