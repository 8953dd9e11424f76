"""The flags that say how to read a table."""

from dataclasses import asdict, dataclass
from typing import Annotated

from cyclopts import Group, Parameter

from surefloor.tables import ReadOptions


@Parameter(name="*", group=Group("Reading tables", sort_key=3))
@dataclass(frozen=True)
class Reading:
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

    def options(self) -> ReadOptions:
        return ReadOptions(**{k: v for k, v in asdict(self).items() if k != "recode"})
