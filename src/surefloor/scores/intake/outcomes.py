"""The one rule for `y` on new rows: is it the true labels, or which predictions were right?"""

from typing import Any

import numpy as np

from surefloor.certificate import Fit
from surefloor.data.labels import Labels, as_labels
from surefloor.errors import InputError, warn
from surefloor.scores.intake.outputs import from_one_hot

# So many predictions of classes that y never holds are no accident of a small batch.
_ENOUGH_OTHERS = 8


def read_outcome(
    fit: Fit, y: Any, correct: Any, predictions: Any, *, updating: bool = False
) -> tuple[Labels | None, Any]:
    """The true labels, and whether each prediction was right. At most one is not None."""
    if y is None:
        return None, correct
    if correct is not None:
        raise InputError(
            "give the true labels as y, or whether each was right as correct=; not both"
        )
    outcome = as_labels(from_one_hot(y, fit.classes), "y")
    if not fit.predicts and (predictions is None or _is_verdict(outcome, predictions, updating)):
        if predictions is None and "label" in dict(fit.header.columns):
            warn(
                "with no predictions=, y is read as whether each prediction was right. If it holds "
                "true labels, pass predictions= too; if not, pass it as correct="
            )
        return None, outcome
    require_usual_meaning(fit)
    return outcome, None


def require_usual_meaning(fit: Fit) -> None:
    if fit.header.meaning:
        raise InputError(
            f"here right means that {fit.header.meaning}, which true labels cannot tell; say "
            "which rows were right with correct= (--correct)"
        )


def _is_verdict(y: Labels, predictions: Any, updating: bool) -> bool:
    if ((y.among([0, 1]) < 0) & (y.codes >= 0)).any():
        return False
    predicted = as_labels(predictions, "predictions", len(y))
    others = np.count_nonzero((predicted.among([0, 1]) < 0) & (predicted.codes >= 0))
    y_flags, predicted_flags = (all(type(v) is bool for v in c.values) for c in (y, predicted))
    if others and (y_flags or others >= min(_ENOUGH_OTHERS, len(y))):
        return True
    # Among the classes 0 and 1 the two look alike. Each caller keeps the one reading that it has
    # always taken, and refuses the other, so no y is ever read in two ways.
    verdict = bool(others) or (y_flags and not predicted_flags)
    if verdict != updating:
        raise InputError(
            "it is unclear whether y holds true labels or says which predictions were right; use "
            "correct= instead, such as correct=(y == predictions)"
        )
    return verdict
