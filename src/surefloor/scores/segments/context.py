"""Context columns. Each cell is read alone, so batches and file formats change nothing."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefloor.data.arrays import Floats, Ints, require_rows
from surefloor.data.hashing import Hashes, hash_rows, mix
from surefloor.data.labels import Label, Labels, as_labels, spelling
from surefloor.errors import InputError, listing

# The name under which the predicted class is one more column.
PREDICTION = "the prediction"
# pandas reads these as gaps. A row must be in the same segments whichever tool read it.
GAPS = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "inf", "-inf")
NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?"
MAX_COLUMNS = 50  # the search tries every pair
MAX_CELLS = 40_000_000  # rows × columns, which a fit holds in memory
SECONDS_A_DAY = 86_400
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"


class Kind(IntEnum):
    MISSING = 0
    TEXT = 1
    NUMBER = 2
    DATE = 3


def text_key(label: Label) -> str:
    """Text matches whatever its case and stray spaces, so that no respelling escapes a segment."""
    return spelling(label).lower()


def read_cell(label: Label) -> tuple[Kind, float]:
    """A cell's kind, and its number. True is 1, and a date counts the seconds since 1970 in UTC."""
    text = text_key(label)
    if text in GAPS:
        return Kind.MISSING, 0.0
    if text in ("true", "false"):
        return Kind.NUMBER, float(text == "true")
    if re.fullmatch(NUMBER, text) and math.isfinite(number := float(text)):
        return Kind.NUMBER, number
    if re.match(_DATE, text):
        with suppress(ValueError):
            iso = re.sub(r" (?=Z|\+)", "", text.upper().replace("UTC", "Z"))
            moment = datetime.fromisoformat(iso)
            return Kind.DATE, moment.replace(tzinfo=moment.tzinfo or UTC, microsecond=0).timestamp()
    return Kind.TEXT, 0.0


@dataclass(frozen=True)
class Column:
    name: str
    kinds: NDArray[np.int8]
    numbers: Floats  # 0 where a cell is text or missing
    words: Labels  # how the cells were spelled; -1 for those that came as numbers or dates

    @classmethod
    def of(cls, name: str, data: Any, rows: int, role: str = "context") -> "Column":
        """Read `rows` cells of any type. A lone value stands for every row."""
        label = f"{role} column {name!r}"
        if not isinstance(data, Labels | list | tuple | np.ma.MaskedArray):
            cells = np.asarray(data)
            if cells.ndim == 1 and cells.dtype.kind in "fiuM":
                require_rows(len(cells), rows, label)
                if cells.dtype.kind != "M":
                    return cls.of_numbers(name, cells.astype(np.float64))
                seconds = cells.astype("M8[s]").astype(np.int64)
                return cls.of_numbers(name, np.where(np.isnat(cells), np.nan, seconds), Kind.DATE)
        words = as_labels(data, label, rows)
        read = np.array([*map(read_cell, words.values), (Kind.MISSING, 0.0)])
        return cls(name, read[:, 0].astype(np.int8)[words.codes], read[words.codes, 1], words)

    @classmethod
    def of_numbers(cls, name: str, numbers: Floats, kind: Kind = Kind.NUMBER) -> "Column":
        unspelled: Any = np.broadcast_to(np.int8(-1), len(numbers))
        kinds = (finite := np.isfinite(numbers)) * np.int8(kind)
        return cls(name, kinds, np.where(finite, numbers, 0.0), Labels((), unspelled))

    def __len__(self) -> int:
        return len(self.kinds)

    def __getitem__(self, rows: Any) -> "Column":
        return Column(self.name, self.kinds[rows], self.numbers[rows], self.words[rows])

    def keys(self) -> NDArray[np.complex128]:
        """One sortable value a row, equal where cells match: the kind, then a number or a rank."""
        numbers, text = self.numbers, self.kinds == Kind.TEXT
        if text.any():
            numbers = numbers.copy()
            numbers[text] = self.text_ranks(self.words.codes[text])
        return self.kinds + 1j * numbers

    def text_ranks(self, codes: Ints) -> Ints:
        """Each of these words' place among them, in sorted order."""
        held = np.flatnonzero(counts := np.bincount(codes))
        texts = np.array([text_key(self.words.values[code]) for code in held], dtype=object)
        counts[held] = np.unique(texts, return_inverse=True)[1]
        return counts[codes]

    def hashes(self) -> Hashes:
        keys = self.keys()
        return hash_rows(np.column_stack([keys.real, keys.imag]))


Context = tuple[Column, ...]


def with_prediction(context: Context, predictions: Labels | None) -> Context:
    if predictions is None:
        return context
    return (*context, Column.of(PREDICTION, predictions, len(predictions)))


def row_hashes(context: Context, keys: Hashes) -> Hashes:
    """Each row's key, mixed with its cells. The order of the columns does not matter."""
    for column in sorted(context, key=lambda column: column.name):
        keys = mix(keys + column.hashes())
    return keys


def require_searchable(names: Sequence[str], rows: int) -> None:
    if not 0 < len(names) <= MAX_COLUMNS:
        raise InputError(
            f"context has {len(names):,} columns; give from 1 to {MAX_COLUMNS}, choosing those in "
            "which the model may be weak"
        )
    if rows * len(names) > MAX_CELLS:
        raise InputError(
            f"context has {rows:,} rows by {len(names)} columns, but a fit takes at most "
            f"{MAX_CELLS:,} values; give fewer columns, or a random sample of the rows"
        )
    if PREDICTION in names:
        raise InputError(f"{PREDICTION!r} names the predicted class; rename that context column")


def as_context(
    data: Any, rows: int, wanted: Sequence[str] | None = None, name: str = "context"
) -> Context:
    """Read a data frame or a mapping of columns: all of them for a fit, or those `wanted`."""
    if data is None:
        return ()
    if isinstance(data, tuple) and all(isinstance(column, Column) for column in data):
        data = {column.name: column for column in data}
    elif hasattr(data, "to_frame") and (rows != 1 or wanted is None or data.name in wanted):
        data = data.to_frame()  # one named column, and not one pandas row
    elif not (hasattr(data, "columns") or hasattr(data, "keys")):
        raise InputError(
            f"{name} needs named columns: pass a data frame, or a dict such as "
            '{"source": source, "age": age}'
        )
    heads = getattr(data, "column_names", None) or getattr(data, "columns", None)
    heads = list(data.keys() if heads is None else heads)
    found = {str(head): head for head in heads}
    if len(found) < len(heads):
        raise InputError(f"{name} has two columns with one name; rename one")
    if wanted is None:
        require_searchable(list(found), rows)
    if missing := [column for column in wanted or () if column not in found]:
        raise InputError(
            f"{name} lacks the column {listing(missing)}, which a weak segment needs; it has "
            f"{listing(found) or 'none'}"
        )
    columns = ((column, data[found[column]]) for column in (found if wanted is None else wanted))
    return tuple(c if isinstance(c, Column) else Column.of(n, c, rows) for n, c in columns)
