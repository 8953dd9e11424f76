"""Fields as a matrix of numbers."""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter

import numpy as np
import polars as pl

from surefloor.columns import shapes
from surefloor.columns.fields import Field
from surefloor.data.arrays import EPSILON, Bools, Features, Floats, finite_rows
from surefloor.data.cells import means_missing
from surefloor.errors import InputError, counted
from surefloor.tables import Batch
from surefloor.tables.source import shown

_EPSILONS = {"Float16": 2.0**-10, "Float32": 2.0**-23}


class TextColumnError(InputError):
    """A column of words stands where numbers are needed. Skipping rows would not help."""


def read_numbers(
    batch: Batch, fields: Sequence[Field], logits: bool = False, plain_columns: bool = False
) -> Features:
    """A column for each field, or for each place of one list. A bad cell becomes NaN.

    Among `logits`, -inf is kept: it stands for probability 0. `plain_columns` spares a look at each
    of many fields.
    """
    names = tuple(map(attrgetter("name"), fields))
    if plain_columns or all(field.is_plain_column for field in fields):
        plain = batch.numbers(names, strict=False)
        values = plain.values
        epsilon = plain.epsilon
        finite = np.isfinite(values)
        if not finite.all():
            for place in np.flatnonzero(~finite.all(axis=0)):
                rows = np.flatnonzero(~finite[:, place])
                values[rows, place] = _unusual(batch.column(names[place]).gather(rows))
    else:
        columns = [_read(batch, field) for field in fields]
        values = np.hstack([column.values for column in columns])
        epsilon = max(column.epsilon for column in columns)
    finite = np.isfinite(values)
    if not finite.all():
        values[~finite & ~((values == -np.inf) & logits)] = np.nan
    return Features(values, None if fields[0].shape == "list" else names, epsilon)


def bad_rows(values: Floats) -> Bools:
    """Rows with a NaN, or with nothing but -inf."""
    bad = ~finite_rows(values)
    bad[bad] = np.isnan(values[bad]).any(axis=1) | np.isinf(values[bad]).all(axis=1)
    return bad


def refuse_row(batch: Batch, fields: Sequence[Field], values: Floats, row: int) -> None:
    """Raise the error that says what is wrong with this row of `values`."""
    place = int(np.isnan(values[row]).argmax())
    field = fields[min(place, len(fields) - 1)]
    if field.shape == "plain" and len(batch) > 1 and np.isnan(values[:, place]).all():
        _refuse_words(batch, field, row)
    batch = batch.keep(np.arange(len(batch)) == row)
    if field.is_plain_column:
        batch.numbers([field.name], strict=True)
    cells = field.cells(batch)
    fault = "is not a finite number"
    if field.recode:
        fault += ", and --recode does not list it"
    elif field.shape == "list":
        width = shapes.widths(cells)[0]
        if cells.dtype == pl.String and "..." in (cells[0] or ""):
            fault = "was shortened when it was printed, so save arrays with .tolist()"
        elif width in (None, field.width):
            fault = "is not a list of finite numbers, one for each class or feature"
        else:
            fault = f"has {counted(width, 'number')} but the first has {field.width:,}"
    raise field.bad_cell(batch, 0, f"{fault}; fix or remove that row")


def _refuse_words(batch: Batch, field: Field, row: int) -> None:
    """A column of words needs encoding, and no mending of its rows would help."""
    cells = field.cells(batch)
    word = str(cells[row] or "").strip()
    if word[:1].isalpha() and not means_missing(word):
        raise TextColumnError(
            f"{batch.where(row)}, column {field.name!r}: {shown(word)} is not a finite number. The "
            f"column holds text, so encode it: with --recode {field.name}:WORD=1,WORD=2 if its "
            "values have an order, or else as one 0/1 column for each value. Free text as "
            "--features of a score needs --embed MODEL"
        )


def _read(batch: Batch, field: Field) -> Features:
    if field.is_plain_column:
        plain = batch.numbers([field.name], strict=False)
        return Features(plain.values, None, plain.epsilon)
    what = ("matrix", field.reading)
    return batch.memory(what, partial(_read_shaped, batch.without_memory(), field))


def _read_shaped(batch: Batch, field: Field) -> Features:
    is_whole_column = field.shape == "plain" and not (field.path or field.joined)
    if field.recode and is_whole_column and batch.column(field.column).dtype == pl.String:
        values = field.numbers(batch)
        unread = np.flatnonzero(~np.isfinite(values))
        values[unread] = _unusual(field.cells(batch).gather(unread))
        return Features(values[:, None], None, EPSILON)
    cells = field.cells(batch)
    narrow = (step for name, step in _EPSILONS.items() if name in str(cells.dtype))
    return Features(shapes.matrix(cells, field.width), None, next(narrow, EPSILON))


def _unusual(cells: pl.Series) -> Floats:
    """Wrapped numbers and -inf. Other cells were refused for a reason, such as a decimal mark."""
    values = shapes.matrix(cells, 1)[:, 0]
    if cells.dtype == pl.String:
        wrapped = cells.str.contains(r"[\[(]").fill_null(False).to_numpy()
        values[~wrapped & (values != -np.inf)] = np.nan
    return values
