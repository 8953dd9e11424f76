"""Columns that were costly to parse, kept on disk for the next pass over the rows."""

import tempfile
from collections.abc import Callable, Hashable
from contextlib import suppress
from threading import Lock

import polars as pl


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._places: dict[Hashable, tuple[int, int]] = {}
        self._lock = Lock()

    def get(self, key: Hashable, make: Callable[[], pl.Series]) -> pl.Series:
        with self._lock:
            if place := self._places.get(key):
                self._file.seek(place[0])
                return pl.read_ipc(self._file.read(place[1])).to_series()
        data = (cells := make()).to_frame().write_ipc(None).getvalue()
        with self._lock, suppress(OSError):  # a full disk only costs time
            start = self._file.seek(0, 2)
            if self._file.write(data) == len(data):
                self._places[key] = start, len(data)
        return cells

    def close(self) -> None:
        self._file.close()
