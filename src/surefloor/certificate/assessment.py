"""What a certificate says about new rows, before any target is applied."""

from dataclasses import dataclass, replace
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
    WEAK_CLASS = 8
    WEAK_TOP = 9
    WEAK_UNITS = 10
    NEXT_MODEL = 11
    MISS_LIMIT = 12

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", " ") if self else ""

    def where(self, rows: Bools) -> Reasons:
        return rows * _CODES[self]


_CODES = [np.int8(reason) for reason in Reason]  # converting a member takes microseconds

MEANINGS = {
    Reason.LOW_FLOOR: "the floor is below the target, though the prediction may still be right",
    Reason.BAD_VALUE: "the row has a missing, non-finite or impossible value",
    Reason.UNSEEN_GROUP: "its group had no labelled rows, or too few to name (under five)",
    Reason.OUTLIER: "the row is an outlier, far from the training rows",
    Reason.OUT_OF_RANGE: "the score is far outside those of the fit, perhaps in other units",
    Reason.UNCOVERED_PREDICTION: "the labelled rows give no evidence about this prediction",
    Reason.WEAK_SEGMENT: "the row is in a segment whose labelled rows fell short of the target",
    Reason.WEAK_CLASS: "the labelled rows with this prediction fell short of the target",
    Reason.WEAK_TOP: "the labelled rows with the best scores fell short of their floors",
    Reason.WEAK_UNITS: "at this score, the rows of all units together fell short of the target",
    Reason.NEXT_MODEL: "the row needs a later model of the cascade, which has not scored it yet",
    Reason.MISS_LIMIT: "accepting rows with this score could break the limit on misses",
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
    by: Labels | None = None
    signals: Floats | None = None  # what a learned ranking made the score from
    lowered: Reasons | None = None  # where the guard lowered a floor that had reached the target
    # For a cascade, whose `score` is that of its first model.
    model: Labels | None = None  # the one that answered, or the one to ask next
    leads: Bools | None = None  # where whole units are decided: one row of each
    stages: tuple["Assessment", ...] = ()  # of all the rows, whether or not they get there

    def stopped(self, reasons: Reasons | None) -> "Assessment":
        """With floor 0 for the rows that have one of these reasons. Earlier reasons come first."""
        if reasons is None or not np.count_nonzero(reasons):
            return self
        reasons = np.where(self.reasons, self.reasons, reasons)
        return replace(self, floor=np.where(reasons, 0.0, self.floor), reasons=reasons)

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
