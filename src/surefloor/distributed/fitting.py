"""The `certify*` functions for Dask collections."""

from typing import TYPE_CHECKING, Any, Literal, Union

from surefloor.certificate import Assumption, Certificate, Settings, TargetLike, as_certificate
from surefloor.certificate.assumption import fit_under, traits_of
from surefloor.certificate.options import Option, entry_point
from surefloor.certificate.sampling import Rates
from surefloor.certificate.settings import Combine, Seed, Shape
from surefloor.certificate.targets import MaxMiss
from surefloor.data.batches import Batches
from surefloor.data.labels import Column
from surefloor.data.rows import LabelledRows
from surefloor.distributed.partitions import partitioned
from surefloor.errors import InputError
from surefloor.scores.fitting import fit_curves
from surefloor.scores.intake.arguments import Given, column_roles, read_outputs, read_scores

if TYPE_CHECKING:
    from dask import array, dataframe

Collection = Union["array.Array", "dataframe.Series", "dataframe.DataFrame"]


@entry_point(Option.DASK, Option.VERDICTS)
def certify_scores(
    score: Collection,
    correct: Collection,
    *,
    target: TargetLike = 0.95,
    delta: float = 0.05,
    by: Collection | None = None,
    predictions: Collection | None = None,
    per_class: bool | None = None,
    reverse: bool = False,
    context: Collection | None = None,
    unit: Collection | None = None,
    whole: bool = False,
    sampled: Rates = None,
    shape: Shape = "monotone",
    combine: Combine = "cells",
    meaning: str | None = None,
    trust_labels: bool = False,
    model_id: str | None = None,
    random_state: Seed = 0,
) -> Certificate:
    """`surefloor.certify_scores`, without distance signals. With `context`, it gathers the rows."""
    settings = Settings.checked(
        delta,
        target,
        random_state,
        whole=whole,
        sampled=sampled,
        shape=shape,
        combine=combine,
        meaning=meaning,
        model_id=model_id,
        vet_labels=not trust_labels,
    )
    given = _given(
        score=score, correct=correct, predictions=predictions, by=by, unit=unit, context=context
    )
    fit = fit_curves(read_scores(given, settings, per_class, reverse), settings)
    return as_certificate(
        fit.with_header(columns=column_roles(by=by, prediction=predictions, unit=unit))
    )


@entry_point(Option.DASK)
def certify_outputs(
    matrix: Collection,
    y: Collection,
    *,
    classes: Column | None = None,
    kind: Literal["proba", "logits"] = "proba",
    target: TargetLike = 0.95,
    delta: float = 0.05,
    by: Collection | None = None,
    predictions: Collection | None = None,
    per_class: bool | None = None,
    context: Collection | None = None,
    unit: Collection | None = None,
    whole: bool = False,
    max_miss: MaxMiss = None,
    sampled: Rates = None,
    shape: Shape = "monotone",
    combine: Combine = "cells",
    trust_labels: bool = False,
    model_id: str | None = None,
    random_state: Seed = 0,
) -> Certificate:
    """`surefloor.certify_outputs`, without distance signals."""
    settings = Settings.checked(
        delta,
        target,
        random_state,
        whole=whole,
        max_miss=max_miss,
        sampled=sampled,
        shape=shape,
        combine=combine,
        model_id=model_id,
        vet_labels=not trust_labels,
    )
    given = _given(matrix=matrix, y=y, predictions=predictions, by=by, unit=unit, context=context)
    fit = fit_curves(read_outputs(given, settings, per_class, classes, kind), settings)
    columns = column_roles(by=by, prediction=predictions, label=y, unit=unit)
    return as_certificate(fit.with_header(columns=columns))


@entry_point(Option.CERTIFY)
def certify(
    X: Collection,
    y: Collection,
    assumption: Assumption,
    *,
    by: Collection | None = None,
    context: Collection | None = None,
    unit: Collection | None = None,
    max_miss: MaxMiss = None,
    sampled: Rates = None,
    combine: Combine = "cells",
    delta: float = 0.05,
    target: TargetLike = 0.95,
    trust_labels: bool = False,
    model_id: str | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = 1,
) -> Certificate:
    """`surefloor.certify` with `Monotone`, `Lipschitz` or `Grid`. `n_jobs` is for each task."""
    settings = Settings.checked(
        delta,
        target,
        random_state,
        n_jobs,
        max_miss=max_miss,
        sampled=sampled,
        combine=combine,
        model_id=model_id,
        vet_labels=not trust_labels,
    )
    if not traits_of(assumption, grouped=by is not None).streams:
        raise InputError(
            f"{type(assumption).__name__} needs all rows in memory; compute them and call "
            "surefloor.certify"
        )
    rows = partitioned(X=X, y=y, by=by, unit=unit, context=context)
    fit = fit_under(assumption, rows.map(_labelled), settings)
    return as_certificate(fit.with_header(columns=column_roles(by=by, label=y, unit=unit)))


def _given(**columns: Collection | None) -> Batches[Given]:
    """The first two columns are the model's output and the outcome, under the caller's names."""
    return partitioned(**columns).map(_as_given)


def _as_given(blocks: dict[str, Any]) -> Given:
    (_, new), (_, outcome), *others = blocks.items()
    return Given(new, outcome, **dict(others))


def _labelled(blocks: dict[str, Any]) -> LabelledRows:
    return LabelledRows.checked(**blocks)
