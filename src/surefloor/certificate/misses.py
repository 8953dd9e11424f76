"""Limits on the share of a true class that is accepted with another label."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from surefloor.certificate.promise import Clause, Topic, percent
from surefloor.certificate.storage import Contents
from surefloor.data.arrays import as_probability
from surefloor.data.labels import Label, as_label, distinct
from surefloor.errors import InputError

MaxMiss = Mapping[Any, float] | None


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
