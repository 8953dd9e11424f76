"""The keywords for the model's own `fit`, and the check that they hold no certifying rows."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object

from surefloor.data.arrays import Ints
from surefloor.data.hashing import Hashes
from surefloor.data.labels import Column
from surefloor.data.splitting import overlap_notes
from surefloor.sklearn.containers import (
    Rows,
    count_rows,
    dimensions,
    is_array_like,
    row_hashes,
    take,
)
from surefloor.sklearn.scoring import class_scores

NOT_WEIGHED = (
    "weights and other fit parameters affect only the model's training, never the certificate; if "
    "rows were sampled by their label, give the wrapper their rates as sampled="
)
_VOID = (
    "the guarantee does not hold if they affect training, as in early stopping, so use validation "
    "rows that are not in X"
)


def router(model: Any) -> MetadataRouter:
    calls = MethodMapping().add(caller="fit", callee="fit")
    return MetadataRouter(owner="CertifiedClassifier").add(model=model, method_mapping=calls)


def routed(model: Any, given: Mapping[str, Any], groups: Column | None) -> dict[str, Any]:
    """The parameters under the names that the model takes, with `groups` where it needs them."""
    if not get_config()["enable_metadata_routing"]:
        return {name: groups for name in _group_keywords(model) if groups is not None} | {**given}
    offered = {**given} if groups is None else {**given, "groups": groups}
    requested = {name: offered[name] for name in router(model).consumes("fit", offered)}
    others = {name: value for name, value in given.items() if name not in requested}
    return others | router(model).route_params(caller="fit", params=requested).model.fit


def _group_keywords(model: Any) -> Iterator[str]:
    """How each search that splits by group takes its groups, without metadata routing."""
    if isinstance(model, Pipeline):
        for step, inner in model.steps:
            yield from (f"{step}__{name}" for name in _group_keywords(inner))
    elif get_routing_for_object(getattr(model, "cv", None)).consumes("split", ["groups"]):
        yield "groups"


def for_rows(parameters: Mapping[str, Any], rows: Ints, count: int) -> dict[str, Any]:
    """As in scikit-learn, a parameter with one value for each of `count` rows is cut to these."""

    def one_a_row(value: Any) -> bool:
        return is_array_like(value) and dimensions(value) > 0 and count_rows(value) == count

    return {name: take(v, rows) if one_a_row(v) else v for name, v in parameters.items()}


def notes(parameters: Mapping[str, Any], model: Any, held: Rows | None) -> tuple[str, ...]:
    """Notes on weights, and on any parameter that holds some of the `held` rows."""
    found: list[str] = []
    for name, value in parameters.items():
        if name.rpartition("__")[2] == "sample_weight" and value is not None:
            found.append(NOT_WEIGHED)
        elif held is not None:
            shared = {_shares(table, held, model) for table in _tables(value, dimensions(held))}
            if True in shared:
                found.append(f"{name} holds calibration rows; {_VOID}")
            elif None in shared:
                found.append(f"cannot check whether {name} holds calibration rows; {_VOID}")
    return tuple(dict.fromkeys(found))


def _tables(value: Any, wanted: int) -> Iterator[Any]:
    """Everything in a parameter that has as many dimensions as X, however it is nested."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if dimensions(value) == wanted and count_rows(value):
        yield value
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _tables(part, wanted)


def _shares(table: Any, held: Rows, model: Any) -> bool | None:
    """Whether they share more rows than repeats in the data explain. None if we cannot tell."""
    if is_array_like(table):
        return _overlap(row_hashes(table), row_hashes(held))
    # Only the model can read this container, so know its rows by the model's outputs.
    try:
        theirs, ours = (row_hashes(class_scores(model, X)) for X in (table, held))
    except Exception:  # any library's error, as from a pipeline's first step
        return None
    return _overlap(theirs, ours) or (None if len(np.unique(ours)) < len(ours) / 2 else False)


def _overlap(first: Hashes, second: Hashes) -> bool:
    # Both ways, since either may be a small part of the other.
    return bool(overlap_notes(first, second) or overlap_notes(second, first))
