"""One group's answers for every finite score, as stretches of the user's own scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surefloor.certificate import Reason
from surefloor.curves.view import Side, StepView
from surefloor.data.arrays import Floats
from surefloor.data.labels import Label


@dataclass(frozen=True)
class Stretch:
    """What holds from `start` up to, but not at, the next one's. The first starts at -inf."""

    start: float
    floor: float
    reason: str  # empty where rows are accepted
    label: Label | None  # that a risk score predicts


def stretches(
    view: StepView, sides: Sequence[Side], group: int, limits: tuple[float, float], margin: float
) -> list[Stretch]:
    """Of several sides, the first with the highest floor speaks."""
    edges = np.unique(np.concatenate([_edges(view, side, group) for side in sides]))
    lowest, beyond = limits[0] + margin, _above(np.array(limits[1] - margin))
    starts = np.unique([-np.inf, *(edges - margin), *(edges + margin), lowest, beyond])
    starts = starts[starts < np.inf]

    def floors(side: Side) -> Floats:
        """Within the margin of an edge, the lower of the floors on its two sides."""
        from_edges = side.floor(view.sign * np.append(-np.finfo(float).max, edges), group)
        places = (np.searchsorted(edges + shift, starts, "right") for shift in (-margin, margin))
        return np.minimum(*(from_edges[place] for place in places))

    table = np.array([floors(side) for side in sides])
    found: list[Stretch] = []
    for start, floor, best in zip(starts, table.max(axis=0), table.argmax(axis=0), strict=True):
        side = sides[best]
        reason = Reason.NONE if floor >= (side.targets[group] or np.inf) else Reason.LOW_FLOOR
        if not lowest <= start < beyond:
            reason = Reason.OUT_OF_RANGE
        label = side.label if floor or len(sides) == 1 else view.commonest
        answer = float(floor), reason.text, label
        if not found or answer != (found[-1].floor, found[-1].reason, found[-1].label):
            found.append(Stretch(float(start) + 0.0, *answer))
    return found


def _edges(view: StepView, side: Side, group: int) -> Floats:
    """The least score of each step. A step on the negated score ends at its edge."""
    edges = side.steps.edge[side.steps.of_group(group)]
    return edges if view.sign * side.direction > 0 else _above(-edges)


def _above(scores: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.nextafter(scores, np.inf)
