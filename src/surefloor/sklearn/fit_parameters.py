"""The keywords for the model's own `fit`, and the certifying rows that they hold."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object

from surefloor.data.arrays import Bools, Ints
from surefloor.data.labels import Column
from surefloor.data.splitting import also_among, without_training_note
from surefloor.errors import InputError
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
# Keywords for validation rows. Whatever they hold is checked, even if it has no shape.
_FOR_VALIDATION = re.compile(r"(.*__)?((evals?|val|valid|validation)(_sets?|_data(set)?)?|eval_X)")


def router(model: Any) -> MetadataRouter:
    calls = MethodMapping().add(caller="fit", callee="fit")
    return MetadataRouter(owner="CertifiedClassifier").add(model=model, method_mapping=calls)


def routed(model: Any, given: Mapping[str, Any], groups: Column | None) -> dict[str, Any]:
    """The parameters under the names that the model takes, with `groups` where it needs them."""
    if not get_config()["enable_metadata_routing"]:
        return {name: groups for name in _group_keywords(model) if groups is not None} | {**given}
    offered = {**given} if groups is None else {**given, "groups": groups}
    requested = {name: offered[name] for name in router(model).consumes("fit", offered)}
    # The wrapper may have been given weights for its own sake, which the model has turned down.
    settled = requested.keys() | set(_declined(get_routing_for_object(model)))
    others = {name: value for name, value in given.items() if name not in settled}
    return others | router(model).route_params(caller="fit", params=requested).model.fit


def _declined(routing: Any) -> Iterator[str]:
    """The parameters that a model, or a step of it, has asked not to be given."""
    if isinstance(routing, MetadataRouter):
        for _, route in routing:
            yield from _declined(route.router)
    else:
        yield from (name for name, wish in routing.fit.requests.items() if wish is False)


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


def weight_notes(parameters: Mapping[str, Any]) -> tuple[str, ...]:
    weighed = any(_is_weights(name) and value is not None for name, value in parameters.items())
    return (NOT_WEIGHED,) if weighed else ()


def _is_weights(name: str) -> bool:
    return name.rpartition("__")[2] == "sample_weight"


def seen_in(parameters: Mapping[str, Any], model: Any, held: Rows) -> tuple[Bools, tuple[str, ...]]:
    """Which `held` rows reached the model through a parameter, such as `eval_set`; and notes."""
    seen = np.zeros(count_rows(held), bool)
    holders = []
    for name, value in parameters.items():
        if _is_weights(name):
            continue
        for table in _tables(value, dimensions(held), bool(_FOR_VALIDATION.fullmatch(name))):
            shared = _shared(table, held, model)
            if shared is None:
                raise InputError(
                    f"{name} holds a {type(table).__name__} that the wrapper cannot read, so its "
                    "rows may be among those that certify the model; pass arrays or data frames, "
                    f"as in {name}=[(X_valid, y_valid)], or train the model yourself and wrap it "
                    "in a FrozenEstimator"
                )
            if shared.any():
                seen |= shared
                holders.append(name)
    where = " or ".join(dict.fromkeys(holders))
    return seen, without_training_note(seen, f"in {where}")


def _tables(value: Any, wanted: int, shapeless_too: bool) -> Iterator[Any]:
    """Everything in a parameter that has as many dimensions as X, however it is nested."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if dimensions(value) == wanted and count_rows(value):
        yield value
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _tables(part, wanted, shapeless_too)
    elif shapeless_too and not (value is None or np.isscalar(value) or hasattr(value, "shape")):
        yield value


def _shared(table: Any, held: Rows, model: Any) -> Bools | None:
    """The held rows that are in the table. None if we cannot tell."""
    if is_array_like(table):
        return also_among(row_hashes(table), row_hashes(held))
    # Only the model can read this container, so know its rows by the model's outputs.
    try:
        theirs = row_hashes(class_scores(model, table))
    except Exception:  # any library's error, as from a pipeline's first step
        return None
    ours = row_hashes(class_scores(model, held))
    # Leaving rows out by outputs that many share would leave out whole ranges of the score.
    return None if len(np.unique(ours)) < len(ours) / 2 else also_among(theirs, ours)
