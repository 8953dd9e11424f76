"""A table's columns as the context of weak segments."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from surefloor.columns.fields import Field
from surefloor.columns.finder import Finder
from surefloor.errors import InputError, listing
from surefloor.scores.segments.context import Column, Kind
from surefloor.tables import Batch

_LOCAL_DATE = r"^\s*(\d\d?[-/. ]\w{1,9}[-/. ]\d{4}|\d{4}[/.]\d\d?[/.]\d\d?|\d\d?/\d\d?/\d\d)\b"


def date_notes(finder: Finder, fields: Sequence[Field]) -> list[str]:
    """01/02/2024 may be either of two days, so such cells stay text."""
    samples = {field.name: finder.sample(field) for field in fields}
    return [
        f"{name!r} looks like dates, but is read as text, so no range of dates is checked; write "
        "them as YYYY-MM-DD"
        for name, cells in samples.items()
        if cells.dtype == pl.String and 2 * cells.str.contains(_LOCAL_DATE).sum() > len(cells)
    ]


def find_context(finder: Finder, text: str, taken: Collection[str] = ()) -> tuple[Field, ...]:
    """The fields of --context. A pattern passes over the columns that other flags have `taken`."""
    names: list[str] = []
    for piece in [text] if finder.lookup(text) else text.split(","):
        if named := finder.lookup(piece):
            names.append(named.name)
        else:
            names += [c for c in finder.table.select([piece], "--context") if c not in taken]
    if not names:
        raise InputError(f"--context {text} matches only columns that other flags name; add others")
    return tuple(replace(finder.find(n, "--context"), shape="plain") for n in dict.fromkeys(names))


def match_context(finder: Finder, names: Sequence[str], text: str | None) -> tuple[Field, ...]:
    """The fields that a certificate's segments name, under the names that it knows."""
    found = {name: finder.lookup(name) for name in names}
    if missing := [name for name, field in found.items() if field is None]:
        raise InputError(
            f"{finder.table.name} lacks the column {listing(missing)}, which a weak segment needs; "
            "add it under that name"
        )
    given = {field.name for field in find_context(finder, text)} if text else None
    if given and (left := [n for n, field in found.items() if field and field.name not in given]):
        raise InputError(f"a weak segment also needs {listing(left)}; leave --context out")
    return tuple(replace(f, name=name, shape="plain") for name, f in found.items() if f)


def read_context(batch: Batch, field: Field) -> Column:
    cells = field.cells(batch)
    if cells.dtype != pl.String or field.path or field.recode:
        return Column.of(field.name, cells, len(batch))
    # The table reads numbers faster, and knows its own decimal mark.
    numbers = batch.numbers([field.column], strict=False).values[:, 0]
    if (known := np.isfinite(numbers)).all():
        return Column.of_numbers(field.name, numbers)
    rest = Column.of(field.name, cells.set(pl.Series(known), None), len(batch))
    kinds = np.where(known, np.int8(Kind.NUMBER), rest.kinds)
    return replace(rest, kinds=kinds, numbers=np.where(known, numbers, rest.numbers))
