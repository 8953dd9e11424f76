"""From labelled rows to bounds on the log-odds that hold at every point at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp

from surefloor.bounds.likelihood.basis import Basis
from surefloor.bounds.likelihood.ellipsoid import Ellipsoid
from surefloor.bounds.likelihood.exact import Exact
from surefloor.bounds.likelihood.loss import Normal, lengths, loss, posterior
from surefloor.bounds.likelihood.rival import rival_loss
from surefloor.bounds.likelihood.threshold import mixture_loss, pilot, threshold
from surefloor.data.arrays import EPSILON, Bools, Floats
from surefloor.data.hashing import Hashes, digest, hash_rows
from surefloor.data.splitting import split_rows
from surefloor.errors import AssumptionRefuted

HALVES = 4  # the stream of coins
_BLOCK = 2**14  # queries
_MOST_SPLITS = 8
_WORK = 3e7  # splits × rows × weights²


@dataclass(frozen=True)
class Region:
    """The weights that the labels leave plausible. Proof: docs/proofs/logistic.md."""

    basis: Basis
    shape: Exact | Ellipsoid
    best: Floats  # the likeliest weights: an estimate

    def log_odds(self, features: Floats) -> tuple[Floats, Floats]:
        """Lower and upper bounds on the log-odds of the positive label; infinite if unknown."""
        low = np.full(len(features), -np.inf)
        high = np.full(len(features), np.inf)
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
    keys: Hashes
    seed: int

    @classmethod
    def of(cls, features: Floats, positive: Bools, seed: int) -> "Halves":
        # Name the labels by the data alone, so that swapping their names gives the same halves.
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
        return cls(
            features=features,
            positive=neutral[order],
            basis=basis,
            rows=rows,
            parts=parts,
            pilots=pilots,
            keys=keys[order],
            seed=seed,
        )

    def limit(self, delta: float) -> float:
        """With probability 1 - delta the true weights have at most this loss."""
        count, width = self.rows.shape
        # Splits differ most where there are many weights, and there one lucky split gains most.
        splits = min(_MOST_SPLITS, width // 2, count // 500, int(_WORK / count / width**2))
        limits = [_limit([self.rows[part] for part in self.parts], self.pilots, delta)]
        for extra in range(1, splits):
            parts = split_rows(self.keys, 0.5, self.seed + extra, HALVES)
            halves = [self.rows[part] for part in parts]
            limits.append(_limit(halves, [pilot(half) for half in halves], delta))

        # The splits are averaged as likelihoods, not as losses. The last factor rounds up.
        log_total = float(logsumexp(np.divide(limits, -2)))
        return 2 * (math.log(len(limits)) - log_total) * (1 + 1e-12)

    def rival_limit(self, delta: float) -> float:
        """Another such limit, which is the lower one when the model is wrong."""
        sign = np.where(self.positive, 1.0, -1.0)
        losses = []
        for fit, learning, judged in zip(self.pilots, self.parts, self.parts[::-1], strict=True):
            log_odds = sign * (self.rows @ fit.mean)
            losses.append(rival_loss(self.features, log_odds, self.positive, learning, judged))
        return threshold(losses[0], losses[1], delta)


def _limit(halves: Sequence[Floats], pilots: Sequence[Normal], delta: float) -> float:
    return threshold(mixture_loss(halves[0], pilots[1]), mixture_loss(halves[1], pilots[0]), delta)


def fit_region(
    features: Floats, positive: Bools, delta: float, seed: int, *, few_rows: int = 0
) -> Region:
    """The region that holds the true weights with probability 1 - delta.

    Its shape is an ellipsoid if that is nearly as tight, and there are more than `few_rows` rows.
    Raises `AssumptionRefuted` with only the evidence, for the caller to add the remedy.
    """
    halves = Halves.of(features, positive, seed)
    rows = halves.rows
    width = halves.basis.rank

    # Searches start at moderate weights: where a column separates the labels, the best are endless.
    size = max(float(fit.mean @ fit.mean) for fit in halves.pilots)
    start = posterior(rows, Normal.ridge(width, 0.1 / (100 + size))).mean
    best = posterior(rows, Normal.ridge(width, 1e-6 / (100 + size)), start)
    least = loss(rows, best.mean)

    # The true weights stay under both limits. If even the best do not, none are true.
    limit = halves.limit(delta)
    if limit <= least:
        raise AssumptionRefuted("even the best weights fit the labels too badly")
    rival = halves.rival_limit(delta)
    if rival < least:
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
    """Whether the ellipsoid lowers the mean floor little, against an estimate of the exact one."""
    low, high = outer.bounds(rows)
    exact = np.abs(rows @ best.mean) - lengths(rows, best.spread() * math.sqrt(2 * room))
    # The estimate is of no use along a column that separates the labels: count those rows as lost.
    lost = np.where(np.isinf(low), 1, expit(exact) - expit(np.maximum(low, -high)))
    # The more rows, the slower the exact minimum, and the more is worth giving up.
    return bool(lost.mean() <= min(0.003 + len(rows) / 4e6, 0.1))


def floor_of(log_odds: Floats) -> Floats:
    """The probability with these log-odds, rounded down."""
    return expit(log_odds) * (1 - 4 * EPSILON)
