"""A table's columns as the context of weak segments."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from surefloor.columns.fields import Field
from surefloor.columns.finder import Finder
from surefloor.data.batches import joined
from surefloor.data.cells import LOCAL_DATE
from surefloor.errors import InputError, listing
from surefloor.scores.segments.context import MAX_COLUMNS, Column, require_searchable
from surefloor.scores.segments.ids import ignored_note, looks_like_ids
from surefloor.scores.segments.screening import unread_quantities
from surefloor.tables import Batch

CODES = ":codes"  # after a name or a pattern in --context
_ROWS_TO_TELL_IDS = 200_000  # in fewer rows, 20,000 codes would seldom repeat


@dataclass(frozen=True)
class CodeField(Field):
    """A field whose numbers are codes, as those of a categorical column are in Python."""

    @property
    def is_plain_column(self) -> bool:
        return False


def date_notes(finder: Finder, fields: Sequence[Field]) -> list[str]:
    """01/02/2024 may be either of two days, so such cells stay text."""
    samples = {field.name: finder.sample(field) for field in fields}
    return [
        f"{name!r} looks like dates, but is read as text, so no range of dates is checked; write "
        "them as YYYY-MM-DD"
        for name, cells in samples.items()
        if cells.dtype == pl.String and 2 * cells.str.contains(LOCAL_DATE).sum() > len(cells)
    ]


def find_context(
    finder: Finder, text: str, taken: Collection[str] = (), notes: list[str] | None = None
) -> tuple[Field, ...]:
    """The fields of --context. A pattern passes over ids, and what other flags have `taken`."""
    named, matched, codes = _names(finder, text)
    names = [name for name in {**matched, **named} if name in named or name not in taken]
    if len(names) > 2 * MAX_COLUMNS:  # refused before any is read; a few may yet prove to be ids
        require_searchable(names, rows=0)
    finder.sample_together([name for name in names if name not in named])
    fields = [replace(finder.find(name, "--context"), shape="plain") for name in names]
    fields = [CodeField(**vars(field)) if field.name in codes else field for field in fields]

    ids = _ids(finder, [field for field in fields if field.name not in named])
    if ids and notes is not None:
        notes.append(ignored_note(ids))
    if len(fields) == len(ids):
        raise InputError(
            f"--context {text} matches only ids and columns that other flags name; add others"
        )
    return tuple(field for field in fields if field.name not in ids)


def _names(finder: Finder, text: str) -> tuple[dict[str, None], dict[str, None], set[str]]:
    """The columns that the flag names, those that its patterns match, and those that are codes."""
    named: dict[str, None] = {}
    matched: dict[str, None] = {}
    codes: set[str] = set()
    for piece in [text] if finder.lookup(text) else text.split(","):
        bare = piece if finder.lookup(piece) else piece.removesuffix(CODES)
        field = finder.lookup(bare)
        names = [field.name] if field else finder.table.select([bare], "--context")
        (named if field else matched).update(dict.fromkeys(names))
        if bare != piece:
            codes.update(names)
    return named, matched, codes


def _ids(finder: Finder, fields: Sequence[Field]) -> list[str]:
    """The fields that look like ids in the first rows, and still do in many more."""
    suspects = [
        field for field in fields if looks_like_ids(_column(field, finder.first_rows(field)))
    ]
    if not suspects:
        return []
    read: list[tuple[Column, ...]] = []
    rows = 0
    for batch in finder.table.batches([field.column for field in suspects]):
        read.append(tuple(_column(field, field.cells(batch)) for field in suspects))
        rows += len(batch)
        if rows >= _ROWS_TO_TELL_IDS:
            break
    ids = filter(looks_like_ids, joined(read))
    return [column.name for column in ids if not unread_quantities(column)]  # the fit refuses those


def match_context(finder: Finder, names: Sequence[str], text: str | None) -> tuple[Field, ...]:
    """The fields that a certificate's segments name, under the names that it knows."""
    found = {name: field for name in names if (field := finder.lookup(name))}
    missing = [name for name in names if name not in found]
    if missing:
        raise InputError(
            f"{finder.table.name} lacks the column {listing(missing)}, which a weak segment needs; "
            "add it under that name"
        )
    if text:
        named, matched, _ = _names(finder, text)
        left = [name for name, field in found.items() if field.name not in named | matched]
        if left:
            raise InputError(f"a weak segment also needs {listing(left)}; leave --context out")
    return tuple(replace(field, name=name, shape="plain") for name, field in found.items())


def read_context(batch: Batch, field: Field) -> Column:
    column = _column(field, field.cells(batch))
    doubtful = column.doubtful
    if doubtful.any() and not field.path and field.joined is None:
        # The table knows whether its 1,234 has a decimal comma, from --decimal or from other cells.
        numbers = field.numbers(batch)
        decimals = doubtful & (numbers == column.numbers)
        column = column.decided(decimals, doubtful & ~decimals & np.isfinite(numbers))
    return column


def _column(field: Field, cells: pl.Series) -> Column:
    column = Column.of(field.name, cells, len(cells))
    return replace(column, categorical=True) if isinstance(field, CodeField) else column
