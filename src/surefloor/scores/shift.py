"""Noticing that far more new rows are accepted than at the fit. Proof: docs/proofs/shift.md.

Floors hold for any mix of easy and hard rows, but only while a score means what it meant. Another
model's scores look like easier rows, and without labels nothing tells the two apart.
"""

import math
from dataclasses import dataclass

import numpy as np

from surefloor.certificate import Policy, Reason
from surefloor.certificate.decisions import Decisions
from surefloor.data.arrays import Ints
from surefloor.data.labels import Label
from surefloor.scores.view import StepView

# In share of the rows. One ImageNet model's scores, given to another's certificate, raise the
# share by this much where the weakest accepted rows are nine points short of the target.
ALLOWED_RISE = 0.1
FALSE_ALARM = 1e-4

# The fit had no such rows, so they must not dilute the share.
_UNLIKE_THE_FIT = (Reason.BAD_VALUE, Reason.UNSEEN_GROUP, Reason.OUT_OF_RANGE)


@dataclass(frozen=True)
class Rise:
    label: Label | None  # that the rows are accepted as; None for any
    share: float  # of the new rows
    expected: float  # what the fit's own rows would give, in the same mix of groups


@dataclass(frozen=True)
class Acceptance:
    """New rows, as counts that merge across batches. Empty if the fit has no steps on a score."""

    rows: Ints  # of each group
    accepted: Ints  # on each side

    @classmethod
    def of(cls, policy: Policy, decided: Decisions) -> "Acceptance":
        view = policy.view(StepView)
        group = decided.assessment.group
        if view is None or group is None:
            return cls(np.zeros(0, np.int64), np.zeros(0, np.int64))

        comparable = np.ones(len(Reason), dtype=bool)
        comparable[list(_UNLIKE_THE_FIT)] = False
        # An additive model also has floors for groups with no labelled row, and so no share.
        counted = comparable[decided.reasons] & (group >= 0) & (view.curves.rows > 0)[group]
        rows = np.bincount(group[counted], minlength=len(view.curves.groups))

        accepted = counted & decided.accepted
        labels = decided.assessment.target_classes
        if len(view.sides) == 1 or labels is None:
            return cls(rows, np.array([np.count_nonzero(accepted)]))
        side = labels[accepted].among([side.label for side in view.sides if side.label is not None])
        return cls(rows, np.bincount(side, minlength=len(view.sides)))

    def merge(self, other: "Acceptance") -> "Acceptance":
        return Acceptance(self.rows + other.rows, self.accepted + other.accepted)

    def rise(self, policy: Policy) -> Rise | None:
        """A share that is higher than the fit's by more than is allowed and chance explains."""
        view = policy.view(StepView)
        total = int(self.rows.sum())
        if view is None or not total:
            return None

        # A batch from one easy group is no shift, so the fit's groups are weighted as these are.
        groups = np.flatnonzero(self.rows).tolist()
        weights = self.rows[groups] / total
        fitted_rows = view.curves.rows[groups]

        def expected(accepted_rows: list[int]) -> float:
            return float(weights @ (accepted_rows / fitted_rows))

        overall = expected([view.accepted_rows(group) for group in groups])
        shares = [Rise(None, int(self.accepted.sum()) / total, overall)]
        # A risk score may gain at one end what it loses at the other.
        if len(self.accepted) > 1:
            for side, accepted in zip(view.sides, self.accepted.tolist(), strict=True):
                on_side = expected([side.accepted_rows(group) for group in groups])
                shares.append(Rise(side.label, accepted / total, on_side))

        # Hoeffding's inequality, over the new rows and the fit's together.
        squared_weights = 1 / total + float(np.sum(weights**2 / fitted_rows))
        chance = math.sqrt(math.log(len(shares) / FALSE_ALARM) * squared_weights / 2)
        risen = (rise for rise in shares if rise.share > rise.expected + ALLOWED_RISE + chance)
        return next(risen, None)
