"""JSON objects as rows, one a line or all in one array. Their keys and types may differ."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from surefloor.data.arrays import Bools
from surefloor.errors import InputError, listing
from surefloor.tables import limits
from surefloor.tables.cells import Columns, RawCells
from surefloor.tables.marks import survey
from surefloor.tables.names import fold
from surefloor.tables.options import ReadOptions
from surefloor.tables.read.text import text_blocks
from surefloor.tables.source import Source, shown

_FIRST_OBJECT = re.compile(r"\s*\[\s*(?=\{)")
_NEXT_OBJECT = re.compile(r"\s*,\s*(?=\{)")
_LINE_END = re.compile(r"[\r\n]\s*")
_EXACT = 2**53  # the whole numbers that a float holds
_DTYPES: dict[frozenset[str], pl.DataType] = {
    frozenset({"bool"}): pl.Boolean(),
    frozenset({"int"}): pl.Int64(),
    frozenset({"long"}): pl.Int64(),
    frozenset({"int", "long"}): pl.Int64(),
    frozenset({"float"}): pl.Float64(),
    frozenset({"int", "float"}): pl.Float64(),
    frozenset({"numbers"}): pl.List(pl.Float64()),
}


class _Record(NamedTuple):
    line: int
    text: str
    cells: dict[str, Any]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    cells = dict(pairs)
    if len(cells) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return cells


@dataclass(frozen=True)
class _Objects(Columns):
    rows: list[dict[str, Any]]
    schema: Mapping[str, pl.DataType] | None  # with none, only the cells that are true numbers

    def stack(self, names: Sequence[str]) -> pl.Series:
        values: list[Any] = [row.get(name) for name in names for row in self.rows]
        dtype = pl.Float64() if self.schema is None else self.schema[names[0]]
        if self.schema is None:
            values = [value if _kind(value) in ("int", "float") else None for value in values]
        elif dtype == pl.String:
            values = list(map(_as_text, values))
        elif isinstance(dtype, pl.List):
            values = [v and [None if x is None else float(x) for x in v] for v in values]
        return pl.Series(values, dtype=dtype)

    def keep(self, mask: Bools) -> "_Objects":
        return _Objects(list(compress(self.rows, mask)), self.schema)


class JsonLinesSource(Source):
    """A key keeps its JSON type if every line agrees on it, and is text otherwise."""

    by_column = False
    strict = False  # whether a raw tab or line end inside a string is refused

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        super().__init__(path, name, options)
        # A whole pass, since any line may bring a new key or type.
        kinds: dict[str, set[str]] = defaultdict(set)
        sample: list[_Record] = []
        checking = json.JSONDecoder(object_pairs_hook=_object, strict=self.strict)
        for records, _ in self._records(checking):
            for record in records:
                for key, value in record.cells.items():
                    kinds[key].add(_kind(value))
            limits.require_narrow(len(kinds), name)
            sample += records[: max(limits.sample_rows(len(kinds)) - len(sample), 0)]
        if not kinds:
            raise InputError(f"{name} is empty; it needs one JSON object a line")
        for key, found in kinds.items():
            if _encodable(key) != key:
                raise InputError(f"{name} has the key {shown(key)}, which is not text; rename it")
            self.schema[key] = _DTYPES.get(frozenset(found - {"null"}), pl.String())
        numeric = (key for key, found in kinds.items() if found & {"int", "float"})
        self._mixed = any(isinstance(self.schema[key], pl.String) for key in numeric)
        folded = Counter(map(fold, kinds))
        if alike := sorted((key for key in kinds if folded[fold(key)] > 1), key=fold):
            self.note(f"the keys {listing(alike)} are different columns, though they look alike")
        survey(self, self._cells(sample, 0.0))

    def read(self, columns: Sequence[str], rows: range | None = None) -> Iterator[RawCells]:
        # Lines with few of the keys take far more room as columns than as text.
        step = max(1, limits.BATCH_BYTES // (16 * len(columns) + 1))
        for records, done in self._records(json.JSONDecoder(strict=self.strict)):
            for start in range(0, len(records), step):
                yield self._cells(records[start : start + step], done)

    def _records(self, decoder: json.JSONDecoder) -> Iterator[tuple[list[_Record], float]]:
        line = self.options.skip_rows or 0
        for block, done in text_blocks(self, self._block_size(), line):
            texts = [data.decode().strip().lstrip("\ufeff") for data in block.splitlines()]
            filled = [(at, text) for at, text in enumerate(texts, line + 1) if text]
            line += len(texts)
            yield [_Record(at, text, self._parse(decoder, at, text)) for at, text in filled], done

    def _block_size(self) -> int:
        """Small, since Python's objects are large; but each batch has a cost for each column."""
        return (
            2 * limits.BLOCK_BYTES
            if len(self.schema) > limits.WIDE
            else limits.BLOCK_BYTES // 4 + 1
        )

    def _parse(self, decoder: json.JSONDecoder, line: int, text: str) -> dict[str, Any]:
        try:
            cells = decoder.decode(text)
            if isinstance(cells, dict):
                return cells
            fault = "it is not an object"
        except KeyError as key:
            raise InputError(
                f"{self.where(line)} has the key {shown(key.args[0])} twice; remove one"
            ) from None
        except json.JSONDecodeError as error:
            fault = f"{error.msg.removesuffix(' at').lower()} at character {error.pos + 1}"
        except (RecursionError, ValueError):
            fault = "it nests too deep, or holds a number that is too long"
        raise InputError(
            f"{self.where(line)} is not JSON Lines ({fault}): {shown(text)}; write each row as one "
            'whole {"name": value} object on its own line, or check --format and --skip-rows'
        )

    def _cells(self, records: list[_Record], done: float) -> RawCells:
        rows = [record.cells for record in records]
        places = np.array([record.line for record in records], dtype=np.int64)
        texts = pl.Series([record.text for record in records], dtype=pl.String)
        stored = _Objects(rows, None) if self._mixed else None
        return RawCells(_Objects(rows, self.schema), places, done, stored, texts)


class JsonArraySource(JsonLinesSource):
    unit = "object"
    strict = True  # so that every line end in an object's text lies between its values

    def _records(self, decoder: json.JSONDecoder) -> Iterator[tuple[list[_Record], float]]:
        text, count = "", 0
        size, skipped = self._block_size(), self.options.skip_rows or 0
        for block, done in text_blocks(self, size, skipped, whole_lines=False):
            text, end, records = text + block.decode(), 0, []
            with suppress(ValueError, RecursionError, KeyError):  # unfinished, or named below
                while start := (_NEXT_OBJECT if count else _FIRST_OBJECT).match(text, end):
                    cells, end = decoder.raw_decode(text, start.end())
                    count += 1
                    records.append(
                        _Record(count, _LINE_END.sub("", text[start.end() : end]), cells)
                    )
            yield records, done
            if len(text := text[end:]) > limits.MAX_ROW_BYTES:
                break
        if text.strip() != "]":
            raise InputError(
                f"{self.where(count + 1)} is not a whole JSON object with different keys, within "
                f"the limit of {limits.MAX_ROW_BYTES // 2**20} MB: {shown(text.strip(', '))}; the "
                'file must be one array of {"name": value} objects, or have one object a line'
            )


def _kind(value: Any) -> str:
    kind = type(value)
    if kind is int:
        return "int" if abs(value) <= _EXACT else "long" if abs(value) < 2**63 else "other"
    if kind is list:
        plain = set(map(type, value)) <= {float, type(None)}
        numeric = plain or all(_kind(item) in ("int", "float", "null") for item in value)
        return "numbers" if numeric else "other"
    return "null" if value is None else kind.__name__


def _as_text(value: Any) -> str | None:
    if value is None:
        return None
    return _encodable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _encodable(text: str) -> str:
    """Spell out half an emoji, which text cut at a fixed length often ends with."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
