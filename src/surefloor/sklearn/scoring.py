"""A fitted model's predictions, and its confidence in each."""

from typing import Any

import numpy as np
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import Pipeline

from surefloor.data.arrays import Floats, as_floats
from surefloor.data.labels import Labels, as_label, as_labels
from surefloor.errors import InputError, listing


def require_confidence(model: Any) -> None:
    if not (hasattr(model, "predict_proba") or hasattr(model, "decision_function")):
        raise InputError(
            f"{type(model).__name__} has neither predict_proba nor decision_function, so there is "
            "no score to certify; use a classifier that has one, or pass assumption="
        )


def class_scores(model: Any, X: Any) -> Floats:
    """One column for each of `model.classes_`: probabilities if it has them, else margins."""
    require_confidence(model)
    if hasattr(model, "predict_proba"):
        proba = as_floats(model.predict_proba(X), "the result of predict_proba")
        if _is_one_column_for_two(model, proba):
            return np.column_stack([1 - proba, proba])
        if proba.shape[1:] != (len(model.classes_),):
            raise InputError(
                f"predict_proba gave the shape {proba.shape}, but must give one column for each "
                f"of the classes {listing(model_classes(model))}"
            )
        return proba
    margins = as_floats(model.decision_function(X), "the result of decision_function")
    if _is_one_column_for_two(model, margins):
        return np.column_stack([-margins, margins])
    if _is_one_vs_one(model) or margins.shape[1:] != (len(model.classes_),):
        raise InputError(
            "decision_function must give one column for each class; for an SVC, set "
            "decision_function_shape='ovr'"
        )
    # Each class's lead over the best of the others, as with two classes.
    second, first = np.sort(margins, axis=1)[:, -2:].T
    return margins - np.where(margins == first[:, None], second[:, None], first[:, None])


def _is_one_column_for_two(model: Any, scores: Floats) -> bool:
    return scores.shape[1:] in ((), (1,)) and len(model.classes_) == 2


def _is_one_vs_one(model: Any) -> bool:
    """Whether the margins come from an SVC with a column for each pair of classes.

    With three classes there are three pairs, so the shape does not tell.
    """
    if isinstance(model, OneVsRestClassifier | OneVsOneClassifier):
        return False  # their SVCs have two classes each
    if isinstance(model, Pipeline):
        return _is_one_vs_one(model.steps[-1][1])
    for name in ("best_estimator_", "final_estimator_", "estimator_", "estimator"):
        inner = getattr(model, "__dict__", {}).get(name)
        if inner is not None:
            return _is_one_vs_one(inner)
    settings = model.get_params() if hasattr(model, "get_params") else {}
    return any(
        name.endswith("decision_function_shape") and value == "ovo"
        for name, value in settings.items()
    )


def model_classes(model: Any) -> list[Any]:
    return [as_label(label, "a class of the model") for label in model.classes_]


def confidence(model: Any, X: Any, predictions: Labels) -> Floats:
    """The score of the label that `predict` returned, which need not be the top one."""
    scores = class_scores(model, X)
    columns = predictions.among(model_classes(model))
    return np.where(columns >= 0, scores[np.arange(len(scores)), columns], np.nan)


def predicted(model: Any, X: Any) -> Labels:
    return as_labels(model.predict(X), "the result of predict")
