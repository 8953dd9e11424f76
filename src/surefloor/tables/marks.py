"""Which decimal mark a text column uses.

The first cell in the file that can be read only one way settles it, so the answer never depends
on the batch at hand. A mark separates thousands only where a cell of the column proves it, or on
the user's word.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from surefloor.data.arrays import Bools, Ints
from surefloor.errors import InputError, listing
from surefloor.tables import limits
from surefloor.tables.notation import OTHER_MARK, fits, means_missing
from surefloor.tables.source import RawCells, Source, shown

_FULL_WIDTH = ord("．") - ord(".")


def stated_mark(source: Source) -> str | None:
    return source.options.decimal or OTHER_MARK.get(source.options.thousands or "")


def survey(source: Source, sample: RawCells) -> None:
    """Settle the columns that the first rows settle, and say which have decimal commas."""
    names = [name for name, cells in sample.columns.items() if cells.dtype == pl.String]
    rows = min(len(sample.places), limits.SAMPLE_ROWS)
    source.sample_marks = set()
    if stated_mark(source) or not names or not rows:
        return
    # One long column, since a call for each of thousands of columns would be slow.
    text = pl.concat([sample.typed_text(name).slice(0, rows) for name in names], rechunk=True)
    point, comma = (
        fits(text, mark, source.options.thousands).to_numpy().reshape(-1, rows) for mark in ".,"
    )
    every_cell, with_commas = text.to_list(), []
    for index in np.flatnonzero((point != comma).any(axis=1)).tolist():
        name, first = names[index], int(np.argmax(point[index] != comma[index]))
        mark, fitting = (".", point[index]) if point[index, first] else (",", comma[index])
        source.decimal_marks[name] = mark
        cells = every_cell[index * rows : (index + 1) * rows]
        numeric = all(means_missing(cells[row] or "") for row in np.flatnonzero(~fitting))
        # Our own output has a point in `floor`, whatever the columns that it passes through have.
        if numeric and mark in cells[first] and name != "floor":
            source.sample_marks.add(mark)
            with_commas += [name] if mark == "," else []
    if with_commas:
        source.note(f"decimal commas in {listing(with_commas)} (--decimal overrides)")


def decimal_marks(source: Source, cells: RawCells, columns: Sequence[str]) -> dict[str, str]:
    """The decimal mark with which to read each of these text columns."""
    if stated := stated_mark(source):
        return dict.fromkeys(columns, stated)
    unsettled = [
        name
        for name in columns
        if name not in source.decimal_marks and _marked_numbers(source, cells, name).any()
    ]
    if unsettled:
        _settle(source, cells, unsettled)
    return {name: source.decimal_marks.get(name, ".") for name in columns}


def check_reading(
    source: Source, cells: RawCells, column: str, mark: str, rows: Ints, read: Bools
) -> None:
    """Vet the rows that were not plain numbers, of which some were `read` and the rest were not.

    A column with both marks is refused even where bad cells are allowed: the rest are in doubt.
    """
    text, other, thousands = cells.columns[column], OTHER_MARK[mark], source.options.thousands
    guessed, unread = stated_mark(source) is None, rows[~read]
    if guessed and len(contrary := fits(text.gather(unread), other, thousands).arg_true()):
        raise InputError(
            f"{_cell(source, cells, column, int(unread[contrary[0]]))} does not go with the "
            f"decimal mark {mark!r} of other rows; write the whole column one way, or pass "
            f"--decimal '{mark}' to count such cells as bad values"
        )
    numbers = text.gather(rows[read])
    if thousands is None and len(grouped := _has(numbers, other).arg_true()):
        if guessed and not _groups_digits(source, column, mark):
            raise InputError(
                f"{_cell(source, cells, column, int(rows[read][grouped[0]]))} may be a fraction or "
                f"thousands, and other rows have the decimal mark {mark!r}; pass --thousands "
                f"'{other}' for thousands, or write the whole column one way"
            )
        source.note(f"{other!r} separates thousands in {column!r} (--thousands overrides)")
    if _has(numbers, "%").any():
        source.note(f"percentages in {column!r} are read as fractions")


def _has(text: pl.Series, mark: str) -> pl.Series:
    return text.str.contains_any([mark, chr(ord(mark) + _FULL_WIDTH)]).fill_null(False)


def _cell(source: Source, cells: RawCells, column: str, row: int) -> str:
    value = shown(cells.columns[column][row])
    return f"{source.where(cells.places[row])}, column {column!r}: {value}"


def _groups_digits(source: Source, column: str, mark: str) -> bool:
    """Whether some cell of the file, such as 1,234.5 or 1,234,567, can only hold thousands."""
    if column not in source.grouped:
        other = OTHER_MARK[mark]
        texts = (cells.typed_text(column) for cells in source.read([column]))
        marked = (text.filter(_has(text, other)) for text in texts)
        if any((fits(text, mark) & ~fits(text, other)).any() for text in marked):
            source.grouped.add(column)
    return column in source.grouped


def _marked_numbers(source: Source, cells: RawCells, column: str) -> pl.Series:
    text, thousands = cells.typed_text(column), source.options.thousands
    marked = text.str.contains_any([".", ",", "．", "，"]).fill_null(False)
    if not marked.any():
        return marked
    return marked & (fits(text, ".", thousands) | fits(text, ",", thousands))


def _settle(source: Source, at_hand: RawCells, columns: list[str]) -> None:
    seen: dict[str, set[str]] = {name: set() for name in columns}
    for cells in source.read(columns):
        for name in list(seen):
            text = cells.typed_text(name)
            point, comma = (fits(text, mark, source.options.thousands) for mark in ".,")
            if len(telling := (point != comma).arg_true()):
                source.decimal_marks[name] = "." if point[telling[0]] else ","
                if source.decimal_marks[name] == ",":
                    source.note(f"decimal commas in {name!r} (--decimal overrides)")
                del seen[name]
            else:
                numbers = text.filter(point)
                seen[name].update(m for m in ".," if _has(numbers, m).any())
        if not seen:
            return
    if source.sample_marks is None:  # Parquet seldom needs a survey, so opening makes none
        text_columns = [name for name, dtype in source.schema.items() if dtype == pl.String]
        survey(source, next(source.read(text_columns)))
    usual = source.sample_marks or ({"."} if source.point_is_usual else set())
    for name, marks in seen.items():
        if marks != usual or len(marks) != 1:
            raise _ambiguous(source, at_hand, name)
        (source.decimal_marks[name],) = marks


def _ambiguous(source: Source, cells: RawCells, column: str) -> InputError:
    row = _marked_numbers(source, cells, column).arg_true()[0]
    mark = "," if "," in cells.columns[column][row] else "."
    return InputError(
        f"{_cell(source, cells, column, row)} may be a fraction or thousands, and no other row "
        f"tells which; pass --decimal '{mark}' for a fraction, or "
        f"--thousands '{mark}'"
    )
