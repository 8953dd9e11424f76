"""The part of a certificate that does not depend on its method."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from surefloor.certificate.guarantee import Guarantee
from surefloor.certificate.storage import Contents
from surefloor.certificate.targets import Targets


@dataclass(frozen=True)
class Header:
    guarantee: Guarantee
    targets: Targets
    digest: int  # of the labelled rows, so that an audit can tell when it is given them again
    notes: tuple[str, ...] = ()  # what the user should know about this fit
    columns: tuple[tuple[str, tuple[str, ...]], ...] = ()  # the table columns, by role
    model_id: str | None = None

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
        )


def _read_targets(file: Contents) -> Targets:
    low, high = 5e-324, 1 - 2**-53  # a target of 0 would accept every row
    classes = file.labels("classes")
    levels = file.floats("levels", len(classes), low=low, high=high).tolist()
    common = file.number("common", low, high) if file.has("common") else None
    file.require(common is None or not classes, "common")
    return Targets(common, tuple(zip(classes, levels, strict=True)))
