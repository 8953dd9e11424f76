"""Floors for both labels from one risk score. Proofs: docs/proofs/band.md and target-test.md."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from surefloor.certificate import (
    Assumption,
    Explanation,
    Header,
    LabelCertificate,
    Query,
    Schema,
    Settings,
)
from surefloor.certificate.decisions import Assessment, Targets
from surefloor.certificate.guarantee import Guarantee
from surefloor.certificate.labelled import ClassFloors, explain_no_floor
from surefloor.certificate.storage import Contents
from surefloor.curves.advice import shortfall
from surefloor.curves.bins import ScoredRows, Tally, tally
from surefloor.curves.curves import Curves, Placed, Ranked
from surefloor.data.batches import Batches
from surefloor.data.labels import Label, Sides, as_label, as_labels
from surefloor.data.rows import Census, LabelledRows
from surefloor.errors import InputError, warn
from surefloor.methods.scores.fit import REFIT_WARNING


@dataclass(frozen=True)
class Monotone(Assumption):
    """X is one risk score, and P(positive | risk) does not fall as the risk rises.

    Gives floors for both labels, each with its own target. Proofs: docs/proofs/band.md and
    docs/proofs/target-test.md.

    Parameters
    ----------
    positive
        The label that a high risk points to. It may be left out when it is 1 or True.
    """

    positive: Any = None

    _takes_groups: ClassVar[bool] = True
    _streams: ClassVar[bool] = True

    def _tally(
        self, rows: Batches[LabelledRows], settings: Settings
    ) -> tuple[Census, Sides, Tally, list[list[float | None]]]:
        """The counts, and each group's target for the positive and for the negative label."""
        census = rows.fold(Census.of)
        named = None if self.positive is None else as_label(self.positive, "positive")
        sides = Sides.of(census.classes(), named, "Monotone")
        if census.width != 1:
            raise InputError(
                f"Monotone takes one risk score a row, but X has {census.width} columns; "
                "pass the positive class's column alone"
            )
        settings.targets.require(sides.classes)
        counts = tally(rows.map(partial(_scored, sides)), settings.seed)
        levels = [*settings.targets.for_labels(sides.classes), None]
        targets = [[levels[side]] * len(counts.groups) for side in (sides.positive, sides.negative)]
        return census, sides, counts, targets

    def _certify(self, rows: Batches[LabelledRows], settings: Settings) -> "RiskCertificate":
        census, sides, counts, (hit, miss) = self._tally(rows, settings)
        delta = settings.delta / 2  # one promise covers both labels
        curves = Curves.certify(counts, delta, hit, miss)

        positive, negative = sides.classes[sides.positive], sides.classes[sides.negative]
        trend = f"the chance of {positive!r} does not fall as the risk score rises"
        remedy = f"If a high score points to {negative!r}, make that the positive label"
        curves.refute(counts, delta, trend, remedy)
        guarantee = Guarantee(
            "a label is the true one",
            "the risk score" + " and the group" * census.grouped,
            f"{sides.assumption}, and {trend}" + ", within each group" * census.grouped,
            settings.delta,
            census.rows,
        )
        mirrored = [bins.mirrored() for bins in counts.bins]
        notes = shortfall(curves.up, counts.bins, delta, hit, f"prediction of {positive!r}")
        notes += shortfall(curves.down, mirrored, delta, miss, f"prediction of {negative!r}")
        schema = Schema(sides.classes, census.commonest(sides.classes), census.names, 1)
        header = Header(guarantee, settings.targets, census.digest, notes)
        return RiskCertificate(header, schema, sides, curves)


def _scored(sides: Sides, rows: LabelledRows) -> ScoredRows:
    hit = rows.labels.among(sides.classes) == sides.positive
    return ScoredRows(rows.features.values[:, 0], hit, rows.by)


@dataclass(frozen=True, eq=False, repr=False)
class RiskCertificate(LabelCertificate):
    """Floors for both labels of a binary risk score."""

    _kind: ClassVar[str] = "risk"
    _sides: Sides
    _curves: Curves

    def _needs(self) -> frozenset[str]:
        return frozenset(["by"] if self._curves.groups.by else [])

    def _place(self, query: Query) -> Placed:
        risk = self._schema.features(query.new).values[:, 0]
        by = None if query.by is None else as_labels(query.by, "by", len(risk))
        return self._curves.place(Ranked(risk, self._curves.profile.out_of_range(risk)), by)

    def _class_floors(self, query: Query) -> ClassFloors:
        placed, curves = self._place(query), self._curves
        table = self._sides.columns(
            curves.down.at(-placed.score, placed.group), curves.up.at(placed.score, placed.group)
        )
        return ClassFloors(table, placed.reasons, placed.score, placed.out_of_range)

    def _explain(self, query: Query, assessment: Assessment) -> Explanation:
        if assessment.reasons[0] or assessment.target_classes is None:
            return explain_no_floor(assessment)
        label = int(assessment.target_classes.codes[0])
        positive = label == self._sides.positive
        return self._curves.explain(self._place(query), positive, self._sides.classes[label], 1)

    def _check_override(self, targets: Targets) -> None:
        super()._check_override(targets)
        classes = self._sides.classes
        if targets.for_labels(classes) != self._header.targets.for_labels(classes):
            warn(REFIT_WARNING)

    def _check_batch(self, assessment: Assessment) -> None:
        self._curves.warn_of_shift(assessment.score)

    def _facts(self) -> dict[str, Any]:
        curves = self._curves
        positive: Label = self._sides.classes[self._sides.positive]
        return {
            "classes": self._sides.classes,
            "positive": str(positive) if isinstance(positive, bool) else positive,
            "groups": curves.groups.by or None,
            "share_of_positive_rows": round(float(np.sum(curves.hits) / np.sum(curves.rows)), 9),
        }

    def _contents(self) -> dict[str, Any]:
        return {
            "schema": self._schema.contents(),
            "positive": self._sides.positive,
            "curves": self._curves.contents(),
        }

    @classmethod
    def _read(cls, header: Header, file: Contents) -> Self:
        schema, curves = Schema.read(file.section("schema")), Curves.read(file.section("curves"))
        count = len(schema.classes)
        file.require(schema.width == 1 and count <= 2 and not curves.groups.classes, "schema")
        positive = file.integer("positive", 0, count - 1)
        sides = Sides(schema.classes, 1 - positive if count == 2 else -1, positive)
        return cls(header, schema, sides, curves)
