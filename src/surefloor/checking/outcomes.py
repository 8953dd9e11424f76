"""What a certificate does on some rows, as counts that merge across batches."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np

from surefloor.certificate import Policy
from surefloor.certificate.decisions import Totals
from surefloor.checking.evidence import Evidence, Judged
from surefloor.data.arrays import Bools, Floats
from surefloor.data.batches import Batches, merge_dicts
from surefloor.data.labels import (
    MAX_CLASSES,
    MAX_GROUPS,
    Label,
    Labels,
    as_labels,
    require_few,
    spelling,
)

# Floors above 0 fall in the ranges that start here.
RANGES = np.array([0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999])
# For each set of rows: (range of floor, not accepted or accepted, rows or hits or sum of floors).
_SHAPE = (len(RANGES), 2, 3)

ALL, GROUP, PREDICTION, SLICE = "all", "group", "prediction", "slice"


@dataclass(frozen=True)
class Outcomes:
    totals: Totals
    labelled: bool
    # These stay empty without labels.
    cells: dict[tuple[str, str], Floats]  # by kind of set and its name
    class_rows: Counter[str]  # by true class
    wrongly_accepted: Counter[str]
    predicted: frozenset[Label]
    digest: int

    @classmethod
    def of(cls, policy: Policy, rows: Judged) -> "Outcomes":
        fit, totals = policy.fit, Totals.of(policy.fit, rows.decided)
        if (right := rows.right) is None:
            return cls(totals, False, {}, Counter(), Counter(), frozenset(), 0)
        assessed, accepted = rows.decided.assessment, rows.decided.accepted
        predictions = assessed.predictions
        sets = {
            ALL: as_labels(ALL, ALL, len(right)),
            GROUP: assessed.by,
            PREDICTION: predictions if fit.by_prediction else None,
            SLICE: rows.slices,
        }
        cells = {
            (kind, name): table
            for kind, column in sets.items()
            if column is not None
            for name, table in _cells(column, assessed.floor, accepted, right).items()
        }
        return cls(
            totals,
            True,
            cells,
            _spelled_counts(rows.truth),
            _spelled_counts(None if rows.truth is None else rows.truth[accepted & ~right]),
            frozenset(predictions.values if predictions else ()),
            fit.fingerprint(assessed, rows.truth, right),
        )

    @classmethod
    def over(cls, policy: Policy, evidence: Batches[Evidence]) -> "Outcomes":
        return Judged.all(policy, evidence).fold(partial(cls.of, policy))

    def merge(self, other: "Outcomes") -> "Outcomes":
        cells = merge_dicts(self.cells, other.cells, np.add)
        require_few(len(cells), MAX_CLASSES + 2 * MAX_GROUPS, "groups and slices")
        return Outcomes(
            self.totals.merge(other.totals),
            self.labelled or other.labelled,
            cells,
            self.class_rows + other.class_rows,
            self.wrongly_accepted + other.wrongly_accepted,
            self.predicted | other.predicted,
            (self.digest + other.digest) % 2**64,
        )

    @property
    def accepted_accuracy(self) -> float | None:
        """The observed share of accepted rows that are right, where there are labels."""
        rows, hits, _ = self.cells.get((ALL, ALL), np.zeros(_SHAPE))[:, 1].sum(axis=0)
        return float(hits / rows) if rows else None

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
