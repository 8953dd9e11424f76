"""The fixed-target test: how far down the scores a target holds.

Proof: docs/proofs/target-test.md.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.hashing import hash_rows
from surefloor.scores.evidence.bins import MAX_BINS, Bins

# Exact for few misses; between later knots the boundary is all but straight.
_KNOTS = np.concatenate([np.arange(256.0), np.geomspace(256, 2.0**50, 600).round()])
_MOST_TO_DRAW_FROM = 10**9  # the limit of NumPy's hypergeometric draws
_STREAM = 11  # of the seed; see data/splitting.py
_ALTERNATIVES = 12
_SLACK = 1e-6  # in log wealth; far above its rounding


@dataclass(frozen=True)
class SequentialTest:
    """A mixture of likelihood ratios, each of a higher success probability against the target.

    It rejects when their weighted sum, the wealth, reaches 1 / alpha. By Ville's inequality that
    has level alpha however often it is consulted.
    """

    log_weights: Floats  # each with log(alpha) added, so that the threshold is 0
    gains: Floats  # the log ratio for a success, above 0
    losses: Floats  # the log ratio for a failure, below 0

    @classmethod
    def of(cls, target: float, alpha: float, trials: int) -> "SequentialTest":
        """`trials`, the most that there will be, only tunes the power."""
        # An alternative removes a share of the target's failures, and wins against truths that
        # remove about half as much or more. The smallest covers the least that so many trials can
        # show; weight below it would leave alpha unspent. Small shares weigh most, since they
        # decide where a smooth curve crosses the target.
        odds = min((1 - target) / target, 1e100)
        removed = np.geomspace(min(0.9, 6 / math.sqrt(trials * odds)), 0.95, _ALTERNATIVES)
        weights = 1 / removed
        log_weights = np.log(weights / weights.sum()) + math.log(alpha)
        return cls(log_weights, np.log1p(removed * odds), np.log1p(-removed))

    def _terms(self, successes: Floats | Ints, failures: Floats | Ints) -> Floats:
        gains = self.gains[:, None]
        losses = self.losses[:, None]
        return gains * successes + losses * failures + self.log_weights[:, None]

    def rejects(self, successes: Floats | Ints, failures: Floats | Ints) -> Bools:
        # A term above the threshold rejects by itself, so capping it only avoids overflow.
        return np.exp(np.minimum(self._terms(successes, failures), 1)).sum(axis=0) >= 1 + _SLACK

    def successes_needed(self, failures: Floats) -> Floats:
        """About how many successes it takes to reject, beside so many failures."""
        successes = (-self._terms(0 * failures, failures) / self.gains[:, None]).min(axis=0)
        for _ in range(5):  # Newton's method on the convex log wealth, from above
            terms = np.exp(np.clip(self._terms(successes, failures), -700, 1))
            wealth = terms.sum(axis=0)
            successes -= np.log(wealth) * wealth / (self.gains[:, None] * terms).sum(axis=0)
        return successes


def lowest_passing_walk(
    rows_below: Ints, hits_below: Ints, target: float, alpha: float, stops: Ints | None = None
) -> tuple[int, int] | None:
    """Test bins from the top down, and stop at the first whose walks all fail.

    Returns the run of bins [start, stop) that passed the lowest passing bin, `stop - 1`.
    Given falling `stops`, only the bins that end there are tested.
    """
    test = SequentialTest.of(target, alpha, int(rows_below[-1]))
    misses_below = rows_below - hits_below
    knots = _KNOTS[: np.searchsorted(_KNOTS, misses_below[-1]) + 1]
    needed = test.successes_needed(knots)
    passed = None
    stops = np.arange(len(rows_below) - 1, 0, -1) if stops is None else stops
    while len(stops):
        stop = stops[0]
        # Interpolation only picks the most promising walk; `rejects` alone passes a bin.
        misses = misses_below[stop] - misses_below[:stop]
        start = int(np.argmin(hits_below[:stop] + np.interp(misses, knots, needed)))
        # A walk that ends there usually passes many lower bins as well.
        within = stops[stops > start]
        passes = test.rejects(
            hits_below[within] - hits_below[start], misses_below[within] - misses_below[start]
        )
        run = int(np.argmin(np.append(passes, False)))
        if run == 0:
            break
        passed = (start, int(stops[run - 1]))
        stops = stops[run:]
    return passed


class Walk(NamedTuple):
    """The rows that passed the lowest passing bin, `top`. They reach down into the bin `bottom`."""

    top: int
    bottom: int
    rows: int
    hits: int


def walk_through_ties(bins: Bins, target: float, alpha: float, seed: int) -> Walk | None:
    """The target test, with looks inside each tie as well as at its end."""
    owner, rows, hits = _in_pieces(bins, seed)
    rows_below = np.append(0, np.cumsum(rows))
    hits_below = np.append(0, np.cumsum(hits))
    tops = np.searchsorted(owner, np.arange(len(bins.rows)), "right")
    passed = lowest_passing_walk(rows_below, hits_below, target, alpha, tops[::-1])
    if passed is None:
        return None
    start, stop = passed
    return Walk(
        top=int(owner[stop - 1]),
        bottom=int(owner[start]),
        rows=int(rows_below[stop] - rows_below[start]),
        hits=int(hits_below[stop] - hits_below[start]),
    )


def _in_pieces(bins: Bins, seed: int) -> tuple[Ints, Ints, Ints]:
    """Each tie's rows in a random order, cut into pieces: every piece's bin, rows and hits."""
    owner = np.arange(len(bins.rows))
    rows = bins.rows
    hits = bins.hits
    longest = math.ceil(rows.sum() / MAX_BINS)  # one row, unless that would take too many looks
    tied = (bins.low == bins.high) & (rows > longest) & (rows < _MOST_TO_DRAW_FROM)
    if not tied.any():
        return owner, rows, hits
    # With the counts in the seed, one seed does not give every data set the same luck.
    rng = np.random.default_rng([seed, _STREAM, int(hash_rows(np.c_[owner, rows, hits]).sum())])
    while (halved := tied[owner] & (rows > longest)).any():
        first_rows = rows[halved] // 2
        first_hits = rng.hypergeometric(hits[halved], (rows - hits)[halved], first_rows)
        first = np.flatnonzero(halved) + np.arange(halved.sum())
        owner, rows, hits = (np.repeat(column, 1 + halved) for column in (owner, rows, hits))
        for column, part in ((rows, first_rows), (hits, first_hits)):
            column[first] = part
            column[first + 1] -= part
    return owner, rows, hits
