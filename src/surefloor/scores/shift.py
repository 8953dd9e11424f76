"""Noticing that far more new rows are accepted than at the fit. Proof: docs/proofs/shift.md.

Floors hold for any mix of easy and hard rows, but only while a score means what it meant. Another
model's scores look like easier rows, and without labels nothing tells the two apart.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from surefloor.certificate import Policy, Reason
from surefloor.certificate.decisions import Decisions
from surefloor.data.arrays import Floats, Ints
from surefloor.data.batches import take
from surefloor.data.labels import Label
from surefloor.scores.models.fitted import seen_by, stages_of
from surefloor.scores.view import Side, StepView

# In share of the rows. One ImageNet model's scores, given to another's certificate, raise the
# share by this much where the weakest accepted rows are nine points short of the target.
ALLOWED_RISE = 0.1
FALSE_ALARM = 1e-4

# The fit counted no such rows, so they must not dilute the share.
_UNLIKE_THE_FIT = (Reason.BAD_VALUE, Reason.UNSEEN_GROUP, Reason.OUT_OF_RANGE, Reason.OUTLIER)


@dataclass(frozen=True)
class Rise:
    label: Label | None  # whose cut-off it is; None for any
    share: float  # of the new rows
    expected: float  # what the fit's own rows would give, in the same mix of groups
    model: str = ""  # in a cascade


@dataclass(frozen=True)
class ShiftCheck:
    """The lowest accepted score of each side and group, and the fit's rows that reach it.

    Rows count even if they score so high that the guard sends them to review. Higher scores would
    otherwise pass unnoticed through a band of accepted ones.
    """

    sides: tuple[Side, ...]
    cutoffs: Floats  # (sides, groups); infinite where nothing is accepted
    reaching: Ints  # (sides, groups)
    rows: Ints  # of each group

    @classmethod
    def of(cls, policy: Policy) -> "ShiftCheck | None":
        """None for a fit that has no steps on a score."""
        view = policy.view(StepView)
        if view is None:
            return None
        cutoffs = np.full((len(view.sides), len(view.curves.groups)), np.inf)
        reaching = np.zeros(cutoffs.shape, np.int64)
        for place, group in np.ndindex(cutoffs.shape):
            side = view.sides[place]
            first = side.first_accepted(group)
            if first is not None:
                cutoffs[place, group] = side.steps.edge[first]
                reaching[place, group] = side.steps.reached[first]
        return cls(view.sides, cutoffs, reaching, view.curves.rows)

    def count(self, decided: Decisions) -> "Reach":
        score = decided.assessment.score
        group = decided.assessment.group
        assert score is not None and group is not None, "a fit with steps places each row on them"
        comparable = np.ones(len(Reason), dtype=bool)
        comparable[list(_UNLIKE_THE_FIT)] = False
        # An additive model also has floors for groups with no labelled row, and so no share.
        counted = comparable[decided.reasons] & (group >= 0) & (self.rows > 0)[group]
        free = counted & (decided.reasons != Reason.WEAK_SEGMENT)
        reaching = [
            np.count_nonzero(free & (side.direction * score >= cutoffs[group]))
            for side, cutoffs in zip(self.sides, self.cutoffs, strict=True)
        ]
        return Reach(np.bincount(group[counted], minlength=len(self.rows)), np.array(reaching))

    def rise(self, new: "Reach") -> Rise | None:
        """A share that is higher than the fit's by more than is allowed and chance explains."""
        total = int(new.rows.sum())
        if not total:
            return None

        # A batch from one easy group is no shift, so the fit's groups are weighted as these are.
        groups = np.flatnonzero(new.rows)
        weights = new.rows[groups] / total
        expected = (self.reaching[:, groups] / self.rows[groups]) @ weights
        shares = new.reaching / total
        rises = [Rise(None, float(shares.sum()), float(expected.sum()))]
        if len(self.sides) > 1:  # a risk score may gain at one end what it loses at the other
            labels = [side.label for side in self.sides]
            rises += map(Rise, labels, shares.tolist(), expected.tolist())

        # Hoeffding's inequality, over the new rows and the fit's together.
        squared_weights = 1 / total + float(np.sum(weights**2 / self.rows[groups]))
        chance = math.sqrt(math.log(len(rises) / FALSE_ALARM) * squared_weights / 2)
        risen = (rise for rise in rises if rise.share > rise.expected + ALLOWED_RISE + chance)
        return next(risen, None)


@dataclass(frozen=True)
class Reach:
    """New rows, as counts that merge across batches."""

    rows: Ints  # of each group
    reaching: Ints  # each side's cut-offs

    def merge(self, other: "Reach") -> "Reach":
        return Reach(self.rows + other.rows, self.reaching + other.reaching)


@dataclass(frozen=True)
class ShiftChecks:
    """The check of a certificate, or one for each stage of a cascade, on the rows that reach it."""

    checks: tuple[ShiftCheck, ...]
    models: tuple[str, ...]  # empty unless it is a cascade

    @classmethod
    def of(cls, policy: Policy) -> "ShiftChecks":
        stages = stages_of(policy.fit)
        checks = map(ShiftCheck.of, [stage.policy for stage in stages] or [policy])
        return cls(tuple(filter(None, checks)), tuple(stage.name for stage in stages))

    def count(self, decided: Decisions) -> tuple[Reach, ...]:
        model = decided.assessment.model
        if model is None:
            return tuple(check.count(decided) for check in self.checks)
        waiting = decided.reasons == Reason.NEXT_MODEL  # such a row has no score at its own stage
        return tuple(
            check.count(take(seen_by(decided, place), model.codes >= place + waiting))
            for place, check in enumerate(self.checks)
        )

    def rise(self, new: tuple[Reach, ...]) -> Rise | None:
        for place, check in enumerate(self.checks):
            rise = check.rise(new[place])
            if rise:
                return replace(rise, model=self.models[place]) if self.models else rise
        return None
