"""Fits with a floor for every label: those that `certify` makes."""

from abc import abstractmethod
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from surefloor.certificate.assessment import Assessment, Explanation, Reason, Reasons
from surefloor.certificate.fit import Fit
from surefloor.certificate.inputs import Input, Query, prediction_input
from surefloor.certificate.storage import Contents
from surefloor.certificate.targets import Targets
from surefloor.certificate.views import MapView
from surefloor.data.arrays import Bools, Features, Floats, Ints, finite_rows, query_features
from surefloor.data.batches import joined, take
from surefloor.data.labels import Label, Labels
from surefloor.data.rows import Census

_TABLE_CELLS = 2**23  # rows × classes held at once, when only one floor a row is wanted


@dataclass(frozen=True)
class Schema:
    """The labels and feature columns of a fit."""

    classes: tuple[Label, ...]
    commonest: int  # a position among the classes
    names: tuple[str, ...] | None
    width: int

    @classmethod
    def of(cls, census: Census, classes: tuple[Label, ...]) -> "Schema":
        return cls(classes, census.commonest(classes), census.names, census.width)

    def features(self, new: Any) -> Features:
        return query_features(new, "X", self.names, self.width)

    def contents(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def read(cls, file: Contents) -> "Schema":
        classes = file.labels("classes")
        width = file.integer("width", 1, 2**24)
        commonest = file.integer("commonest", 0, len(classes) - 1)
        return cls(classes, commonest, file.column_names(width), width)


def _chosen(schema: Schema, table: Floats, query: Query, targets: Targets) -> tuple[Labels, Ints]:
    """Each row's prediction, and its position among the classes or -1."""
    if (given := query.predicted(len(table))) is not None:
        return given, given.among(schema.classes)
    if targets.by_class:  # a label that reaches its own target beats any that does not
        levels = [level or np.inf for level in targets.for_labels(schema.classes)]
        reaches = table >= np.array(levels)
        table = np.where(reaches | ~reaches.any(axis=1, keepdims=True), table, 0.0)
    best = np.where(table.any(axis=1), table.argmax(axis=1), schema.commonest)
    return Labels(schema.classes, best), best


def chosen_floors(
    schema: Schema, table: Floats, query: Query, targets: Targets, reasons: Reasons
) -> tuple[Floats, Labels, Labels]:
    """From each class's floor: each row's own, its prediction and its class. Adds to `reasons`."""
    labels, chosen = _chosen(schema, table, query, targets)
    reasons[(chosen < 0) & (reasons == 0)] = Reason.UNCOVERED_PREDICTION
    reasons[labels.codes < 0] = Reason.BAD_VALUE
    floor = np.where(chosen >= 0, table[np.arange(len(chosen)), chosen], 0.0)
    return floor, labels, Labels(schema.classes, chosen)


def left_by_others(table: Floats, chosen: Ints) -> Floats:
    """The ceiling of each row's chosen class: what the other classes' floors leave."""
    others = np.arange(table.shape[1]) != chosen[:, None]
    return np.clip(1 - table.sum(axis=1, where=others), 0, 1)


@dataclass(frozen=True, eq=False, repr=False)
class LabelFit(Fit):
    """Floors on the probability of each label."""

    schema: Schema

    @abstractmethod
    def class_floors(self, query: Query) -> Assessment:
        """An assessment with no predictions, whose `floor` has a column for each class."""

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.schema.classes

    @property
    def has_class_floors(self) -> bool:
        return True

    @property
    def predicts(self) -> bool:
        return True

    def assess(self, query: Query) -> Assessment:
        floors = self.class_floors(query)
        targets = query.targets or self.header.targets
        reasons = floors.reasons.copy()
        floor, labels, classes = chosen_floors(self.schema, floors.floor, query, targets, reasons)
        return replace(
            floors, floor=floor, reasons=reasons, predictions=labels, target_classes=classes
        )

    def ceiling(self, query: Query) -> tuple[Floats, Reasons]:
        floors = self.class_floors(query)
        _, chosen = _chosen(self.schema, floors.floor, query, self.header.targets)
        return left_by_others(floors.floor, chosen), floors.reasons

    def fingerprint(self, rows: Assessment, truth: Labels | None, right: Bools | Ints) -> int:
        return super().fingerprint(rows, None, right if truth is None else truth.checksums())

    def check_override(self, targets: Targets) -> None:
        targets.require(self.classes)


@dataclass(frozen=True, eq=False, repr=False)
class FeatureFit(LabelFit):
    """Floors that depend on the features alone."""

    @abstractmethod
    def floors_at(self, points: Features) -> Floats:
        """The (n, classes) floors of finite points, of which there is at least one."""

    @abstractmethod
    def explain_at(self, point: Features, label: int, floor: float) -> Explanation:
        """Explain the floor of one finite point, for a position among the classes."""

    def map_view(self) -> MapView:
        return MapView(self.classes, self.schema.names, self.schema.width, self.floors_at)

    def views(self, targets: Targets) -> tuple[object, ...]:
        return (self.map_view(),) if self.schema.width <= 2 else ()

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        return Input("new", "features", "numbers", self.schema.names or ()), prediction_input()

    def class_floors(self, query: Query) -> Assessment:
        points = self.schema.features(query.new)
        finite = finite_rows(points.values)
        if len(finite) and finite.all():
            table = self.floors_at(points)
        else:
            table = np.zeros((len(finite), len(self.classes)))
            if finite.any():
                table[finite] = self.floors_at(replace(points, values=points.values[finite]))
        return Assessment(table, Reason.BAD_VALUE.where(~finite), values=points)

    def assess(self, query: Query) -> Assessment:
        points = self.schema.features(query.new)
        count = len(points.values)
        step = max(1, _TABLE_CELLS // len(self.classes))
        whole = Query(points, query.predicted(count), targets=query.targets)
        parts = []
        for start in range(0, max(count, 1), step):
            parts.append(super().assess(take(whole, slice(start, start + step))))
        return joined(parts)

    def explain(self, row: Assessment) -> Explanation:
        assert row.values is not None and row.target_classes is not None
        return self.explain_at(row.values, int(row.target_classes.codes[0]), float(row.floor[0]))

    def facts(self) -> dict[str, Any]:
        return {"classes": self.classes, "features": self.schema.names or self.schema.width}
