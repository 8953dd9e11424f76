"""One group's answers for every finite score, as stretches of the user's own scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surefloor.certificate import Reason
from surefloor.data.arrays import Floats
from surefloor.data.labels import Label
from surefloor.scores.segments.conditions import Segment
from surefloor.scores.view import RankingView, Side, StepView

# Times a score's weight, far more than rounding can move its term of a ranking.
DROP = 1e-12


@dataclass(frozen=True)
class Stretch:
    """What holds from `start` up to, but not at, the next one's. The first starts at -inf."""

    start: float
    floor: float
    reason: str  # empty where rows are accepted
    label: Label | None  # that a risk score predicts
    weak: tuple[Segment, ...]  # whose rows get floor 0 here


class Piece(NamedTuple):
    """One score's term of a ranking, from `start` to the next piece: a straight line."""

    start: float
    value: float
    rise: float


def stretches(
    view: StepView, sides: Sequence[Side], group: int, limits: tuple[float, float], margin: float
) -> list[Stretch]:
    """Of several sides, one speaks, by the rule of `certificate.labelled.chosen_floors`."""
    edges = np.unique(np.concatenate([_edges(view, side, group) for side in sides]))
    lowest = limits[0] + margin
    beyond = _above(np.array(limits[1] - margin))
    shifts = -margin, 0.0 if view.ranking else margin  # an exported ranking is never above ours
    starts = np.unique([-np.inf, *(edges + shifts[0]), *(edges + shifts[1]), lowest, beyond])
    starts = starts[starts < np.inf]

    def floors(side: Side) -> Floats:
        """Within the margin of an edge, the lower of the floors on its two sides."""
        from_edges = side.floor(view.sign * np.append(-np.finfo(float).max, edges), group)
        places = (np.searchsorted(edges + shift, starts, "right") for shift in shifts)
        return np.minimum(*(from_edges[place] for place in places))

    table = np.array([floors(side) for side in sides])
    reaches = table >= np.array([[side.targets[group] or np.inf] for side in sides])
    accepts = reaches.sum(axis=0) > 0
    table = np.where(reaches | ~accepts, table, 0.0)
    found: list[Stretch] = []
    for start, floor, best, accepted in zip(
        starts, table.max(axis=0), table.argmax(axis=0), accepts, strict=True
    ):
        reason = Reason.NONE if accepted else Reason.LOW_FLOOR
        if not accepted:
            # Each start is the least score of its stretch, on the user's scale.
            stored = view.sign * np.array([max(start, -np.finfo(float).max)])
            lowered = max(int(side.lowered_at(stored, np.array([group]))[0]) for side in sides)
            reason = Reason(lowered or reason)
        label = sides[best].label if floor or len(sides) == 1 else view.commonest
        if not lowest <= start < beyond:
            floor = 0.0
            reason = Reason.OUT_OF_RANGE
        answer = float(floor), reason.text, label
        if not found or answer != (found[-1].floor, found[-1].reason, found[-1].label):
            asides = (aside for side in sides if side.label == label for aside in side.aside)
            weak = (aside.segment for aside in asides if aside.group == group)
            found.append(Stretch(float(start) + 0.0, *answer, tuple(weak)))
    return found


def pieces(ranking: RankingView, place: int, sign: int) -> list[Piece]:
    """A score's term: exact where rows tie, as they do beyond the knots, and else a little low."""
    knots = ranking.knots[place]
    normal = ranking.normal[place]
    weight = ranking.weights[place]
    turned = np.sort(sign * knots)
    tied = np.append(turned[0], turned[1:][turned[1:] == turned[:-1]])
    starts = np.unique([-np.inf, *turned, *_above(tied)])
    ends = np.append(starts[1:], np.inf)
    with np.errstate(all="ignore"):
        first, last = (weight * np.interp(sign * x, knots, normal) for x in (starts, ends))
        flat = (ends == _above(starts)) | (starts < turned[0]) | (starts >= turned[-1])
        value = np.where(flat, first, first - DROP * abs(weight))
        rise = np.where(flat, 0.0, last - first)
        # Between knots this close our own slope overflows, and the row has no floor.
        broken = ~np.isfinite(rise) | (~flat & (ends - starts < 1e-306))
    columns = starts + 0.0, np.where(broken, -1e200, value), np.where(broken, 0.0, rise)
    return list(map(Piece, *(column.tolist() for column in columns)))


def _edges(view: StepView, side: Side, group: int) -> Floats:
    """The least score of each step. A step on the negated score ends at its edge."""
    ends = [end for zone in side.lowered if zone.group == group for end in (zone.start, zone.end)]
    edges = np.append(side.steps.edge[side.steps.of_group(group)], ends)
    edges = edges[np.isfinite(edges)]
    return edges if view.sign * side.direction > 0 else _above(-edges)


def _above(scores: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.nextafter(scores, np.inf)
