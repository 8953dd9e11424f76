"""A greedy search for segments that fall short of a target.

It proves nothing and may be tuned freely: a segment set aside in error only costs its rows.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.scores.segments.candidates import ColumnConditions, candidates, is_id, totals
from surefloor.scores.segments.conditions import Segment
from surefloor.scores.segments.context import Context

MAX_ROWS = 2**17  # a search of more rows takes an even sample of them
MAX_FOUND = 50  # by one search
_IN_PAIRS = 32  # conditions of each column
_CHARGE = 2  # times the square root of the number of conditions
_WIDTH = 30  # a segment with 1 / _WIDTH of the rows pays double, since it costs more if wrong
_MIN_MISSES = 2


def weak_segments(context: Context, hit: Bools, target: float) -> list[Segment]:
    """Take the segment with the lowest charged p-value, remove its rows, and look again."""
    if hit.all():
        return []
    sample = slice(None, None, math.ceil(len(hit) / MAX_ROWS))
    columns, missed = [column[sample] for column in context], ~hit[sample]
    alone = [one for column in columns if not is_id(column) for one in candidates(column)]
    leading = [one.first(_IN_PAIRS) for one in alone]
    pairs = [(a, b) for a, b in combinations(leading, 2) if a.column != b.column]
    families: list[tuple[tuple[ColumnConditions, ...], int]] = [((one,), 1) for one in alone]
    families += [(pair, len(pairs)) for pair in pairs]

    found: list[Segment] = []
    left = np.ones(len(missed), dtype=bool)
    while len(found) < MAX_FOUND:
        # Counting every candidate is the slow part, so one count serves many choices.
        gone, wrong = np.flatnonzero(~left), np.flatnonzero(left & missed)
        suspects = [s for family in families for s in _suspects(*family, gone, wrong, target)]
        if not suspects:
            break
        suspects = sorted(suspects, key=lambda suspect: suspect[0])[: 2 * MAX_FOUND]
        _, charges, families_of, places = zip(*suspects, strict=True)
        members = list(map(_members, families_of, places))
        while len(found) < MAX_FOUND:
            rows, misses = np.array(
                [(left[m].sum(), (left[m] & missed[m]).sum()) for m in members]
            ).T
            charged = _log_p(rows, misses, target, len(left)) + charges
            if charged[best := int(charged.argmin())] >= 0:
                break
            chosen = zip(families_of[best], places[best], strict=True)
            found.append(Segment(tuple(column.condition(place) for column, place in chosen)))
            left[members[best]] = False
    return found


def _suspects(
    columns: tuple[ColumnConditions, ...], peers: int, gone: Ints, wrong: Ints, target: float
) -> Iterator[tuple[float, float, tuple[ColumnConditions, ...], tuple[int, ...]]]:
    """The family's best: each one's charged log p-value, its charge, and where to find it."""
    charge = math.log(_CHARGE * math.sqrt(math.prod(map(len, columns))) * peers)
    rows, misses = totals(columns) - totals(columns, gone), totals(columns, wrong)
    # A count of misses at or below its mean has a p-value of a half or more.
    short = np.nonzero((misses > rows * (1 - target)) & (misses >= _MIN_MISSES))
    charged = _log_p(rows[short], misses[short], target, len(columns[0].cells)) + charge
    for at in np.argsort(charged, kind="stable")[: MAX_FOUND if len(columns) == 1 else 2]:
        if charged[at] < 0:
            yield charged[at], charge, columns, tuple(int(axis[at]) for axis in short)


def _members(columns: tuple[ColumnConditions, ...], places: tuple[int, ...]) -> Ints:
    return np.flatnonzero(np.logical_and.reduce(list(map(ColumnConditions.mask, columns, places))))


def _log_p(rows: Floats, misses: Floats, target: float, every: int) -> Floats:
    """Of so many misses or more, at an accuracy of `target`, charged for its share of the rows."""
    from scipy.special import betainc, rel_entr

    p = betainc(np.maximum(misses, 1), rows - misses + 1, 1 - target)
    # Where p underflows, Chernoff's bound still tells the worse of two segments.
    exponent = rel_entr(misses, rows * (1 - target)) + rel_entr(rows - misses, rows * target)
    log_p = np.where(p > 1e-300, np.log(np.maximum(p, 1e-300)), -exponent)
    return log_p * (misses >= _MIN_MISSES) + np.log1p(_WIDTH * rows / every)
