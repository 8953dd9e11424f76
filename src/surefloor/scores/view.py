"""Floors as steps along one score, described without the kind that made them."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np

from surefloor.certificate import Reason
from surefloor.certificate.assessment import Reasons
from surefloor.certificate.cutoffs import Cutoff, Cutoffs, Span, span_text
from surefloor.certificate.profile import Profile
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.labels import Index, Label
from surefloor.scores.evidence.curves import Curves, Lowered, lowered_at
from surefloor.scores.evidence.steps import Steps
from surefloor.scores.groups.groups import Groups
from surefloor.scores.intake.extractor import ScoredRows, ScoreExtractor
from surefloor.scores.segments.conditions import Aside
from surefloor.scores.segments.context import with_prediction
from surefloor.scores.segments.reading import Reading

REWEIGHTED = ", reweighted for the rates at which they were kept"


@dataclass(frozen=True)
class Side:
    """One direction of a score in which rows are accepted. A risk score has two."""

    label: Label | None  # None for "the prediction is right"
    direction: int  # 1 if its steps are on the stored score, -1 if on its negation
    steps: Steps
    opposite: Steps  # the floors of the other outcome, which leave this one's ceiling
    targets: list[float | None]  # of each group
    aside: tuple[Aside, ...] = ()  # weak segments, whose rows get floor 0 on this side
    windows: Steps | None = None  # steps with the rows and hits of their own group, if any have
    lowered: tuple[Lowered, ...] = ()  # by the guard

    def lowered_at(self, score: Floats, group: Ints) -> Reasons:
        return lowered_at(self.lowered, score, group)

    def floor(self, score: Floats, group: int) -> Floats:
        return self.steps.at(self.direction * score, np.full(len(score), group))

    def ceiling(self, score: Floats, group: int) -> Floats:
        return 1 - self.opposite.at(-self.direction * score, np.full(len(score), group))

    def can_miss(self, label: Label, groups: Groups, group: int) -> bool:
        """Whether it may accept a group's rows as something other than this label."""
        accepted_as = groups.key(group)[1] if self.label is None else self.label
        return accepted_as is None or Index([accepted_as]).find(label) < 0

    def first_accepted(self, group: int) -> int | None:
        """The group's lowest step that reaches its target."""
        target = self.targets[group]
        return None if target is None else self.steps.first_reaching(group, target)

    def accepted_span(self, group: int) -> tuple[float, float] | None:
        """The least and the greatest accepted value of `direction` × the stored score."""
        if (first := self.first_accepted(group)) is None:
            return None
        rest = slice(first, self.steps.of_group(group).stop)
        beyond = self.steps.edge[rest][self.steps.floor[rest] < (self.targets[group] or 0)]
        last = np.nextafter(beyond[0], -np.inf) if len(beyond) else np.inf
        return float(self.steps.edge[first]), float(last)

    def accepted_rows(self, group: int) -> int:
        """How many of a group's labelled rows are accepted; a few more where scores were pooled."""
        return int(self.steps.reaching(group, np.array([self.targets[group] or np.inf]))[0])


@dataclass(frozen=True)
class RankingView:
    """How several scores become the stored score.

    The first is multiplied by the reader's sign. Each is then mapped by `np.interp` from `knots` to
    `normal`, and the stored score is the weighted sum.
    """

    knots: Floats  # (scores, knots)
    normal: Floats
    weights: Floats


@dataclass(frozen=True)
class StepView:
    curves: Curves
    sides: tuple[Side, ...]
    reader: (
        ScoreExtractor | None
    )  # how a row becomes its stored score; None if that takes more than it
    score_name: str = "score"
    sign: int = 1  # turns a stored score into the user's
    about_score: str = ""  # a sentence for a score that is not the model's own
    whose: str = "the fit’s rows"  # what the curves' `rows`, `reached` and profile count
    about_rows: str = ""  # how they are counted, if not plainly
    labels: Ints | None = None  # how many labelled rows each group has, if that is known
    observed: Profile | None = None  # labelled rows like those that the floors are for, if any
    more_labels: str = "drawn like its others"  # how a group would get them
    about_groups: str = "Each group has floors of its own; one that the fit never saw gets 0."
    about_target: str = (
        "The fit favoured its own target, so a fit made for another would usually accept more "
        "there than is shown."
    )
    chance: str = "Chance of being right"  # what a chart's floors bound
    stretch: float = 0.0  # how far a chart spaces scores by value, besides by their rows
    commonest: Label | None = None  # what a risk score predicts where neither label has a floor
    ranking: RankingView | None = None  # where the reader has several scores; else the first counts
    # Of each of several scores that counts, after the reader's sign. A row is out of range if any
    # is outside its limits, and bad if any at all is not finite.
    limits: tuple[tuple[float, float], ...] = ()
    # How to read each column that a weak segment names.
    context: dict[str, Reading] = field(default_factory=dict)
    # Where predicted classes are pooled, a weak or unknown prediction gets floor 0.
    weak_classes: tuple[Label, ...] = ()
    known_classes: tuple[Label, ...] | None = None  # None: any prediction will do

    def in_words(self, side: Side, zone: Lowered) -> str:
        """What the guard lowered, and why."""
        where = self.curves.groups.where(zone.group)
        where += "" if side.label is None else f" for {side.label!r}"
        seen = f"{zone.hits / zone.rows:.1%} right"
        if zone.reason is Reason.MISS_LIMIT:
            why = f"Accepting more{where} could break the limit on misses"
        elif zone.reason is Reason.WEAK_UNITS:
            why = f"With every row of each unit, the {zone.rows:,} accepted rows{where} were {seen}"
            why += ", since units with many rows are harder"
        else:
            why = f"The {zone.rows:,} best-scored labelled rows{where} were only {seen}"
        if zone.start == np.inf:
            return f"{why}, so their floors were lowered."
        ends = (zone.start, zone.end)
        low, high = sorted(self.sign * side.direction * end + 0.0 for end in ends)
        return f"{why}, so a {self.score_name} of {span_text((low, high))} goes to review."

    def accepts(self, side: Side, rows: ScoredRows) -> tuple[Bools, Floats]:
        """Which labelled rows this side accepts, and each row's target."""
        group = self.curves.groups.find(len(rows.score), rows.by, rows.predictions)
        target = np.array([level or np.inf for level in (*side.targets, None)])[group]
        accepted = side.steps.at(side.direction * rows.score, group) >= target
        if self.weak_classes and rows.predictions is not None:
            accepted &= rows.predictions.among(self.weak_classes) < 0
        return accepted & self.outside_segments(side, rows, group), target

    def outside_segments(self, side: Side, rows: ScoredRows, group: Ints) -> Bools:
        outside = np.ones(len(group), bool)
        given = with_prediction(rows.context, rows.predictions) if side.aside else ()
        context = tuple(
            self.context[column.name].read(column)[0]
            for column in given
            if column.name in self.context
        )
        for aside in side.aside:
            outside &= ~aside.mask(context, group)
        return outside

    def accepted_scores(self, side: Side, group: int) -> Span | None:
        """On the user's scale."""
        if (span := side.accepted_span(group)) is None:
            return None
        low, high = sorted(self.sign * side.direction * end + 0.0 for end in span)
        return low, high

    def cutoffs(self, score: str) -> Cutoffs:
        each = []
        total = max(int(self.curves.rows.sum()), 1)
        for group, (at, side) in product(range(len(self.curves.groups)), enumerate(self.sides)):
            if target := side.targets[group]:
                by, predicted = self.curves.groups.key(group)
                label = predicted if side.label is None else side.label
                span = self.accepted_scores(side, group)
                share = side.accepted_rows(group) / total
                each.append(Cutoff((group, at), by, label, target, span, share))
        each.sort(key=lambda cutoff: (not cutoff.span, -cutoff.share))
        return Cutoffs(score, self.whose + self.about_rows, each)

    def accepted_rows(self, group: int) -> int:
        # The two sides of a risk score start from opposite ends, so they overlap only when full.
        return min(sum(s.accepted_rows(group) for s in self.sides), int(self.curves.rows[group]))

    def reaching(self, levels: Floats) -> Ints:
        """Like `accepted_rows`, over all groups, with each of the levels as the target."""
        each = (
            np.minimum(sum(side.steps.reaching(group, levels) for side in self.sides), rows)
            for group, rows in enumerate(self.curves.rows)
        )
        return sum(each, np.zeros(len(levels), np.int64))
