"""What the kinds with floors on P(right | score, group) share once they are fitted."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from surefloor.certificate import (
    Assessment,
    Contents,
    Explanation,
    Fit,
    Header,
    Input,
    Query,
    Reason,
    Targets,
    prediction_input,
)
from surefloor.certificate.assessment import Reasons
from surefloor.certificate.profile import Profile
from surefloor.curves.curves import REFIT_WARNING, Curves
from surefloor.curves.reader import Reader
from surefloor.curves.view import REWEIGHTED, Side, StepView
from surefloor.data.arrays import Bools, Features, Floats, Ints
from surefloor.data.hashing import digest
from surefloor.data.labels import Label, Labels
from surefloor.errors import warn


@dataclass(frozen=True, eq=False, repr=False)
class CurveFit(Fit):
    """Floors for a model's own predictions, queried with scores or with a matrix of outputs."""

    reader: Reader
    curves: Curves

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        groups, reader = self.curves.groups, self.reader
        own = reader.own_predictions or bool(groups.classes and reader.outputs is None)
        return reader.input(), *groups.inputs(), prediction_input(required=own)

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.reader.outputs.classes if self.reader.outputs else self.curves.groups.classes

    @property
    def predicts(self) -> bool:
        return self.reader.outputs is not None

    @property
    def by_prediction(self) -> bool:
        return bool(self.curves.groups.classes)

    @property
    def profile(self) -> Profile | None:
        # With units, or without the predicted class, nothing says which rows were thinned out.
        unknown = self.header.sampled and (self.header.per_unit or not self.curves.groups.classes)
        return None if unknown else self.curves.profile

    @property
    def sign(self) -> int:
        """Turns a score of the curves into the user's."""
        return self.reader.sign

    def rank(
        self, query: Query, score: Floats, predictions: Labels | None
    ) -> tuple[Floats, Bools, Reasons | None]:
        """Scores on the scale of the curves, which are out of range, and why any is not finite."""
        return score, self.curves.profile.out_of_range(score), None

    def assess(self, query: Query) -> Assessment:
        values, predictions = self.reader.read(query.new, query.predictions)
        by = self.curves.groups.code(query.by, len(values))
        score, beyond, reasons = self.rank(query, values, predictions)
        group, reasons = self.curves.groups.place(score, by, predictions, reasons)
        if (
            self.reader.outputs
            and predictions is not None
            and (given := query.predicted(len(score)))
        ):
            # The floor is for the label that was read, so any other label gets none.
            chosen = given.among(predictions.values)
            other = (chosen != predictions.codes) | (chosen < 0)
            reasons[other & (reasons == 0)] = Reason.UNCOVERED_PREDICTION
            predictions = given
        floor = self.curves.floors.at(score, np.where(reasons, -1, group))
        classes = predictions if self.curves.groups.classes else by
        read = Features(values[:, None])
        return Assessment(floor, reasons, predictions, classes, read, score, group, beyond, by)

    def ceiling(self, query: Query) -> tuple[Floats, Reasons]:
        rows = self.assess(query)
        assert rows.score is not None and rows.group is not None
        misses = self.curves.down.at(-rows.score, np.where(rows.reasons, -1, rows.group))
        return 1 - misses, rows.reasons

    def explain(self, row: Assessment) -> Explanation:
        return self.curves.explain(
            row, True, row.prediction_at(0), self.sign, bool(self.header.sampled)
        )

    def fingerprint(self, rows: Assessment, truth: Labels | None, right: Bools | Ints) -> int:
        assert rows.values is not None
        return digest(rows.values.values[:, 0], right)

    def check_override(self, targets: Targets) -> None:
        if self.curves.groups.targets(targets) != self.curves.groups.targets(self.header.targets):
            warn(REFIT_WARNING)

    def step_view(self, targets: Targets) -> StepView:
        curves = self.curves
        side = Side(None, 1, curves.floors, curves.down, curves.groups.targets(targets))
        about = REWEIGHTED if self.header.sampled else ""
        return StepView(curves, (side,), self.reader, sign=self.sign, about_rows=about)

    def views(self, targets: Targets) -> tuple[object, ...]:
        return (self.step_view(targets),)

    def facts(self) -> dict[str, Any]:
        curves, step = self.curves, None
        if len(curves.groups) == 1 and (target := self.header.targets.common):
            step = curves.floors.first_reaching(0, target)
        return {
            "input": self.inputs[0].role,
            "classes": self.classes or None,
            "groups": curves.groups.by or None,
            "shape": "monotone" if curves.falling is None else "unimodal",
            "per_class": bool(curves.groups.classes),
            "accuracy_of_the_labelled_rows": round(
                float(curves.hits.sum() / max(curves.rows.sum(), 1)), 6
            ),
            "highest_floor": float(np.floor(curves.floors.floor.max(initial=0) * 1e6) / 1e6),
            "last_accepted_score": None
            if step is None
            else float(self.sign * curves.floors.edge[step]),
        }

    def contents(self) -> dict[str, Any]:
        return {"reader": self.reader.contents(), "curves": self.curves.contents()}

    @classmethod
    def read(cls, header: Header, file: Contents) -> Self:
        reader = Reader.restore(file.section("reader"))
        file.require(reader.width == 1, "reader")
        return cls(header, reader, Curves.read(file.section("curves"), not header.sampled))
