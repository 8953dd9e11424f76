"""A column, or a field inside one, and how its cells are read whatever their shape."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from surefloor.columns import shapes
from surefloor.data.arrays import Floats, Ints
from surefloor.data.cells import parse
from surefloor.data.class_scores import ClassScores
from surefloor.data.hashing import Hashes
from surefloor.data.identities import id_hashes
from surefloor.data.labels import Labels
from surefloor.errors import InputError
from surefloor.tables import Batch
from surefloor.tables.cells import ByColumn, RawCells, Steps
from surefloor.tables.recoding import recoded
from surefloor.tables.source import shown

SEVERAL_LABELS = (
    "one label a row is needed. If a row has several, judge each prediction yourself, and name "
    "that column with --correct. If each item is a prediction of its own, see --rows"
)


@dataclass(frozen=True, eq=False)
class LabelsById:
    key: "Field"
    ids: Hashes  # sorted
    cells: pl.Series

    def at(self, batch: Batch) -> pl.Series:
        """The cell for each row's id, or null."""
        ids = row_ids(batch, self.key.name, self.key.cells(batch))
        places = np.where(np.isin(ids, self.ids), np.searchsorted(self.ids, ids), len(self.ids))
        return self.cells.extend_constant(None, 1).gather(places)


@dataclass(frozen=True, eq=False)
class LabelsByPosition:
    # For each file of the first table: the rows above it, and the places of its own.
    files: Mapping[Path, tuple[int, Ints]]
    cells: pl.Series

    def at(self, batch: Batch) -> pl.Series:
        above, places = self.files[batch.source.path]
        return self.cells.gather(above + np.searchsorted(places, batch.cells.places))


@dataclass(frozen=True)
class Field:
    """Where a name's cells are, and the shape that the first rows showed."""

    name: str
    column: str
    path: Steps = ()  # the steps that lead to it, inside the column's cells
    shape: shapes.Shape = "plain"
    width: int = 1  # of a list of numbers
    joined: LabelsById | LabelsByPosition | None = None  # cells that come from a second table
    recode: Mapping[str, str] | None = None  # the new text for each old value

    @property
    def is_plain_column(self) -> bool:
        unchanged = self.name == self.column and not (self.path or self.recode or self.joined)
        return self.shape == "plain" and unchanged

    @property
    def reading(self) -> Hashable:
        """All that decides what the cells are read as."""
        recode = tuple((self.recode or {}).items())
        return self.column, self.path, self.shape, self.width, self.joined, recode

    @property
    def list_name(self) -> str:
        """The name of the list from whose items this field is gathered, or else its own."""
        if ... in self.path:
            steps = self.path[: self.path.index(...)]
        elif self.shape == "list":
            steps = self.path[:-1]
        else:
            steps = self.path
        return ".".join([self.column, *map(str, steps)])

    def cells(self, batch: Batch) -> pl.Series:
        if self.joined is not None:
            cells = self.joined.at(batch)
        elif self.path:
            cells = batch.inside(self.column, self.path, shapes.follow)
        else:
            cells = batch.column(self.column)
        if not self.recode or self.shape == "scored":
            return cells
        if self.shape == "plain":
            return recoded(cells, self.recode)
        lists = shapes.items(cells)
        return shapes.regrouped(recoded(shapes.flat(lists), self.recode), lists)

    def numbers(self, batch: Batch) -> Floats:
        """A column's cells as its table writes numbers, after any recode. NaN for other cells."""
        if not self.recode:
            return batch.numbers([self.column], strict=False).values[:, 0]
        cells = self.cells(batch)
        before = batch.column(self.column).cast(pl.String)
        changed = cells.ne_missing(before).to_numpy()
        # A new value is the user's own text, so the file's decimal mark does not apply to it.
        values = parse(cells, ".").to_numpy(writable=True)
        if not changed.all():
            kept = batch.keep(~changed).numbers([self.column], strict=False)
            values[~changed] = kept.values[:, 0]
        return values

    def label_cells(self, batch: Batch) -> Batch:
        """A batch whose column of this name has one bare label a row."""
        if self.is_plain_column:
            return batch
        cells = self.cells(batch)
        if self.shape == "wrapped":
            lists = shapes.items(cells)
            several = (lists.list.len() > 1).arg_true()
            if len(several):
                raise self.bad_cell(batch, several[0], f"is a list, but {SEVERAL_LABELS}")
            cells = lists.list.first()
        return holding(batch, self.name, cells)

    def bad_cell(self, batch: Batch, row: int, fault: str) -> InputError:
        return InputError(
            f"{batch.where(row)}, column {self.name!r}: {self.described(batch, row)} {fault}"
        )

    def described(self, batch: Batch, row: int) -> str:
        """A cell as a message shows it. A field with no value shows the cell that it is in."""
        cell = self.cells(batch)[row : row + 1].to_list()[0]
        if cell is not None:
            return shown(cell)
        whole = batch.column(self.column)[row : row + 1].to_list()[0]
        if self.path and self.joined is None and whole:
            return f"the field, which is empty or cannot be read in {shown(whole)},"
        return "the empty cell"


@dataclass(frozen=True)
class ScoredField:
    """Classes with their scores: in one field, or in two that hold parallel lists."""

    scores: Field
    labels: Field | None = None

    @property
    def fields(self) -> tuple[Field, ...]:
        return (self.scores,) if self.labels is None else (self.scores, self.labels)

    def read(self, batch: Batch) -> ClassScores:
        what = ("class scores", *(field.reading for field in self.fields))
        return batch.memory(what, partial(self._read, batch.without_memory()))

    def _read(self, batch: Batch) -> ClassScores:
        if self.labels is None:
            both = batch.inside(self.scores.column, self.scores.path, _entries)
            labels, scores = both.struct.unnest()
        else:
            labels = shapes.items(self.labels.cells(batch))
            scores = shapes.numbers(self.scores.cells(batch))
        paired = (labels.list.len() == scores.list.len()).fill_null(False)
        classes = shapes.flat(labels.filter(paired))
        if self.labels is None:
            classes = recoded(classes, self.scores.recode or {})
        names = holding(batch, self.scores.name, classes)
        return ClassScores(
            (scores.list.len().fill_null(0) * paired).to_numpy().astype(np.int64),
            names.labels(self.scores.name, strict=False),
            shapes.flat(scores.filter(paired)).to_numpy(),
        )

    def bad_cell(self, batch: Batch, row: int) -> InputError:
        classes = "its classes"
        if self.labels is not None:
            classes += f" ({self.labels.described(batch, row)} in column {self.labels.name!r})"
        fault = f"does not give each of {classes} one finite score; fix or remove that row"
        return self.scores.bad_cell(batch, row, fault)


def _entries(cells: pl.Series, path: Steps) -> pl.Series:
    labels, scores = shapes.entries(shapes.follow(cells, path))
    return pl.DataFrame({"labels": labels, "scores": scores}).to_struct()


def holding(batch: Batch, name: str, cells: pl.Series) -> Batch:
    """The same rows with just this column, to be read as labels."""
    return Batch(batch.source, RawCells(ByColumn({name: cells}), batch.cells.places), {name: name})


def row_ids(batch: Batch, name: str, cells: pl.Series) -> Hashes:
    return id_hashes(holding(batch, name, cells).labels(name, strict=True), name)


def as_cells(labels: Labels) -> pl.Series:
    values = pl.Series([*map(str, labels.values), None], dtype=pl.String)
    return values.gather(np.where(labels.codes < 0, len(labels.values), labels.codes))
