"""The columns that a check was asked to look within, and the sets that their values make."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from surefloor.data.arrays import Bools, Ints
from surefloor.data.grouping import Combination, as_groups, named_columns
from surefloor.data.labels import MAX_GROUPS, Labels, as_labels
from surefloor.errors import InputError
from surefloor.scores.segments.context import MAX_COLUMNS, SECONDS_A_DAY, Column, Context, Kind

_MOST_SETS = 1000  # that a monitor takes from one family in one batch
_FEW_NUMBERS = 12


def as_slices(data: Any, rows: int) -> Context:
    names, columns = ((), []) if data is None else named_columns(data)
    if len(columns) > MAX_COLUMNS:
        raise InputError(
            f"slices= (--by) takes at most {MAX_COLUMNS} columns, not {len(columns):,}; name fewer"
        )
    if not names and len(columns) == 1:
        names = (str(getattr(data, "name", None) or "slice"),)
    names = names or tuple(f"slices[{place}]" for place in range(len(columns)))
    if len(set(names)) < len(names):
        raise InputError("slices has two columns with one name; rename one")
    pairs = zip(names, columns, strict=True)
    return tuple(c if isinstance(c, Column) else Column.of(n, c, rows, "slices") for n, c in pairs)


def full_cross(slices: Context) -> Labels | None:
    """Each row's combination of all the columns, unless nearly every row has its own."""
    found = np.zeros(len(slices[0]) if slices else 0, np.int64)
    for column in slices:
        own = column.words.codes.astype(np.int64) + 1
        if not _is_spelled(column):
            own = np.unique(column.keys(), return_inverse=True)[1]
        found = found * (int(own.max(initial=0)) + 1) + own
        if found.max(initial=0) < _MOST_SETS:
            continue
        held, found = np.unique(found, return_inverse=True)
        if len(held) > np.clip(len(found) / 10, _MOST_SETS, MAX_GROUPS):
            return None
    columns = {column.name: _values(column) for column in slices}
    return as_groups(columns, "slices", len(found)) if slices else None


def lasting_sets(slices: Context, accepted: Bools) -> Iterator[tuple[str, Labels | None]]:
    """For a monitor: ways to divide rows, each with its family. A name means one set for ever."""
    coarse = []
    for column in slices:
        numbers = column.numbers[column.kinds >= Kind.NUMBER]
        many = len(np.unique(numbers)) > _FEW_NUMBERS
        whole = not (column.numbers % np.where(column.kinds == Kind.DATE, SECONDS_A_DAY, 1)).any()
        ways = [_values(column)] if whole or not many else []
        ways += [_bands(column)] if many else []
        coarse.append((column.name, ways[-1]))
        for way in ways:
            kept, codes = _largest(way.codes, accepted, _MOST_SETS)
            own = tuple(way.values[at] for at in kept)
            named = tuple(Combination([column.name], [value]) for value in own)
            yield (column.name, Labels(named, codes)) if slices[1:] else ("", Labels(own, codes))
    pairs = list(combinations(coarse, 2))
    for (a, first), (b, second) in pairs:
        size, filled = len(second.values), (first.codes >= 0) & (second.codes >= 0)
        both = np.where(filled, first.codes * size + second.codes, -1)
        kept, codes = _largest(both, accepted, max(_MOST_SETS // len(pairs), 4))
        parts = ((first.values[at // size], second.values[at % size]) for at in kept)
        yield "(pairs)", Labels(tuple(Combination([a, b], part) for part in parts), codes)
    if len(slices) > 1:
        yield "(all columns)", full_cross(slices)


def _largest(codes: Ints, accepted: Bools, most: int) -> tuple[Ints, Ints]:
    """The codes with the most accepted rows, and each row's place among them, or -1."""
    held, rows = np.unique(codes[accepted & (codes >= 0)], return_counts=True)
    kept = np.sort(held[np.argsort(-rows, kind="stable")[:most]])
    return kept, np.where(np.isin(codes, kept), np.searchsorted(kept, codes), -1)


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
    dated, size = column.kinds == Kind.DATE, np.abs(column.numbers)
    if dated.any():
        months = np.where(dated, column.numbers, np.nan).astype("M8[s]").astype("M8[M]")
        return as_labels(months, column.name)
    step = 10 ** np.floor(np.log10(np.maximum(size, 1e-300)))
    ends = np.floor(size / step + 1e-9) * step + 1j * step
    held, codes = np.unique(np.where(column.numbers < 0, -ends, ends), return_inverse=True)
    names = [f"{end.real:g} to {end.real + end.imag:g}" if end.real else "0" for end in held]
    return Labels.coded(names, np.where(column.kinds == Kind.NUMBER, codes, -1))
