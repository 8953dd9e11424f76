"""The one interface between a kind of certificate and the rest of the package."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from surefloor.certificate import storage
from surefloor.certificate.assessment import Assessment, Explanation, Reasons
from surefloor.certificate.cutoffs import Cutoffs
from surefloor.certificate.header import Header
from surefloor.certificate.inputs import Input, Query
from surefloor.certificate.profile import Profile
from surefloor.certificate.promise import floor_text
from surefloor.certificate.targets import Targets
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.class_scores import top_entries
from surefloor.data.grouping import Combination
from surefloor.data.hashing import digest
from surefloor.data.labels import Label, Labels
from surefloor.errors import InputError, abridged

HOLDS_LABELLED_ROWS = (
    "this certificate holds labelled rows, and a map of its floors can reveal them; protect both "
    "as you protect that data"
)


class WeakSegment(NamedTuple):
    """A row of `Certificate.segments`."""

    segment: str
    rows: int
    right: float


@dataclass(frozen=True, eq=False, repr=False)
class Fit(ABC):
    """What a `Certificate` holds. Each subclass is one kind; users never see it."""

    kind: ClassVar[str]  # its name in files and in the registry
    header: Header

    def __post_init__(self) -> None:
        _freeze(self)

    # What every kind supplies.

    @property
    @abstractmethod
    def inputs(self) -> tuple[Input, ...]:
        """What `floor` takes, `new` first."""

    @abstractmethod
    def assess(self, query: Query) -> Assessment:
        """Floors for any rows, bad ones too. Never warns."""

    @abstractmethod
    def contents(self) -> dict[str, Any]:
        """Nested dicts of JSON values and arrays, for `read`."""

    @classmethod
    @abstractmethod
    def read(cls, header: Header, file: storage.Contents) -> Self:
        """The fit that `contents` described. A file can say anything, so check all of it."""

    # What a kind may supply.

    def views(self, targets: Targets) -> tuple[object, ...]:
        """Descriptions from `certificate.views` or `scores.view`. With none, pages are generic."""
        return ()

    def cutoffs(self, targets: Targets) -> Cutoffs | None:
        """The scores that are accepted, where floors are steps along one."""
        return None

    def class_floors(self, query: Query) -> Assessment:
        """An assessment with no predictions, whose `floor` has a column for each class."""
        raise InputError("class_floors needs a certificate from certify(); use floor")

    def ceiling(self, query: Query) -> tuple[Floats, Reasons]:
        reasons = self.assess(query).reasons
        return np.ones(len(reasons)), reasons

    def explain(self, row: Assessment) -> Explanation:
        """The evidence behind the floor of one row that has no reason to lack one."""
        floor = float(row.floor[0])
        return Explanation(floor, row.prediction_at(0), f"Floor {floor_text(floor)}.")

    def cause(self, query: Query, row: Assessment) -> str:
        """Any sentences to add to one row's reason for floor 0, each after a space."""
        return ""

    def facts(self) -> dict[str, Any]:
        """What `show` prints: JSON values under snake_case names."""
        return {}

    def check_override(self, targets: Targets) -> None:  # noqa: B027
        """Refuse or warn about a target that differs from the fit's."""

    def fingerprint(self, rows: Assessment, truth: Labels | None, right: Bools | Ints) -> int:
        """What `Header.digest` would be, had these been the labelled rows; -1 if unknown."""
        return -1 if rows.values is None else digest(rows.values.values, right)

    @property
    def classes(self) -> tuple[Label, ...]:
        return ()

    @property
    def predicts(self) -> bool:
        """Whether it can tell a row's prediction without being given it."""
        return False

    @property
    def by_prediction(self) -> bool:
        """Whether the promise holds within each predicted class, so that audits check each."""
        return self.profile is None

    @property
    def all_labels(self) -> tuple[Label, ...]:
        """The only true labels that there are, where the assumption says so."""
        return ()

    @property
    def caveats(self) -> tuple[str, ...]:
        """What whoever loads it must be told."""
        return ()

    @property
    def privacy(self) -> str | None:
        """What it holds that must be protected, if anything."""
        return None

    @property
    def routes(self) -> tuple[str, ...]:
        """Sentences on which rows a cascade passes from one model to the next."""
        return ()

    @property
    def lowerings(self) -> tuple[str, ...]:
        """Sentences on what the guard lowered, and why."""
        return ()

    @property
    def remarks(self) -> tuple[str, ...]:
        """Sentences on what the fit learned, for the summary of `surefloor fit`."""
        return ()

    @property
    def rows_a_second(self) -> int | None:
        """Roughly how fast it scores, if that is slow."""
        return None

    @property
    def segments(self) -> tuple[WeakSegment, ...] | None:
        """The weak segments that it found; None if it did not search."""
        return None

    @property
    def has_class_floors(self) -> bool:
        return False

    @property
    def profile(self) -> Profile | None:
        """How scores were spread at the fit, to notice a shift."""
        return None

    # Shared steps.

    def input(self, keyword: str) -> Input | None:
        return self._by_keyword.get(keyword)

    @cached_property
    def _by_keyword(self) -> dict[str, Input]:
        return {declared.keyword: declared for declared in self.inputs}

    def query(
        self, new: Any, predictions: Any = None, by: Any = None, features: Any = None,
        context: Any = None, unit: Any = None,
    ) -> Query:  # fmt: skip
        """Check that new rows come with what the fit had. Any kind takes `predictions`."""
        inputs = self._by_keyword
        if predictions is None and (inputs["new"].role, inputs["new"].shape) == ("score", "number"):
            new, predictions = top_entries(new)
        given = {"predictions": predictions, "by": by, "features": features, "context": context}
        if unit is not None and "unit" not in inputs:
            raise InputError(
                "this certificate decides each row by itself, so leave unit= out; to decide whole "
                "units, fit again with whole=True"
            )
        for name, value in (given | {"unit": unit}).items():
            declared = inputs.get(name)
            if value is None and declared and declared.required:
                raise InputError(f"the fit had {name}=, so new rows need {name}= too")
            if value is not None and not declared and name != "predictions":
                raise InputError(
                    f"the fit had no {name}=, so its floors do not use it; leave {name}= out, or "
                    "fit again with it"
                )
        return Query(new, predictions, by, features, context, unit)

    def with_header(self, **changes: Any) -> Self:
        return replace(self, header=replace(self.header, **changes))

    def saved(self) -> bytes:
        return storage.pack({"kind": self.kind} | self.header.contents() | self.contents())

    @cached_property
    def identity(self) -> str | None:
        """The SHA-256 of its file; None if it holds user code and has none."""
        try:
            return hashlib.sha256(self.saved()).hexdigest()
        except InputError:
            return None

    def loaded_from(self, digest: str) -> None:
        """Keep the identity of the file that was opened, whichever release wrote it."""
        vars(self)["identity"] = digest

    def described(self) -> list[tuple[str, str]]:
        """The target and the facts, as names and texts for people."""
        lines = [("Target", str(self.header.targets))]
        facts = {"kind": self.kind, "model_id": self.header.model_id, **self.facts()}
        for name, value in facts.items():
            if value is not None:
                lines.append((name.replace("_", " ").capitalize(), _describe(value)))
        if self.segments == ():
            lines.append(("Weak segments", "none were found"))
        for weak in self.segments or ():
            evidence = f"{weak.right:.0%} right in {weak.rows:,} labelled rows"
            lines.append(("Weak segment", f"{weak.segment} ({evidence})"))
        return lines


def _describe(value: Any) -> str:
    if isinstance(value, dict):
        return abridged((f"{name}: {item}" for name, item in value.items()), 30)
    if isinstance(value, list | tuple):
        return abridged((repr(v) if isinstance(v, Combination) else str(v) for v in value), 12)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _freeze(value: object) -> None:
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif isinstance(value, tuple) and value and is_dataclass(value[0]):
        for part in value:
            _freeze(part)
    elif is_dataclass(value):
        for field in fields(value):
            _freeze(getattr(value, field.name))
