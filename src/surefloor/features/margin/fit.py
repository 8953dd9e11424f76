"""The certificate of a margin: the points whose label is known, and a search among them."""

from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np

from surefloor import certificate
from surefloor.certificate.fit import HOLDS_LABELLED_ROWS
from surefloor.certificate.promise import floor_text
from surefloor.certificate.views import MapView
from surefloor.data.arrays import EPSILON, Features, Floats, Ints
from surefloor.errors import counted
from surefloor.features.margin.neighbours import Neighbours, halvings
from surefloor.features.margin.ruler import Ruler
from surefloor.features.margin.spreading import Reached


@dataclass(frozen=True)
class MarginExplanation(certificate.Explanation):
    """Why a label is certain, or why not.

    Attributes
    ----------
    row
        The position of a labelled row with this label that a chain joins to the point, if any.
    steps
        The length of that chain, whose every step is shorter than the margin. 0 without one.
    """

    row: int | None
    steps: int


class MarginCertificate(certificate.LabelCertificate):
    margin = property(attrgetter("_fit.ruler.margin"), doc="The stated margin.")


@dataclass(frozen=True, eq=False, repr=False)
class MarginFit(certificate.FeatureFit):
    """Floor 1 for a label that reaches a point through steps shorter than the margin, else 0."""

    kind: ClassVar[str] = "margin"
    ruler: Ruler
    known: Reached

    @cached_property
    def _searches(self) -> list[tuple[Neighbours, Neighbours]]:
        """For each binary digit of a label's position, the points where it is 0 and where 1."""
        points = self.ruler.scaled(self.known.points)
        sides = halvings(self.known.labels, max(len(self.schema.classes), 2))
        return [(Neighbours.of(points[~side]), Neighbours.of(points[side])) for side in sides]

    def _measured(self, points: Features) -> tuple[Floats, float]:
        """The points in the ruler's units, and the reach that their precision allows."""
        ruler = replace(self.ruler, epsilon=max(self.ruler.epsilon, points.epsilon))
        # Whatever is clipped stays out of reach, and its squared distance cannot overflow.
        far = ruler.scaled(ruler.size) + 2
        return np.clip(ruler.scaled(points.values), -far, far), ruler.reach

    def _only_label_in_reach(self, points: Floats, reach: float) -> Ints:
        """-1 where no label is in reach, or more than one: some digit is then both 0 and 1."""
        labels = np.zeros(len(points), dtype=np.int64)
        live = np.argsort(points[:, 0])
        for digit, searches in enumerate(self._searches):
            near_0, near_1 = (search.any_within(points[live], reach) >= 0 for search in searches)
            labels[live[near_1]] += 1 << digit

            # A point goes on to the next digit only if exactly one side reaches it.
            labels[live[near_0 == near_1]] = -1
            live = live[near_0 != near_1]
        return labels

    def floors_at(self, points: Features) -> Floats:
        labels = self._only_label_in_reach(*self._measured(points))
        return (labels[:, None] == np.arange(len(self.schema.classes))).astype(float)

    def explain_at(self, point: Features, label: int, floor: float) -> MarginExplanation:
        name = self.schema.classes[label]
        alike = np.flatnonzero(self.known.labels == label)
        known = self.ruler.scaled(self.known.points[alike])
        here, reach = self._measured(point)
        near = np.flatnonzero(Neighbours.of(here).any_within(known, reach) >= 0)

        row = None
        steps = 0
        reason = f"no point known to have this label is surely nearer than {self.ruler.margin:g}"
        if len(near):
            nearest = alike[near[np.linalg.norm(known[near] - here, axis=1).argmin()]]
            moved = (self.known.points[nearest] != point.values[0]).any()
            row = int(self.known.rows[nearest])
            steps = int(self.known.steps[nearest] + moved)
            reason = (
                f"labelled row {row} (counting from 0) has this label, and is "
                f"{counted(steps, 'step')} away, each shorter than {self.ruler.margin:g}"
            )
            if not floor:
                reason += "; but another label reaches it too, so the assumption fails here"

        text = f"Floor {floor_text(floor)} for {name!r}: {reason}."
        return MarginExplanation(floor=floor, prediction=name, text=text, row=row, steps=steps)

    def map_view(self) -> MapView:
        return replace(super().map_view(), landmarks=self.known.points)

    @property
    def privacy(self) -> str:
        if self.known.steps.any():
            return f"{HOLDS_LABELLED_ROWS}. It also holds the unlabelled rows that a label reached"
        return HOLDS_LABELLED_ROWS

    def facts(self) -> dict[str, Any]:
        labelled = int((self.known.steps == 0).sum())
        return super().facts() | {
            "margin": self.ruler.margin,
            "rounding_allowance": self.ruler.margin * self.ruler.allowance,
            "holds_training_rows": True,
            "training_rows_held": labelled,
            "unlabeled_rows_held": len(self.known.steps) - labelled,
        }

    def contents(self) -> dict[str, Any]:
        return {
            "schema": self.schema.contents(),
            "margin": self.ruler.margin,
            "size": self.ruler.size,
            "epsilon": self.ruler.epsilon,
            **vars(self.known),
        }

    @classmethod
    def read(cls, header: certificate.Header, file: certificate.Contents) -> Self:
        schema = certificate.Schema.read(file.section("schema"))
        margin = file.number("margin", 5e-324)
        size = file.number("size", 0)
        ruler = Ruler(
            margin=margin, size=size, width=schema.width, epsilon=file.number("epsilon", EPSILON, 1)
        )
        file.require(ruler.reach > 0, "margin")

        points = file.floats("points", None, schema.width, low=-size, high=size)
        file.require(len(points) > 0, "points")
        file.require(header.guarantee.delta == 0, "delta")
        known = Reached(
            points=points,
            labels=file.ints("labels", len(points), high=len(schema.classes) - 1),
            rows=file.ints("rows", len(points), high=header.guarantee.rows - 1),
            steps=file.ints("steps", len(points), high=len(points)),
        )
        return cls(header, schema, ruler, known)


certificate.as_certificate.register(MarginFit, MarginCertificate)
