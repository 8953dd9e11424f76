"""A promise about accepted rows on average, to compare with floors. It is not a floor."""

import math
from dataclasses import dataclass

import numpy as np

from surefloor.bounds.binomial import lower
from surefloor.certificate.promise import percent
from surefloor.data.arrays import (
    Bools,
    Floats,
    Ints,
    Numbers,
    as_probability,
    as_vector,
    require_finite,
)
from surefloor.data.batches import require_some
from surefloor.data.labels import Column
from surefloor.errors import counted
from surefloor.scores.intake.extractor import as_correct

RANKS = 100


@dataclass(frozen=True)
class AverageGuarantee:
    """Rows scoring strictly above `threshold` are right at the target rate on average.

    The threshold is inf when no rows can be accepted, and -inf when all can.
    """

    threshold: float
    target: float
    delta: float
    rows: int

    def accept(self, score: Numbers) -> Bools:
        score = as_vector(score, "score")
        return np.isfinite(score) & (score > self.threshold)

    @property
    def guarantee(self) -> str:
        return (
            "Assuming that new rows are drawn independently from the same distribution as the "
            f"{counted(self.rows, 'labelled row')}, then with {percent(1 - self.delta)} confidence "
            f"the accepted rows are right at least {percent(self.target)} of the time on average. "
            "This is not a floor: it says nothing about any one row."
        )

    def __str__(self) -> str:
        return self.guarantee


def average_guarantee(
    score: Numbers, correct: Column, *, target: float = 0.95, delta: float = 0.05
) -> AverageGuarantee:
    """The lowest of 100 thresholds above which average accuracy provably reaches `target`.

    After Geifman and El-Yaniv's selection with guaranteed risk. It accepts more than floors do,
    by letting sure rows make up for doubtful ones. Proof: docs/proofs/average.md.

    Parameters
    ----------
    score, correct
        The model's confidence in each held-out row, and whether it was right.

    Returns
    -------
    AverageGuarantee
        With `threshold`, `accept(score)` and `guarantee`.

    Raises
    ------
    InputError
        For a bad argument, or a missing value.

    Examples
    --------
    >>> average_guarantee([0.9] * 200, [True] * 200).accept([0.9])
    array([ True])
    """
    target = as_probability(target, "target")
    delta = as_probability(delta, "delta")
    score = as_vector(score, "score")
    require_finite(score, "score")
    hit = as_correct(correct, len(score))
    require_some(len(score))

    everyone = np.sort(score)
    right = np.sort(score[hit])
    thresholds = np.append(-np.inf, everyone[np.arange(1, RANKS) * len(score) // RANKS])
    rows = len(everyone) - np.searchsorted(everyone, thresholds, "right")
    hits = len(right) - np.searchsorted(right, thresholds, "right")
    threshold = lowest_threshold(thresholds, rows, hits, target, delta)
    return AverageGuarantee(threshold, target, delta, len(score))


def lowest_threshold(
    thresholds: Floats, rows: Ints, hits: Ints, target: float, delta: float
) -> float:
    """Test at most `RANKS` thresholds, given the rows and hits strictly above each."""
    passing = lower(hits, rows, delta / RANKS) >= target
    return float(thresholds[passing].min(initial=math.inf))
