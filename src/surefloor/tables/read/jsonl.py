"""JSON Lines: one object a line, whose keys and types may differ from line to line."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from surefloor.errors import InputError, listing
from surefloor.tables import limits
from surefloor.tables.marks import survey
from surefloor.tables.names import fold
from surefloor.tables.options import ReadOptions
from surefloor.tables.read.text import text_blocks
from surefloor.tables.source import RawCells, Source, shown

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


class JsonLinesSource(Source):
    """A key keeps its JSON type if every line agrees on it, and is text otherwise."""

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        super().__init__(path, name, options)
        # A whole pass, since any line may bring a new key or type.
        kinds: dict[str, set[str]] = defaultdict(set)
        sample: list[_Record] = []
        checking = json.JSONDecoder(object_pairs_hook=_object, strict=False)
        for records, _ in self._records(checking):
            for record in records:
                for key, value in record.cells.items():
                    kinds[key].add(_kind(value))
            limits.require_narrow(len(kinds), name)
            sample += records[: limits.SAMPLE_ROWS - len(sample)]
        if not kinds:
            raise InputError(f"{name} is empty; it needs one JSON object a line")
        self._mixed = {key for key, found in kinds.items() if found & {"int", "float"}}
        for key, found in kinds.items():
            if _encodable(key) != key:
                raise InputError(f"{name} has the key {shown(key)}, which is not text; rename it")
            self.schema[key] = _DTYPES.get(frozenset(found - {"null"}), pl.String())
        folded = Counter(map(fold, kinds))
        if alike := sorted((key for key in kinds if folded[fold(key)] > 1), key=fold):
            self.note(f"the keys {listing(alike)} are different columns, though they look alike")
        survey(self, self._cells(sample, list(self.schema), 0.0))

    def read(self, columns: Sequence[str], rows: range | None = None) -> Iterator[RawCells]:
        # Lines with few of the keys take far more room as columns than as text.
        step = max(1, limits.BATCH_BYTES // (16 * len(columns) + 1))
        for records, done in self._records(json.JSONDecoder(strict=False)):
            for start in range(0, len(records), step):
                yield self._cells(records[start : start + step], columns, done)

    def _records(self, decoder: json.JSONDecoder) -> Iterator[tuple[list[_Record], float]]:
        line = self.options.skip_rows or 0
        # Small blocks, since Python's objects are large.
        for block, done in text_blocks(self, limits.BLOCK_BYTES // 4 + 1, line):
            texts = [data.decode().strip().lstrip("\ufeff") for data in block.splitlines()]
            filled = [(at, text) for at, text in enumerate(texts, line + 1) if text]
            line += len(texts)
            yield [_Record(at, text, self._parse(decoder, at, text)) for at, text in filled], done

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

    def _cells(self, records: list[_Record], columns: Sequence[str], done: float) -> RawCells:
        found, stored = {}, {}
        for name in columns:
            values, dtype = [record.cells.get(name) for record in records], self.schema[name]
            if dtype == pl.String:
                if name in self._mixed:
                    numbers = [v if _kind(v) in ("int", "float") else None for v in values]
                    stored[name] = pl.Series(name, numbers, dtype=pl.Float64)
                values = list(map(_as_text, values))
            elif isinstance(dtype, pl.List):
                values = [v and [None if x is None else float(x) for x in v] for v in values]
            found[name] = pl.Series(name, values, dtype=dtype)
        places = np.array([record.line for record in records], dtype=np.int64)
        texts = pl.Series([record.text for record in records], dtype=pl.String)
        return RawCells(found, places, done, stored, texts)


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
