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

from surefloor.errors import InputError, counted
from surefloor.tables import limits
from surefloor.tables.marks import survey
from surefloor.tables.options import ReadOptions
from surefloor.tables.read.dialect import Dialect, guess_dialect
from surefloor.tables.read.header import guess_layout
from surefloor.tables.read.shape import Shape, regular_shape
from surefloor.tables.read.text import text_blocks
from surefloor.tables.read.totals import TOTAL, totals_row
from surefloor.tables.source import RawCells, Source, blank, shown

_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_BINARY = re.compile(r"[\x01-\x08\x0e-\x19]")
_FEWEST_SAMPLE_LINES = 8


class DelimitedSource(Source):
    def __init__(self, path: Path, name: str, options: ReadOptions, usual_sep: str) -> None:
        super().__init__(path, name, options)
        skipped = options.skip_rows or 0
        lines = self._first_lines(skipped)
        if lines and (stated := _SEP_LINE.fullmatch(lines[0])):
            options = replace(options, sep=options.sep or stated[1])
            lines, skipped = lines[1:], skipped + 1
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
        self._layout = layout = guess_layout(self, rows, row_names)
        self.schema = dict.fromkeys(layout.positions, pl.String())
        data = [r for r in rows if r.first > layout.skipped and len(r.cells) == layout.width]
        columns = self._as_columns([row.cells for row in data])
        sample = {name: columns[index] for name, index in layout.positions.items()}
        survey(self, RawCells(sample, np.array([row.first for row in data], dtype=np.int64)))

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
        unnamed = sorted(set(range(layout.width)) - set(layout.positions.values()))
        wanted = sorted({*(layout.positions[name] for name in columns), *unnamed}) or [0]
        line, rest = layout.skipped, b""
        for block, done in chain(text_blocks(self, limits.BLOCK_BYTES, line), [(b"", 1.0)]):
            if len(rest) > limits.MAX_ROW_BYTES:
                raise limits.row_too_long(self.where(line + 1))
            last, block = not block, rest + block
            if not block:
                return
            shape = None if last else regular_shape(block, self._dialect, layout.width)
            if shape is not None and self._polars_can_read(shape):
                found, places = self._parse_with_polars(block, line, shape, wanted)
                lines, rest = shape.lines, block[shape.length :]
            else:
                rows, places, lines, rest = self._parse_with_csv(block, line, last, layout.width)
                found = self._as_columns(rows)
            line += lines
            for index in unnamed:
                self._require_empty(found[index], places, index)
            if len(places):
                named = {name: found[layout.positions[name]] for name in columns}
                yield RawCells(named, places, done), block[-limits.SAMPLE_BYTES :]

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

    def _describe(self, dialect: Dialect, usual_sep: str) -> None:
        if self.options.sep is None and dialect.sep != usual_sep:
            self.note(f"cells are separated by {dialect.sep!r} (--sep overrides)")
        if self.options.quote is None and dialect.quote != '"':
            quoting = "single quotes wrap cells" if dialect.quote else "quotes are ordinary text"
            self.note(f"{quoting} (--quote overrides)")
        if dialect.backslash:
            self.note("a backslash escapes the character after it")

    def _polars_can_read(self, shape: Shape) -> bool:
        if self._layout.width == 1 and shape.may_have_blank_rows:
            return False  # only the csv module tells a blank line from a quoted empty cell
        return shape.lines == len(shape.starts) or not self._doubts_quotes()

    def _doubts_quotes(self) -> bool:
        return self._dialect.sep == "\t" and self.options.quote is None

    def _parse_with_polars(
        self, block: bytes, line: int, shape: Shape, wanted: list[int]
    ) -> tuple[dict[int, pl.Series], np.ndarray]:
        dialect, width = self._dialect, self._layout.width
        if shape.may_have_blank_rows:
            wanted = list(range(width))
        # Under a header of ours, since polars takes some first bytes for a BOM or for compression.
        header = dialect.sep.join(f"c{index}" for index in range(width))
        frame = pl.read_csv(
            b"".join((header.encode(), b"\n", memoryview(block)[: shape.length])),
            columns=None if len(wanted) == width else wanted,
            separator=dialect.sep,
            quote_char=dialect.quote or None,
            infer_schema=False,
            null_values="" if shape.quoted else None,
        )
        found = dict(zip(wanted, frame.get_columns(), strict=True))
        if dialect.spaced:
            stripped = {index: cells.str.strip_chars_start(" ") for index, cells in found.items()}
            found = {index: cells.replace("", None) for index, cells in stripped.items()}
        places = shape.starts + (line + 1)
        if shape.may_have_blank_rows:
            empty = np.ones(len(places), dtype=bool)
            for cells in found.values():
                if not (empty := empty & blank(cells)).any():
                    return found, places
            self.note("skipped rows in which every cell is empty")
            found = {index: cells.filter(~empty) for index, cells in found.items()}
            places = places[~empty]
        return found, places

    def _parse_with_csv(
        self, block: bytes, line: int, last: bool, width: int | None
    ) -> tuple[list[list[str]], np.ndarray, int, bytes]:
        """The rows, their line numbers, the lines that they take, and an unfinished last row."""
        lines = block.splitlines(keepends=True)
        reader = self._dialect.reader(map(bytes.decode, lines))
        rows, places, taken = [], [], 0
        try:
            for cells in reader:
                start, taken = taken, reader.line_num
                if not any(map(str.strip, cells)) and (
                    width != 1 or not lines[start].strip(b"\r\n ")
                ):
                    if width == 1 or (len(cells) > 1 and self._dialect.sep != " "):
                        self.note("skipped rows in which every cell is empty")
                    continue
                if width is not None and len(cells := self._dialect.trimmed(cells, width)) != width:
                    raise self._ragged(line + start + 1, cells, lines[start])
                if taken > start + 1 and self._doubts_quotes():
                    self._require_one_row(line + start + 1, lines[start:taken], len(cells))
                rows.append(cells)
                places.append(line + start + 1)
        except csv.Error as error:
            if last or "end of data" not in str(error):
                raise self._misquoted(line + taken + 1, lines[taken], str(error)) from None
        return rows, np.array(places, dtype=np.int64), taken, b"".join(lines[taken:])

    def _as_columns(self, rows: list[list[str]]) -> dict[int, pl.Series]:
        width = self._layout.width
        columns = zip(*rows, strict=True) if rows else [()] * width
        return {
            index: pl.Series([cell or None for cell in cells], dtype=pl.String)
            for index, cells in enumerate(columns)
        }

    def _require_empty(self, cells: pl.Series, places: np.ndarray, index: int) -> None:
        if len(filled := np.flatnonzero(~blank(cells))):
            row = int(filled[0])
            raise InputError(
                f"{self.where(places[row])} has {shown(cells[row])} in column {index + 1}, which "
                "has no name and is empty above; name that column in the header, or mend the row"
            )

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
            remedy = "mend or remove that row"
        return InputError(
            f"{self.where(line)} has {counted(len(cells), 'cell')} but the table has "
            f"{counted(width, 'column')}: {detail}, in {shown(text.decode().rstrip())}; {remedy}, "
            "or check --sep, --quote and --skip-rows"
        )

    def _misquoted(self, line: int, text: bytes, reason: str) -> InputError:
        if "field limit" in reason:
            return limits.row_too_long(self.where(line))
        fault = "is never closed" if "end of data" in reason else "does not close at a cell's end"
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
