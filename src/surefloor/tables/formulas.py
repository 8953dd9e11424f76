"""Cells of a text table that a spreadsheet would run, and an escape that reading undoes."""

import polars as pl

MARKS = b"=+@-"

# Text that only looks escaped is escaped too, or it would come back without its apostrophe.
_FORMULA = r"^'*\s*[=+@-]"
_HARMLESS = r"(?i)^'*\s*(?:[+-][0-9., ]*(?:[0-9.]e[+-]?[0-9]+)?%?|[+-](?:inf|infinity|nan)|-+)\s*$"


def escaped(text: pl.Series) -> pl.Series:
    """Put an apostrophe before each formula. A signed number is not one."""
    # Comparing is far quicker than matching, and rules out cells that start with a letter or digit.
    first = text.min()
    last = text.max()
    if not isinstance(first, str) or not isinstance(last, str):
        return text
    if first >= "A" or (first >= "." and last < "="):
        return text
    at = _formulas(text, (text < ".") | ((text >= "=") & (text < "A")))
    return text.clone().scatter(at, "'" + text.gather(at)) if len(at) else text


def unescaped(text: pl.Series) -> pl.Series:
    """Undo `escaped` exactly."""
    at = _formulas(text, text.str.starts_with("'"))
    return text.clone().scatter(at, text.gather(at).str.slice(1)) if len(at) else text


def _formulas(text: pl.Series, suspect: pl.Series) -> pl.Series:
    """The positions of the suspects that are formulas, under any number of apostrophes."""
    at = suspect.arg_true()
    if not len(at):  # polars would compile the patterns anew for each column of each batch
        return at
    cells = text.gather(at)
    return at.filter(cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS))
