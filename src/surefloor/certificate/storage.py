"""The certificate file: a zip of one JSON document and `.npy` arrays. See docs/file-format.md."""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Callable, Container, Iterable, Mapping
from tokenize import TokenError
from typing import IO, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from surefloor.data.arrays import Floats, Ints
from surefloor.data.labels import Label, spelling
from surefloor.errors import InputError

FORMAT = "surefloor certificate"
VERSION = 4  # `stored` turns the documents of earlier versions into this one
MAX_BYTES = 2 * 2**30

_DOCUMENT = "certificate.json"
_MAX_DOCUMENT_BYTES = 64 * 2**20
_MAX_MEMBERS = 1000
_ARRAY_TYPES = {"f": "<f8", "i": "<i8"}
_BROKEN = (
    zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError, OverflowError,
    SyntaxError, TokenError, TypeError,
)  # fmt: skip


def pack(contents: Mapping[str, Any]) -> bytes:
    """The file for nested dicts of JSON values and arrays. Equal contents give equal bytes."""
    arrays: dict[str, NDArray[Any]] = {}
    document = _take_arrays({"format": FORMAT, "version": VERSION, **contents}, "", arrays)
    text = json.dumps(document, sort_keys=True, indent=1, allow_nan=False).encode()
    size = len(text) + sum(array.nbytes + 128 for array in arrays.values())
    if size > MAX_BYTES or len(text) > _MAX_DOCUMENT_BYTES:
        raise InputError(f"this certificate is too large to save ({size:,} bytes); fit fewer rows")
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(_member(_DOCUMENT), text)
        for name in sorted(arrays):
            with archive.open(_member(f"{name}.npy"), "w") as member:
                np.lib.format.write_array(member, arrays[name], (1, 0), allow_pickle=False)
    return file.getvalue()


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)  # dated 1980, not compressed
    member.create_system = 3
    member.external_attr = 0o644 << 16
    return member


def _take_arrays(
    section: Mapping[str, Any], prefix: str, arrays: dict[str, NDArray[Any]]
) -> dict[str, Any]:
    rest = {}
    for name, value in section.items():
        if isinstance(value, np.ndarray):
            stored = _ARRAY_TYPES["f" if value.dtype.kind == "f" else "i"]
            arrays[prefix + name] = np.ascontiguousarray(value, dtype=stored)
        elif isinstance(value, Mapping):
            rest[name] = _take_arrays(value, f"{prefix}{name}/", arrays)
        else:
            rest[name] = value
    return rest


def unpack(
    file: IO[bytes], name: str, upgrade: Callable[[dict[str, Any]], None] | None = None
) -> "Contents":
    """Open a certificate file, checking its size, checksums and version.

    `upgrade` brings an older document up to date, in place.
    """
    if file.read(2) != b"PK":
        _foreign(name)
    try:
        with zipfile.ZipFile(file) as archive:
            _check_size(archive, name, file.seek(0, io.SEEK_END))
            document = _read_document(archive, name)
            arrays = {
                member.removesuffix(".npy"): _read_array(archive.read(member))
                for member in archive.namelist()
                if member != _DOCUMENT
            }
    except InputError:
        raise
    except _BROKEN as error:
        _damaged(name, f"truncated or corrupt: {error!s:.100}")
    if upgrade is not None:
        try:
            upgrade(document)
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
            _damaged(name, "an entry is missing or inconsistent")
    return Contents(name, document, arrays)


def _foreign(name: str) -> NoReturn:
    raise InputError(f"{name} is not a surefloor certificate; `surefloor fit` makes one")


def _damaged(name: str, detail: str) -> NoReturn:
    raise InputError(f"{name} is damaged ({detail}); restore it from a copy, or fit again")


def _check_size(archive: zipfile.ZipFile, name: str, packed: int) -> None:
    members = archive.infolist()
    if _DOCUMENT not in archive.namelist():
        _foreign(name)
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        _damaged(name, "unknown compression")
    unpacked = sum(member.file_size for member in members)
    if (
        len(members) > _MAX_MEMBERS
        or unpacked > min(MAX_BYTES, _MAX_DOCUMENT_BYTES + 20 * packed)
        or archive.getinfo(_DOCUMENT).file_size > _MAX_DOCUMENT_BYTES
    ):
        _damaged(name, f"too large: {unpacked:,} bytes in {len(members):,} parts once unpacked")


def _read_document(archive: zipfile.ZipFile, name: str) -> dict[str, Any]:
    document = json.loads(archive.read(_DOCUMENT))
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        _foreign(name)
    version = document.get("version")
    if type(version) is not int or version < 1:
        _damaged(name, "no format version")
    if version > VERSION:
        raise InputError(
            f"{name} has format version {version}, newer than this surefloor reads ({VERSION}); "
            "upgrade surefloor"
        )
    return document


def _read_array(data: bytes) -> NDArray[Any]:
    # Not np.load: that would allocate whatever shape the header claims.
    stream = io.BytesIO(data)
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError("unknown array format")
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if fortran or dtype.str not in _ARRAY_TYPES.values():
        raise ValueError("an array is not float64 or int64 in C order")
    if math.prod(shape) * dtype.itemsize != len(data) - stream.tell():
        raise ValueError("an array's shape does not match its size")
    return np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape)


class Contents:
    """What a file holds. Every getter checks what it returns, since a file can say anything."""

    def __init__(
        self,
        path: str,
        fields: dict[str, Any],
        arrays: dict[str, NDArray[Any]],
        prefix: str = "",
    ) -> None:
        self.path = path
        self._fields = fields
        self._arrays = arrays
        self._prefix = prefix

    def require(self, condition: object, name: str) -> None:
        if not condition:
            _damaged(self.path, f"{self._prefix}{name} is missing or inconsistent")

    def require_known(self, names: Iterable[str], known: Container[str], what: str) -> None:
        if unknown := [name for name in names if name not in known]:
            raise InputError(
                f"{self.path} holds a certificate of {what} {unknown[0]!r:.40}, which this "
                "surefloor does not know; upgrade surefloor"
            )

    def has(self, name: str) -> bool:
        """Whether an optional entry is set. It must be there, if only as null."""
        if self._prefix + name in self._arrays:
            return True
        self.require(name in self._fields, name)
        return self._fields[name] is not None

    def _field(self, name: str, *types: type) -> Any:
        value = self._fields.get(name)
        self.require(type(value) in types, name)
        return value

    def _list(self, name: str, *types: type) -> tuple[Any, ...]:
        values = self._field(name, list)
        self.require(all(type(value) in types for value in values), name)
        return tuple(values)

    def section(self, name: str) -> "Contents":
        return Contents(self.path, self._field(name, dict), self._arrays, f"{self._prefix}{name}/")

    def names(self) -> list[str]:
        return list(self._fields)

    def flag(self, name: str) -> bool:
        return self._field(name, bool)

    def text(self, name: str) -> str:
        return self._field(name, str)

    def texts(self, name: str) -> tuple[str, ...]:
        return self._list(name, str)

    def column_names(self, width: int) -> tuple[str, ...] | None:
        """The optional entry `names`: one for each column, no two alike."""
        names = self.texts("names") if self.has("names") else None
        self.require(names is None or len(set(names)) == len(names) == width, "names")
        return names

    def integer(self, name: str, low: int = 0, high: int = 2**63 - 1) -> int:
        value = self._field(name, int)
        self.require(low <= value <= high, name)
        return value

    def number(self, name: str, low: float = -math.inf, high: float = math.inf) -> float:
        value = self._field(name, int, float)
        self.require(low <= value <= high and abs(value) <= 1.7976931348623157e308, name)
        return float(value)

    def labels(self, name: str) -> tuple[Label, ...]:
        """Labels, no two alike."""
        labels = self._list(name, str, int, float, bool)
        self.require(len({spelling(label) for label in labels}) == len(labels), name)
        return labels

    def floats(
        self, name: str, *shape: int | None, low: float = -math.inf, high: float = math.inf
    ) -> Floats:
        """A finite float64 array. None in the shape stands for any length."""
        return self._array(name, "f", shape, low, high)

    def ints(self, name: str, *shape: int | None, low: int = 0, high: int = 2**62) -> Ints:
        return self._array(name, "i", shape, low, high)

    def _array(
        self, name: str, kind: str, shape: tuple[int | None, ...], low: float, high: float
    ) -> NDArray[Any]:
        self.require(self._prefix + name in self._arrays, name)
        array = self._arrays[self._prefix + name]
        self.require(
            array.dtype.kind == kind
            and array.ndim == len(shape)
            and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True))
            and (np.isfinite(array) & (array >= low) & (array <= high)).all(),
            name,
        )
        return array
