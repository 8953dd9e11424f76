"""The score below which a stage passes a row on. Proof: docs/proofs/models.md."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surefloor.certificate import Reason
from surefloor.data.arrays import Bools, Floats
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.intake.extractor import ScoredRows
from surefloor.scores.models.fitted import by_value

# How many bounds a stage can have that pass some rows on; a refutation is one more outcome.
# A finer grid loses fewer rows to rounding, and leaves less of delta to every later stage.
GRID = 20
# A model may fail on up to this share of the rows that reach it. More, and something chose them.
MOST_GAPS = 0.05
_STRAY_GAPS = 5


class Routing(NamedTuple):
    curves: Curves  # which accept no row that is passed on
    bounds: Floats  # for each `by` value
    wanted: Floats  # the bounds, had the next model run on every row


def routed(curves: Curves, rows: ScoredRows, next_ran: Bools, target: float) -> Routing:
    """Choose each bound from a grid that the scores of these rows alone fix."""
    groups = curves.groups
    group = groups.find(len(rows.score), rows.by, rows.predictions)
    value = by_value(groups, rows.by, len(group))
    value_of_group = groups.pairs // max(len(groups.classes), 1)
    threshold = np.array([_threshold(curves, code, target) for code in range(len(groups))])

    bounds = np.empty(max(len(groups.by), 1))
    wanted = bounds.copy()
    for place in range(len(bounds)):
        inside = value == place
        score = rows.score[inside]
        grid = np.append(np.sort(score)[len(score) * np.arange(GRID) // GRID], np.inf)
        wanted[place] = _best_bound(grid, score, np.append(threshold, np.inf)[group[inside]])
        bounds[place] = _covered(grid[grid <= wanted[place]], score, next_ran[inside])

    bound_of_group = bounds[value_of_group]
    steps = curves.up
    for code, bound in enumerate(bound_of_group):
        reached = int((rows.score[group == code] >= bound).sum())
        steps = steps.raised(code, bound, reached, from_floor=target)
    # Below the bound a row is passed on, so the guard's zones start there.
    zones = tuple(
        replace(zone, start=max(zone.start, float(bound_of_group[zone.group])))
        for zone in curves.lowered
        if zone.end > bound_of_group[zone.group]
    )
    return Routing(replace(curves, up=steps, lowered=zones), bounds, wanted)


def _threshold(curves: Curves, group: int, target: float) -> float:
    """The lowest score that the evidence accepts. What the guard took back is not passed on."""
    for zone in curves.lowered:
        if zone.group == group and zone.reason is Reason.WEAK_UNITS:
            return zone.start
    step = curves.up.first_reaching(group, target)
    return np.inf if step is None else float(curves.up.edge[step])


def _best_bound(grid: Floats, score: Floats, threshold: Floats) -> float:
    """A threshold, rounded up. Predicted classes share a bound, so take the one that suits most.

    `threshold` is each row's own. A row between that and the bound is passed on although it could
    be accepted, or goes to review although it could be passed on.
    """
    rounded = grid[np.searchsorted(grid, np.unique(threshold))]
    misrouted = [np.count_nonzero((score < bound) != (score < threshold)) for bound in rounded]
    return float(rounded[np.argmin(misrouted)])


def _covered(grid: Floats, score: Floats, ran: Bools) -> float:
    """The highest of these bounds below which the next model ran, but for a few failures.

    In a log it ran below an old threshold. Its accuracy there says nothing of the rows above.
    """
    scores, place = np.unique(score[score < grid[-1]], return_inverse=True)
    votes = np.where(ran[score < grid[-1]], 1, 1 - round(1 / MOST_GAPS))
    running_total = np.append(0, np.cumsum(np.bincount(place, votes)))
    # No range of scores may have many more gaps than its share.
    excess = (np.maximum.accumulate(running_total) - running_total) * MOST_GAPS
    end = np.append(excess > _STRAY_GAPS, True).argmax()
    first_uncovered = np.append(scores, np.inf)[running_total[:end].argmax()]
    return float(grid[grid <= first_uncovered][-1])
