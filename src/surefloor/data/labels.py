"""Labels and groups as users spell them: coding a column, and matching one against another.

Two values are the same label when their `spelling` is equal. Across columns and files, a value
with no such match falls back to its `meaning` (1, "1.0" and "TRUE" mean the same), provided that
exactly one known label has that meaning. So classes that a column keeps apart stay apart.
"""

import itertools
import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefloor.data.arrays import Bools, Ints, is_missing, require_rows, without_tensors
from surefloor.errors import InputError, listing

Label = str | int | float | bool

MAX_CLASSES = 100_000
MAX_GROUPS = 100_000
FEWEST_TO_NAME = 5  # no file that is shared names a value that fewer rows have

_ONE_LABEL = (
    "it must hold one label a row. If a row has several, judge each prediction yourself and give "
    "that to certify_scores as correct"
)

# No leading zeros: "007" is a code. No "1,000": that comma may separate thousands.
_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]{0,30})(\.[0-9]{1,30}([eE][+-]?[0-9]{1,2})?|,00?)?")
_INTEGER = re.compile(r"\s*(0|-?[1-9][0-9]{0,17})\s*")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)[T ](\d\d)(?::(\d\d)(?::(\d\d)(?:\.(\d+))?)?)?")


def spelling(label: Label) -> str:
    """The text that identifies a label, without stray spaces and in one Unicode form."""
    if type(label) is str and label.isascii():
        return label.strip()
    if type(label) is int or (isinstance(label, float) and label.is_integer()):
        return str(int(label))
    return unicodedata.normalize("NFC", str(label)).strip()


def meaning(label: Label) -> str:
    """Like `spelling`, with whole numbers, booleans and ISO times each in one form."""
    text = spelling(label)
    if text.isdecimal() and text.isascii():  # the usual case, with or without leading zeros
        return text
    if text.lower() in ("true", "false"):
        return "1" if text.lower() == "true" else "0"

    moment = _MOMENT.fullmatch(text)
    if moment:
        day, hour, minute, second, fraction = moment.groups("")
        time = f"{hour}:{minute or '00'}:{second or '00'}.{fraction.rstrip('0')}".rstrip(".")
        return day if time == "00:00:00" else f"{day} {time}"

    if _NUMBER.fullmatch(text):
        number = Decimal(text.replace(",", "."))
        if number == number.to_integral_value():
            return str(int(number))
    return text


def distinct(labels: Iterable[Label]) -> tuple[Label, ...]:
    """One label for each spelling, sorted. The input's order never matters."""
    labels = list(labels)
    if set(map(type, labels)) == {int}:  # there may be 100,000 numbered classes
        return tuple(sorted(set(labels)))
    shortest_last = sorted(labels, key=lambda v: (len(str(v)), repr(v)), reverse=True)
    chosen = {spelling(label): label for label in shortest_last}
    return tuple(sorted(chosen.values(), key=lambda v: (isinstance(v, str), v)))


def whole_numbers(labels: Iterable[Label]) -> bool:
    """Whether text labels are plain integers, and so sort and save as they would from Python."""
    return all(isinstance(label, str) and _INTEGER.fullmatch(label) for label in labels)


def typed(labels: Sequence[str]) -> list[Label]:
    return [int(label) for label in labels] if whole_numbers(labels) else list(labels)


class Index:
    """Finds labels among known ones."""

    def __init__(self, known: Sequence[Label]) -> None:
        self._known = tuple(known)
        self._spelled = {spelling(label): place for place, label in enumerate(known)}

    @cached_property
    def _meant(self) -> dict[str, int]:
        places: dict[str, int] = {}
        for place, key in enumerate(map(meaning, self._known)):
            places[key] = -1 if key in places else place
        return places

    def find(self, label: Label) -> int:
        """The label's position, or -1."""
        place = self._spelled.get(spelling(label))
        return self._meant.get(meaning(label), -1) if place is None else place


def index_of(known: Sequence[Label]) -> Index:
    """An index that is built once for a tuple that every batch asks about."""
    # By identity too, since the tuples (0, 1) and (False, True) are equal but spelled differently.
    return _kept_index(known, id(known)) if isinstance(known, tuple) else Index(known)


@lru_cache(maxsize=8)
def _kept_index(known: tuple[Label, ...], identity: int) -> Index:
    return Index(known)


@dataclass(frozen=True)
class Labels:
    """A column of labels: row i holds `values[codes[i]]`, or nothing where the code is -1.

    The values have distinct spellings. Some may be held by no row.
    """

    values: tuple[Label, ...]
    codes: Ints

    @classmethod
    def coded(cls, cells: Sequence[object], codes: NDArray[np.integer]) -> "Labels":
        """Build from raw cells, which may repeat or be missing, and each row's cell (or -1)."""
        plain = [_plain(cell) for cell in cells]
        values = distinct(cell for cell in plain if cell is not None)
        place = {spelling(value): code for code, value in enumerate(values)}
        recoded = [-1 if cell is None else place[spelling(cell)] for cell in plain]
        return cls(values, np.array([*recoded, -1], dtype=np.int64)[codes])

    @classmethod
    def joined(cls, columns: Sequence["Labels"]) -> "Labels":
        values = distinct(value for column in columns for value in column.values)
        return cls(values, np.concatenate([column.among(values) for column in columns]))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Labels":
        return Labels(self.values, self.codes[rows])

    def at(self, row: int) -> Label | None:
        return self.values[self.codes[row]] if self.codes[row] >= 0 else None

    def among(self, known: Sequence[Label] | Index) -> Ints:
        """Each row's position among the known labels; -1 where it is missing or unknown."""
        index = known if isinstance(known, Index) else index_of(known)
        if len(self) < len(self.values):  # a batch of a few rows may come with 100,000 classes
            found = (-1 if code < 0 else index.find(self.values[code]) for code in self.codes)
            return np.fromiter(found, np.int64)
        return np.array([*map(index.find, self.values), -1], dtype=np.int64)[self.codes]

    def same_as(self, other: "Labels") -> Bools:
        """Which rows hold the same label in both columns."""
        # Look up in both directions, so that neither side's distinct labels are merged.
        return (
            (self.codes >= 0)
            & (other.codes >= 0)
            & (self.among(other.values) == other.codes)
            & (other.among(self.values) == self.codes)
        )

    def checksums(self) -> Ints:
        """A number for each row's label that depends on nothing but its meaning."""
        sums = [crc32(meaning(label).encode(errors="replace")) for label in self.values]
        return np.array([*sums, 0], dtype=np.int64)[self.codes]

    def numbered_by(self, hashes: NDArray[np.uint64]) -> Ints:
        """A number for each row's label that depends on the rows that hold it, not on its name."""
        held, codes = np.unique(self.codes, return_inverse=True)
        sums = np.zeros(len(held), np.uint64)
        np.add.at(sums, codes, hashes)
        return np.argsort(np.argsort(sums, kind="stable"))[codes]

    def counts(self) -> dict[Label, int]:
        """How many rows hold each label, for the labels that some row holds."""
        counts = np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]
        return {self.values[code]: int(counts[code]) for code in np.flatnonzero(counts)}


# What callers may pass for labels or groups.
Column = ArrayLike | Sequence[Label | None] | Labels


def _plain(cell: object) -> Label | None:
    if type(cell) is int:
        return cell
    if is_missing(cell):
        return None
    if isinstance(cell, np.floating):
        return float(str(cell))  # float32(0.1) names the same label as 0.1
    if isinstance(cell, np.generic) and not isinstance(cell, np.datetime64):
        cell = cell.item()
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    if type(cell) in (bool, int, float):
        return cell  # type: ignore[return-value]
    text = str(cell)
    return text if text.strip() and text != "NaT" else None


def as_label(value: object, name: str) -> Label:
    if type(value) is int:
        return value
    value = without_tensors(value)
    label = _plain(value)
    if label is None or not (isinstance(value, str) or np.ndim(value) == 0):
        raise InputError(f"{name}={value!r} must be one label")
    return label


def as_labels(data: Any, name: str, rows: int | None = None) -> Labels:
    """Code a column by position. Where `rows` is given, a lone label stands for every row."""
    labels = data if isinstance(data, Labels) else _code(data, name, rows)
    if rows is not None:
        require_rows(len(labels), rows, name)
    return labels


def _code(data: Any, name: str, rows: int | None) -> Labels:
    pl = sys.modules.get("polars")  # if it was never imported, this is no series of its
    if pl and isinstance(data, pl.Series) and data.dtype in (pl.String, pl.Categorical, pl.Enum):
        # NumPy would make a Python object of every cell.
        text = data.cast(pl.String)
        texts = text.drop_nulls().unique()
        numbers = text.cast(pl.Enum(texts)).to_physical().cast(pl.Int64).fill_null(-1)
        return Labels.coded(texts.to_list(), numbers.to_numpy())

    data = without_tensors(data)
    # Lists go through object: NumPy would turn a NaN among strings into the label "nan".
    cells = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if isinstance(data, np.ma.MaskedArray):
        cells = np.array(data.tolist(), dtype=object)
    if cells.ndim == 0 and rows is not None:
        return Labels.coded([cells[()]], np.zeros(rows, dtype=np.int64))
    if cells.ndim == 0:
        raise InputError(f"{name}={data!r:.60} must hold one label a row; pass the column itself")
    if cells.shape[1:] not in ((), (1,)):
        raise InputError(f"{name} has shape {cells.shape}; {_ONE_LABEL}")
    cells = cells.reshape(-1)

    if cells.dtype.kind in "iub" and len(cells):
        low = int(cells.min())
        high = int(cells.max())
        if high - low < 2**16 and high < 2**63:  # counting beats sorting
            codes = cells.astype(np.int64, copy=False) - low
            present = np.bincount(codes) > 0
            found = (np.flatnonzero(present) + low).astype(cells.dtype)
            return Labels.coded(found.tolist(), np.cumsum(present) - 1)[codes]

    if cells.dtype.kind in "iubfM":
        found, codes = np.unique(cells, return_inverse=True)
        return Labels.coded(list(found), codes)

    seen: dict[object, int] = defaultdict(itertools.count().__next__)  # numbers each new cell
    try:
        places = np.fromiter(map(seen.__getitem__, cells.tolist()), np.int64, len(cells))
    except TypeError:
        raise InputError(f"{name} holds lists or the like; {_ONE_LABEL}") from None
    return Labels.coded(list(seen), places)


def complete_labels(data: Any, name: str, rows: int | None = None) -> Labels:
    """Like `as_labels`, for a fit: no row may lack a value."""
    labels = as_labels(data, name)  # a lone value would be a column's name, given by mistake
    if rows is not None:
        require_rows(len(labels), rows, name)
    if (labels.codes < 0).any():
        raise InputError(
            f"{name} is missing or not finite in row {np.argmax(labels.codes < 0)} "
            "(counting from 0); fill it in or remove that row"
        )
    return labels


def label_array(labels: Sequence[Label]) -> NDArray[Any]:
    """The labels as an array that keeps their own types."""
    mixed = len({type(label) for label in labels}) > 1
    return np.array(labels, dtype=object if mixed else None)


def require_few(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"there are over {limit:,} {what}, which is the limit; check that the right column was "
            "named, or merge the rare ones"
        )


@dataclass(frozen=True)
class Sides:
    """The labels of a two-label problem. A side is -1 when its label cannot be known."""

    classes: tuple[Label, ...]
    negative: int
    positive: int

    @classmethod
    def of(cls, seen: Sequence[Label], positive: object, method: str) -> "Sides":
        """Name the sides from the labels seen. `positive` defaults to 1 or True."""
        positive = None if positive is None else as_label(positive, "positive")
        if len(seen) > 2:
            raise InputError(f"{method} takes two labels, but the rows hold {listing(seen)}")
        if positive is None and not {meaning(label) for label in seen} <= {"-1", "0", "1"}:
            raise InputError(
                f"{method} needs positive= (--positive) to say which of {listing(seen)} it is"
            )

        wanted = 1 if positive is None else positive
        found = Index(seen).find(wanted)
        if found < 0 and len(seen) == 2:
            raise InputError(
                f"the positive label {wanted!r} is not among {listing(seen)}; "
                "name one of them with positive= (--positive)"
            )

        # The rows may hold only one side. Supply the other, where it can be known.
        classes = list(seen)
        if found < 0:
            classes.append(True if seen[0] is False and positive is None else wanted)
        elif (
            len(seen) == 1
            and not isinstance(seen[0], str)
            and (positive is None or seen[0] is True)
        ):
            classes.append(type(seen[0])(0))

        ordered = distinct(classes)
        return cls.at(ordered, Index(ordered).find(wanted))

    @classmethod
    def at(cls, classes: tuple[Label, ...], positive: int) -> "Sides":
        return cls(classes, 1 - positive if len(classes) == 2 else -1, positive)

    @property
    def assumption(self) -> str:
        """What a floor for one label takes for granted when it rests on the other's absence."""
        if self.negative < 0:
            return "there are two labels"
        return f"the only labels are {self.classes[0]!r} and {self.classes[1]!r}"

    def columns(self, negative: NDArray[Any], positive: NDArray[Any]) -> NDArray[np.float64]:
        """Lay one value a row for each side out as (rows, classes)."""
        table = np.empty((len(positive), len(self.classes)))
        table[:, self.positive] = positive
        if self.negative >= 0:
            table[:, self.negative] = negative
        return table
