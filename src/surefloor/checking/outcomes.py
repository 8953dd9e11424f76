"""What a certificate does on some rows, as counts that merge across batches."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefloor.certificate import Certificate
from surefloor.certificate.decisions import Reason, Targets
from surefloor.checking.evidence import Evidence
from surefloor.curves.curves import Curves
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.labels import (
    MAX_CLASSES,
    MAX_GROUPS,
    Label,
    Labels,
    as_labels,
    require_few,
    spelling,
)
from surefloor.methods.risk.fit import RiskCertificate
from surefloor.methods.scores.fit import ScoreCertificate

# Floors above 0 fall in the ranges that start here.
RANGES = np.array([0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999])
# For each set of rows: (range of floor, not accepted or accepted, rows or hits or sum of floors).
_SHAPE = (len(RANGES), 2, 3)

ALL, GROUP, PREDICTION, SLICE = "all", "group", "prediction", "slice"


def curves_of(certificate: Certificate) -> Curves | None:
    """The step functions of a certificate on one score."""
    if isinstance(certificate, ScoreCertificate | RiskCertificate):
        return certificate._curves
    return None


@dataclass(frozen=True)
class Outcomes:
    reasons: Ints  # how many rows have each Reason; NONE is accepted
    score_counts: Ints  # in the slices of the fit's Profile; empty without one
    # These stay empty without labels.
    cells: dict[tuple[str, str], Floats]  # by kind of set and its name
    class_rows: Counter[str]  # by true class
    wrongly_accepted: Counter[str]
    predicted: frozenset[Label]
    digest: int

    @classmethod
    def of(
        cls, certificate: Certificate, targets: Targets, check_range: bool, batch: Evidence
    ) -> "Outcomes":
        """With no target, no row is accepted."""
        assessment = certificate._assess(batch.query)
        reasons = assessment.decide(targets or Targets(np.inf), check_range)
        curves, count = curves_of(certificate), len(reasons)
        unlabelled = cls.unlabelled(curves, reasons, assessment.score)
        (truth, right), predictions = batch.outcome(assessment), assessment.predictions
        if right is None:
            return unlabelled

        accepted = reasons == 0
        sets = {
            ALL: ALL,
            GROUP: batch.query.by,
            PREDICTION: predictions if curves is None or curves.groups.classes else None,
            SLICE: batch.slices,
        }
        cells = {}
        for kind, column in sets.items():
            if column is not None:
                labels = as_labels(column, "slices", count)
                for name, table in _cells(labels, assessment.floor, accepted, right).items():
                    cells[kind, name] = table
        return cls(
            unlabelled.reasons,
            unlabelled.score_counts,
            cells,
            _spelled_counts(truth),
            _spelled_counts(None if truth is None else truth[accepted & ~right]),
            frozenset(predictions.values if predictions else ()),
            certificate._fingerprint(batch.query, truth, right),
        )

    @classmethod
    def unlabelled(cls, curves: Curves | None, reasons: Any, score: Floats | None) -> "Outcomes":
        counts = (
            np.zeros(0, np.int64)
            if curves is None or score is None
            else curves.profile.count(score)
        )
        by_reason = np.bincount(reasons, minlength=len(Reason))
        return cls(by_reason, counts, {}, Counter(), Counter(), frozenset(), 0)

    def merge(self, other: "Outcomes") -> "Outcomes":
        cells = self.cells | other.cells
        for key in self.cells.keys() & other.cells.keys():
            cells[key] = self.cells[key] + other.cells[key]
        require_few(len(cells), MAX_CLASSES + 2 * MAX_GROUPS, "groups and slices")
        return Outcomes(
            self.reasons + other.reasons,
            self.score_counts + other.score_counts,
            cells,
            self.class_rows + other.class_rows,
            self.wrongly_accepted + other.wrongly_accepted,
            self.predicted | other.predicted,
            (self.digest + other.digest) % 2**64,
        )

    @property
    def rows(self) -> int:
        return int(self.reasons.sum())

    @property
    def accepted(self) -> int:
        return int(self.reasons[Reason.NONE])

    @property
    def accepted_share(self) -> float:
        return self.accepted / max(self.rows, 1)

    @property
    def accepted_accuracy(self) -> float | None:
        """The observed share of accepted rows that are right, where there are labels."""
        rows, hits, _ = self.cells.get((ALL, ALL), np.zeros(_SHAPE))[:, 1].sum(axis=0)
        return float(hits / rows) if rows else None

    def review_reasons(self) -> dict[str, int]:
        return {r.text: int(self.reasons[r]) for r in Reason if r and self.reasons[r]}

    def class_errors(self) -> tuple["ClassErrors", ...]:
        """Every true class, the worst first."""
        classes = (
            ClassErrors(name, rows, self.wrongly_accepted[name])
            for name, rows in self.class_rows.items()
        )
        return tuple(sorted(classes, key=lambda c: (-c.share, -c.rows, c.label)))


@dataclass(frozen=True)
class ClassErrors:
    """How many rows of one true class were accepted with another label. Observed, not promised."""

    label: str
    rows: int
    wrongly_accepted: int

    @property
    def share(self) -> float:
        return self.wrongly_accepted / self.rows


def _spelled_counts(labels: Labels | None) -> Counter[str]:
    counts = {} if labels is None else labels.counts()
    return Counter({spelling(label): count for label, count in counts.items()})


def _cells(labels: Labels, floor: Floats, accepted: Bools, right: Bools) -> dict[str, Floats]:
    require_few(len(labels.values), MAX_GROUPS, "slices")
    # A floor of 0 cannot fail, and would only hide failures among the rest.
    kept = (floor > 0) & (labels.codes >= 0)
    floor = floor[kept]
    place = labels.codes[kept] * len(RANGES) + np.searchsorted(RANGES, floor, "right") - 1
    place, size = 2 * place + accepted[kept], len(labels.values) * 2 * len(RANGES)
    sums = [np.bincount(place, weights, size) for weights in (None, right[kept], floor)]
    tables = np.stack(sums, axis=-1, dtype=np.float64).reshape(-1, *_SHAPE)
    return {spelling(v): t for v, t in zip(labels.values, tables, strict=True) if t.any()}
