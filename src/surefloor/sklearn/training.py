"""Which rows train the model, and which certify it. Proof: docs/proofs/signals.md."""

from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from surefloor.data.arrays import Ints
from surefloor.data.hashing import Hashes, hash_rows
from surefloor.data.labels import Labels
from surefloor.data.repeats import items_among_copies
from surefloor.data.splitting import TRAINING, split_units
from surefloor.errors import InputError, counted
from surefloor.sklearn.containers import Rows, dense_numbers, row_hashes


def split(
    X: Rows, labels: Labels, by: Labels | None, units: Hashes | None, share: float | None, seed: int
) -> tuple[Ints, Ints]:
    """The rows that train and those that certify. With no `share`, all rows do both.

    The training rows keep their order, which a `TimeSeriesSplit` inside the model needs.
    """
    if share is None:
        return np.arange(len(labels)), np.arange(len(labels))
    hashes = row_hashes(X)
    columns = [column.numbered_by(hashes) for column in (labels, by) if column is not None]
    keys = hashes + hash_rows(np.column_stack(columns).astype(np.float64))
    training, held = split_units(keys, units, share, seed, TRAINING)
    if not len(held) or len(labels[training].counts()) < min(2, max(1, len(labels.counts()))):
        raise InputError(
            f"{counted(len(labels), 'sample')} cannot be split into a training set with two "
            "classes and a calibration set; give more rows (and groups) of each class"
        )
    return np.sort(training), held


def learns(transformer: Any) -> bool:
    """Whether what it does may depend on the rows that it is fitted on."""
    if isinstance(transformer, FrozenEstimator):
        return False
    return not hasattr(transformer, "__sklearn_tags__") or get_tags(transformer).requires_fit


def items(X: Rows, labels: Labels, finite_numbers: bool) -> Hashes | None:
    """Each row's item, if rows look like copies of each other."""
    hashes = row_hashes(X)
    features = dense_numbers(X) if finite_numbers else None
    points = None if features is None else features.values
    return items_among_copies(hashes, points, labels.codes)
