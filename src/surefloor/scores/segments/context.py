"""Context columns. Each cell is read alone, so batches and file formats change nothing."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from surefloor.data import cells as grammar
from surefloor.data.arrays import Bools, Floats, Ints, require_rows
from surefloor.data.cells import MISSING_WORDS
from surefloor.data.hashing import Hashes, hash_rows, mix
from surefloor.data.labels import Label, Labels, as_labels, spelling
from surefloor.errors import InputError, listing
from surefloor.scores.segments.texts import Spellings, Texts

if TYPE_CHECKING:
    import polars as pl

# The name under which the predicted class is one more column.
PREDICTION = "the prediction"
# An infinite float is a gap, and a row must be in the same segments once it is saved as text.
GAPS = (*MISSING_WORDS, "inf", "-inf")
LONG = 10**15  # a whole number from here on is a code, whose digits a float would lose
MAX_COLUMNS = 50  # the search tries every pair
MAX_CELLS = 40_000_000  # rows × columns, which a fit holds in memory
SECONDS_A_DAY = grammar.SECONDS_A_DAY

_LONG_CODE = "^-?0*[1-9][0-9]{15,}$"
_MAYBE_NUMBER = f"^[-+.,0-9{''.join(grammar.PLAIN_CHARACTERS)}][^\\x00]*$|^(?:true|false)$"


class Kind(IntEnum):
    MISSING = 0
    TEXT = 1
    NUMBER = 2
    DATE = 3


class Form(IntEnum):
    """What the writing of a number shows."""

    BARE = 0  # 12, or a cell that was no text
    POINT = 1  # 3.5
    COMMA = 2  # 3,5
    POINT_GROUPED = 3  # 9,000.5
    COMMA_GROUPED = 4  # 9.000,5
    # These have two readings. Their number takes the mark for a decimal one, until it is settled.
    DOUBTFUL_POINT = 5  # 1.234
    DOUBTFUL_COMMA = 6  # 1,234
    LONG_CODE = 7  # its kind is text


@dataclass(frozen=True)
class Notation:
    """How a column writes numbers. It matters only for a cell such as 1,234."""

    decimal: str = "."
    grouped: bool = False  # whether the other mark was seen to separate thousands


@dataclass(frozen=True)
class Column:
    name: str
    kinds: NDArray[np.int8]
    numbers: Floats  # 0 where a cell is text or missing; a date counts seconds since 1970 in UTC
    forms: NDArray[np.int8]
    texts: Texts
    categorical: bool = False  # whether the user declared that its numbers are codes
    # Where these are one group's rows: for each, how many rows of the other groups have its value.
    elsewhere: Ints | None = None

    @classmethod
    def of(cls, name: str, data: Any, rows: int, role: str = "context") -> Column:
        """Read `rows` cells of any type. A lone value stands for every row."""
        label = f"{role} column {name!r}"
        column = _read_in_bulk(name, data)
        if column is None:
            column = _read_labels(name, as_labels(data, label, rows))
        require_rows(len(column), rows, label)
        return replace(column, categorical=_is_categorical(data))

    @classmethod
    def of_numbers(cls, name: str, numbers: Floats, kind: Kind = Kind.NUMBER) -> Column:
        finite = np.isfinite(numbers)
        return cls(
            name,
            kinds=np.where(finite, np.int8(kind), np.int8(Kind.MISSING)),
            numbers=np.where(finite, numbers, 0.0),
            forms=np.zeros(len(numbers), np.int8),
            texts=Texts.none(len(numbers)),
        )

    def __len__(self) -> int:
        return len(self.kinds)

    def __getitem__(self, rows: Any) -> Column:
        return replace(
            self,
            kinds=self.kinds[rows],
            numbers=self.numbers[rows],
            forms=self.forms[rows],
            texts=self.texts[rows],
            elsewhere=None if self.elsewhere is None else self.elsewhere[rows],
        )

    def of_group(self, rows: Any) -> Column:
        """Some rows, which remember how common their values are in the others."""
        group = self[rows]
        if len(group) == len(self):
            return group
        codes = self.value_codes[rows]
        return replace(group, elsewhere=self._value_counts[codes] - np.bincount(codes)[codes])

    @cached_property
    def _value_counts(self) -> Ints:
        return np.bincount(self.value_codes)

    @cached_property
    def words(self) -> Labels:
        """How the cells were spelled; -1 for those that came as numbers or dates."""
        return self.texts.labels()

    @cached_property
    def has_fractions(self) -> bool:
        return bool((self.numbers != np.floor(self.numbers)).any())

    def notation(self) -> Notation:
        """The decimal mark that most cells show, or else the point."""
        count = np.bincount(self.forms, minlength=len(Form))
        points = count[Form.POINT] + count[Form.POINT_GROUPED]
        commas = count[Form.COMMA] + count[Form.COMMA_GROUPED]
        if commas > points:
            return Notation(",", bool(count[Form.COMMA_GROUPED] or count[Form.DOUBTFUL_POINT]))
        return Notation(".", bool(count[Form.POINT_GROUPED] or count[Form.DOUBTFUL_COMMA]))

    @property
    def doubtful(self) -> Bools:
        return (self.forms == Form.DOUBTFUL_POINT) | (self.forms == Form.DOUBTFUL_COMMA)

    def settled(self, notation: Notation | None = None) -> Column:
        """With cells such as 1,234 read in a notation, by default the column's own.

        A cell stays doubtful if its mark has no meaning in that notation.
        """
        if not self.doubtful.any():
            return self
        notation = notation or self.notation()
        point = notation.decimal == "."
        decimals = self.forms == (Form.DOUBTFUL_POINT if point else Form.DOUBTFUL_COMMA)
        return self.decided(decimals, self.doubtful & ~decimals & notation.grouped)

    def decided(self, decimals: Bools, thousands: Bools) -> Column:
        """With the marks of these doubtful cells read as decimal marks, or between thousands."""
        point = self.forms == Form.DOUBTFUL_POINT
        forms = self.forms.copy()
        forms[decimals] = np.where(point[decimals], Form.POINT, Form.COMMA)
        forms[thousands] = np.where(point[thousands], Form.COMMA_GROUPED, Form.POINT_GROUPED)
        numbers = self.numbers.copy()
        # Through a whole number, so that 1,234 and 1,234% both become the nearest float.
        numbers[thousands] = np.round(numbers[thousands] * 100_000) / 100
        return replace(self, numbers=numbers, forms=forms)

    def keys(self) -> NDArray[np.complex128]:
        """One sortable value a row, equal where cells match: the kind, then a number or a rank."""
        return self.kinds + 1j * self._numbers_or_ranks()

    def _numbers_or_ranks(self) -> Floats:
        text = self.kinds == Kind.TEXT
        if not text.any():
            return self.numbers
        numbers = self.numbers.copy()
        numbers[text] = self._text_ranks(text)
        return numbers

    def _text_ranks(self, rows: Bools) -> Ints:
        """The place of each of these rows' texts among them, in sorted order."""
        assert self.texts.table is not None
        ranks = self.texts.table.ranks[self.texts.codes[rows]]
        return np.cumsum(np.bincount(ranks) > 0)[ranks] - 1

    @cached_property
    def value_codes(self) -> Ints:
        """Each row's place among the column's distinct values, in the order of `keys`."""
        codes = np.zeros(len(self), np.int64)
        used = 0
        for kind in np.flatnonzero(np.bincount(self.kinds)):
            rows = self.kinds == kind
            if kind == Kind.TEXT:
                places = self._text_ranks(rows)
            else:
                places = np.unique(self.numbers[rows], return_inverse=True)[1]
            codes[rows] = used + places
            used += int(places.max()) + 1
        return codes

    def hashes(self) -> Hashes:
        return hash_rows(np.column_stack([self.kinds, self.settled()._numbers_or_ranks()]))  # noqa: SLF001


Context = tuple[Column, ...]


def text_key(label: Label) -> str:
    """`data.cells.text_keys` for one value."""
    return spelling(label).lower()


@lru_cache(maxsize=1024)
def read_cell(text: str) -> tuple[Kind, float]:
    """One cell's kind, and its number."""
    cell = Column.of("", [text], 1).settled()
    return Kind(cell.kinds[0]), float(cell.numbers[0])


def _is_categorical(data: Any) -> bool:
    """Whether it has the categorical type of pandas, polars or Arrow."""
    dtype = str(getattr(data, "dtype", None) or getattr(data, "type", ""))
    return dtype.startswith(("category", "Categorical", "Enum", "dictionary"))


def _read_in_bulk(name: str, data: Any) -> Column | None:
    """The column, if it is an array of one type. None if each value needs a look of its own."""
    pl = sys.modules.get("polars")
    if pl and isinstance(data, pl.Series):
        textual = isinstance(data.dtype, pl.String | pl.Categorical | pl.Enum)
        amounts = _read_amounts(name, data) if data.dtype == pl.String else None
        if amounts is not None:
            return amounts
        if textual or (data.dtype.is_integer() and _has_long(data.min(), data.max())):
            return _read_texts(name, Texts.of(data.cast(pl.String)))
        if data.dtype.is_decimal():
            return _read_texts(name, Texts.of(data.cast(pl.String)), typed=True)
        if data.dtype.is_integer():
            return Column.of_numbers(name, data.cast(pl.Float64).to_numpy())
    if isinstance(data, Labels | list | tuple | np.ma.MaskedArray):
        return None
    if _is_nullable_whole(data) and _has_long(data.dropna().min(), data.dropna().max()):
        return _read_labels(name, as_labels(data.tolist(), name))  # NumPy would get floats
    cells = np.asarray(data)
    if cells.ndim != 1 or cells.dtype.kind not in "fiuM":
        return None
    if cells.dtype.kind == "M":
        seconds = cells.astype("M8[s]").astype(np.int64)
        return Column.of_numbers(name, np.where(np.isnat(cells), np.nan, seconds), Kind.DATE)
    if cells.dtype.kind != "f" and _has_long(cells.min(initial=0), cells.max(initial=0)):
        return None
    return Column.of_numbers(name, cells.astype(np.float64))


def _read_amounts(name: str, cells: pl.Series) -> Column | None:
    """The column, if it holds only plain numbers, some with a fraction, or only times.

    Nothing shows how such cells were spelled, so their texts are neither coded nor kept.
    """
    first = cells.drop_nulls().head(1)
    if first.is_empty():
        return None
    if first.str.contains("^[0-9]{4}-[0-9]{2}-[0-9]{2}.").all():
        seconds = grammar.parse_times(cells)
        if seconds.null_count() > cells.null_count():
            return None
        return Column.of_numbers(name, seconds.cast(float).to_numpy(), Kind.DATE)
    if first.cast(float, strict=False).has_nulls():
        return None
    numbers = cells.cast(float, strict=False).to_numpy()
    small = np.abs(numbers) < LONG
    if (~small).sum() > cells.null_count() or (numbers == np.floor(numbers))[small].all():
        return None
    forms = _plain_forms(cells.fill_null("")).astype(np.int8)
    return replace(Column.of_numbers(name, numbers), forms=forms)


def _is_nullable_whole(data: Any) -> bool:
    """Whether it is a pandas column of whole numbers that are not all missing."""
    return hasattr(data, "dropna") and data.dtype.kind in "iu" and len(data.dropna()) > 0


def _has_long(least: Any, most: Any) -> bool:
    return least is not None and bool(least <= -LONG or most >= LONG)


def _read_labels(name: str, labels: Labels) -> Column:
    import polars as pl

    texts = [_as_text(value) for value in labels.values]
    every = Labels(labels.values, np.arange(len(texts)))
    table = Spellings(pl.Series(texts, dtype=pl.String), every)
    typed = np.array([not isinstance(value, str) for value in labels.values], dtype=bool)
    return _read_texts(name, Texts(table, labels.codes), typed)


def _as_text(value: Label) -> str:
    if isinstance(value, float) and abs(value) >= LONG:
        return repr(value)  # its digits are no code
    text = value if isinstance(value, str) else spelling(value)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _read_texts(name: str, texts: Texts, typed: Bools | bool = False) -> Column:
    """`typed` marks the spellings that were numbers, whose point can only be a decimal point."""
    assert texts.table is not None
    kinds, numbers, forms = _read_spellings(texts.table)
    forms[typed & (forms != Form.LONG_CODE)] = Form.BARE
    return Column(
        name,
        kinds=np.append(kinds, np.int8(Kind.MISSING))[texts.codes],
        numbers=np.append(numbers, 0.0)[texts.codes],
        forms=np.append(forms, np.int8(Form.BARE))[texts.codes],
        texts=texts,
    )


def _read_spellings(table: Spellings) -> tuple[NDArray[np.int8], Floats, NDArray[np.int8]]:
    """Each spelling's kind, number and form. Each step reads only what the earlier ones left."""
    keys = table.keys
    numbers = keys.cast(float, strict=False).to_numpy(writable=True)
    kinds = np.where(np.isfinite(numbers), np.int8(Kind.NUMBER), np.int8(Kind.TEXT))
    forms = np.zeros(len(keys), np.int8)
    plain = np.flatnonzero(kinds == Kind.NUMBER)
    forms[plain] = _plain_forms(keys.gather(plain))

    left = np.flatnonzero(kinds == Kind.TEXT)
    if not len(left):  # polars would compile each pattern anew for each batch
        return _finished(kinds, numbers, forms)
    kinds[left[keys.gather(left).is_in(GAPS).to_numpy()]] = Kind.MISSING

    left = np.flatnonzero(kinds == Kind.TEXT)
    numbers[left] = grammar.parse_times(keys.gather(left)).to_numpy()
    kinds[left[np.isfinite(numbers[left])]] = Kind.DATE

    left = np.flatnonzero(kinds == Kind.TEXT)
    left = left[keys.gather(left).str.contains(_MAYBE_NUMBER).to_numpy()]
    if len(left):
        numbers[left], forms[left] = _written_numbers(keys.gather(left))
        kinds[left[np.isfinite(numbers[left])]] = Kind.NUMBER
    return _finished(kinds, numbers, forms)


def _finished(
    kinds: NDArray[np.int8], numbers: Floats, forms: NDArray[np.int8]
) -> tuple[NDArray[np.int8], Floats, NDArray[np.int8]]:
    kinds[forms == Form.LONG_CODE] = Kind.TEXT
    return kinds, np.where(kinds >= Kind.NUMBER, numbers, 0.0), forms


def _plain_forms(keys: pl.Series) -> Ints:
    tests = {
        Form.LONG_CODE: _LONG_CODE,
        Form.DOUBTFUL_POINT: "^[+-]?[1-9][0-9]{0,2}[.][0-9]{3}$",
        Form.POINT: "[.]",
    }
    return np.select([keys.str.contains(test).to_numpy() for test in tests.values()], list(tests))


def _written_numbers(keys: pl.Series) -> tuple[Floats, Ints]:
    """Numbers as people write them, such as 50% or 9.000,5, and their forms. NaN for the others."""
    by_point = grammar.parse(keys, ".").to_numpy()
    by_comma = grammar.parse(keys, ",").to_numpy()
    fits_point = np.isfinite(by_point)
    fits_comma = np.isfinite(by_comma)
    has_point = keys.str.contains("[.．]").to_numpy()
    has_comma = keys.str.contains("[,，]").to_numpy()
    tests = {
        Form.DOUBTFUL_POINT: fits_point & fits_comma & has_point,
        Form.DOUBTFUL_COMMA: fits_point & fits_comma & has_comma,
        Form.POINT_GROUPED: fits_point & has_comma,
        Form.COMMA_GROUPED: fits_comma & has_point,
        Form.POINT: fits_point & has_point,
        Form.COMMA: fits_comma & has_comma,
    }
    forms = np.select(list(tests.values()), list(tests))
    return np.where(fits_point & (forms != Form.DOUBTFUL_COMMA), by_point, by_comma), forms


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
        wanted = list(found)
        require_searchable(wanted, rows)
    missing = [head for head in wanted if head not in found]
    if missing:
        raise InputError(
            f"{name} lacks the column {listing(missing)}, which a weak segment needs; it has "
            f"{listing(found) or 'none'}"
        )
    given = {head: data[found[head]] for head in wanted}
    return tuple(
        cells if isinstance(cells, Column) else Column.of(head, cells, rows)
        for head, cells in given.items()
    )
