"""Accepted rows in each named column, alone and in pairs. Proof: docs/proofs/audit.md."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate, combinations
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from surefloor.bounds.binomial import MAX_ALPHA, lower
from surefloor.certificate.sampling import tilt_down
from surefloor.checks.tally import Entries
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.labels import FEWEST_TO_NAME
from surefloor.scores.segments.candidates import (
    ColumnConditions,
    WordConditions,
    crossed,
    totals_of,
)
from surefloor.scores.segments.conditions import Condition, Segment

if TYPE_CHECKING:
    import polars as pl

# Shares of the named columns' budget.
ALONE = 0.5
PAIRS = 0.25
REST = 0.25

_MOST_PAIRS = 2**18  # in all, unless that leaves a column under _IN_PAIRS conditions
_IN_PAIRS = 30  # enough for every range that is open at one end
_MOST_LISTED = 200  # short segments that are told apart from those they overlap
_ROUNDING = 1e-9  # of a mean floor

VERDICTS = ("short", "proven", "unknown")

Way = ColumnConditions | WordConditions  # of dividing rows by one column


class _Conditions:
    """Each is put in words only when it is asked for, since a column may have 100,000 values."""

    def __init__(self, ways: Sequence[Way]) -> None:
        self.offsets = [0, *accumulate(map(len, ways))]
        self._makers = [way.condition for way in ways]

    def __getitem__(self, place: int) -> Condition:
        way = bisect_right(self.offsets, place) - 1
        return self._makers[way](int(place) - self.offsets[way])

    def __reduce__(self) -> tuple[Any, ...]:
        # The makers know rare values too, which a pickle must not hold.
        return tuple, ([self[place] for place in range(self.offsets[-1])],)


@dataclass(frozen=True, eq=False)
class Segments:
    """Counts for each segment that holds rows. No label chooses a segment or its share."""

    conditions: _Conditions | tuple[Condition, ...]
    of_quantity: Bools  # which conditions are single values of what may be an amount
    places: Ints  # (segment, 2) among the conditions; the second is -1 for a single condition
    shares: Floats  # of the budget
    accepted_share: Floats
    accepted: Floats
    right: Floats
    expected: Floats  # the mean floor, as the rows were sampled
    target: Floats  # the mean, where classes have their own

    def segment(self, place: int) -> Segment:
        return Segment(tuple(self.conditions[at] for at in self.places[place] if at >= 0))

    def short(self, alpha: float) -> dict[int, float]:
        """The upper bound of each segment where it is below the mean floor, the clearest first."""
        floor = np.clip(self.expected - _ROUNDING, 0, 1)
        level = np.minimum(alpha * self.shares, MAX_ALPHA)
        below = np.flatnonzero(self.right < self.accepted * floor)
        evidence = _evidence(self.right[below], self.accepted[below], floor[below], level[below])
        # The bound is slow, so skip those that cannot fail.
        possible = evidence + np.log1p(self.accepted[below]) > 0
        at = below[possible][np.argsort(-evidence[possible], kind="stable")]
        upper = 1 - lower((self.accepted - self.right)[at], self.accepted[at], level[at])
        failed = upper < floor[at]
        return dict(zip(at[failed].tolist(), upper[failed].tolist(), strict=True))


def _evidence(right: Floats, rows: Floats, rate: Floats, level: Floats) -> Floats:
    """Chernoff's exponent less the level's. A binomial tail exceeds exp(-exponent) / (n + 1)."""
    from scipy.special import rel_entr

    return rel_entr(rows - right, rows * (1 - rate)) + rel_entr(right, rows * rate) + np.log(level)


@dataclass(frozen=True)
class _Family:
    """The conditions of one column, or the pairs of two columns' conditions."""

    ways: tuple[Way, ...]
    offsets: tuple[int, ...]  # of each column's first condition, among all
    share: float

    def index(self, places: Ints) -> tuple[Ints, ...]:
        """Where some of its segments are in a table of its totals."""
        return tuple(places[..., axis] - offset for axis, offset in enumerate(self.offsets))

    def mask(self, places: Ints) -> Bools:
        parts = zip(self.ways, self.index(places), strict=True)
        return np.logical_and.reduce([way.mask(int(place)) for way, place in parts])

    def summing(self, entries: Ints) -> Callable[[Floats], Floats]:
        """A function from a number for each of these entries to a table of its totals."""
        first = self.ways[0]
        if isinstance(first, WordConditions):
            return partial(replace(first, texts=first.texts[entries]).totals, slice(None))
        columns = cast("Sequence[ColumnConditions]", self.ways)
        return partial(totals_of, columns, crossed(columns, entries))


@dataclass(frozen=True, eq=False)
class Search:
    """The segments to check, with the rows that they are counted on."""

    entries: Entries
    taken: Bools  # the accepted entries or, with no target, those with a floor
    ways: list[Way]
    families: list[_Family]

    @classmethod
    def of(
        cls, entries: Entries, taken: Bools, columns: Sequence[Sequence[Way]]
    ) -> "Search | None":
        """`columns` has, for each column, its ways of dividing the entries."""
        columns = [column for column in columns if column]
        if not columns:
            return None
        ways = [way for column in columns for way in column]
        shares = [ALONE / len(columns) / len(column) for column in columns for _ in column]
        offsets = _Conditions(ways).offsets
        families = [_Family((way,), (offsets[at],), shares[at]) for at, way in enumerate(ways)]

        pairing = {
            at: way
            for at, way in enumerate(ways)
            if isinstance(way, ColumnConditions) and not way.of_quantity
        }
        pairs = [(a, b) for a, b in combinations(pairing, 2) if ways[a].column != ways[b].column]
        most = max(_IN_PAIRS, math.isqrt(_MOST_PAIRS // max(len(pairs), 1)))
        leading = {
            at: way.first(_IN_PAIRS if way.has_ranges else most) for at, way in pairing.items()
        }
        for a, b in pairs:
            both = (leading[a], leading[b])
            families.append(_Family(both, (offsets[a], offsets[b]), PAIRS / len(pairs)))
        return cls(entries, taken, ways, families)

    def counted(self) -> Segments:
        table = np.concatenate(self._tables, axis=1)
        quantities = [isinstance(way, ColumnConditions) and way.of_quantity for way in self.ways]
        of_quantity = np.repeat(quantities, list(map(len, self.ways)))
        places = table[:2].T.astype(np.int64)
        return Segments(_Conditions(self.ways), of_quantity, places, *table[2:])

    @cached_property
    def _tables(self) -> list[Floats]:
        """For each family, the fields of `Segments` after the first, with a column a segment."""
        entries = self.entries
        taken = np.flatnonzero(self.taken)
        left = np.flatnonzero(~self.taken)
        wrong = np.flatnonzero(self.taken & (entries.right < entries.rows))
        errors = entries.rows[wrong] - entries.right[wrong]
        weighted = not np.array_equal(entries.weight, entries.rows)
        rows_taken = entries.rows[taken]
        rows_left = entries.rows[left]
        expected = entries.expected[taken]
        targets = entries.target[taken] / rows_taken
        one_target = np.allclose(targets, targets[:1], rtol=_ROUNDING)

        tables = []
        for family in self.families:
            sum_taken = family.summing(taken)
            sum_left = family.summing(left)
            accepted = sum_taken(rows_taken)
            rows = accepted + sum_left(rows_left)
            held = np.nonzero(rows >= FEWEST_TO_NAME)
            accepted = accepted[held]
            size = np.maximum(accepted, 1)

            share = accepted / rows[held]
            if weighted:
                weight = sum_taken(entries.weight[taken])[held]
                share = weight / (weight + sum_left(entries.weight[left])[held])
            target = targets.max(initial=0)
            if not one_target:
                target = sum_taken(entries.target[taken])[held] / size
            places = [offset + axis for offset, axis in zip(family.offsets, held, strict=True)]
            fields = [
                places[0],
                places[1] if len(places) > 1 else -1,
                family.share / max(int(np.count_nonzero(accepted)), 1),
                share,
                accepted,
                accepted - family.summing(wrong)(errors)[held],
                sum_taken(expected)[held] / size,
                target,
            ]
            tables.append(np.array(np.broadcast_arrays(*fields), dtype=np.float64))
        return tables

    def once_each(self, segments: Segments, short: Sequence[int]) -> list[int]:
        """The short segments, without those that clearer ones explain.

        A segment's excess is its errors beyond what its floors allow. It is listed only if most of
        that lies in rows that no earlier segment holds.
        """
        waiting = np.array(short, np.int64)
        ends = np.cumsum([table.shape[1] for table in self._tables])
        excess = segments.accepted * segments.expected - segments.right
        explained = np.zeros(len(excess))
        each_entry = self.entries.expected - self.entries.right
        free = self.taken.copy()

        listed: list[int] = []
        while len(waiting) and len(listed) < _MOST_LISTED:
            owners = np.searchsorted(ends, waiting, "right")
            listed.append(int(waiting[0]))
            inside = free & self.families[owners[0]].mask(segments.places[waiting[0]])
            free &= ~inside
            removed = np.flatnonzero(inside)
            for owner in np.unique(owners):
                family = self.families[owner]
                members = waiting[owners == owner]
                table = family.summing(removed)(each_entry[removed])
                explained[members] += table[family.index(segments.places[members])]
            waiting = waiting[1:]
            waiting = waiting[explained[waiting] < excess[waiting] / 2]
        return listed


@dataclass(frozen=True, eq=False)
class SegmentVerdicts:
    """Makes the table only when it is asked for, since it can have 200,000 rows."""

    counts: Segments | None = None
    short: dict[int, float] = field(default_factory=dict)  # upper bounds, the clearest first
    listed: Sequence[int] = ()  # the short segments that no clearer one explains
    proving: float = 0.0  # the alpha of the lower bounds; 0 where the rows prove nothing
    odds: float = 1.0  # the most that sampling by label may have raised the odds of being right

    @classmethod
    def of(cls, search: Search, failing: float, proving: float, odds: float) -> "SegmentVerdicts":
        counts = search.counted()
        short = counts.short(failing)
        return cls(counts, short, search.once_each(counts, list(short)), proving, odds)

    def every(self) -> "pl.DataFrame":
        """The short segments, and then all the others."""
        if self.counts is None:
            return self._table([])
        return self._table(np.append(list(self.short), np.flatnonzero(self._not_short)))

    def main(self, most: int | None = None) -> "pl.DataFrame":
        """Each short segment once, then single conditions that do not overlap, weakest first."""
        counts = self.counts
        if counts is None:
            return self._table([])
        plain = (counts.places[:, 1] < 0) & ~counts.of_quantity[counts.places[:, 0]]
        single = np.flatnonzero(self._not_short & plain & (counts.accepted > 0))
        # A few wrong rows alone should not put a segment first.
        cautious = (counts.right[single] + 10) / (counts.accepted[single] + 10)

        shown = list(self.listed)
        alone = [counts.segment(at).conditions for at in shown]
        ranges = [parts[0] for parts in alone if len(parts) == 1 and parts[0].is_range]
        for at in single[np.argsort(cautious, kind="stable")].tolist():
            if most is not None and len(shown) >= most:
                break
            condition = counts.conditions[counts.places[at, 0]]
            if condition.is_range:
                if any(_overlap(condition, earlier) for earlier in ranges):
                    continue
                ranges.append(condition)
            shown.append(at)
        return self._table(shown[:most])

    def tally(self) -> dict[str, int]:
        """How many segments with accepted rows have each verdict."""
        counts = self.counts
        assert counts is not None
        at = np.flatnonzero(self._not_short & (counts.right > counts.accepted * counts.target))
        # The bound is slow, so skip those that cannot pass.
        level = np.maximum(self.proving * counts.shares[at], 1e-300)
        evidence = _evidence(counts.right[at], counts.accepted[at], counts.target[at], level)
        at = at[evidence + np.log1p(counts.accepted[at]) > 0]
        proven = int(np.count_nonzero(self._at_least(at) >= counts.target[at]))
        unknown = int(np.count_nonzero(counts.accepted)) - len(self.short) - proven
        return dict(zip(VERDICTS, (len(self.short), proven, unknown), strict=True))

    @cached_property
    def _not_short(self) -> Bools:
        assert self.counts is not None
        fine = np.ones(len(self.counts.places), bool)
        fine[list(self.short)] = False
        return fine

    def _at_least(self, at: Ints) -> Floats:
        counts = self.counts
        if counts is None or not self.proving:
            return np.zeros(len(at))
        bound = lower(counts.right[at], counts.accepted[at], self.proving * counts.shares[at])
        return tilt_down(bound, 1 / self.odds)

    def _table(self, segments: Sequence[int] | Ints) -> "pl.DataFrame":
        import polars as pl

        schema = {
            "segment": pl.String,
            "accepted_share": pl.Float64,
            "accepted": pl.Int64,
            "right": pl.Float64,
            "at_least": pl.Float64,
            "verdict": pl.String,
        }
        counts = self.counts
        if counts is None:
            return pl.DataFrame(schema=schema)
        at = np.asarray(segments, np.int64)
        accepted = counts.accepted[at]
        at_least = self._at_least(at)
        proven = (accepted > 0) & (at_least >= counts.target[at])
        verdicts = np.select([~self._not_short[at], proven], [0, 1], 2)

        named, places = np.unique(counts.places[at], return_inverse=True)
        words = [None if place < 0 else str(counts.conditions[place]) for place in named.tolist()]
        first, second = map(pl.Series(words, dtype=pl.String).gather, places.reshape(-1, 2).T)
        accuracy = counts.right[at] / np.where(accepted, accepted, np.nan)
        columns = {
            "segment": first + (" and " + second).fill_null(""),
            "accepted_share": np.clip(counts.accepted_share[at], 0, 1),
            "accepted": accepted.astype(np.int64),
            "right": pl.Series(accuracy).fill_nan(None),
            "at_least": at_least,
            "verdict": pl.Series(VERDICTS).gather(verdicts),
        }
        return pl.DataFrame(columns, schema)


def _overlap(first: Condition, second: Condition) -> bool:
    return first.column == second.column and first.low < second.high and second.low < first.high
