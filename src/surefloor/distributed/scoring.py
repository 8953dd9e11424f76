"""Lazy floors and decisions for Dask collections, with any kind of certificate.

Nothing here warns of bad rows or shifted scores: `decide` names bad rows in its `reason` column.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from surefloor.certificate import Certificate, LabelCertificate, Query
from surefloor.certificate.decisions import TargetLike, Targets
from surefloor.data.arrays import Bools, Floats
from surefloor.distributed.partitions import aligned, opaque, require_settled
from surefloor.errors import InputError


def floor(certificate: Certificate, new: Any, **given: Any) -> da.Array:
    """`certificate.floor` as a lazy array. The keywords are its own, as Dask collections."""
    return _array(_floor, certificate, new, given, np.float64)


def class_floors(certificate: LabelCertificate, new: Any, **given: Any) -> da.Array:
    """`certificate.class_floors` as a lazy (n, classes) array."""
    if not isinstance(certificate, LabelCertificate):
        raise InputError("only the certificates of certify have class_floors; use floor")
    return _array(_class_floors, certificate, new, given, np.float64, len(certificate.classes))


def accept(
    certificate: Certificate,
    new: Any,
    *,
    target: TargetLike = None,
    check_range: bool = True,
    **given: Any,
) -> da.Array:
    """`certificate.accept` as a lazy array."""
    answer = partial(_accept, _targets(certificate, target), check_range)
    return _array(answer, certificate, new, given, bool)


def decide(
    certificate: Certificate,
    new: Any,
    *,
    target: TargetLike = None,
    check_range: bool = True,
    **given: Any,
) -> Any:
    """`certificate.decide` as a lazy data frame, with the partitions and index of `new`.

    Its `prediction` column, where there is one, holds the labels as objects.
    """
    import dask.dataframe as dd

    answer = partial(_decide, _targets(certificate, target), check_range)
    predicts = certificate._predicts() or given.get("predictions") is not None
    index = new._meta.index if hasattr(new, "npartitions") and hasattr(new, "index") else None
    empty: dict[str, Any] = {"prediction": []} if predicts else {}
    meta = _frame(empty | {"floor": [], "decision": [], "reason": []}, index)
    parts = _answers(answer, certificate, new, given)
    divisions = new.divisions if index is not None and new.known_divisions else None
    with dask.config.set({"dataframe.convert-string": False}):  # or the labels would become text
        return dd.from_delayed(parts, meta=meta, divisions=divisions)


def _targets(certificate: Certificate, target: TargetLike) -> Targets:
    targets = certificate._targets(target)
    targets.require_some()
    return targets


def _answers(
    answer: Callable[..., Any], certificate: Certificate, new: Any, given: dict[str, Any]
) -> list[Any]:
    if not isinstance(certificate, Certificate):
        raise InputError("the first argument must be a certificate; surefloor.load opens a file")
    certificate._query(new, **given)
    require_settled(new, "new")  # or the result would not line up with it
    work = opaque((answer, certificate))
    return [dask.delayed(_answer)(work, blocks) for blocks in aligned(new=new, **given)]


def _answer(work: Any, blocks: dict[str, Any]) -> Any:
    answer, certificate = work
    return answer(certificate, Query(**blocks))


def _array(
    answer: Callable[..., Any],
    certificate: Certificate,
    new: Any,
    given: dict[str, Any],
    dtype: type,
    *width: int,
) -> da.Array:
    parts = _answers(answer, certificate, new, given)
    lengths = new.chunks[0] if isinstance(new, da.Array) else [math.nan] * len(parts)
    pieces = [
        da.from_delayed(part, (length, *width), dtype)
        for part, length in zip(parts, lengths, strict=True)
    ]
    return da.concatenate(pieces, allow_unknown_chunksizes=True)


def _floor(certificate: Certificate, query: Query) -> Floats:
    return certificate._assess(query).floor


def _class_floors(certificate: LabelCertificate, query: Query) -> Floats:
    return certificate._class_floors(query).table


def _accept(targets: Targets, check_range: bool, certificate: Certificate, query: Query) -> Bools:
    return certificate._assess(query).decide(targets, check_range) == 0


def _decide(targets: Targets, check_range: bool, certificate: Certificate, query: Query) -> Any:
    assessment = certificate._assess(query)
    table = assessment.table(assessment.decide(targets, check_range))
    return _frame(table.to_dict(as_series=False), getattr(query.new, "index", None))


def _frame(columns: dict[str, Any], index: Any) -> Any:
    import pandas as pd

    types = {"prediction": object, "floor": np.float64, "decision": "string", "reason": "string"}
    frame = pd.DataFrame(
        {name: pd.Series(cells, dtype=types[name]) for name, cells in columns.items()}
    )
    return frame if index is None else frame.set_axis(index)
