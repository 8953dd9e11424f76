"""How numbers are written as text: decimal marks, grouped digits, percentages and gaps."""

import re
from functools import cache

import polars as pl

from surefloor.tables.cells import SPACES

OTHER_MARK = {".": ",", ",": "."}

_MISSING = frozenset(
    ("", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "none", "nil", "missing", "\\n")
) | frozenset(("?", ".", "-", "--", "–", "—", "#n/a", "#div/0!", "#value!", "#num!", "#ref!"))

# Not NFKC, which would turn 2² into 22.
_PLAIN = dict(
    zip("０１２３４５６７８９．，＋－％−’\xa0\u202f\u2009", "0123456789.,+-%-'   ", strict=True)
)


@cache
def _pattern(decimal: str, thousands: str | None = None) -> str:
    """Matches a number with this decimal mark. Python and polars read it alike."""
    groupings = [OTHER_MARK[decimal], " ", "'"] if thousands is None else list(thousands)
    whole = ["[0-9]+", *(f"[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{3}})+" for mark in groupings)]
    if "," in groupings:
        whole.append("[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}")  # lakhs and crores
    digits = f"(?:{'|'.join(whole)})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    # Grouped digits never take an exponent, so 1.234e5 has a decimal point.
    scientific = f"(?:[0-9]+[{decimal}]?[0-9]*|[{decimal}][0-9]+)[eE][+-]?[0-9]+"
    return f"^[+-]?(?:(?:{digits})(?: ?%)?|{scientific})$"


_ANY_NUMBER = re.compile("|".join(map(_pattern, ".,")))


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    cell = cell.strip().replace("\xa0", " ").replace("−", "-")
    return len(cell) < 100 and _ANY_NUMBER.match(cell) is not None


def means_missing(cell: str) -> bool:
    """Whether a cell is a usual way to write that a number is missing."""
    return cell.strip().lower() in _MISSING


def missing_cells(cells: pl.Series) -> pl.Series:
    """`means_missing` for a whole column."""
    return cells.str.strip_chars(SPACES).str.to_lowercase().is_in(list(_MISSING)).fill_null(True)


def _tidy(cells: pl.Series) -> pl.Series:
    if not cells.str.contains("[^!-~]").any():  # most columns hold visible ASCII alone
        return cells
    return cells.str.strip_chars(SPACES + "\0").str.replace_many(list(_PLAIN), [*_PLAIN.values()])


def fits(cells: pl.Series, decimal: str, thousands: str | None = None) -> pl.Series:
    """Which cells are numbers with this decimal mark."""
    return _tidy(cells).str.contains(_pattern(decimal, thousands)).fill_null(False)


def parse(cells: pl.Series, decimal: str, thousands: str | None = None) -> pl.Series:
    """The nearest float to each cell, or null. TRUE and FALSE are 1 and 0."""
    text = _tidy(cells)
    bare = (
        text.set(~text.str.contains(_pattern(decimal, thousands)).fill_null(False), None)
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
