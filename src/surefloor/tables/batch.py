"""Some rows of a table, and their columns as numbers or labels."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from surefloor.data.arrays import Bools, Features, Floats
from surefloor.data.labels import MAX_CLASSES, Label, Labels, as_labels, require_few
from surefloor.errors import InputError
from surefloor.tables import limits
from surefloor.tables.cells import Follow, RawCells, Steps, blank
from surefloor.tables.numbers import read_numbers
from surefloor.tables.source import Source
from surefloor.tables.spool import Memory, forgetful

_FIRST_ROWS = 1024
_WHOLE_NUMBERS = (pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt8, pl.Boolean)


@dataclass(frozen=True)
class Batch:
    """Rows of one file. Nothing is converted until it is asked for."""

    source: Source
    cells: RawCells
    own_names: Mapping[str, str]  # the table's name for each column, and this file's
    memory: Memory = forgetful  # of what earlier passes made of these very rows

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The cells untouched: text for a text table, and the file's own types otherwise."""
        return pl.DataFrame(self.columns())

    def columns(self) -> dict[str, pl.Series]:
        """The columns of `frame`, by name."""
        if self.source.by_column or len(self.own_names) <= limits.WIDE:
            return {name: self.cells.column(in_file) for name, in_file in self.own_names.items()}
        found: dict[str, pl.Series] = {}
        rows = len(self)
        for _, names in self.source.by_type(self.own_names.values()).values():
            stack = self.cells.columns.stack(names)
            found |= {name: stack.slice(index * rows, rows) for index, name in enumerate(names)}
        return {name: found[in_file] for name, in_file in self.own_names.items()}

    def column(self, name: str) -> pl.Series:
        """One column of `frame`, without the cost of the others."""
        fetch = partial(self.cells.column, self.own_names[name])
        cells = fetch() if self.source.by_column else self.memory(("cells", name), fetch)
        return cells.alias(name)

    def inside(self, name: str, path: Steps, follow: Follow) -> pl.Series:
        fetch = partial(self.cells.columns.inside, self.own_names[name], path, follow)
        return self.memory(("inside", name, path, follow), fetch).alias(name)

    def where(self, row: int) -> str:
        """A row's place for a message, such as "line 12 of a.csv"."""
        return self.source.where(self.cells.places[row])

    def keep(self, mask: Bools) -> "Batch":
        mask = np.asarray(mask, dtype=bool)
        return self if mask.all() else Batch(self.source, self.cells.keep(mask), self.own_names)

    def without(self, columns: Iterable[str]) -> "Batch":
        dropped = set(columns)
        if not dropped:
            return self
        kept = {name: in_file for name, in_file in self.own_names.items() if name not in dropped}
        return replace(self, own_names=kept)

    def without_memory(self) -> "Batch":
        """For the steps towards something that is remembered as a whole."""
        return replace(self, memory=forgetful)

    def is_blank(self, column: str) -> Bools:
        return self.memory(("blank", column), lambda: blank(self.without_memory().column(column)))

    def numbers(self, columns: Sequence[str], *, strict: bool) -> Features:
        """A (rows, columns) matrix; one list column gives a column for each of its places.

        A missing, bad or non-finite value is an error if `strict`, and NaN otherwise.
        """
        names = tuple(columns)

        def read() -> tuple[Floats, bool, float]:
            in_file = [self.own_names[name] for name in names]
            features = read_numbers(self.source, self.cells, in_file, strict)
            return features.values, features.names is not None, features.epsilon

        values, is_named, epsilon = self.memory(("numbers", names, strict), read)
        return Features(values, names if is_named else None, epsilon)

    def labels(self, column: str, *, strict: bool) -> Labels:
        """An empty cell is an error if `strict`, and has code -1 otherwise. "NA" is a label."""
        labels = Labels.coded(*self._coded(column))
        if strict and labels.codes.min(initial=0) < 0:
            raise InputError(
                f"{self.where(int(labels.codes.argmin()))}, column {column!r}: the cell is empty; "
                "fill it in or remove that row"
            )
        return labels

    def spellings(self, column: str) -> frozenset[Label]:
        """The distinct cells that are not blank, stray spaces and all."""
        found = frozenset(cell for cell in self._coded(column)[0] if not _is_blank(cell))
        require_few(len(found), MAX_CLASSES, f"different values in column {column!r}")
        return found

    def _coded(self, column: str) -> tuple[list[Label], NDArray[np.signedinteger]]:
        return self.memory(("labels", column), lambda: _distinct(self._label_cells(column)))

    def _label_cells(self, column: str) -> pl.Series:
        cells = self.without_memory().column(column)
        dtype = cells.dtype
        if dtype.is_float():
            return cells.fill_nan(None)
        if dtype.is_integer() or dtype in (pl.String, pl.Boolean):
            return cells
        if not dtype.is_nested():
            with suppress(pl.exceptions.PolarsError):
                return cells.cast(pl.String)
        raise InputError(
            f"column {column!r} of {self.source.name} holds {dtype.base_type()} values; name a "
            "column with one label a row, as text or a number"
        )


def _distinct(cells: pl.Series) -> tuple[list[Label], NDArray[np.signedinteger]]:
    """The distinct cells, and each row's position among them. That of a null is -1."""
    if cells.dtype in _WHOLE_NUMBERS and not cells.has_nulls():
        labels = as_labels(cells.to_numpy(), cells.name)
        return list(labels.values), labels.codes.astype(_code_type(len(labels.values)))
    if cells.dtype == pl.String:
        found, codes = _distinct_texts(cells)
    else:
        found = cells.unique().drop_nulls().sort()
        codes = np.searchsorted(found.to_numpy(), cells.fill_null(strategy="zero").to_numpy())
        codes[cells.is_null().to_numpy()] = -1
    return _as_python(found), codes.astype(_code_type(len(found)))


def _distinct_texts(cells: pl.Series) -> tuple[pl.Series, NDArray[np.signedinteger]]:
    # The first rows mostly hold every class, which spares a look for distinct cells in the rest.
    found = cells.head(_FIRST_ROWS).unique().drop_nulls()
    coded = cells.cast(pl.Enum(found), strict=False)
    if coded.null_count() > cells.null_count():
        found = pl.concat([found, cells.filter(coded.is_null()).unique().drop_nulls()])
        coded = cells.cast(pl.Enum(found))
    return found, coded.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()


def _code_type(count: int) -> np.dtype[np.signedinteger]:
    return np.min_scalar_type(-1 - count)


def _is_blank(cell: Label) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return isinstance(cell, float) and not math.isfinite(cell)


def _as_python(cells: pl.Series) -> list[Label]:
    if cells.dtype.is_float():
        return [float(str(cell)) for cell in cells.to_numpy()]  # float32(0.1) is the label 0.1
    return cells.to_list()
