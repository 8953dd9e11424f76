"""Which options combine. Every refusal of a pair, and docs/options.md, comes from this table."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum
from functools import wraps
from typing import ParamSpec, TypeVar

from surefloor.errors import InputError

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Option(Enum):
    """Something that a caller chose. Its value names it in messages."""

    # Keywords. The member's name is the keyword.
    BY = "by= (--by)"
    COMBINE = "combine= (--combine)"
    CONTEXT = "context= (--context)"
    FEATURES = "features= (--features)"
    MAX_MISS = "max_miss= (--max-miss)"
    MEANING = "meaning= (--meaning)"
    MODEL_ID = "model_id= (--model-id)"
    PER_CLASS = "per_class= (--per-class)"
    REFERENCE = "reference= (--reference)"
    REVERSE = "reverse= (--reverse)"
    SAMPLED = "sampled= (--sampled)"
    SHAPE = "shape= (--shape)"
    UNIT = "unit= (--unit)"
    WHOLE = "whole= (--whole)"
    NO_TARGET = "target=None"
    # What the floors are about.
    SEVERAL_SCORES = "several scores"
    VERDICTS = "correct= (--correct)"
    RISK = "a risk score (Monotone)"
    ON_FEATURES = "an assumption on features"
    ON_DISTANCES = "Lipschitz or Grid"
    NOISE_FREE = "a noise-free assumption"
    # Entry points.
    CERTIFY = "certify"
    START = "start"
    WRAPPER = "CertifiedClassifier"
    DASK = "Dask"
    PLAN = "plan"
    COMPARE = "compare or cascade"
    EXPORT = "export"


@dataclass(frozen=True)
class Conflict:
    """`option` works with none of `others`."""

    option: Option
    others: tuple[Option, ...]
    reason: str
    remedy: str


_GROUP_INSTEAD = "give the suspect column as by= (--by)"
_ONE_ROW_A_UNIT = "make a table with one row for each unit, and use that without whole= (--whole)"
_TO_THE_FIT = "leave it out here, and give it to the fit"

CONFLICTS = (
    Conflict(
        Option.CONTEXT,
        (Option.NO_TARGET,),
        "it looks for segments that fall short of the target",
        "give a target",
    ),
    Conflict(
        Option.CONTEXT,
        (Option.SHAPE, Option.COMBINE),
        "it needs accuracy to rise with the score, and each group to be fitted separately",
        f"leave out shape= and combine=, or {_GROUP_INSTEAD}",
    ),
    Conflict(
        Option.COMBINE,
        (Option.SHAPE, Option.SAMPLED),
        "an additive model has one rising curve, fitted to unweighted rows",
        "leave one of the two out",
    ),
    Conflict(
        Option.SAMPLED,
        (Option.MEANING,),
        "a row that is right in another sense may have any true label",
        "leave one of the two out",
    ),
    Conflict(Option.RISK, (Option.SHAPE,), "it rises with the label", "leave out shape= (--shape)"),
    Conflict(
        Option.MEANING,
        (Option.RISK, Option.ON_FEATURES),
        "those floors are about true labels",
        "leave out meaning= (--meaning)",
    ),
    Conflict(
        Option.ON_FEATURES,
        (Option.BY, Option.CONTEXT, Option.SHAPE, Option.COMBINE),
        "its floors already depend on all the features",
        "leave the option out, or certify a model's score",
    ),
    Conflict(
        Option.ON_DISTANCES,
        (Option.SAMPLED,),
        "sampling by label changes how smooth the labels are",
        "label a random sample, or certify a model's score",
    ),
    Conflict(
        Option.NOISE_FREE,
        (Option.SAMPLED, Option.UNIT),
        "its floors hold however the rows were chosen",
        "leave the option out",
    ),
    Conflict(
        Option.WHOLE,
        (Option.SEVERAL_SCORES, Option.FEATURES, Option.REFERENCE, Option.CONTEXT),
        "those describe single rows, and a unit is ranked by its lowest score",
        _ONE_ROW_A_UNIT,
    ),
    Conflict(
        Option.WHOLE,
        (Option.PER_CLASS, Option.SAMPLED),
        "a unit has no one prediction, and no one true label",
        "leave one of the two out",
    ),
    Conflict(
        Option.WHOLE,
        (Option.RISK, Option.ON_FEATURES, Option.CERTIFY),
        "those floors are about each label, and a unit is right only if all its predictions are",
        "certify the model's confidence with certify_scores (--score)",
    ),
    Conflict(
        Option.WHOLE,
        (Option.START, Option.COMPARE),
        "it takes one row at a time",
        _ONE_ROW_A_UNIT,
    ),
    Conflict(
        Option.WHOLE,
        (Option.WRAPPER,),
        "an estimator decides each row by itself",
        "give the model's probabilities to certify_outputs",
    ),
    Conflict(
        Option.WHOLE,
        (Option.EXPORT,),
        "an export decides each row by itself, and would accept a unit's other rows",
        "use `surefloor score` or sf.load, or export a fit on one row for each unit",
    ),
    Conflict(
        Option.MAX_MISS,
        (Option.NO_TARGET,),
        "without a target no row is accepted or missed",
        "give a target",
    ),
    Conflict(
        Option.MAX_MISS,
        (Option.WHOLE,),
        "a unit has no one true label",
        "leave one of the two out",
    ),
    Conflict(
        Option.MAX_MISS,
        (Option.VERDICTS,),
        "it needs each row's true label",
        "give those to certify_outputs, or to certify with Monotone (--label, with --prediction "
        "for a --score)",
    ),
    Conflict(
        Option.MAX_MISS,
        (Option.ON_FEATURES,),
        "it raises a cut-off on a score, and those floors have none",
        "certify a model's score",
    ),
    Conflict(
        Option.MAX_MISS,
        (Option.START, Option.COMPARE, Option.PLAN),
        "it is proven in one fit of one model, on a random sample of the class",
        "leave it out here, and give it to such a fit (`fit`)",
    ),
    Conflict(
        Option.START,
        (Option.NO_TARGET,),
        "labels are chosen for a target",
        "give one with target= (--target)",
    ),
    Conflict(
        Option.START,
        (Option.CONTEXT,),
        "a search needs labels for the highest scores, and few are chosen there",
        f"label a random sample for certify_scores (`fit`), or {_GROUP_INSTEAD}",
    ),
    Conflict(
        Option.START,
        (
            Option.SEVERAL_SCORES,
            Option.FEATURES,
            Option.REFERENCE,
            Option.SAMPLED,
            Option.SHAPE,
            Option.COMBINE,
        ),
        "labels are chosen along one rising score that is known before any label",
        "leave the option out, or label a random sample for certify_scores (`fit`)",
    ),
    Conflict(
        Option.WRAPPER,
        (Option.REVERSE, Option.MEANING),
        "it reads its model's own confidence, and compares predictions with y",
        "use certify_scores instead",
    ),
    Conflict(
        Option.WRAPPER,
        (Option.UNIT,),
        "scikit-learn calls units groups",
        "pass them to fit as groups=",
    ),
    Conflict(
        Option.DASK,
        (Option.FEATURES, Option.REFERENCE),
        "signals from features need all rows in memory",
        "compute them, and fit without Dask",
    ),
    Conflict(
        Option.PLAN,
        (Option.FEATURES, Option.REFERENCE, Option.CONTEXT, Option.COMBINE),
        "it simulates more rows from each group's scores alone",
        _TO_THE_FIT,
    ),
    Conflict(
        Option.PLAN, (Option.MEANING, Option.MODEL_ID), "it makes no certificate", _TO_THE_FIT
    ),
)


def require_combinable(chosen: Collection[Option]) -> None:
    """Refuse the first pair of options that do not work together."""
    for conflict in CONFLICTS:
        for other in conflict.others:
            if conflict.option in chosen and other in chosen:
                raise InputError(
                    f"{conflict.option.value} does not work with {other.value}: "
                    f"{conflict.reason}; {conflict.remedy}"
                )


def entry_point(
    *entry: Option,
) -> Callable[[Callable[_Arguments, _Result]], Callable[_Arguments, _Result]]:
    """Give the table's reason, in place of a TypeError, for a keyword that others take."""

    def decorate(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        code = function.__code__
        declared = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]

        @wraps(function)
        def checked(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
            foreign = keywords.keys() - declared
            named = [option for option in Option if option.name.lower() in foreign]
            require_combinable({*entry, *named})
            return function(*arguments, **keywords)

        return checked

    return decorate
