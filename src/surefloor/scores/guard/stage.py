"""The guard's checks, in order. Proof: docs/proofs/guard.md."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surefloor.certificate.options import Option
from surefloor.certificate.sampling import KeepRates
from surefloor.data.arrays import Floats, Ints
from surefloor.data.batches import take
from surefloor.data.hashing import hash_rows
from surefloor.data.units import one_per_unit
from surefloor.scores.draft import Draft
from surefloor.scores.evidence.advice import shortfall
from surefloor.scores.evidence.bins import Bins, Sample, Tally
from surefloor.scores.evidence.steps import as_sampled_from
from surefloor.scores.groups.claim import certified
from surefloor.scores.groups.groups import split
from surefloor.scores.guard import diagnosis
from surefloor.scores.guard.classes import ClassGate
from surefloor.scores.guard.diagnosis import WeakTop
from surefloor.scores.guard.refutation import refuted
from surefloor.scores.guard.top import with_tops_capped, without_ceilings, without_support_of_tops
from surefloor.scores.guard.units import with_pooled_rows_passing
from surefloor.scores.intake.extractor import ScoredRows
from surefloor.scores.segments.context import row_hashes


def guarded(draft: Draft) -> Draft:
    """Lower what the rows speak against. Raises `AssumptionRefuted` if that cannot mend the fit."""
    unranked = draft.unranked or draft.sample
    copied = diagnosis.has_copies(unranked.counts)
    sample = draft.sample
    if copied:
        sample = sample.of(_ranked(draft, _one_row_an_item(unranked)))
        draft = replace(draft, items=min(sample.counts.rows, draft.sample.counts.rows))

    for direction in (1, -1)[: draft.claim.directions]:
        side = _Side.of(draft, sample, direction)
        if copied:
            draft = _lowered_to_items(draft, side)
        draft = _with_top_judged(draft, side)
    draft = _with_classes_judged(draft, sample)
    if draft.units is not None:
        draft = _with_units_judged(draft, draft.units)
    if copied or draft.curves.lowered:
        draft = _recounted(draft)
    return _with_advice(draft, sample)


class _Side(NamedTuple):
    """The labelled rows that one direction's floors are for, as that direction sees them."""

    direction: int
    counts: Tally
    bins: dict[int, Bins]  # by the curves' groups, of which some may have no row here
    targets: list[float | None]
    keeping: list[KeepRates]

    @classmethod
    def of(cls, draft: Draft, sample: Sample, direction: int) -> "_Side":
        groups = draft.curves.groups
        if Option.CONTEXT in draft.options:
            sample = _outside_segments(draft, sample, direction)
        counts = sample.counts
        places = (groups.position(counts.groups.key(group)) for group in range(len(counts.bins)))
        turned = counts.bins if direction > 0 else [bins.mirrored() for bins in counts.bins]
        return cls(
            direction=direction,
            counts=counts,
            bins=dict(zip(places, turned, strict=True)),
            targets=draft.claim.targets(groups, draft.settings.targets)[direction < 0],
            keeping=_keeping(draft, direction),
        )


def _keeping(draft: Draft, direction: int) -> list[KeepRates]:
    keeping = draft.claim.keeping(draft.curves.groups, draft.settings.sampled)
    return keeping if direction > 0 else [kept.mirrored() for kept in keeping]


def _outside_segments(draft: Draft, sample: Sample, direction: int) -> Sample:
    view = draft.fit().step_view(draft.settings.targets)
    rows = sample.rows
    group = view.curves.groups.find(len(rows.hit), rows.by, rows.predictions)
    outside = np.ones(len(group), bool)
    for side in view.sides:
        if side.direction == direction:
            outside = view.outside_segments(side, rows, group)
    return sample.of(take(replace(rows, context=()), outside))


def _ranked(draft: Draft, rows: ScoredRows) -> ScoredRows:
    """Labelled rows as the curves see them."""
    for part in draft.parts:
        rows = part.applied(rows)
    return take(rows, draft.curves.groups.find(len(rows.hit), rows.by, rows.predictions) >= 0)


def _one_row_an_item(sample: Sample) -> ScoredRows:
    rows = replace(sample.rows, units=hash_rows(sample.rows.score))
    # Or the file's order would choose among copies that differ only in their context.
    rows = take(rows, np.argsort(row_hashes(rows.context, hash_rows(rows.score))))
    return replace(one_per_unit(rows, sample.seed, rows.group_columns), units=None)


def _lowered_to_items(draft: Draft, side: _Side) -> Draft:
    """No floor is higher than one row of each item would prove."""
    curves = draft.curves
    # Groups with no row here keep their share of delta.
    settings = draft.settings
    settings = replace(settings, delta=settings.delta * len(side.bins) / len(curves.groups))
    items, _ = certified(side.counts, draft.claim, settings)
    places = np.array(list(side.bins))
    both_ways = (1, -1) if draft.claim.directions == 1 else (side.direction,)
    for direction in both_ways:
        proven = items.steps(direction)
        proven = replace(proven, group=places[proven.group])
        steps = curves.steps(direction)
        for group in range(len(curves.groups)):
            steps = steps.lesser(proven, group)
        curves = curves.with_steps(direction, steps)
    if curves.falling is not None and items.falling is not None:
        falling = curves.falling
        for group in range(len(curves.groups)):
            falling = falling.lesser(items.falling, group)
        curves = replace(curves, falling=falling)
    return replace(draft, proven=curves)


def _with_top_judged(draft: Draft, side: _Side) -> Draft:
    curves = draft.curves
    settings = draft.settings
    tops = {}
    if not settings.unimodal:  # whose floors at the top already rest on the top
        tops = diagnosis.weak_tops(curves.steps(side.direction), side.bins, side.keeping)
    if not settings.additive:  # whose model tests itself
        _require_standing(draft, side, tops)
    if not tops:
        return draft
    delta = settings.delta / draft.claim.directions / len(curves.groups)
    curves = with_tops_capped(
        curves,
        side.direction,
        tops,
        side.bins,
        targets=side.targets,
        keeping=side.keeping,
        delta=delta,
        seed=settings.seed,
    )
    if draft.claim.directions == 1:
        return replace(draft, proven=without_ceilings(curves, list(tops)))
    curves = without_support_of_tops(
        curves,
        side.direction,
        tops,
        side.bins,
        targets=draft.claim.targets(curves.groups, settings.targets)[side.direction > 0],
        keeping=side.keeping,
        delta=delta,
        seed=settings.seed,
    )
    return replace(draft, proven=curves)


def _require_standing(draft: Draft, side: _Side, tops: dict[int, WeakTop]) -> None:
    """Refuse a fit whose rows refute its assumption, even without the tops that are lowered."""
    claim = draft.claim
    counts = side.counts
    if claim.directions == 1:  # a risk score's top is also evidence for its other label
        bins = [_below(bins, tops.get(group)) for group, bins in side.bins.items()]
        counts = replace(counts, bins=bins)
    curves = draft.curves
    keeping = claim.keeping(counts.groups, draft.settings.sampled)
    if tops or side.counts is not draft.sample.counts:
        curves, _ = certified(counts, claim, draft.settings)
    delta = draft.settings.delta / claim.directions
    contradiction = diagnosis.contradiction(curves, counts, delta, keeping, draft.axis.sign)
    if contradiction:
        raise refuted(draft, side.counts, *contradiction)


def _below(bins: Bins, top: WeakTop | None) -> Bins:
    if top is None or 2 * top.rows > bins.rows.sum():
        return bins
    rest: Bins = take(bins, slice(-top.bins))
    return bins if diagnosis.falls(rest, 0.25) else rest  # then the fault is not the top's alone


def _with_classes_judged(draft: Draft, sample: Sample) -> Draft:
    if draft.curves.groups.classes or not sample.batches.first(ScoredRows.is_predicted):
        return draft
    fit = draft.fit()
    view = fit.step_view(draft.settings.targets)
    gate = ClassGate.learn(view, sample.batches, draft.settings.sampled, fit.classes)
    return draft if gate is None else draft.with_part(gate)


def _with_units_judged(draft: Draft, every_row: ScoredRows) -> Draft:
    rows = _ranked(draft, every_row)
    view = draft.fit().step_view(draft.settings.targets)
    curves = draft.curves
    for side in view.sides:
        curves = with_pooled_rows_passing(curves, view, side, rows, _keeping(draft, side.direction))
    return replace(draft, proven=curves)


def _recounted(draft: Draft) -> Draft:
    """Steps that moved need their `reached` again, from which the accepted shares are shown."""
    curves = draft.curves
    changed = {}
    for direction, name, limits in ((1, "up", ("falling", "up_cap")), (-1, "down", ("down_cap",))):
        side = _Side.of(draft, draft.sample, direction)
        rates = [side.keeping[group] for group in side.bins]
        shown = dict(zip(side.bins, as_sampled_from(list(side.bins.values()), rates), strict=True))
        steps = curves.steps(direction)
        changed[name] = replace(steps, reached=_rows_from(steps.group, steps.edge, shown))
        for limit in limits:
            steps = getattr(curves, limit)
            if steps is not None:  # it runs the other way, so it counts all but the rows above it
                with np.errstate(over="ignore"):
                    above = _rows_from(steps.group, np.nextafter(-steps.edge, np.inf), shown)
                reached = np.maximum(curves.rows[steps.group] - above, 0)
                changed[limit] = replace(steps, reached=reached)
    return replace(draft, proven=replace(curves, **changed))  # type: ignore[arg-type]


def _rows_from(group: Ints, edge: Floats, bins: dict[int, Bins]) -> Ints:
    """How many rows of its group lie in each edge's bin or above."""
    rows = np.zeros(len(edge), np.int64)
    for code, part in split(group):
        if code in bins:
            below, _ = bins[code].running_totals()
            rows[part] = below[-1] - below[np.searchsorted(bins[code].high, edge[part])]
    return rows


def _with_advice(draft: Draft, sample: Sample) -> Draft:
    """Say what would help, if the evidence itself reaches no target."""
    if draft.settings.additive:
        return draft
    claim = draft.claim
    for side in claim.view(draft.curves, draft.settings.targets).sides:
        levels = enumerate(side.targets)
        accepts = any(target and side.steps.highest(group) >= target for group, target in levels)
        if accepts or any(zone.start < np.inf for zone in side.lowered):
            continue
        rows = _Side.of(draft, sample, side.direction)
        subject = "prediction" if side.label is None else f"prediction of {side.label!r}"
        delta = draft.settings.delta / claim.directions
        notes = shortfall(side.steps, rows.bins, delta, side.targets, subject, rows.keeping)
        draft = draft.with_notes(*notes)
    return draft
