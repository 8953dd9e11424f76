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
    starts = batch.cells.records.str.strip_suffix("}").str.strip_chars_end()
    if len(batch.own_names) < len(batch.source.schema):
        kept = set(batch.own_names.values())
        members = (",".join(text for key, text in _members(s[1:]) if key in kept) for s in starts)
        starts = "{" + pl.Series(members, dtype=pl.String)
    ends = _objects(added.get_columns()) if added.width else "{}\n" * len(batch)
    rests = pl.Series([ends]).str.split("\n")[0][:-1].str.strip_prefix("{")
    commas = pl.Series(["", ","]).gather(((starts != "{") & (rests != "}")).cast(pl.UInt8))
    lines = pl.DataFrame({"starts": starts, "commas": commas, "rests": rests})
    return lines.select(
        pl.concat_str(*lines.columns, pl.lit("\n")).str.join().cast(pl.Binary)
    ).item()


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
