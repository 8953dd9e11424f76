"""New rows and their outcomes, as the audit and the report take them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from surefloor.bounds.odds import tilt_down
from surefloor.certificate import Assessment, Fit, Policy, Query
from surefloor.certificate.decisions import Decisions
from surefloor.certificate.sampling import Sampling
from surefloor.curves.reader import as_correct
from surefloor.data.arrays import Bools, Floats
from surefloor.data.batches import Batches, in_memory
from surefloor.data.grouping import as_groups
from surefloor.data.hashing import Hashes
from surefloor.data.identities import id_hashes
from surefloor.data.labels import Labels, as_labels
from surefloor.data.rows import gather
from surefloor.data.units import one_per_unit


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
    slices: Labels | None
    truth: Labels | None
    right: Bools | None
    given_predictions: bool
    expected: Floats  # the least chance of being right that its floor implies, as it was sampled
    weights: Floats | None  # how many rows it stands for, if they were sampled by label
    units: Hashes | None
    ids: Hashes | None
    digest: int | None = None  # of all the rows, where only one of each unit is left

    @classmethod
    def of(cls, policy: Policy, batch: Evidence) -> "Judged":
        decided = policy.decide(batch.query)
        count, predictions = len(decided.reasons), decided.assessment.predictions
        slices = None if batch.slices is None else as_groups(batch.slices, "slices", count)
        truth = None if batch.truth is None else as_labels(batch.truth, "y", count)
        right = None if batch.correct is None else as_correct(batch.correct, count)
        if truth is not None and predictions is not None:
            right = truth.same_as(predictions)
        units = None if batch.unit is None else id_hashes(batch.unit, "unit", count)
        ids = None if batch.ids is None else id_hashes(batch.ids, "ids", count)
        expected, weights = _as_sampled(policy, decided.assessment, truth, right, units is not None)
        given = batch.query.predictions is not None
        return cls(decided, slices, truth, right, given, expected, weights, units, ids)

    @classmethod
    def all(cls, policy: Policy, evidence: Batches[Evidence]) -> "Batches[Judged]":
        """Every row, or one of each unit."""
        rows = evidence.map(partial(cls.of, policy))
        return in_memory(gather(rows).per_unit(policy.fit)) if has_units(evidence) else rows

    def per_unit(self, fit: Fit) -> "Judged":
        return replace(one_per_unit(self, 0), digest=self.fingerprint(fit))

    def fingerprint(self, fit: Fit) -> int:
        if self.digest is not None or self.right is None:
            return self.digest or 0
        return fit.fingerprint(self.decided.assessment, self.truth, self.right)


def has_units(evidence: Batches[Evidence]) -> bool:
    return evidence.first(_has_units)


def _has_units(batch: Evidence) -> bool:
    return batch.unit is not None


def _as_sampled(
    policy: Policy, rows: Assessment, truth: Labels | None, right: Bools | None, per_unit: bool
) -> tuple[Floats, Floats | None]:
    if not (sampled := policy.sampled) or right is None:
        return rows.floor, None
    fit = policy.fit

    def each_row(sampling: Sampling, known: Labels | None) -> Floats:
        labels = (*(known.values if known else ()), None)
        keeping = (sampling.keeping(label, fit.all_labels) for label in labels)
        table = np.array([(kept.least, kept.hit[1], kept.miss[0]) for kept in keeping])
        return table[np.full(len(right), -1) if known is None else known.codes].T

    # Right in the user's own sense, a row may have any true label.
    predicted = None if fit.header.meaning else rows.predictions
    # A class's own rate applies only to a floor that is about that class.
    about = predicted if fit.by_prediction or fit.all_labels else None
    expected = tilt_down(rows.floor, each_row(replace(sampled, per_unit=per_unit), about)[0])
    if truth is not None:
        return expected, 1 / sampled.rates_of(truth.values)[truth.codes]
    _, hit, miss = each_row(sampled, predicted)  # the rates that make the rows look worst
    return expected, 1 / np.where(right, hit, miss)
