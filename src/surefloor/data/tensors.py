"""Tensors of deep-learning libraries as NumPy arrays, without importing those libraries."""

import math
from typing import Any

import numpy as np

_LISTS = (list, tuple)
_OBJECT = np.dtype(object)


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
