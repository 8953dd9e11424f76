"""A last row that sums the others, as spreadsheets add, is not a row of data."""

import math
import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from surefloor.data.arrays import Floats
from surefloor.data.cells import parse
from surefloor.tables.cells import RawCells, blank
from surefloor.tables.source import Source, shown

TOTAL = re.compile(
    r"[\s,;|\"']*(?:grand |sub)?(?:totals?|sum|summe|gesamt|totale|totaal|somme)\b", re.IGNORECASE
)
_ROUNDING = 1e-3  # a sum may be shown with fewer digits than its terms


def totals_row(source: Source, batches: Iterable[RawCells]) -> int | None:
    """The last row's place, if it opens with a bare word like "Total" and holds a sum."""
    names = list(source.schema)
    text = [name for name in names if source.schema[name] == pl.String]
    sums = np.zeros((len(names), 2))
    words = np.zeros(len(text), dtype=np.int64)
    last = None
    for last in filter(len, batches):
        sums += _numbers(source, last).sum(axis=2)
        if text:
            found = last.columns.stack(text).str.contains(f"(?i)^{TOTAL.pattern}").fill_null(False)
            words += found.to_numpy().reshape(len(text), -1).sum(axis=1)
    if last is None:
        return None
    last = last.keep(last.places == last.places[-1])
    name = next(name for name in names if not blank(last.column(name))[0])
    word = last.column(name)[0]
    place = int(last.places[0])
    start = TOTAL.match(str(word))
    if not start or words[text.index(name)] != 1 or any(map(str.isalnum, word[start.end() :])):
        return None  # "total" is then a class like any other, or begins a name
    for name, values, totals in zip(names, _numbers(source, last)[..., 0], sums, strict=True):
        pairs = zip(values.tolist(), totals.tolist(), strict=True)
        if any(_is_sum(cell, total - cell) for cell, total in pairs):
            source.note(f"left out {source.unit} {place}, {shown(word)}, which sums {name!r}")
            return place
    source.note(
        f"{source.unit} {place} starts with {shown(word)} but is read as a row of data; remove it "
        "if it is a summary"
    )
    return None


def _is_sum(cell: float, of_others: float) -> bool:
    return cell != 0 and math.isclose(cell, of_others, rel_tol=_ROUNDING)


def _numbers(source: Source, cells: RawCells) -> Floats:
    """Every cell read with each decimal mark, or 0 if it is no number: (columns, 2, rows)."""
    numbers = np.zeros((len(source.schema), 2, len(cells)))
    for dtype, (indices, names) in source.by_type(source.schema).items():
        if dtype == pl.String or dtype.is_numeric():
            found = cells.columns.stack(names)
            for side, mark in enumerate(".,"):
                read = parse(found, mark) if dtype == pl.String else found.cast(pl.Float64)
                numbers[indices, side] = read.fill_null(0).to_numpy().reshape(len(indices), -1)
    return numbers
