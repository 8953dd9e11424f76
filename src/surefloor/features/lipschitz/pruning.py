"""Dropping cones that never give the highest floor. Dropping any cone is valid."""

import numpy as np

from surefloor.data.arrays import Bools, Floats
from surefloor.data.kernels import in_threads
from surefloor.features.lipschitz.cones import Cones
from surefloor.features.lipschitz.forest import threads_for
from surefloor.features.lipschitz.scales import Scale
from surefloor.features.lipschitz.search import Blocks

# A certificate keeps the cones that matter from 1 / RANGE to RANGE times its constant.
RANGE = 4.0
_WIDEST = 256
# In many dimensions the search tries every pair; this caps pairs × features.
_MAX_WORK = 4 * 10**9


def prune(cones: Cones, scale: Scale, slope: float, n_jobs: int | None) -> tuple[Cones, Bools]:
    """The cones to keep, and which of those can give a floor at this slope."""
    # The widest cells stay in any case: they say how small the constant would have to be.
    cones = cones[_above_ground(cones, scale, slope / RANGE) | (cones.cell < _WIDEST)]
    cones = cones[_uncovered(cones, scale, slope * RANGE, n_jobs)].compacted()

    active = _above_ground(cones, scale, slope)
    active[active.copy()] = _uncovered(cones[active], scale, slope, n_jobs)
    return cones, active


def _above_ground(cones: Cones, scale: Scale, slope: float) -> Bools:
    return cones.heights(scale, slope) - slope * cones.cells.spread[cones.cell] > scale.ground


def _uncovered(cones: Cones, scale: Scale, slope: float, n_jobs: int | None) -> Bools:
    """Whether each cone's apex lies under no other cone.

    A cone that is dominated at this slope is also dominated at any smaller one.
    """
    most_rivals = max(_MAX_WORK // max(len(cones) * cones.cells.centres.shape[1], 1), _WIDEST)

    def of_class(some: Cones) -> Bools:
        apexes = np.column_stack([some.cells.centres[some.cell], some.cells.spread[some.cell]])
        return _survivors(apexes, some.heights(scale, slope), slope, most_rivals)

    classes = [some for _, some in cones.by_class()]
    found = in_threads(of_class, classes, threads_for(len(cones), n_jobs))
    return np.concatenate([np.empty(0, bool), *found])


def _survivors(apexes: Floats, heights: Floats, slope: float, most_rivals: int) -> Bools:
    """Test against the widest cones first, since they are few and dominate most of the others."""
    alive = np.ones(len(heights), bool)
    tried = 0
    left = np.flatnonzero(alive)
    while tried < min(len(left), most_rivals):
        tried = min(max(16 * tried, _WIDEST), most_rivals)
        rivals = left[:tried]
        tops, _ = Blocks.of(apexes[left]).highest(
            centres=apexes[rivals],
            lifts=np.zeros(len(rivals)),
            heights=heights[rivals],
            slope=slope,
            ground=heights[left],
        )
        alive[left] = tops <= heights[left]
        if tried >= len(left):
            break
        left = np.flatnonzero(alive)
    return alive
