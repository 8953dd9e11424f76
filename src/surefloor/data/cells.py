"""What a cell of text means: a number, a time, a gap, or just text.

Tables, context columns and exports all take their grammar from here. polars is imported late, since
a certificate on a plain score needs none of it.
"""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

# What Python's str.strip removes, so that polars and `labels.spelling` agree on what is blank.
SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))

# The usual ways to write that a value is missing, in lower case.
MISSING_WORDS = (
    *("", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "missing"),
    *("\\n", "?", ".", "-", "--", "–", "—", "#n/a", "#div/0!", "#value!", "#num!", "#ref!"),
)

# A number as programs write it. Python, polars and SQL engines all read this pattern alike.
PLAIN_NUMBER = "[+-]?(?:[0-9]+[.]?[0-9]*|[.][0-9]+)(?:[eE][+-]?[0-9]+)?"

OTHER_MARK = {".": ",", ",": "."}

# Other forms of the characters of a number. Not NFKC, which would turn 2² into 22.
PLAIN_CHARACTERS = dict(
    zip("０１２３４５６７８９．，＋－％−’\xa0\u202f\u2009", "0123456789.,+-%-'   ", strict=True)
)

# A word is a run of letters and digits. Accents that are written apart belong to their letter.
WORD = r"[\p{L}\p{M}\p{N}]+"

_CLOCK = "(?:[01][0-9]|2[0-3])(?::[0-5][0-9](?::[0-5][0-9](?:[.,][0-9]+)?)?)?"
_OFFSET = "[+-](?:[01][0-9]|2[0-3])(?::?[0-5][0-9])?"
_TIME = f"^[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}(?:[ tT]{_CLOCK}(?: ?(?:[zZ]|utc|UTC|{_OFFSET}))?)?$"
SECONDS_A_DAY = 86_400

# Dates and amounts that stay text: 01/02/2024 may be either of two days, and $5 is not €5.
_LOCAL_DAYS = (
    r"\d\d?[-/. ]+\w{1,9}[-/., ]+\d{4}",
    r"\d{4}[/.]\d\d?[/.]\d\d?",
    r"\d{4}-(?:\d-\d\d?|\d\d-\d)",  # ISO 8601 but for a leading zero
    r"\d\d?/\d\d?/\d\d",
    r"\d\d?-\p{L}{3}-\d\d",
    r"\p{L}{3,9}[.]? \d\d?, \d{4}",
)
LOCAL_DATE = rf"^\s*(?:{'|'.join(_LOCAL_DAYS)})(?:[ ,tT]+\d\d?:.*)?\s*$"
MONEY = r"^[-(]?(?:\p{Sc}\s?-?\d[\d.,'\s]*|\d[\d.,'\s]*\p{Sc})[)]?$"


@cache
def number_pattern(decimal: str, thousands: str | None = None) -> str:
    """Matches a number with this decimal mark. Python and polars read it alike."""
    groupings = [OTHER_MARK[decimal], " ", "'"] if thousands is None else list(thousands)
    whole = ["[0-9]+", *(f"[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{3}})+" for mark in groupings)]
    if "," in groupings:
        whole.append("[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}")  # lakhs and crores
    digits = f"(?:{'|'.join(whole)})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    # Grouped digits never take an exponent, so 1.234e5 has a decimal point.
    scientific = f"(?:[0-9]+[{decimal}]?[0-9]*|[{decimal}][0-9]+)[eE][+-]?[0-9]+"
    return f"^[+-]?(?:(?:{digits})(?: ?%)?|{scientific})$"


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    cell = cell.strip().replace("\xa0", " ").replace("−", "-")
    return len(cell) < 100 and any(re.match(number_pattern(mark), cell) for mark in ".,")


def means_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING_WORDS


def missing_cells(cells: pl.Series) -> pl.Series:
    """`means_missing` for a whole column."""
    return cells.str.strip_chars(SPACES).str.to_lowercase().is_in(MISSING_WORDS).fill_null(True)


def text_keys(cells: pl.Series) -> pl.Series:
    """Each text without outer spaces, in one Unicode form and in lower case. Null is empty."""
    cells = cells.fill_null("")
    if cells.str.contains("[^ -~]").any():
        cells = cells.str.normalize("NFC").str.strip_chars(SPACES)
    else:
        cells = cells.str.strip_chars()
    return cells.str.to_lowercase()


def tidy(cells: pl.Series) -> pl.Series:
    """Without outer spaces, and with the characters of numbers in their plain forms."""
    if not cells.str.contains("[^!-~]").any():  # most columns hold visible ASCII alone
        return cells
    stripped = cells.str.strip_chars(SPACES + "\0")
    return stripped.str.replace_many(list(PLAIN_CHARACTERS), list(PLAIN_CHARACTERS.values()))


def fits(cells: pl.Series, decimal: str, thousands: str | None = None) -> pl.Series:
    """Which cells are numbers with this decimal mark."""
    return tidy(cells).str.contains(number_pattern(decimal, thousands)).fill_null(False)


def parse(cells: pl.Series, decimal: str, thousands: str | None = None) -> pl.Series:
    """The nearest float to each cell, or null. TRUE and FALSE are 1 and 0."""
    import polars as pl

    text = tidy(cells)
    fitting = text.str.contains(number_pattern(decimal, thousands)).fill_null(False)
    bare = (
        text.set(~fitting, None)
        .str.replace_all(f"[ '_{OTHER_MARK[decimal]}]", "")
        # Shifting the exponent rounds once, so 57% is the same float as 0.57.
        .str.replace_many([",", "%"], [".", "e-2"])
    )
    numbers = bare.cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count():
        return numbers
    truths = text.str.to_lowercase().replace_strict(
        {"true": 1.0, "false": 0.0}, default=None, return_dtype=pl.Float64
    )
    return numbers.zip_with(numbers.is_not_null(), truths)


def parse_times(cells: pl.Series) -> pl.Series:
    """Whole seconds since 1970 in UTC, for each cell that is an ISO 8601 date or time.

    Other cells give null. 01/02/2024 is among those, since it may be either of two days.
    """
    import polars as pl

    cells = cells.set(~cells.str.contains(_TIME) | cells.str.starts_with("0000"), None)
    if cells.null_count() == len(cells):
        return cells.cast(pl.Int64)
    text = pl.first()

    def two_digits(part: pl.Expr, start: int) -> pl.Expr:
        return part.str.slice(start, 2).cast(pl.Int64, strict=False).fill_null(0)

    # Slices are several times faster than a pattern's groups.
    days = text.str.slice(0, 10).str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64)
    seconds = days * SECONDS_A_DAY + two_digits(text, 11) * 3600
    if cells.str.contains("^.{13}.*[+-]").any():
        offset = text.str.slice(13).str.extract("[+-].*", 0).str.replace(":", "", literal=True)
        ahead = two_digits(offset, 1) * 3600 + two_digits(offset, 3) * 60
        seconds -= pl.when(offset.str.starts_with("-")).then(-ahead).otherwise(ahead)
        text = text.str.replace("^(.{13}[^+-]*)[+-].*", "$1")
    seconds += two_digits(text, 14) * 60 + two_digits(text, 17)
    return cells.to_frame("text").select(seconds).to_series()
