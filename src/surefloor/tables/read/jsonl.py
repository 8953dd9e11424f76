"""JSON objects as rows, one a line or all in one array. Their keys and types may differ.

polars parses a block of lines where it can. Python parses the blocks that polars refuses or would
change, and names the line of a fault.
"""

import json
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from surefloor.data.arrays import Bools, Ints
from surefloor.errors import InputError, listing
from surefloor.tables import limits
from surefloor.tables.cells import CellStore, Follow, RawCells, Steps
from surefloor.tables.literals import json_at
from surefloor.tables.marks import survey
from surefloor.tables.names import fold
from surefloor.tables.options import ReadOptions
from surefloor.tables.read.json_kinds import dtype_of, kind_of, line_pattern, outlines
from surefloor.tables.read.text import text_blocks
from surefloor.tables.source import Source, shown

_FIRST_OBJECT = re.compile(r"\s*\[\s*(?=\{)")
_NEXT_OBJECT = re.compile(r"\s*,\s*(?=\{)")
_LINE_END = re.compile(r"[\r\n]\s*")
# polars turns half an emoji into a zero byte, and rounds a whole number that is too long.
_HALF_EMOJI = r"\\u[dD](?i:[89ab]..(?:[^\\]|\\[^u]|\\u[^d]|\\ud[^c-f]))"
_HUGE = r"[:,\[]\s*-?(?:[0-9]{20}|9[0-9]{18})"
_RECORDS = 'in pandas, save it with to_json(orient="records")'
_DEEPEST_LIST = 4  # that an error suggests as --rows
_MOST_PATTERNS = 24
_MOST_PATTERN_KEYS = 200  # a pattern for more is slower than a look at the lines' outlines
_LONG_LINE = 2**12  # bytes
_MOST_KEYS = 10_000  # beyond this, polars' cost for each column outweighs its speed


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    cells = dict(pairs)
    if len(cells) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return cells


_CHECKING = json.JSONDecoder(object_pairs_hook=_object, strict=False)
_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


@dataclass
class _Block:
    """Consecutive objects, which are parsed only as far as their cells are asked for."""

    source: "JsonLinesSource"
    texts: pl.Series
    places: Ints
    wanted: Sequence[str]
    _made: dict[Hashable, pl.Series] = field(default_factory=dict)

    def once(self, key: Hashable, make: Callable[[], pl.Series]) -> pl.Series:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    @property
    def is_parsed(self) -> bool:
        return not {"flat", "objects"}.isdisjoint(vars(self))

    def only(self, rows: Ints) -> "_Block":
        return _Block(self.source, self.texts.gather(rows), self.places[rows], self.wanted)

    @cached_property
    def flat(self) -> pl.DataFrame | None:
        """The wanted columns that polars reads exactly, or None if Python must read the block."""
        source = self.source
        if len(source.schema) > _MOST_KEYS or self.texts.str.contains(source.risky).any():
            return None
        # With no such column polars still reads one, and so checks each line.
        schema = {key: source.schema[key] for key in self.wanted if key not in source.spelled}
        with suppress(pl.exceptions.PolarsError):
            lines = self.texts.str.join("\n").cast(pl.Binary)[0]
            return pl.read_ndjson(lines, schema=schema or {"": pl.String()})
        return None

    @cached_property
    def _positions(self) -> dict[str, int]:
        """Of the columns of `flat`. By name, polars would take "*" for a pattern."""
        names = (key for key in dict.fromkeys(self.wanted) if key not in self.source.spelled)
        return {} if self.flat is None else {name: at for at, name in enumerate(names)}

    def many(self, names: Sequence[str]) -> pl.Series:
        """Columns of one type, end to end, without a call of polars for each."""
        if self.flat is None or not self._positions.keys() >= set(names):
            return self.from_python(names)
        chosen = self.flat[:, list(map(self._positions.__getitem__, names))]
        chosen.columns = list(map(str, range(len(names))))
        return chosen.unpivot().to_series(1)

    @cached_property
    def objects(self) -> list[dict[str, Any]]:
        return list(map(self.source.parse, self.places.tolist(), self.texts))

    def is_plain(self, name: str) -> bool:
        """Whether a path can step into this column from the lines as they stand."""
        return name in self.source.spelled and self.flat is not None

    def column(self, name: str) -> pl.Series:
        if self.is_plain(name):
            return json_at(self.texts, (name,))
        if self.flat is not None and name in self._positions:
            return self.flat.to_series(self._positions[name])
        return self.from_python([name])

    def inside(self, name: str, path: Steps, follow: Follow) -> pl.Series:
        if self.is_plain(name):
            return follow(self.texts, (name, *path))
        return follow(self.column(name), path)

    def from_python(self, names: Sequence[str], only_numbers: bool = False) -> pl.Series:
        values: list[Any] = [row.get(name) for name in names for row in self.objects]
        dtype = pl.Float64() if only_numbers else self.source.schema[names[0]]
        if only_numbers:
            values = [value if kind_of(value) in ("int", "float") else None for value in values]
        elif dtype == pl.String:
            values = list(map(_as_text, values))
        elif isinstance(dtype, pl.List):
            values = [v and [None if x is None else float(x) for x in v] for v in values]
        return pl.Series(values, dtype=dtype)


@dataclass(frozen=True)
class _Objects(CellStore):
    block: _Block
    rows: Ints  # of the block
    only_numbers: bool = False  # only the cells that are true numbers

    def stack(self, names: Sequence[str]) -> pl.Series:
        block = self.block
        if self.only_numbers and block.source.mixed.isdisjoint(names):
            return pl.repeat(None, len(names) * len(self.rows), dtype=pl.Float64, eager=True)
        if self.only_numbers:
            return self._kept(block.from_python(names, only_numbers=True), len(names))
        if len(names) > limits.WIDE:
            return self._kept(block.many(names), len(names))
        columns = [block.once(name, partial(block.column, name)) for name in names]
        return self._kept(pl.concat(columns, rechunk=True), len(names))

    def inside(self, name: str, path: Steps, follow: Follow) -> pl.Series:
        make = partial(self.block.inside, name, path, follow)
        return self._kept(self.block.once((name, path, follow), make), 1)

    def keep(self, mask: Bools) -> "_Objects":
        rows = self.rows[mask]
        if not len(rows) or self.block.is_parsed:
            return replace(self, rows=rows)
        return replace(self, block=self.block.only(rows), rows=np.arange(len(rows)))

    def _kept(self, cells: pl.Series, columns: int) -> pl.Series:
        height = len(self.block.places)
        if height == len(self.rows):
            return cells
        return cells.gather(np.add.outer(height * np.arange(columns), self.rows).ravel())


class JsonLinesSource(Source):
    """A key keeps its JSON type if every line agrees on it, and is text otherwise."""

    by_column = False

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        super().__init__(path, name, options)
        self.risky = _HALF_EMOJI  # what sends a block to Python
        starts = list(islice(self._lines(limits.BLOCK_BYTES), 2))
        # Each batch costs time for every class, so long lines come in larger blocks.
        has_long_lines = bool(starts) and len(starts[0][0][0]) > _LONG_LINE
        self._block_bytes = limits.BLOCK_BYTES * (4 if has_long_lines else 1)
        has_one_row = [len(texts) for texts, _, _ in starts] == [1]
        if has_one_row and self.unit == "line" and not (options.format or options.rows):
            _refuse_frame(name, next(self.objects())[1])
        kinds = self._kinds()
        if not kinds:
            raise InputError(f"{name} is empty; it needs one JSON object a line")
        for key, found in kinds.items():
            if _encodable(key) != key:
                raise InputError(f"{name} has the key {shown(key)}, which is not text; rename it")
            self.schema[key] = dtype_of(found)
        texts = [key for key, dtype in self.schema.items() if isinstance(dtype, pl.String)]
        self.spelled = {key for key in texts if kinds[key] - {"str", "null"}}  # as JSON
        self.mixed = {key for key in texts if kinds[key] & {"int", "float"}}
        folded = Counter(map(fold, kinds))
        alike = sorted((key for key in kinds if folded[fold(key)] > 1), key=fold)
        if alike:
            self.note(f"the keys {listing(alike)} are different columns, though they look alike")
        survey(self, self._cells(*starts[0][:2], texts, 0.0))

    def read(self, columns: Sequence[str], rows: range | None = None) -> Iterator[RawCells]:
        # Lines with few of the keys take far more room as columns than as text.
        step = max(1, limits.BATCH_BYTES // (16 * len(columns) + 1))
        for texts, places, done in self._lines(self._block_bytes):
            for at in range(0, len(texts), step):
                yield self._cells(texts[at : at + step], places[at : at + step], columns, done)

    def objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each row's place, and the row as Python parses it."""
        for texts, places, _ in self._lines(limits.BLOCK_BYTES):
            for place, text in zip(places.tolist(), texts, strict=True):
                yield place, self.parse(place, text)

    def _kinds(self) -> dict[str, set[str]]:
        """A whole pass, since any line may bring a new key or type. Few lines need parsing."""
        kinds: dict[str, set[str]] = defaultdict(set)
        patterns: list[str] = []
        for texts, places, _ in self._lines(self._block_bytes):
            if texts[0].count('":') > _MOST_PATTERN_KEYS:
                new = outlines(texts).is_first_distinct()
                self._add_kinds(kinds, texts.filter(new), places[new.to_numpy()])
                continue
            tried = 0
            while len(texts):
                if tried < len(patterns):
                    with suppress(pl.exceptions.PolarsError):  # a pattern may be too large
                        new = ~texts.str.contains(patterns[tried])
                        texts = texts.filter(new)
                        places = places[new.to_numpy()]
                    tried += 1
                    continue
                count = limits.SAMPLE_ROWS if tried < _MOST_PATTERNS else len(texts)
                last = self._add_kinds(kinds, texts[:count], places[:count])
                texts = texts[count:]
                places = places[count:]
                if len(texts):
                    patterns.append(line_pattern(last, kinds))
        return kinds

    def _add_kinds(
        self, kinds: dict[str, set[str]], texts: pl.Series, places: Ints
    ) -> dict[str, Any]:
        """Parse these lines, and return the last."""
        for cells in map(self.parse, places.tolist(), texts):
            for key, value in cells.items():
                kinds[key].add(kind_of(value))
        limits.require_narrow(len(kinds), self.name)
        if texts.str.contains(_HUGE).any():  # a slow search, which few files need
            self.risky = f"{_HALF_EMOJI}|{_HUGE}"
        return cells

    def _lines(self, size: int) -> Iterator[tuple[pl.Series, Ints, float]]:
        """The objects' texts, their places, and the share of the file that has been read."""
        line = self.options.skip_rows or 0
        for block, done in text_blocks(self, size, line):
            if b"\r" in block:
                block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            texts = pl.Series([block]).cast(pl.String).str.split("\n")[0][:-1]
            texts = texts.str.strip_chars().str.strip_prefix("\ufeff")
            filled = texts != ""
            if filled.any():
                yield texts.filter(filled), line + 1 + np.flatnonzero(filled.to_numpy()), done
            line += len(texts)

    def parse(self, line: int, text: str) -> dict[str, Any]:
        cause = None
        try:
            cells = _CHECKING.decode(text)
            if isinstance(cells, dict):
                return cells
            fault = "it is not an object"
        except KeyError as key:
            raise InputError(
                f"{self.where(line)} has the key {shown(key.args[0])} twice; remove one"
            ) from None
        except json.JSONDecodeError as error:
            cause = error
            fault = f"{error.msg.removesuffix(' at').lower()} at character {error.pos + 1}"
        except (RecursionError, ValueError):
            fault = "it nests too deep, or holds a number that is too long"
        raise InputError(
            f"{self.where(line)} is not JSON Lines ({fault}): {shown(text)}; write each row as one "
            f'whole {{"name": value}} object on its own line ({_RECORDS}), or check --format and '
            "--skip-rows"
        ) from cause

    def _cells(self, texts: pl.Series, at: Ints, wanted: Sequence[str], done: float) -> RawCells:
        columns = _Objects(_Block(self, texts, at, wanted), np.arange(len(at)))
        stored = replace(columns, only_numbers=True) if self.mixed else None
        return RawCells(columns, at, done, stored, texts)


class JsonArraySource(JsonLinesSource):
    unit = "object"

    def _lines(self, size: int) -> Iterator[tuple[pl.Series, Ints, float]]:
        # Strict, so that every line end in an object's text lies between its values.
        decoder = json.JSONDecoder()
        text = ""
        count = 0
        for block, done in text_blocks(self, size, self.options.skip_rows or 0, whole_lines=False):
            text += block.decode()
            end = 0
            found = []
            with suppress(ValueError, RecursionError):  # unfinished, or named below
                while start := (_NEXT_OBJECT if count else _FIRST_OBJECT).match(text, end):
                    _, end = decoder.raw_decode(text, start.end())
                    count += 1
                    found.append(_LINE_END.sub("", text[start.end() : end]))
            if found:
                yield pl.Series(found), np.arange(count - len(found), count) + 1, done
            text = text[end:]
            if len(text) > limits.MAX_ROW_BYTES:
                break
        if text.strip() != "]":
            raise InputError(
                f"{self.where(count + 1)} is not a whole JSON object, within "
                f"the limit of {limits.MAX_ROW_BYTES // 2**20} MB: {shown(text.strip(', '))}; the "
                'file must be one array of {"name": value} objects, or have one object a line'
            )


class JsonDocumentSource(JsonLinesSource):
    """A file that is one object, too long or too spread out to be a line. It is held in memory."""

    unit = "object"

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        Source.__init__(self, path, name, options)
        self.cells = self._load()
        self.schema = dict.fromkeys(self.cells, pl.String())

    def objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        yield 1, self.cells

    def _load(self) -> dict[str, Any]:
        skipped = self.options.skip_rows or 0
        text = bytearray()
        for block, _ in text_blocks(self, limits.BLOCK_BYTES, skipped, whole_lines=False):
            text += block
            if len(text) > limits.MAX_DOCUMENT_BYTES:
                raise limits.row_too_long(self.where(1))
        try:
            return self.parse(skipped + 1, text.decode())
        except InputError as error:
            fault = error.__cause__
            if isinstance(fault, json.JSONDecodeError) and re.match(rb"\s*\{\s*\n", text):
                raise _SpreadOutError(
                    f"line {skipped + fault.lineno} of {self.name} is not JSON ({fault.msg.lower()}"
                    f" at character {fault.colno}); the file must be one object, or have one "
                    "object a line"
                ) from None
            raise


class _SpreadOutError(InputError):
    """A fault in a file that is plainly not meant as JSON Lines."""


def open_json(path: Path, name: str, options: ReadOptions) -> JsonLinesSource:
    """JSON Lines, or else one object that --rows can unpack."""
    try:
        return JsonLinesSource(path, name, options)
    except InputError as as_lines:
        try:
            document = JsonDocumentSource(path, name, options)
        except _SpreadOutError:
            raise
        except InputError:
            raise as_lines from None
        if options.rows is None:
            _refuse_frame(name, document.cells)
            raise _not_rows(name, document.cells, as_lines) from None
        return document


def _not_rows(name: str, cells: dict[str, Any], otherwise: InputError) -> InputError:
    """The error for a file that is one object."""
    path = _longest_list(cells)[1]
    if not path:
        return otherwise
    return InputError(
        f"{name} is one JSON object, not an object for each row; if the rows are the items of "
        f"{path!r}, pass --rows {shlex.quote(path)}"
    )


def _longest_list(cells: dict[str, Any], depth: int = 0) -> tuple[int, str]:
    """The length and the path of the longest list of objects."""
    found = [(0, "")]
    for key, value in cells.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            found.append((len(value), key))
        elif isinstance(value, dict) and depth < _DEEPEST_LIST:
            length, path = _longest_list(value, depth + 1)
            found.append((length, f"{key}.{path}" if path else ""))
    return max(found)


def _refuse_frame(name: str, cells: dict[str, Any]) -> None:
    """A file's only object may be a whole table, by column or by row, and not one row of it."""
    keys = {tuple(value) if isinstance(value, dict) else () for value in cells.values()}
    by_index = len(cells) > 1 and len(keys) == 1 and all(keys)
    if by_index or cells.keys() in ({"columns", "index", "data"}, {"schema", "data"}):
        raise InputError(
            f"{name} is one JSON object that seems to hold a whole table; {_RECORDS}. If it is "
            "one row, pass --format jsonl"
        )


def _as_text(value: Any) -> str | None:
    if value is None:
        return None
    return _encodable(value if isinstance(value, str) else _COMPACT.encode(value))


def _encodable(text: str) -> str:
    """Spell out half an emoji, which text cut at a fixed length often ends with."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
