"""What the command line knows of a fit that chooses rows and learns from their labels."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from surefloor.certificate import Fit, Query
from surefloor.data.arrays import Floats, Ints
from surefloor.data.batches import Batches
from surefloor.data.hashing import Hashes
from surefloor.data.labels import Label, Labels
from surefloor.errors import InputError, row_number
from surefloor.scores.fitted import CurveFit


@dataclass(frozen=True)
class Candidates:
    """One batch of a pool to pick from."""

    query: Query
    ids: Hashes
    first: int = 0  # the position of its first row in the pool
    unit: Any = None


@dataclass(frozen=True)
class Placed:
    """Rows as a campaign knows them."""

    ids: Hashes
    score: Floats  # NaN where the row has a missing or impossible value
    group: Ints  # -1 for none of the pool's
    unit: Ints  # its place among the rows drawn for units; -1 if not drawn, or with no units
    predictions: Labels | None


@dataclass(frozen=True)
class Returned:
    """One batch of rows back from labelling. A row with neither outcome was left empty."""

    rows: Placed
    truth: Any = None
    correct: Any = None
    where: Callable[[int], str] = row_number
    turn: Ints | int = 0  # rows of a lower turn are counted first, in an update of their own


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

    @property
    @abstractmethod
    def known_labels(self) -> tuple[Label, ...]:
        """The classes that the model predicts in the pool, if known. They never change."""

    @property
    @abstractmethod
    def label_choices(self) -> tuple[Label, ...]:
        """Those, and the further classes that the user has named."""

    @property
    @abstractmethod
    def short_identity(self) -> int:
        """32 bits that tell this campaign's sheets from another's."""

    @property
    @abstractmethod
    def refutation(self) -> str | None:
        """Why it accepts nothing any more, if labels have refuted its assumption."""

    @abstractmethod
    def place(
        self, query: Query, ids: Hashes, unit: Any = None, from_table: bool = False
    ) -> Placed:
        """Read rows. A table may have dropped the last digits of their scores."""

    @abstractmethod
    def with_ids(self, pool: Batches[Candidates]) -> "LearningFit":
        """A new campaign with units, once it knows the ids of the rows that it drew."""

    @abstractmethod
    def pick(self, pool: Batches[Candidates], count: int | None, by_position: bool = False) -> Ints:
        """The positions of the rows to label next, in random order. It may warn."""

    @abstractmethod
    def learn(
        self, batches: Iterable[Returned], new_classes: Sequence[Label] = ()
    ) -> tuple["LearningFit", Change]:
        """The fit with these rows too, which may be refuted. Never warns."""

    @abstractmethod
    def undone(self) -> "LearningFit":
        """A refuted fit as it was before the update that refuted it."""

    def check_units(self, given: bool) -> None:
        if given != self.header.per_unit:
            raise InputError(
                "this campaign has no units; leave unit= (--unit) out, or start again with it"
                if given
                else "this campaign counts one row of each unit, so give unit= (--unit) here too"
            )


def require_learning(fit: Fit, name: str) -> LearningFit:
    if not isinstance(fit, LearningFit):
        raise InputError(
            f"{name} came from a one-time fit, and adding labels would break its guarantee; to add "
            "labels over time, use `surefloor start`"
        )
    return fit
