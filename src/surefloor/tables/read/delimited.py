"""CSV, TSV and other text tables, with every cell kept as text."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from surefloor.data.arrays import Ints
from surefloor.errors import InputError, counted
from surefloor.tables import limits
from surefloor.tables.cells import ByColumn, ByRow, RawCells, blank
from surefloor.tables.formulas import unescaped
from surefloor.tables.marks import survey
from surefloor.tables.options import ReadOptions
from surefloor.tables.read.dialect import TextFormat, guess_dialect
from surefloor.tables.read.header import HeaderRows, guess_layout
from surefloor.tables.read.shape import Shape, regular_shape
from surefloor.tables.read.text import text_blocks
from surefloor.tables.read.totals import TOTAL, totals_row
from surefloor.tables.source import Source, shown

_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_BINARY = re.compile(r"[\x01-\x08\x0e-\x19]")
_FEWEST_SAMPLE_LINES = 8


class DelimitedSource(Source):
    by_column = False

    def __init__(self, path: Path, name: str, options: ReadOptions, usual_sep: str) -> None:
        super().__init__(path, name, options)
        skipped = options.skip_rows or 0
        lines = self._first_lines(skipped)
        stated = _SEP_LINE.fullmatch(lines[0]) if lines else None
        if stated:
            options = replace(options, sep=options.sep or stated[1])
            lines = lines[1:]
            skipped = skipped + 1
        if options.format == "tsv":
            options = replace(options, sep=options.sep or "\t")
        self._dialect = dialect = guess_dialect(lines, options, usual_sep)
        self._refuse_binary("".join(lines))
        self._describe(dialect, usual_sep)
        self.point_is_usual = dialect.sep not in ";\t"

        rows = dialect.sample(lines, skipped)
        if not rows and any(map(str.strip, lines)) and dialect.quote in "".join(lines):
            self._parse_with_csv("".join(lines).encode(), skipped, last=True, width=None)
        # With commas, an extra cell is more often a decimal comma than a row name without quotes.
        row_names = dialect.sep != "," or (
            bool(rows) and lines[rows[-1].first - skipped - 1].startswith('"')
        )
        layout = guess_layout(self, rows, row_names, by_spaces=dialect.sep == " ")
        self._layout = layout = _with_unescaped_names(layout)
        self.schema = dict.fromkeys(layout.positions, pl.String())
        self._unnamed = np.delete(np.arange(layout.width), list(layout.positions.values()))
        data = [r for r in rows if r.first > layout.skipped and len(r.cells) == layout.width]
        data = data[: limits.sample_rows(layout.width)]
        places = np.array([row.first for row in data], dtype=np.int64)
        survey(self, RawCells(self._by_row([row.cells for row in data]), places))

    def read(self, columns: Sequence[str], rows: range | None = None) -> Iterator[RawCells]:
        for cells, ending in self._read(columns):
            last_line = ending.rstrip(b"\r\n\t ,;").splitlines()[-1:] or [b""]
            if TOTAL.match(last_line[0].decode(errors="ignore")):
                cells = cells.keep(cells.places != self._totals_line)
            yield cells

    @cached_property
    def _totals_line(self) -> int:
        return totals_row(self, (cells for cells, _ in self._read(list(self.schema)))) or 0

    def _read(self, columns: Sequence[str]) -> Iterator[tuple[RawCells, bytes]]:
        """Each block's rows, and the end of its text."""
        layout = self._layout
        size = limits.BLOCK_BYTES * (1 if layout.width <= limits.WIDE else 2)
        line = layout.skipped
        rest = b""
        for block, done in chain(text_blocks(self, size, line), [(b"", 1.0)]):
            if len(rest) > limits.MAX_ROW_BYTES:
                raise limits.row_too_long(self.where(line + 1))
            last = not block
            block = rest + block
            if not block:
                return
            shape = None if last else regular_shape(block, self._dialect, layout.width)
            if shape is not None and self._polars_can_read(shape):
                cells = self._parse_with_polars(block, line, shape, columns)
                lines = shape.lines
                rest = block[shape.length :]
            else:
                rows, places, lines, rest = self._parse_with_csv(block, line, last, layout.width)
                cells = RawCells(self._require_named(self._by_row(rows), places), places)
            line += lines
            if len(cells):
                yield replace(cells, done=done), block[-limits.SAMPLE_BYTES :]

    def _first_lines(self, skipped: int) -> list[str]:
        lines: list[bytes] = []
        for block, _ in text_blocks(self, limits.SAMPLE_BYTES, skipped):
            lines += block.splitlines(keepends=True)
            filled = sum(bool(line.strip()) for line in lines)
            if filled >= _FEWEST_SAMPLE_LINES or len(lines) > limits.SAMPLE_BYTES:
                break
        first = next((index for index, line in enumerate(lines) if line.strip()), 0)
        return [line.decode() for line in lines[: first + limits.SAMPLE_ROWS]]

    def _refuse_binary(self, text: str) -> None:
        if len(_BINARY.findall(text.replace(self._dialect.sep, ""))) > 2 + len(text) / 20:
            raise InputError(
                f"{self.name} does not look like text; save it as CSV, Parquet, JSON Lines or "
                "xlsx, or check --format and --encoding"
            )

    def _describe(self, dialect: TextFormat, usual_sep: str) -> None:
        if self.options.sep is None and dialect.sep != usual_sep:
            self.note(f"cells are separated by {dialect.sep!r} (--sep overrides)")
        if self.options.quote is None and dialect.quote != '"':
            quoting = "single quotes wrap cells" if dialect.quote else "quotes are ordinary text"
            self.note(f"{quoting} (--quote overrides)")
        if dialect.backslash:
            self.note("a backslash escapes the character after it")

    def _polars_can_read(self, shape: Shape) -> bool:
        if self._layout.width == 1 and shape.may_have_blank_rows:
            return False  # blank lines at the end are no rows, which only the csv path tells
        return shape.lines == len(shape.starts) or not self._doubts_quotes()

    def _doubts_quotes(self) -> bool:
        return self._dialect.sep == "\t" and self.options.quote is None

    def _parse_with_polars(
        self, block: bytes, line: int, shape: Shape, columns: Sequence[str]
    ) -> RawCells:
        layout = self._layout
        sep = self._dialect.sep.encode()
        text = block[: shape.length]
        places = shape.starts + (line + 1)
        if layout.width <= limits.WIDE and not (shape.may_have_blank_rows or len(self._unnamed)):
            wanted = sorted({layout.positions[name] for name in columns}) or [0]
            found = dict(
                zip(wanted, self._read_csv(text, shape, layout.width, wanted), strict=True)
            )
            return RawCells(ByColumn({c: found[layout.positions[c]] for c in columns}), places)
        # With each cell on a line of its own, the whole block is one column.
        if shape.cell_ends is None:
            text = text.replace(sep, b"\n")
        else:
            data = np.frombuffer(text, dtype=np.uint8).copy()
            data[shape.cell_ends] = ord("\n")
            text = data.tobytes()
        (every,) = self._read_csv(text, shape, 1, [0])
        by_row = ByRow(every.rechunk(), layout.width, layout.positions)
        cells = RawCells(self._require_named(by_row, places), places)
        if not shape.may_have_blank_rows:
            return cells
        empty = by_row.blank_rows()
        if empty.any():
            self.note("skipped rows in which every cell is empty")
        return cells.keep(~empty)

    def _read_csv(
        self, text: bytes, shape: Shape, width: int, wanted: list[int]
    ) -> list[pl.Series]:
        dialect = self._dialect
        # Under a header of ours, since polars takes some first bytes for a BOM or for compression.
        header = dialect.sep.join(f"c{index}" for index in range(width))
        columns = pl.read_csv(
            f"{header}\n".encode() + text,
            columns=None if len(wanted) == width else wanted,
            separator=dialect.sep,
            quote_char=dialect.quote or None,
            infer_schema=False,
            null_values="" if shape.quoted else None,
        ).get_columns()
        if dialect.spaced:
            columns = [cells.str.strip_chars_start(" ").replace("", None) for cells in columns]
        return list(map(unescaped, columns)) if b"'" in text else columns

    def _parse_with_csv(
        self, block: bytes, line: int, last: bool, width: int | None
    ) -> tuple[list[list[str]], np.ndarray, int, bytes]:
        """The rows, their line numbers, the lines that they take, and an unfinished last row."""
        lines = block.splitlines(keepends=True)
        reader = self._dialect.reader(map(bytes.decode, lines))
        rows: list[list[str]] = []
        places: list[int] = []
        taken = 0  # lines that have been parsed
        gaps = 0  # blank lines since the last row of a table of one column
        try:
            for cells in reader:
                start = taken
                taken = reader.line_num
                if width == 1 and not lines[start].strip(b"\r\n "):
                    gaps += 1
                    continue
                if width != 1 and not any(map(str.strip, cells)):
                    if len(cells) > 1 and self._dialect.sep != " ":
                        self.note("skipped rows in which every cell is empty")
                    continue
                place = line + start + 1
                if width is not None:
                    cells = self._dialect.trimmed(cells, width)
                    if len(cells) != width:
                        raise self._ragged(place, cells, lines[start])
                if taken > start + 1 and self._doubts_quotes():
                    self._require_one_row(place, lines[start:taken], len(cells))
                # With one column, a blank line is how an empty cell is written, if a row follows.
                rows += [*[[""]] * gaps, cells]
                places += range(place - gaps, place + 1)
                gaps = 0
        except csv.Error as error:
            if last or "end of data" not in str(error):
                raise self._misquoted(line + taken + 1, lines[taken], str(error)) from None
        taken -= gaps  # the next block shows whether a row follows them
        return rows, np.array(places, dtype=np.int64), taken, b"".join(lines[taken:])

    def _by_row(self, rows: list[list[str]]) -> ByRow:
        cells = pl.Series([cell or None for row in rows for cell in row], dtype=pl.String)
        return ByRow(unescaped(cells), self._layout.width, self._layout.positions)

    def _require_named(self, cells: ByRow, places: Ints) -> ByRow:
        unnamed = cells.at(self._unnamed)
        filled = np.flatnonzero(~blank(unnamed))
        if len(filled):
            first = int(filled[0])
            index, row = divmod(first, len(places))
            raise InputError(
                f"{self.where(places[row])} has {shown(unnamed[first])} in column "
                f"{self._unnamed[index] + 1}, which has no name and is empty above; name that "
                "column in the header, or fix the row"
            )
        return cells

    def _require_one_row(self, line: int, lines: list[bytes], width: int) -> None:
        if width > 1 and all(text.count(b"\t") == width - 1 for text in lines):
            raise InputError(
                f"a quote on {self.where(line)} joins {len(lines):,} lines that each look like a "
                "whole row; pass --quote none if they are rows, or --quote '\"' if they are one"
            )

    def _ragged(self, line: int, cells: list[str], text: bytes) -> InputError:
        width = self._layout.width
        if len(cells) > width:
            detail = f"column {width + 1} holds {shown(cells[width])}"
            remedy = f"put quotes around any cell that holds {self._dialect.sep!r}"
        else:
            lacking = [name for name, at in self._layout.positions.items() if at >= len(cells)]
            detail = f"it ends before column {lacking[0] if lacking else width!r}"
            remedy = "fix or remove that row"
        return InputError(
            f"{self.where(line)} has {counted(len(cells), 'cell')} but the table has "
            f"{counted(width, 'column')}: {detail}, in {shown(text.decode().rstrip())}; {remedy}, "
            "or check --sep, --quote and --skip-rows"
        )

    def _misquoted(self, line: int, text: bytes, reason: str) -> InputError:
        if "field limit" in reason:
            return limits.row_too_long(self.where(line))
        fault = "is never closed" if "end of data" in reason else "is not closed properly"
        cells = next(replace(self._dialect, quote="").reader([text.decode()]), [])
        quote = self._dialect.quote
        opened = (i for i, cell in enumerate(cells) if cell[:1] == quote != cell[1:][-1:])
        index = next(opened, None)
        place = "" if index is None else f", column {index + 1}"
        value = text.decode().rstrip() if index is None else cells[index]
        return InputError(
            f"{self.where(line)}{place}: the quote in {shown(value)} {fault}; close it and double "
            "any quote inside a cell, or pass --quote none to read quotes as text"
        )


def _with_unescaped_names(layout: HeaderRows) -> HeaderRows:
    names = unescaped(pl.Series(list(layout.positions), dtype=pl.String))
    if names.is_duplicated().any():  # then the apostrophes are not ours
        return layout
    return replace(
        layout, positions=dict(zip(names.to_list(), layout.positions.values(), strict=True))
    )
