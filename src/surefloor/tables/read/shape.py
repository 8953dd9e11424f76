"""Proves, at NumPy's speed, that polars will read a block of text as the csv module does.

polars pads short rows and is lenient with quotes, so it only gets blocks that pass this check.
"""

from dataclasses import dataclass

import numpy as np

from surefloor.data.arrays import Ints
from surefloor.data.cells import SPACES
from surefloor.tables.read.dialect import TextFormat

_LF, _CR, _SPACE = b"\n\r "
_VISIBLE = bytes(range(33, 127))


@dataclass(frozen=True)
class Shape:
    length: int  # bytes in whole rows; the rest of the block is inside an open quote
    starts: Ints  # lines above each row
    lines: int
    quoted: bool
    may_have_blank_rows: bool
    cell_ends: Ints | None = None  # where there are quotes, the bytes that end a cell


def regular_shape(block: bytes, dialect: TextFormat, width: int) -> Shape | None:
    """The shape, if every row has `width` cells, is plainly quoted and ends in LF or CRLF."""
    if dialect.backslash or not dialect.sep.isascii() or not block.endswith(b"\n"):
        return None
    rows = _bare_rows(block, dialect, width)
    if rows:
        return Shape(len(block), np.arange(rows), rows, quoted=False, may_have_blank_rows=False)
    data = np.frombuffer(block, dtype=np.uint8)
    sep = ord(dialect.sep)
    if b"\r" in block and (data[np.flatnonzero(data == _CR) + 1] != _LF).any():
        return None
    quoted = bool(dialect.quote) and dialect.quote.encode() in block
    wanted = data == sep
    wanted |= data == _LF
    if quoted:
        wanted |= data == ord(dialect.quote)
    marks = np.flatnonzero(wanted)
    kinds = data[marks]
    feeds = marks[kinds == _LF] if quoted else None
    if quoted:
        is_quote = kinds == ord(dialect.quote)
        if dialect.spaced or not _quotes_wrap_cells(data, marks[is_quote], dialect):
            return None
        outside = ~(np.logical_xor.accumulate(is_quote) | is_quote)
        marks = marks[outside]
        kinds = kinds[outside]

    is_end = kinds == _LF
    rows = int(np.count_nonzero(is_end))
    if not rows or len(marks) < rows * width or not is_end[width - 1 : rows * width : width].all():
        return None
    if sep == _SPACE and (b" \r" in block or (np.diff(marks, prepend=-1) == 1).any()):
        return None  # runs of spaces are one separator
    ends = marks[width - 1 : rows * width : width]
    begins = np.concatenate(([0], ends[:-1] + 1))
    cell_ends = marks[: rows * width] if quoted else None
    blanks = _may_start_blank(data, begins, dialect)
    if feeds is None or len(feeds) == rows:
        return Shape(int(ends[-1]) + 1, np.arange(rows), rows, quoted, blanks, cell_ends)
    lines = int(np.searchsorted(feeds, ends[-1])) + 1
    return Shape(
        int(ends[-1]) + 1, np.searchsorted(feeds, begins), lines, quoted, blanks, cell_ends
    )


def _bare_rows(block: bytes, dialect: TextFormat, width: int) -> int:
    """How many rows there are, if none is empty and cells hold only visible ASCII; else 0."""
    sep = dialect.sep.encode()
    if sep == b" " or _SPACE in block:
        return 0
    empty_row = sep * (width - 1) + b"\n"
    marks = block.translate(None, _VISIBLE.translate(None, sep + dialect.quote.encode()))
    rows = len(marks) // width
    if marks != empty_row * rows or block.startswith(empty_row) or b"\n" + empty_row in block:
        return 0
    return rows


def _may_start_blank(data: np.ndarray, begins: Ints, dialect: TextFormat) -> bool:
    """Whether some row's first cell, by its first byte inside any quote, could be blank."""
    doubtful = np.zeros(256, dtype=bool)
    doubtful[[text.encode()[0] for text in SPACES + dialect.sep + dialect.quote]] = True
    if dialect.quote:
        begins = begins + (data[begins] == ord(dialect.quote))
    return bool(doubtful[data[begins]].any())


def _quotes_wrap_cells(data: np.ndarray, quotes: Ints, dialect: TextFormat) -> bool:
    """Whether quotes open only at a cell's start and close only at its end, doubled ones aside."""
    borders = np.zeros(256, dtype=bool)
    borders[[ord(dialect.sep), ord(dialect.quote), _LF, _CR]] = True
    # Before the first byte comes, by NumPy's wrapping, the block's last line end.
    return bool(borders[data[quotes[::2] - 1]].all() and borders[data[quotes[1::2] + 1]].all())
