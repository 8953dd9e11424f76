"""The least slope that the cells' bounds allow. Proof: docs/proofs/lipschitz.md."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from surefloor.data.arrays import Floats
from surefloor.data.kernels import in_threads
from surefloor.features.lipschitz.cones import ROUNDING, Cells, Cones
from surefloor.features.lipschitz.forest import threads_for
from surefloor.features.lipschitz.search import Blocks

# In many dimensions the search tries every pair; this caps pairs × features.
_MAX_WORK = 10**10
_MAX_CEILINGS = 2**23  # cells × classes
_FIRST_CELLS = 256
_MOST_ROUNDS = 30


@dataclass(frozen=True, order=True)
class Crossing:
    """A class's floor in one cell and its lower ceiling in another, and the slope between them."""

    slope: float = 0.0  # on the probability scale
    label: int = 0
    floor: float = 0.0
    ceiling: float = 1.0


def steepest_crossing(cones: Cones, n_jobs: int | None) -> Crossing:
    """Search the widest cells first: a steep slope found early rules out most other pairs."""
    most = min(
        len(cones.cells),
        math.isqrt(_MAX_WORK // cones.cells.centres.shape[1]),
        _MAX_CEILINGS // max(len(np.unique(cones.label)), 1),
    )

    steepest = Crossing()
    count = 0
    while count < most:
        count = min(max(16 * count, _FIRST_CELLS), most)
        cells = cones.cells[np.arange(count)]
        widest = cones[cones.cell < count]

        # A class's probability in a cell is at most what the other classes' bounds leave.
        unclaimed = np.full(count, 1 + ROUNDING) - np.bincount(widest.cell, widest.bound, count)

        # Each of two cells has its spread on an axis of its own, so that the squares add up.
        blocks = Blocks.of(np.column_stack([cells.centres, cells.spread]))
        steepen = partial(_steepen, steepest, cells, blocks, unclaimed)
        classes = [some for _, some in widest.by_class()]
        steepest = max([steepest, *in_threads(steepen, classes, threads_for(count, n_jobs))])
    return steepest


def _steepen(
    steepest: Crossing, cells: Cells, blocks: Blocks, unclaimed: Floats, cones: Cones
) -> Crossing:
    """Dinkelbach's iteration for one class: raise the slope until no cone crosses a ceiling."""
    label = int(cones.label[0])
    ceilings = unclaimed.copy()
    ceilings[cones.cell] += cones.bound

    # Only a floor above some ceiling can cross one.
    cones = cones[cones.bound > ceilings.min()]
    tops = cells[cones.cell]
    low = np.arange(len(cells))  # the cells whose ceiling may still be crossed
    points = blocks.points
    centres = np.column_stack([tops.centres, np.zeros(len(tops))])

    for _ in range(_MOST_ROUNDS if len(cones) else 0):
        heights, winner = blocks.highest(
            centres=centres,
            lifts=tops.spread,
            heights=cones.bound,
            slope=steepest.slope,
            ground=ceilings[low],
        )
        crossed = heights > ceilings[low]
        low = low[crossed]
        high = winner[crossed]

        # The slope that each crossing pair needs. The steepest is the next one to try.
        apart = tops[high].distances(cells.centres[low], cells.spread[low]) + cells.slack[low]
        slopes = (cones.bound[high] - ceilings[low]) / apart
        if slopes.max(initial=0) <= steepest.slope:
            break

        pair = slopes.argmax()
        floor = float(cones.bound[high[pair]])
        ceiling = float(ceilings[low[pair]])
        steepest = Crossing(slope=float(slopes[pair]), label=label, floor=floor, ceiling=ceiling)
        blocks = Blocks.of(points[low])
    return steepest
