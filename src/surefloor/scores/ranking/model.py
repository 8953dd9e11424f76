"""One ranking learned from several signals. Proof: docs/proofs/signals.md."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from surefloor.certificate import Contents
from surefloor.data.arrays import Bools, Floats

# Weights fitted on fewer errors (or fewer right rows) rank worse than the first signal alone.
FEWEST_OUTCOMES = 10
_KNOTS = 129
_FEW_KNOTS = 20


@dataclass(frozen=True)
class Ranking:
    """A weighted sum of each signal's normal score: that of its rank among the teaching rows.

    A value beyond those rows counts as their last, so no signal leaves the range that was learned.
    """

    knots: Floats  # (signals, knots): values of each signal, rising
    normal: Floats  # the normal score at each knot
    weights: Floats

    @classmethod
    def learn(cls, signals: Floats, hit: Bools, ridge: Floats) -> "Ranking | None":
        """A logistic model of being right, with a penalty on each weight; None on too few rows."""
        from scipy.special import ndtr, ndtri
        from sklearn.linear_model import LogisticRegression

        count, width = signals.shape
        if min(hit.sum(), (~hit).sum()) < max(FEWEST_OUTCOMES, 2 * width):
            return None
        ordered = np.sort(np.clip(signals.T, -1e300, 1e300), axis=1)
        ranks = ndtr(np.linspace(-1, 1, _KNOTS) * ndtri(1 - 0.5 / count)) * count
        knots = ordered[:, ranks.astype(np.int64)]
        middles = [
            np.searchsorted(values, points) + np.searchsorted(values, points, "right")
            for values, points in zip(ordered, knots, strict=True)
        ]
        ranking = cls(knots, ndtri(np.array(middles) / (2 * count)), np.zeros(width))
        scale = 1 / np.sqrt(ridge)
        model = LogisticRegression().fit(np.column_stack(ranking._normal(signals)) * scale, hit)
        return replace(ranking, weights=model.coef_[0] * scale)

    def surplus(self, signals: Floats, hit: Bools) -> Floats:
        """Each outcome, less the chance of a hit that its rank foretells."""
        from scipy.optimize import brentq
        from scipy.special import expit

        rank = self.rank(signals)
        intercept = brentq(lambda shift: np.mean(hit - expit(rank + shift)), -1e3, 1e3)
        return np.asarray(hit - expit(rank + intercept))

    def rank(self, signals: Floats) -> Floats:
        # Not a matrix product, whose rounding can depend on the other rows and so part ties.
        return sum(self.terms(signals), np.zeros(len(signals)))

    def terms(self, signals: Floats) -> list[Floats]:
        """What each signal adds to the rank."""
        return list(map(np.multiply, self.weights, self._normal(signals)))

    def has_few_values(self) -> Bools:
        return np.asarray(np.count_nonzero(np.diff(self.knots), axis=1) <= _FEW_KNOTS)

    def _normal(self, signals: Floats) -> list[Floats]:
        return list(map(np.interp, signals.T, self.knots, self.normal))

    def contents(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def read(cls, file: Contents, width: int) -> "Ranking":
        knots = file.floats("knots", width, None, low=-1e300, high=1e300)
        file.require(knots.size and (np.diff(knots) >= 0).all(), "knots")
        normal = file.floats("normal", *knots.shape, low=-10, high=10)
        return cls(knots, normal, file.floats("weights", width, low=-1e100, high=1e100))
