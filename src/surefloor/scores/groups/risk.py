"""Floors for both labels of a binary risk score."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from surefloor.certificate import (
    Assessment,
    Contents,
    Explanation,
    Guarantee,
    Header,
    Input,
    Query,
    Reason,
    Schema,
    Settings,
    Targets,
    prediction_input,
)
from surefloor.certificate.assessment import Reasons
from surefloor.certificate.labelled import chosen_floors, left_by_others
from surefloor.certificate.sampling import KeepRates, Sampling
from surefloor.data.arrays import Bools, Features, Floats, Ints
from surefloor.data.hashing import digest
from surefloor.data.labels import Label, Labels, Sides
from surefloor.scores.evidence.bins import Bins
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.groups.claim import Axis, Claim, Levels, Ranked
from surefloor.scores.groups.groups import Groups
from surefloor.scores.guard import diagnosis
from surefloor.scores.intake.extractor import ScoreExtractor
from surefloor.scores.view import Side, StepView


@dataclass(frozen=True)
class TwoLabels(Claim):
    """A hit is the positive label. High scores are accepted as that, and low ones as the other."""

    name: ClassVar[str] = "risk"
    event: ClassVar[str] = "a label is the true one"
    score_name: ClassVar[str] = "risk score"
    directions: ClassVar[int] = 2
    schema: Schema
    sides: Sides
    reader: ScoreExtractor = ScoreExtractor()  # noqa: RUF009

    @property
    def positive(self) -> Label:
        return self.sides.classes[self.sides.positive]

    @property
    def hit(self) -> str:
        return repr(self.positive)

    def targets(self, groups: Groups, targets: Targets) -> tuple[Levels, Levels]:
        targets.require(self.sides.classes)
        levels = [*targets.for_labels(self.sides.classes), None]
        hit = levels[self.sides.positive]
        miss = levels[self.sides.negative]
        return [hit] * len(groups), [miss] * len(groups)

    def keeping(self, groups: Groups, sampled: Sampling) -> list[KeepRates]:
        return [sampled.keeping(self.positive, self.sides.classes)] * len(groups)

    def remedy(self, bins: Bins, axis: Axis, settings: Settings, peak: str) -> str:
        if diagnosis.falls(bins, 0.01):
            negative = self.sides.classes[self.sides.negative]
            return f"If a high score points to {negative!r}, make that the positive label"
        return (
            "It rises overall, but not everywhere; certify the model's predictions and its "
            f"confidence in them instead, with {peak}"
        )

    def guarantee(
        self, groups: Groups, axis: Axis, assumption: str, delta: float, rows: int
    ) -> Guarantee:
        assumption = f"{self.sides.assumption}, and {assumption}"
        return super().guarantee(groups, axis, assumption, delta, rows)

    def inputs(self, groups: Groups) -> tuple[Input, ...]:
        risk = Input("new", "risk", "number", self.schema.names or ("risk",))
        return risk, *groups.inputs(), prediction_input()

    def scores(self, query: Query) -> tuple[Features, Ranked]:
        points = self.schema.features(query.new)
        return points, Ranked(points.values[:, 0], None)

    def _table(self, curves: Curves, risk: Floats, group: Ints) -> Floats:
        return self.sides.columns(
            curves.miss_floors.at(-risk, group), curves.floors.at(risk, group)
        )

    def floors(
        self, curves: Curves, query: Query, targets: Targets, rows: Ranked, by: Labels | None,
        group: Ints, reasons: Reasons,
    ) -> tuple[Floats, Labels | None, Labels | None]:  # fmt: skip
        table = self._table(curves, rows.score, np.where(reasons, -1, group))
        return chosen_floors(self.schema, table, query, targets, reasons)

    def ceiling(self, curves: Curves, rows: Assessment) -> Floats:
        assert rows.score is not None and rows.group is not None and rows.target_classes is not None
        usable = np.isin(rows.reasons, (Reason.NONE, Reason.UNCOVERED_PREDICTION))
        table = self._table(curves, rows.score, np.where(usable, rows.group, -1))
        return left_by_others(table, rows.target_classes.codes)

    def explain(self, curves: Curves, row: Assessment, sign: int, sampled: bool) -> Explanation:
        assert row.target_classes is not None
        label = int(row.target_classes.codes[0])
        positive = label == self.sides.positive
        return curves.explain(row, positive, self.sides.classes[label], sign, sampled)

    def fingerprint(self, values: Floats, truth: Labels | None, right: Bools | Ints) -> int:
        return digest(values, right if truth is None else truth.checksums())

    def classes(self, groups: Groups) -> tuple[Label, ...]:
        return self.sides.classes

    @property
    def predicts(self) -> bool:
        return True

    @property
    def all_labels(self) -> tuple[Label, ...]:
        return self.sides.classes

    def view(self, curves: Curves, targets: Targets) -> StepView:
        classes = self.sides.classes
        levels = targets.for_labels(self.sides.classes)
        count = len(curves.groups)
        sides = tuple(
            Side(
                label=classes[place],
                direction=direction,
                steps=steps,
                opposite=opposite,
                targets=[levels[place]] * count,
                windows=curves.steps(direction),
                lowered=tuple(zone for zone in curves.lowered if zone.direction == direction),
            )
            for place, direction, steps, opposite in (
                (self.sides.positive, 1, curves.floors, curves.miss_floors),
                (self.sides.negative, -1, curves.miss_floors, curves.floors),
            )
            if place >= 0
        )
        view = StepView(curves, sides, self.reader, self.score_name, chance="Chance of the label")
        # A rare label lives in a few high scores, which a chart must not squeeze.
        return replace(view, commonest=classes[self.schema.commonest], stretch=1.0)

    def facts(self, curves: Curves, header: Header, sign: int) -> dict[str, Any]:
        return {
            "classes": self.sides.classes,
            "positive": str(self.positive) if isinstance(self.positive, bool) else self.positive,
            "groups": curves.groups.by or None,
            "share_of_positive_rows": round(float(np.sum(curves.hits) / np.sum(curves.rows)), 9),
        }

    def contents(self) -> dict[str, Any]:
        return {"schema": self.schema.contents(), "positive": self.sides.positive}

    @classmethod
    def read(cls, file: Contents, groups: Groups) -> Self:
        schema = Schema.read(file.section("schema"))
        count = len(schema.classes)
        file.require(schema.width == 1 and count <= 2 and not groups.classes, "schema")
        return cls(schema, Sides.at(schema.classes, file.integer("positive", 0, count - 1)))
