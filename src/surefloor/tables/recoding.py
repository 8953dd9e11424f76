"""--recode: replacing some of a column's values as it is read."""

from collections.abc import Iterable, Mapping

import polars as pl

from surefloor.data.labels import Index, spelling
from surefloor.errors import InputError

RECODE = "recode"  # the role under which a certificate's columns remember the flag's texts

Recodes = dict[str, dict[str, str]]  # by column: the new text for each old value


def parse_recodes(texts: Iterable[str]) -> Recodes:
    """Read texts such as "confidence:low=1,high=2"."""
    recodes: Recodes = {}
    for text in texts:
        column = text.partition("=")[0].rpartition(":")[0]
        for pair in text[len(column) + 1 :].split(","):
            old, equals, new = map(spelling, pair.rpartition("="))
            if not (column and equals and (old or new)):
                raise InputError(
                    f"--recode {text!r} must look like COLUMN:FROM=TO,FROM=TO, with no comma "
                    "inside a value"
                )
            if recodes.setdefault(column, {}).setdefault(old, new) != new:
                raise InputError(f"--recode gives {old!r} two new values in {column!r}; give one")
    return recodes


def recode_text(column: str, pairs: Mapping[str, str]) -> str:
    return f"{column}:" + ",".join(f"{old}={new}" for old, new in pairs.items())


def recoded(cells: pl.Series, pairs: Mapping[str, str]) -> pl.Series:
    """The cells as text. Values match as labels do, and those that are not listed stay.

    The empty text stands for the empty cell, on either side of a pair.
    """
    if not pairs or cells.dtype.is_nested():
        return cells
    text = (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)
    if "" in pairs:
        text = text.fill_null("")
    index = Index(list(pairs))
    new = list(pairs.values())
    places = {cell: index.find(cell) for cell in text.unique().drop_nulls()}
    if cells.dtype.is_float():  # an infinite float is an empty cell, unless it is listed itself
        places |= {cell: index.find("") for cell in ("inf", "-inf") if places.get(cell) == -1}
    return text.replace({cell: new[at] or None for cell, at in places.items() if at >= 0})
