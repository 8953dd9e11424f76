"""What every format's reader provides: named columns, and their cells a batch at a time."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from surefloor.data.arrays import Bools, Ints
from surefloor.errors import InputError
from surefloor.support.text import printable
from surefloor.tables.options import ReadOptions

_FILE_ERRORS = (OSError, EOFError, UnicodeError, zlib.error, pl.exceptions.PolarsError)

# What Python's str.strip removes, so that polars and `labels.spelling` agree on what is blank.
SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))


@dataclass(frozen=True)
class RawCells:
    """Consecutive rows of one file.

    Columns are kept by name and never looked up with `pl.col`, which takes "*" and "^...$" for
    patterns.
    """

    columns: Mapping[str, pl.Series]
    places: Ints  # each row's line or row number, counted from 1
    done: float = 1.0  # the share of the file that has been read
    # Where a column mixes text with true numbers, those numbers: no decimal mark applies to them.
    stored: Mapping[str, pl.Series] = field(default_factory=dict)
    records: pl.Series | None = None  # each row's JSON, as it was written

    def keep(self, mask: Bools) -> "RawCells":
        kept = pl.Series(mask, dtype=pl.Boolean)
        return RawCells(
            {name: cells.filter(kept) for name, cells in self.columns.items()},
            self.places[mask],
            self.done,
            {name: cells.filter(kept) for name, cells in self.stored.items()},
            None if self.records is None else self.records.filter(kept),
        )

    def typed_text(self, column: str) -> pl.Series:
        """A text column without the cells that are true numbers."""
        text = self.columns[column]
        return text.set(self.stored[column].is_not_null(), None) if column in self.stored else text


class Source(ABC):
    """One file. Small, and picklable."""

    unit = "line"
    point_is_usual = True  # whether 1.234 may be read as a fraction with nothing else to go on

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        self.path = path
        self.name = name
        self.options = options
        self._version = self._version_on_disk()
        self.schema: dict[str, pl.DataType] = {}
        self.notes: list[str] = []
        self.column_hint = ""  # what to try when a column is not found
        self.decimal_marks: dict[str, str] = {}  # of the text columns whose mark is settled
        self.sample_marks: set[str] | None = None  # that the first rows show, in any column
        self.grouped: set[str] = set()  # columns that are known to separate thousands
        self.list_widths: dict[str, int] = {}

    @abstractmethod
    def read(self, columns: Sequence[str], rows: range | None = None) -> Iterator[RawCells]:
        """The rows in file order. There may be no batch at all. `rows` is one of `pieces`."""

    def pieces(self) -> Sequence[range | None]:
        """The rows, in ranges that can be read apart. None is all of them."""
        return [None]

    def require_unchanged(self) -> None:
        """Guesses and earlier passes hold only for the file as it was opened."""
        if self._version_on_disk() != self._version:
            raise InputError(
                f"{self.name} changed while it was being read, or a worker cannot see it; run "
                "again on a finished copy that every process can read"
            )

    def _version_on_disk(self) -> tuple[int, int] | None:
        with suppress(OSError):
            return (status := self.path.stat()).st_size, status.st_mtime_ns
        return None

    def where(self, place: int) -> str:
        return f"{self.unit} {place} of {self.name}"

    def note(self, message: str) -> None:
        if (text := f"{self.name}: {message}") not in self.notes:
            self.notes.append(text)


def blank(cells: pl.Series) -> Bools:
    """Which cells are null, only spaces, or a float that is not finite."""
    if cells.null_count() == len(cells):
        return np.ones(len(cells), dtype=bool)
    if isinstance(cells.dtype, pl.Categorical | pl.Enum):
        cells = cells.cast(pl.String)
    if cells.dtype == pl.String:
        return (cells.str.strip_chars(SPACES) == "").fill_null(True).to_numpy()
    if cells.dtype.is_float():
        return ~np.isfinite(cells.to_numpy())
    return cells.is_null().to_numpy()


def shown(value: object) -> str:
    """Quote a cell for a message."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:70]}...{text[-1]}"


@contextmanager
def explained(problem: str, remedy: str, *others: type[Exception]) -> Iterator[None]:
    """Turn a library's failure on a file into an `InputError`."""
    try:
        yield
    except (InputError, BrokenPipeError):  # after a broken pipe, the reader has just seen enough
        raise
    except BaseException as error:
        # A panic in compiled code has a class that cannot be imported.
        if (
            not isinstance(error, _FILE_ERRORS + others)
            and type(error).__name__ != "PanicException"
        ):
            raise
        reason = printable(str(error).strip().partition("\n")[0][:200])
        raise InputError(f"{problem} ({reason}); {remedy}") from error
