"""The columns that a check was asked to look within, and the sets that their values make."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.grouping import Combination, as_groups, named_columns
from surefloor.data.labels import MAX_GROUPS, Labels, as_labels
from surefloor.errors import InputError
from surefloor.scores.segments.context import MAX_COLUMNS, SECONDS_A_DAY, Column, Context, Kind
from surefloor.scores.segments.ids import ignored_note, looks_like_ids

MOST_SETS = 1000  # that a monitor takes from one family in one batch
_FEW_NUMBERS = 12
_COUNTABLE = 2**18  # codes below this are counted, which beats sorting them


def as_slices(data: Any, rows: int) -> Context:
    if data is None:
        return ()
    names, columns = named_columns(data)
    if len(columns) > MAX_COLUMNS:
        raise InputError(
            f"slices= (--by) takes at most {MAX_COLUMNS} columns, not {len(columns):,}; name fewer"
        )
    if not names and len(columns) == 1:
        names = (str(getattr(data, "name", None) or "slice"),)
    names = names or tuple(f"slices[{place}]" for place in range(len(columns)))
    if len(set(names)) < len(names):
        raise InputError("slices has two columns with one name; rename one")
    return tuple(
        cells if isinstance(cells, Column) else Column.of(name, cells, rows, "slices")
        for name, cells in zip(names, columns, strict=True)
    )


def screened(slices: Context, rows: Floats | None = None) -> tuple[Context, list[str]]:
    """The columns as a fit would take them, and a note on any that are ids.

    Cell i stands for `rows[i]` rows.
    """
    ids = [column.name for column in slices if looks_like_ids(column, rows)]
    kept = tuple(column.settled() for column in slices if column.name not in ids)
    return kept, [ignored_note(ids)] if ids else []


def crossed_codes(columns: Sequence[Ints]) -> tuple[Ints, int]:
    """Number the combinations of some columns of codes. Also returns how many there are."""
    found = columns[0]
    for codes in columns[1:]:
        size = int(codes.max(initial=0)) + 1
        if int(found.max(initial=0)) * size >= 2**62:
            found = np.unique(found, return_inverse=True)[1]
        found = found * size + codes
    if found.max(initial=0) >= _COUNTABLE:
        held, found = np.unique(found, return_inverse=True)
        return found, len(held)
    present = np.bincount(found) > 0
    return (np.cumsum(present) - 1)[found], int(present.sum())


def full_cross(slices: Context, rows: int, most: int = MAX_GROUPS) -> Labels | None:
    """Each cell's combination of all the columns, unless that is too fine for so many rows."""
    if not slices:
        return None
    most = min(max(rows // 10, MOST_SETS), most)
    found = np.zeros(len(slices[0]), np.int64)
    for column in slices:
        found, count = crossed_codes([found, column.value_codes])
        if count > most:
            return None
    return as_groups({column.name: _values(column) for column in slices}, "slices", len(found))


def lasting_sets(slices: Context, accepted: Bools) -> Iterator[tuple[str, Labels | None]]:
    """For a monitor: ways to divide rows, each with its family. A name means one set for ever."""
    coarsest = {}
    for column in slices:
        for way in _ways(column):
            coarsest[column.name] = way
            values = largest(way, accepted, MOST_SETS)
            if len(slices) == 1:
                yield "", values
            else:
                named = tuple(Combination([column.name], [value]) for value in values.values)
                yield column.name, Labels(named, values.codes)

    pairs = list(combinations(coarsest, 2))
    for names in pairs:
        first, second = (coarsest[name] for name in names)
        size = len(second.values)
        filled = (first.codes >= 0) & (second.codes >= 0)
        both = np.where(filled, first.codes * size + second.codes, -1)
        kept, codes = _largest(both, accepted, max(MOST_SETS // len(pairs), 4))
        parts = ((first.values[code // size], second.values[code % size]) for code in kept)
        yield "(pairs)", Labels(tuple(Combination(names, part) for part in parts), codes)
    if len(slices) > 1:
        yield "(all columns)", full_cross(slices, len(accepted))


def largest(column: Labels, accepted: Bools, most: int) -> Labels:
    """The values with the most accepted rows. Other rows have none."""
    kept, codes = _largest(column.codes, accepted, most)
    return Labels(tuple(column.values[code] for code in kept), codes)


def _largest(codes: Ints, accepted: Bools, most: int) -> tuple[Ints, Ints]:
    """The codes with the most accepted rows, and each row's place among them, or -1."""
    held, rows = np.unique(codes[accepted & (codes >= 0)], return_counts=True)
    kept = np.sort(held[np.argsort(-rows, kind="stable")[:most]])
    return kept, np.where(np.isin(codes, kept), np.searchsorted(kept, codes), -1)


def _ways(column: Column) -> list[Labels]:
    """A column's values, its bands, or both. The coarser comes last."""
    if len(np.unique(column.numbers[column.kinds >= Kind.NUMBER])) <= _FEW_NUMBERS:
        return [_values(column)]
    steps = np.where(column.kinds == Kind.DATE, SECONDS_A_DAY, 1)
    if (column.numbers % steps).any():
        return [_bands(column)]
    return [_values(column), _bands(column)]


def _is_spelled(column: Column) -> bool:
    unspelled = (column.words.codes < 0) & (column.kinds != Kind.MISSING)
    return not unspelled.any() or bool((column.kinds == Kind.TEXT).any())


def _values(column: Column) -> Labels:
    if _is_spelled(column):
        return column.words
    numbers = np.where(column.kinds == Kind.MISSING, np.nan, column.numbers)
    if (column.kinds == Kind.DATE).any():
        return as_labels(np.datetime_as_string(numbers.astype("M8[s]"), "auto"), column.name)
    return as_labels(numbers, column.name)


def _bands(column: Column) -> Labels:
    """Dates by month, and numbers by their first digit, so that no batch moves the edges."""
    dated = column.kinds == Kind.DATE
    if dated.any():
        months = np.where(dated, column.numbers, np.nan).astype("M8[s]").astype("M8[M]")
        return as_labels(months, column.name)
    size = np.abs(column.numbers)
    step = 10 ** np.floor(np.log10(np.maximum(size, 1e-300)))
    # A band's near end and its width, as one complex number, so that they sort together.
    ends = np.floor(size / step + 1e-9) * step + 1j * step
    held, codes = np.unique(np.where(column.numbers < 0, -ends, ends), return_inverse=True)
    names = [f"{end.real:g} to {end.real + end.imag:g}" if end.real else "0" for end in held]
    return Labels.coded(names, np.where(column.kinds == Kind.NUMBER, codes, -1))
