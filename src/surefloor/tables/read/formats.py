"""Which files the paths stand for, and which reader each needs."""

import gzip
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import unquote

from surefloor.data.text import printable
from surefloor.errors import InputError, listing
from surefloor.tables.options import ReadOptions
from surefloor.tables.read.delimited import DelimitedSource
from surefloor.tables.read.items import ItemsSource
from surefloor.tables.read.jsonl import JsonArraySource, open_json
from surefloor.tables.read.npz import ArraysSource
from surefloor.tables.read.parquet import ParquetSource
from surefloor.tables.read.text import GZIP_START
from surefloor.tables.source import Source

EXTENSIONS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".txt": "tsv",
    ".parquet": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".xlsx": "xlsx",
}
_SIGNATURES = {b"PAR1\x15": "parquet", b"PAR1\x19": "parquet", b"PK\x03\x04": "xlsx"}
_NOT_TABLES = (".md", ".rst", ".yaml", ".yml", ".crc", ".py", ".sql")
_START = 512  # bytes that tell the format
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file; save it as a plain xlsx",
    b"BZh91AY": "packed with bzip2; unpack it first",
    b"\xfd7zXZ": "packed with xz; unpack it first",
    b"\x28\xb5\x2f\xfd": "packed with zstd; unpack it first",
    b"ARROW1\0": "an Arrow or Feather file; save it as Parquet",
    b"\x93NUMPY": "one NumPy array; save it and the labels, by name, with np.savez",
    b"%PDF-": "a PDF; export the table as CSV",
    b"version https://git-lfs": "a Git LFS pointer; fetch the file with git lfs pull",
}


def extension(name: str) -> str:
    """The last extension in lower case, looking under .gz."""
    return Path(name.lower().removesuffix(".gz")).suffix


def open_sources(paths: Sequence[str], options: ReadOptions, cleanup: ExitStack) -> list[Source]:
    if not paths:
        raise InputError("no table was given; name a file, or - for standard input")
    if list(paths).count("-") > 1:
        raise InputError("standard input (-) can be given only once")
    sources: list[Source] = []
    seen: dict[tuple[int, int | Path], str] = {}
    for given in map(os.fspath, paths):
        try:
            for source in _sources_at(given, options, cleanup):
                status = source.path.stat()
                identity = (status.st_dev, status.st_ino or source.path)
                if identity in seen:
                    raise InputError(
                        f"{seen[identity]} and {source.name} are the same file, whose rows would "
                        "count twice; give it once"
                    )
                seen[identity] = source.name
                sources.append(source)
        except (OSError, UnicodeEncodeError) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"cannot read {printable(given)}: {reason}; check the path") from error
    return sources


def unpacked(sources: Sequence[Source], path: str, cleanup: ExitStack) -> list[Source]:
    """The same files, with a row for each item at the path that --rows gives."""
    folder = _scratch_folder(cleanup)
    found: list[Source] = []
    rows_above = 0
    for number, source in enumerate(sources):
        items = ItemsSource(source, path, folder / str(number), rows_above)
        rows_above += items.holders
        found.append(items)
    return found


def _scratch_folder(cleanup: ExitStack) -> Path:
    return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="surefloor-")))


def _sources_at(given: str, options: ReadOptions, cleanup: ExitStack) -> Iterator[Source]:
    path = Path(given).absolute()
    name = printable(given)
    if given == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("nothing is piped to standard input (-); name a file instead")
        yield _open_file(_spool(None, cleanup), "standard input", options)
    elif path.is_dir():
        yield from _parts(path, name, options)
    else:
        yield _open_file(path if path.is_file() else _spool(path, cleanup), name, options)


def _spool(pipe: Path | None, cleanup: ExitStack) -> Path:
    """Copy what can be read only once to a file that lasts until `cleanup`."""
    stream = sys.stdin.buffer if pipe is None else cleanup.enter_context(pipe.open("rb"))
    path = _scratch_folder(cleanup) / "input"
    with path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return path


def _parts(folder: Path, name: str, options: ReadOptions) -> Iterator[Source]:
    if any((folder / log).is_dir() for log in ("_delta_log", ".hoodie")):
        raise InputError(
            f"{name} is a versioned table, whose files may hold deleted or repeated rows; export "
            "its current rows as plain Parquet"
        )
    files = list(_visible_files(folder))
    parts = [path for path in files if _is_parquet(folder / path)]
    if not parts:
        raise InputError(f"{name} is a folder with no Parquet files; name the files to read")
    strays = sorted(str(path) for path in set(files) - set(parts) if _may_hold_rows(folder / path))
    if strays:
        raise InputError(
            f"{name} holds {listing(strays)} beside its Parquet parts, and any rows there would be "
            "left out. Name every file to read in place of the folder; or, if it holds no rows, "
            "move it away or start its name with _"
        )
    for part in sorted(parts, key=_natural_order):
        keys = (step.partition("=") for step in part.parts[:-1] if "=" in step)
        partition = {
            unquote(key): None if cell == "__HIVE_DEFAULT_PARTITION__" else unquote(cell)
            for key, _, cell in keys
        }
        yield ParquetSource(folder / part, printable(str(name / part)), options, partition)


def _visible_files(folder: Path) -> Iterator[Path]:
    """Relative paths. Links are followed, and a folder that cannot be listed is an error."""
    for path in folder.iterdir():
        is_partition = "=" in path.name and path.is_dir()
        if path.name[0] in "._" and not is_partition:  # as writers name their own records
            continue
        if path.is_dir():
            yield from (path.name / inner for inner in _visible_files(path))
        elif path.is_file() or not path.exists():  # opening a broken link names the fault
            yield Path(path.name)


def _may_hold_rows(path: Path) -> bool:
    is_prose = path.suffix.lower() in _NOT_TABLES or path.stem.lower() in ("readme", "license")
    return path.stat().st_size > 0 and not is_prose


def _is_parquet(path: Path) -> bool:
    # By name too, so that an empty or damaged part is an error and not a gap.
    return path.suffix.lower() in (".parquet", ".pq") or _start(path).startswith(b"PAR1")


def _natural_order(path: Path) -> list[tuple[str, int]]:
    """Puts part.2 before part.10."""
    runs = re.findall(r"([^0-9]*)([0-9]*)", path.as_posix())
    return [(text, int(digits or -1)) for text, digits in runs]


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_START)


def _first_member(start: bytes) -> bytes:
    """The name with which a zip file begins."""
    return start[30 : 30 + int.from_bytes(start[26:28], "little")]


def _open_file(path: Path, name: str, options: ReadOptions) -> Source:
    named = EXTENSIONS.get(extension(name))
    kind = options.format or _detect(path, name, named)
    if kind == "parquet":
        return ParquetSource(path, name, options, {})
    if kind == "jsonl":
        return open_json(path, name, options)
    if kind == "json" and options.rows and _detect(path, name, named) == "jsonl":
        return open_json(path, name, options)
    if kind == "json":
        return JsonArraySource(path, name, options)
    if kind == "npz":
        return ArraysSource(path, name, options)
    if kind == "xlsx":
        from surefloor.tables.read.xlsx import SheetSource

        return SheetSource(path, name, options)
    tabs = options.format == "tsv" or extension(name) == ".tsv"
    return DelimitedSource(path, name, options, usual_sep="\t" if tabs else ",")


def _detect(path: Path, name: str, named: str | None) -> str:
    """The content decides where it can, since exports often have the wrong extension."""
    start = _start(path)
    zipped = start.startswith(GZIP_START)
    if zipped:
        with suppress(OSError, EOFError, zlib.error), gzip.open(path) as file:
            start = file.read(_START)
    for signature, what in _UNREADABLE.items():
        if start.startswith(signature):
            raise InputError(f"{name} is {what}")
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            if zipped:
                raise InputError(f"{name} is a gzipped {kind} file; unpack it first")
            return "npz" if kind == "xlsx" and _first_member(start).endswith(b".npy") else kind
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").lower()
    if text.startswith((b"<!doctype", b"<html", b"<?xml", b"<table")):
        raise InputError(f"{name} is a web page or XML; export the table as CSV or xlsx")
    if re.match(rb'\[\s*\{\s*"', text):
        return "json"
    if re.match(rb'\{\s*"', text) or extension(name) == ".json":
        return "jsonl"
    return named if named in ("parquet", "jsonl") else "csv"
