"""Noticing that a model has changed since it was certified, as by training it again in place."""

from contextlib import suppress
from typing import Any

import numpy as np
from joblib import hash as state_hash

from surefloor.data.arrays import Floats
from surefloor.errors import InputError
from surefloor.sklearn.containers import Rows, count_rows, take
from surefloor.sklearn.scoring import class_scores

_PROBES = 32
_TOLERANCE = 1e-5  # threads may add float32 numbers in another order


class ModelWatch:
    """Keeps a few rows with the model's outputs for them, and asks the model again.

    A pickle must hold no row. So after unpickling, a hash of the model's state stands in until the
    first new rows arrive. The hash alone would be too slow to take at every call.
    """

    def __init__(self, model: Any, changed: bool = False) -> None:
        self._model = model
        self._changed = changed
        self._state: str | None = None
        self._probes: tuple[Rows, Floats | None] | None = None

    @classmethod
    def unpickled(cls, model: Any, changed: bool = False) -> "ModelWatch":
        watch = cls(model, changed)
        with suppress(Exception):  # a model that only another kind of pickler can save
            watch._state = state_hash(model)
        return watch

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelWatch.unpickled, (self._model, self.has_changed())

    def settle(self) -> None:
        """Compare the hash once. Call this before the model runs, which may fill a cache."""
        state = self._state
        if state is not None:
            self._changed |= state_hash(self._model) != state
            self._state = None

    def probe_with(self, X: Rows) -> None:
        """Take the probes from these rows, unless there are as many already."""
        count = min(count_rows(X), _PROBES)
        if count <= (0 if self._probes is None else count_rows(self._probes[0])):
            return
        rows = take(X, np.linspace(0, count_rows(X) - 1, count).astype(np.int64))
        outputs = class_scores(self._model, rows)
        # A model that answers at random cannot be watched.
        self._probes = (rows, outputs if self._gives(rows, outputs) else None)

    def has_changed(self) -> bool:
        self.settle()
        if self._changed or self._probes is None:
            return self._changed
        rows, outputs = self._probes
        return outputs is not None and not self._gives(rows, outputs)

    def require_unchanged(self) -> None:
        if self.has_changed():
            raise InputError(
                "the model has changed since it was certified, so the floors are no longer for its "
                "predictions; call fit again, on rows that the new model has never seen"
            )

    def _gives(self, rows: Rows, outputs: Floats) -> bool:
        try:
            now = class_scores(self._model, rows)
        except ValueError:  # it now takes other columns
            return False
        if now.shape != outputs.shape:
            return False
        return np.allclose(now, outputs, rtol=_TOLERANCE, atol=_TOLERANCE, equal_nan=True)
