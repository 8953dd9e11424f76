"""Groups given by one column or by several, in which case each combination is a group."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from surefloor.data.arrays import column_names
from surefloor.data.labels import (
    MAX_GROUPS,
    Index,
    Label,
    Labels,
    as_labels,
    complete_labels,
    distinct,
    require_few,
    spelling,
)
from surefloor.errors import InputError, counted, listing


class Combination(str):
    """One value of each group column. As text it names them: sex=F, race=White."""

    names: tuple[str, ...]
    parts: tuple[Label, ...]

    def __new__(cls, names: Sequence[str], parts: Sequence[Label]) -> Self:
        # Quoted where needed, so that no two combinations read the same.
        texts = (t if re.fullmatch(r"[\w.+ -]+", t) else repr(t) for t in map(spelling, parts))
        self = super().__new__(cls, ", ".join(map("{}={}".format, names, texts)))
        self.names = tuple(names)
        self.parts = tuple(parts)
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.names, self.parts

    def __repr__(self) -> str:
        return f"({self})"


def as_groups(data: Any, name: str, rows: int, complete: bool = False) -> Labels:
    """Code each row's group. With `complete`, as in a fit, no row may lack one."""
    read = complete_labels if complete else as_labels
    names, columns = named_columns(data)
    if len(columns) == 1:
        return read(columns[0], name, rows)

    names = names or tuple(f"{name}[{place}]" for place in range(len(columns)))
    if len(set(names)) < len(names):
        raise InputError(f"{name} has two columns with one name; rename one")
    pairs = zip(names, columns, strict=True)
    return _combined(names, [read(column, f"{name} column {n!r}", rows) for n, column in pairs])


def as_known_groups(data: Any, rows: int, known: Sequence[Label]) -> Labels:
    """Code new rows' groups as the fit did, matching columns by name where both have names."""
    if isinstance(data, Labels) and data.values and isinstance(data.values[0], Combination):
        return data  # the fit's own rows, which are coded already
    names, columns = named_columns(data)
    wanted = known[0].names if isinstance(known[0], Combination) else ("by",)
    if len(wanted) > 1 and names and set(wanted) <= set(names):
        columns = [columns[names.index(name)] for name in wanted]
    elif len(wanted) > 1 and names and wanted[0] != "by[0]":
        raise InputError(f"by has the columns {listing(names)}, but the fit had {listing(wanted)}")
    elif len(wanted) > 1 and rows == len(columns) == 1 and np.shape(columns[0]) == (len(wanted),):
        columns = list(columns[0])  # one row, given alone
    if len(columns) != len(wanted):
        raise InputError(
            f"by has {counted(len(columns), 'column')} but the fit had {len(wanted)}; pass the same"
        )

    coded = [as_labels(column, "by", rows) for column in columns]
    if len(coded) == 1:
        return coded[0]
    return _combined(wanted, list(map(_respelled, coded, column_values(known))))


def column_values(groups: Sequence[Any]) -> list[tuple[Label, ...]]:
    """For each column of some combinations, its distinct values."""
    return [distinct(set(values)) for values in zip(*(g.parts for g in groups), strict=True)]


def named_columns(data: Any) -> tuple[tuple[str, ...] | None, list[Any]]:
    if isinstance(data, Mapping) and data:
        return tuple(map(str, data)), list(data.values())
    if isinstance(data, list) and data and isinstance(data[0], Labels):
        return None, data
    if hasattr(data, "iloc") and data.ndim == 2:
        return column_names(data), [data.iloc[:, place] for place in range(data.shape[1])]
    if hasattr(data, "columns"):
        names = column_names(data)
        return names, [data[name] for name in names or ()]
    nested = isinstance(data, list | tuple) and data and isinstance(data[0], list | tuple)
    cells = np.asarray(data, dtype=object) if nested else data
    return None, list(cells.T) if getattr(cells, "ndim", 1) == 2 else [data]


def _respelled(column: Labels, known: Sequence[Label]) -> Labels:
    index = Index(known)
    values = []
    for value in column.values:
        place = index.find(value)
        values.append(value if place < 0 else known[place])
    return Labels.coded(values, column.codes)


def _combined(names: Sequence[str], columns: Sequence[Labels]) -> Labels:
    whole = np.flatnonzero(np.all([column.codes >= 0 for column in columns], axis=0))
    found = first = np.zeros(len(whole), np.int64)
    for column in columns:  # one at a time, so that the numbering cannot overflow
        pairs = found * len(column.values) + column.codes[whole]
        _, first, found = np.unique(pairs, return_index=True, return_inverse=True)
    require_few(len(first), MAX_GROUPS, "combinations of the group columns")

    # Each combination takes its values from the first row that holds it.
    values = [Combination(names, [c.values[c.codes[row]] for c in columns]) for row in whole[first]]
    codes = np.full(len(columns[0]), -1)
    codes[whole] = found
    return Labels(tuple(values), codes)
