"""Finding a column, or a field inside one by a dotted name, and telling its shape."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from types import EllipsisType

import numpy as np
import polars as pl

from surefloor.columns import shapes
from surefloor.columns.fields import SEVERAL_LABELS, Field
from surefloor.data.arrays import Floats
from surefloor.errors import InputError, counted, listing
from surefloor.tables import Table, limits
from surefloor.tables.cells import Steps, blank
from surefloor.tables.names import Names, fold
from surefloor.tables.recoding import recoded

_POSITION = re.compile("-?[0-9]{1,9}")


class ColumnError(InputError):
    """The flags do not name the columns that are needed, so a look at the table may help."""


class ItemsError(InputError):
    """A flag names a field of the items in each row. The message has the remedy, --rows."""


class Finder:
    """Finds the fields of a table. A column with dots in its name wins over a nested field."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.recodes: list[tuple[str, dict[str, str]]] = []  # a later one overrides an earlier
        self._heads: dict[str, pl.Series] = {}
        self._found: dict[str, Field | None] = {}

    def lookup(self, name: str) -> Field | None:
        if name not in self._found:
            self._found[name] = self._search(name)
        found = self._found[name]
        return None if found is None else self._with_recode(found)

    def column(self, name: str) -> Field:
        """A column that is taken to hold one value a row, without a look at it."""
        return self._with_recode(Field(name, name))

    def _with_recode(self, field: Field) -> Field:
        for name, pairs in self.recodes:
            # Where two columns differ only in case, a name stands for the one that it spells.
            if fold(name) == fold(field.name) and self.table.lookup(name) in (None, field.name):
                field = replace(field, recode={**(field.recode or {}), **pairs})
        return field

    def _search(self, name: str) -> Field | None:
        for column, dotted in _starts(self.table, name):
            path, rest = _walk(self._first_cells(column), dotted)
            if not rest:
                return self._shaped(Field(_dotted(column, path), column, path))
        return None

    def find(self, name: str, flag: str) -> Field:
        if (found := self.lookup(name)) is not None:
            return found
        pieces = name.split(",")
        if flag in ("--by", "--score") and all(map(self.lookup, pieces)):
            repeated = " ".join(f"{flag} {piece}" for piece in pieces)
            raise InputError(f"{flag} takes one column; for several, repeat it: {repeated}")
        for column, dotted in _starts(self.table, name):
            cells = self._first_cells(column)
            path, rest = _walk(cells, dotted)
            for step in path:
                cells = _step(cells, step)
            inside = _contents(cells)
            if inside or path:
                raise InputError(
                    f"column {_dotted(column, path)!r} of {self.table.name} has no field "
                    f"{rest.partition('.')[0]!r} for {flag}; {inside or 'it holds single values'}"
                )
        try:
            column = self.table.find(name, flag)  # it raises
        except InputError as error:
            if hint := self._rows_hint(name):
                raise ItemsError(f"{error}{hint}") from None
            raise
        return self._shaped(Field(column, column))

    def _rows_hint(self, name: str) -> str:
        """Where the items of a list or map have a field of this name, how to read them as rows."""
        columns = self.table.columns[: limits.WIDE]
        self.sample_together(columns)
        for column in columns:
            if fold(name) in map(fold, shapes.item_keys(self._heads[column])):
                return f". The items of {column!r} have it: pass --rows {shlex.quote(column)}"
        return ""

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
        fields = []
        for name in names:
            column = self.table.lookup(name)
            if column is None:
                fields.append(self.require_shape(self.find(name, flag), flag))
            else:
                fields.append(self.column(column))
        return tuple(fields)

    def sample(self, field: Field) -> pl.Series:
        """The field's first cells that are not blank."""
        return _filled(shapes.follow(self._first_cells(field.column), field.path))

    def sample_together(self, columns: Sequence[str]) -> None:
        """Read the first rows of many columns at once, which is faster than one at a time."""
        wanted = [column for column in columns if column not in self._heads]
        for part in self.table.parts()[:1] if wanted else ():
            batch = next(part.batches(wanted))
            head = batch.keep(np.arange(len(batch)) < limits.SAMPLE_ROWS)
            self._heads |= {column: head.column(column) for column in wanted}

    def first_rows(self, field: Field) -> pl.Series:
        """The field in the table's first rows, blank or not."""
        self.sample_together([field.column])
        return recoded(shapes.follow(self._heads[field.column], field.path), field.recode or {})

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
        start = f"column {field.name!r} of {self.table.name} holds"
        if field.shape == "list" and "list" in allowed:
            self.table.expect_width(field.width)
            if self.is_too_sparse(field):
                raise InputError(
                    f"{start} sparse vectors of {field.width:,} entries, and the limit is "
                    f"{limits.MAX_SPARSE:,}. For classes, name the vector's parts: {flag} "
                    f"{field.name}.values --classes {field.name}.indices"
                )
        if field.shape in ("plain", "wrapped", *allowed):
            return field
        if field.shape != "list" and (keys := shapes.keys(self.sample(field))):
            remedy = f"name one of them, as {flag} {field.name}.FIELD"
            if _longest_list(self.sample(field)):
                remedy = (
                    f"name a field of one item, as {flag} {field.name}.0.FIELD, or make each "
                    f"item a row with --rows {field.name}"
                )
                if flag in ("--proba", "--logits"):
                    remedy = f"name two: {flag} {field.name}.FIELD --classes {field.name}.FIELD"
            raise InputError(f"{start} the fields {listing(keys)}; {remedy}")
        if flag in ("--label", "--prediction"):
            raise InputError(f"{start} lists, but for {flag} {SEVERAL_LABELS}")
        raise InputError(
            f"{start} lists, but {flag} takes one value a row; a list of probabilities or logits "
            f"goes with --proba or --logits, and {field.name}.0 is the first item. If each item is "
            f"a prediction of its own, see --rows"
        )

    def is_too_sparse(self, field: Field) -> bool:
        return field.width > limits.MAX_SPARSE and shapes.nearly_empty(self.sample(field))

    def _shaped(self, field: Field) -> Field:
        sample = self.sample(field)
        field = replace(field, shape=shapes.shape_of(sample))
        if field.shape != "list":
            return field
        width = next((width for width in shapes.widths(sample) if width), 1)
        limits.require_narrow(width, f"column {field.name!r} of {self.table.name}")
        return replace(field, width=width)

    def _first_cells(self, column: str) -> pl.Series:
        head = _filled(self.first_rows(Field(column, column)))
        if len(head):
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


def _walk(sample: pl.Series, dotted: str) -> tuple[Steps, str]:
    """The longest path that the start of a dotted name leads along, and the rest of the name."""
    if not dotted:
        return (), ""
    longest = _longest_list(sample)
    steps: list[tuple[str | int | EllipsisType, str]] = [
        (..., dotted) if longest and rest else (key, rest)  # a key of a list is one of each item
        for key, rest in _starts(Names(shapes.keys(sample), "the field"), dotted)
    ]
    first, _, rest = dotted.partition(".")
    if longest and first == "*":
        steps.append((..., rest))
    elif _POSITION.fullmatch(first) and -longest <= int(first) < longest:
        steps.append((int(first), rest))
    best: tuple[Steps, str] = (), dotted
    for step, rest in steps:
        path, left = _walk(_step(sample, step), rest)
        if len(left) < len(best[1]):
            best = (step, *path), left
    return best


def _step(sample: pl.Series, step: str | int | EllipsisType) -> pl.Series:
    if step is ...:
        return _filled(shapes.flat(shapes.elements(sample)))
    return _filled(shapes.follow(sample, (step,)))


def _longest_list(sample: pl.Series) -> int:
    return max(shapes.elements(sample).list.len().drop_nulls(), default=0)


def _contents(sample: pl.Series) -> str:
    """What a path could step into next, for a message."""
    keys = shapes.keys(sample)
    longest = _longest_list(sample)
    if not longest:
        return f"its fields are {listing(keys, 12)}" if keys else ""
    fields = f". The items have the fields {listing(keys, 12)}" if keys else ""
    return (
        f"it holds lists of up to {counted(longest, 'item')}, so add a position (counting from 0), "
        f"or * for every item{fields}"
    )


def _dotted(column: str, path: Steps) -> str:
    return ".".join([column, *("*" if step is ... else str(step) for step in path)])
