"""Certificates with a floor for every label: those that `certify` makes."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefloor.certificate.base import Certificate, Explanation, Query, warn_of_bad_values
from surefloor.certificate.decisions import Assessment, Reason, Reasons, Targets
from surefloor.certificate.storage import Contents
from surefloor.data.arrays import Bools, Features, Floats, Ints, query_features
from surefloor.data.hashing import digest
from surefloor.data.labels import Label, Labels, as_labels, label_array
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
        return {
            "classes": self.classes,
            "commonest": self.commonest,
            "names": self.names,
            "width": self.width,
        }

    @classmethod
    def read(cls, file: Contents) -> "Schema":
        classes, width = file.labels("classes"), file.integer("width", 1, 2**24)
        names = file.texts("names") if file.has("names") else None
        file.require(names is None or len(set(names)) == len(names) == width, "names")
        return cls(classes, file.integer("commonest", 0, len(classes) - 1), names, width)


@dataclass(frozen=True)
class ClassFloors:
    """A floor for each row and class, with the parts of an `Assessment` that need no label."""

    table: Floats
    reasons: Reasons
    score: Floats | None = None
    out_of_range: Bools | None = None


@dataclass(frozen=True, eq=False, repr=False)
class LabelCertificate(Certificate):
    """Floors on the probability of each label. `floor` is for `predictions`, else for `predict`."""

    _schema: Schema

    @property
    def classes(self) -> NDArray[Any]:
        """The user's own labels, sorted."""
        return label_array(self._schema.classes)

    def class_floors(self, new: Any, *, by: Any = None) -> Floats:
        """A lower bound on the probability of each of `classes`, shape (n, classes)."""
        floors = self._class_floors(self._query(new, by=by))
        warn_of_bad_values(floors.reasons)
        return floors.table

    def predict(self, new: Any, *, by: Any = None) -> NDArray[Any]:
        """The label with the highest floor; the commonest label where all are 0."""
        return self.classes[self._best(self.class_floors(new, by=by))]

    def ceiling(self, new: Any, *, predictions: Any = None, by: Any = None) -> Floats:
        """An upper bound on the probability that `floor` bounds, under the same guarantee."""
        query = self._query(new, predictions, by)
        floors = self._class_floors(query)
        warn_of_bad_values(floors.reasons)
        return self._ceiling(query, floors.table, self._chosen(query, floors.table)[1])

    @abstractmethod
    def _class_floors(self, query: Query) -> ClassFloors: ...

    def _ceiling(self, query: Query, table: Floats, chosen: Ints) -> Floats:
        """What the other labels' floors leave. `chosen` is -1 for a label of no class."""
        others = np.arange(table.shape[1]) != chosen[:, None]
        return np.clip(1 - table.sum(axis=1, where=others), 0, 1)

    def _best(self, table: Floats) -> Ints:
        return np.where(table.any(axis=1), table.argmax(axis=1), self._schema.commonest)

    def _chosen(self, query: Query, table: Floats) -> tuple[Labels, Ints]:
        if query.predictions is None:
            best = self._best(table)
            return Labels(self._schema.classes, best), best
        given = as_labels(query.predictions, "predictions", len(table))
        return given, given.among(self._schema.classes)

    def _assess(self, query: Query) -> Assessment:
        floors = self._class_floors(query)
        labels, chosen = self._chosen(query, floors.table)
        floor = np.where(chosen >= 0, floors.table[np.arange(len(chosen)), chosen], 0.0)
        reasons = floors.reasons.copy()
        reasons[(chosen < 0) & (reasons == 0)] = Reason.UNCOVERED_PREDICTION
        reasons[labels.codes < 0] = Reason.BAD_VALUE
        classes = Labels(self._schema.classes, chosen)
        return Assessment(floor, reasons, labels, classes, floors.score, floors.out_of_range)

    def _fingerprint(self, query: Query, truth: Labels | None, right: Bools) -> int:
        points = self._schema.features(query.new).values
        return digest(points, right if truth is None else truth.checksums())

    def _check_override(self, targets: Targets) -> None:
        targets.require(self._schema.classes)

    def _facts(self) -> dict[str, Any]:
        return {
            "classes": self._schema.classes,
            "features": self._schema.names or self._schema.width,
        }


@dataclass(frozen=True, eq=False, repr=False)
class FeatureCertificate(LabelCertificate):
    """A certificate whose floors depend on the features alone."""

    @abstractmethod
    def _floors_at(self, points: Features) -> Floats:
        """The (n, classes) floors of finite points, of which there is at least one."""

    @abstractmethod
    def _explain_at(self, point: Features, label: int, floor: float) -> Explanation:
        """Explain the floor of one finite point, for a position among the classes."""

    def _class_floors(self, query: Query) -> ClassFloors:
        points = self._schema.features(query.new)
        finite = finite_rows(points.values)
        reasons = ~finite * np.int8(Reason.BAD_VALUE)
        if len(finite) and finite.all():
            return ClassFloors(self._floors_at(points), reasons)
        table = np.zeros((len(finite), len(self._schema.classes)))
        if finite.any():
            usable = Features(points.values[finite], points.names, points.epsilon)
            table[finite] = self._floors_at(usable)
        return ClassFloors(table, reasons)

    def _assess(self, query: Query) -> Assessment:
        points, classes = self._schema.features(query.new), self._schema.classes
        count, step = len(points.values), max(1, _TABLE_CELLS // len(classes))
        if count <= step:
            return super()._assess(replace(query, new=points))
        given = query.predictions
        given = None if given is None else as_labels(given, "predictions", count)
        parts = []
        for start in range(0, count, step):
            rows = slice(start, start + step)
            block = Query(replace(points, values=points.values[rows]), given and given[rows])
            parts.append(super()._assess(block))
        chosen = Labels.joined([part.target_classes for part in parts if part.target_classes])
        floor = np.concatenate([part.floor for part in parts])
        reasons = np.concatenate([part.reasons for part in parts])
        return Assessment(floor, reasons, given or chosen, chosen)

    def _explain(self, query: Query, assessment: Assessment) -> Explanation:
        if assessment.reasons[0] or assessment.target_classes is None:
            return explain_no_floor(assessment)
        label = int(assessment.target_classes.codes[0])
        return self._explain_at(self._schema.features(query.new), label, float(assessment.floor[0]))


def finite_rows(values: Floats) -> Bools:
    finite = np.isfinite(values)
    # The reduction along short rows is slow, and rarely needed.
    return np.ones(len(values), dtype=bool) if finite.all() else np.asarray(finite.all(axis=1))


_NO_FLOOR = {
    Reason.BAD_VALUE: "the row has a missing, non-finite or impossible value",
    Reason.UNSEEN_GROUP: "no labelled row belongs to its group",
    Reason.OUTLIER: "the row is an outlier, far from the training rows",
    Reason.UNCOVERED_PREDICTION: "the fit holds no evidence about this prediction",
}


def explain_no_floor(assessment: Assessment) -> Explanation:
    """Explain one row that was given a reason instead of a floor."""
    prediction = None if assessment.predictions is None else assessment.predictions.at(0)
    return Explanation(0.0, prediction, f"Floor 0: {_NO_FLOOR[Reason(assessment.reasons[0])]}.")
