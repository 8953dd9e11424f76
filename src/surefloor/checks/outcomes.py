"""What a certificate does on some rows, as counts that merge across batches."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from surefloor.certificate import Policy
from surefloor.certificate.decisions import Totals
from surefloor.checks.differences import Difference, GroupCounts, between_slices, group_counts
from surefloor.checks.evidence import Evidence, Judged
from surefloor.checks.segments import Segments
from surefloor.checks.sets import Sets
from surefloor.data.arrays import Floats
from surefloor.data.batches import Batches
from surefloor.data.labels import (
    Label,
    Labels,
    spelling,
)
from surefloor.errors import row_number


@dataclass(frozen=True)
class Outcomes:
    totals: Totals
    labelled: bool
    per_unit: bool
    by_group: GroupCounts
    differences: tuple[Difference, ...]  # between slices, which come in one batch
    decided: Counter[tuple[str | None, bool]]  # accepted weight, by prediction and whether right
    # These stay empty without labels.
    sets: Sets | None = None
    # Of all rows, of the accepted ones and of the right ones among those.
    weights: Floats = field(default_factory=lambda: np.zeros(3))
    class_rows: Counter[str] = field(default_factory=Counter)  # by true class
    wrongly_accepted: Counter[str] = field(default_factory=Counter)
    predicted: frozenset[Label] = frozenset()
    digest: int = 0
    segments: Segments | None = None

    @classmethod
    def of(cls, policy: Policy, rows: Judged, checks: bool = True) -> "Outcomes":
        """Without `checks`, it leaves out what only an audit needs."""
        per_unit = rows.units is not None
        totals = Totals.of(policy.fit, rows.decided, _in_a_unit if per_unit else row_number, checks)
        by_group = group_counts(rows) if checks else GroupCounts()
        searched = rows.slices and rows.searched
        differences = between_slices(rows) if searched and totals.rows else ()
        shares = by_group, differences, _decided(rows)
        if (right := rows.right) is None:
            return cls(totals, False, per_unit, *shares)
        accepted, predictions = rows.decided.accepted, rows.decided.assessment.predictions
        weights = [len(right), totals.accepted, np.count_nonzero(accepted & right)]
        if rows.weights is not None:
            weights = [
                rows.weights.sum(),
                rows.weights @ accepted,
                rows.weights @ (accepted & right),
            ]
        return cls(
            totals,
            True,
            per_unit,
            *shares,
            Sets.of(policy, rows, right) if checks else None,
            np.array(weights, dtype=np.float64),
            _spelled_counts(rows.truth),
            _spelled_counts(None if rows.truth is None else rows.truth[accepted & ~right]),
            frozenset(predictions.values if predictions else ()),
            rows.fingerprint(policy.fit) if checks else 0,
            Segments.of(policy, rows.independent()) if searched else None,
        )

    @classmethod
    def over(cls, policy: Policy, evidence: Batches[Evidence], checks: bool = True) -> "Outcomes":
        return Judged.all(policy, evidence).fold(partial(cls.of, policy, checks=checks))

    def merge(self, other: "Outcomes") -> "Outcomes":
        return Outcomes(
            self.totals.merge(other.totals),
            self.labelled or other.labelled,
            self.per_unit,
            self.by_group + other.by_group,
            (),
            self.decided + other.decided,
            self.sets.merge(other.sets) if self.sets and other.sets else self.sets or other.sets,
            self.weights + other.weights,
            self.class_rows + other.class_rows,
            self.wrongly_accepted + other.wrongly_accepted,
            self.predicted | other.predicted,
            (self.digest + other.digest) % 2**64,
        )

    @property
    def accepted_share(self) -> float:
        """As observed, allowing for the rates at which labels were kept."""
        every, accepted, _ = self.weights
        return float(accepted / every) if every else self.totals.accepted_share

    @property
    def accepted_accuracy(self) -> float | None:
        """The share of accepted rows that are right, likewise; None without labels."""
        _, accepted, right = self.weights
        return float(right / accepted) if accepted else None

    def by_prediction(self) -> dict[str | None, tuple[float, float]]:
        """Each predicted class's accepted rows, most first: their share of all, and their right."""
        every, own = self.weights[0] or self.totals.rows, self.decided
        sums = {name: own[name, False] + own[name, True] for name, _ in own}
        names = sorted(sums, key=lambda name: (-sums[name], str(name)))
        return {name: (sums[name] / every, own[name, True] / sums[name]) for name in names}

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


def _decided(rows: Judged) -> Counter[tuple[str | None, bool]]:
    taken, predicted = rows.decided.accepted, rows.decided.assessment.predictions
    names = [None, *map(spelling, predicted.values if predicted else ())]
    codes = 2 * (predicted.codes[taken] + 1) if predicted else np.zeros(taken.sum(), np.int64)
    codes += 0 if rows.right is None else rows.right[taken]
    sums = np.bincount(codes, None if rows.weights is None else rows.weights[taken]).tolist()
    decided = Counter[tuple[str | None, bool]]()
    for code in np.flatnonzero(sums).tolist():
        decided[names[code // 2], bool(code % 2)] += sums[code]
    return decided


def _spelled_counts(labels: Labels | None) -> Counter[str]:
    counts = {} if labels is None else labels.counts()
    return Counter({spelling(label): count for label, count in counts.items()})


def _in_a_unit(_: int) -> str:
    return "among the rows kept for their units"
