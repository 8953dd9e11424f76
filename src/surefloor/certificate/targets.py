"""The floor that a row must reach to be accepted."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefloor.certificate.promise import percent
from surefloor.data.arrays import Floats, as_probability
from surefloor.data.labels import Index, Label, Labels, as_label, distinct
from surefloor.errors import InputError, abridged, listing

TargetLike = float | Mapping[Any, float] | None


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

    def __str__(self) -> str:
        each = (f"{label}: {percent(level)}" for label, level in self.by_class)
        return percent(self.common) if self.common else abridged(each, 12) or "none"

    @property
    def levels(self) -> list[float]:
        """The distinct targets, rising."""
        return [self.common] if self.common else sorted({level for _, level in self.by_class})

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

    def for_rows(self, classes: Labels | None) -> float | Floats:
        """The floor that each row must reach; infinite where it has no target."""
        if not self.by_class:
            return self.common or np.inf
        if classes is None:
            raise InputError(
                "a target for each class needs floors for each class; refit with per_class=True "
                "(--per-class), or give one target"
            )
        levels = [level or np.inf for level in self.for_labels(classes.values)]
        return np.array([*levels, np.inf])[classes.codes]
