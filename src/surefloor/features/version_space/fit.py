"""The certificate of a version space: its floors, explanations and saved form."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from surefloor.certificate import Contents, Explanation, FeatureFit, Header, Schema
from surefloor.certificate.fit import HOLDS_LABELLED_ROWS
from surefloor.certificate.promise import floor_text
from surefloor.certificate.views import MapView
from surefloor.data.arrays import Features, Floats
from surefloor.data.labels import Sides
from surefloor.errors import InputError, counted, listing
from surefloor.features.version_space.boxes import Boxes
from surefloor.features.version_space.halfspaces.space import Halfspaces
from surefloor.features.version_space.singletons import Singletons
from surefloor.features.version_space.space import (
    BuiltInSpace,
    Conflict,
    Hypothesis,
    Sample,
    TwoLabelSpace,
    VersionSpace,
)
from surefloor.features.version_space.thresholds import Thresholds

BUILT_IN: dict[str, type[BuiltInSpace]] = {
    space.name: space for space in (Boxes, Halfspaces, Singletons, Thresholds)
}


@dataclass(frozen=True)
class RealizableExplanation(Explanation):
    """Why a label is certain, or why not.

    Attributes
    ----------
    forcing_rows
        For floor 1, the positions of a few labelled rows that alone make the label certain.
    hypothesis
        For floor 0, a function of X that fits every labelled row and disagrees here. It gives
        True for the positive label, or labels if it came from a list. None for a `HypothesisClass`.
    """

    forcing_rows: tuple[int, ...]
    hypothesis: Hypothesis | None


@dataclass(frozen=True, eq=False, repr=False)
class RealizableFit(FeatureFit):
    """Floor 1 where all hypotheses that fit the labelled rows agree, and 0 elsewhere."""

    kind: ClassVar[str] = "realizable"
    space: VersionSpace

    def floors_at(self, points: Features) -> Floats:
        return self.space.certain(points.values).astype(float)

    def explain_at(self, point: Features, label: int, floor: float) -> RealizableExplanation:
        name = self.schema.classes[label]
        rows = ()
        hypothesis = None
        try:
            hypothesis = self.space.dissenter(point.values, label)
            reason = "a hypothesis fits every labelled row and disagrees here"
            if hypothesis is not None:
                reason += f": {self._describe(hypothesis)}"
        except Conflict as conflict:
            # No hypothesis disagrees, and the rows in conflict are those that force the label.
            rows = tuple(conflict.rows.tolist()) if floor else ()
            if not floor:
                reason = "the hypothesis class fits the labelled rows, yet allows no label here"
            elif rows:
                reason = (
                    f"every hypothesis that fits {counted(len(rows), 'labelled row')} "
                    f"({listing(rows, 30)}, counting from 0) gives this label"
                )
            else:
                reason = "every hypothesis of the class gives this label"

        text = f"Floor {floor_text(floor)} for {name!r}: {reason}."
        return RealizableExplanation(
            floor=floor, prediction=name, text=text, forcing_rows=rows, hypothesis=hypothesis
        )

    def _describe(self, hypothesis: Hypothesis) -> str:
        if not isinstance(self.space, TwoLabelSpace):
            return str(hypothesis)
        return f"{self.schema.classes[self.space.sides.positive]!r} exactly where {hypothesis}"

    def map_view(self) -> MapView:
        points = self.space.sample.points if isinstance(self.space, TwoLabelSpace) else None
        return replace(super().map_view(), landmarks=points)

    @property
    def privacy(self) -> str | None:
        return HOLDS_LABELLED_ROWS if self.space.holds_rows else None

    def facts(self) -> dict[str, Any]:
        return super().facts() | self.space.facts()

    def contents(self) -> dict[str, Any]:
        if not isinstance(self.space, BuiltInSpace):
            raise InputError(
                "this certificate holds your own code (rules, models or a hypothesis class), and "
                "a certificate file never does; fit it again where it is needed, or use one of "
                f"{listing(BUILT_IN)}"
            )
        sample = self.space.sample
        return {
            "schema": self.schema.contents(),
            "hypotheses": self.space.name,
            "positive": self.space.sides.positive,
            "points": sample.points,
            "is_positive": sample.positive,
            "rows": sample.rows,
        }

    @classmethod
    def read(cls, header: Header, file: Contents) -> Self:
        schema = Schema.read(file.section("schema"))
        file.require(file.text("hypotheses") in BUILT_IN, "hypotheses")
        kind = BUILT_IN[file.text("hypotheses")]

        count = len(schema.classes)
        file.require(count <= 2 and (schema.width == 1 or not kind.one_feature), "schema")
        side = file.integer("positive", 0, count - 1)

        points = file.floats("points", None, schema.width)
        file.require(0 < len(points) <= header.guarantee.rows, "points")
        positive = file.ints("is_positive", len(points), low=2 - count, high=1) > 0
        rows = file.ints("rows", len(points), high=header.guarantee.rows - 1)
        file.require(header.guarantee.delta == 0, "delta")

        # If no hypothesis fitted the stored points, every label would be certain.
        sides = Sides.at(schema.classes, side)
        try:
            space = kind(Sample.of(points, positive, rows), sides).checked()
        except Conflict:
            file.require(False, "is_positive")
        return cls(header, schema, space)
