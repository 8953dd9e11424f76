"""NumPy's archive of arrays, held in memory. Nothing in it is ever unpickled."""

import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import polars as pl
from numpy.lib.format import read_array
from numpy.typing import NDArray

from surefloor.errors import InputError, listing
from surefloor.tables import limits
from surefloor.tables.cells import ByColumn, RawCells
from surefloor.tables.options import ReadOptions
from surefloor.tables.source import Source, explained

_TIME_UNITS = [(unit, 1) for unit in ("D", "ms", "us", "ns")]  # that polars has


class ArraysSource(Source):
    """The largest array gives the number of rows. A matrix is a column of lists."""

    unit = "row"

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        super().__init__(path, name, options)
        self.schema = {name: cells.dtype for name, cells in self._load().items()}

    def read(self, columns: Sequence[str], rows: range | None = None) -> Iterator[RawCells]:
        found = self._load()
        height = self.height or 1
        row_bytes = sum(found[name].estimated_size() / height for name in columns) + 1
        step = min(limits.BATCH_ROWS, int(limits.BATCH_BYTES / row_bytes) + 1)
        for start in range(0, height, step):
            cells = ByColumn({name: found[name].slice(start, step) for name in columns})
            places = np.arange(start, min(start + step, height)) + 1
            yield RawCells(cells, places, places[-1] / height)

    def _load(self) -> dict[str, pl.Series]:
        problem = f"cannot read {self.name} as NumPy arrays"
        remedy = "save it again with np.savez, and labels with astype(str) rather than as objects"
        damage = (
            zipfile.BadZipFile,
            ValueError,
            RuntimeError,
            MemoryError,
            SyntaxError,
            TokenError,
        )
        with explained(problem, remedy, *damage), zipfile.ZipFile(self.path) as archive:
            if sum(item.file_size for item in archive.infolist()) > limits.MAX_NPZ_BYTES:
                raise InputError(
                    f"{self.name} unpacks to over {limits.MAX_NPZ_BYTES // 2**20:,} MB, which is "
                    "the limit; save the table as Parquet"
                )
            arrays = {
                name.removesuffix(".npy"): _read(archive, name) for name in archive.namelist()
            }
            usable = {name: array for name, array in arrays.items() if _is_column(array)}
            if not usable:
                raise InputError(f"{self.name} has no array of numbers or text with rows; {remedy}")
            self.height = len(max(usable.values(), key=np.size))
            found = {name: _series(a) for name, a in usable.items() if len(a) == self.height}
        others = [name for name in arrays if name not in found]
        if others:
            self.note(
                f"left out {listing(others)}: a column needs {self.height:,} rows of plain numbers "
                "or text (see astype(float) and astype(str))"
            )
        return found


def _read(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    """An array of Python objects is never unpickled, and counts as empty."""
    try:
        return read_array(archive.open(name), allow_pickle=False)
    except ValueError as error:
        if "allow_pickle=False" not in str(error):
            raise
        return np.empty(0)


def _is_column(array: NDArray[Any]) -> bool:
    kind = array.dtype.kind
    if kind == "M":
        readable = np.datetime_data(array.dtype) in _TIME_UNITS
    else:
        readable = kind in "SU" or (kind in "biuf" and array.itemsize <= 8)
    return readable and array.ndim in (1, 2) and array.nbytes > 0


def _series(array: NDArray[Any]) -> pl.Series:
    if array.dtype.kind == "S":
        array = np.strings.decode(array, "utf-8", "backslashreplace")
    cells = pl.Series(array.astype(array.dtype.newbyteorder("="), copy=False).ravel())
    return cells.reshape(array.shape) if array.size > len(array) else cells
