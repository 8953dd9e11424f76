"""What every version space answers, and the part that all two-label ones share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefloor.data.arrays import Bools, Floats, Ints, Numbers
from surefloor.data.labels import Sides

Hypothesis = Callable[[Numbers], ArrayLike]  # from points to their labels


class Conflict(Exception):
    """No hypothesis fits the labelled rows at these positions."""

    def __init__(self, rows: Ints) -> None:
        self.rows = np.unique(rows)


class VersionSpace(ABC):
    """The hypotheses that fit the labelled rows. There is always at least one."""

    @abstractmethod
    def certain(self, points: Floats) -> Bools:
        """Whether they all give each label to each point, shape (n, classes)."""

    @abstractmethod
    def dissenter(self, point: Floats, label: int) -> Hypothesis | None:
        """A hypothesis that fits and gives the point another label. Raises Conflict if none does.

        It is None where the class can say that one exists, but not which.
        """

    @property
    def holds_rows(self) -> bool:
        return False

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """What `show` prints about the space."""


@dataclass(frozen=True)
class Sample:
    """Distinct labelled points, in an order that does not depend on that of the rows."""

    points: Floats
    positive: Bools
    rows: Ints  # where each first appears among the labelled rows

    @classmethod
    def of(cls, points: Floats, positive: Bools, rows: Ints) -> Self:
        first, place = distinct_points(points)
        first_copy = first[place]
        clashes = np.flatnonzero(positive != positive[first_copy])
        if len(clashes):
            row = clashes[0]
            raise Conflict(rows[[first_copy[row], row]])
        return cls(points[first] + 0.0, positive[first], rows[first])

    def only(self, kept: Bools | Ints) -> "Sample":
        places = np.unique(np.arange(len(self.rows))[kept])
        return Sample(self.points[places], self.positive[places], self.rows[places])

    @cached_property
    def _sorted_keys(self) -> NDArray[np.void]:
        return _keys(self.points)

    def labels_of(self, points: Floats) -> tuple[Bools, Bools]:
        """Which points are negative ones of the sample, and which are positive ones."""
        wanted = _keys(points)
        place = np.minimum(np.searchsorted(self._sorted_keys, wanted), len(self.rows) - 1)
        found = self._sorted_keys[place] == wanted
        return found & ~self.positive[place], found & self.positive[place]


def distinct_points(points: Floats) -> tuple[Ints, Ints]:
    """The first row of each distinct point, in a fixed order, and each row's place among those."""
    return np.unique(_keys(points), return_index=True, return_inverse=True)[1:]


def _keys(points: Floats) -> NDArray[np.void]:
    # Adding 0.0 turns -0.0 into 0.0, so that equal points have equal bytes.
    return np.ascontiguousarray(points + 0.0, dtype=">f8").view(f"V{8 * points.shape[1]}").ravel()


@dataclass(frozen=True, eq=False)
class TwoLabelSpace(VersionSpace):
    """The version space of a class whose hypotheses call each point positive or negative."""

    name: ClassVar[str] = "your own class"
    sample: Sample
    sides: Sides

    def checked(self) -> Self:
        """Raise Conflict unless a hypothesis fits, since otherwise every label would be certain."""
        self._fitting(self.sample.points, self.sample.positive, self.sample.rows)
        return self

    def certain(self, points: Floats) -> Bools:
        return self.sides.columns(*self._certain(points)) > 0

    def dissenter(self, point: Floats, label: int) -> Hypothesis | None:
        # Add the point with the other label, as row -1, and ask for a fit.
        points = np.vstack([self.sample.points, point])
        positive = np.append(self.sample.positive, label != self.sides.positive)
        return self._fitting(points, positive, np.append(self.sample.rows, -1))

    @property
    def holds_rows(self) -> bool:
        return True

    def facts(self) -> dict[str, Any]:
        return {
            "hypotheses": self.name,
            "positive": self.sides.classes[self.sides.positive],
            "holds_training_rows": True,
            "training_rows_held": len(self.sample.rows),
        }

    def _fitting(self, points: Floats, positive: Bools, rows: Ints) -> Hypothesis | None:
        try:
            return self._fit(points, positive)
        except Conflict as conflict:
            raise Conflict(np.setdiff1d(rows[conflict.rows], -1)) from None

    @abstractmethod
    def _fit(self, points: Floats, positive: Bools) -> Hypothesis | None:
        """A hypothesis that fits these points, which may repeat. Raises Conflict if none does."""

    @abstractmethod
    def _certain(self, points: Floats) -> tuple[Bools, Bools]:
        """Where the negative label is certain, and where the positive one is."""


class BuiltInSpace(TwoLabelSpace):
    """A version space that is no more than its name and its sample, and so can be saved."""

    region: ClassVar[str]  # where the positive label lies, to end a sentence
    symmetric: ClassVar[bool] = False  # whether it is the same with the labels swapped
    one_feature: ClassVar[bool] = False

    def essential(self) -> Sample:
        """Part of the sample that leaves the same hypotheses."""
        return self.sample
