"""The multiscale band: a floor from every window of bins. Proof: docs/proofs/band.md."""

import math
from functools import lru_cache

import numpy as np

from surefloor.bounds.binomial import lower
from surefloor.bounds.budget import share_by_scale
from surefloor.data.arrays import Floats, Ints

_GROWTH = 1.5
_SLIDES = 4  # a window slides by this part of its size
_SMALLEST = 4


def windows(rows_below: Ints) -> tuple[Ints, Ints]:
    """Distinct runs of bins [start, stop), chosen from the running count of rows alone."""
    tops, sizes = _by_rows(int(rows_below[-1]))
    stops = np.searchsorted(rows_below, tops)
    bottoms = rows_below[stops] - sizes
    starts = np.searchsorted(rows_below, bottoms, "right") - 1
    stops, starts = np.divmod(np.unique(stops * len(rows_below) + starts), len(rows_below))
    return starts, stops


@lru_cache(maxsize=64)  # both directions, and groups of one size, share them
def _by_rows(total: int) -> tuple[Ints, Ints]:
    """Each window's top rank and size, before they are widened to whole bins."""
    scales = int(math.log(max(total / _SMALLEST, 1), _GROWTH)) + 1
    sizes = [math.ceil(total / _GROWTH**scale) for scale in range(scales)]
    tops = [_tops(size, total) for size in sizes]
    return np.concatenate(tops), np.repeat(sizes, [len(top) for top in tops])


def _tops(size: int, total: int) -> Ints:
    # Small windows serve the ends: the lowest scores have few rows below them, and a rare label
    # may fill only the highest. In between they seldom beat large ones, yet cost budget and time.
    reach = max(size, size**2 // 4)
    stride = max(1, size // _SLIDES)
    if 2 * reach >= total:
        return np.arange(total, size - 1, -stride)
    near_bottom = np.arange(reach, size - 1, -stride)
    return np.append(near_bottom, near_bottom + total - reach)


def band(rows_below: Ints, hits_below: Ints, delta: float) -> tuple[Ints, Ints, Floats]:
    """The windows, and bounds on their mean hit probabilities that all hold with 1 - delta."""
    starts, stops = windows(rows_below)
    rows = rows_below[stops] - rows_below[starts]
    hits = hits_below[stops] - hits_below[starts]
    return starts, stops, lower(hits, rows, share_by_scale(rows, delta, _GROWTH))
