"""From floors to decisions: targets, and the reasons for sending a row to review."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from surefloor.data.arrays import Bools, Floats, as_probability
from surefloor.data.labels import Index, Label, Labels, as_label, distinct
from surefloor.errors import InputError, listing

if TYPE_CHECKING:
    import polars as pl

TargetLike = float | Mapping[Any, float] | None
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

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", " ") if self else ""


@dataclass(frozen=True)
class Targets:
    """One target for every row, or one for each class."""

    common: float | None = None
    by_class: tuple[tuple[Label, float], ...] = ()

    @classmethod
    def of(cls, target: TargetLike) -> "Targets":
        if target is None:
            return cls()
        if not isinstance(target, Mapping):
            return cls(as_probability(target, "target"))
        levels = {
            as_label(label, "a class of target"): as_probability(level, f"target[{label!r}]")
            for label, level in target.items()
        }
        if not levels or len(distinct(levels)) < len(target):
            raise InputError(f"target={target!r} must name each class once")
        return cls(by_class=tuple((label, levels[label]) for label in distinct(levels)))

    def __bool__(self) -> bool:
        return self.common is not None or bool(self.by_class)

    @property
    def plain(self) -> float | dict[Label, float] | None:
        return dict(self.by_class) or self.common

    def for_labels(self, labels: Iterable[Label]) -> list[float | None]:
        """Each label's target, or None where it has none."""
        index = Index([label for label, _ in self.by_class])
        levels = [*(level for _, level in self.by_class), self.common]
        return [levels[index.find(label)] for label in labels]

    def require(self, classes: Iterable[Label]) -> None:
        """Refuse targets by class that leave a class out."""
        classes = list(classes)
        levels = self.for_labels(classes)
        missing = [label for label, level in zip(classes, levels, strict=True) if level is None]
        if self.by_class and missing:
            raise InputError(
                f"target names {listing(dict(self.by_class))} but not {listing(missing)}; "
                "give every class a target, or one number for all"
            )

    def require_some(self) -> None:
        if not self:
            raise InputError("this certificate was fitted with no target; pass target= (--target)")

    def for_rows(self, classes: Labels | None) -> float | Floats:
        """The floor that each row must reach."""
        if self.common is not None:
            return self.common
        self.require_some()
        if classes is None:
            raise InputError(
                "a target for each class needs floors for each class; refit with per_class=True "
                "(--per-class), or give one target"
            )
        levels = [level or np.inf for level in self.for_labels(classes.values)]
        return np.array([*levels, np.inf])[classes.codes]


@dataclass(frozen=True)
class Assessment:
    """What a certificate says about new rows, before any target is applied."""

    floor: Floats
    reasons: Reasons  # why a row has no floor at all; NONE for most
    predictions: Labels | None = None
    target_classes: Labels | None = None  # picks a row's target; the floor is conditioned on it
    score: Floats | None = None  # for certificates on one score
    out_of_range: Bools | None = None

    def decide(self, targets: Targets, check_range: bool = True) -> Reasons:
        """Each row's reason for review; NONE where it is accepted."""
        low = ~(self.floor >= targets.for_rows(self.target_classes))
        reasons = low * np.int8(Reason.LOW_FLOOR)
        if check_range and self.out_of_range is not None:
            reasons[self.out_of_range] = Reason.OUT_OF_RANGE
        return np.where(self.reasons, self.reasons, reasons)

    def table(self, reasons: Reasons, predictions: bool = True) -> "pl.DataFrame":
        """The columns prediction (where known), floor, decision and reason."""
        import polars as pl

        columns = [
            pl.Series("floor", self.floor),
            pl.Series("decision", ["accept", "review"]).gather((reasons != 0).view(np.int8)),
            pl.Series("reason", [reason.text for reason in Reason]).gather(reasons),
        ]
        if predictions and self.predictions is not None:
            values, codes = self.predictions.values, self.predictions.codes
            labels = pl.Series("prediction", [*values, None], strict=False)
            columns.insert(0, labels.gather(np.where(codes < 0, len(values), codes)))
        return pl.DataFrame(columns)
