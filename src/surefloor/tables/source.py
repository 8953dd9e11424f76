"""What every format's reader provides: named columns, and their cells a batch at a time."""

import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import polars as pl

from surefloor.data.arrays import Ints
from surefloor.data.text import printable
from surefloor.errors import InputError
from surefloor.tables import limits
from surefloor.tables.cells import RawCells
from surefloor.tables.options import ReadOptions

_FILE_ERRORS = (OSError, EOFError, UnicodeError, zlib.error, pl.exceptions.PolarsError)


class Source(ABC):
    """One file. Small, and picklable."""

    unit = "line"
    has_sheets = False
    by_column = True  # whether the file holds whole columns, which then cost little to fetch
    height: int | None = None  # the number of rows, where it is known without reading them
    widest = 1  # the most numbers that one cell stands for, which a sparse vector does not show
    point_is_usual = True  # whether 1.234 may be read as a fraction with nothing else to go on

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        self.path = path
        self.name = name
        self.options = options
        self.encoding = options.encoding  # of a text file; detected when it is first read
        self._version = self._version_on_disk()
        self.schema: dict[str, pl.DataType] = {}
        self.notes: list[str] = []
        self.column_hint = ""  # what to try when a column is not found
        self.decimal_marks: dict[str, str] = {}  # of the text columns whose mark is settled
        self.sample_marks: set[str] | None = None  # that the first rows show, in any column
        self.grouped: set[str] = set()  # columns that are known to separate thousands
        self.list_widths: dict[str, int] = {}
        self._by_type: dict[tuple[str, ...], dict[pl.DataType, tuple[Ints, list[str]]]] = {}

    @abstractmethod
    def read(self, columns: Sequence[str], rows: range | None = None) -> Iterator[RawCells]:
        """The rows in file order. There may be no batch at all. `rows` is one of `pieces`."""

    def pieces(self) -> Sequence[range | None]:
        """The rows, in ranges that can be read apart. None is all of them."""
        return [None]

    def by_type(self, columns: Iterable[str]) -> dict[pl.DataType, tuple[Ints, list[str]]]:
        """The positions and names of the columns of each type. Every batch asks, so it is kept."""
        names = tuple(columns)
        if names not in self._by_type:
            positions = defaultdict(list)
            for position, name in enumerate(names):
                positions[self.schema[name]].append(position)
            self._by_type[names] = {
                dtype: (np.array(at), [names[index] for index in at])
                for dtype, at in positions.items()
            }
        return self._by_type[names]

    def require_unchanged(self) -> None:
        """Guesses and earlier passes hold only for the file as it was opened."""
        if self._version_on_disk() != self._version:
            raise InputError(
                f"{self.name} changed while it was being read, or a worker cannot see it; run "
                "again on a finished copy that every process can read"
            )

    @property
    def size(self) -> int:
        """In bytes, when it was opened."""
        return self._version[0] if self._version else 0

    def _version_on_disk(self) -> tuple[int, int] | None:
        with suppress(OSError):
            status = self.path.stat()
            return status.st_size, status.st_mtime_ns
        return None

    def where(self, place: int) -> str:
        return f"{self.unit} {place} of {self.name}"

    def note(self, message: str) -> None:
        text = f"{self.name}: {message}"
        if len(self.notes) <= limits.MOST_NOTES and text not in self.notes:
            self.notes.append(text)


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
