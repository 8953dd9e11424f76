"""What a report is about: a certificate and its targets, before any new row is seen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefloor.certificate import Certificate
from surefloor.certificate.decisions import Targets
from surefloor.checking.outcomes import RANGES, curves_of
from surefloor.curves.curves import Curves
from surefloor.curves.steps import Steps
from surefloor.data.arrays import Floats, Ints
from surefloor.data.labels import Label
from surefloor.methods.risk.fit import RiskCertificate
from surefloor.methods.scores.fit import ScoreCertificate, group_targets

_MOST_PANELS = 6
_LEVELS = np.concatenate(
    [[5e-324], np.arange(1, 201) / 200, 1 - np.geomspace(1e-7, 0.5, 300), RANGES[1:]]
)


@dataclass(frozen=True)
class Side:
    """One direction of a score in which rows are accepted. A risk score has two."""

    label: Label | None  # None for "the prediction is right"
    direction: int  # 1 if its floors rise with the stored score, else -1
    steps: Steps
    opposite: Steps  # the floors of the other outcome, which leave this one's ceiling
    targets: list[float | None]  # of each group

    def floor(self, score: Floats, group: int) -> Floats:
        return self.steps.at(self.direction * score, np.full(len(score), group))

    def ceiling(self, score: Floats, group: int) -> Floats:
        return 1 - self.opposite.at(-self.direction * score, np.full(len(score), group))

    def highest_floor(self, group: int) -> float:
        return float(self.steps.floor[self.steps.of_group(group)].max(initial=0))

    def first_accepted(self, group: int) -> int | None:
        """The group's lowest step that reaches its target."""
        target = self.targets[group]
        return None if target is None else self.steps.first_reaching(group, target)


@dataclass(frozen=True)
class Subject:
    certificate: Certificate
    targets: Targets
    chosen_group: int | None = None

    @property
    def curves(self) -> Curves | None:
        return curves_of(self.certificate)

    @property
    def is_risk(self) -> bool:
        return isinstance(self.certificate, RiskCertificate)

    @property
    def sign(self) -> int:
        """Turns a stored score into the user's."""
        return self.certificate._sign if isinstance(self.certificate, ScoreCertificate) else 1

    @property
    def is_ranked(self) -> bool:
        """Whether a learned ranking stands in for the model's score."""
        signals = getattr(self.certificate, "_signals", None)
        return signals is not None and signals.ranking is not None

    @property
    def score_name(self) -> str:
        return "risk score" if self.is_risk else "ranking score" if self.is_ranked else "score"

    @cached_property
    def target_levels(self) -> list[float]:
        levels = {self.targets.common, *(level for _, level in self.targets.by_class)}
        return sorted(level for level in levels if level is not None)

    @cached_property
    def levels(self) -> Floats:
        """The floors at which rows are counted; the first stands for "above 0"."""
        return np.union1d(_LEVELS, self.target_levels)

    @cached_property
    def panels(self) -> Ints:
        """The groups that get a plot of their own: the chosen one, or the largest few."""
        if self.chosen_group is not None:
            return np.array([self.chosen_group])
        if self.curves is None:
            return np.empty(0, np.int64)
        return np.argsort(-self.curves.rows, kind="stable")[:_MOST_PANELS]

    @cached_property
    def sides(self) -> tuple[Side, ...]:
        if (curves := self.curves) is None:
            return ()
        if not isinstance(self.certificate, RiskCertificate):
            targets = group_targets(self.targets, curves.groups)
            return (Side(None, 1, curves.up, curves.down, targets),)
        sides = self.certificate._sides
        levels = self.targets.for_labels(sides.classes)
        return tuple(
            Side(sides.classes[place], direction, own, other, [levels[place]] * len(curves.groups))
            for place, direction, own, other in (
                (sides.positive, 1, curves.up, curves.down),
                (sides.negative, -1, curves.down, curves.up),
            )
            if place >= 0
        )

    def fitted_accepted(self, group: int) -> int:
        """How many of a group's labelled rows are accepted; a few more where scores were pooled."""
        assert self.curves is not None
        firsts = ((side, side.first_accepted(group)) for side in self.sides)
        reached = sum(int(side.steps.reached[step]) for side, step in firsts if step is not None)
        # The two sides of a risk score start from opposite ends, so they overlap only when full.
        return min(reached, int(self.curves.rows[group]))

    def fitted_reaching(self) -> Ints:
        """Like `fitted_accepted`, over all groups, with each of `levels` as the target."""
        assert self.curves is not None
        total = np.zeros(len(self.levels), np.int64)
        for group, rows in enumerate(self.curves.rows):
            reached = np.zeros_like(total)
            for steps in (side.steps for side in self.sides):
                own = steps.of_group(group)
                first = np.searchsorted(steps.floor[own], self.levels)
                reached += np.append(steps.reached[own], 0)[first]
            total += np.minimum(reached, rows)
        return total
