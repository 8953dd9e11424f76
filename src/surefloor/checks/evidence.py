"""New rows and their outcomes, as the audit, the monitor and the report take them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from surefloor.certificate import Assessment, Fit, Policy, Query
from surefloor.certificate.decisions import Decisions
from surefloor.certificate.options import Option, require_combinable
from surefloor.certificate.sampling import Sampling, tilt_down
from surefloor.checks.misses import ClassRows, MissCounts
from surefloor.checks.slices import as_slices
from surefloor.data.arrays import Bools, Floats
from surefloor.data.batches import Batches, gather, in_memory, take
from surefloor.data.hashing import Hashes, hash_rows
from surefloor.data.identities import id_hashes
from surefloor.data.labels import Label, Labels, as_labels
from surefloor.data.units import one_group_each, one_per_unit
from surefloor.errors import InputError
from surefloor.scores.intake.extractor import as_correct
from surefloor.scores.intake.fields import is_missed
from surefloor.scores.models.fitted import CascadeFit, Stage, answered_by, seen_by, stages_of
from surefloor.scores.segments.context import Context
from surefloor.scores.view import StepView
from surefloor.scores.whole import NEEDS_UNITS, Runs


@dataclass(frozen=True)
class Evidence:
    """One batch of new rows, and whatever is known of their outcomes."""

    query: Query
    truth: Any = None
    correct: Any = None
    slices: Any = None
    unit: Any = None
    ids: Any = None


@dataclass(frozen=True)
class Judged:
    """One batch, decided once. None stands for what is not known."""

    decided: Decisions
    slices: Context
    truth: Labels | None
    right: Bools | None
    given_predictions: bool
    expected: Floats  # the least chance of being right that its floor implies, as it was sampled
    weights: Floats | None  # how many rows it stands for, if they were sampled by label
    units: Hashes | None
    ids: Hashes | None
    digest: int | None = None  # of all the rows, where only one of each unit is left
    pooled: Bools | None = None  # where a unit keeps a row in each group: at most one of those
    spread: int = 1  # the most groups that one unit has
    misses: MissCounts | None = None  # of all the rows, where only one of each unit is left

    @classmethod
    def of(cls, policy: Policy, batch: Evidence) -> "Judged":
        decided = policy.decide(replace(batch.query, in_units=False))  # `together` joins them
        count = len(decided.reasons)
        predictions = decided.assessment.predictions

        truth = None if batch.truth is None else as_labels(batch.truth, "y", count)
        right = None
        if batch.correct is not None and isinstance(policy.fit, CascadeFit):
            right = policy.fit.verdicts(decided.assessment, batch.correct)
        elif batch.correct is not None:
            right = as_correct(batch.correct, count)
        if truth is not None and predictions is not None:
            right = truth.same_as(predictions)

        units = None if batch.unit is None else id_hashes(batch.unit, "unit", count)
        expected, weights = _as_sampled(policy, decided.assessment, truth, right, units is not None)
        return cls(
            decided=decided,
            slices=as_slices(batch.slices, count),
            truth=truth,
            right=right,
            given_predictions=batch.query.predictions is not None,
            expected=expected,
            weights=weights,
            units=units,
            ids=None if batch.ids is None else id_hashes(batch.ids, "ids", count),
        )

    @classmethod
    def all(cls, policy: Policy, evidence: Batches[Evidence]) -> "Batches[Judged]":
        """Every row, or those drawn for their units."""
        return cls.together(policy, evidence).map(partial(cls.per_unit, fit=policy.fit))

    @classmethod
    def together(cls, policy: Policy, evidence: Batches[Evidence]) -> "Batches[Judged]":
        """Every row; in one batch if there are units, since any batch may hold a unit's rows."""
        rows = evidence.map(partial(cls.of, policy))
        has_units = evidence.first(_has_units)
        if not policy.fit.header.whole:
            return in_memory(gather(rows)) if has_units else rows
        if not has_units:
            raise InputError(NEEDS_UNITS)
        if policy.sampled:
            require_combinable({Option.WHOLE, Option.SAMPLED})
        return in_memory(gather(rows).as_whole_units(policy))

    def as_whole_units(self, policy: Policy) -> "Judged":
        """One row for each unit that has a score. Proof: docs/proofs/whole.md."""
        score = self.decided.assessment.score
        assert score is not None and self.units is not None
        # A missed field counts against its unit, but was not there when the unit was decided.
        missed = np.zeros(len(score), bool) if self.right is None else is_missed(score, self.right)
        rows = take(self, ~missed)

        ties = (column.keys() for column in rows.slices)
        runs = Runs.of(rows.units, score[~missed], *ties)
        units: Judged = take(rows, runs.lowest)
        decided = policy.judge(runs.weakest(rows.decided.assessment))
        right = None
        if rows.right is not None:
            incomplete = np.isin(rows.units[runs.lowest], self.units[missed])
            right = runs.each(np.minimum, rows.right) & ~incomplete
        return replace(
            units,
            decided=decided,
            truth=None,
            right=right,
            given_predictions=False,
            expected=decided.assessment.floor,
        )

    def class_rows(self, fit: Fit) -> ClassRows | None:
        """What the fit's limits on misses are about. None without limits, or true labels."""
        if not fit.header.max_miss or self.truth is None or self.right is None:
            return None
        missed = self.decided.accepted & ~self.right
        return ClassRows.of(fit.header.max_miss, self.truth, missed, self.units)

    def miss_counts(self, fit: Fit) -> MissCounts:
        if self.misses is not None:
            return self.misses
        rows = self.class_rows(fit)
        return MissCounts() if rows is None else rows.counts()

    def per_unit(self, fit: Fit, spread: int = 1) -> "Judged":
        """The rows that the fit's promise is about. Proof: docs/proofs/audit.md."""
        if self.units is None:
            return self
        groups = self.decided.assessment.group
        digest = self.fingerprint(fit)
        misses = self.miss_counts(fit)
        if groups is None or not fit.header.per_unit_and_group or not len(groups):
            return replace(one_per_unit(self, 0), digest=digest, misses=misses)

        rows = one_per_unit(self, 0, [as_labels(groups, "groups")])
        _, groups_a_unit = np.unique(rows.units, return_counts=True)
        spread = max(spread, int(groups_a_unit.max()))
        seed = int(hash_rows(rows.expected).sum() ^ rows.units.sum())
        pooled = one_group_each(rows.units, spread, seed) if spread > 1 else None
        return replace(rows, digest=digest, misses=misses, pooled=pooled, spread=spread)

    def by_stage(self, fit: Fit) -> Iterator[tuple[Stage, "Judged"]]:
        """Each stage of a cascade, with the rows that it decided, as its own fit sees them."""
        for place, stage in enumerate(stages_of(fit)):
            rows = replace(self, decided=seen_by(self.decided, place), slices=())
            yield stage, take(rows, answered_by(self.decided.assessment, place))

    def independent(self) -> "Judged":
        """The rows that sets which cross groups may count."""
        return self if self.pooled is None else take(self, self.pooled)

    def fingerprint(self, fit: Fit) -> int:
        if self.digest is not None or self.right is None:
            return self.digest or 0
        return fit.fingerprint(self.decided.assessment, self.truth, self.right)


def groups_are_curves(fit: Fit) -> bool:
    """Whether each group lies within one of the fit's curves, and so has one row of a unit."""
    return not fit.by_prediction


def classes_are_curves(fit: Fit) -> bool:
    """The same for each predicted class."""
    return fit.by_prediction and not fit.input("by")


def known_classes(policy: Policy) -> tuple[Label, ...]:
    """The classes that the certificate names. Any result may name these, however rare."""
    view = policy.view(StepView)
    return policy.fit.classes or (view and view.known_classes) or ()


def _has_units(batch: Evidence) -> bool:
    return batch.unit is not None


def _as_sampled(
    policy: Policy, rows: Assessment, truth: Labels | None, right: Bools | None, per_unit: bool
) -> tuple[Floats, Floats | None]:
    """Each row's floor as it applies to the rows that were kept, and the rows it stands for."""
    sampled = policy.sampled
    if not sampled or right is None:
        return rows.floor, None
    fit = policy.fit

    def each_row(sampling: Sampling, known: Labels | None) -> Floats:
        labels = (*(known.values if known else ()), None)
        keeping = (sampling.keeping(label, fit.all_labels) for label in labels)
        table = np.array([(kept.min_odds_factor, kept.hit[1], kept.miss[0]) for kept in keeping])
        return table[np.full(len(right), -1) if known is None else known.codes].T

    # Right in the user's own sense, a row may have any true label.
    predicted = None if fit.header.meaning else rows.predictions
    # A class's own rate applies only to a floor that is about that class.
    about = predicted if fit.by_prediction or fit.all_labels else None
    odds_factor, _, _ = each_row(replace(sampled, per_unit=per_unit), about)
    expected = tilt_down(rows.floor, odds_factor)
    if truth is not None:
        return expected, 1 / sampled.rates_of(truth.values)[truth.codes]
    _, hit, miss = each_row(sampled, predicted)  # the rates that make the rows look worst
    return expected, 1 / np.where(right, hit, miss)
