"""What was costly to make of a batch, kept on disk for the next pass over the rows."""

import pickle
import tempfile
from collections.abc import Callable, Hashable
from contextlib import suppress
from threading import Lock
from typing import Protocol, TypeVar, cast

from surefloor.tables import limits

Made = TypeVar("Made")


class Memory(Protocol):
    def __call__(self, what: Hashable, make: Callable[[], Made]) -> Made:
        """What `make` gave when this was first asked for. The caller may change it."""


def forgetful(what: Hashable, make: Callable[[], Made]) -> Made:
    return make()


class Spool:
    def __init__(self) -> None:
        # It has no name, so only this process's own pickles are ever read from it.
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._size = 0
        # By what was asked for first, since that may name 100,000 columns; then by batch.
        self._spans: dict[Hashable, dict[Hashable, tuple[int, int]]] = {}
        self._lock = Lock()

    def memory_of(self, batch: Hashable) -> Memory:
        def remembered(what: Hashable, make: Callable[[], Made]) -> Made:
            spans = self._spans.setdefault(what, {})
            if batch in spans and not self._file.closed:
                return cast(Made, self._load(*spans[batch]))
            made = make()
            if self._size < limits.SPOOL_BYTES and not self._file.closed:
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
        data = pickle.dumps(made, pickle.HIGHEST_PROTOCOL)
        with self._lock:
            start = self._file.seek(self._size)
            if self._file.write(data) < len(data):
                raise OSError("the disk is full")
            self._size += len(data)
        return start, len(data)
