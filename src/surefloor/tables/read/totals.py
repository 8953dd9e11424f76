"""A last row that sums the others, as spreadsheets add, is not a row of data."""

import math
import re
from collections import Counter
from collections.abc import Iterable

import polars as pl

from surefloor.tables.notation import parse
from surefloor.tables.source import RawCells, Source, blank, shown

TOTAL = re.compile(
    r"[\s,;|\"']*(?:grand |sub)?(?:totals?|sum|summe|gesamt|totale|totaal|somme)\b", re.IGNORECASE
)
_ROUNDING = 1e-3  # a sum may be shown with fewer digits than its terms


def totals_row(source: Source, batches: Iterable[RawCells]) -> int | None:
    """The last row's place, if it opens with a bare word like "Total" and holds a sum."""
    sums = {(name, mark): 0.0 for name in source.schema for mark in ".,"}
    words: Counter[str] = Counter()
    last = None
    for last in batches:
        for name, mark in sums:
            sums[name, mark] += float(_numbers(last, name, mark).sum())
        for name, cells in last.columns.items():
            if cells.dtype == pl.String:
                words[name] += int(cells.str.contains(f"(?i)^{TOTAL.pattern}").sum())
    if last is None or not len(last.places):
        return None
    name = next(name for name, cells in last.columns.items() if not blank(cells.tail(1))[0])
    word, place = last.columns[name][-1], int(last.places[-1])
    start = TOTAL.match(str(word))
    if words[name] != 1 or not start or any(map(str.isalnum, str(word)[start.end() :])):
        return None  # "total" is then a class like any other, or begins a name
    for (name, mark), total in sums.items():
        value = _numbers(last, name, mark)[-1]
        if value and math.isclose(value, total - value, rel_tol=_ROUNDING):
            source.note(f"left out {source.unit} {place}, {shown(word)}, which sums {name!r}")
            return place
    source.note(
        f"{source.unit} {place} starts with {shown(word)} but is read as a row of data; remove it "
        "if it is a summary"
    )
    return None


def _numbers(cells: RawCells, column: str, mark: str) -> pl.Series:
    values = cells.columns[column]
    if values.dtype == pl.String:
        return parse(values, mark)
    if values.dtype.is_numeric():
        return values.cast(pl.Float64)
    return pl.zeros(len(values), eager=True)
