"""Floors on the chance that a model's own prediction is right."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from surefloor.certificate import (
    Assessment,
    Contents,
    Explanation,
    Header,
    Input,
    Query,
    Reason,
    Settings,
    Targets,
    prediction_input,
)
from surefloor.certificate.assessment import Reasons
from surefloor.certificate.sampling import KeepRates, Sampling
from surefloor.data.arrays import Bools, Features, Floats, Ints
from surefloor.data.hashing import digest
from surefloor.data.labels import Label, Labels
from surefloor.scores.evidence.bins import Bins
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.groups.claim import Axis, Claim, Levels, Ranked
from surefloor.scores.groups.groups import Groups
from surefloor.scores.guard import diagnosis
from surefloor.scores.intake.extractor import ScoreExtractor
from surefloor.scores.view import Side, StepView


@dataclass(frozen=True)
class RightPrediction(Claim):
    """A hit is a right prediction. New rows are scores, or a matrix of outputs."""

    name: ClassVar[str] = "scores"
    event: ClassVar[str] = "the prediction is right"
    score_name: ClassVar[str] = "score"
    directions: ClassVar[int] = 1
    reader: ScoreExtractor

    @property
    def hit(self) -> str:
        return "being right"

    def targets(self, groups: Groups, targets: Targets) -> tuple[Levels, Levels]:
        return groups.targets(targets), [None] * len(groups)

    def keeping(self, groups: Groups, sampled: Sampling) -> list[KeepRates]:
        return groups.keeping(sampled)

    def remedy(self, bins: Bins, axis: Axis, settings: Settings, peak: str) -> str:
        # Whether the caller chose the score, and so can turn or replace it.
        own_score = axis == self.axis and self.reader.outputs is None and not settings.wrapped
        if own_score and diagnosis.is_positive_probability(bins):
            return (
                "Accuracy is highest near both 0 and 1, so this looks like the probability of one "
                "class: give it as a risk score, with certify(risk, y, Monotone()) (--risk)"
            )
        if settings.unimodal:
            return "If a column identifies those rows, give it as by= (--by), or use another score"
        if not diagnosis.falls(bins, 0.01):
            return f"If accuracy peaks and then falls, assume {peak}"
        if own_score and not self.reader.reverse:
            return (
                "If a lower score means more confident, as with an uncertainty, reverse it with "
                "reverse=True (--reverse). If correct (--correct) holds the true labels, compare "
                "them with the predictions instead (--label, --prediction)"
            )
        return (
            "Check the score's direction, and that scores and labels belong to the same rows; if "
            f"they do, assume {peak}"
        )

    def notes(self, groups: Groups, settings: Settings) -> tuple[str, ...]:
        notes = settings.sampled.notes(groups.classes if self.reader.outputs is None else ())
        if settings.sampled and not groups.classes:
            notes += (
                "with all predicted classes together, the floors must assume the worst mix of "
                "sampled labels; per_class=True (--per-class) or a risk score (--risk) does better",
            )
        return notes

    def inputs(self, groups: Groups) -> tuple[Input, ...]:
        needed = self.reader.own_predictions or bool(groups.classes and not self.predicts)
        return self.reader.input(), *groups.inputs(), prediction_input(required=needed)

    def scores(self, query: Query) -> tuple[Features, Ranked]:
        score, predictions = self.reader.read(query.new, query.predictions)
        return Features(score[:, None]), Ranked(score, predictions)

    def floors(
        self, curves: Curves, query: Query, targets: Targets, rows: Ranked, by: Labels | None,
        group: Ints, reasons: Reasons,
    ) -> tuple[Floats, Labels | None, Labels | None]:  # fmt: skip
        predictions = rows.predictions
        if self.predicts and predictions is not None and (given := query.predicted(len(group))):
            # The floor is for the label that was read, so any other label gets none.
            chosen = given.among(predictions.values)
            other = (chosen != predictions.codes) | (chosen < 0)
            reasons[other & (reasons == 0)] = Reason.UNCOVERED_PREDICTION
            predictions = given
        floor = curves.floors.at(rows.score, np.where(reasons, -1, group))
        return floor, predictions, predictions if curves.groups.classes else by

    def ceiling(self, curves: Curves, rows: Assessment) -> Floats:
        assert rows.score is not None and rows.group is not None
        return 1 - curves.down.at(-rows.score, np.where(rows.reasons, -1, rows.group))

    def explain(self, curves: Curves, row: Assessment, sign: int, sampled: bool) -> Explanation:
        return curves.explain(row, True, row.prediction_at(0), sign, sampled)

    def fingerprint(self, values: Floats, truth: Labels | None, right: Bools | Ints) -> int:
        return digest(values[:, 0], right)

    def classes(self, groups: Groups) -> tuple[Label, ...]:
        return self.reader.outputs.classes if self.reader.outputs else groups.classes

    @property
    def predicts(self) -> bool:
        return self.reader.outputs is not None

    def view(self, curves: Curves, targets: Targets) -> StepView:
        side = Side(
            label=None,
            direction=1,
            steps=curves.floors,
            opposite=curves.down,
            targets=curves.groups.targets(targets),
            windows=curves.up,
            lowered=curves.lowered,
        )
        return StepView(curves, (side,), self.reader)

    def facts(self, curves: Curves, header: Header, sign: int) -> dict[str, Any]:
        step = None
        if len(curves.groups) == 1 and (target := header.targets.common):
            step = curves.floors.first_reaching(0, target)
        return {
            "input": self.reader.input().role,
            "classes": self.classes(curves.groups) or None,
            "groups": curves.groups.by or None,
            "shape": "monotone" if curves.falling is None else "unimodal",
            "per_class": bool(curves.groups.classes),
            "accuracy_of_the_labelled_rows": round(
                float(curves.hits.sum() / max(curves.rows.sum(), 1)), 6
            ),
            "highest_floor": float(np.floor(curves.floors.floor.max(initial=0) * 1e6) / 1e6),
            "last_accepted_score": None if step is None else float(sign * curves.floors.edge[step]),
        }

    def contents(self) -> dict[str, Any]:
        return {"reader": self.reader.contents()}

    @classmethod
    def read(cls, file: Contents, groups: Groups) -> Self:
        return cls(ScoreExtractor.restore(file.section("reader")))
