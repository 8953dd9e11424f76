"""A segment as plain data: its words, its rows and its saved form."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefloor.certificate import Contents
from surefloor.data.arrays import Bools, Ints
from surefloor.scores.segments.context import Column, Context, Kind, read_cell, text_key


@dataclass(frozen=True)
class Condition:
    """The cells of one kind that match `value` or, without one, have `low <= number < high`."""

    column: str
    kind: Kind
    value: str | None = None  # as it was spelled; for a gap, its marker if it had one
    low: float = -math.inf
    high: float = math.inf

    @property
    def number(self) -> float | None:
        """The one number that matches, if the value is a number."""
        return read_cell(self.value)[1] if self.value and self.kind == Kind.NUMBER else None

    def mask(self, column: Column) -> Bools:
        own = column.kinds == self.kind
        if self.kind == Kind.TEXT:
            key = text_key(self.value or "")
            matches = np.array([*(text_key(word) == key for word in column.words.values), False])
            return own & matches[column.words.codes]
        if (number := self.number) is not None:
            return own & (column.numbers == number)
        return own & (column.numbers >= self.low) & (column.numbers < self.high)

    def covers(self, other: "Condition") -> bool:
        """Whether every cell that meets the other condition surely meets this one."""
        if (self.column, self.kind) != (other.column, other.kind) or self.value is not None:
            return self == other
        if (number := other.number) is not None:
            return self.low <= number < self.high
        return self.low <= other.low and other.high <= self.high

    def __str__(self) -> str:
        if self.kind == Kind.MISSING:
            return f"{self.column} is {f'{self.value!r} or ' if self.value else ''}missing"
        if self.value is not None:
            return f"{self.column} is {repr(self.value) if self.kind == Kind.TEXT else self.value}"
        least, under = (
            ("on or after", "before") if self.kind == Kind.DATE else ("at least", "under")
        )
        ends = ((least, self.low), (under, self.high))
        limits = [f"{words} {self.shown(end)}" for words, end in ends if math.isfinite(end)]
        return f"{self.column} is {' but '.join(limits)}"

    def shown(self, number: float) -> str:
        """An end of the range, exactly: a number, or an ISO date with its time unless midnight."""
        if self.kind == Kind.DATE:
            return str(np.datetime64(int(number), "s")).removesuffix("T00:00:00").replace("T", " ")
        return repr(number).removesuffix(".0")

    def contents(self) -> dict[str, Any]:
        low, high = (end if math.isfinite(end) else None for end in (self.low, self.high))
        kind = self.kind.name.lower()
        return {"column": self.column, "kind": kind, "value": self.value, "low": low, "high": high}

    @classmethod
    def read(cls, file: Contents) -> "Condition":
        file.require((name := file.text("kind").upper()) in Kind.__members__, "kind")
        kind, value = Kind[name], file.text("value") if file.has("value") else None
        limit = 1e18 if kind == Kind.DATE else math.inf
        low = file.number("low", -limit, limit) if file.has("low") else -math.inf
        high = file.number("high", -limit, limit) if file.has("high") else math.inf
        ranged = math.isfinite(low) or math.isfinite(high)
        file.require(low < high and ranged == (value is None and kind >= Kind.NUMBER), "low")
        file.require(ranged or read_cell(value or "")[0] == kind != Kind.DATE, "value")
        return cls(file.text("column"), kind, value, low, high)


@dataclass(frozen=True)
class Segment:
    """The rows that meet all of its conditions."""

    conditions: tuple[Condition, ...]

    def mask(self, context: Context) -> Bools:
        columns = {column.name: column for column in context}
        return np.logical_and.reduce([one.mask(columns[one.column]) for one in self.conditions])

    def covers(self, other: "Segment") -> bool:
        return all(any(map(own.covers, other.conditions)) for own in self.conditions)

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions))

    def contents(self) -> dict[str, Any]:
        return {str(place): one.contents() for place, one in enumerate(self.conditions)}

    @classmethod
    def read(cls, file: Contents) -> "Segment":
        file.require(sorted(places := file.names()) in (["0"], ["0", "1"]), "0")
        return cls(tuple(Condition.read(file.section(place)) for place in sorted(places)))


@dataclass(frozen=True)
class Aside:
    """A segment that a fit set aside, in one group and for one direction of the score."""

    segment: Segment
    group: int
    direction: int  # as in `curves.view.Side`
    rows: int  # its labelled rows whose score would be accepted; observed, never promised
    hits: int  # those of them that were right

    def mask(self, context: Context, group: Ints) -> Bools:
        return self.segment.mask(context) & (group == self.group)


def in_any(segments: Iterable[Segment], context: Context, rows: int) -> Bools:
    inside = np.zeros(rows, dtype=bool)
    for segment in segments:
        inside |= segment.mask(context)
    return inside
