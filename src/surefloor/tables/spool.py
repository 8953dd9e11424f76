"""What was costly to make of a batch, kept on disk for the next pass over the rows."""

import io
import pickle
import tempfile
from collections.abc import Callable, Hashable
from contextlib import suppress
from threading import Lock
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from surefloor.tables import limits

Made = TypeVar("Made")


class Memory(Protocol):
    def __call__(self, what: Hashable, make: Callable[[], Made], keep: bool = True) -> Made:
        """What `make` gave when this was first asked for. The caller may change it.

        Unless `keep`, what has to be made now is not remembered.
        """


def forgetful(what: Hashable, make: Callable[[], Made], keep: bool = True) -> Made:
    return make()


class _Pickler(pickle.Pickler):
    """Whole numbers are mostly codes, which fit in an eighth of their room."""

    def reducer_override(self, value: object) -> Any:
        if type(value) is not np.ndarray or value.dtype != np.int64 or not value.size:
            return NotImplemented
        narrow = np.min_scalar_type(min(int(value.min()), -1 - abs(int(value.max()))))
        if narrow.itemsize >= value.itemsize:
            return NotImplemented
        return np.asarray, (value.astype(narrow), value.dtype)


class Spool:
    def __init__(self) -> None:
        # It has no name, so only this process's own pickles are ever read from it.
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._size = 0
        # By what was asked for first, since that may name 100,000 columns; then by batch.
        self._spans: dict[Hashable, dict[Hashable, tuple[int, int]]] = {}
        self._lock = Lock()

    def memory_of(self, batch: Hashable) -> Memory:
        def remembered(what: Hashable, make: Callable[[], Made], keep: bool = True) -> Made:
            spans = self._spans.setdefault(what, {})
            if batch in spans and not self._file.closed:
                return cast(Made, self._load(*spans[batch]))
            made = make()
            if keep and self._size < limits.SPOOL_BYTES and not self._file.closed:
                with suppress(OSError):  # a full disk only costs time
                    spans[batch] = self._save(made)
            return made

        return remembered

    def close(self) -> None:
        self._file.close()

    def _load(self, start: int, length: int) -> object:
        with self._lock:
            self._file.seek(start)
            data = self._file.read(length)
        return pickle.loads(data)

    def _save(self, made: object) -> tuple[int, int]:
        buffer = io.BytesIO()
        _Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(made)
        data = buffer.getbuffer()
        with self._lock:
            start = self._file.seek(self._size)
            if self._file.write(data) < len(data):
                raise OSError("the disk is full")
            self._size += len(data)
        return start, len(data)
