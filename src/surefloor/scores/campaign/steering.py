"""Where labels would probably buy most. These are guesses, on which no floor's validity rests."""

from dataclasses import dataclass

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.scores.campaign.pool import Counts, Pool, window_sums

# The working curves: the error rate falls logistically in the log-odds of the score's rank.
_CROSSINGS = np.linspace(-4.5, 4.5, 73)  # where it meets the target's error rate
_CROSSING_SPREAD = 2.0  # the standard deviation of their prior
_SLOPES = np.geomspace(0.4, 2.5, 5)
_LEAST_ERRORS = np.array([0.0, 0.25, 0.55])  # as shares of the target's error rate
_BORROWED = 200  # the most labels that those of other groups are worth to a group
_DRAWS = 48
_ITERATIONS = 12
_EFFICIENCY = 0.85  # of the real tests, against one that knows the curve


@dataclass(frozen=True)
class Forecast:
    """Equally likely curves of accuracy, and what it would take to pass each bin."""

    pool: Pool
    excess: Floats  # (curves, bins): accuracy above the target, in standard deviations of a label
    needed: Floats  # the z-score that passes each bin
    worth: Ints  # the pool's rows in each bin that has yet to pass

    @classmethod
    def of(
        cls, pool: Pool, counts: Counts, target: Floats, level: Floats, waiting: Bools
    ) -> "Forecast":
        """Each `waiting` bin is to be tested at its `level`."""
        from scipy.special import ndtri

        excess = np.zeros((_DRAWS, len(pool)))
        hits, misses = _with_borrowed(pool, counts)
        for own in pool.spans:
            if waiting[own].any():
                aim = float(target[own.start])
                accuracy = _likely_curves(pool.rows[own], hits[own], misses[own], aim)
                excess[:, own] = (accuracy - aim) / np.sqrt(aim * (1 - aim))
        return cls(pool, excess, -ndtri(np.clip(level, 1e-9, 0.9)), pool.rows * waiting)

    def gains(self, labels: Floats) -> Floats:
        """For each curve and bin, how fast its chance of passing grows with more evidence."""
        information = self._up_to(labels * np.maximum(self.excess, 0) ** 2)
        z = np.sqrt(_EFFICIENCY * information + 0.01)
        return np.exp(-np.minimum((z - self.needed) ** 2, 100) / 2) / z * (self.excess > 0)

    def design(self, labels: int, room: Ints, held: Ints | int = 0) -> Floats:
        """How many labels to put in each bin, to accept the most rows of the pool on average.

        `held` are labels that the test will count as well. Each iteration moves labels toward
        the bins, of any group, where one more would add most.
        """
        information = np.maximum(self.excess, 0) ** 2
        design = share_out(labels, room.astype(np.float64), room)
        for _ in range(_ITERATIONS):
            gains = self.gains(design + held) * self.worth
            # A label serves its own bin and every higher one of the group.
            running = self._up_to(gains)
            served = running[:, self.pool.stop - 1] - running + gains
            slope = (information * served).mean(axis=0)
            design = share_out(labels, design * (slope / max(slope.max(), 1e-300) + 1e-6), room)
        return design

    def _up_to(self, values: Floats) -> Floats:
        """For each curve and bin, the sum over that bin and the lower ones of its group."""
        total = np.cumsum(values, axis=1)
        return np.maximum(total - (total - values)[:, self.pool.first], 0)


def share_out(total: float, weights: Floats, room: Ints) -> Floats:
    """Divide `total` in proportion to the weights, giving no bin more than its room."""
    if total >= room.sum():
        return room.astype(np.float64)
    weights = np.maximum(weights, 1e-30)
    order = np.flatnonzero(room)
    order = order[np.argsort(room[order] / weights[order], kind="stable")]
    # If the bins before each one were full, this scale would share out the rest.
    scales = (total - np.cumsum(room[order]) + room[order]) / np.cumsum(weights[order][::-1])[::-1]
    return np.minimum(weights * scales.max(), room)


def _with_borrowed(pool: Pool, counts: Counts) -> tuple[Floats, Floats]:
    """Each bin's hits and misses, plus a part of other groups' at the same scores."""
    order = np.argsort(pool.edge, kind="stable")
    stop = np.searchsorted(pool.edge[order], pool.edge, "right")
    lowest = np.searchsorted(pool.edge[order], pool.low)
    start = np.where(np.arange(len(pool)) == pool.first, lowest, np.roll(stop, 1))
    hits, misses = (
        window_sums(own[order], start, stop) - own for own in (counts.hits, counts.misses)
    )
    weight: Floats = _BORROWED / (_BORROWED + 1 + window_sums(hits + misses, pool.first, pool.stop))
    return weight * hits + counts.hits, weight * misses + counts.misses


def _likely_curves(rows: Ints, hits: Floats, misses: Floats, target: float) -> Floats:
    """Evenly spaced draws from the posterior over one group's working curves of accuracy."""
    from scipy.special import expit, logit

    rank = logit((np.cumsum(rows) - rows / 2) / rows.sum())
    grid = np.meshgrid(_CROSSINGS, _SLOPES, _LEAST_ERRORS * (1 - target), indexing="ij")
    crossing, slope, least = (axis.reshape(-1, 1) for axis in grid)
    offset = logit((1 - target - least) / (1 - least))

    def errors(curves: Ints | slice, bins: Bools | slice) -> Floats:
        falling = expit(offset[curves] - slope[curves] * (rank[bins] - crossing[curves]))
        return np.clip(least[curves] + (1 - least[curves]) * falling, 1e-15, 1 - 1e-15)

    seen = hits + misses > 0
    error = errors(slice(None), seen)
    log_weight = np.log1p(-error) @ hits[seen] + np.log(error) @ misses[seen]
    log_weight -= (crossing[:, 0] / _CROSSING_SPREAD) ** 2 / 2
    weight = np.cumsum(np.exp(log_weight - log_weight.max()))
    drawn = np.searchsorted(weight, (np.arange(_DRAWS) + 0.5) / _DRAWS * weight[-1])
    return 1 - errors(drawn, slice(None))
