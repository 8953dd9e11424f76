"""From labelled rows to bounds on the log-odds that hold at every point at once."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from surefloor.bounds.likelihood.basis import Basis
from surefloor.bounds.likelihood.ellipsoid import Ellipsoid
from surefloor.bounds.likelihood.exact import Exact
from surefloor.bounds.likelihood.loss import Normal, lengths, loss, posterior
from surefloor.bounds.likelihood.rival import rival_loss
from surefloor.bounds.likelihood.threshold import mixture_loss, pilot, threshold
from surefloor.data.arrays import EPSILON, Bools, Floats
from surefloor.data.hashing import digest, hash_rows
from surefloor.data.splitting import split_rows
from surefloor.errors import AssumptionRefuted

HALVES = 4  # the stream of coins
_BLOCK = 2**14  # queries


@dataclass(frozen=True)
class Region:
    """The weights that the labels leave plausible. Proof: docs/proofs/logistic.md."""

    basis: Basis
    shape: Exact | Ellipsoid
    best: Floats  # the likeliest weights: an estimate

    def log_odds(self, features: Floats) -> tuple[Floats, Floats]:
        """Lower and upper bounds on the log-odds of the positive label; infinite if unknown."""
        low, high = np.full(len(features), -np.inf), np.full(len(features), np.inf)
        for start in range(0, len(features), _BLOCK):
            rows = start + np.flatnonzero(self.basis.covers(features[start : start + _BLOCK]))
            low[rows], high[rows] = self.shape.bounds(self.basis.whiten(features[rows]))
        return low, high

    def estimate(self, features: Floats) -> Floats:
        """The log-odds under the likeliest weights, at points that the basis covers."""
        return self.basis.whiten(features) @ self.best


@dataclass(frozen=True)
class Halves:
    """Labelled rows in an order that neither their own order nor the labels' names can touch."""

    features: Floats
    positive: Bools  # the caller's, or its negation
    basis: Basis
    rows: Floats  # signed by the caller's labels
    parts: tuple[slice, slice]
    pilots: tuple[Normal, Normal]

    @classmethod
    def of(cls, features: Floats, positive: Bools, seed: int) -> "Halves":
        neutral = positive ^ (digest(features, positive) > digest(features, ~positive))
        keys = hash_rows(np.column_stack([features, neutral]))
        first, second = split_rows(keys, 0.5, seed, HALVES)
        order = np.concatenate([first, second])
        features = features[order]
        basis = Basis.of(features)
        rows = basis.whiten(features)
        rows *= np.where(positive[order], 1.0, -1.0)[:, None]
        parts = slice(len(first)), slice(len(first), None)
        pilots = pilot(rows[parts[0]]), pilot(rows[parts[1]])
        return cls(features, neutral[order], basis, rows, parts, pilots)

    def limit(self, delta: float) -> float:
        """With probability 1 - delta the true weights have at most this loss."""
        first, second = (self.rows[part] for part in self.parts)
        return threshold(
            mixture_loss(first, self.pilots[1]), mixture_loss(second, self.pilots[0]), delta
        )

    def rival_limit(self, delta: float) -> float:
        """Another such limit, which is the lower one when the model is wrong."""
        sign = np.where(self.positive, 1.0, -1.0)
        first, second = (
            rival_loss(self.features, sign * (self.rows @ fit.mean), self.positive, own, other)
            for fit, own, other in zip(self.pilots, self.parts, self.parts[::-1], strict=True)
        )
        return threshold(first, second, delta)


def fit_region(
    features: Floats, positive: Bools, delta: float, seed: int, *, few_rows: int = 20_000
) -> Region:
    """The region that holds the true weights with probability 1 - delta.

    Up to `few_rows` rows its bounds are always exact. Raises `AssumptionRefuted` with only the
    evidence as its message, for the caller to add the assumption and the remedy.
    """
    halves = Halves.of(features, positive, seed)
    rows, width = halves.rows, halves.basis.rank
    # Searches start at moderate weights: where a column separates the labels, the best are endless.
    size = max(float(fit.mean @ fit.mean) for fit in halves.pilots)
    start = posterior(rows, Normal.ridge(width, 0.1 / (100 + size))).mean
    best = posterior(rows, Normal.ridge(width, 1e-6 / (100 + size)), start)
    least, limit = loss(rows, best.mean), halves.limit(delta)
    if limit <= least:
        raise AssumptionRefuted("even the best weights fit the labels too badly")
    if (rival := halves.rival_limit(delta)) < least:
        factor = (least - rival - 2 * math.log(delta)) / math.log(10)
        raise AssumptionRefuted(
            f"boosted trees, judged on rows that they had not seen, make the labels "
            f"10^{math.floor(factor)} times as likely as the best weights do"
        )
    outer = Ellipsoid.around(rows, limit, best.mean) if len(rows) > few_rows else None
    if outer is not None and _close_enough(outer, rows, best, limit - least):
        return Region(halves.basis, outer, best.mean)
    return Region(halves.basis, Exact(rows, limit, start), best.mean)


def _close_enough(outer: Ellipsoid, rows: Floats, best: Normal, room: float) -> bool:
    """Whether, for a typical row, the ellipsoid is little wider than the set seems to be."""
    estimate = best.spread() * math.sqrt(2 * room)
    excess = np.median(lengths(rows, outer.axes) / lengths(rows, estimate)) - 1
    # The more rows, the slower the exact minimum, and the more width is worth giving up.
    return bool(excess <= min(len(rows) / 200_000, 0.5))


def floor_of(log_odds: Floats) -> Floats:
    """The probability with these log-odds, rounded down."""
    return expit(log_odds) * (1 - 4 * EPSILON)
