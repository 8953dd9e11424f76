"""The arguments that `audit`, `monitor`, `report` and the plots share."""

from typing import TYPE_CHECKING, Any, TypedDict, Union, Unpack

from surefloor.certificate import Certificate, Policy, TargetLike, fit_of
from surefloor.certificate.sampling import Rates
from surefloor.checks.evidence import Evidence
from surefloor.data.arrays import Numbers
from surefloor.data.batches import Batches, in_memory
from surefloor.data.labels import Column, complete_labels
from surefloor.errors import InputError
from surefloor.scores.intake.outcomes import read_outcome, require_usual_meaning
from surefloor.scores.intake.outputs import from_one_hot

if TYPE_CHECKING:
    from surefloor.sklearn import CertifiedClassifier

Certified = Union[Certificate, "CertifiedClassifier"]


class RowKeywords(TypedDict, total=False):
    """The keywords of `audit` that describe new rows."""

    correct: Column | None
    target: TargetLike
    predictions: Column | None
    by: Column | None
    features: Numbers | None
    context: Any
    slices: Column | None
    unit: Column | None
    sampled: Rates
    ids: Column | None


def as_evidence(
    certified: Any, new: Any, y: Any = None, **given: Unpack[RowKeywords]
) -> tuple[Policy, Batches[Evidence] | None]:
    """Check the arguments that `audit`, `report` and the plots share."""
    if unknown := given.keys() - RowKeywords.__annotations__.keys():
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
            raise InputError("a CertifiedClassifier computes predictions= and features= from X")
        model = certified.__surefloor_query__(new)
        new, predictions, features = model["new"], model["predictions"], model.get("features")
    if not fit.input("by") and slices is None:
        by, slices = None, by
    query = fit.query(new, predictions, by, features, given.get("context"))
    if y is not None:
        y = complete_labels(from_one_hot(y, fit.classes), "y")
    truth = y  # a wrapper's y holds the true labels, as in all of scikit-learn
    if not wrapped or correct is not None:
        truth, correct = read_outcome(fit, y, correct, query.predictions)
    elif y is not None:
        require_usual_meaning(fit)
    return policy, in_memory(
        Evidence(query, truth, correct, slices, given.get("unit"), given.get("ids"))
    )
