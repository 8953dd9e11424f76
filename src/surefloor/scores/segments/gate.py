"""The gate that gives floor 0 to the rows of weak segments. Proof: docs/proofs/segments.md."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from surefloor.certificate import (
    Assessment,
    Clause,
    Contents,
    Explanation,
    Input,
    Query,
    Reason,
    Topic,
    prediction_input,
)
from surefloor.certificate.assessment import Reasons
from surefloor.certificate.fit import WeakSegment
from surefloor.data.arrays import Bools, Floats
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.evidence.steps import Steps
from surefloor.scores.groups.groups import Groups
from surefloor.scores.intake.extractor import ScoreExtractor
from surefloor.scores.parts import Part
from surefloor.scores.segments.conditions import Aside, Segment
from surefloor.scores.segments.context import PREDICTION, Context, Kind, as_context, with_prediction
from surefloor.scores.view import StepView


@dataclass(frozen=True)
class WeakSegments(Part):
    name: ClassVar[str] = "segments"
    found: tuple[Aside, ...]
    kinds: dict[str, tuple[Kind, ...]]  # of the fit's cells, in each column that a segment names
    positive: int | None  # for a risk score, that label's place among the classes
    grouped: bool

    @property
    def _columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.kinds if name != PREDICTION)

    def _context(self, query: Query, rows: Assessment) -> Context:
        own = as_context(query.context, len(rows.floor), self._columns) if self._columns else ()
        return with_prediction(own, rows.predictions if PREDICTION in self.kinds else None)

    def _inside(self, aside: Aside, context: Context, rows: Assessment) -> Bools:
        assert rows.group is not None
        inside = aside.mask(context, rows.group)
        if self.positive is not None and rows.target_classes is not None:
            inside &= (rows.target_classes.codes == self.positive) == (aside.direction > 0)
        return inside

    def gate(self, query: Query, rows: Assessment) -> Reasons:
        context, reasons = self._context(query, rows), np.zeros_like(rows.reasons)
        for column in context:  # such a cell may be a segment's value, in a form that we misread
            reasons[~np.isin(column.kinds, self.kinds[column.name])] = Reason.BAD_VALUE
        for aside in self.found:
            reasons[self._inside(aside, context, rows)] = Reason.WEAK_SEGMENT
        return reasons

    def ceiling(self, ceiling: Floats) -> Floats:
        return np.ones(len(ceiling)) if self._events_differ else ceiling

    @property
    def _events_differ(self) -> bool:
        """Whether two labels' floors are given different events, so that neither caps the other."""
        return self.positive is not None and bool(self.found)

    def inputs(self, reader: ScoreExtractor) -> tuple[Input, ...]:
        context = Input("context", "context", "table", self._columns, bool(self._columns))
        if PREDICTION in self.kinds and reader.outputs is None:
            return context, prediction_input(required=True)
        return (context,)

    def clauses(self) -> tuple[Clause, ...]:
        if not self.found:
            return ()
        # A segment applies only to the group and the label for which it was found.
        own = ["group"] * self.grouped + ["label"] * (self.positive is not None)
        outside = "in no weak segment" + (f" of its own {' and '.join(own)}" if own else "")
        first, *rest = dict.fromkeys(str(aside.segment) for aside in self.found)
        named = f"{first}; and {len(rest):,} more" if rest else first
        return (
            Clause(Topic.GATE, f"the row is {outside}{'' if own else f' ({named})'}"),
            Clause(Topic.SCOPE, f"for a row {outside}"),
        )

    def cause(self, query: Query, row: Assessment) -> str:
        context = self._context(query, row)
        return "".join(
            f" It is where {aside.segment}: {aside.hits:,} of {aside.rows:,} labelled rows there "
            "with a high enough score were right."
            for aside in self.found
            if self._inside(aside, context, row)[0]
        )

    def explain(self, curves: Curves, row: Assessment, so_far: Explanation) -> Explanation:
        if not (self.found and so_far.floor):
            return so_far
        return replace(so_far, text=f"{so_far.text} Rows in weak segments are not counted.")

    def view(self, reader: ScoreExtractor, view: StepView) -> StepView:
        sides = tuple(
            replace(
                side,
                aside=tuple(one for one in self.found if one.direction == side.direction),
                opposite=Steps.none() if self._events_differ else side.opposite,
            )
            for side in view.sides
        )
        observed = None if self.found else view.observed  # it counts the segments' rows too
        return replace(view, sides=sides, context=self.kinds, observed=observed)

    def segments(self, view: StepView) -> tuple[WeakSegment, ...]:
        listed = []
        for side in view.sides:
            label = "" if side.label is None else f", for the label {side.label!r}"
            for aside in side.aside:
                words = f"{aside.segment}{view.curves.groups.where(aside.group)}{label}"
                listed.append(WeakSegment(words, aside.rows, aside.hits / aside.rows))
        return tuple(listed)

    def contents(self) -> dict[str, Any]:
        found = {
            str(place): vars(aside) | {"segment": aside.segment.contents()}
            for place, aside in enumerate(self.found)
        }
        kinds = {name: [kind.name.lower() for kind in own] for name, own in self.kinds.items()}
        return {"segments": found, "context": kinds}

    @classmethod
    def read(cls, reader: ScoreExtractor, file: Contents) -> Self:
        positive = file.integer("positive") if "risk" in file.texts("parts") else None
        groups, found = len(Groups.read(file.section("curves").section("groups"))), []
        for place in range(len((listed := file.section("segments")).names())):
            own = listed.section(str(place))
            segment, rows = Segment.read(own.section("segment")), own.integer("rows", 1)
            direction = own.integer("direction", 1 if positive is None else -1, 1)
            own.require(direction, "direction")
            group, hits = own.integer("group", 0, groups - 1), own.integer("hits", 0, rows)
            found.append(Aside(segment, group, direction, rows, hits))
        kinds = {
            name: tuple(k for k in Kind if k.name.lower() in file.section("context").texts(name))
            for name in named_columns(found)
        }
        return cls(tuple(found), kinds, positive, groups > 1)


def named_columns(found: list[Aside]) -> list[str]:
    return sorted({one.column for aside in found for one in aside.segment.conditions})
