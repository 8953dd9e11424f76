"""What the writers share, and the one for JSON Lines."""

import json
import re
from collections.abc import Callable, Iterator, Sequence

import polars as pl

from surefloor.tables.batch import Batch

# Appends a batch's columns and then the added ones.
Sink = Callable[[Batch, pl.DataFrame], object]

_JSON = json.JSONDecoder(strict=False)
_VALUE_START = re.compile(r"[^\s:,]")


def as_text(cells: pl.Series) -> pl.Series:
    """Spell the types that a flat file has no form for: lists as JSON, and bytes in hex."""
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    if cells.dtype == pl.Duration:
        return cells.dt.to_string("iso")
    if cells.dtype.is_nested():
        texts = [None if cell is None else _dump(cell) for cell in cells.to_list()]
        return pl.Series(cells.name, texts, dtype=pl.String)
    return cells


def _dump(value: object) -> str:
    def plain(other: object) -> str:
        return other.hex() if isinstance(other, bytes) else str(other)

    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=plain)


def json_lines_sink(write: Callable[[bytes], object]) -> Sink:
    return lambda batch, added: write(_json_lines(batch, added))


def _json_lines(batch: Batch, added: pl.DataFrame) -> bytes:
    if batch.cells.records is None:
        return _objects([*batch.frame, *added]).encode()
    # JSON input keeps its own text, so nested values and long numbers come out as they went in.
    starts = [record[1:-1].rstrip() for record in batch.cells.records]
    if len(batch.own_names) < len(batch.source.schema):
        kept = set(batch.own_names.values())
        starts = [",".join(text for key, text in _members(s) if key in kept) for s in starts]
    ends = _objects(added.get_columns()).split("\n") if added.width else ["{}"] * len(batch)
    pairs = zip(starts, (end[1:-1] for end in ends), strict=False)
    lines = ("{" + ",".join(filter(None, pair)) + "}\n" for pair in pairs)
    return "".join(lines).encode(errors="backslashreplace")


def _members(text: str) -> Iterator[tuple[str, str]]:
    """Each key in the text between an object's braces, and its "key": value as written."""
    end = 0
    while key_start := _VALUE_START.search(text, end):
        key, end = _JSON.raw_decode(text, key_start.start())
        value_start = next(_VALUE_START.finditer(text, end))
        _, end = _JSON.raw_decode(text, value_start.start())
        yield key, text[key_start.start() : end]


def _objects(columns: Sequence[pl.Series]) -> str:
    cells = {c.name: as_text(c) if "Binary" in str(c.dtype) else c for c in columns}
    return pl.DataFrame(cells).write_ndjson()
