"""Some rows of a table, and their columns as numbers or labels."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from surefloor.data.arrays import Bools, Features
from surefloor.data.labels import MAX_CLASSES, Label, Labels, as_labels, require_few
from surefloor.errors import InputError
from surefloor.tables import limits
from surefloor.tables.cells import Follow, RawCells, Steps, blank
from surefloor.tables.numbers import read_numbers
from surefloor.tables.source import Source

_WHOLE_NUMBERS = (pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt8, pl.Boolean)


@dataclass(frozen=True)
class Batch:
    """Rows of one file. Nothing is converted until it is asked for."""

    source: Source
    cells: RawCells
    own_names: Mapping[str, str]  # the table's name for each column, and this file's

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The cells untouched: text for a text table, and the file's own types otherwise."""
        return pl.DataFrame(self.columns())

    def columns(self) -> dict[str, pl.Series]:
        """The columns of `frame`, by name."""
        if self.source.by_column or len(self.own_names) <= limits.WIDE:
            return {name: self.cells.column(own) for name, own in self.own_names.items()}
        found: dict[str, pl.Series] = {}
        rows = len(self)
        for _, names in self.source.by_type(self.own_names.values()).values():
            stack = self.cells.columns.stack(names)
            found |= {own: stack.slice(index * rows, rows) for index, own in enumerate(names)}
        return {name: found[own] for name, own in self.own_names.items()}

    def column(self, name: str) -> pl.Series:
        """One column of `frame`, without the cost of the others."""
        return self.cells.column(self.own_names[name]).alias(name)

    def inside(self, name: str, path: Steps, follow: Follow) -> pl.Series:
        return self.cells.columns.inside(self.own_names[name], path, follow).alias(name)

    def where(self, row: int) -> str:
        """A row's place for a message, such as "line 12 of a.csv"."""
        return self.source.where(self.cells.places[row])

    def keep(self, mask: Bools) -> "Batch":
        return replace(self, cells=self.cells.keep(np.asarray(mask, dtype=bool)))

    def without(self, columns: Iterable[str]) -> "Batch":
        if not (dropped := set(columns)):
            return self
        kept = {name: own for name, own in self.own_names.items() if name not in dropped}
        return replace(self, own_names=kept)

    def is_blank(self, column: str) -> Bools:
        return blank(self.column(column))

    def numbers(self, columns: Sequence[str], *, strict: bool) -> Features:
        """A (rows, columns) matrix; one list column gives a column for each of its places.

        A missing, bad or non-finite value is an error if `strict`, and NaN otherwise.
        """
        own = [self.own_names[name] for name in columns]
        features = read_numbers(self.source, self.cells, own, strict)
        return features if features.names is None else replace(features, names=tuple(columns))

    def labels(self, column: str, *, strict: bool) -> Labels:
        """An empty cell is an error if `strict`, and has code -1 otherwise. "NA" is a label."""
        cells = self._label_cells(column)
        labels = _coded(cells, column)
        if strict and (empty := labels.codes < 0).any():
            raise InputError(
                f"{self.where(int(np.argmax(empty)))}, column {column!r}: the cell is empty; "
                "fill it in or remove that row"
            )
        return labels

    def spellings(self, column: str) -> frozenset[Label]:
        """The distinct cells that are not blank, stray spaces and all."""
        found = self._label_cells(column).unique()
        found = found.filter(pl.Series(~blank(found)))
        require_few(len(found), MAX_CLASSES, f"different values in column {column!r}")
        return frozenset(_as_python(found))

    def _label_cells(self, column: str) -> pl.Series:
        cells = self.column(column)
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


def _coded(cells: pl.Series, name: str) -> Labels:
    if cells.dtype in _WHOLE_NUMBERS and not cells.has_nulls():
        return as_labels(cells.to_numpy(), name)
    found = cells.unique().drop_nulls().sort()
    if not len(found):
        codes = np.full(len(cells), -1)
    elif cells.dtype == pl.String:
        codes = cells.cast(pl.Enum(found)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    else:
        codes = np.searchsorted(found.to_numpy(), cells.fill_null(found[0]).to_numpy())
        codes[cells.is_null().to_numpy()] = -1
    return Labels.coded(_as_python(found), codes)


def _as_python(cells: pl.Series) -> list[Label]:
    if cells.dtype.is_float():
        return [float(str(cell)) for cell in cells.to_numpy()]  # float32(0.1) is the label 0.1
    return cells.to_list()
