"""Checks that turn callers' numbers and tensors into float64 arrays and plain scalars."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefloor.errors import InputError, counted, listing

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

EPSILON = float(np.finfo(np.float64).eps)
_NARROW = {"bfloat16": 2.0**-7, "float16|halffloat": 2.0**-10, r"float32|\bfloat\b": 2.0**-23}
_LISTS = (list, tuple)
_OBJECT = np.dtype(object)


@dataclass(frozen=True)
class Features:
    """A C-ordered (rows, columns) float64 matrix, and what its source said about it."""

    values: Floats
    names: tuple[str, ...] | None = None
    epsilon: float = EPSILON  # of the coarsest float type that the values were stored in


# What callers may pass for numbers: arrays, lists, and pandas or polars objects.
Numbers = ArrayLike | Features


def as_floats(data: Any, name: str) -> Floats:
    """Widen exactly to float64. Missing values become NaN."""
    if isinstance(data, Features):
        return data.values
    if hasattr(data, "tocsr"):
        raise InputError(
            f"{name} is sparse, and distances need dense columns; reduce it first "
            "(with TruncatedSVD, say), or certify a model's scores instead"
        )
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    try:
        values = np.asarray(without_tensors(data))
    except ValueError:
        raise InputError(f"{name} has rows of different lengths; give each the same") from None
    if values.dtype.kind in "fiub" or values.dtype.name == "bfloat16":
        return values.astype(np.float64, copy=False)
    if values.dtype.kind not in "OUST":
        raise InputError(f"{name} holds {values.dtype} values; convert them to real numbers")
    if values.ndim == 1 and any(isinstance(cell, list | np.ndarray) for cell in values[:1000]):
        # A column of lists. A missing one is a row of gaps.
        gaps = [np.nan] * max(len(cell) for cell in values if isinstance(cell, list | np.ndarray))
        return as_floats([gaps if is_missing(cell) else cell for cell in values], name)
    try:
        return values.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        return _floats_one_by_one(values, name)


def _floats_one_by_one(values: NDArray[Any], name: str) -> Floats:
    floats = np.empty(values.shape)
    for index, value in np.ndenumerate(values):
        try:
            floats[index] = np.nan if is_missing(value) else float(value)
        except (TypeError, ValueError, OverflowError):
            place = f" in row {index[0]}" if index else ""
            shown = value.item() if isinstance(value, np.generic) else value
            raise InputError(f"{name} has {shown!r:.60}{place}; it must hold numbers") from None
    return floats


def is_missing(value: object) -> bool:
    """Whether a cell is None, NaN, infinite, or one of pandas' missing values."""
    if isinstance(value, float | np.floating):
        return not math.isfinite(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def as_vector(data: Any, name: str) -> Floats:
    """Read one number a row. A lone number is one row."""
    values = as_floats(data, name)
    if values.ndim > 1 and values.shape[1:] != (1,):
        raise InputError(
            f"{name} has shape {values.shape} but must hold one number a row; pick a column, "
            "or give a matrix of probabilities or logits to certify_outputs"
        )
    return values.reshape(-1)


def _headers(data: Any) -> tuple[str, ...] | None:
    if isinstance(data, Features):
        return data.names
    if not hasattr(data, "columns"):
        return None
    return tuple(map(str, getattr(data, "column_names", data.columns)))


def _positions(width: int) -> tuple[str, ...]:
    return tuple(map(str, range(width)))


def column_names(data: Any) -> tuple[str, ...] | None:
    """The column names of a data frame, unless they are only pandas' 0, 1, ... in order."""
    headers = _headers(data)
    if headers and headers == _positions(len(headers)) and hasattr(data, "iloc"):
        return headers if isinstance(data.columns[0], str) else None
    return headers


def column_order(data: Any, name: str, fitted: Sequence[str] | None) -> list[int] | None:
    """Where the fit's columns are in a data frame; None to take its columns as they stand."""
    headers = _headers(data)
    if headers is None:
        return None

    wanted = _positions(len(headers)) if fitted is None else tuple(fitted)
    position = {column: place for place, column in enumerate(headers)}
    missing = [column for column in wanted if column not in position]
    if headers == wanted or (missing and (fitted is None or column_names(data) is None)):
        return None
    if missing:
        raise InputError(
            f"{name} lacks the column {listing(missing)} of the fit; it has {listing(headers)}"
        )
    if len(position) < len(headers):
        raise InputError(f"{name} has two columns with one name; rename one")
    return [position[column] for column in wanted]


def as_features(data: Any, name: str) -> Features:
    """Read a matrix or data frame. A flat sequence is one column."""
    if isinstance(data, Features):
        return data
    values = as_floats(data, name)
    if values.ndim < 2:
        values = values.reshape(-1, 1)
    if values.ndim != 2 or values.shape[1] == 0:
        raise InputError(f"{name} has shape {values.shape}; it must be (rows, columns)")
    names = column_names(data)
    if names is not None and len(set(names)) < len(names):
        raise InputError(f"{name} has two columns with one name; rename one")
    return Features(np.ascontiguousarray(values), names, _stored_epsilon(data))


def _stored_epsilon(data: Any) -> float:
    if hasattr(data, "column_names"):  # Arrow
        types = data.schema.types
    elif hasattr(data, "columns"):
        types = getattr(data, "dtypes", ())
    else:
        types = [stored_type(data)]
    stored = (kind.categories.dtype if str(kind) == "category" else kind for kind in types)
    spelled = " ".join(map(str, stored)).lower()
    return next((step for name, step in _NARROW.items() if re.search(name, spelled)), EPSILON)


def query_features(data: Any, name: str, names: Sequence[str] | None, width: int) -> Features:
    """Read new rows in the fit's column order: by name where both sides have names."""
    order = column_order(data, name, names)
    if order is not None:
        if isinstance(data, Features):
            data = Features(np.ascontiguousarray(data.values[:, order]), None, data.epsilon)
        elif hasattr(data, "iloc"):
            data = data.iloc[:, order]
        else:
            headers = _headers(data) or ()
            data = data.select([headers[place] for place in order])

    features = as_features(data, name)
    if features.values.shape[1] == 1 and np.isnan(features.values).all():
        # No rows, or only missing ones, fit any width.
        return Features(np.full((len(features.values), width), np.nan))
    if features.values.shape[1] != width:
        raise InputError(
            f"{name} has {counted(features.values.shape[1], 'column')} but the fit had {width}; "
            "pass the same columns, and a single row as [row]"
        )
    return features


def one_row(row: Any) -> Any:
    """Turn a row given alone (numbers, a mapping or a pandas row) into a one-row matrix."""
    if hasattr(row, "columns") or isinstance(row, Features):
        return row
    if isinstance(first_item(row), Mapping) or (isinstance(row, Mapping) and _is_output(row)):
        return [row]
    if hasattr(row, "keys") and all(isinstance(key, str) for key in row.keys()):  # noqa: SIM118
        cells = dict(row)
        return replace(as_features([list(cells.values())], "row"), names=tuple(cells))
    return np.atleast_2d(without_tensors(row))


def _is_output(row: Mapping[Any, Any]) -> bool:
    return isinstance(row.get("label"), str) or "labels" in row


def finite_rows(values: Floats) -> Bools:
    finite = np.isfinite(values)
    # The reduction along short rows is slow, and rarely needed.
    return np.ones(len(values), dtype=bool) if finite.all() else np.asarray(finite.all(axis=1))


def require_finite(values: Floats, name: str, names: Sequence[str] | None = None) -> None:
    """Refuse NaN and infinity at fit, naming the first such row."""
    finite = np.isfinite(values)
    if finite.all():
        return
    first = tuple(np.argwhere(~finite)[0])
    column = ""
    if values.ndim == 2 and values.shape[1] > 1:
        column = f", column {names[first[1]] if names else int(first[1])!r}"
    raise InputError(
        f"{name} is {values[first]} in row {first[0]}{column} (counting from 0); a fit needs "
        "finite numbers, so fix or remove that row"
    )


def require_rows(found: int, expected: int, name: str) -> None:
    if found != expected:
        raise InputError(
            f"{name} has {counted(found, 'row')} but the data has {expected:,}; "
            "give one value for each row, in the same order"
        )


def as_number(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name}={value!r} must be a finite number")
    return float(value)


def as_positive(value: object, name: str) -> float:
    number = as_number(value, name)
    if number <= 0:
        raise InputError(f"{name}={value!r} must be above 0")
    return number


def as_probability(value: object, name: str) -> float:
    """Check a number strictly between 0 and 1."""
    number = as_number(value, name)
    if not 0 < number < 1:
        hint = f"; for {number:g}% pass {number / 100:g}" if 1 < number < 100 else ""
        raise InputError(f"{name}={number:g} is outside (0, 1){hint}")
    return number


def as_count(value: object, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name}={value!r} must be a whole number, at least {least}")
    return int(value)


def without_tensors(data: Any) -> Any:
    """Convert a PyTorch tensor, or the tensors in a list or column, exactly. Others pass."""
    if not _holds_tensors(data):
        return data
    if not hasattr(data, "detach"):
        return [without_tensors(item) for item in data]
    tensor = data.detach().cpu()
    # NumPy lacks this type, and float32 holds all its values.
    return (tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy()[()]


def first_item(data: Any) -> Any:
    """The first item that is not None or NaN, if this is a list or a column of objects."""
    if isinstance(data, _LISTS) or (getattr(data, "dtype", None) is _OBJECT and np.ndim(data) > 0):
        for item in data:
            if item is not None and not (isinstance(item, float) and math.isnan(item)):
                return item
    return None


def stored_type(data: Any) -> Any:
    """The type in which the numbers of an array, a tensor or a list of them are stored."""
    if _holds_tensors(data) and not hasattr(data, "detach"):
        return stored_type(first_item(data))
    return data.dtype if hasattr(data, "dtype") else np.asarray(data).dtype


def _holds_tensors(data: Any) -> bool:
    # On the type, since a data frame answers to the names of its columns.
    return hasattr(type(data), "detach") or (data is not None and _holds_tensors(first_item(data)))
