"""Finding a column, or a field inside one by a dotted name, and telling its shape."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl

from surefloor.binding import shapes
from surefloor.binding.fields import SEVERAL_LABELS, Field
from surefloor.data.arrays import Floats
from surefloor.errors import InputError, listing
from surefloor.tables import Table, limits
from surefloor.tables.cells import blank
from surefloor.tables.names import Names


class ColumnError(InputError):
    """The flags do not name the columns that are needed, so a look at the table may help."""


class Finder:
    """Finds the fields of a table. A column with dots in its name wins over a nested field."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._heads: dict[str, pl.Series] = {}
        self._found: dict[str, Field | None] = {}

    def lookup(self, name: str) -> Field | None:
        if name not in self._found:
            self._found[name] = self._search(name)
        return self._found[name]

    def _search(self, name: str) -> Field | None:
        for column, rest in _starts(self.table, name):
            if (path := _path(self._first_cells(column), rest)) is not None:
                return self._shaped(Field(".".join([column, *path]), column, path))
        return None

    def find(self, name: str, flag: str) -> Field:
        if (found := self.lookup(name)) is not None:
            return found
        for column, rest in _starts(self.table, name):
            if keys := shapes.keys(self._first_cells(column)):
                raise InputError(
                    f"column {column!r} of {self.table.name} has no field {rest!r} for {flag}; "
                    f"its fields are {listing(keys, 12)}"
                )
        return self._shaped(Field(column := self.table.find(name, flag), column))  # it raises

    def features(self, text: str) -> tuple[Field, ...]:
        """The fields of --features: names or patterns with commas between, or one list."""
        if whole := self.lookup(text):  # a name may hold a comma
            return (self.require_shape(whole, "--features", "list"),)
        found: list[str] = []
        for piece in text.split(","):
            if "." in piece and not self.table.lookup(piece) and (nested := self.lookup(piece)):
                found.append(nested.name)
            else:
                found += self.table.select([piece], "--features")
        return self.several(list(dict.fromkeys(found)), "--features", "list")

    def several(self, names: Sequence[str], flag: str, *allowed: shapes.Shape) -> tuple[Field, ...]:
        """Fields of numbers. Of many columns none is sampled, since each must hold one number."""
        if len(names) == 1:
            return (self.require_shape(self.find(names[0], flag), flag, *allowed),)
        columns = map(self.table.lookup, names)
        return tuple(
            self.require_shape(self.find(name, flag), flag) if c is None else Field(c, c)
            for name, c in zip(names, columns, strict=True)
        )

    def sample(self, field: Field) -> pl.Series:
        """The field's first cells that are not blank."""
        return _filled(reduce(shapes.field, field.path, self._first_cells(field.column)))

    def sample_together(self, columns: Sequence[str]) -> None:
        """Read the first rows of many columns at once, which is faster than one at a time."""
        wanted = [column for column in columns if column not in self._heads]
        for part in self.table.parts()[:1] if wanted else ():
            batch = next(part.batches(wanted))
            self._heads |= {c: batch.column(c).head(limits.SAMPLE_ROWS) for c in wanted}

    def first_rows(self, field: Field) -> pl.Series:
        """The field in the table's first rows, blank or not."""
        self.sample_together([field.column])
        return reduce(shapes.field, field.path, self._heads[field.column])

    def first_numbers(self, columns: Sequence[str]) -> dict[str, Floats]:
        """The first rows of those columns that hold numbers, read roughly."""
        self.sample_together(columns)
        flat = {c: self._heads[c] for c in columns if not self._heads[c].dtype.is_nested()}
        for column, cells in flat.items():
            if cells.dtype == pl.String:
                flat[column] = cells.str.replace(r"^(-?\d+),(\d+)$", "$1.$2")
        found = {column: shapes.matrix(cells, 1)[:, 0] for column, cells in flat.items()}
        return {column: values for column, values in found.items() if not np.isnan(values).all()}

    def require_shape(self, field: Field, flag: str, *allowed: shapes.Shape) -> Field:
        """Refuse a field that is there but has another shape, and say what it holds."""
        if field.shape in ("plain", "wrapped", *allowed):
            return field
        start = f"column {field.name!r} of {self.table.name} holds"
        if field.shape != "list" and (keys := shapes.keys(self.sample(field))):
            raise InputError(
                f"{start} the fields {listing(keys)}; name one of them, as in "
                f"{flag} {field.name}.{keys[-1]}"
            )
        if flag in ("--label", "--prediction"):
            raise InputError(f"{start} lists, but for {flag} {SEVERAL_LABELS}")
        raise InputError(
            f"{start} lists, but {flag} takes one value a row; a list of probabilities or logits "
            "goes with --proba or --logits"
        )

    def _shaped(self, field: Field) -> Field:
        sample = self.sample(field)
        field = replace(field, shape=shapes.shape_of(sample))
        if field.shape != "list":
            return field
        width = next((width for width in shapes.widths(sample) if width), 1)
        limits.require_narrow(width, f"column {field.name!r} of {self.table.name}")
        return replace(field, width=width)

    def _first_cells(self, column: str) -> pl.Series:
        if len(head := _filled(self.first_rows(Field(column, column)))):
            return head
        batches = (batch for part in self.table.parts() for batch in part.batches([column]))
        later = (_filled(batch.column(column)) for batch in batches)
        return next((cells for cells in later if len(cells)), head).head(limits.SAMPLE_ROWS)


def _filled(cells: pl.Series) -> pl.Series:
    return cells.filter(pl.Series(~blank(cells)))


def _starts(names: Names, dotted: str) -> list[tuple[str, str]]:
    """Each way to read a dotted name as a known name and the rest, longest first."""
    parts = dotted.split(".")
    splits = ((".".join(parts[:at]), ".".join(parts[at:])) for at in range(len(parts), 0, -1))
    return [(known, rest) for start, rest in splits if (known := names.lookup(start)) is not None]


def _path(sample: pl.Series, dotted: str) -> tuple[str, ...] | None:
    if not dotted:
        return ()
    for key, rest in _starts(Names(shapes.keys(sample), "the field"), dotted):
        if (path := _path(_filled(shapes.field(sample, key)), rest)) is not None:
            return (key, *path)
    return None
