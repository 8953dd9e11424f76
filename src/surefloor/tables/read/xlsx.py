"""One sheet of an Excel workbook, held in memory."""

import re
import shlex
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fastexcel
import numpy as np
import polars as pl

from surefloor.data.cells import is_number
from surefloor.errors import InputError, listing
from surefloor.tables import limits
from surefloor.tables.cells import ByColumn, RawCells, blank
from surefloor.tables.marks import survey
from surefloor.tables.names import fold
from surefloor.tables.options import ReadOptions
from surefloor.tables.read.dialect import RawRow
from surefloor.tables.read.header import guess_layout
from surefloor.tables.read.totals import TOTAL, totals_row
from surefloor.tables.source import Source, explained, shown

# A cell that holds something. Empty ones, which only carry a format, close themselves.
_CELL = re.compile(rb"""c (?:[^<>]*? )?r=["']([A-Za-z]+)([0-9]+)["'][^<>/]*>""")
_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?$"
_DURATION_FORMAT = re.compile(rb'numFmtId="46"|\[(?:h+|m+|s+)\]', re.IGNORECASE)
_HEADER_ROWS = 10  # among which a sheet's header is looked for
_LONGEST_NOTES = 50  # rows
_DAY = 86_400_000  # milliseconds
_LONGEST_DURATION = 3653 * _DAY


@dataclass(frozen=True)
class _Column:
    text: pl.Series
    numbers: pl.Series  # where a cell is a true number
    truths: pl.Series
    times: pl.Series  # of day
    dates: pl.Series

    def text_at(self, rows: np.ndarray) -> list[str]:
        if not self.text.count():
            return [""] * len(rows)
        return self.text.gather(rows).fill_null("").to_list()

    def typed(self, rows: np.ndarray) -> pl.Series:
        """These rows in the type that they share, or else as text."""
        text = self.text.gather(rows)
        typed = (
            cells.gather(rows) for cells in (self.numbers, self.truths, self.times, self.dates)
        )
        cells = next((cells for cells in typed if 0 < cells.count() == text.count()), text)
        if cells.dtype.is_float() and _is_whole(cells).all():
            return cells.cast(pl.Int64)
        if cells.dtype == pl.Datetime and (cells.dt.truncate("1d") == cells).all():
            return cells.dt.date()
        return cells


def _is_whole(numbers: pl.Series) -> pl.Series:
    return (numbers == numbers.floor()) & (numbers.abs() <= 2**53)


class SheetSource(Source):
    unit = "row"
    has_sheets = True

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        super().__init__(path, name, options)
        self._cells: RawCells | None = self._load()
        survey(self, self._cells)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_cells": None}  # another process reads the sheet for itself

    def read(self, columns: Sequence[str], rows: range | None = None) -> Iterator[RawCells]:
        self._cells = self._cells or self._load()
        yield self._cells

    def _load(self) -> RawCells:
        remedy = "save it again, or pass --format if it is something else"
        damage = (fastexcel.FastExcelError, zipfile.BadZipFile, RuntimeError, ValueError)
        with explained(f"cannot read {self.name} as xlsx", remedy, *damage):
            self._require_small()
            book = fastexcel.read_excel(self.path.read_bytes())
            sheet = _columns(book, self._choose_sheet(book), _shows_durations(self.path))
        blanks = [blank(column.text) for column in sheet]
        filled = np.flatnonzero(~np.all(blanks, axis=0)) if sheet else np.empty(0, dtype=np.int64)
        filled = filled[filled >= (self.options.skip_rows or 0)]
        # Beyond the first rows, one row for each column that starts late, so that it gets a name.
        late = [filled[~empty[filled]][:1] for empty in blanks]
        first = np.unique(np.concatenate([filled[: limits.SAMPLE_ROWS], *late]))
        texts = zip(*(column.text_at(first) for column in sheet), strict=True)
        rows = [RawRow(at + 1, at + 1, list(row)) for at, row in zip(first, texts, strict=True)]
        layout = guess_layout(self, rows)

        data = filled[filled >= layout.skipped]
        named = {name: sheet[index] for name, index in layout.positions.items()}
        cells = self._typed_rows(named, data)
        ending = "".join(f"{c.text[int(data[-1])] or ''} " for c in sheet) if len(data) else ""
        if TOTAL.match(ending) and totals_row(self, [cells]):
            return self._typed_rows(named, data[:-1])
        return cells

    def _typed_rows(self, sheet: dict[str, _Column], rows: np.ndarray) -> RawCells:
        typed = {name: column.typed(rows) for name, column in sheet.items()}
        self.schema = {name: cells.dtype for name, cells in typed.items()}
        self.height = len(rows)
        stored = {name: column.numbers.gather(rows) for name, column in sheet.items()}
        return RawCells(ByColumn(typed), rows + 1, 1.0, ByColumn(stored))

    def _choose_sheet(self, book: fastexcel.ExcelReader) -> str:
        names = book.sheet_names
        wanted = self.options.sheet
        if not names:
            raise InputError(f"{self.name} has no sheets; save it again")
        if wanted is not None:
            found = [name for name in names if fold(name) == fold(wanted)]
            numbered = {str(place): name for place, name in enumerate(names, 1)}
            if found or wanted in numbered:
                return wanted if wanted in found else found[0] if found else numbered[wanted]
            raise InputError(
                f"{self.name} has no sheet {wanted!r} for --sheet; its sheets are {listing(names)}"
            )
        if len(names) == 1:
            return names[0]
        previews = [_Preview.of(book, name) for name in names]
        chosen = max(previews, key=lambda sheet: (sheet.is_data, sheet.looks_like_table))
        others = [sheet for sheet in previews if sheet is not chosen]
        rivals = [sheet.name for sheet in others if sheet.is_data or sheet.repeats_header(chosen)]
        if rivals:
            raise InputError(
                f"{self.name} has tables on the sheets {listing([chosen.name, *rivals])}, and only "
                f"one sheet is read. Name it, as --sheet {shlex.quote(chosen.name)}, or put all "
                "the rows on one"
            )
        self.note(
            f"read the sheet {shown(chosen.name)}, the only table among {listing(names)} (--sheet "
            "picks another)"
        )
        return chosen.name

    def _require_small(self) -> None:
        """Refuse before reading, since the reader sets memory aside for every cell in range."""
        remedy = "which is the limit; remove stray cells, or save the table as CSV or Parquet"
        with zipfile.ZipFile(self.path) as book:
            if not any(name.startswith("xl/") for name in book.namelist()):
                raise InputError(
                    f"{self.name} is a zip file but not an xlsx workbook; unpack it, or save it as "
                    "xlsx or CSV"
                )
            if sum(item.file_size for item in book.infolist()) > limits.MAX_XLSX_BYTES:
                raise InputError(
                    f"{self.name} unpacks to over {limits.MAX_XLSX_BYTES // 2**20:,} MB, {remedy}"
                )
            for name in book.namelist():
                if "worksheets/" in name and _cells_in_range(book, name) > limits.MAX_XLSX_CELLS:
                    raise InputError(
                        f"a sheet of {self.name} spans over {limits.MAX_XLSX_CELLS:,} cells, "
                        + remedy
                    )


def _cells_in_range(book: zipfile.ZipFile, member: str) -> int:
    height = 0
    letters = {b"A"}
    rest = b""
    with book.open(member) as sheet:
        while chunk := sheet.read(limits.BLOCK_BYTES):
            found = _CELL.findall(rest + chunk)
            if found:
                columns, rows = map(set, zip(*found, strict=True))
                letters |= columns
                height = max(height, *map(int, rows))
            rest = chunk[-200:]
    last = max((name.upper() for name in letters), key=lambda name: (len(name), name))
    width = sum((letter - 64) * 26**place for place, letter in enumerate(last[::-1][:9]))
    return height * width


@dataclass(frozen=True)
class _Preview:
    """The first rows of a sheet, which tell a table from a cover or a page of notes."""

    name: str
    visible: bool
    rows: list[list[str]]  # the filled cells of each row that has any

    @classmethod
    def of(cls, book: fastexcel.ExcelReader, name: str) -> "_Preview":
        sheet = book.load_sheet(name, header_row=None, dtypes="string")
        first = sheet.to_polars().head(limits.SAMPLE_ROWS).rows() if sheet.width else []
        rows = [[cell for cell in row if cell and cell.strip()] for row in first]
        return cls(name, sheet.visible == "visible", [row for row in rows if row])

    @property
    def looks_like_table(self) -> bool:
        return self.visible and len(self.rows) > 1 and max(map(len, self.rows)) > 1

    @property
    def is_data(self) -> bool:
        """Whether most rows hold a number, or there are more rows of cells than notes have."""
        numbered = sum(any(map(is_number, row)) for row in self.rows)
        is_long = self.looks_like_table and len(self.rows) > _LONGEST_NOTES
        return self.visible and (is_long or (len(self.rows) > 1 and 2 * numbered >= len(self.rows)))

    def repeats_header(self, other: "_Preview") -> bool:
        """Whether rows stand under most of the other sheet's column names, hidden or not."""
        widest: list[str] = max(other.rows[:_HEADER_ROWS], key=len, default=[])
        header = set(map(fold, widest))
        shared = (header.intersection(map(fold, row)) for row in self.rows[:-1][:_HEADER_ROWS])
        return any(2 * len(names) > len(header) for names in shared)


def _columns(book: fastexcel.ExcelReader, name: str, durations: bool) -> list[_Column]:
    """Read once for each type: as text alone numbers lose digits, and as numbers 007 becomes 7."""

    def read_as(dtype: Any) -> list[pl.Series]:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        return sheet.to_polars().get_columns() if sheet.width else []

    texts = read_as("string")
    any_dates = any(text.count() and text.str.contains(_DATE).any() for text in texts)
    no_dates = [pl.Series(dtype=pl.Null).clear(len(text)) for text in texts[:1]] * len(texts)
    moments = [read_as(dtype) if any_dates else no_dates for dtype in ("datetime", "duration")]
    columns = []
    for text, number, truth, date, span in zip(
        texts, read_as("float"), read_as("boolean"), *moments, strict=True
    ):
        if not text.count():  # one stray cell far to the right leaves thousands of these
            columns.append(_Column(text, number, truth, span, span))
            continue
        # Only true numbers and booleans can be read as booleans.
        is_truth = truth.is_not_null() & text.is_in(["true", "false"]).fill_null(False)
        number = number.set(truth.is_null() | is_truth, None)
        whole = number.cast(pl.Int64, strict=False).cast(pl.String)
        digits = whole.zip_with(_is_whole(number).fill_null(False), number.cast(pl.String))
        text = digits.zip_with(
            number.is_not_null(), text.str.to_uppercase().zip_with(is_truth, text)
        )
        time = dates = span  # null, unless Excel shows a cell as a date or time
        if span.count():
            text, time, dates = _tell_times_from_dates(text, date, span, durations)
        columns.append(_Column(text, number, truth.set(~is_truth, None), time, dates))
    return columns


def _shows_durations(path: Path) -> bool:
    with zipfile.ZipFile(path) as book:
        styles = (book.read(name) for name in book.namelist() if name.endswith("styles.xml"))
        return any(map(_DURATION_FORMAT.search, styles))


def _tell_times_from_dates(
    text: pl.Series, date: pl.Series, span: pl.Series, durations: bool
) -> tuple[pl.Series, pl.Series, pl.Series]:
    """The text, times of day and dates. A duration is text, such as 36:00:00.

    Excel stores all three as a `span` since 1900 or 1904, and the reader shows each as a date.
    """
    length = span.dt.total_milliseconds()
    is_clock = length.is_between(0, _DAY, closed="left").fill_null(False)
    time = (length.set(~is_clock, None) * 10**6).cast(pl.Time)
    if durations and (length < _LONGEST_DURATION).all():
        is_clock = length.is_not_null()
    clocks = [_clock(milliseconds) for milliseconds in length.filter(is_clock)]
    text = text.clone().scatter(is_clock.arg_true(), pl.Series(clocks, dtype=pl.String))
    return text, time, date.zip_with(length.is_not_null() & ~is_clock, date.clear(len(date)))


def _clock(milliseconds: int) -> str:
    minutes, rest = divmod(abs(milliseconds), 60_000)
    text = f"{minutes // 60:02}:{minutes % 60:02}:{rest / 1000:06.3f}".removesuffix(".000")
    return f"-{text}" if milliseconds < 0 else text
