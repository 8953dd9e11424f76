"""The conditions worth trying on some rows, and their counts. Nothing here sees a label."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.labels import spelling
from surefloor.scores.segments.conditions import Condition
from surefloor.scores.segments.context import PREDICTION, SECONDS_A_DAY, Column, Kind

# Ranges end near these quantiles. The tails are finer, since that is where models fail.
_QUANTILES = np.array([1, 2.5, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 97.5, 99]) / 100
_NEAR = 0.01  # a share of the rows: how far an end may move to be a round number


@dataclass(frozen=True)
class ColumnConditions:
    """Conditions on one column. Condition i holds where `starts[i] <= cells < stops[i]`."""

    column: str
    cells: Ints  # one for each row, from 0 to size - 1
    size: int
    starts: Ints
    stops: Ints
    condition: Callable[[int], Condition]

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def has_ranges(self) -> bool:
        return bool((self.stops > self.starts + 1).any())

    def first(self, count: int) -> "ColumnConditions":
        """The leading conditions: the commonest values, or the ranges that are open at one end."""
        starts, stops = self.starts[:count], self.stops[:count]
        last = min(self.size - 1, int(stops.max()))
        cells = np.minimum(self.cells, last)
        return ColumnConditions(self.column, cells, last + 1, starts, stops, self.condition)

    def mask(self, place: int) -> Bools:
        return (self.cells >= self.starts[place]) & (self.cells < self.stops[place])


def totals(
    columns: Sequence[ColumnConditions],
    rows: Ints | Bools | slice = slice(None),
    weights: Any = None,
) -> Floats:
    """The count, or weight, of these rows in each condition or pair: one axis for each column."""
    return totals_of(columns, crossed(columns, rows), None if weights is None else weights[rows])


def crossed(columns: Sequence[ColumnConditions], rows: Ints | Bools | slice = slice(None)) -> Ints:
    """Each row's cell in the table of these columns."""
    cells = columns[0].cells[rows]
    for column in columns[1:]:
        cells = cells * column.size + column.cells[rows]
    return cells


def totals_of(columns: Sequence[ColumnConditions], cells: Ints, weights: Any = None) -> Floats:
    sizes = [column.size for column in columns]
    table: Any = np.bincount(cells, weights, math.prod(sizes)).reshape(sizes)
    for column in columns:  # each round sums the first axis, and moves it to the end
        if not column.has_ranges:
            table = table[column.starts].T
            continue
        below = np.zeros((len(table) + 1, *table.shape[1:]))
        np.cumsum(table, axis=0, out=below[1:])
        table = (below[column.stops] - below[column.starts]).T
    return table.astype(np.float64, copy=False)


def candidates(column: Column) -> list[ColumnConditions]:
    """The column's values (text, whole numbers, the gap), and ranges of its numbers and dates."""
    number = column.kinds == Kind.NUMBER
    whole = bool((column.numbers[number] % 1 == 0).all()) or column.name == PREDICTION
    found = [_values(column, (column.kinds <= Kind.TEXT) | (number & whole))]
    if column.name != PREDICTION:
        found += [_ranges(column, Kind.NUMBER, whole), _ranges(column, Kind.DATE, True)]
    return [one for one in found if one is not None]


def is_id(column: Column) -> bool:
    """Whether the column holds text or whole numbers that all but never repeat."""
    own = column[column.kinds != Kind.MISSING]
    if not len(own) or (own.kinds == Kind.DATE).any() or (own.numbers % 1).any():
        return False
    return len(np.unique(_plain_keys(own))) >= 0.99 * len(own)


def numbered(column: Column) -> tuple[Ints, Ints]:
    """A number for each row's value, the commonest first, and one row that holds each value."""
    if (column.kinds == Kind.TEXT).all():  # nothing needs sorting
        counts = np.bincount(codes := column.text_ranks(column.words.codes))
    else:
        keys = _plain_keys(column)
        _, codes, counts = np.unique(keys, return_inverse=True, return_counts=True)
    rows = np.full(len(counts), len(codes))
    np.minimum.at(rows, codes, np.arange(len(codes)))
    order = np.argsort(-counts, kind="stable")
    return np.argsort(order)[codes], rows[order]


def _plain_keys(column: Column) -> Any:
    """`column.keys()`, as real numbers where those suffice, since they sort much faster."""
    return column.keys() if np.ptp(column.kinds) else column.keys().imag


def _values(column: Column, held: Bools) -> ColumnConditions | None:
    if not held.any():
        return None
    own = column if held.all() else column[held]
    codes, rows = numbered(own)
    cells = np.full(len(column), len(rows))
    cells[held] = codes
    starts = np.arange(len(rows))
    value = partial(_value, own[rows])
    return ColumnConditions(column.name, cells, len(rows) + 1, starts, starts + 1, value)


def _value(examples: Column, place: int) -> Condition:
    kind, word = Kind(examples.kinds[place]), examples.words.at(place)
    if word is None and kind == Kind.NUMBER:
        word = float(examples.numbers[place])
    return Condition(examples.name, kind, None if word is None else spelling(word))


def _ranges(column: Column, kind: Kind, whole: bool) -> ColumnConditions | None:
    held = column.kinds == kind
    cuts = _cuts(np.sort(column.numbers[held]), kind, whole) if held.any() else []
    if len(cuts) < 1 + (whole and kind == Kind.NUMBER):  # two whole numbers are just values
        return None
    count, ends = len(cuts) + 1, [-math.inf, *cuts, math.inf]
    starts, stops = np.triu_indices(count + 1, 1)
    order = np.argsort(-np.add(starts == 0, stops == count, dtype=int), kind="stable")[1:]
    starts, stops = starts[order], stops[order]
    cells = np.where(held, np.searchsorted(cuts, column.numbers, "right"), count)

    def condition(place: int) -> Condition:
        return Condition(column.name, kind, None, ends[starts[place]], ends[stops[place]])

    return ColumnConditions(column.name, cells, count + 1, starts, stops, condition)


def _cuts(ordered: Floats, kind: Kind, whole: bool) -> list[float]:
    """Round numbers that part sorted values: at every gap if there are few, or near quantiles."""
    gaps = np.flatnonzero(ordered[1:] > ordered[:-1])
    below, above = gaps, gaps + 1
    if len(gaps) > len(_QUANTILES):
        below = np.unique(gaps[np.searchsorted(gaps[:-1], _QUANTILES * len(ordered) - 1)])
        above = np.minimum(below + max(1, int(_NEAR * len(ordered))), len(ordered) - 1)
    unit = SECONDS_A_DAY if kind == Kind.DATE else 1
    pairs = zip(ordered[below].tolist(), ordered[above].tolist(), strict=True)
    cuts = [_round_between(low, high, whole, unit) for low, high in pairs]
    # A cut on a value would let its rows change sides when they are stored with less precision.
    with np.errstate(over="ignore"):
        tied = np.isin(np.array(cuts, np.float32), ordered.astype(np.float32)) & (not whole)
    for at in np.flatnonzero(tied):
        low, high = ordered[below[at] : below[at] + 2].tolist()
        cuts[at] = _round_between(low, high, whole, unit)
    return sorted(set(cuts))


def _round_between(low: float, high: float, whole: bool, unit: int) -> float:
    """A short number above `low`, and at most `high`."""
    if whole:
        return float(day) if (day := high // unit * unit) > low else high
    # Well between, so that a value stored with less precision stays on its side.
    middle = low / 2 + high / 2
    shortest = (float(f"{middle:.{digits}e}") for digits in range(17))
    near = (cut for cut in shortest if abs(cut - middle) < 0.4 * high - 0.4 * low)
    return next((cut for cut in near if low < cut <= high), high)
