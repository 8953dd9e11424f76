"""Columns of any type, read as a matrix of floats."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import polars as pl

from surefloor.data.arrays import EPSILON, Features, Floats
from surefloor.data.cells import fits, means_missing, parse
from surefloor.errors import InputError, counted
from surefloor.tables import limits
from surefloor.tables.cells import RawCells
from surefloor.tables.marks import check_reading, decimal_marks
from surefloor.tables.source import Source, shown

_EPSILONS = {"Float16": 2.0**-10, "Float32": 2.0**-23}
_HINT_ROWS = 3  # a word this near the top of a number column is probably a second header


def is_list(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.List | pl.Array)


def read_numbers(source: Source, cells: RawCells, columns: Sequence[str], strict: bool) -> Features:
    types = source.by_type(columns)
    lists = [names[0] for dtype, (_, names) in types.items() if is_list(dtype)]
    if lists and len(columns) > 1:
        raise InputError(
            f"column {lists[0]!r} of {source.name} holds lists; name it alone, or name only "
            "columns that hold one number a row"
        )
    if lists:
        values = _expand(source, cells, lists[0])
    else:
        by_column = np.empty((len(columns), len(cells)))
        for dtype, (indices, names) in types.items():
            if dtype == pl.String:
                found = _from_text(source, cells, names)
            else:
                found = _from_typed(source, names[0], cells.columns.stack(names))
            by_column[indices] = found.reshape(len(names), -1)
        values = np.ascontiguousarray(by_column.T)
    finite = np.isfinite(values)
    if not finite.all():
        if strict:
            row, index = np.argwhere(~finite)[0].tolist()
            raise _not_a_number(source, cells, row, columns[0 if lists else index])
        values[~finite] = np.nan
    epsilon = max(map(_epsilon, types), default=EPSILON)
    return Features(values, None if lists else tuple(columns), epsilon)


def _epsilon(dtype: pl.DataType) -> float:
    stored = dtype.inner if isinstance(dtype, pl.List | pl.Array) else dtype
    return _EPSILONS.get(str(stored), EPSILON)


def _from_typed(source: Source, column: str, cells: pl.Series) -> Floats:
    dtype = cells.dtype
    if isinstance(dtype, pl.Categorical | pl.Enum | pl.Decimal):
        # Through text: casting a category would give its code, and a decimal would round twice.
        return cells.cast(pl.String).cast(pl.Float64, strict=False).to_numpy()
    if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
        raise InputError(
            f"column {column!r} of {source.name} holds {dtype.base_type()} values, not numbers; "
            "name another column, or convert it"
        )
    return cells.cast(pl.Float64).to_numpy()


def _from_text(source: Source, cells: RawCells, columns: list[str]) -> Floats:
    marks = decimal_marks(source, cells, columns)
    if len(set(marks)) == 1:
        return _with_mark(source, cells, columns, marks[0])
    values = np.empty((len(columns), len(cells)))
    for mark in ".,":
        chosen = [found == mark for found in marks]
        found = _with_mark(source, cells, list(compress(columns, chosen)), mark)
        values[chosen] = found.reshape(sum(chosen), -1)
    return values


def _with_mark(source: Source, cells: RawCells, columns: list[str], mark: str) -> Floats:
    text = cells.typed_text(columns)
    quick = text.cast(pl.Float64, strict=False) if mark == "." else None
    if quick is not None and quick.null_count() == text.null_count():
        values = quick.to_numpy()
    else:
        values = np.full(len(text), np.nan) if quick is None else quick.to_numpy(writable=True)
        at = np.flatnonzero(np.isnan(values) & text.is_not_null().to_numpy())
        values[at] = parse(text.gather(at), mark, source.options.thousands).to_numpy()
        check_reading(source, cells, columns, mark, at, ~np.isnan(values[at]))
    if cells.stored:
        stored = cells.stored.stack(columns)
        values = np.where(stored.is_null().to_numpy(), values, stored.to_numpy())
    return values


def _list_width(source: Source, column: str) -> int:
    """The length of the file's first list that is not empty, whatever batch is at hand."""
    dtype = source.schema[column]
    if isinstance(dtype, pl.Array):
        return dtype.size
    if column not in source.list_widths:
        lengths = (cells.column(column).list.len() for cells in source.read([column]))
        filled = (every.filter(every > 0) for every in lengths)
        found = (some[0] for some in filled if len(some))
        source.list_widths[column] = next(found, 1)
    limits.require_narrow(source.list_widths[column], f"column {column!r} of {source.name}")
    return source.list_widths[column]


def _expand(source: Source, cells: RawCells, column: str) -> Floats:
    lists = cells.column(column)
    width = _list_width(source, column)
    if isinstance(lists.dtype, pl.Array):
        lists = lists.arr.to_list()
    whole = (lists.list.len() == width).fill_null(False)
    values = np.full((len(lists), width), np.nan)
    if whole.any() and width:
        flat = lists.filter(whole).list.to_array(width).reshape((-1,))
        values[whole.to_numpy()] = _from_typed(source, column, flat).reshape(-1, width)
    return values


def _not_a_number(source: Source, cells: RawCells, row: int, column: str) -> InputError:
    place = f"{source.where(cells.places[row])}, column {column!r}"
    value = cells.column(column)[row]
    remedy = "fix or remove that row"
    if isinstance(value, pl.Series):
        width = _list_width(source, column)
        if len(value) == width:
            return InputError(f"{place}: {shown(value.to_list())} is not all finite; {remedy}")
        return InputError(
            f"{place}: the list has {counted(len(value), 'number')} but the first has {width:,}; "
            + remedy
        )
    if value is None or means_missing(str(value)):
        spelled = "the cell is empty" if value is None else shown(value)
        return InputError(f"{place}: a number is missing ({spelled}); {remedy}")
    if isinstance(value, str):
        if value.strip() == column.strip():
            remedy = "the header is repeated there, so remove that row"
        elif any(fits(pl.Series([value]), mark)[0] for mark in ".,"):
            remedy += ", or check --decimal and --thousands"
        elif any(map(str.isdigit, value)):
            remedy = (
                "write the number alone, with no unit, currency or brackets, or remove that row"
            )
        elif cells.places[row] <= _HINT_ROWS and "inf" not in value.lower():
            remedy += " (a row of units, say); if it is the header, pass --skip-rows"
    return InputError(f"{place}: {shown(value)} is not a finite number; {remedy}")
