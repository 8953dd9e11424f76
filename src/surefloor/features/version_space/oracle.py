"""The version space of a user's own class, which is only asked whether it fits some rows."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.progress import progress
from surefloor.errors import InputError
from surefloor.features.version_space.space import Conflict, TwoLabelSpace


@runtime_checkable
class HypothesisClass(Protocol):
    """A set of rules that each call a point positive or negative. `Realizable` takes one."""

    def fits(self, X: Floats, y: Bools) -> bool:
        """Whether some hypothesis is right on every one of these rows.

        `X` is float64 of shape (n, d), with n >= 1. `y` is True where the label is the positive
        one. A wrong False makes a wrong label certain, so when in doubt answer True.
        """


@dataclass(frozen=True, eq=False)
class OracleSpace(TwoLabelSpace):
    # The method and not its object, whose own arrays a certificate would make read-only.
    ask: Callable[[Floats, Bools], object]

    def _fits(self, points: Floats, positive: Bools) -> bool:
        answer = self.ask(points.copy(), positive.copy())
        # A forgotten return would pass for False, which is what makes a label certain.
        if not isinstance(answer, bool | np.bool_):
            raise InputError(f"hypotheses.fits returned {answer!r:.60}; return True or False")
        return bool(answer)

    def _fit(self, points: Floats, positive: Bools) -> None:
        if not self._fits(points, positive):
            raise Conflict(self._conflict(points, positive))

    def _conflict(self, points: Floats, positive: Bools) -> Ints:
        """Rows that fit no hypothesis, and would if any one were left out."""
        needed = np.empty(0, dtype=np.int64)

        def conflicts(prefix: int) -> bool:
            rows = np.append(np.arange(prefix), needed)
            return len(rows) > 0 and not self._fits(points[rows], positive[rows])

        # The needed rows and the first `prefix` conflict. The shortest prefix ends in a needed row.
        prefix = len(points)
        while prefix := bisect_left(range(prefix), True, key=conflicts):
            prefix -= 1
            needed = np.append(prefix, needed)
        return needed

    def _certain(self, points: Floats) -> tuple[Bools, Bools]:
        negative, positive = self.sample.labels_of(points)

        # Ask whether the sample still fits with the point added, under each label in turn.
        as_negative = np.append(self.sample.positive, False)
        as_positive = np.append(self.sample.positive, True)
        unsampled = np.flatnonzero(~(negative | positive))
        with progress("Asking the hypothesis class", len(unsampled)) as advance:
            for row in unsampled:
                extended = np.vstack([self.sample.points, points[row]])
                may_be_negative = self._fits(extended, as_negative)
                may_be_positive = self._fits(extended, as_positive)
                # A class that allows neither label contradicts itself, and proves nothing.
                negative[row] = may_be_negative and not may_be_positive
                positive[row] = may_be_positive and not may_be_negative
                advance(1)
        return negative, positive
