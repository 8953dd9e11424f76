"""The conditions worth trying on some rows, and their counts. Nothing here sees a label.

Where `rows` is given with a column, its cell i stands for `rows[i]` rows.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.cells import SECONDS_A_DAY
from surefloor.data.labels import FEWEST_TO_NAME, spelling
from surefloor.scores.segments.conditions import Condition
from surefloor.scores.segments.context import PREDICTION, Column, Form, Kind
from surefloor.scores.segments.ids import holds_codes, is_free_text

# Ranges end near these quantiles. The tails are finer, since that is where models fail.
_QUANTILES = np.array([1, 2.5, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 97.5, 99]) / 100
_NEAR = 0.01  # a share of the rows: how far an end may move to be a round number
_FEW_NUMBERS = len(_QUANTILES) + 1  # a column with more whole numbers is taken for a quantity
_TIME_UNITS = (SECONDS_A_DAY, 3600, 60, 1)


@dataclass(frozen=True)
class ColumnConditions:
    """Conditions on one column. Condition i holds where `starts[i] <= cells < stops[i]`."""

    column: str
    cells: Ints  # one for each row, from 0 to size - 1
    size: int
    starts: Ints
    stops: Ints
    condition: Callable[[int], Condition]
    of_quantity: bool = False  # single values of what seems to be an amount or a count

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def has_ranges(self) -> bool:
        return bool((self.stops > self.starts + 1).any())

    def first(self, count: int) -> "ColumnConditions":
        """The leading conditions: the commonest values, or the ranges that are open at one end."""
        stops = self.stops[:count]
        last = min(self.size - 1, int(stops.max()))
        cells = np.minimum(self.cells, last)
        return replace(self, cells=cells, size=last + 1, starts=self.starts[:count], stops=stops)

    def mask(self, place: int) -> Bools:
        return (self.cells >= self.starts[place]) & (self.cells < self.stops[place])


@dataclass(frozen=True)
class WordConditions:
    """Words of a column of free text. A row may have many, so they are not tried in pairs."""

    column: str
    texts: Ints  # for each row, its row of `has`
    has: Any  # a sparse matrix of texts by words
    word: Callable[[int], str]

    def __len__(self) -> int:
        return self.has.shape[1]

    def condition(self, place: int) -> Condition:
        return Condition(self.column, Kind.TEXT, word=self.word(place))

    def mask(self, place: int) -> Bools:
        return self.has[:, [place]].toarray()[self.texts, 0] > 0

    def totals(self, rows: Ints | Bools | slice = slice(None), weights: Any = None) -> Floats:
        """The count, or weight, of these rows that have each word."""
        weights = None if weights is None else weights[rows]
        return np.bincount(self.texts[rows], weights, self.has.shape[0]) @ self.has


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


def candidates(
    column: Column, rows: Floats | None = None, fewest: int = 1
) -> list[ColumnConditions]:
    """The values that at least `fewest` rows have, and ranges of the numbers and dates."""
    weights = np.ones(len(column)) if rows is None else rows
    is_text_or_gap = column.kinds <= Kind.TEXT
    is_number = column.kinds == Kind.NUMBER
    values = partial(_values, column, weights, fewest)
    if column.name == PREDICTION:
        return _existing(values(is_text_or_gap | is_number))

    dates = _ranges(column, Kind.DATE, rows, whole=True)
    if not is_number.any() or holds_codes(column, rows):
        return _existing(values(is_text_or_gap | is_number), dates)
    if column.has_fractions:
        amounts = _ranges(column, Kind.NUMBER, rows, whole=False)
        return _existing(values(is_text_or_gap), amounts, dates)
    counts = _ranges(column, Kind.NUMBER, rows, whole=True)
    if np.ptp(column.value_codes[is_number]) < _FEW_NUMBERS:
        return _existing(values(is_text_or_gap | is_number), counts, dates)
    # They may yet be codes that nobody declared, such as the numbers of 500 stores.
    singles = values(is_number)
    singles = singles and replace(singles, of_quantity=True)
    return _existing(values(is_text_or_gap), singles, counts, dates)


def word_conditions(
    column: Column, rows: Floats | None = None, fewest: int = FEWEST_TO_NAME
) -> WordConditions | None:
    """The words that at least `fewest` rows have, if the column is free text."""
    table = column.texts.table
    if table is None or column.name == PREDICTION or not is_free_text(column, rows):
        return None
    words, has = table.vocabulary
    is_text = column.kinds == Kind.TEXT
    held, places = np.unique(column.texts.codes[is_text], return_inverse=True)
    has = has[held]
    counts = np.bincount(places, None if rows is None else rows[is_text]) @ has
    common = np.flatnonzero(counts >= fewest)
    if not len(common):
        return None

    # The other cells share a last text, which has no word.
    has = has[:, common].tocsc()
    has.resize(len(held) + 1, len(common))
    texts = np.full(len(column), len(held))
    texts[is_text] = places
    return WordConditions(column.name, texts, has, words.gather(common).item)


def _existing(*families: ColumnConditions | None) -> list[ColumnConditions]:
    return [family for family in families if family is not None]


def _values(column: Column, weights: Floats, fewest: int, held: Bools) -> ColumnConditions | None:
    """A condition for each value of the `held` cells, the commonest first."""
    if not held.any():
        return None
    cells = column if held.all() else column[held]
    codes = cells.value_codes
    counts = np.bincount(codes, weights[held])
    first_rows = np.full(len(counts), len(codes))
    np.minimum.at(first_rows, codes, np.arange(len(codes)))
    known = counts if cells.elsewhere is None else counts + cells.elsewhere[first_rows]
    order = np.argsort(-counts, kind="stable")
    common = order[known[order] >= fewest]
    if not len(common):
        return None

    starts = np.arange(len(common))
    places = np.full(len(counts), len(common))  # all other cells share the last place
    places[common] = starts
    by_row = np.full(len(column), len(common))
    by_row[held] = places[codes]
    value = partial(_value, cells[first_rows[common]])
    return ColumnConditions(column.name, by_row, len(common) + 1, starts, starts + 1, value)


def _value(examples: Column, place: int) -> Condition:
    kind = Kind(examples.kinds[place])
    text = examples.texts.at(place)
    spelled = Condition(examples.name, kind, None if text is None else spelling(text) or None)
    if kind != Kind.NUMBER:
        return spelled
    # 007 and True stay as they were written, and 1,000 becomes a plain number.
    number = float(examples.numbers[place])
    if spelled.number == number and examples.forms[place] == Form.BARE:
        return spelled
    return replace(spelled, value=spelled.shown(number))


def _ranges(
    column: Column, kind: Kind, rows: Floats | None, whole: bool
) -> ColumnConditions | None:
    held = column.kinds == kind
    if not held.any():
        return None
    if rows is None:
        values, counts = np.unique(column.numbers[held], return_counts=True)
    else:
        values, places = np.unique(column.numbers[held], return_inverse=True)
        counts = np.bincount(places, rows[held])
    cuts = _cuts(values, counts, kind, whole)
    if len(cuts) < 1 + (whole and kind == Kind.NUMBER):  # two whole numbers are just values
        return None

    bands = len(cuts) + 1
    ends = [-math.inf, *cuts, math.inf]
    starts, stops = np.triu_indices(bands + 1, 1)
    open_ends = np.add(starts == 0, stops == bands, dtype=int)
    order = np.argsort(-open_ends, kind="stable")[1:]  # the first holds every row
    starts = starts[order]
    stops = stops[order]
    cells = np.where(held, np.searchsorted(cuts, column.numbers, "right"), bands)

    def condition(place: int) -> Condition:
        return Condition(column.name, kind, low=ends[starts[place]], high=ends[stops[place]])

    return ColumnConditions(column.name, cells, bands + 1, starts, stops, condition)


def _cuts(values: Floats, counts: Any, kind: Kind, whole: bool) -> list[float]:
    """Round numbers that part sorted values: at every gap if there are few, or near quantiles."""
    below = np.arange(len(values) - 1)
    above = below + 1
    if len(below) > len(_QUANTILES):
        so_far = np.cumsum(counts)
        below = np.unique(np.searchsorted(so_far[:-2], _QUANTILES * so_far[-1]))
        reach = so_far[below] + max(1, int(_NEAR * so_far[-1]))
        above = np.minimum(np.searchsorted(so_far, reach), len(values) - 1)
    pairs = zip(values[below].tolist(), values[above].tolist(), strict=True)
    if whole:
        return sorted({_roundest(low, high, kind) for low, high in pairs})

    cuts = [_short_between(low, high) for low, high in pairs]
    # A cut on a value would let its rows change sides when they are stored with less precision.
    with np.errstate(over="ignore"):
        singles = values.astype(np.float32)
        single_cuts = np.array(cuts, np.float32)
    tied = np.searchsorted(singles, single_cuts, "right") > np.searchsorted(singles, single_cuts)
    for at in np.flatnonzero(tied):
        cuts[at] = _short_between(*values[below[at] : below[at] + 2].tolist())
    return sorted(set(cuts))


def _roundest(low: float, high: float, kind: Kind) -> float:
    """A whole number above `low` and at most `high`. Being round, it gives no row's value away."""
    units = _TIME_UNITS if kind == Kind.DATE else [10**power for power in range(15, -1, -1)]
    multiples = (float(high // unit * unit) for unit in units)
    return next((cut for cut in multiples if low < cut <= high), high)


def _short_between(low: float, high: float) -> float:
    """A number of few digits, well between, so that a value in less precision stays on its side."""
    middle = low / 2 + high / 2
    shortest = (float(f"{middle:.{digits}e}") for digits in range(17))
    near = (cut for cut in shortest if abs(cut - middle) < 0.4 * high - 0.4 * low)
    return next((cut for cut in near if low < cut <= high), high)
