"""The one rule for `y` on new rows.

With predictions, given or read from a model's outputs, `y` is the true label. Without them, it says
whether each row was right. A `y` that cannot mean that is refused.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from surefloor.certificate import Fit, Query
from surefloor.data.labels import Label, Labels, as_labels, meaning, spelling
from surefloor.errors import InputError, listing, row_number
from surefloor.scores.intake.outputs import from_one_hot

# So many rows that speak against y being the labels are no accident of a small batch.
_ENOUGH_ROWS = 8
_USE_CORRECT = "If it says whether each prediction was right, pass it as correct= (--correct)"


def read_y(fit: Fit, query: Query, y: Any, correct: Any) -> tuple[Labels | None, Any]:
    """The true labels, and whether each prediction was right. At most one is not None."""
    if y is None:
        return None, correct
    if correct is not None:
        raise InputError(
            "give the true labels as y, or whether each was right as correct=; not both"
        )
    outcome = as_labels(from_one_hot(y, fit.classes), "y")
    held = outcome.counts()
    if query.predictions is None and not fit.predicts:
        if not _only_flags(held):
            row = int(np.argmax((outcome.among([0, 1]) < 0) & (outcome.codes >= 0)))
            raise InputError(
                f"y is {outcome.at(row)!r} in {row_number(row)}, but with no predictions= it must "
                "say whether each row was right; to give true labels, pass predictions= too"
            )
        return None, outcome

    require_usual_meaning(fit)
    if _only_flags(held):
        predictions = query.predicted(len(outcome)) or fit.assess(query).predictions
        assert predictions is not None
        require_true_labels(held, predictions.counts())
        _require_not_verdicts(outcome, predictions)
    return outcome, None


def require_usual_meaning(fit: Fit) -> None:
    if fit.header.meaning:
        raise InputError(
            f"here right means that {fit.header.meaning}, which true labels cannot tell; say "
            "which rows were right with correct= (--correct)"
        )


def require_true_labels(labels: Collection[Label], predicted: Mapping[Label, int]) -> None:
    """Refuse true or false, or 0 or 1, as the labels of rows that are predicted as other things."""
    if not labels or not _only_flags(labels):
        return
    others = {label: rows for label, rows in predicted.items() if not _only_flags([label])}
    enough = 1 if _booleans(labels) else min(_ENOUGH_ROWS, sum(predicted.values()))
    if others and sum(others.values()) >= enough:
        raise InputError(
            f"y (--label) holds only {listing(labels)}, so it cannot be the true labels of "
            f"predictions such as {listing(others, 3)}. {_USE_CORRECT}"
        )


def _require_not_verdicts(y: Labels, predictions: Labels) -> None:
    """Booleans beside the classes 0 and 1 are labels, unless that turns most of the 0s wrong."""
    if not _booleans(y.values) or _booleans(predictions.values):
        return
    true = y.among([0, 1])[predictions.among([0, 1]) == 0] == 1
    if np.count_nonzero(true) >= _ENOUGH_ROWS and true.mean() > 0.5:
        raise InputError(
            "with predictions, y is the true label, but it is True for most rows that are "
            f"predicted as 0. {_USE_CORRECT}; if these are the labels, give them as 0 and 1"
        )


def _only_flags(labels: Collection[Label]) -> bool:
    return all(meaning(label) in ("0", "1") for label in labels)


def _booleans(labels: Collection[Label]) -> bool:
    return all(spelling(label).lower() in ("true", "false") for label in labels)
