"""A fitted model's predictions, and its confidence in each."""

from typing import Any

import numpy as np

from surefloor.data.arrays import Floats, as_floats
from surefloor.data.labels import Labels, as_label, as_labels
from surefloor.errors import InputError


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
        return as_floats(model.predict_proba(X), "the result of predict_proba")
    margins = as_floats(model.decision_function(X), "the result of decision_function")
    if margins.ndim == 1:
        return np.column_stack([-margins, margins])
    settings = model.get_params() if hasattr(model, "get_params") else {}
    pairwise = any(
        name.endswith("decision_function_shape") and value == "ovo"
        for name, value in settings.items()
    )
    if pairwise or margins.shape[1] != len(model.classes_):
        raise InputError(
            "decision_function must give one column for each class; for an SVC, set "
            "decision_function_shape='ovr'"
        )
    # Each class's lead over the best of the others, as with two classes.
    second, first = np.sort(margins, axis=1)[:, -2:].T
    return margins - np.where(margins == first[:, None], second[:, None], first[:, None])


def model_classes(model: Any) -> list[Any]:
    return [as_label(label, "a class of the model") for label in model.classes_]


def confidence(model: Any, X: Any, predictions: Labels) -> Floats:
    """The score of the label that `predict` returned, which need not be the top one."""
    scores, columns = class_scores(model, X), predictions.among(model_classes(model))
    return np.where(columns >= 0, scores[np.arange(len(scores)), columns], np.nan)


def predicted(model: Any, X: Any) -> Labels:
    return as_labels(model.predict(X), "the result of predict")
