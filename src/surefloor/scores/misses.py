"""A limit on misses: the last stage of a fit with `max_miss=`. Proof: docs/proofs/misses.md.

A row is missed if it is accepted with a label that is not its own. Floors say nothing of how much
of a rare class that happens to. So for each limited class, this stage finds the lowest cut-off that
provably misses few enough, and keeps the floors below that cut-off under the target.
"""

import math
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from surefloor.bounds.binomial import MAX_ALPHA, lower
from surefloor.certificate import Reason
from surefloor.certificate.targets import MissLimits
from surefloor.data.batches import Batches, gather, in_memory, joined, take
from surefloor.data.hashing import hash_rows
from surefloor.data.labels import Index, Label, Labels, distinct
from surefloor.data.units import one_per_unit
from surefloor.errors import InputError, counted, listing
from surefloor.scores.draft import Draft
from surefloor.scores.evidence.bins import Bins, tally
from surefloor.scores.evidence.curves import Lowered
from surefloor.scores.evidence.steps import Steps, as_sampled_from
from surefloor.scores.groups.claim import Claim
from surefloor.scores.groups.risk import TwoLabels
from surefloor.scores.intake.extractor import ScoredRows
from surefloor.scores.view import Side

SHARE_OF_DELTA = 0.2  # for all the limits together; the floors keep the rest


def with_delta_shared(draft: Draft) -> Draft:
    """Before the evidence: set the limits' part of delta aside."""
    delta = draft.settings.delta
    settings = replace(draft.settings, delta=delta * (1 - SHARE_OF_DELTA))
    return replace(draft, settings=settings, delta_for_misses=delta * SHARE_OF_DELTA)


def with_labels_known(draft: Draft) -> Draft:
    """Refuse a limit for a label that no row has. Spell the others as the rows do."""
    labels = distinct(draft.source.fold(partial(_Classes.of, draft.claim)).rows)
    index = Index(labels)
    limits: dict[Label, float] = {}
    for label, share in draft.settings.max_miss.by_class:
        place = index.find(label)
        if place < 0:
            raise InputError(
                f"max_miss (--max-miss) names {label!r}, but the true labels of these rows are "
                f"{listing(labels)}; spell it the same way, or label some rows that have it"
            )
        limits[labels[place]] = min(share, limits.get(labels[place], 1.0))
    return replace(draft, settings=replace(draft.settings, max_miss=MissLimits.of(limits)))


def within_limits(draft: Draft) -> Draft:
    """After the guard: raise the cut-offs until each limit is proven."""
    settings = draft.settings
    alpha = draft.delta_for_misses / len(settings.max_miss.by_class)
    for label, share in settings.max_miss.by_class:
        if settings.sampled.per_unit:  # thinning a class changes the weights of its units
            share *= float(settings.sampled.rates_of([label])[0])
        cut = _proven_cut(draft, label, share, alpha)
        if cut.allowed < 0:
            draft = draft.with_notes(_too_few(label, cut.rows, share, alpha, draft))
        for side in draft.claim.view(draft.curves, settings.targets).sides:
            draft = _raised(draft, side, label, cut)
    return draft


def allowed_misses(rows: int, share: float, alpha: float) -> int:
    """The most misses among so many rows that prove the limit; -1 if not even none would."""

    def too_many(misses: int) -> bool:
        return bool(1 - lower(rows - misses, rows, alpha) > share)

    return bisect_left(range(rows + 1), True, key=too_many) - 1


def lowest_cut(bins: Bins, allowed: int) -> float:
    """The least score from which up no more than `allowed` rows are misses, which `hits` counts."""
    if allowed < 0:
        return math.inf
    from_here_up = np.cumsum(bins.hits[::-1])[::-1]
    failing = bins.high[from_here_up > allowed]
    return float(np.nextafter(failing[-1], np.inf)) if len(failing) else -math.inf


@dataclass(frozen=True)
class _Cut:
    score: float  # along the direction in which the class can be missed
    rows: int  # of the class
    allowed: int


def _proven_cut(draft: Draft, label: Label, share: float, alpha: float) -> _Cut:
    """From the class's own rows, and the score alone: no cut-off of the floors takes part."""
    rows = _fresh_rows(draft).map(partial(_of_class, draft.claim, label))
    seed = draft.settings.seed
    samples = [rows]
    if draft.units is not None:
        samples = [in_memory(one_per_unit(gather(rows), seed))]
    if draft.items is not None:  # the guard found copies
        copies = gather(samples[0])
        items = one_per_unit(replace(copies, units=hash_rows(copies.score)), seed)
        samples.append(in_memory(items))
    cuts = [_cut_for(draft, sample, label, share, alpha) for sample in samples]
    return max(cuts, key=lambda cut: cut.score)


def _fresh_rows(draft: Draft) -> Batches[ScoredRows]:
    """All the labelled rows, but for those that taught a ranking."""
    if draft.unranked is None:
        return draft.source
    return draft.unranked.batches if draft.units is None else in_memory(draft.units)


def _cut_for(
    draft: Draft, sample: Batches[ScoredRows], label: Label, share: float, alpha: float
) -> _Cut:
    rows = sample.fold(partial(_Classes.of, draft.claim)).rows.total()
    allowed = allowed_misses(rows, share, alpha)
    if allowed < 0:
        return _Cut(math.inf, rows, allowed)

    stopped = 0
    if draft.axis.banded:
        ranked = gather(sample)
        for part in draft.parts:
            ranked = part.applied(ranked)
        sample = in_memory(ranked)
        stopped = rows - len(ranked.hit)  # they have no rank, so they count as misses
    if stopped > allowed:
        return _Cut(math.inf, rows, allowed)

    (bins,) = tally(sample.map(partial(_as_misses, draft.claim, label)), draft.settings.seed).bins
    score = lowest_cut(bins, allowed - stopped)
    if draft.axis.banded and score > -math.inf:  # the floors are for whole bands
        edges = np.concatenate([bins.low for bins in draft.sample.counts.bins])
        score = float(edges[edges >= score].min(initial=math.inf))
    return _Cut(score, rows, allowed)


def _truth(claim: Claim, rows: ScoredRows) -> Labels:
    if isinstance(claim, TwoLabels):
        sides = claim.sides
        return Labels(sides.classes, np.where(rows.hit, sides.positive, sides.negative))
    assert rows.truth is not None, "the table of options refuses a limit without true labels"
    return rows.truth


def _of_class(claim: Claim, label: Label, rows: ScoredRows) -> ScoredRows:
    truth = _truth(claim, rows)
    place = Index(truth.values).find(label)
    return take(rows, truth.codes == place)


def _as_misses(claim: Claim, label: Label, rows: ScoredRows) -> ScoredRows:
    """Rows of one class in one group, whose hits are those that a low enough cut-off would miss."""
    if not isinstance(claim, TwoLabels):
        return ScoredRows(rows.score, ~rows.hit)
    direction = -1 if label == claim.positive else 1
    return ScoredRows(direction * rows.score, np.ones(len(rows.hit), bool))


@dataclass(frozen=True)
class _Classes:
    rows: Counter[Label]

    @classmethod
    def of(cls, claim: Claim, rows: ScoredRows) -> "_Classes":
        return cls(Counter(_truth(claim, rows).counts()))

    def merge(self, other: "_Classes") -> "_Classes":
        return _Classes(self.rows + other.rows)


def _raised(draft: Draft, side: Side, label: Label, cut: _Cut) -> Draft:
    """On this side, no group that can miss the class accepts a score below the cut."""
    curves = draft.curves
    for group in range(len(curves.groups)):
        span = side.accepted_span(group)
        if span is None or span[0] >= cut.score or not side.can_miss(label, curves.groups, group):
            continue
        target = side.targets[group]
        assert target is not None
        steps = curves.steps(side.direction)
        share_left = _share_left(draft, side.direction, group, span[0], cut.score)
        steps = _capped(steps, group, target, cut.score, share_left)
        zone = Lowered(
            reason=Reason.MISS_LIMIT,
            group=group,
            direction=side.direction,
            start=span[0],
            end=min(cut.score, math.nextafter(span[1], math.inf)),
            rows=max(cut.rows, 1),
            hits=max(cut.allowed, 0),
        )
        curves = replace(curves.with_steps(side.direction, steps), lowered=(*curves.lowered, zone))
    return replace(draft, proven=curves)


def _capped(steps: Steps, group: int, target: float, cut: float, share_left: float) -> Steps:
    """Below the cut, the floors stay just under the target. They still tell the likelier label."""
    first = steps.first_reaching(group, target)
    assert first is not None
    below_cut = take(steps, np.array([first]))
    below_cut = replace(below_cut, floor=np.array([target * (1 - (1 - target) / 100)]))

    beyond = (steps.group == group) & (steps.edge >= cut)
    reached = max(round(steps.reached[first] * share_left), steps.reached[beyond].max(initial=0))
    steps = steps.raised(group, cut, int(reached), from_floor=target)
    together: Steps = joined([take(steps, steps.of_group(group)), below_cut])
    return steps.with_group(group, together.records())


def _share_left(draft: Draft, direction: int, group: int, start: float, cut: float) -> float:
    """An estimate of the share of a group's accepted rows that the cut leaves. Only for display."""
    counts = draft.sample.counts
    key = draft.curves.groups.key(group)
    place = counts.groups.position(key)
    if place >= len(counts.bins) or counts.groups.key(place) != key:
        return 0.0  # an additive model has floors for groups with no rows
    keeping = draft.claim.keeping(counts.groups, draft.settings.sampled)
    (bins,) = as_sampled_from([counts.bins[place]], [keeping[place]])
    if direction < 0:
        bins = bins.negated()
    return float(bins.rows[bins.high >= cut].sum() / max(bins.rows[bins.high >= start].sum(), 1))


def _too_few(label: Label, rows: int, share: float, alpha: float, draft: Draft) -> str:
    needed = math.ceil(math.log(min(alpha, MAX_ALPHA)) / math.log1p(-share))
    noun = "labelled row" if draft.units is None else "unit"
    return (
        f"the limit on misses takes {counted(needed, noun)} with the true label {label!r} to "
        f"prove, and {rows:,} could be used, so no row is accepted with another label; label more "
        "rows, or raise the limit"
    )
