"""Labelled rows as `certify` hands them to a method."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefloor.data.arrays import Features, as_features, require_finite
from surefloor.data.batches import (
    require_same_width,
    require_some,
)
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
