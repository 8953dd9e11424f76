"""From each group's descent to its steps. Proof: docs/proofs/segments.md."""

from dataclasses import replace

import numpy as np

from surefloor.bounds.odds import tilt_up
from surefloor.certificate.sampling import KeepRates
from surefloor.data.arrays import Bools, Floats
from surefloor.data.batches import in_memory
from surefloor.data.rows import joined, take
from surefloor.errors import InputError
from surefloor.scores.draft import Draft
from surefloor.scores.evidence.bins import tally
from surefloor.scores.evidence.steps import TARGET_SHARE, Steps
from surefloor.scores.evidence.windows import certified
from surefloor.scores.groups.groups import split
from surefloor.scores.intake.rows import ScoredRows
from surefloor.scores.segments.conditions import Aside, in_any
from surefloor.scores.segments.context import Kind, require_searchable, with_prediction
from surefloor.scores.segments.descent import Descent, descend
from surefloor.scores.segments.gate import WeakSegments, named_columns
from surefloor.scores.segments.screening import screen

MAX_GROUPS = 200  # each is searched by itself


def outside_segments(draft: Draft) -> Draft:
    """Each group's weak segments, and floors for its other rows. Raises `AssumptionRefuted`."""
    sample, claim, settings = draft.sample, draft.claim, draft.settings
    rows, groups = sample.rows, sample.counts.groups
    require_searchable([column.name for column in rows.context], len(rows.hit))
    if len(groups) > MAX_GROUPS:
        raise InputError(
            f"context= (--context) takes at most {MAX_GROUPS} groups, and there are "
            f"{len(groups):,}; give the group columns as context instead, leave out by= (--by), "
            "and pool the classes with per_class=False (--no-per-class)"
        )
    notes = screen(rows.context, rows.hit, rows.predictions.codes if rows.predictions else None)
    context = with_prediction(rows.context, None if rows.per_class else rows.predictions)
    rows, codes = replace(rows, context=()), groups.find(len(rows.hit), rows.by, rows.predictions)
    plain, keeping = certified(sample.counts, claim, settings)
    delta, seed = settings.delta / claim.directions / len(groups), settings.seed

    steps = {
        direction: [take(own, own.of_group(group)) for group in range(len(groups))]
        for direction, own in ((1, plain.up), (-1, plain.down))
    }
    found: list[Aside] = []
    outside = {direction: np.ones(len(codes), bool) for direction in (1, -1)[: claim.directions]}
    for direction, targets in zip(outside, claim.targets(groups, settings.targets), strict=False):
        for group, part in split(codes):
            kept = keeping[group] if direction > 0 else keeping[group].mirrored()
            if (
                not (target := targets[group])
                or (tested := float(tilt_up(target, kept.max_odds_factor))) >= 1
            ):
                continue
            score, hit = direction * rows.score[part], rows.hit[part] == (direction > 0)
            own = take(context, part)
            end = descend(score, hit, own, tested, delta * TARGET_SHARE, seed)
            outside[direction][part] = free = ~in_any(end.segments, own, len(hit))
            for segment in end.segments:
                lost = hit[segment.mask(own) & (score >= end.edge)]
                found.append(Aside(segment, group, direction, len(lost), int(lost.sum())))

            floors = _band(score, hit, end, delta * (1 - TARGET_SHARE), kept, seed)
            sides = [(direction, _with_walk(floors, score, hit, end, target), score)]
            if claim.directions == 1:  # the ceilings, which have a delta of their own
                sides.append((-1, _band(-score, ~hit, end, delta, kept.mirrored(), seed), -score))
            weights = 1 / np.where(hit, kept.hit[1], kept.miss[0])
            weights *= free * (plain.rows[group] / weights.sum())
            for side, new, along in sides:
                steps[side][group] = _placed(new, group, along, weights)

    curves = replace(plain, up=joined(steps[1]), down=joined(steps[-1]))
    seen = {column.name: column.kinds for column in context}
    kinds = {name: tuple(map(Kind, np.unique(seen[name]))) for name in named_columns(found)}
    label = claim.view(curves, settings.targets).sides[0].label
    positive = None if label is None else claim.all_labels.index(label)
    gate = WeakSegments(tuple(found), kinds, positive, len(groups) > 1)
    draft = replace(draft, proven=curves, assumption=claim.assumption(groups, draft.axis))
    return draft.with_part(gate).with_notes(*notes)


def _band(
    score: Floats, hit: Bools, end: Descent, delta: float, kept: KeepRates, seed: int
) -> Steps:
    """From the rows that did not help to choose the segments."""
    bins = tally(in_memory(ScoredRows(score[end.fresh], hit[end.fresh])), seed).bins
    return Steps.certify(bins, delta * end.share, [None], [kept])


def _with_walk(band: Steps, score: Floats, hit: Bools, end: Descent, target: float) -> Steps:
    if not len(end.walk):
        return band
    step = 0, end.edge, target, 0, score[end.walk].min(), len(end.walk), hit[end.walk].sum()
    steps: Steps = joined([band, Steps(*(np.array([value]) for value in step))])
    order = np.lexsort((-steps.floor, steps.edge))
    return take(steps, order[np.diff(np.maximum.accumulate(steps.floor[order]), prepend=0) > 0])


def _placed(steps: Steps, group: int, score: Floats, weights: Floats) -> Steps:
    """As the steps of this group, counting its rows by their weights."""
    each = np.bincount(np.searchsorted(steps.edge, score, "right"), weights, len(steps.edge) + 1)
    reached = np.cumsum(each[:0:-1])[::-1].round().astype(np.int64)
    return replace(steps, group=steps.group + group, reached=reached)
