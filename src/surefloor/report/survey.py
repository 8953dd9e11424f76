"""All that a report takes from new rows, as counts that merge across batches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from surefloor.certificate import Policy, Reason, Targets
from surefloor.certificate.views import MapView, SensitivityView
from surefloor.checks.evidence import Evidence, Judged
from surefloor.checks.outcomes import Outcomes
from surefloor.checks.sets import RANGES
from surefloor.data.arrays import Bools, Floats, finite_rows
from surefloor.data.batches import Batches
from surefloor.data.hashing import hash_rows
from surefloor.errors import InputError
from surefloor.scores.view import StepView

FACTORS = (0.25, 0.5, 1.0, 2.0, 4.0)  # of a stated constant
_MOST_SPOTS = 400
_MOST_PANELS = 6
_LEVELS = np.concatenate(
    [[5e-324], np.arange(1, 201) / 200, 1 - np.geomspace(1e-7, 0.5, 300), RANGES[1:]]
)
_NOTHING = np.zeros(0)


def levels(targets: Targets) -> Floats:
    """The floors at which rows are counted; the first stands for "above 0"."""
    return np.union1d(_LEVELS, targets.levels)


def largest_groups(view: StepView) -> list[int]:
    """The groups that get a plot of their own."""
    return np.argsort(-view.curves.rows, kind="stable")[:_MOST_PANELS].tolist()


@dataclass(frozen=True)
class Survey:
    """Counts over the new rows. Those that need a view which the certificate lacks are empty.

    Where the rows were sampled by label, each counts for as many as it stands for.
    """

    outcomes: Outcomes
    panels: Sequence[int]  # the groups that are counted apart in `by_score`
    weighted: bool
    weight: float  # of all rows
    reaching: Floats  # how many rows each of the `levels` would accept, as a target
    by_group: Floats  # (group, decision, right)
    # (panel or any other group, slice of the fit's profile, decision, hit). A decision is 0 for
    # review, else 1 + the accepting side. A hit is a right prediction, or a risk's positive label.
    by_score: Floats
    by_constant: Floats  # (factor, accepted or floor >= 1/2)
    spots: Floats  # a few of the rows, for a map
    stages: tuple["Survey", ...]  # for a cascade, of the rows that each model decided

    @classmethod
    def of(cls, policy: Policy, panels: Sequence[int], rows: Judged) -> "Survey":
        assessed = rows.decided.assessment
        reasons = rows.decided.reasons
        weights = _weights(rows)
        counted_at = levels(policy.targets)
        reached = np.searchsorted(counted_at, assessed.floor, "right")
        at_level = np.bincount(
            reached, weights * (reasons <= Reason.LOW_FLOOR), len(counted_at) + 1
        )
        steps = policy.view(StepView)
        sensitivity = policy.view(SensitivityView)
        points = np.zeros((0, 1))
        if policy.view(MapView) and assessed.values is not None:
            points = assessed.values.values[finite_rows(assessed.values.values)]
        by_group = by_score = by_constant = _NOTHING
        if steps:
            by_group, by_score = _on_one_score(steps, panels, rows)
        if sensitivity:
            by_constant = _by_constant(sensitivity, policy.targets, rows)
        return cls(
            outcomes=Outcomes.of(policy, rows),
            panels=panels,
            weighted=rows.weights is not None,
            weight=float(weights.sum()),
            reaching=np.cumsum(at_level[:0:-1], dtype=float)[::-1],
            by_group=by_group,
            by_score=by_score,
            by_constant=by_constant,
            spots=_few(points),
            stages=tuple(
                cls.of(stage.policy, largest_groups(stage.view), its_rows)
                for stage, its_rows in rows.by_stage(policy.fit)
            ),
        )

    def merge(self, other: "Survey") -> "Survey":
        return Survey(
            outcomes=self.outcomes.merge(other.outcomes),
            panels=self.panels,
            weighted=self.weighted or other.weighted,
            weight=self.weight + other.weight,
            reaching=self.reaching + other.reaching,
            by_group=self.by_group + other.by_group,
            by_score=self.by_score + other.by_score,
            by_constant=self.by_constant + other.by_constant,
            spots=_few(np.concatenate([self.spots, other.spots])),
            stages=tuple(map(Survey.merge, self.stages, other.stages)),
        )

    @property
    def rows(self) -> int:
        return self.outcomes.totals.rows

    @property
    def labelled(self) -> bool:
        return self.outcomes.labelled


def survey_of(
    policy: Policy, evidence: Batches[Evidence] | None, panels: Sequence[int] = ()
) -> Survey | None:
    if evidence is None:
        return None
    view = policy.view(StepView)
    if view and not panels:
        panels = largest_groups(view)
    rows = Judged.all(policy, evidence)
    survey = rows.fold(partial(Survey.of, policy, panels))
    if not survey.rows:
        raise InputError("new (the TABLE) has no rows; give some, or leave it out")
    return replace(survey, outcomes=survey.outcomes.completed(policy, rows))


def _weights(rows: Judged) -> Floats:
    return np.ones(len(rows.decided.reasons)) if rows.weights is None else rows.weights


def _tally(shape: tuple[int, ...], columns: list[Any], kept: Bools, weights: Floats) -> Floats:
    places = np.ravel_multi_index([column[kept].astype(np.int64) for column in columns], shape)
    return np.bincount(places, weights[kept], math.prod(shape)).astype(float).reshape(shape)


def _on_one_score(view: StepView, panels: Sequence[int], rows: Judged) -> tuple[Floats, Floats]:
    assessed = rows.decided.assessment
    accepted = rows.decided.accepted
    groups = view.curves.groups
    assert assessed.score is not None and assessed.group is not None
    right = np.zeros(len(accepted), bool) if rows.right is None else rows.right
    weights = _weights(rows)
    known = assessed.group >= 0

    decision = accepted.astype(np.int64)
    hit = right
    positive = view.sides[0].label
    if positive is not None and assessed.target_classes is not None:
        negative = assessed.target_classes.codes != assessed.target_classes.values.index(positive)
        decision = decision * (1 + negative)
        hit = right != negative
    by_group = _tally((len(groups), 3, 2), [assessed.group, decision, right], known, weights)
    panel = np.full(len(groups), len(panels))
    panel[list(panels)] = np.arange(len(panels))
    edges = view.curves.profile.edges
    columns = [panel[assessed.group], np.searchsorted(edges[:-1], assessed.score), decision, hit]
    shape = len(panels) + 1, len(edges), 3, 2
    return by_group, _tally(shape, columns, assessed.reasons == 0, weights)


def _by_constant(view: SensitivityView, targets: Targets, rows: Judged) -> Floats:
    assessed = rows.decided.assessment
    classes = rows.decided.assessment.target_classes
    assert assessed.values is not None and classes is not None
    needed = np.array([level or np.inf for level in targets.for_labels(classes.values)])
    counts = np.zeros((len(FACTORS), 2))
    usable = np.flatnonzero(assessed.reasons == 0)
    for place, factor in enumerate(FACTORS if len(usable) else ()):
        table = view.floors_if(factor, assessed.values.values[usable])
        chosen = classes.codes[usable] if rows.given_predictions else table.argmax(axis=1)
        floor = table[np.arange(len(table)), chosen]
        counts[place] = np.array([floor >= needed[chosen], floor >= 0.5]) @ _weights(rows)[usable]
    return counts


def _few(points: Floats) -> Floats:
    """The distinct points with the smallest hashes: a sample that batching cannot change."""
    return points[np.unique(hash_rows(points), return_index=True)[1][:_MOST_SPOTS]]
