"""Floors for both labels from one risk score. Proofs: docs/proofs/band.md and target-test.md."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from surefloor.certificate import (
    Assessment,
    Assumption,
    Contents,
    Explanation,
    Guarantee,
    Header,
    Input,
    LabelFit,
    Query,
    Schema,
    Settings,
    Targets,
    prediction_input,
)
from surefloor.certificate.fitting import Traits
from surefloor.certificate.profile import Profile
from surefloor.curves import diagnosis
from surefloor.curves.advice import shortfall
from surefloor.curves.curves import REFIT_WARNING, Curves
from surefloor.curves.reader import Reader
from surefloor.curves.risk import tally_risk
from surefloor.curves.view import REWEIGHTED, Side, StepView
from surefloor.data.batches import Batches
from surefloor.data.labels import Label, Sides
from surefloor.data.rows import LabelledRows
from surefloor.errors import AssumptionRefuted, warn


@dataclass(frozen=True)
class Monotone(Assumption):
    """X is one risk score, and P(positive | risk) does not fall as the risk rises.

    Gives floors for both labels, each with its own target. Proofs: docs/proofs/band.md and
    docs/proofs/target-test.md.

    Parameters
    ----------
    positive
        The label that a high risk points to. It may be left out when it is 1 or True.

    Examples
    --------
    >>> import surefloor as sf
    >>> cert = sf.certify([0.1] * 99 + [0.9] * 99, ["ok"] * 99 + ["bad"] * 99, sf.Monotone("bad"))
    >>> cert.predict([0.05, 0.95]).tolist()
    ['ok', 'bad']
    """

    positive: Label | None = None

    _traits: ClassVar[Traits] = Traits(
        takes_groups=True, takes_rates=True, streams=True, on_score=True
    )

    def _fit(self, rows: Batches[LabelledRows], settings: Settings) -> "RiskFit":
        census, sides, counts, (hit, miss) = tally_risk(rows, self.positive, settings)
        delta = settings.delta / 2  # one promise covers both labels
        positive, negative = sides.classes[sides.positive], sides.classes[sides.negative]
        keeping = [settings.sampled.keeping(positive, sides.classes)] * len(counts.bins)
        curves = Curves.certify(counts, delta, hit, miss, keeping)

        trend = f"the chance of {positive!r} does not fall as the risk score rises"
        if refuted := diagnosis.contradiction(curves, counts, delta, keeping):
            group, evidence = refuted
            remedy = f"If a high score points to {negative!r}, make that the positive label"
            if not diagnosis.falls(counts.bins[group], 0.01):
                remedy = (
                    "It rises overall, but not everywhere; certify the model's predictions and "
                    f"its confidence in them instead, with {diagnosis.UNIMODAL}"
                )
            raise AssumptionRefuted(
                f"the rows refute the assumption that {trend}{counts.groups.where(group)}: "
                f"{evidence}. {remedy}"
            )
        guarantee = Guarantee(
            "a label is the true one",
            " and ".join(["the risk score", *counts.groups.conditions()]),
            f"{sides.assumption}, and {trend}" + ", within each group" * census.grouped,
            settings.delta,
            census.rows,
        )
        mirrored = [bins.mirrored() for bins in counts.bins]
        notes = shortfall(
            curves.up, counts.bins, delta, hit, f"prediction of {positive!r}", keeping
        )
        keeping = [kept.mirrored() for kept in keeping]
        notes += shortfall(
            curves.down, mirrored, delta, miss, f"prediction of {negative!r}", keeping
        )
        notes += diagnosis.tie_notes(counts, settings.unit_keyword) + settings.sampled.notes()
        schema = Schema.of(census, sides.classes)
        header = Header(guarantee, settings.targets, census.digest, notes)
        return RiskFit(header, schema, sides, curves)


@dataclass(frozen=True, eq=False, repr=False)
class RiskFit(LabelFit):
    """Floors for both labels of a binary risk score."""

    kind: ClassVar[str] = "risk"
    sides: Sides
    curves: Curves

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        risk = Input("new", "risk", "number", self.schema.names or ("risk",))
        return risk, *self.curves.groups.inputs(), prediction_input()

    @property
    def profile(self) -> Profile | None:
        return None if self.header.sampled and self.header.per_unit else self.curves.profile

    @property
    def by_prediction(self) -> bool:
        return False

    @property
    def all_labels(self) -> tuple[Label, ...]:
        return self.classes

    def class_floors(self, query: Query) -> Assessment:
        points, curves = self.schema.features(query.new), self.curves
        risk = points.values[:, 0]
        by = curves.groups.code(query.by, len(risk))
        group, reasons = curves.groups.place(risk, by, None)
        usable = np.where(reasons, -1, group)
        table = self.sides.columns(curves.down.at(-risk, usable), curves.up.at(risk, usable))
        beyond = curves.profile.out_of_range(risk)
        return Assessment(table, reasons, None, None, points, risk, group, beyond, by)

    def explain(self, row: Assessment) -> Explanation:
        assert row.target_classes is not None
        label = int(row.target_classes.codes[0])
        positive, sampled = label == self.sides.positive, bool(self.header.sampled)
        return self.curves.explain(row, positive, self.classes[label], 1, sampled)

    def check_override(self, targets: Targets) -> None:
        super().check_override(targets)
        if targets.for_labels(self.classes) != self.header.targets.for_labels(self.classes):
            warn(REFIT_WARNING)

    def views(self, targets: Targets) -> tuple[object, ...]:
        curves, levels = self.curves, targets.for_labels(self.classes)
        sides = tuple(
            Side(self.classes[place], direction, own, other, [levels[place]] * len(curves.groups))
            for place, direction, own, other in (
                (self.sides.positive, 1, curves.up, curves.down),
                (self.sides.negative, -1, curves.down, curves.up),
            )
            if place >= 0
        )
        about = REWEIGHTED if self.header.sampled else ""
        view = StepView(curves, sides, Reader(), "risk score", about_rows=about)
        return (replace(view, commonest=self.classes[self.schema.commonest]),)

    def facts(self) -> dict[str, Any]:
        curves = self.curves
        positive: Label = self.sides.classes[self.sides.positive]
        return {
            "classes": self.sides.classes,
            "positive": str(positive) if isinstance(positive, bool) else positive,
            "groups": curves.groups.by or None,
            "share_of_positive_rows": round(float(np.sum(curves.hits) / np.sum(curves.rows)), 9),
        }

    def contents(self) -> dict[str, Any]:
        return {
            "schema": self.schema.contents(),
            "positive": self.sides.positive,
            "curves": self.curves.contents(),
        }

    @classmethod
    def read(cls, header: Header, file: Contents) -> Self:
        schema, curves = (
            Schema.read(file.section("schema")),
            Curves.read(file.section("curves"), not header.sampled),
        )
        count = len(schema.classes)
        file.require(schema.width == 1 and count <= 2 and not curves.groups.classes, "schema")
        sides = Sides.at(schema.classes, file.integer("positive", 0, count - 1))
        return cls(header, schema, sides, curves)
