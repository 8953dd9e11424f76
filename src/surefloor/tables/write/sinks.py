"""What a writer is, and the one for JSON Lines."""

import json
import re
from collections.abc import Callable, Iterator

import polars as pl

from surefloor.tables.batch import Batch
from surefloor.tables.literals import json_objects

# Appends a batch's columns and then the added ones.
Sink = Callable[[Batch, pl.DataFrame], object]

_JSON = json.JSONDecoder(strict=False)
_VALUE_START = re.compile(r"[^\s:,]")


def json_lines_sink(write: Callable[[bytes], object]) -> Sink:
    return lambda batch, added: write(_json_lines(batch, added))


def _json_lines(batch: Batch, added: pl.DataFrame) -> bytes:
    if batch.cells.records is None:
        return json_objects(batch.columns() | added.to_dict()).encode()
    # JSON input keeps its own text, so nested values and long numbers come out as they went in.
    starts = batch.cells.records.str.strip_suffix("}").str.strip_chars_end()
    if len(batch.own_names) < len(batch.source.schema):
        kept = set(batch.own_names.values())
        members = (",".join(text for key, text in _members(s[1:]) if key in kept) for s in starts)
        starts = "{" + pl.Series(members, dtype=pl.String)
    ends = json_objects(added.to_dict()) if added.width else "{}\n" * len(batch)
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
