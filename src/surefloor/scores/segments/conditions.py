"""A segment as plain data: its words, its rows and its saved form."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefloor.certificate import Contents
from surefloor.data.arrays import Bools, Ints
from surefloor.data.cells import PLAIN_NUMBER
from surefloor.scores.segments.context import GAPS, Column, Context, Kind, text_key

_TRUTHS = {"true": 1.0, "false": 0.0}
# A word goes into patterns as it is, and none of these characters has a meaning there.
_WORD = re.compile("[a-z0-9\x80-\ud7ff\ue000-\U0010ffff]+")


@dataclass(frozen=True)
class Condition:
    """The cells of one kind that match `value`, have `word`, or have `low <= number < high`."""

    column: str
    kind: Kind
    value: str | None = None  # as it was spelled; for a gap, its marker if it had one
    low: float = -math.inf
    high: float = math.inf
    word: str | None = None  # in lower case

    @property
    def is_range(self) -> bool:
        return math.isfinite(self.low) or math.isfinite(self.high)

    @property
    def number(self) -> float | None:
        """The one number that matches, if the value is a number."""
        if self.kind != Kind.NUMBER or self.value is None:
            return None
        key = text_key(self.value)
        return float(key) if re.fullmatch(PLAIN_NUMBER, key) else _TRUTHS.get(key)

    def mask(self, column: Column) -> Bools:
        of_kind = column.kinds == self.kind
        if self.word is not None:
            return of_kind & column.texts.have_word(self.word)
        if self.kind == Kind.TEXT:
            return of_kind & column.texts.among([text_key(self.value or "")])
        if self.number is not None:
            return of_kind & (column.numbers == self.number)
        return of_kind & (column.numbers >= self.low) & (column.numbers < self.high)

    def covers(self, other: "Condition") -> bool:
        """Whether every cell that meets the other condition surely meets this one."""
        if not self.is_range or (self.column, self.kind) != (other.column, other.kind):
            return self == other
        if other.number is not None:
            return self.low <= other.number < self.high
        return self.low <= other.low and other.high <= self.high

    def __str__(self) -> str:
        if self.word is not None:
            return f"{self.column} has the word {self.word!r}"
        if self.kind == Kind.MISSING:
            marker = f"{self.value!r} or " if self.value else ""
            return f"{self.column} is {marker}missing"
        if self.value is not None:
            return f"{self.column} is {repr(self.value) if self.kind == Kind.TEXT else self.value}"
        words = ("on or after", "before") if self.kind == Kind.DATE else ("at least", "under")
        ends = zip(words, (self.low, self.high), strict=True)
        limits = [f"{side} {self.shown(end)}" for side, end in ends if math.isfinite(end)]
        return f"{self.column} is {' but '.join(limits)}"

    def shown(self, number: float) -> str:
        """An end of the range, exactly: a number, or an ISO date with its time unless midnight."""
        if self.kind == Kind.DATE:
            return str(np.datetime64(int(number), "s")).removesuffix("T00:00:00").replace("T", " ")
        return repr(number).removesuffix(".0")

    def contents(self) -> dict[str, Any]:
        return {
            "column": self.column,
            "kind": self.kind.name.lower(),
            "value": self.value,
            "low": self.low if math.isfinite(self.low) else None,
            "high": self.high if math.isfinite(self.high) else None,
            "word": self.word,
        }

    @classmethod
    def read(cls, file: Contents) -> "Condition":
        name = file.text("kind").upper()
        file.require(name in Kind.__members__, "kind")
        limit = 1e18 if Kind[name] == Kind.DATE else math.inf
        condition = cls(
            file.text("column"),
            Kind[name],
            value=file.text("value") if file.has("value") else None,
            low=file.number("low", -limit, limit) if file.has("low") else -math.inf,
            high=file.number("high", -limit, limit) if file.has("high") else math.inf,
            word=file.text("word") if file.has("word") else None,
        )
        file.require(condition.is_well_formed, "value")
        return condition

    @property
    def is_well_formed(self) -> bool:
        if self.is_range:
            alone = self.value is None and self.word is None
            return alone and self.kind >= Kind.NUMBER and self.low < self.high
        if self.word is not None:
            alone = self.value is None
            return alone and self.kind == Kind.TEXT and _WORD.fullmatch(self.word) is not None
        key = text_key(self.value or "")
        if self.kind == Kind.MISSING:
            return key in GAPS
        return bool(key) if self.kind == Kind.TEXT else self.number is not None


@dataclass(frozen=True)
class Segment:
    """The rows that meet all of its conditions."""

    conditions: tuple[Condition, ...]

    def mask(self, context: Context) -> Bools:
        columns = {column.name: column for column in context}
        masks = [condition.mask(columns[condition.column]) for condition in self.conditions]
        return np.logical_and.reduce(masks)

    def covers(self, other: "Segment") -> bool:
        return all(any(map(condition.covers, other.conditions)) for condition in self.conditions)

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions))

    def contents(self) -> dict[str, Any]:
        return {str(place): condition.contents() for place, condition in enumerate(self.conditions)}

    @classmethod
    def read(cls, file: Contents) -> "Segment":
        places = sorted(file.names())
        file.require(places in (["0"], ["0", "1"]), "0")
        return cls(tuple(Condition.read(file.section(place)) for place in places))


@dataclass(frozen=True)
class Aside:
    """A segment that a fit set aside, in one group and for one direction of the score."""

    segment: Segment
    group: int
    direction: int  # as in `scores.view.Side`
    rows: int  # its labelled rows whose score would be accepted; observed, never promised
    hits: int  # those of them that were right
    weak: bool = True  # whether it is significant among all that were searched; else a precaution

    def mask(self, context: Context, group: Ints) -> Bools:
        return self.segment.mask(context) & (group == self.group)


def in_any(segments: Iterable[Segment], context: Context, rows: int) -> Bools:
    inside = np.zeros(rows, dtype=bool)
    for segment in segments:
        inside |= segment.mask(context)
    return inside
