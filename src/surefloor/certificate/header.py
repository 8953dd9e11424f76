"""The part of a certificate that does not depend on its method."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surefloor.certificate.promise import Guarantee, Topic
from surefloor.certificate.sampling import Sampling
from surefloor.certificate.storage import Contents
from surefloor.certificate.targets import MissLimits, Targets


@dataclass(frozen=True)
class Header:
    guarantee: Guarantee
    targets: Targets
    digest: int  # of the labelled rows, so that an audit can tell when it is given them again
    notes: tuple[str, ...] = ()  # what the user should know about this fit
    columns: tuple[tuple[str, tuple[str, ...]], ...] = ()  # the table columns, by role
    model_id: str | None = None
    meaning: str | None = None  # of "right", where the user defined it
    per_unit: bool = False  # whether one row of each unit was kept
    sampled: Sampling = Sampling()  # noqa: RUF009
    max_miss: MissLimits = MissLimits()  # noqa: RUF009

    @property
    def whole(self) -> bool:
        """Whether the floors are for whole units, each with all its rows."""
        return self.guarantee.has(Topic.WHOLE)

    @property
    def per_unit_and_group(self) -> bool:
        """Whether the promise is for a random row of a unit within its group."""
        return self.guarantee.has(Topic.UNIT_IN_GROUP)

    @property
    def conditions(self) -> tuple[str, ...]:
        """What every guarantee needs, with the exceptions that this one allows for."""
        has = self.guarantee.has
        compared = ", except in this comparison" if has(Topic.COMPARISON, Topic.CASCADE) else ""
        repeated = ", unless it is named as one unit" if self.per_unit or self.whole else ""
        sampled = ", except at the stated sampling rates" if self.sampled else ""
        chained = ", except the earlier stages" if has(Topic.PASSED_ON) else ""
        alike = "For a limit on misses, the new rows of its class are like the labelled ones."
        return (
            *([alike] if self.max_miss else []),
            f"The labelled rows were not used to train, tune or choose the model{compared}.",
            f"The labelled rows are independent. No item appears many times{repeated}. No row was "
            f"kept or dropped because of its label{sampled}.",
            f"No other model, rule or column chose which rows were labelled, or which are sent "
            f"here{chained}.",
            "The target and the settings were chosen before seeing the result. Nobody fitted "
            "several times and kept the best result.",
            "The model's inputs and scores mean the same on new data as on the labelled data.",
        )

    def contents(self) -> dict[str, Any]:
        return {
            "guarantee": self.guarantee.contents(),
            "target": {
                "common": self.targets.common,
                "classes": [label for label, _ in self.targets.by_class],
                "levels": np.array([level for _, level in self.targets.by_class], dtype=float),
            },
            "digest": str(self.digest),
            "notes": self.notes,
            "columns": dict(self.columns),
            "model_id": self.model_id,
            "meaning": self.meaning,
            "per_unit": self.per_unit,
            "sampled": self.sampled.contents(),
            "max_miss": self.max_miss.contents(),
        }

    @classmethod
    def read(cls, file: Contents) -> "Header":
        columns = file.section("columns")
        digest = file.text("digest")
        file.require(digest.isdecimal() and len(digest) <= 20, "digest")
        max_miss = MissLimits()
        if file.has("max_miss"):
            max_miss = MissLimits.read(file.section("max_miss"))
        return cls(
            guarantee=Guarantee.read(file.section("guarantee")),
            targets=_read_targets(file.section("target")),
            digest=int(digest),
            notes=file.texts("notes"),
            columns=tuple((role, columns.texts(role)) for role in columns.names()),
            model_id=file.text("model_id") if file.has("model_id") else None,
            meaning=file.text("meaning") if file.has("meaning") else None,
            per_unit=file.flag("per_unit"),
            sampled=Sampling.read(file.section("sampled")) if file.has("sampled") else Sampling(),
            max_miss=max_miss,
        )


def _read_targets(file: Contents) -> Targets:
    low = 5e-324  # a target of 0 would accept every row
    high = 1 - 2**-53
    classes = file.labels("classes")
    levels = file.floats("levels", len(classes), low=low, high=high).tolist()
    common = file.number("common", low, high) if file.has("common") else None
    file.require(common is None or not classes, "common")
    return Targets(common, tuple(zip(classes, levels, strict=True)))
