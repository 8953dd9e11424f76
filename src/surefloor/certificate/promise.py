"""What a certificate promises: typed clauses, and the sentence that is written from them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

from surefloor.certificate.storage import Contents
from surefloor.errors import counted, in_words


class Topic(StrEnum):
    """What a clause is about. Code tests this, and never the clause's words."""

    # What the probability is conditioned on.
    INPUT = "input"  # the score, the group or the features
    GATE = "gate"  # the row passed a gate, or is in no weak segment
    PASSED_ON = "passed on"  # the earlier stages of a cascade passed the row on
    UNIT = "unit"  # the row is drawn at random from a unit
    UNIT_IN_GROUP = "unit in group"  # or from a unit's rows in one group
    # What is assumed.
    DATA = "data"  # a fact about the labels, or about how the rows were gathered
    SCOPE = "scope"  # narrows the first assumption to some rows
    COMPARISON = "comparison"  # the labelled rows served only one comparison of models
    CASCADE = "cascade"  # or only one cascade
    UNCHOSEN = "unchosen"  # nothing else chose the labelled rows
    WHOLE = "whole"  # each unit is judged with all its rows
    # What is promised besides the floors.
    MISSES = "misses"  # a limit on the share of a class that is accepted with another label


# The words that join a condition to the inputs before it.
_LEADS = {
    Topic.GATE: " and that ",
    Topic.PASSED_ON: ", and that ",
    Topic.UNIT: ", for ",
    Topic.UNIT_IN_GROUP: ", for ",
}


@dataclass(frozen=True)
class Clause:
    topic: Topic
    words: str

    @property
    def is_condition(self) -> bool:
        """Whether the probability is conditioned on it."""
        return self.topic is Topic.INPUT or self.topic in _LEADS


@dataclass(frozen=True)
class Guarantee:
    """The promise of one certificate. `str` gives it in words.

    Attributes
    ----------
    event
        What the floor is a probability of.
    given
        What that probability is conditioned on: the x of the promise.
    assumption
        What must be true of the data.
    delta
        The chance, over the labelled rows and the seed, that any floor is too high.
        0 for the noise-free methods.
    rows
        How many labelled rows, or whole units, the floors rest on.
    misses
        Any limits on misses, in words. They are averages, not floors.
    """

    event: str
    clauses: tuple[Clause, ...]
    delta: float
    rows: int

    @classmethod
    def of(
        cls, *, event: str, inputs: Iterable[str], assumption: str, delta: float, rows: int
    ) -> Self:
        """A promise with one assumption, given some inputs."""
        clauses = [Clause(Topic.INPUT, words) for words in inputs]
        clauses.append(Clause(Topic.DATA, assumption))
        return cls(event, tuple(clauses), delta, rows)

    def adding(self, *clauses: Clause) -> Self:
        return replace(self, clauses=self.clauses + clauses)

    def has(self, *topics: Topic) -> bool:
        return any(clause.topic in topics for clause in self.clauses)

    @property
    def given(self) -> str:
        text = in_words(self.words(Topic.INPUT))
        for clause in self.clauses:
            if clause.topic in _LEADS:
                text += _LEADS[clause.topic] + clause.words
        return text

    @property
    def assumptions(self) -> list[Clause]:
        """Each thing that is assumed, as a statement that can stand alone."""
        first, *others = (
            clause
            for clause in self.clauses
            if not clause.is_condition and clause.topic not in (Topic.SCOPE, Topic.MISSES)
        )
        narrowed = ", ".join([first.words, *self.words(Topic.SCOPE)])
        return [Clause(first.topic, narrowed), *others]

    @property
    def assumption(self) -> str:
        return "; and that ".join(clause.words for clause in self.assumptions)

    @property
    def sample(self) -> str:
        """`rows`, in words."""
        return counted(self.rows, "labelled unit" if self.has(Topic.WHOLE) else "labelled row")

    @property
    def misses(self) -> str:
        limits = self.words(Topic.MISSES)
        if not limits:
            return ""
        return (
            f"Under the same confidence, {'; and '.join(limits)}. That is an average over the "
            "class, not a floor, and it assumes that the class's new rows are like its labelled "
            "ones."
        )

    def words(self, topic: Topic) -> list[str]:
        return [clause.words for clause in self.clauses if clause.topic is topic]

    def __str__(self) -> str:
        floors = (
            f"Each floor is a lower bound on the probability that {self.event}, given "
            f"{self.given}. That holds for all rows at once, {confidence(self.delta)} (from "
            f"{self.sample}). It assumes that {self.assumption}."
        )
        return f"{floors} {self.misses}".rstrip()

    def described(self) -> dict[str, Any]:
        """The public attributes, for JSON that other programs read."""
        names = ("event", "given", "assumption", "delta", "rows")
        if self.misses:
            return {name: getattr(self, name) for name in (*names, "misses")}
        return {name: getattr(self, name) for name in names}

    def contents(self) -> dict[str, Any]:
        return {
            "event": self.event,
            "topics": [clause.topic.value for clause in self.clauses],
            "words": [clause.words for clause in self.clauses],
            "delta": float(self.delta),
            "rows": self.rows,
        }

    @classmethod
    def read(cls, file: Contents) -> Self:
        topics = file.texts("topics")
        words = file.texts("words")
        file.require(len(words) == len(topics), "words")
        file.require({Topic.INPUT, Topic.DATA} <= set(topics) <= set(Topic), "topics")
        return cls(
            event=file.text("event"),
            clauses=tuple(map(Clause, map(Topic, topics), words)),
            delta=file.number("delta", 0, 1),
            rows=file.integer("rows"),
        )


def percent(share: float) -> str:
    """A stated level such as a target, with no digit lost: 0.9995 is "99.95%"."""
    return f"{share * 100:.14g}%"


def confidence(delta: float) -> str:
    if not delta:
        return "for certain"
    level = percent(1 - delta) if delta > 1e-12 else f"1 − {delta:g}"
    return f"with {level} confidence"


def floor_text(floor: float, digits: int = 4) -> str:
    """A floor for people: cut off, never rounded up."""
    whole, _, fraction = f"{floor:.15f}".partition(".")
    return f"{whole}.{fraction[:digits]}"


def mean_floor_text(mean: float) -> str:
    """In percent. A sum's rounding error must not turn floors of 90% into 89.9%."""
    return f"{floor_text(100 * mean + 1e-9, 1)}%"
