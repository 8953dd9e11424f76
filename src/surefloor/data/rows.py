"""Labelled rows as `certify` hands them to a method."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np

from surefloor.data.arrays import Bools, Features, Ints, as_features, require_finite
from surefloor.data.batches import Batch, Batches
from surefloor.data.grouping import as_groups
from surefloor.data.hashing import Hashes, digest
from surefloor.data.identities import id_hashes
from surefloor.data.labels import (
    MAX_CLASSES,
    Index,
    Label,
    Labels,
    complete_labels,
    distinct,
    require_few,
)
from surefloor.errors import InputError, row_number

# For methods that cannot stream: 2 GB of float64.
MAX_CELLS_IN_MEMORY = 250_000_000


@dataclass(frozen=True)
class LabelledRows:
    """One batch: finite features, and a label for every row."""

    features: Features
    labels: Labels
    by: Labels | None = None
    units: Hashes | None = None
    where: Callable[[int], str] = row_number  # names a row of the batch as it was read
    context: Any = None  # as it was given; only a fit on a score reads it

    @classmethod
    def checked(
        cls, X: Any, y: Any, by: Any = None, unit: Any = None, context: Any = None
    ) -> "LabelledRows":
        features = as_features(X, "X")
        require_finite(features.values, "X", features.names)
        count = len(features.values)
        groups = None if by is None else as_groups(by, "by", count, complete=True)
        units = None if unit is None else id_hashes(unit, "unit", count)
        return cls(features, complete_labels(y, "y", count), groups, units, context=context)

    def __len__(self) -> int:
        return len(self.labels)


def reference_rows(reference: Any) -> LabelledRows:
    """Check a model's training rows, given as `(X_train, y_train)`."""
    if not isinstance(reference, tuple | list) or len(reference) != 2:
        raise InputError("reference must be the pair (X_train, y_train)")
    features = as_features(reference[0], "reference X")
    require_finite(features.values, "reference X", features.names)
    if not len(features.values):
        raise InputError("reference has no rows; give the rows that the model was trained on")
    return LabelledRows(
        features, complete_labels(reference[1], "reference y", len(features.values))
    )


@dataclass(frozen=True)
class Census:
    """The counts and the shape of labelled rows. It must never choose a window."""

    label_counts: Counter[Label]
    names: tuple[str, ...] | None
    width: int
    grouped: bool
    digest: int

    @classmethod
    def of(cls, rows: LabelledRows) -> "Census":
        values = rows.features.values
        return cls(
            Counter(rows.labels.counts()),
            rows.features.names,
            values.shape[1],
            rows.by is not None,
            digest(values, rows.labels.checksums()),
        )

    def merge(self, other: "Census") -> "Census":
        if not (self.label_counts and other.label_counts):
            return self if self.label_counts else other
        require_same_width(self.width, other.width)
        counts = self.label_counts + other.label_counts
        require_few(len(counts), MAX_CLASSES, "classes")
        return Census(
            counts, self.names, self.width, self.grouped, (self.digest + other.digest) % 2**64
        )

    @property
    def rows(self) -> int:
        return self.label_counts.total()

    def classes(self) -> tuple[Label, ...]:
        """The labels seen, sorted. Refuses an empty sample."""
        require_some(self.rows)
        require_few(len(self.label_counts), MAX_CLASSES, "classes")
        return distinct(self.label_counts)

    def commonest(self, classes: tuple[Label, ...]) -> int:
        """The position among `classes` of the label that most rows hold; the first on a tie."""
        index = Index(classes)
        totals = np.zeros(len(classes))
        for label, count in self.label_counts.items():
            totals[index.find(label)] += count
        return int(totals.argmax())


def require_some(rows: int) -> None:
    if rows == 0:
        raise InputError("there are no labelled rows; a fit needs at least one")


def require_same_width(first: int, second: int) -> None:
    if first != second:
        raise InputError(f"some rows have {first} values and others {second}; give each the same")


@dataclass(frozen=True)
class _Pile:
    batches: tuple[Any, ...]
    cells: int

    @classmethod
    def of(cls, batch: Any) -> "_Pile":
        # A batch's `where` would keep the whole of its table's cells alive.
        kept = replace(batch, where=row_number) if hasattr(batch, "where") else batch
        return cls((kept,), cells_in(batch))

    def merge(self, other: "_Pile") -> "_Pile":
        cells = self.cells + other.cells
        if cells > MAX_CELLS_IN_MEMORY:
            raise InputError(
                f"this needs all rows in memory, and takes at most {MAX_CELLS_IN_MEMORY:,} "
                "values (rows × columns) from tables; give it a random sample of the rows or units"
            )
        return _Pile(self.batches + other.batches, cells)


def cells_in(batch: Any) -> int:
    if is_dataclass(batch):
        return sum(cells_in(getattr(batch, field.name)) for field in fields(batch))
    if _is_table(batch):
        return sum(map(cells_in, batch))
    return batch.size if isinstance(batch, np.ndarray) else 0


def gather(batches: Batches[Batch]) -> Batch:
    """All rows as one batch, in order, for methods that cannot stream.

    A batch is a dataclass of columns.
    """
    parts = batches.fold(_Pile.of).batches
    return joined([part for part in parts if cells_in(part)] or parts[:1])


def joined(parts: Sequence[Any]) -> Any:
    """Columns, or dataclasses of them, one after another."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if hasattr(first, "joined"):  # a column whose codes point into a table of its own
        return first.joined(parts)
    if isinstance(first, Features):
        for part in parts:
            require_same_width(first.values.shape[1], part.values.shape[1])
        values = np.concatenate([part.values for part in parts])
        return Features(values, first.names, max(part.epsilon for part in parts))
    if is_dataclass(first) and not isinstance(first, type):
        columns = {f.name: joined([getattr(part, f.name) for part in parts]) for f in fields(first)}
        return replace(first, **columns)
    if _is_table(first):
        return tuple(map(joined, zip(*parts, strict=True)))
    return np.concatenate(parts) if isinstance(first, np.ndarray) else first


def take(batch: Any, rows: Ints | Bools | slice) -> Any:
    """Some rows of a column, or of a dataclass of columns."""
    if isinstance(batch, np.ndarray | Labels):
        return batch[rows]
    if is_dataclass(batch) and not isinstance(batch, type):
        return replace(batch, **{f.name: take(getattr(batch, f.name), rows) for f in fields(batch)})
    return tuple(take(column, rows) for column in batch) if _is_table(batch) else batch


def _is_table(value: object) -> bool:
    """Whether it is a tuple of columns, and not of names or labels."""
    return isinstance(value, tuple) and bool(value) and is_dataclass(value[0])
