"""What accepted rows must meet: the target for their floors, and any limit on misses."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from surefloor.certificate.promise import Clause, Topic, percent
from surefloor.certificate.storage import Contents
from surefloor.data.arrays import Floats, as_probability
from surefloor.data.labels import Index, Label, Labels, as_label, distinct
from surefloor.errors import InputError, abridged, listing

TargetLike = float | Mapping[Any, float] | None
MaxMiss = Mapping[Any, float] | None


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


@dataclass(frozen=True)
class MissLimits:
    by_class: tuple[tuple[Label, float], ...] = ()

    @classmethod
    def of(cls, max_miss: MaxMiss) -> Self:
        if max_miss is None:
            return cls()
        if not isinstance(max_miss, Mapping) or not max_miss:
            raise InputError(
                f"max_miss={max_miss!r:.60} must name a true label and its limit: {{'fraud': 0.1}}"
            )
        limits = {
            as_label(label, "a label of max_miss"): as_probability(share, f"max_miss[{label!r}]")
            for label, share in max_miss.items()
        }
        if len(distinct(limits)) < len(max_miss):
            raise InputError(f"max_miss={max_miss!r} must name each label once")
        return cls(tuple((label, limits[label]) for label in distinct(limits)))

    def __bool__(self) -> bool:
        return bool(self.by_class)

    def clauses(self, per_unit: bool = False) -> tuple[Clause, ...]:
        weighted = ", counting equally each unit that has such rows" if per_unit else ""
        return tuple(
            Clause(
                Topic.MISSES,
                f"at most {percent(share)} of the rows whose true label is {label!r} are accepted "
                f"with another label{weighted}",
            )
            for label, share in self.by_class
        )

    def contents(self) -> dict[str, Any] | None:
        limits = dict(self.by_class)
        if not limits:
            return None
        return {"labels": list(limits), "shares": np.array(list(limits.values()))}

    @classmethod
    def read(cls, file: Contents) -> Self:
        labels = file.labels("labels")
        shares = file.floats("shares", len(labels), low=5e-324, high=1 - 2**-53)
        return cls(tuple(zip(labels, shares.tolist(), strict=True)))
