"""Parsing a table once. A fit takes several passes, and reads the later ones back from disk."""

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from threading import Lock
from typing import IO, Any, Generic

from surefloor.data.batches import Batch, Batches, Stream
from surefloor.tables.source import Source

MOST_BYTES = 2**31  # more than this is parsed again, and does not fill the temporary folder


def kept(batches: Batches[Batch]) -> Batches[Batch]:
    """The same batches, made only once. Those on a cluster are left as they are."""
    return Stream(_Keeper(batches).read) if isinstance(batches, Stream) else batches


class _Keeper(Generic[Batch]):
    def __init__(self, batches: Stream[Batch]) -> None:
        self._batches = batches
        self._whole: _Shelf | None = None  # from the first pass that reached the end
        self._has_room = True

    def read(self) -> Iterator[Batch]:
        if self._whole is not None:
            yield from self._whole.items()
            return
        shelf = None
        if self._has_room:
            with suppress(OSError):
                shelf = _Shelf()
        for batch in self._batches.read():
            if shelf is not None and not shelf.add(batch):
                shelf = None
                self._has_room = False
            yield batch
        self._whole = shelf


class _Shelf:
    """Values in a nameless temporary file, so that memory does not grow with the rows."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, _close, self._file)
        self._starts = [0]
        self._sources: dict[int, Source] = {}  # open files, which batches name in their messages
        self._lock = Lock()

    def add(self, item: object) -> bool:
        """False if there is no room, which only costs time."""
        try:
            _Pickler(self._file, self._sources).dump(item)
            self._file.flush()
        except OSError:
            return False
        self._starts.append(self._file.tell())
        return self._starts[-1] <= MOST_BYTES

    def items(self) -> Iterator[Any]:
        for start in self._starts[:-1]:
            with self._lock:
                self._file.seek(start)
                item = _Unpickler(self._file, self._sources).load()
            yield item


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):  # on a full disk, closing tries the failed write again
        file.close()


class _Pickler(pickle.Pickler):
    def __init__(self, file: IO[bytes], sources: dict[int, Source]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._sources = sources

    def persistent_id(self, value: object) -> int | None:
        if not isinstance(value, Source):
            return None
        self._sources[id(value)] = value
        return id(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], sources: dict[int, Source]) -> None:
        super().__init__(file)
        self._sources = sources

    def persistent_load(self, key: int) -> Source:
        return self._sources[key]
