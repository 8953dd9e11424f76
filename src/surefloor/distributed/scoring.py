"""Lazy floors and decisions for Dask collections, with any kind of certificate.

Nothing here warns of bad rows or shifted scores: `decide` names bad rows in its `reason` column.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import dask
import dask.array as da
import numpy as np

from surefloor.certificate import (
    Certificate,
    LabelCertificate,
    Policy,
    Query,
    TargetLike,
    as_certificate,
    fit_of,
)
from surefloor.data.batches import merge
from surefloor.distributed.fitting import Collection
from surefloor.distributed.partitions import aligned, opaque, require_settled
from surefloor.errors import InputError
from surefloor.scores.models.fitted import CascadeFit
from surefloor.scores.whole import Weakest

Answer = Callable[[Policy, Query], Any]


def floor(
    certificate: Certificate,
    new: Collection,
    *,
    predictions: Collection | None = None,
    by: Collection | None = None,
    features: Collection | None = None,
    context: Collection | None = None,
    unit: Collection | None = None,
) -> da.Array:
    """`certificate.floor` as a lazy array. The keywords are its own, as Dask collections."""
    policy = Policy.of(fit_of(certificate))
    query = Query(new, predictions, by, features, context, unit)
    return _array(lambda policy, rows: policy.assess(rows).floor, policy, query, np.float64)


def class_floors(
    certificate: Certificate,
    new: Collection,
    *,
    by: Collection | None = None,
    context: Collection | None = None,
) -> da.Array:
    """`certificate.class_floors` as a lazy (n, classes) array."""
    fit = fit_of(certificate)
    if not isinstance(as_certificate(fit), LabelCertificate):
        raise InputError("class_floors needs a certificate from certify(); use floor")
    query = Query(new, by=by, context=context)
    width = len(fit.classes)
    return _array(lambda _, rows: fit.class_floors(rows).floor, Policy.of(fit), query, float, width)


def accept(
    certificate: Certificate,
    new: Collection,
    *,
    predictions: Collection | None = None,
    by: Collection | None = None,
    features: Collection | None = None,
    target: TargetLike = None,
    context: Collection | None = None,
    unit: Collection | None = None,
    check_range: bool = True,
) -> da.Array:
    """`certificate.accept` as a lazy array."""
    policy = Policy.to_accept(fit_of(certificate), target, check_range)
    query = Query(new, predictions, by, features, context, unit)
    return _array(lambda policy, rows: policy.decide(rows).accepted, policy, query, bool)


def decide(
    certificate: Certificate,
    new: Collection,
    *,
    predictions: Collection | None = None,
    by: Collection | None = None,
    features: Collection | None = None,
    target: TargetLike = None,
    context: Collection | None = None,
    unit: Collection | None = None,
    check_range: bool = True,
) -> Collection:
    """`certificate.decide` as a lazy data frame, with the partitions and index of `new`.

    Its `prediction` column, where there is one, holds the labels as objects.
    """
    import dask.dataframe as dd

    policy = Policy.to_accept(fit_of(certificate), target, check_range)

    # Dask needs the columns and the index of the result before anything is computed.
    query = Query(new, predictions, by, features, context, unit)
    parts = _answers(_decide, policy, query)
    rows = _leader(policy, query)
    index = rows._meta.index if hasattr(rows, "npartitions") and hasattr(rows, "index") else None  # noqa: SLF001
    names = ["floor", "decision", "reason"]
    if isinstance(policy.fit, CascadeFit):
        predictions = policy.fit.each_model(predictions or {}, "predictions") or None
        names.append("model")
    if policy.fit.predicts or predictions is not None:
        names.insert(0, "prediction")
    meta = _frame({name: [] for name in names}, index)

    divisions = rows.divisions if index is not None and rows.known_divisions else None
    with dask.config.set({"dataframe.convert-string": False}):  # or the labels would become text
        return dd.from_delayed(parts, meta=meta, divisions=divisions)


def _answers(answer: Answer, policy: Policy, query: Query) -> list[Any]:
    policy.fit.query(**query.columns)
    require_settled(_leader(policy, query), "new")  # or the result would not line up with it
    work = opaque((answer, policy))
    partitions = _partitions(policy, query)
    if policy.fit.header.whole:  # any partition may hold a unit's weakest row
        survey = opaque((Weakest.of, policy))
        weakest = [dask.delayed(_answer)(survey, blocks) for blocks in partitions]
        work = dask.delayed(_knowing_units)(work, weakest)
    return [dask.delayed(_answer)(work, blocks) for blocks in partitions]


def _leader(policy: Policy, query: Query) -> Any:
    """The column that the result lines up with. In a cascade, the first model's scores."""
    return query.new[policy.fit.names[0]] if isinstance(policy.fit, CascadeFit) else query.new


def _partitions(policy: Policy, query: Query) -> list[dict[str, Any]]:
    """Each partition's blocks, by keyword. A cascade's are by model too."""
    fit = policy.fit
    if not isinstance(fit, CascadeFit):
        return aligned(**query.columns)
    places = {}
    columns = {}
    for keyword in ("new", "predictions"):
        for model, column in fit.each_model(getattr(query, keyword) or {}, keyword).items():
            name = f"{keyword}[{model!r}]"
            places[name] = keyword, model
            columns[name] = column

    partitions = []
    for blocks in aligned(**columns, by=query.by):
        nested: dict[str, Any] = {"new": {}, "predictions": {}, "by": blocks.get("by")}
        for name, (keyword, model) in places.items():
            nested[keyword][model] = blocks[name]
        partitions.append(nested)
    return partitions


def _knowing_units(work: tuple[Answer, Policy], weakest: list[Weakest]) -> tuple[Answer, Policy]:
    answer, policy = work
    return answer, reduce(merge, weakest).policy(policy)


def _answer(work: tuple[Answer, Policy], blocks: dict[str, Any]) -> Any:
    answer, policy = work
    return answer(policy, Query(**blocks))


def _array(answer: Answer, policy: Policy, query: Query, dtype: type, *width: int) -> da.Array:
    parts = _answers(answer, policy, query)
    rows = _leader(policy, query)
    lengths = rows.chunks[0] if isinstance(rows, da.Array) else [math.nan] * len(parts)
    pieces = [
        da.from_delayed(part, (length, *width), dtype)
        for part, length in zip(parts, lengths, strict=True)
    ]
    return da.concatenate(pieces, allow_unknown_chunksizes=True)


def _decide(policy: Policy, query: Query) -> Any:
    columns = policy.decide(query).table().to_dict(as_series=False)
    return _frame(columns, getattr(_leader(policy, query), "index", None))


def _frame(columns: dict[str, Any], index: Any) -> Any:
    import pandas as pd

    types = {"prediction": object, "floor": np.float64}
    frame = pd.DataFrame(
        {name: pd.Series(cells, dtype=types.get(name, "string")) for name, cells in columns.items()}
    )
    return frame if index is None else frame.set_axis(index)
