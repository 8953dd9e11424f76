"""--rows: each item of a list or map is a row.

Whatever the file's format, its rows are taken as JSON objects and unpacked, once, into a temporary
file of JSON Lines. An item keeps the other cells of the row that held it, and is told which that
was, since items of one row are seldom independent.
"""

import json
import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import polars as pl

from surefloor.data.cells import PLAIN_NUMBER
from surefloor.errors import InputError, counted, listing
from surefloor.tables.literals import as_json, json_objects
from surefloor.tables.names import Names
from surefloor.tables.read.jsonl import JsonDocumentSource, JsonLinesSource
from surefloor.tables.source import Source, explained

HOLDER = "source_row"  # the column that says which row held an item
KEY = "key"  # the column for the keys of a map
_RENAMED = "source_"  # goes before a name that an item's own field has too

_NUMBER = re.compile(PLAIN_NUMBER)
_POSITION = re.compile("-?[0-9]{1,9}")
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)

Cells = dict[str, Any]


class ItemsSource(JsonLinesSource):
    """The items of another source's rows."""

    def __init__(self, holder: Source, path: str, scratch: Path, rows_above: int) -> None:
        """`rows_above` counts the rows of the table's earlier files."""
        unpacking = _Unpacking(holder, path, rows_above)
        remedy = "check that the temporary folder has room, or set TMPDIR to another"
        with explained(f"cannot unpack {holder.name}", remedy, RecursionError):
            unpacking.write(scratch)
        self._holder_unit = holder.unit
        self._holder_places = np.array(unpacking.places)
        self._starts = np.array(unpacking.starts)
        self.has_sheets = holder.has_sheets
        self.point_is_usual = holder.point_is_usual
        super().__init__(scratch, holder.name, holder.options.for_unpacked())

        self.holders = len(unpacking.places)
        self.holder_column = unpacking.renamed.get(HOLDER, HOLDER)
        self.item_fields = frozenset(unpacking.item_names)
        self.column_hint = f"with --rows {path}"
        self.notes[:0] = [note for note in holder.notes if note not in self.notes]
        if unpacking.renamed:
            names = listing(unpacking.renamed.values())
            self.note(f"the items have fields of the same name, so the others are called {names}")
        if unpacking.empty:
            self.note(f"{path!r} has no items in {counted(unpacking.empty, 'row')}")

    def where(self, place: int) -> str:
        row = int(np.searchsorted(self._starts, place - 1, side="right")) - 1
        item = f"item {place - self._starts[row]}"
        if len(self._starts) == 1:
            return f"{item} of {self.name}"
        return f"{item} in {self._holder_unit} {self._holder_places[row]} of {self.name}"


def can_unpack(source: Source, path: str) -> bool:
    """Whether the path starts with one of the file's columns. A document has no other reading."""
    if isinstance(source, JsonDocumentSource):
        return True
    return _first_step(Names(list(source.schema), source.name), path)[0] is not None


def _first_step(names: Names, path: str) -> tuple[str | None, str]:
    """The longest known name that a dotted path starts with, and the rest of the path."""
    parts = path.split(".")
    for count in range(len(parts), 0, -1):
        name = names.lookup(".".join(parts[:count]))
        if name is not None:
            return name, ".".join(parts[count:])
    return None, path


@dataclass
class _Unpacking:
    holder: Source
    path: str
    rows_above: int
    renamed: dict[str, str] = field(default_factory=dict)
    item_names: set[str] = field(default_factory=set)
    places: list[int] = field(default_factory=list)  # of each holding row
    starts: list[int] = field(default_factory=list)  # how many items came before its first
    empty: int = 0  # rows whose list has no items
    found: bool = False  # whether any row has a list or map at the end of the path
    _other_names: set[str] = field(default_factory=set)
    _steps: dict[tuple[tuple[str, ...], str], tuple[str | None, str]] = field(default_factory=dict)

    def write(self, scratch: Path) -> None:
        self._write_once(scratch)
        if not self.found or not self.item_names:
            raise InputError(
                f"no row of {self.holder.name} has a list or map with items at --rows "
                f"{self.path}; check the path, whose steps are joined by dots"
            )

        # Only a whole pass shows which names clash. An item's own field keeps its name.
        clashes = sorted(self._other_names & self.item_names)
        taken = self._other_names | self.item_names
        for name in clashes:
            new = _RENAMED + name
            while new in taken:
                new = _RENAMED + new
            taken.add(new)
            self.renamed[name] = new
        if clashes:
            self._write_once(scratch)

    def _write_once(self, scratch: Path) -> None:
        self.places = []
        self.starts = []
        self.empty = 0
        written = 0
        with scratch.open("w", encoding="ascii") as file:
            for place, row in _objects(self.holder, self.path):
                pairs = list(self._items(row, self.path, walked="", others={}))
                self.places.append(place)
                self.starts.append(written)
                self.empty += not pairs
                written += len(pairs)
                holder = _holder_id(self.rows_above + len(self.places), pairs)
                file.writelines(self._line(holder, others, item) for others, item in pairs)

    def _line(self, holder: str, others: Cells, item: Cells) -> str:
        self.item_names.update(item)
        # Rows that were unpacked before keep their holder, which is then the larger unit.
        cells = {HOLDER: holder, **others}
        self._other_names.update(cells)
        if self.renamed:
            cells = {self.renamed.get(name, name): cell for name, cell in cells.items()}
        return _ENCODER.encode(cells | item) + "\n"

    def _items(
        self, value: Any, rest: str, walked: str, others: Cells
    ) -> Iterator[tuple[Cells, Cells]]:
        """The cells beside the `rest` of the path, and those of each item at its end."""
        if isinstance(value, str):
            value = _parsed(value)
        if not isinstance(value, list | dict):
            # A row that lacks its list must not vanish. With no score, it goes to review.
            yield others if value is None else others | {walked.removesuffix("."): value}, {}
        elif not rest:
            self.found = True
            yield from _entries(value, walked, others)
        elif isinstance(value, dict):
            name, rest = self._step(value, rest)
            beside = {walked + key: cell for key, cell in value.items() if key != name}
            yield from self._items(value.get(name), rest, f"{walked}{name}.", others | beside)
        else:
            chosen, rest = _chosen(value, rest)
            for inner in chosen:
                yield from self._items(inner, rest, walked, others)

    def _step(self, cells: Cells, rest: str) -> tuple[str | None, str]:
        if rest in cells:
            return rest, ""
        known = (tuple(cells), rest)
        if known not in self._steps:
            name, left = _first_step(Names(known[0], self.holder.name), rest)
            self._steps[known] = name, left.removesuffix("*").removesuffix(".")
        return self._steps[known]


def _entries(value: list[Any] | Cells, walked: str, others: Cells) -> Iterator[tuple[Cells, Cells]]:
    def as_cells(item: Any) -> Cells:
        if isinstance(item, dict):
            return item
        return {} if item is None else {walked.removesuffix("."): item}

    if isinstance(value, list):
        return ((others, as_cells(item)) for item in value)
    name = walked + KEY if KEY in others else KEY
    return ((others | {name: key}, as_cells(item)) for key, item in value.items())


def _chosen(items: list[Any], rest: str) -> tuple[Sequence[Any], str]:
    """The items of a list that the path goes on through, and the rest of the path."""
    step, _, after = rest.partition(".")
    if not _POSITION.fullmatch(step):
        return items, after if step == "*" else rest
    is_there = -len(items) <= int(step) < len(items)
    return [items[int(step)] if is_there else None], after


def _holder_id(number: int, pairs: Sequence[tuple[Cells, Cells]]) -> str:
    """The row's number, and a checksum of its items' fractions.

    By its number alone, a monitor would take the first row of each day's file for one unit.
    """
    # However they are saved: 0.5 or "0.5", and 1.0 or 1. Labels, which are seldom such, stay out.
    cells = (cell for _, item in pairs for cell in item.values())
    numbers = (float(cell) for cell in cells if type(cell) is float or _is_fraction(cell))
    fractions = [number for number in numbers if not number.is_integer()]
    return f"{number}_{crc32(array('d', fractions)):08x}"


def _is_fraction(cell: Any) -> bool:
    return type(cell) is str and "." in cell and _NUMBER.fullmatch(cell) is not None


def _parsed(text: str) -> Any:
    """The list or map that a text cell holds, or else the text. None if it is blank."""
    try:
        return json.loads(text, strict=False)
    except ValueError:
        found = as_json(pl.Series([text]))[0]  # perhaps in Python's notation
    if found is not None:
        return json.loads(found)
    return text if text.strip() else None


def _objects(holder: Source, path: str) -> Iterator[tuple[int, Cells]]:
    """Each row's place and its cells."""
    names = Names(list(holder.schema), holder.name, holder.column_hint)
    column = _first_step(names, path)[0]
    if column is None:
        column = names.find(path, "--rows")  # it raises
    if isinstance(holder, JsonLinesSource):
        yield from holder.objects()
        return
    for cells in holder.read(names.columns):
        columns = {name: cells.column(name) for name in names.columns}
        if columns[column].dtype == pl.String:
            columns[column] = as_json(columns[column]).fill_null(columns[column])
        rows = map(json.loads, json_objects(columns).split("\n")[:-1])
        yield from zip(cells.places.tolist(), rows, strict=True)
