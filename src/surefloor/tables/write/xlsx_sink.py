"""Writes an Excel sheet a row at a time. Text stays text, whatever it starts with."""

import datetime
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from decimal import ROUND_FLOOR, Context, Decimal
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter

from surefloor.errors import InputError
from surefloor.tables.batch import Batch
from surefloor.tables.literals import as_text
from surefloor.tables.write.sinks import Sink

MAX_ROWS = 2**20  # these three limits are Excel's
MAX_COLUMNS = 2**14
MAX_TEXT = 2**15 - 1
_MAX_LIST = 255  # characters of a drop-down that is not kept on a sheet

_EXCEL_DIGITS = Context(prec=15, rounding=ROUND_FLOOR)
_ELSEWHERE = "write CSV or Parquet instead"


class _AllDigits(float):
    """xlsxwriter formats a float with 16 digits, which is one too few to give it back."""

    def __format__(self, spec: str) -> str:
        return float.__repr__(self)


def _rounded_down(number: float | None) -> float | None:
    """Excel keeps 15 digits, and its own rounding could raise a floor."""
    if number is None or not math.isfinite(number):
        return number
    return float(_EXCEL_DIGITS.create_decimal(repr(number)))


def require_fits(rows: int, columns: int) -> None:
    if rows >= MAX_ROWS or columns > MAX_COLUMNS:
        raise InputError(
            f"an xlsx sheet holds at most {MAX_ROWS - 1:,} rows and {MAX_COLUMNS:,} columns; "
            + _ELSEWHERE
        )


def _require_short(texts: Sequence[object], where: Callable[[int], str]) -> None:
    for at, text in enumerate(texts):
        # Excel counts UTF-16 units, of which an emoji takes two.
        units = len(text.encode("utf-16-le")) // 2 if isinstance(text, str) else 0
        if units > MAX_TEXT:
            raise InputError(
                f"{where(at)} has {units:,} characters, as Excel counts them, and an xlsx cell "
                f"holds {MAX_TEXT:,}; {_ELSEWHERE}"
            )


@contextmanager
def sheet_sink(path: Path, scratch: Path) -> Iterator[Sink]:
    book = xlsxwriter.Workbook(
        path, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
    )
    sheet = book.add_worksheet()
    with sheet.row_data_fh:  # the file of rows, which a failed run would leave open
        yield _Sheet(book, sheet).write
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise OSError(str(error)) from error


class _Sheet:
    def __init__(self, book: Any, sheet: Any) -> None:
        self._book = book
        self._sheet = sheet
        self._sheet.freeze_panes(1, 0)
        self._date = book.add_format({"num_format": "yyyy-mm-dd"})
        self._datetime = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        self._row = 0

    def write(self, batch: Batch, added: pl.DataFrame) -> None:
        require_fits(max(self._row - 1, 0) + len(batch), len(batch.own_names) + added.width)
        frame = pl.DataFrame(batch.columns() | added.to_dict())
        _require_short(frame.columns, lambda at: f"the name of column {at + 1}")
        for column, cells in enumerate(added if not self._row else (), len(batch.own_names)):
            if isinstance(cells.dtype, pl.Enum):
                self._offer(column, cells.dtype.categories.to_list())
        rows = zip(*(self._values(cells, batch) for cells in frame), strict=True)
        for values in rows if self._row else [frame.columns, *rows]:
            for column, value in enumerate(values):
                if value is not None and value != "":
                    self._write_cell(self._row, column, value)
            self._row += 1

    def _offer(self, column: int, choices: list[str]) -> None:
        """Give a column a drop-down. Other text can still be typed, after a question."""
        # As text, or Excel would turn a label such as 1-2 into a date.
        self._sheet.set_column(column, column, 18, self._book.add_format({"num_format": "@"}))
        source: list[str] | str = choices
        if len(",".join(choices)) > _MAX_LIST or re.search('[,"]', "".join(choices)):
            listed = self._book.add_worksheet("choices")
            listed.hide()
            for row, choice in enumerate(choices):
                listed.write_string(row, 0, choice)
            source = f"=choices!$A$1:$A${len(choices)}"
        if choices:
            rule = {"validate": "list", "source": source, "error_type": "warning"}
            self._sheet.data_validation(1, column, MAX_ROWS - 1, column, rule)

    def _values(self, cells: pl.Series, batch: Batch) -> list[Any]:
        if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
            cells = cells.dt.to_string("iso")  # Excel has no time zones
        values = as_text(cells).to_list()
        _require_short(values, lambda row: f"{batch.where(row)}, column {cells.name!r}")
        in_file = batch.own_names.get(cells.name)
        if in_file is None and cells.dtype.is_float():
            return list(map(_rounded_down, values))
        if in_file is not None and batch.cells.stored and cells.dtype == pl.String:
            pairs = zip(values, batch.cells.stored.stack([in_file]), strict=True)
            return [text if number is None else number for text, number in pairs]
        return values

    def _write_cell(self, row: int, column: int, value: Any) -> None:
        sheet = self._sheet
        if isinstance(value, bool):
            sheet.write_boolean(row, column, value)
        elif isinstance(value, float) and math.isfinite(value):
            sheet.write_number(row, column, _AllDigits(value))
        elif isinstance(value, int | Decimal) and _EXCEL_DIGITS.create_decimal(value) == value:
            sheet.write_number(row, column, float(value))
        elif isinstance(value, datetime.date) and value.year > 1900:
            timed = isinstance(value, datetime.datetime)
            sheet.write_datetime(row, column, value, self._datetime if timed else self._date)
        elif (text := str(value)).startswith("<r>") and text.endswith("</r>"):
            # xlsxwriter would copy this into the file as markup, unless it comes in pieces.
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, column, text)
