"""The part of a certificate that does not depend on its method."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from surefloor.certificate.guarantee import ONLY_USE, PASSED_ON, UNCHOSEN, Guarantee
from surefloor.certificate.sampling import Sampling
from surefloor.certificate.storage import Contents
from surefloor.certificate.targets import Targets

if TYPE_CHECKING:
    from surefloor.certificate.fitting import Settings

_IN_GROUP = "'s rows in that group"  # saved in guarantees, so never reword it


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

    @property
    def per_unit_and_group(self) -> bool:
        """Whether the promise is for a random row of a unit within its group."""
        return self.per_unit and _IN_GROUP in self.guarantee.given

    @property
    def conditions(self) -> tuple[str, ...]:
        """What every guarantee needs, with the exceptions that this one allows for."""
        compared = ", except in this comparison" * (ONLY_USE in self.guarantee.assumption)
        repeated = ", unless it is named as one unit" * self.per_unit
        sampled = ", except at the stated sampling rates" * bool(self.sampled)
        chained = ", except the earlier stages" * (PASSED_ON in self.guarantee.given)
        return (
            f"The labelled rows were not used to train, tune or choose the model{compared}.",
            f"The labelled rows are independent. No item appears many times{repeated}. No row was "
            f"kept or dropped because of its label{sampled}.",
            f"No other model, rule or column chose which rows were labelled, or which are sent "
            f"here{chained}.",
            "The target and the settings were chosen before seeing the result. Nobody fitted "
            "several times and kept the best result.",
            "The model's inputs and scores mean the same on new data as on the labelled data.",
        )

    def under(self, settings: "Settings", by_group: bool = False) -> "Header":
        """With what the user said about the rows, in the fields and in the guarantee.

        `by_group` says that a unit gave one row to each group.
        """
        promise, meaning, sampled = self.guarantee, settings.meaning, settings.sampled
        event, given, assumption = promise.event, promise.given, promise.assumption
        per_unit = sampled.per_unit
        if meaning:
            event += f" (meaning: {meaning})"
        given += "".join(f", and that {clause}" for clause in settings.given)
        if per_unit:
            given += ", for a row drawn at random from a new unit"
            given += _IN_GROUP * by_group
            kept = "one row of each was kept" + " in each group" * by_group
            assumption += f"; and that units are independent ({kept})"
        if sampled:
            assumption += (
                f"; and that rows were kept at random by true label: {sampled}, and all others"
            )
        assumption += "".join(f"; and that {clause}" for clause in settings.assumed)
        if promise.delta:
            assumption += f"; and that {UNCHOSEN}"
        promise = replace(promise, event=event, given=given, assumption=assumption)
        return replace(
            self,
            guarantee=promise,
            notes=settings.notes + self.notes,
            meaning=meaning,
            per_unit=per_unit,
            sampled=sampled,
            model_id=settings.model_id,
        )

    def contents(self) -> dict[str, Any]:
        return {
            "guarantee": asdict(self.guarantee) | {"delta": float(self.guarantee.delta)},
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
        }

    @classmethod
    def read(cls, file: Contents) -> "Header":
        promise, columns, digest = (
            file.section("guarantee"),
            file.section("columns"),
            file.text("digest"),
        )
        file.require(digest.isdecimal() and len(digest) <= 20, "digest")
        return cls(
            Guarantee(
                promise.text("event"),
                promise.text("given"),
                promise.text("assumption"),
                promise.number("delta", 0, 1),
                promise.integer("rows"),
            ),
            _read_targets(file.section("target")),
            int(digest),
            file.texts("notes"),
            tuple((role, columns.texts(role)) for role in columns.names()),
            file.text("model_id") if file.has("model_id") else None,
            file.text("meaning") if file.has("meaning", since=2) else None,
            file.has("per_unit", since=2) and file.flag("per_unit"),
            Sampling.read(file.section("sampled")) if file.has("sampled", since=2) else Sampling(),
        )


def _read_targets(file: Contents) -> Targets:
    low, high = 5e-324, 1 - 2**-53  # a target of 0 would accept every row
    classes = file.labels("classes")
    levels = file.floats("levels", len(classes), low=low, high=high).tolist()
    common = file.number("common", low, high) if file.has("common") else None
    file.require(common is None or not classes, "common")
    return Targets(common, tuple(zip(classes, levels, strict=True)))
