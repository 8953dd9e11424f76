"""Predictions that pooled floors do not cover: weak classes, and ones that the fit never saw.

Proof: docs/proofs/guard.md.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from surefloor.bounds.binomial import lower
from surefloor.certificate import Assessment, Contents, Input, Query, Reason, prediction_input
from surefloor.certificate.assessment import Reasons
from surefloor.certificate.sampling import Sampling, tilt_down
from surefloor.data.arrays import Ints
from surefloor.data.batches import Batches, fold_in_bulk
from surefloor.data.labels import FEWEST_TO_NAME, Index, Label, distinct
from surefloor.errors import abridged
from surefloor.scores.intake.extractor import ScoredRows, ScoreExtractor
from surefloor.scores.parts import Part
from surefloor.scores.view import StepView

# The chance of losing a class that just meets the target, and so the share of rows that it costs.
_FALSE_ALARM = 0.025
# Predictions are a closed set if few were made just once, and each was made ten times on average.
_MOST_SINGLES = 0.005
_ROWS_A_CLASS = 10


@dataclass(frozen=True)
class ClassGate(Part):
    name: ClassVar[str] = "classes"
    weak: tuple[Label, ...]
    rows: Ints  # each weak class's accepted rows, among the labelled ones
    hits: Ints
    known: tuple[Label, ...] | None  # None unless the predictions were a closed set

    @classmethod
    def learn(
        cls,
        view: StepView,
        rows: Batches[ScoredRows],
        sampled: Sampling,
        classes: tuple[Label, ...],
    ) -> Self | None:
        """None if there is nothing to stop. `classes` are all that the outputs can predict."""
        counts = fold_in_bulk(rows, partial(ClassCounts.of, view))
        return cls.of(counts, sampled, classes)

    @classmethod
    def of(
        cls, counts: "ClassCounts", sampled: Sampling, classes: tuple[Label, ...]
    ) -> Self | None:
        known = counts.closed_set()
        fewest = 1 if known or classes else FEWEST_TO_NAME
        suspects = distinct(label for label in counts.misses if counts.accepted[label] >= fewest)
        accepted, misses, targets = (
            np.array([column[label] for label in suspects])
            for column in (counts.accepted, counts.misses, counts.targets)
        )
        short = np.zeros(0, bool)
        if suspects:
            odds = np.array([sampled.keeping(label).min_odds_factor for label in suspects])
            allowed = 1 - np.array(list(map(tilt_down, targets / accepted, odds)))
            short = lower(misses, accepted, _FALSE_ALARM) > allowed
        if known and classes and len(known) == len(classes):
            known = None
        if known is None and not short.any():
            return None
        weak = tuple(suspects[place] for place in np.flatnonzero(short))
        hits = (accepted - misses)[short].astype(np.int64)
        return cls(weak, accepted[short].astype(np.int64), hits, known)

    def gate(self, query: Query, rows: Assessment) -> Reasons | None:
        if rows.predictions is None:
            return None
        reasons = np.zeros_like(rows.reasons)
        if self.known is not None:
            reasons[rows.predictions.among(self.known) < 0] = Reason.UNCOVERED_PREDICTION
        if self.weak:
            reasons[rows.predictions.among(self.weak) >= 0] = Reason.WEAK_CLASS
        return reasons

    def inputs(self, reader: ScoreExtractor) -> tuple[Input, ...]:
        return (prediction_input(required=True),) if self.weak and not reader.outputs else ()

    def view(self, reader: ScoreExtractor, view: StepView) -> StepView:
        return replace(view, weak_classes=self.weak, known_classes=self.known)

    def cause(self, query: Query, row: Assessment) -> str:
        label = row.prediction_at(0)
        place = -1 if label is None else Index(self.weak).find(label)
        if place < 0:
            return ""
        return f" {self.hits[place]:,} of {self.rows[place]:,} with a high enough score were right."

    def lowerings(self) -> tuple[str, ...]:
        if not self.weak:
            return ()
        each = [
            f"{self.weak[at]!r} ({self.hits[at] / self.rows[at]:.1%} of {self.rows[at]:,} rows)"
            for at in np.argsort(self.hits / self.rows, kind="stable")
        ]
        return (
            "These predictions go to review, because too few of their accepted rows were right: "
            f"{abridged(each, 6)}.",
        )

    def contents(self) -> dict[str, Any]:
        return {"classes": vars(self)}

    @classmethod
    def read(cls, reader: ScoreExtractor, file: Contents) -> Self:
        file = file.section("classes")
        weak = file.labels("weak")
        rows = file.ints("rows", len(weak), low=1)
        hits = file.ints("hits", len(weak))
        file.require((hits <= rows).all(), "hits")
        return cls(weak, rows, hits, file.labels("known") if file.has("known") else None)


@dataclass(frozen=True)
class ClassCounts:
    """For each prediction: its rows, those that are accepted, and their misses and targets."""

    rows: Counter[Label]
    accepted: Counter[Label]
    misses: Counter[Label]
    targets: Counter[Label]  # summed over the accepted rows

    @classmethod
    def of(cls, view: StepView, rows: ScoredRows) -> "ClassCounts":
        assert rows.predictions is not None
        accepted, target = view.accepts(view.sides[0], rows)
        labels = rows.predictions.values
        weights = (None, accepted, accepted & ~rows.hit, np.where(accepted, target, 0))
        sums = (np.bincount(rows.predictions.codes, weight, len(labels)) for weight in weights)
        return cls(*(+Counter(dict(zip(labels, total.tolist(), strict=True))) for total in sums))

    def merge(self, other: "ClassCounts") -> "ClassCounts":
        return ClassCounts(
            self.rows + other.rows,
            self.accepted + other.accepted,
            self.misses + other.misses,
            self.targets + other.targets,
        )

    def closed_set(self) -> tuple[Label, ...] | None:
        """The predictions that the rows speak for; None for free text, such as extracted values."""
        total = self.rows.total()
        repeated = distinct(label for label, count in self.rows.items() if count > 1)
        singles = sum(count == 1 for count in self.rows.values())
        closed = (
            singles <= max(1, _MOST_SINGLES * total) and len(self.rows) * _ROWS_A_CLASS <= total
        )
        return repeated if closed and repeated else None
