"""One ranking learned from the score and two distance signals."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from surefloor.certificate.storage import Contents
from surefloor.data.arrays import Bools, Floats
from surefloor.methods.scores.distances import Distances

# Three weights fitted on fewer errors (or fewer right rows) rank worse than the score alone.
FEWEST_OUTCOMES = 10
_SUREST = 1e-7  # scores of exactly 0 and 1 get finite log-odds
_NEAREST, _FARTHEST = 1e-3, 1e6  # in standard deviations


@dataclass(frozen=True)
class Ranking:
    """A weighted sum of the score, the log trust score and the log distance to the prediction."""

    log_odds: bool  # whether the score is a probability, and enters by its log-odds
    weights: Floats

    @classmethod
    def learn(cls, score: Floats, distances: Distances, hit: Bools) -> "Ranking | None":
        """A small logistic model of being right, or None when the rows cannot support one."""
        from sklearn.linear_model import LogisticRegression

        if min(hit.sum(), (~hit).sum()) < FEWEST_OUTCOMES:
            return None
        log_odds = bool(score.min() >= 0 and score.max() <= 1.001)
        signals = np.column_stack(_signals(score, distances, log_odds))
        with np.errstate(over="ignore", invalid="ignore"):
            scale = np.where(np.ptp(signals, axis=0) > 0, signals.std(axis=0), 1)
        if not (np.isfinite(scale) & (scale > 1e-100)).all():
            return None
        model = LogisticRegression().fit((signals - signals.mean(axis=0)) / scale, hit)
        return cls(log_odds, model.coef_[0] / scale)

    def rank(self, score: Floats, distances: Distances) -> Floats:
        first, second, third = _signals(score, distances, self.log_odds)
        with np.errstate(over="ignore", invalid="ignore"):
            return self.weights[0] * first + self.weights[1] * second + self.weights[2] * third

    def contents(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def read(cls, file: Contents) -> "Ranking":
        return cls(file.flag("log_odds"), file.floats("weights", 3))


def _signals(score: Floats, distances: Distances, log_odds: bool) -> list[Floats]:
    if log_odds:
        score = np.clip(score, _SUREST, 1 - _SUREST)
        score = np.log(score / (1 - score))
    own, other = (np.log(np.clip(d, _NEAREST, _FARTHEST)) for d in (distances.own, distances.other))
    return [score, other - own, own]
