"""Lowering the floors of a weak top to those of one peak. Proof: docs/proofs/guard.md."""

from dataclasses import replace

import numpy as np

from surefloor.certificate import Reason
from surefloor.certificate.sampling import KeepRates
from surefloor.data.batches import joined, take
from surefloor.scores.evidence.bins import Bins
from surefloor.scores.evidence.curves import Curves, Lowered
from surefloor.scores.evidence.steps import Steps
from surefloor.scores.guard.diagnosis import WeakTop


def with_tops_capped(
    curves: Curves,
    direction: int,
    tops: dict[int, WeakTop],
    bins: dict[int, Bins],
    *,
    targets: list[float | None],
    keeping: list[KeepRates],
    delta: float,
    seed: int,
) -> Curves:
    """Give each weak group no higher floors than the rows that scored *better* support.

    The bins, targets and rates are those of this direction. `delta` is one group's.
    """
    caps = [_no_cap(group) for group in range(len(curves.groups))]
    zones = []
    for group, top in tops.items():
        target = targets[group]
        negated = [bins[group].negated()]
        cap = Steps.certify(negated, delta, [target], [keeping[group]], anchored=True, seed=seed)
        caps[group] = replace(cap, group=cap.group + group)
        start = _first_lost(curves.steps(direction), caps[group], group, target)
        zones.append(Lowered(Reason.WEAK_TOP, group, direction, start, np.inf, top.rows, top.hits))
    curves = replace(curves, lowered=(*curves.lowered, *zones))
    if direction > 0:
        return replace(curves, up_cap=joined(caps))
    return replace(curves, down_cap=joined(caps))


def without_ceilings(curves: Curves, groups: list[int]) -> Curves:
    """A ceiling comes from the rows that scored better, so a weak top would make it too low."""
    return replace(curves, down=take(curves.down, ~np.isin(curves.down.group, groups)))


def without_support_of_tops(
    curves: Curves,
    direction: int,
    tops: dict[int, WeakTop],
    bins: dict[int, Bins],
    *,
    targets: list[float | None],
    keeping: list[KeepRates],
    delta: float,
    seed: int,
) -> Curves:
    """A weak top is also false evidence for a risk score's other label, at every lower score.

    The bins and rates are those of `direction`, and the targets those of the other label.
    """
    steps = curves.steps(-direction)
    for group, top in tops.items():
        # The weak rows may reach further down than the range that showed them.
        below = np.cumsum(bins[group].rows) <= bins[group].rows.sum() - 2 * top.rows
        rest = Steps.none()
        if below.any():
            mirrored = [take(bins[group], below).mirrored()]
            rates = [keeping[group].mirrored()]
            rest = Steps.certify(mirrored, delta, [targets[group]], rates, seed=seed)
        steps = steps.lesser(replace(rest, group=rest.group + group), group)
    return curves.with_steps(-direction, steps)


def _no_cap(group: int) -> Steps:
    lowest = np.array([np.finfo(float).min])
    single = np.ones(1, np.int64)
    return Steps(
        group=group * single,
        edge=lowest,
        floor=np.ones(1),
        reached=0 * single,
        start=lowest,
        rows=single,
        hits=single,
    )


def _first_lost(steps: Steps, cap: Steps, group: int, target: float | None) -> float:
    """The lowest score that reached the target before the cap, and no longer does."""
    first = None if target is None else steps.first_reaching(group, target)
    if target is None or first is None:
        return np.inf
    last = cap.first_reaching(group, target)
    above = -np.inf if last is None else np.nextafter(-cap.edge[last], np.inf)
    return float(max(steps.edge[first], above))
