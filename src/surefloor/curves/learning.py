"""What the command line knows of a fit that chooses rows and learns from their labels."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from surefloor.certificate import Fit, Query
from surefloor.certificate.decisions import row_number
from surefloor.curves.fit import CurveFit
from surefloor.data.arrays import Ints
from surefloor.data.batches import Batches
from surefloor.data.hashing import Hashes
from surefloor.errors import InputError


@dataclass(frozen=True)
class Candidates:
    """One batch of a pool to pick from."""

    query: Query
    ids: Hashes
    first: int = 0  # the position of its first row in the pool


@dataclass(frozen=True)
class Returned:
    """One batch of rows back from labelling. A row with neither outcome was left empty."""

    query: Query
    ids: Hashes
    truth: Any = None
    correct: Any = None
    where: Callable[[int], str] = row_number
    from_table: bool = False  # whether a file may have dropped a score's last digits


@dataclass(frozen=True)
class Change:
    """What became of the rows of one update."""

    new_labels: int
    already_counted: int
    empty: int
    changed_labels: int
    reused_ids: int
    outside_the_pool: int
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Progress:
    labels: int
    pool_rows: int
    accepted_share_of_the_pool: float
    budget: int | None
    budget_used: int
    labels_wanted: int  # by the open round
    groups_accepting_nothing: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class LearningFit(CurveFit):
    @property
    @abstractmethod
    def progress(self) -> Progress: ...

    @property
    @abstractmethod
    def labelled_ids(self) -> Hashes: ...

    @abstractmethod
    def pick(self, pool: Batches[Candidates], count: int | None) -> Ints:
        """The positions of the rows to label next, in random order. It may warn."""

    @abstractmethod
    def learn(self, batches: Iterable[Returned]) -> tuple["LearningFit", Change]:
        """The fit after one update with all these rows. Never warns."""


def require_learning(fit: Fit, name: str) -> LearningFit:
    if not isinstance(fit, LearningFit):
        raise InputError(
            f"{name} was made by one fit, and adding labels to it would void its promise; "
            "`surefloor start` makes a certificate that takes labels over time"
        )
    return fit
