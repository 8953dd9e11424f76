"""What a certificate says about new rows, before any target is applied."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from surefloor.data.arrays import Bools, Features, Floats, Ints
from surefloor.data.labels import Label, Labels

Reasons = NDArray[np.int8]


class Reason(IntEnum):
    """Why a row goes to review. Its name, in lower case with spaces, is what users see."""

    NONE = 0
    LOW_FLOOR = 1
    BAD_VALUE = 2
    UNSEEN_GROUP = 3
    OUTLIER = 4
    OUT_OF_RANGE = 5
    UNCOVERED_PREDICTION = 6
    WEAK_SEGMENT = 7

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", " ") if self else ""

    def where(self, rows: Bools) -> Reasons:
        return rows * _CODES[self]


_CODES = [np.int8(reason) for reason in Reason]  # converting a member takes microseconds

MEANINGS = {
    Reason.LOW_FLOOR: "the floor is below the target, though the prediction may still be right",
    Reason.BAD_VALUE: "the row has a missing, non-finite or impossible value",
    Reason.UNSEEN_GROUP: "no labelled row belongs to its group",
    Reason.OUTLIER: "the row is an outlier, far from the training rows",
    Reason.OUT_OF_RANGE: "the score is far outside those of the fit, perhaps in other units",
    Reason.UNCOVERED_PREDICTION: "the labelled rows give no evidence about this prediction",
    Reason.WEAK_SEGMENT: "the row is in a segment whose labelled rows fell short of the target",
}


@dataclass(frozen=True)
class Assessment:
    floor: Floats
    reasons: Reasons  # why a row has no floor at all; NONE for most
    predictions: Labels | None = None
    target_classes: Labels | None = None  # picks a row's target; the floor is conditioned on it
    values: Features | None = None  # the scores or features that the rows were read as
    # For certificates on one score.
    score: Floats | None = None  # on the scale of the steps
    group: Ints | None = None  # -1 where the fit saw no such group
    out_of_range: Bools | None = None
    by: Labels | None = None

    def prediction_at(self, row: int) -> Label | None:
        return None if self.predictions is None else self.predictions.at(row)


@dataclass(frozen=True)
class Explanation:
    """The evidence behind one floor. `str` gives it in words; each kind adds its own fields."""

    floor: float
    prediction: Label | None
    text: str

    def __str__(self) -> str:
        return self.text
