"""The base of every certificate: floors, decisions, explanations and saving."""

import html
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from surefloor.certificate import storage
from surefloor.certificate.decisions import Assessment, Reason, Reasons, TargetLike, Targets
from surefloor.certificate.guarantee import Guarantee, percent
from surefloor.certificate.header import Header
from surefloor.data.arrays import Bools, Floats, one_row
from surefloor.data.labels import Label, Labels
from surefloor.errors import InputError, counted, warn
from surefloor.support.files import PathLike

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Query:
    """New rows as the caller gave them."""

    new: Any
    predictions: Any = None
    by: Any = None
    features: Any = None


@dataclass(frozen=True)
class Explanation:
    """The evidence behind one floor. `str` gives it in words; each kind adds its own fields."""

    floor: float
    prediction: Label | None
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, eq=False, repr=False)
class Certificate(ABC):
    """Floors for new rows, and the sentence that they guarantee.

    A certificate is immutable, and safe to share between threads. Its methods take the new rows,
    and then whichever of these the fit had:

    predictions
        The label that the model returned for each row.
    by
        Each row's group.
    features
        Each row's features, for a certificate with distance signals.
    """

    _kind: ClassVar[str]  # its name in files
    _header: Header

    def __post_init__(self) -> None:
        _freeze(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        _freeze(self)

    @property
    def guarantee(self) -> Guarantee:
        """What the floors promise, given what, under which assumption."""
        return self._header.guarantee

    @property
    def target(self) -> float | dict[Label, float] | None:
        """The floor that a row must reach to be accepted."""
        return self._header.targets.plain

    @property
    def notes(self) -> tuple[str, ...]:
        """What the fit warned about."""
        return self._header.notes

    @property
    def model_id(self) -> str | None:
        return self._header.model_id

    def floor(
        self, new: Any, *, predictions: Any = None, by: Any = None, features: Any = None
    ) -> Floats:
        """A lower bound on the probability that each row's prediction is right, shape (n,).

        A row with a missing or non-finite value gets 0, with a warning.
        """
        assessment = self._assess(self._query(new, predictions, by, features))
        warn_of_bad_values(assessment.reasons)
        return assessment.floor

    def accept(
        self, new: Any, *, target: TargetLike = None, check_range: bool = True, **given: Any
    ) -> Bools:
        """Whether each row's floor reaches the target, shape (n,).

        `target` overrides the fit's. `check_range=False` trusts scores far outside those of the
        fit, which otherwise go to review. Other keywords are those of `floor`.
        """
        return self._decide(self._query(new, **given), target, check_range)[1] == Reason.NONE

    def decide(
        self, new: Any, *, target: TargetLike = None, check_range: bool = True, **given: Any
    ) -> "pl.DataFrame":
        """A polars table of prediction (where known), floor, decision and reason.

        The arguments are those of `accept`.
        """
        assessment, reasons = self._decide(self._query(new, **given), target, check_range)
        return assessment.table(reasons)

    def explain(
        self, row: Any, *, predictions: Any = None, by: Any = None, features: Any = None
    ) -> Explanation:
        """The evidence behind one row's floor."""
        features = None if features is None else one_row(features)
        query = self._query(one_row(row), predictions, by, features)
        assessment = self._assess(query)
        if len(assessment.floor) != 1:
            raise InputError(f"explain takes one row, not {len(assessment.floor):,}")
        return self._explain(query, assessment)

    def save(self, path: PathLike) -> None:
        """Write a file that `surefloor.load` and the command line read."""
        storage.write(path, {"kind": self._kind, **self._header.contents(), **self._contents()})

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.guarantee}>"

    def _repr_html_(self) -> str:
        facts = "".join(
            f"<tr><th style='text-align:left'>{html.escape(name)}</th>"
            f"<td style='text-align:left'>{html.escape(text)}</td></tr>"
            for name, text in self._described()
        )
        return (
            "<div class='tex2jax_ignore mathjax_ignore'><b>surefloor certificate</b>"
            f"<p>{html.escape(str(self.guarantee))}</p><table>{facts}</table></div>"
        )

    # What each kind supplies.

    @abstractmethod
    def _assess(self, query: Query) -> Assessment:
        """Floors for any rows, bad ones too. Never warns."""

    @abstractmethod
    def _explain(self, query: Query, assessment: Assessment) -> Explanation: ...

    @abstractmethod
    def _contents(self) -> dict[str, Any]:
        """Nested dicts of JSON values and arrays, for `_read`."""

    @classmethod
    @abstractmethod
    def _read(cls, header: Header, file: storage.Contents) -> Self: ...

    @abstractmethod
    def _facts(self) -> dict[str, Any]:
        """What `show` prints: JSON values under snake_case names."""

    @abstractmethod
    def _fingerprint(self, query: Query, truth: Labels | None, right: Bools) -> int:
        """What `Header.digest` would be, had these been the labelled rows."""

    def _needs(self) -> frozenset[str]:
        """The keywords of `floor` that must be given. Any kind also takes `predictions`."""
        return frozenset()

    def _predicts(self) -> bool:
        """Whether it can tell a row's prediction without being given it."""
        return True

    def _check_override(self, targets: Targets) -> None:  # noqa: B027
        """Refuse or warn about a target that differs from the fit's."""

    def _check_batch(self, assessment: Assessment) -> None:  # noqa: B027
        """Warn when new rows look unlike those of the fit."""

    # Shared steps, which the command line also takes one at a time.

    def _query(
        self, new: Any, predictions: Any = None, by: Any = None, features: Any = None
    ) -> Query:
        needs = self._needs()
        for name, value in (("predictions", predictions), ("by", by), ("features", features)):
            if value is None and name in needs:
                raise InputError(f"the fit had {name}=, so new rows need {name}= too")
            if value is not None and name not in needs and name != "predictions":
                raise InputError(
                    f"the fit had no {name}=, so its promise does not depend on them; "
                    f"leave {name}= out, or fit again with it"
                )
        return Query(new, predictions, by, features)

    def _targets(self, override: TargetLike) -> Targets:
        targets = Targets.of(override) or self._header.targets
        if targets != self._header.targets:
            self._check_override(targets)
        return targets

    def _decide(
        self, query: Query, target: TargetLike, check_range: bool
    ) -> tuple[Assessment, Reasons]:
        targets, assessment = self._targets(target), self._assess(query)
        reasons = assessment.decide(targets, check_range)
        warn_of_bad_values(reasons)
        self._check_batch(assessment)
        return assessment, reasons

    def _with_header(self, **changes: Any) -> Self:
        return replace(self, _header=replace(self._header, **changes))

    def _described(self) -> list[tuple[str, str]]:
        """The target, facts and notes as names and texts for people."""
        facts = {"kind": self._kind, "model_id": self.model_id, **self._facts()}
        return [
            ("Target", describe_target(self._header.targets)),
            *(
                (name.replace("_", " ").capitalize(), _describe(value))
                for name, value in facts.items()
                if value is not None
            ),
            *(("Note", note) for note in self.notes),
        ]


def describe_target(targets: Targets) -> str:
    if targets.common is not None:
        return percent(targets.common)
    return _describe([f"{label}: {percent(level)}" for label, level in targets.by_class]) or "none"


def _describe(value: Any) -> str:
    if isinstance(value, list | tuple):
        rest = f" and {len(value) - 12:,} more" if len(value) > 12 else ""
        return ", ".join(map(str, value[:12])) + rest
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else str(value)


def floor_text(floor: float, digits: int = 4) -> str:
    """A floor for people: cut off, never rounded up."""
    whole, _, fraction = f"{floor:.15f}".partition(".")
    return f"{whole}.{fraction[:digits]}"


def warn_of_bad_values(reasons: Reasons) -> None:
    bad = reasons == np.int8(Reason.BAD_VALUE)
    if bad.any():
        warn(
            f"{counted(int(bad.sum()), 'row')} with a missing, non-finite or impossible value "
            f"got floor 0; the first is row {bad.argmax()} (counting from 0)"
        )


def _freeze(value: object) -> None:
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif is_dataclass(value):
        for field in fields(value):
            _freeze(getattr(value, field.name))
