"""Floors from the plausible weights of a logistic model. Proof: docs/proofs/logistic.md."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit

from surefloor.bounds.likelihood.basis import Basis, Span
from surefloor.bounds.likelihood.ellipsoid import Ellipsoid
from surefloor.bounds.likelihood.exact import Exact
from surefloor.bounds.likelihood.loss import loss
from surefloor.bounds.likelihood.region import Region, floor_of
from surefloor.certificate import Contents, Explanation, FeatureFit, Header, Schema
from surefloor.certificate.fit import HOLDS_LABELLED_ROWS
from surefloor.certificate.promise import floor_text
from surefloor.certificate.sampling import tilt_down
from surefloor.certificate.views import MapView
from surefloor.data.arrays import Features, Floats
from surefloor.data.labels import Label, Sides
from surefloor.errors import counted

_LARGEST = 1e40  # no fit stores more, and products of such numbers cannot overflow


@dataclass(frozen=True)
class LogisticExplanation(Explanation):
    """`estimate` is the probability under the likeliest weights; None if the rows are silent."""

    estimate: float | None
    ceiling: float


@dataclass(frozen=True, eq=False, repr=False)
class LogisticFit(FeatureFit):
    kind: ClassVar[str] = "logistic"
    sides: Sides
    region: Region
    # From few rows: the highest floor of the negative and of the positive label, among kept rows.
    caps: Floats | None = None

    @property
    def all_labels(self) -> tuple[Label, ...]:
        return self.classes

    @property
    def odds_factor(self) -> float:
        """By how much sampling multiplied the odds of the positive label."""
        sampled = self.header.sampled
        sides = self.sides
        rates = sampled.rates_of(self.classes)
        negative_rate = rates[sides.negative] if sides.negative >= 0 else 1
        return float(rates[sides.positive] / negative_rate)

    def floors_at(self, points: Features) -> Floats:
        low, high = self.region.log_odds(points.values)
        floors = np.column_stack([floor_of(-high), floor_of(low)])
        if self.caps is not None:
            floors = np.minimum(floors, self.caps)

        # Undo the sampling, which moved the two labels' odds in opposite directions.
        factor = self.odds_factor
        if factor != 1:
            floors = tilt_down(floors, np.array([factor, 1 / factor]))
        return self.sides.columns(*floors.T)

    def explain_at(self, point: Features, label: int, floor: float) -> LogisticExplanation:
        name = self.classes[label]
        if not self.region.basis.covers(point.values)[0]:
            text = (
                f"Floor 0 for {name!r}: the labelled rows say nothing about this row. It changes a "
                "column that was constant in them, breaks a relation that always held between "
                "their columns, or lies extremely far from them."
            )
            return LogisticExplanation(
                floor=0.0, prediction=name, text=text, estimate=None, ceiling=1.0
            )

        sign = 1 if label == self.sides.positive else -1
        log_odds = self.region.estimate(point.values)[0] - np.log(self.odds_factor)
        estimate = float(expit(sign * log_odds))
        ceiling = 1 - float(np.delete(self.floors_at(point)[0], label).sum())
        text = (
            f"Floor {floor_text(floor)} for {name!r}: the lowest value among the weights "
            f"consistent with the {counted(self.header.guarantee.rows, 'labelled row')}. The "
            f"likeliest weights give {estimate:.4f}, which is an estimate; sampling costs "
            f"{estimate - floor:.4f}."
        )
        if self.caps is not None:
            text += " The rows are few, so floors are also capped by a bound from simple counts."
        return LogisticExplanation(
            floor=floor, prediction=name, text=text, estimate=estimate, ceiling=ceiling
        )

    def map_view(self) -> MapView:
        basis = self.region.basis
        with np.errstate(over="ignore"):
            landmarks = basis.centre + np.outer([-4, 4], basis.scale)
        return replace(super().map_view(), landmarks=np.nan_to_num(landmarks))

    @property
    def rows_a_second(self) -> int | None:
        shape = self.region.shape
        return shape.speed if isinstance(shape, Exact) else None

    @property
    def privacy(self) -> str | None:
        return HOLDS_LABELLED_ROWS if isinstance(self.region.shape, Exact) else None

    def facts(self) -> dict[str, Any]:
        shape = self.region.shape
        held = len(shape.rows) if isinstance(shape, Exact) else None
        return super().facts() | {
            "weights": self.region.basis.rank,
            "bound": "exact" if held else "ellipsoid",
            "holds_training_rows": bool(held),
            "training_rows_held": held,
            "rough_rows_scored_a_second": self.rows_a_second,
        }

    def contents(self) -> dict[str, Any]:
        basis = self.region.basis
        shape = self.region.shape
        return {
            "schema": self.schema.contents(),
            "positive": self.sides.positive,
            "centre": basis.centre,
            "scale": basis.scale,
            "whitening": basis.span.whitening,
            "unseen": basis.span.unseen,
            "best": self.region.best,
            "caps": self.caps,
            "exact": vars(shape) if isinstance(shape, Exact) else None,
            "ellipsoid": vars(shape) if isinstance(shape, Ellipsoid) else None,
        }

    @classmethod
    def read(cls, header: Header, file: Contents) -> Self:
        schema = Schema.read(file.section("schema"))
        file.require(len(schema.classes) <= 2, "schema")
        sides = Sides.at(schema.classes, file.integer("positive", 0, len(schema.classes) - 1))

        basis = Basis(
            file.floats("centre", schema.width),
            file.floats("scale", schema.width, low=5e-324),
            Span(*_read_directions(file, "whitening", schema.width + 1)),
        )
        best = _moderate(file, "best", basis.rank)

        file.require(file.has("exact") != file.has("ellipsoid"), "exact")
        shape = (
            _read_exact(file.section("exact"), best)
            if file.has("exact")
            else _read_ellipsoid(file.section("ellipsoid"), basis.rank)
        )

        caps = file.floats("caps", 2, low=0, high=1) if file.has("caps") else None
        return cls(
            header=header, schema=schema, sides=sides, region=Region(basis, shape, best), caps=caps
        )


def _moderate(file: Contents, name: str, *shape: int | None) -> Floats:
    return file.floats(name, *shape, low=-_LARGEST, high=_LARGEST)


def _read_directions(file: Contents, name: str, width: int) -> tuple[Floats, Floats]:
    """Some directions, and the unseen ones that complete them."""
    seen = _moderate(file, name, width, None)
    file.require(seen.size, name)
    return seen, _moderate(file, "unseen", width, width - seen.shape[1])


def _read_exact(file: Contents, best: Floats) -> Exact:
    rows = _moderate(file, "rows", None, len(best))
    limit = file.number("limit", 0, _LARGEST)
    # An empty set of weights would prove any floor.
    file.require(len(rows) and loss(rows, best) <= limit, "limit")
    return Exact(rows, limit, _moderate(file, "start", len(best)))


def _read_ellipsoid(file: Contents, rank: int) -> Ellipsoid:
    return Ellipsoid(_moderate(file, "centre", rank), *_read_directions(file, "axes", rank))
