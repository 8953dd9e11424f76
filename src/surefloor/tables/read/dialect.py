"""The separator and quoting of a text table, guessed from its first lines."""

import _csv
import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from surefloor.data.cells import is_number, means_missing
from surefloor.tables import limits
from surefloor.tables.options import ReadOptions

# The rarer a character is inside cells, the earlier it comes: 0,5;0,7 has two cells.
_SEPARATORS = "\t;|, "
_CONVINCING_LINES = 5


@dataclass(frozen=True)
class RawRow:
    first: int  # line numbers, counted from 1
    last: int
    cells: list[str]


@dataclass(frozen=True)
class TextFormat:
    sep: str = ","
    quote: str = '"'  # or "" for none
    spaced: bool = False  # spaces after a separator belong to it
    backslash: bool = False  # a quote inside quotes is \" rather than ""

    def reader(self, lines: Iterable[str]) -> "_csv.Reader":
        if csv.field_size_limit() < limits.MAX_ROW_BYTES:
            csv.field_size_limit(limits.MAX_ROW_BYTES)
        return csv.reader(
            lines,
            delimiter=self.sep,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.spaced or self.sep == " ",
            escapechar="\\" if self.backslash else None,
            strict=True,
        )

    def trimmed(self, cells: list[str], width: int = 0) -> list[str]:
        """Without the empty cell that spaces at the end of a space-separated line leave."""
        extra = self.sep == " " and len(cells) > width and not cells[-1]
        return cells[:-1] if extra else cells

    def sample(self, lines: Sequence[str], skipped: int = 0) -> list[RawRow]:
        """The rows that are well quoted and not blank. The full reading reports the others."""
        reader = self.reader(lines)
        rows = []
        while reader.line_num < len(lines):
            first = skipped + reader.line_num + 1
            try:
                cells = self.trimmed(next(reader))
            except csv.Error:
                continue
            if any(map(str.strip, cells)):
                rows.append(RawRow(first, skipped + reader.line_num, cells))
        return rows


def usual_width(rows: Sequence[RawRow]) -> int:
    """The width that holds most cells, so that many short title rows do not outvote a table."""
    counts = Counter(len(row.cells) for row in rows)
    repeated = [width for width, count in counts.items() if count > 1 and width > 1] or counts
    return max(repeated, key=lambda width: counts[width] * width, default=0)


def guess_dialect(lines: Sequence[str], options: ReadOptions, fallback: str) -> TextFormat:
    """`fallback` is the separator where no other splits the lines."""
    text = "".join(lines)
    if options.sep is not None:
        return _best_quoting(lines, text, options.sep, options.quote)
    if _is_one_column_with_commas(lines):
        return _best_quoting(lines, text, ";", options.quote)
    candidates = [_best_quoting(lines, text, s, options.quote) for s in _SEPARATORS if s in text]
    fit = {dialect: _fit(dialect, lines) for dialect in candidates}
    best = max(fit, key=fit.__getitem__, default=None)
    if best is None or not fit[best][0]:
        return _best_quoting(lines, text, fallback, options.quote)
    return best


def _is_one_column_with_commas(lines: Sequence[str]) -> bool:
    cells = [line.strip() for line in lines if line.strip()]
    return (
        any("," in cell for cell in cells)
        and not set(cells[0]) & set(",;\t|")
        and all(is_number(cell) or means_missing(cell) for cell in cells[1:])
    )


def _fit(dialect: TextFormat, lines: Sequence[str]) -> tuple[int, bool]:
    """How many lines split into rows of one width, and whether the first is among them."""
    rows = dialect.sample(lines)
    width = usual_width(rows)
    even = [row for row in rows if len(row.cells) == width]
    if width < 2 or (dialect.sep == " " and not _has_number_column(even[1:] or even)):
        return 0, False
    if len(even) * width < len(rows) - len(even) and dialect.sep != ",":
        return 0, False
    return sum(row.last - row.first + 1 for row in even), rows[0] is even[0]


def _has_number_column(rows: Sequence[RawRow]) -> bool:
    columns = zip(*(row.cells for row in rows[:20]), strict=True)
    return any(all(is_number(cell) or means_missing(cell) for cell in cells) for cells in columns)


def _best_quoting(lines: Sequence[str], text: str, sep: str, quote: str | None) -> TextFormat:
    dialect = TextFormat(sep, '"' if quote is None else quote)
    if quote is None and "'" in text and _is_single_quoted(lines, text, sep):
        dialect = replace(dialect, quote="'")
    if sep != " " and f"{sep} " in text and _is_spaced(dialect, lines):
        dialect = replace(dialect, spaced=True)
    if dialect.quote and f"\\{dialect.quote}" in text:
        escaped = replace(dialect, backslash=True)
        dialect = max(dialect, escaped, key=lambda choice: _fit(choice, lines))
    if quote is None and sep == "\t" and '"' in text:
        # Many programs write tab-separated text with no quoting at all.
        bare = replace(dialect, quote="", backslash=False)
        rows = bare.sample(lines)
        if len({len(row.cells) for row in rows}) == 1 and len(dialect.sample(lines)) < len(rows):
            return bare
    return dialect


def _is_single_quoted(lines: Sequence[str], text: str, sep: str) -> bool:
    start = f"(?:^|{re.escape(sep)}) *"
    end = f"(?:{re.escape(sep)}|\r|$)"
    if re.search(f'{start}"', text, re.MULTILINE):
        return False
    wrapped = re.compile(f"{start}'[^']*'{end}")
    found = [bool(wrapped.search(line)) for line in lines if line.strip()]
    return 2 * sum(found) > len(found) and (found[0] or sum(found) >= _CONVINCING_LINES)


def _is_spaced(dialect: TextFormat, lines: Sequence[str]) -> bool:
    def cells(choice: TextFormat) -> list[str]:
        return [cell for row in choice.sample(lines) for cell in row.cells[1:] if cell]

    def stray_quotes(found: list[str]) -> int:
        return sum(cell[0] == " " and cell.lstrip(" ")[:1] == dialect.quote for cell in found)

    plain = cells(dialect)
    if plain and all(cell[0] == " " for cell in plain):
        return True
    return stray_quotes(plain) > stray_quotes(cells(replace(dialect, spaced=True)))
