"""Cells of a text table that a spreadsheet would run, and an escape that can be undone."""

import numpy as np
import polars as pl

from surefloor.data.arrays import Ints

_FORMULA = r"^\s*[=+@-]"
# Text that only looks escaped is escaped too, or it would come back without its apostrophe.
_TO_ESCAPE = r"^'*\s*[=+@-]"
_HARMLESS = r"(?i)^\s*(?:[+-][0-9., ]*(?:[0-9.]e[+-]?[0-9]+)?%?|[+-](?:inf|infinity|nan)|-+)\s*$"


def may_hold_formulas(lines: bytes) -> bool:
    return any(mark in lines for mark in b"=+@-")


def formulas(text: pl.Series, pattern: str = _FORMULA) -> Ints:
    """The positions of the cells that a spreadsheet would run. A signed number is not one."""
    # Comparing is far quicker than matching, and rules out cells that start with a letter or digit.
    suspects = ((text < ".") | ((text >= "=") & (text < "A"))).arg_true()
    if not len(suspects):  # polars would compile the patterns anew for each column of each batch
        return np.zeros(0, np.int64)
    cells = text.gather(suspects)
    found = suspects.filter(cells.str.contains(pattern) & ~cells.str.contains(_HARMLESS))
    return found.to_numpy().astype(np.int64)


def escaped(text: pl.Series) -> pl.Series:
    """Put an apostrophe before each formula."""
    at = formulas(text, _TO_ESCAPE)
    return text.clone().scatter(at, "'" + text.gather(at)) if len(at) else text


def unescape_formulas(cells: pl.Series) -> pl.Series:
    """Undo `write_table`'s `escape_formulas` exactly. A column that is not text is unchanged."""
    if cells.dtype != pl.String:
        return cells
    bare = cells.str.strip_prefix("'")
    return bare.zip_with((escaped(bare) == cells).fill_null(False), cells)
