"""New rows and their outcomes, as the audit and the report take them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, Union, Unpack

import numpy as np

from surefloor.bounds.odds import tilt_down
from surefloor.certificate import Assessment, Certificate, Fit, Policy, Query, TargetLike, fit_of
from surefloor.certificate.decisions import Decisions
from surefloor.certificate.sampling import Rates, Sampling
from surefloor.curves.outputs import from_one_hot
from surefloor.curves.reader import as_correct
from surefloor.data.arrays import Bools, Floats, Numbers
from surefloor.data.batches import Batches, in_memory
from surefloor.data.grouping import as_groups
from surefloor.data.hashing import Hashes
from surefloor.data.identities import id_hashes
from surefloor.data.labels import Column, Labels, as_labels, complete_labels
from surefloor.data.rows import gather
from surefloor.data.units import one_per_unit
from surefloor.errors import InputError

if TYPE_CHECKING:
    from surefloor.sklearn import CertifiedClassifier

Certified = Union[Certificate, "CertifiedClassifier"]


class Given(TypedDict, total=False):
    """The keywords of `audit` that describe new rows."""

    correct: Column | None
    target: TargetLike
    predictions: Column | None
    by: Column | None
    features: Numbers | None
    slices: Column | None
    unit: Column | None
    sampled: Rates
    ids: Column | None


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
        if not evidence.first(_has_units):
            return rows
        every = gather(rows)
        return in_memory(replace(one_per_unit(every, 0), digest=every.fingerprint(policy.fit)))

    def fingerprint(self, fit: Fit) -> int:
        if self.digest is not None or self.right is None:
            return self.digest or 0
        return fit.fingerprint(self.decided.assessment, self.truth, self.right)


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


def as_evidence(
    certified: Any, new: Any, y: Any = None, **given: Unpack[Given]
) -> tuple[Policy, Batches[Evidence] | None]:
    """Check the arguments that `audit`, `report` and the plots share."""
    if unknown := given.keys() - Given.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    fit = fit_of(certified)
    policy = Policy.of(fit, given.pop("target", None), sampled=given.pop("sampled", None))
    if new is None:
        if named := [name for name, column in {"y": y, **given}.items() if column is not None]:
            raise InputError(f"{named[0]}= describes new rows; pass them as new=, or leave it out")
        return policy, None
    predictions, features = given.get("predictions"), given.get("features")
    by, slices, correct = given.get("by"), given.get("slices"), given.get("correct")
    if wrapped := not isinstance(certified, Certificate):
        if predictions is not None or features is not None:
            raise InputError("a CertifiedClassifier works out predictions= and features= from X")
        model = certified.__surefloor_query__(new)
        new, predictions, features = model["new"], model["predictions"], model.get("features")
    if y is not None and correct is not None:
        raise InputError(
            "give the true labels as y, or whether each was right as correct=; not both"
        )
    if not fit.input("by") and slices is None:
        by, slices = None, by
    query = fit.query(new, predictions, by, features)
    truth = None if y is None else complete_labels(from_one_hot(y, fit.classes), "y")
    if truth is not None and not wrapped and _means_correct(truth, fit, query.predictions):
        truth, correct = None, truth
    return policy, in_memory(
        Evidence(query, truth, correct, slices, given.get("unit"), given.get("ids"))
    )


def _means_correct(y: Labels, fit: Fit, predictions: Any) -> bool:
    """Whether y says which rows are right, as the second argument of `certify_scores` does."""
    if fit.predicts or predictions is None:
        return not fit.predicts
    predicted = as_labels(predictions, "predictions", len(y))
    if {type(label) for label in y.values} != {bool} or bool in map(type, predicted.values):
        return False
    if (predicted.among([0, 1]) >= 0).all():
        raise InputError(
            "y is boolean and the predictions are 0 and 1, so y may be the labels or whether each "
            "was right; give the labels as 0 and 1, or pass correct="
        )
    return True
