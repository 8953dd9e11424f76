"""New rows and their outcomes, as the audit and the report take them."""

from dataclasses import dataclass
from typing import Any

from surefloor.certificate import Certificate, Query
from surefloor.certificate.decisions import Assessment
from surefloor.curves.reader import as_correct
from surefloor.data.arrays import Bools
from surefloor.data.labels import Labels, as_labels, complete_labels
from surefloor.errors import InputError


@dataclass(frozen=True)
class Evidence:
    """One batch of new rows, and whatever is known of their outcomes."""

    query: Query
    truth: Any = None
    correct: Any = None
    slices: Any = None

    def outcome(self, assessment: Assessment) -> tuple[Labels | None, Bools | None]:
        """The true labels, and which predictions are right; None for what is not known."""
        count = len(assessment.floor)
        if self.truth is not None and assessment.predictions is not None:
            truth = as_labels(self.truth, "y", count)
            return truth, truth.same_as(assessment.predictions)
        return None, None if self.correct is None else as_correct(self.correct, count)


def as_certificate(given: Any) -> Certificate:
    """A certificate, or that of a fitted `CertifiedClassifier`."""
    certificate = getattr(given, "certificate_", given)
    if not isinstance(certificate, Certificate):
        raise InputError(
            f"{given!r:.60} is neither a certificate nor a fitted CertifiedClassifier; "
            "surefloor.load opens a file"
        )
    return certificate


def as_evidence(
    given: Any,
    new: Any,
    y: Any,
    correct: Any,
    predictions: Any,
    by: Any,
    features: Any,
    slices: Any,
) -> tuple[Certificate, Evidence]:
    """Check `audit`'s arguments."""
    certificate = as_certificate(given)
    if certificate is not given:
        if predictions is not None or features is not None:
            raise InputError("a CertifiedClassifier works out predictions= and features= from X")
        model = given._query(new, by)
        new, predictions, features = model["new"], model["predictions"], model.get("features")
    if y is not None and correct is not None:
        raise InputError(
            "give the true labels as y, or whether each was right as correct=; not both"
        )
    if "by" not in certificate._needs() and slices is None:
        by, slices = None, by
    query = certificate._query(new, predictions, by, features)
    truth = None if y is None else complete_labels(y, "y")
    if (
        truth is not None
        and certificate is given
        and _means_correct(truth, certificate, predictions)
    ):
        truth, correct = None, truth
    return certificate, Evidence(query, truth, correct, slices)


def _means_correct(y: Labels, certificate: Certificate, predictions: Any) -> bool:
    """Whether y says which rows are right, as the second argument of `certify_scores` does."""
    if certificate._predicts() or predictions is None:
        return not certificate._predicts()
    predicted = as_labels(predictions, "predictions", len(y))
    if {type(label) for label in y.values} != {bool} or bool in map(type, predicted.values):
        return False
    if (predicted.among([0, 1]) >= 0).all():
        raise InputError(
            "y is boolean and the predictions are 0 and 1, so y may be the labels or whether each "
            "was right; give the labels as 0 and 1, or pass correct="
        )
    return True
