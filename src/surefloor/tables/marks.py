"""Which decimal mark a text column uses.

The first cell in the file that can be read only one way settles it, so the answer never depends
on the batch at hand. A mark separates thousands only where a cell of the column proves it, or on
the user's word.
"""

from collections.abc import Sequence
from itertools import compress, filterfalse, repeat

import numpy as np
import polars as pl

from surefloor.data.arrays import Bools, Ints
from surefloor.data.cells import OTHER_MARK, fits, missing_cells
from surefloor.errors import InputError, listing
from surefloor.tables import limits
from surefloor.tables.cells import RawCells
from surefloor.tables.source import Source, shown

_FULL_WIDTH = ord("．") - ord(".")


def stated_mark(source: Source) -> str | None:
    return source.options.decimal or OTHER_MARK.get(source.options.thousands or "")


def survey(source: Source, sample: RawCells) -> None:
    """Settle the columns that the first rows settle, and say which have decimal commas."""
    names = [name for name, dtype in source.schema.items() if isinstance(dtype, pl.String)]
    source.sample_marks = set()
    if stated_mark(source) or not names or not len(sample):
        return
    sample = sample.keep(np.arange(len(sample)) < limits.sample_rows(len(names)))
    text = sample.typed_text(names)
    point, comma = _readings(source, text, len(names))
    telling, first = _settle_by_cells(source, names, point, comma)
    every = np.arange(len(names))
    missing = missing_cells(text).to_numpy().reshape(point.shape)
    with_commas = []
    for mark, fitting in zip(".,", (point, comma), strict=True):
        shows = text.gather(every * len(sample) + first).str.contains(mark, literal=True)
        proves = telling & fitting[every, first] & shows.fill_null(False).to_numpy()
        # Our own output has a point in `floor`, whatever the columns that it passes through have.
        numeric = compress(names, proves & (fitting | missing).all(axis=1))
        found = [name for name in numeric if name != "floor"]
        if found:
            source.sample_marks.add(mark)
            with_commas += found if mark == "," else []
    if with_commas:
        source.note(f"decimal commas in {listing(with_commas)} (--decimal overrides)")


def decimal_marks(source: Source, cells: RawCells, columns: Sequence[str]) -> list[str]:
    """The decimal mark with which to read each of these text columns."""
    stated = stated_mark(source)
    if stated:
        return [stated] * len(columns)
    unsettled = list(filterfalse(source.decimal_marks.__contains__, columns))
    if unsettled:
        marked = _marked_numbers(source, cells.typed_text(unsettled)).reshape(len(unsettled), -1)
        if marked.any():
            _settle(
                source, cells, unsettled, list(compress(unsettled, np.any(marked, axis=1).ravel()))
            )
    return list(map(source.decimal_marks.get, columns, repeat(".")))


def check_reading(
    source: Source, cells: RawCells, columns: Sequence[str], mark: str, at: Ints, read: Bools
) -> None:
    """Vet the cells that were not plain numbers, of which some were `read` and the rest were not.

    `at` counts along the columns, end to end. A column with both marks is refused even where bad
    cells are allowed: the rest are in doubt.
    """

    def columns_at(positions: Ints) -> list[str]:
        return [columns[index] for index in np.unique(positions // len(cells))]

    text = cells.typed_text(columns)
    other = OTHER_MARK[mark]
    thousands = source.options.thousands
    is_guessed = stated_mark(source) is None

    unread = at[~read]
    contrary = unread[fits(text.gather(unread), other, thousands).to_numpy()]
    if is_guessed and len(contrary):
        raise InputError(
            f"{_cell(source, cells, columns, contrary[0])} does not go with the "
            f"decimal mark {mark!r} of other rows; write the whole column one way, or pass "
            f"--decimal '{mark}' to count such cells as bad values"
        )

    numbers = text.gather(at[read])
    grouped = at[read][_has(numbers, other)]
    if thousands is None and len(grouped):
        names = columns_at(grouped)
        unproven = _without_grouping(source, names, mark) if is_guessed else []
        if unproven:
            first = grouped[grouped // len(cells) == columns.index(unproven[0])][0]
            raise InputError(
                f"{_cell(source, cells, columns, first)} could have a decimal mark or a thousands "
                f"separator, and other rows have the decimal mark {mark!r}; pass --thousands "
                f"'{other}' for thousands, or write the whole column one way"
            )
        for name in names:
            source.note(f"{other!r} separates thousands in {name!r} (--thousands overrides)")
    for name in columns_at(at[read][_has(numbers, "%")]):
        source.note(f"percentages in {name!r} are read as fractions")


def _has(text: pl.Series, marks: str) -> Bools:
    forms = [chr(ord(mark) + shift) for mark in marks for shift in (0, _FULL_WIDTH)]
    return text.str.contains_any(forms).fill_null(False).to_numpy()


def _cell(source: Source, cells: RawCells, columns: Sequence[str], position: int) -> str:
    index, row = divmod(int(position), len(cells))
    value = shown(cells.column(columns[index])[row])
    return f"{source.where(cells.places[row])}, column {columns[index]!r}: {value}"


def _without_grouping(source: Source, columns: list[str], mark: str) -> list[str]:
    """The columns in which no cell, such as 1,234.5 or 1,234,567, can only hold thousands."""
    other = OTHER_MARK[mark]
    unknown = [name for name in columns if name not in source.grouped]
    for cells in source.read(unknown) if unknown else ():
        text = cells.typed_text(unknown)
        proof = _has(text, other) & (fits(text, mark) & ~fits(text, other)).to_numpy()
        source.grouped.update(compress(unknown, proof.reshape(len(unknown), -1).any(axis=1)))
        if source.grouped.issuperset(unknown):
            break
    return [name for name in unknown if name not in source.grouped]


def _readings(source: Source, text: pl.Series, columns: int) -> Bools:
    """Which cells are numbers with a decimal point, and with a comma: (2, columns, rows)."""
    found = [fits(text, mark, source.options.thousands).to_numpy() for mark in ".,"]
    return np.reshape(found, (2, columns, -1))


def _settle_by_cells(
    source: Source, names: Sequence[str], point: Bools, comma: Bools
) -> tuple[Bools, Ints]:
    """Settle each column that has a cell with one reading. Return which do, and in which row."""
    telling = (point != comma).any(axis=1)
    first = (point != comma).argmax(axis=1)
    marks = np.where(point[np.arange(len(names)), first], ".", ",")
    source.decimal_marks.update(compress(zip(names, marks.tolist(), strict=True), telling))
    return telling, first


def _marked_numbers(source: Source, text: pl.Series) -> Bools:
    marked = _has(text, ".,").copy()
    if marked.any():
        marked[marked] = np.logical_or(*_readings(source, text.filter(marked), 1))[0]
    return marked


def _settle(source: Source, at_hand: RawCells, unsettled: list[str], needed: list[str]) -> None:
    """Read from the top until the `needed` columns are settled, and the others with them."""
    seen = np.zeros((2, len(unsettled)), dtype=bool)  # each mark, in cells with two readings
    for cells in filter(len, source.read(unsettled)):
        text = cells.typed_text(unsettled)
        point, comma = _readings(source, text, len(unsettled))
        telling, _ = _settle_by_cells(source, unsettled, point, comma)
        for name in compress(unsettled, telling):
            if source.decimal_marks[name] == ",":
                source.note(f"decimal commas in {name!r} (--decimal overrides)")
        seen |= [(point & _has(text, mark).reshape(point.shape)).any(axis=1) for mark in ".,"]
        unsettled = list(compress(unsettled, ~telling))
        seen = seen[:, ~telling]
        if all(name in source.decimal_marks for name in needed):
            return
    if source.sample_marks is None:  # Parquet seldom needs a survey, so opening makes none
        text_columns = [name for name, dtype in source.schema.items() if dtype == pl.String]
        survey(source, next(source.read(text_columns)))
    usual = source.sample_marks or ({"."} if source.point_is_usual else set())
    wanted = set(needed)
    for name, shows in zip(unsettled, seen.T.tolist(), strict=True):
        marks = set(compress(".,", shows))
        if len(marks) == 1 and marks == usual:
            (source.decimal_marks[name],) = marks
        elif name in wanted:
            raise _ambiguous(source, at_hand, name)


def _ambiguous(source: Source, cells: RawCells, column: str) -> InputError:
    row = int(_marked_numbers(source, cells.typed_text([column])).argmax())
    mark = "," if "," in cells.column(column)[row] else "."
    return InputError(
        f"{_cell(source, cells, [column], row)} could have a decimal mark or a thousands "
        f"separator; pass --decimal '{mark}' or --thousands '{mark}'"
    )
