"""The gate that gives floor 0 to the rows of weak segments. Proof: docs/proofs/segments.md."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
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
from surefloor.scores.segments.conditions import Aside, Condition, Segment
from surefloor.scores.segments.context import PREDICTION, Context, as_context, with_prediction
from surefloor.scores.segments.reading import Reading
from surefloor.scores.view import StepView


@dataclass(frozen=True)
class WeakSegments(Part):
    name: ClassVar[str] = "segments"
    found: tuple[Aside, ...]
    readings: dict[str, Reading]  # of each column that a segment names
    positive: int | None  # for a risk score, that label's place among the classes
    grouped: bool

    @property
    def _columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.readings if name != PREDICTION)

    def _read(self, query: Query, rows: Assessment) -> tuple[Context, dict[str, Bools]]:
        """New rows' cells as the fit read its own, and each column's bad values."""
        given = as_context(query.context, len(rows.floor), self._columns) if self._columns else ()
        given = with_prediction(given, rows.predictions if PREDICTION in self.readings else None)
        context = []
        bad = {}
        for column in given:
            cells, bad[column.name] = self.readings[column.name].read(column)
            context.append(cells)
        return tuple(context), bad

    def _inside(self, aside: Aside, context: Context, rows: Assessment) -> Bools:
        assert rows.group is not None
        inside = aside.mask(context, rows.group)
        if self.positive is not None and rows.target_classes is not None:
            inside &= (rows.target_classes.codes == self.positive) == (aside.direction > 0)
        return inside

    def gate(self, query: Query, rows: Assessment) -> Reasons:
        context, bad = self._read(query, rows)
        reasons = np.zeros_like(rows.reasons)
        for unread in bad.values():
            reasons[unread] = Reason.BAD_VALUE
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
        if PREDICTION in self.readings and reader.outputs is None:
            return context, prediction_input(required=True)
        return (context,)

    def clauses(self) -> tuple[Clause, ...]:
        if not self.found:
            return ()
        # A segment applies only to the group and the label for which it was found.
        scopes = {"group": self.grouped, "label": self.positive is not None}
        scope = " and ".join(word for word, applies in scopes.items() if applies)
        weak = [str(aside.segment) for aside in self.found if aside.weak]
        outside = "in no weak segment" if weak else "in no segment that was set aside"
        named = ""
        if scope:
            outside += f" for its own {scope}"
        elif weak:
            others = len(self.found) - 1
            named = f" ({weak[0]}; and {others:,} more set aside)" if others else f" ({weak[0]})"
        return (
            Clause(Topic.GATE, f"the row is {outside}{named}"),
            Clause(Topic.SCOPE, f"for a row {outside}"),
        )

    def cause(self, query: Query, row: Assessment) -> str:
        context, bad = self._read(query, row)
        sentences = [
            f" It is where {aside.segment}: {aside.hits:,} of {aside.rows:,} labelled rows there "
            "with a high enough score were right."
            + ("" if aside.weak else " That could be chance, so this is only a precaution.")
            for aside in self.found
            if self._inside(aside, context, row)[0]
        ]
        sentences += [
            f" Its {name!r} is not written like that of the fit's rows."
            for name, unread in bad.items()
            if unread[0]
        ]
        return "".join(sentences)

    def explain(self, curves: Curves, row: Assessment, so_far: Explanation) -> Explanation:
        if not (self.found and so_far.floor):
            return so_far
        return replace(
            so_far, text=f"{so_far.text} Rows in segments that were set aside are not counted."
        )

    def view(self, reader: ScoreExtractor, view: StepView) -> StepView:
        sides = tuple(
            replace(
                side,
                aside=tuple(aside for aside in self.found if aside.direction == side.direction),
                opposite=Steps.none() if self._events_differ else side.opposite,
            )
            for side in view.sides
        )
        observed = None if self.found else view.observed  # it counts the segments' rows too
        return replace(view, sides=sides, context=self.readings, observed=observed)

    def segments(self, view: StepView) -> tuple[WeakSegment, ...]:
        return tuple(
            WeakSegment(words, aside.rows, aside.hits / aside.rows)
            for aside, words in described(view)
            if aside.weak
        )

    def facts(self, reader: ScoreExtractor, curves: Curves) -> dict[str, Any]:
        precautions = sum(not aside.weak for aside in self.found)
        return {"segments_set_aside_as_a_precaution": precautions} if precautions else {}

    def contents(self) -> dict[str, Any]:
        found = {
            str(place): vars(aside) | {"segment": aside.segment.contents()}
            for place, aside in enumerate(self.found)
        }
        readings = {name: reading.contents() for name, reading in self.readings.items()}
        return {"segments": found, "context": readings}

    @classmethod
    def read(cls, reader: ScoreExtractor, file: Contents) -> Self:
        positive = file.integer("positive") if "risk" in file.texts("parts") else None
        groups = len(Groups.read(file.section("curves").section("groups")))
        listed = file.section("segments")
        found = [
            _read_aside(listed.section(str(place)), groups, two_sided=positive is not None)
            for place in range(len(listed.names()))
        ]
        readings = {
            name: Reading.from_file(file.section("context").section(name))
            for name in conditions_by_column(found)
        }
        return cls(tuple(found), readings, positive, grouped=groups > 1)


def _read_aside(file: Contents, groups: int, two_sided: bool) -> Aside:
    direction = file.integer("direction", -1 if two_sided else 1, 1)
    file.require(direction, "direction")
    rows = file.integer("rows", 1)
    return Aside(
        Segment.read(file.section("segment")),
        group=file.integer("group", 0, groups - 1),
        direction=direction,
        rows=rows,
        hits=file.integer("hits", 0, rows),
        weak=file.flag("weak"),
    )


def described(view: StepView) -> Iterator[tuple[Aside, str]]:
    """Each segment that was set aside, and its words, with the group and the label it is for."""
    for side in view.sides:
        label = "" if side.label is None else f", for the label {side.label!r}"
        for aside in side.aside:
            yield aside, f"{aside.segment}{view.curves.groups.where(aside.group)}{label}"


def conditions_by_column(found: Iterable[Aside]) -> dict[str, list[Condition]]:
    conditions = defaultdict(list)
    for aside in found:
        for condition in aside.segment.conditions:
            conditions[condition.column].append(condition)
    return dict(sorted(conditions.items()))
