"""Whatever a model takes as X: arrays, frames, sparse matrices, lists of text."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import _safe_indexing

from surefloor.data.arrays import (
    Bools,
    Features,
    Floats,
    Ints,
    as_features,
    column_names,
    column_order,
    is_missing,
)
from surefloor.data.hashing import Hashes, hash_rows
from surefloor.errors import InputError, listing

Rows = Any  # whatever the wrapped model takes


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def is_array_like(X: Any) -> bool:
    """Whether rows can be read from it. A library's own container, such as a `Pool`, is closed."""
    return isinstance(X, list | tuple) or sparse.issparse(X) or hasattr(X, "__array__")


def dimensions(X: Any) -> int:
    if isinstance(X, list | tuple):
        return 1 + max(map(dimensions, X[:3]), default=0)  # a name may come first
    return len(getattr(X, "shape", ()))


def take(X: Any, rows: Ints) -> Any:
    return _safe_indexing(X, rows)  # public and documented, despite its name


def in_fitted_order(X: Any, names: Sequence[str] | None) -> Any:
    """A data frame's columns, matched to the fit's by name."""
    order = column_order(X, "X", names)
    return X if order is None else _safe_indexing(X, order, axis=1)


def named_columns(X: Any, value: Any, keyword: str) -> tuple[str, ...]:
    """The columns of X that an argument names. None are named by one value for each row."""
    if isinstance(value, str):
        value = [value]
    elif not isinstance(value, list | tuple) or len(value) == count_rows(X):
        return ()
    known = column_names(X)
    if not (value and all(isinstance(name, str) for name in value)):
        return ()
    if known is None:
        raise InputError(
            f"{keyword}= names {listing(value)}, but X has no column names; pass a data frame, or "
            "give one value for each row"
        )
    missing = [name for name in value if name not in known]
    if missing:
        raise InputError(
            f"{keyword}= names {listing(missing)}, but X has only {listing(known)}; name its "
            "columns, or give one value for each row"
        )
    return tuple(value)


def select(X: Any, names: Sequence[str]) -> Any:
    """Some columns of a data frame."""
    known = column_names(X)
    if known is None or not set(names) <= set(known):
        raise InputError(f"X must be a data frame with the column {listing(names)}, as at the fit")
    return _safe_indexing(X, [known.index(name) for name in names], axis=1)


def without(X: Any, names: Sequence[str]) -> Any:
    """A data frame's other columns."""
    if not names:
        return X
    return select(X, [name for name in column_names(X) or () if name not in names] or names)


def is_finite_table(X: Any) -> bool:
    features = dense_numbers(X)
    return features is not None and bool(np.isfinite(features.values).all())


def dense_numbers(X: Any) -> Features | None:
    """X as features, if it is a dense table of numbers. Digits in text do not count."""
    if sparse.issparse(X) or not count_rows(X):
        return None
    if hasattr(X, "columns"):
        numeric = all(np.asarray(column).dtype.kind in "fiub" for column in _columns(X))
        return as_features(X, "X") if numeric and len(X.columns) else None
    if isinstance(X[0], str | bytes | dict):
        return None
    try:
        values = np.asarray(X)
    except ValueError:
        return None
    table = values.ndim == 2 and values.size and values.dtype.kind in "fiub"
    return as_features(values, "X") if table else None


def unreadable(X: Any, has_missing: Bools | None = None) -> Bools:
    """(rows, columns): the infinite cells, and the missing ones outside the `has_missing` columns.

    Anything but a table has one column.
    """
    if sparse.issparse(X):
        entries = sparse.coo_array(X)
        cells = np.zeros((X.shape[0], 1))
        cells[entries.row[np.isnan(entries.data)]] = np.nan
        cells[entries.row[np.isinf(entries.data)]] = np.inf
    elif hasattr(X, "columns"):
        cells = np.column_stack([_gaps(np.asarray(column)) for column in _columns(X)])
    else:
        features = dense_numbers(X)
        if features is None:
            cells = _gaps(np.fromiter(X, dtype=object, count=count_rows(X)))[:, None]
        else:
            cells = features.values
    if has_missing is None or len(has_missing) != cells.shape[1]:
        return ~np.isfinite(cells)
    return np.isinf(cells) | (np.isnan(cells) & ~has_missing)


def _gaps(column: NDArray[Any]) -> Floats:
    """A column as floats that are not finite just where it is missing or infinite."""
    if column.dtype.kind == "f" and column.ndim == 1:
        return column
    if column.dtype.kind != "O":
        return np.zeros(len(column))
    return np.array([np.nan if is_missing(cell) else 0.0 for cell in column])


def _columns(frame: Any) -> Iterable[Any]:
    return (_safe_indexing(frame, place, axis=1) for place in range(len(frame.columns)))


def row_hashes(X: Any) -> Hashes:
    """A hash of each row's content, the same in every process."""
    if sparse.issparse(X):
        entries = sparse.coo_array(X)
        cells = hash_rows(np.column_stack([entries.col, entries.data.real]).astype(np.float64))
        hashes = np.zeros(X.shape[0], dtype=np.uint64)
        np.add.at(hashes, entries.row, cells)
        return hashes
    features = dense_numbers(X)
    if features is not None:
        return hash_rows(features.values)
    rows = np.asarray(X, dtype=object) if hasattr(X, "columns") else X
    digests = b"".join(blake2b(_as_bytes(row), digest_size=8).digest() for row in rows)
    return np.frombuffer(digests, dtype="<u8")


def _as_bytes(row: Any) -> bytes:
    if isinstance(row, np.ndarray):  # its repr leaves cells out
        if row.dtype.kind in "fiub":
            return row.tobytes()
        row = row.tolist()
    return repr(row).encode()
