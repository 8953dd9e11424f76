"""The arguments that `audit`, `monitor`, `report` and the plots share."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypedDict, Union, Unpack

from surefloor.certificate import Certificate, Policy, Query, TargetLike, fit_of
from surefloor.certificate.sampling import Rates
from surefloor.checks.evidence import Evidence
from surefloor.data.arrays import Numbers
from surefloor.data.batches import Batches, in_memory
from surefloor.data.labels import Column, Labels, complete_labels
from surefloor.errors import InputError
from surefloor.scores.intake.outcomes import read_y
from surefloor.scores.intake.outputs import from_one_hot
from surefloor.scores.models.fitted import CascadeFit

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
    unknown = given.keys() - RowKeywords.__annotations__.keys()
    if unknown:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    fit = fit_of(certified)
    policy = Policy.of(fit, given.pop("target", None), sampled=given.pop("sampled", None))
    if new is None:
        named = [name for name, column in {"y": y, **given}.items() if column is not None]
        if named:
            raise InputError(f"{named[0]}= describes new rows; pass them as new=, or leave it out")
        return policy, None

    predictions = given.get("predictions")
    features = given.get("features")
    computed = {}
    if not isinstance(certified, Certificate):
        if predictions is not None or features is not None:
            raise InputError("a CertifiedClassifier computes predictions= and features= from X")
        computed = certified.__surefloor_query__(new)
        new = computed["new"]
        predictions = computed["predictions"]
        features = computed.get("features")

    by = given.get("by")
    slices = given.get("slices")
    if slices is None and ("by" in computed or not fit.input("by")):
        slices = by  # the certificate needs no groups from the caller
        by = None
    elif "by" in computed and by is not None:
        raise InputError("this CertifiedClassifier finds its groups in X; leave by= out")
    by = computed.get("by", by)
    context = computed.get("context", given.get("context"))
    whole_unit = given.get("unit") if fit.header.whole else None
    query = fit.query(new, predictions, by, features, context, whole_unit)
    if isinstance(fit, CascadeFit):
        truth, correct = _outcomes_by_model(fit, query, y, given.get("correct"))
    else:
        if y is not None:
            y = complete_labels(from_one_hot(y, fit.classes), "y")
        truth, correct = read_y(fit, query, y, given.get("correct"))
    unit = given.get("unit")
    if unit is None:
        unit = computed.get("unit")
    evidence = Evidence(query, truth, correct, slices, unit, given.get("ids"))
    return policy, in_memory(evidence)


def _outcomes_by_model(
    fit: CascadeFit, query: Query, y: Any, correct: Any
) -> tuple[Labels | None, Any]:
    """One true label judges every model's prediction. Verdicts are a dict by model."""
    if y is None:
        return None, correct
    if isinstance(y, Mapping) and correct is None:
        return None, y
    truth = complete_labels(y, "y")
    for stage, its_query in zip(fit.stages, fit.queries(query), strict=True):
        if stage.name not in query.new:
            continue
        if its_query.predictions is None:
            raise InputError(
                f"true labels need predictions= for every model, and {stage.name!r} has none; or "
                "say which rows each model got right, as a dict in correct="
            )
        read_y(stage.fit, its_query, truth, correct)
    return truth, None
