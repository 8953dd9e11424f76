"""The flags that say how to read a table."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Annotated

from cyclopts import Group, Parameter

from surefloor.data.arrays import as_count
from surefloor.errors import InputError
from surefloor.tables import ReadOptions

_GROUP = Group("Reading tables", sort_key=3)
_ROWS = "A list or map whose items are the rows. The row that held an item is its default --unit."


@Parameter(name="*", group=_GROUP)
@dataclass(frozen=True)
class FileReading:
    """How to read the tables.

    Parameters
    ----------
    format
        csv, tsv, parquet, jsonl, json, xlsx or npz.
    sep
        The separator: one character, tab or space.
    encoding
        Such as utf-8, utf-16 or cp1252.
    quote
        The quote character, or none.
    decimal
        The decimal mark: . or ,
    thousands
        The thousands separator, or none.
    header
        Whether there is a header row. Without one, the columns are named 1, 2, ...
    skip_rows
        How many lines to skip above the header.
    sheet
        The xlsx sheet, by name or counted from 1.
    recode
        Replace values as a column is read: confidence:low=1,medium=2,high=3. Repeat it for more
        columns. A certificate remembers it.
    """

    format: str | None = None
    sep: str | None = None
    encoding: str | None = None
    quote: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    skip_rows: int | None = None
    sheet: str | None = None
    recode: tuple[str, ...] | None = None

    def with_rows(self, path: str | None) -> "Reading":
        return replace(Reading(**asdict(self)), rows=path)


@Parameter(name="*", group=_GROUP)
@dataclass(frozen=True)
class Reading(FileReading):
    # Apart from the rest, since `pick` also takes a count as --rows.
    __doc__ = FileReading.__doc__
    rows: Annotated[str | None, Parameter(help=_ROWS)] = None

    def options(self) -> ReadOptions:
        return ReadOptions(**{k: v for k, v in asdict(self).items() if k != "recode"})


def count_and_path(texts: Sequence[str]) -> tuple[int | None, str | None]:
    """What `pick` is given as --rows: a number is the count, and any other text is a path."""
    counts = [text for text in texts if re.fullmatch(r"[+-]?[0-9][0-9_.,]*", text)]
    paths = [text for text in texts if text not in counts]
    if len(counts) > 1 or len(paths) > 1:
        raise InputError("--rows takes one count and one path at most")
    try:
        count = as_count(int(counts[0]), "--rows") if counts else None
    except ValueError:
        raise InputError(f"--rows {counts[0]} must be a whole number, 1 or more") from None
    return count, paths[0] if paths else None
