"""Which columns of a table hold what, and how a batch of them becomes the library's input."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from surefloor.certificate import Input, Query
from surefloor.checking.evidence import Evidence
from surefloor.curves.bins import ScoredRows
from surefloor.curves.reader import Reader
from surefloor.data.arrays import Features
from surefloor.data.labels import Label, Labels
from surefloor.data.rows import LabelledRows, require_same_width
from surefloor.errors import InputError, listing
from surefloor.tables import Batch, Respelling, Table


@dataclass(frozen=True)
class Naming:
    """What the user said about a table's columns."""

    roles: dict[str, str]  # the text of each column flag
    classes: list[Label] | None = None  # of the places in a list column
    drop_unlabeled: bool = False
    spellings: Literal["auto", "merge", "distinct"] = "auto"


def feature_columns(table: Table, text: str) -> tuple[str, ...]:
    whole = table.lookup(text)  # a name may hold a comma
    return (whole,) if whole else tuple(table.select(text.split(","), "--features"))


def output_columns(table: Table, prefix: str, flag: str) -> dict[str, str]:
    """Columns by the name of their class; a list column goes by the empty name."""
    if (column := table.lookup(prefix)) and table.is_list(column):
        return {"": column}
    return table.prefixed(prefix, flag)


@dataclass(frozen=True)
class Layout:
    main: Input  # what `floor` takes first
    columns: dict[str, tuple[str, ...]]  # by role, label and slices among them
    by_position: bool = False  # the columns stand in the certificate's order, whatever their names
    places: tuple[int, ...] = ()  # where each class stands in a list column, if out of order
    drop_unlabeled: bool = False
    class_spellings: Respelling = field(default_factory=Respelling)
    group_spellings: Respelling = field(default_factory=Respelling)
    integer_classes: bool = False

    def __post_init__(self) -> None:
        label = self.columns.get("label", ())
        for role, names in self.columns.items():
            if role != "label" and set(label) & set(names):
                flag = "by" if role == "slices" else role
                raise InputError(
                    f"the label column {listing(label)} is also given as --{flag}; floors must not "
                    "depend on the true label, so name another column"
                )

    @property
    def used(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.columns.values() for name in names))

    def without(self, *roles: str) -> "Layout":
        return replace(self, columns={r: c for r, c in self.columns.items() if r not in roles})

    def labelled(self, batch: Batch) -> Batch:
        """The rows that have a label."""
        if "label" not in self.columns:
            return batch
        (column,) = self.columns["label"]
        blank = batch.is_blank(column)
        if not blank.any():
            return batch
        if not self.drop_unlabeled:
            raise InputError(
                f"{batch.where(int(blank.argmax()))}, column {column!r}: there is no label; fill "
                "it in, or pass --drop-unlabeled to skip such rows"
            )
        return batch.keep(~blank)

    def scored(self, reader: Reader, per_class: bool, batch: Batch) -> ScoredRows:
        batch = self.labelled(batch)
        query, truth = self._query(batch, strict=True), self._truth(batch)
        if reader.outputs is not None and len(batch):
            reader.outputs.require_usable(reader.outputs.matrix(query.new), batch.where)
        outcome = truth if reader.outputs else truth.same_as(query.predictions)
        return reader.scored(
            per_class, query.new, outcome, query.predictions, query.by, query.features
        )

    def labelled_rows(self, batch: Batch) -> LabelledRows:
        batch = self.labelled(batch)
        query = self._query(batch, strict=True)
        return LabelledRows(query.new, self._truth(batch), query.by)

    def query(self, batch: Batch) -> Query:
        """Read new rows; cells that cannot be parsed become NaN."""
        return self._query(batch, strict=False)

    def evidence(self, batch: Batch) -> Evidence:
        batch = self.labelled(batch)
        truth = self._truth(batch) if "label" in self.columns else None
        return Evidence(self.query(batch), truth, None, self._labels(batch, "slices", False))

    def _query(self, batch: Batch, strict: bool) -> Query:
        read = self._labels if self.main.shape == "label" else self._numbers
        return Query(
            read(batch, self.main.role, strict),
            self._labels(batch, "prediction", strict),
            self._labels(batch, "by", strict),
            None if self.main.role == "features" else self._numbers(batch, "features", strict),
        )

    def _truth(self, batch: Batch) -> Any:
        return self._labels(batch, "label", strict=True)

    def _numbers(self, batch: Batch, role: str, strict: bool) -> Features | None:
        if role not in self.columns:
            return None
        features = batch.numbers(self.columns[role], strict=strict)
        if role == self.main.role and self.places and len(batch):
            require_same_width(len(self.places), features.values.shape[1])
            features = replace(
                features, values=np.ascontiguousarray(features.values[:, self.places])
            )
        return replace(features, names=None) if self.by_position else features

    def _labels(self, batch: Batch, role: str, strict: bool) -> Labels | None:
        if role not in self.columns:
            return None
        labels = batch.labels(self.columns[role][0], strict=strict)
        if role in ("by", "slices"):
            return self.group_spellings.apply(labels) if role == "by" else labels
        labels = self.class_spellings.apply(labels)
        if self.integer_classes:
            return Labels.coded([int(label) for label in labels.values], labels.codes)
        return labels
