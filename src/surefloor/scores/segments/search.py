"""A greedy search for segments that fall short of a target.

It proves nothing and may be tuned freely: a segment set aside in error only costs its rows.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.labels import FEWEST_TO_NAME
from surefloor.scores.segments.candidates import (
    ColumnConditions,
    WordConditions,
    candidates,
    totals,
    word_conditions,
)
from surefloor.scores.segments.conditions import Segment
from surefloor.scores.segments.context import PREDICTION, Context
from surefloor.scores.segments.ids import looks_like_ids

MAX_ROWS = 2**17  # a search of more rows takes an even sample of them
MAX_FOUND = 50  # by one search
SIGNIFICANT = 0.05  # the chance that a fit calls any segment weak, when none is
_IN_PAIRS = 32  # conditions of each column
_CHARGE = 2  # times the square root of the number of conditions
_WIDTH = 30  # a segment with 1 / _WIDTH of the rows pays double, since it costs more if wrong
_MIN_MISSES = 2
# One value of a quantity makes sense only if the rows leave no doubt that it acts as a code.
_BEYOND_DOUBT = 1e-4


@dataclass(frozen=True)
class _Family:
    """All the conditions on one column, or all the pairs from two."""

    columns: tuple[ColumnConditions | WordConditions, ...]  # words stand alone
    peers: int = 1  # the number of such families, for a pair

    @property
    def size(self) -> int:
        return math.prod(len(column) for column in self.columns)

    @property
    def charge(self) -> float:
        """What is added to the log of a p-value, for having tried so many."""
        first = self.columns[0]
        if isinstance(first, ColumnConditions) and first.of_quantity:
            return math.log(self.size / _BEYOND_DOUBT)
        return math.log(_CHARGE * math.sqrt(self.size) * self.peers)

    @cached_property
    def fewest(self) -> int:
        """The rows that a segment needs here. A value may have had its five in other groups."""
        first = self.columns[0]
        is_value = isinstance(first, ColumnConditions) and not first.condition(0).is_range
        return 1 if is_value and len(self.columns) == 1 else FEWEST_TO_NAME

    def totals(self, rows: Ints | slice) -> Floats:
        if isinstance(self.columns[0], WordConditions):
            return self.columns[0].totals(rows)
        return totals(self.columns, rows)  # type: ignore[arg-type]

    @cached_property
    def rows(self) -> Floats:
        return self.totals(slice(None))


class _Suspect(NamedTuple):
    charged: float  # the log of its p-value, with its family's charge
    family: _Family
    places: tuple[int, ...]  # of its conditions, in each of the family's columns

    def members(self) -> Ints:
        pairs = zip(self.family.columns, self.places, strict=True)
        return np.flatnonzero(np.logical_and.reduce([column.mask(at) for column, at in pairs]))

    def segment(self) -> Segment:
        pairs = zip(self.family.columns, self.places, strict=True)
        return Segment(tuple(column.condition(at) for column, at in pairs))


def weak_segments(context: Context, hit: Bools, target: float) -> list[Segment]:
    """Take the segment with the lowest charged p-value, remove its rows, and look again."""
    if hit.all():
        return []
    sample = _even_sample(len(hit))
    missed = ~hit[sample]
    families = _families(tuple(column[sample] for column in context))

    found: list[Segment] = []
    left = np.ones(len(missed), dtype=bool)
    while len(found) < MAX_FOUND:
        # Counting every candidate is the slow part, so one count serves many choices.
        gone = np.flatnonzero(~left)
        wrong = np.flatnonzero(left & missed)
        suspects = [
            suspect
            for family in families
            for suspect in _suspects(family, gone, wrong, target, len(left))
        ]
        if not suspects:
            break
        suspects = sorted(suspects, key=lambda suspect: suspect.charged)[: 2 * MAX_FOUND]
        members = [suspect.members() for suspect in suspects]
        charges = np.array([suspect.family.charge for suspect in suspects])
        fewest = np.array([suspect.family.fewest for suspect in suspects])
        while len(found) < MAX_FOUND:
            rows = np.array([left[inside].sum() for inside in members])
            misses = np.array([(left[inside] & missed[inside]).sum() for inside in members])
            charged = _charged_for_width(rows, misses, target, len(left)) + charges
            charged[rows < fewest] = 0
            best = int(charged.argmin())
            if charged[best] >= 0:
                break
            found.append(suspects[best].segment())
            left[members[best]] = False
    return found


def significant(
    segments: Sequence[Segment], context: Context, hit: Bools, target: float, level: float
) -> list[bool]:
    """Which segments fall short by more than chance would give the worst of all candidates.

    Single conditions share half of the level, and pairs the other half. A segment gets no credit
    for the rows of a clearer one, or any part of a weak segment would seem weak itself.
    """
    if not segments:
        return []
    families = _families(tuple(column[_even_sample(len(hit))] for column in context))
    tried = np.ones(3)  # by the number of conditions
    for family in families:
        tried[len(family.columns)] += family.size
    charges = np.log([2 * tried[len(segment.conditions)] / level for segment in segments])
    members = [np.flatnonzero(segment.mask(context)) for segment in segments]

    verdicts = np.zeros(len(segments), dtype=bool)
    left = np.ones(len(hit), dtype=bool)
    while True:
        rows = np.array([left[inside].sum() for inside in members])
        misses = np.array([(left[inside] & ~hit[inside]).sum() for inside in members])
        charged = _log_p(rows, misses, target) + charges
        charged[rows < FEWEST_TO_NAME] = 0
        best = int(charged.argmin())
        if charged[best] >= 0:
            return verdicts.tolist()
        verdicts[best] = True
        left[members[best]] = False


def _even_sample(rows: int) -> slice:
    return slice(None, None, math.ceil(rows / MAX_ROWS))


def _families(context: Context) -> list[_Family]:
    columns = [
        column for column in context if column.name == PREDICTION or not looks_like_ids(column)
    ]
    alone = [found for column in columns for found in candidates(column, fewest=FEWEST_TO_NAME)]
    words = filter(None, map(word_conditions, columns))
    leading = [found.first(_IN_PAIRS) for found in alone if not found.of_quantity]
    pairs = [pair for pair in combinations(leading, 2) if pair[0].column != pair[1].column]
    return [
        *(_Family((found,)) for found in alone),
        *(_Family((found,)) for found in words),
        *(_Family(pair, peers=len(pairs)) for pair in pairs),
    ]


def _suspects(
    family: _Family, gone: Ints, wrong: Ints, target: float, every: int
) -> Iterator[_Suspect]:
    """The family's best, among the rows that are not `gone`."""
    rows = family.rows - family.totals(gone)
    misses = family.totals(wrong)
    # A count of misses at or below its mean has a p-value of a half or more.
    short = np.nonzero(
        (misses > rows * (1 - target)) & (misses >= _MIN_MISSES) & (rows >= family.fewest)
    )
    charged = _charged_for_width(rows[short], misses[short], target, every) + family.charge
    most = MAX_FOUND if len(family.columns) == 1 else 2
    for at in np.argsort(charged, kind="stable")[:most]:
        if charged[at] < 0:
            yield _Suspect(charged[at], family, tuple(int(axis[at]) for axis in short))


def _charged_for_width(rows: Floats, misses: Floats, target: float, every: int) -> Floats:
    return _log_p(rows, misses, target) + np.log1p(_WIDTH * rows / every)


def _log_p(rows: Floats, misses: Floats, target: float) -> Floats:
    """Of so many misses or more, at an accuracy of `target`. It is 0 for too few misses."""
    from scipy.special import betainc, rel_entr

    p = betainc(np.maximum(misses, 1), rows - misses + 1, 1 - target)
    # Where p underflows, Chernoff's bound still tells the worse of two segments.
    exponent = rel_entr(misses, rows * (1 - target)) + rel_entr(rows - misses, rows * target)
    log_p = np.where(p > 1e-300, np.log(np.maximum(p, 1e-300)), -exponent)
    return np.where(misses >= _MIN_MISSES, log_p, 0.0)
