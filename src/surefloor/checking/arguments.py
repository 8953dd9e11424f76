"""The arguments that `audit`, `monitor`, `report` and the plots share."""

from typing import TYPE_CHECKING, Any, TypedDict, Union, Unpack

from surefloor.certificate import Certificate, Fit, Policy, TargetLike, fit_of
from surefloor.certificate.sampling import Rates
from surefloor.checking.evidence import Evidence
from surefloor.curves.outputs import from_one_hot
from surefloor.data.arrays import Numbers
from surefloor.data.batches import Batches, in_memory
from surefloor.data.labels import Column, Labels, as_labels, complete_labels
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
