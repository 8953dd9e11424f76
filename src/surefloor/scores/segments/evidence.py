"""From each group's descent to its steps. Proof: docs/proofs/segments.md."""

from dataclasses import replace

import numpy as np

from surefloor.certificate.sampling import KeepRates, tilt_up
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.batches import in_memory, joined, take
from surefloor.errors import InputError
from surefloor.scores.draft import Draft
from surefloor.scores.evidence.bins import tally
from surefloor.scores.evidence.steps import TARGET_SHARE, Steps
from surefloor.scores.groups.claim import certified
from surefloor.scores.groups.groups import split
from surefloor.scores.intake.extractor import ScoredRows
from surefloor.scores.segments.conditions import Aside, in_any
from surefloor.scores.segments.context import Context, require_searchable, with_prediction
from surefloor.scores.segments.descent import Descent, descend
from surefloor.scores.segments.gate import WeakSegments, conditions_by_column
from surefloor.scores.segments.reading import Reading
from surefloor.scores.segments.screening import screen
from surefloor.scores.segments.search import SIGNIFICANT, significant

MAX_GROUPS = 200  # each is searched by itself


def outside_segments(draft: Draft) -> Draft:
    """Each group's weak segments, and floors for its other rows. Raises `AssumptionRefuted`."""
    claim = draft.claim
    settings = draft.settings
    rows = draft.sample.rows
    groups = draft.sample.counts.groups
    require_searchable([column.name for column in rows.context], len(rows.hit))
    if len(groups) > MAX_GROUPS:
        raise InputError(
            f"context= (--context) takes at most {MAX_GROUPS} groups, and there are "
            f"{len(groups):,}; give the group columns as context instead, leave out by= (--by), "
            "and pool the classes with per_class=False (--no-per-class)"
        )
    context = tuple(column.settled() for column in rows.context)
    notes = screen(context, rows.hit, rows.predictions.codes if rows.predictions else None)
    context = with_prediction(context, None if rows.per_class else rows.predictions)
    codes = groups.find(len(rows.hit), rows.by, rows.predictions)
    plain, keeping = certified(draft.sample.counts, claim, settings)
    searches = claim.directions * len(groups)
    delta = settings.delta / searches
    seed = settings.seed

    # A group with no target keeps its plain steps.
    steps = {
        direction: [take(side, side.of_group(group)) for group in range(len(groups))]
        for direction, side in ((1, plain.up), (-1, plain.down))
    }
    found: list[Aside] = []
    directions = (1, -1)[: claim.directions]
    for direction, targets in zip(
        directions, claim.targets(groups, settings.targets), strict=False
    ):
        for group, part in split(codes):
            kept = keeping[group] if direction > 0 else keeping[group].mirrored()
            target = targets[group]
            if not target:
                continue
            tested = float(tilt_up(target, kept.max_odds_factor))
            if tested >= 1:
                continue
            score = direction * rows.score[part]
            hit = rows.hit[part] == (direction > 0)
            cells = _of_group(context, part, independent=draft.units is None)
            end = descend(score, hit, cells, tested, delta * TARGET_SHARE, seed)
            judged = _judged(end, hit, cells, tested, SIGNIFICANT / searches)
            found += [replace(aside, group=group, direction=direction) for aside in judged]

            weights = 1 / np.where(hit, kept.hit[1], kept.miss[0])
            weights *= plain.rows[group] / weights.sum()
            weights[in_any(end.segments, cells, len(hit))] = 0
            floors = _band(score, hit, end, delta * (1 - TARGET_SHARE), kept, seed)
            floors = _with_walk(floors, score, hit, end, target)
            steps[direction][group] = _placed(floors, group, score, weights)
            if claim.directions == 1:  # the ceilings, which have a delta of their own
                ceilings = _band(-score, ~hit, end, delta, kept.mirrored(), seed)
                steps[-1][group] = _placed(ceilings, group, -score, weights)

    curves = replace(plain, up=joined(steps[1]), down=joined(steps[-1]))
    columns = {column.name: column for column in context}
    readings = {
        name: Reading.of(columns[name], conditions)
        for name, conditions in conditions_by_column(found).items()
    }
    label = claim.view(curves, settings.targets).sides[0].label
    positive = None if label is None else claim.all_labels.index(label)
    gate = WeakSegments(tuple(found), readings, positive, grouped=len(groups) > 1)
    draft = replace(draft, proven=curves, assumption=claim.assumption(groups, draft.axis))
    return draft.with_part(gate).with_notes(*notes)


def _of_group(context: Context, rows: Ints | slice, independent: bool) -> Context:
    """A unit may have a row in each group, and the others would then tell of its row in this."""
    return tuple(column.of_group(rows) if independent else column[rows] for column in context)


def _judged(end: Descent, hit: Bools, cells: Context, target: float, level: float) -> list[Aside]:
    """The segments of a descent, with their rows that score high enough to be accepted."""
    if not end.segments:
        return []
    cells = take(cells, end.high)
    hit = hit[end.high]
    verdicts = significant(end.segments, cells, hit, target, level)
    judged = []
    for segment, weak in zip(end.segments, verdicts, strict=True):
        lost = hit[segment.mask(cells)]
        judged.append(Aside(segment, 0, 1, rows=len(lost), hits=int(lost.sum()), weak=weak))
    return judged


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
