"""Which rows train the model, and which certify it. Proof: docs/proofs/signals.md."""

import numpy as np

from surefloor.data.arrays import Ints, as_features
from surefloor.data.hashing import Hashes, hash_rows
from surefloor.data.labels import Labels
from surefloor.data.repeats import repeat_notes
from surefloor.data.splitting import TRAINING, split_units
from surefloor.errors import InputError, counted
from surefloor.sklearn.containers import Rows, row_hashes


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


def dependence_notes(X: Rows, labels: Labels, finite_numbers: bool) -> tuple[str, ...]:
    """A note if rows look like repeats of each other."""
    if finite_numbers:
        return repeat_notes(as_features(X, "X").values, labels.codes, "groups= in fit")
    # Only identical rows can be seen here: as points, hashes are equal or far apart.
    bits = np.unpackbits(row_hashes(X).view(np.uint8).reshape(-1, 8), axis=1)
    return repeat_notes(bits.astype(np.float64), labels.codes, "groups= in fit")
