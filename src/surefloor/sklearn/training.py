"""Which rows train the model, and what goes with them. Proof: docs/proofs/signals.md."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from surefloor.data.arrays import Ints, as_features
from surefloor.data.hashing import Hashes, hash_rows
from surefloor.data.labels import Labels
from surefloor.data.repeats import repeat_notes
from surefloor.data.splitting import TRAINING, overlap_notes, split_units
from surefloor.errors import InputError, counted
from surefloor.sklearn.containers import Rows, count_rows, row_hashes, take

NOT_WEIGHED = (
    "fit parameters go to the model's training alone, and never weigh the certificate; if rows "
    "were kept by their label, certify the model's outputs with sampled= instead"
)


def split(
    X: Rows, labels: Labels, by: Labels | None, units: Hashes | None, share: float | None, seed: int
) -> tuple[Ints, Ints]:
    """The rows that train and those that certify. With no `share`, all rows do both."""
    hashes = row_hashes(X)
    columns = [column.numbered_by(hashes) for column in (labels, by) if column is not None]
    keys = hashes + hash_rows(np.column_stack(columns).astype(np.float64))
    if share is None:
        return np.argsort(keys, kind="stable"), np.arange(len(labels))
    training, held = split_units(keys, units, share, seed, TRAINING)
    if not len(held) or len(labels[training].counts()) < min(2, max(1, len(labels.counts()))):
        raise InputError(
            f"{counted(len(labels), 'sample')} cannot be split into rows that train on two "
            "classes and rows that certify; give more rows (and groups) of each class"
        )
    return training, held


def for_rows(parameters: Mapping[str, Any], rows: Ints, count: int) -> dict[str, Any]:
    """As in scikit-learn, a parameter with one value for each of `count` rows is cut to these."""

    def one_a_row(value: Any) -> bool:
        listed = isinstance(value, list | tuple) or bool(getattr(value, "shape", ()))
        return listed and count_rows(value) == count

    return {name: take(v, rows) if one_a_row(v) else v for name, v in parameters.items()}


def parameter_notes(parameters: Mapping[str, Any], held: Rows | None) -> tuple[str, ...]:
    """Notes on weights, and on validation rows that are among the `held` ones."""
    notes: list[str] = []
    for name, value in parameters.items():
        own, watched = name.rpartition("__")[2], []
        if value is None:
            continue
        if own == "sample_weight":
            notes.append(NOT_WEIGHED)
        elif own == "X_val":
            watched = [value]
        elif own in ("eval_set", "validation_data"):
            pairs = value if isinstance(value, list) else [value]
            watched = [pair[0] for pair in pairs if isinstance(pair, tuple | list)]
        if held is not None and any(
            overlap_notes(row_hashes(X), row_hashes(held)) for X in watched
        ):
            notes.append(
                f"{name} holds rows that also certify; the guarantee is void if they steer the "
                "training, as in early stopping, so give it rows that are not in X"
            )
    return tuple(notes)


def dependence_notes(X: Rows, labels: Labels, finite_numbers: bool) -> tuple[str, ...]:
    """A note if rows look like repeats of each other."""
    if finite_numbers:
        return repeat_notes(as_features(X, "X").values, labels.codes, "groups= in fit")
    # Only identical rows can be seen here: as points, hashes are equal or far apart.
    bits = np.unpackbits(row_hashes(X).view(np.uint8).reshape(-1, 8), axis=1)
    return repeat_notes(bits.astype(np.float64), labels.codes, "groups= in fit")
