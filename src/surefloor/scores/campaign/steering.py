"""Where labels would probably buy most. These are guesses, on which no floor's validity rests."""

from dataclasses import dataclass

import numpy as np

from surefloor.bounds.binomial import lower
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
_FAR = 10  # standard deviations
_EFFICIENCY = 0.85  # of the real tests, against one that knows the curve
_LEAST_SHARE = 0.05  # a campaign aims at the logarithm of this plus the share that it accepts

_CHECK_SHARE = 0.06  # of the labels, for the rows that are accepted on the evidence of lower ones
_TOP = 0.05  # of a group's pool
_TOP_PART = 0.75  # of the checks. The others go to the upper half of what is accepted
_DOUBT = 0.7  # of the errors that the target allows. A top with more gets further checks
_IN_DOUBT = 3  # times as many
_SURELY_WEAK = 0.005  # the level at which a top needs no further look


@dataclass(frozen=True)
class Forecast:
    """Equally likely curves of accuracy, and what it would take to pass each bin."""

    pool: Pool
    excess: Floats  # (curves, bins): accuracy above the target, in standard deviations of a label
    needed: Floats  # the z-score that passes each bin
    worth: Floats  # of accepting each bin's rows; 0 once it has passed

    @classmethod
    def of(
        cls, pool: Pool, counts: Counts, target: Floats, level: Floats, waiting: Bools
    ) -> "Forecast":
        """Each `waiting` bin is to be tested at its `level`."""
        from scipy.special import ndtri

        excess = np.zeros((_DRAWS, len(pool)))
        hits, misses = _with_borrowed(pool, counts)
        for span in pool.spans:
            if waiting[span].any():
                aim = float(target[span.start])
                accuracy = _likely_curves(pool.rows[span], hits[span], misses[span], aim)
                excess[:, span] = (accuracy - aim) / np.sqrt(aim * (1 - aim))
        needed = -ndtri(np.clip(level, 1e-9, 0.9))
        # The first rows are worth most, or a group would stake them all on a few more.
        worth = pool.rows / (pool.reaching / pool.group_rows + _LEAST_SHARE)
        return cls(pool, excess, needed, worth=worth * waiting)

    def gains(self, labels: Floats) -> Floats:
        """For each curve and bin, how fast its chance of passing grows with more evidence."""
        z = self._z_scores(labels)
        return np.exp(-(np.clip(z - self.needed, -_FAR, _FAR) ** 2) / 2) / z * (self.excess > 0)

    def design(self, labels: int, room: Ints, held: Ints | int = 0) -> Floats:
        """How many labels to put in each bin, to accept the greatest worth on average.

        `held` are labels that the test will count as well. Each iteration moves labels toward
        the bins, of any group, where one more would add most.
        """
        information = np.maximum(self.excess, 0) ** 2
        design = share_out(labels, room.astype(np.float64), room)
        for _ in range(_ITERATIONS):
            gains = self._chain_gains(design + held)
            # A label serves its own bin and every higher one of the group.
            running = self._up_to(gains)
            served = running[:, self.pool.stop - 1] - running + gains
            slope = (information * served).mean(axis=0)
            design = share_out(labels, design * (slope / max(slope.max(), 1e-300) + 1e-6), room)
        return design

    def _chain_gains(self, labels: Floats) -> Floats:
        """For each curve and bin, how fast the rows accepted grow with more evidence there.

        A bin is accepted only if all above it pass, so its rows are at stake at the least likely.
        """
        z = self._z_scores(labels)
        margin = np.clip(z - self.needed, -_FAR, _FAR)
        margin[:, self.worth == 0] = _FAR
        # Groups are spaced apart, so that a running minimum from the top starts again in each.
        spaced = margin + 3 * _FAR * self.pool.group
        least = np.minimum.accumulate(spaced[:, ::-1], axis=1)[:, ::-1]
        bins = np.arange(len(self.pool))
        weakest = np.where(spaced == least, bins, len(bins))
        weakest = np.minimum.accumulate(weakest[:, ::-1], axis=1)[:, ::-1]
        cells = weakest + len(bins) * np.arange(_DRAWS)[:, None]
        at_stake = np.bincount(cells.ravel(), (self.worth * (self.excess > 0)).ravel(), z.size)
        return at_stake.reshape(z.shape) * np.exp(-(margin**2) / 2) / z

    def mean_excess(self, design: Floats, quota: Ints, starts: Ints) -> Floats:
        """The summed excess of a round's rows, in windows from `starts` up to each bin."""
        # A bin's window matters only under the curves that leave the bin in doubt.
        weight = self.gains(design) + 1e-60
        weight /= weight.sum(axis=0)
        running = np.cumsum(np.pad(self.excess * quota, ((0, 0), (1, 0))), axis=1)
        sums = (running[:, 1:] - running[:, start] for start in starts)
        return np.array([(weight * in_window).sum(axis=0) for in_window in sums])

    @property
    def promising(self) -> Bools:
        """The bins that have passed, or probably meet the target."""
        return (self.worth == 0) | ((self.excess > 0).mean(axis=0) > 0.5)

    def _z_scores(self, labels: Floats) -> Floats:
        information = self._up_to(labels * np.maximum(self.excess, 0) ** 2)
        return np.sqrt(_EFFICIENCY * information + 0.01)

    def _up_to(self, values: Floats) -> Floats:
        """For each curve and bin, the sum over that bin and the lower ones of its group."""
        total = np.cumsum(values, axis=1)
        return np.maximum(total - (total - values)[:, self.pool.first], 0)


def _top_bins(pool: Pool) -> Bools:
    rows_above = pool.reaching - pool.at_edge
    return rows_above < _TOP * pool.group_rows


def dips(pool: Pool, counts: Counts, target: Floats) -> Bools:
    """The tops that are surely weak, and worse than the rows below. No working curve fits them."""
    top = _top_bins(pool)
    upper_half = ~top & (2 * pool.reaching < pool.group_rows)
    rows = pool.group_sums(counts.labelled * top)
    least_errors = lower(pool.group_sums(counts.misses * top), rows, _SURELY_WEAK)
    rows_below = pool.group_sums(counts.labelled * upper_half)
    errors_below = pool.group_sums(counts.misses * upper_half) / np.maximum(rows_below, 1)
    return top & (rows_below > 0) & (least_errors > np.maximum(1 - target, errors_below))


def checks_due(
    pool: Pool, counts: Counts, target: Floats, accepting: Bools, room: Ints, labels: float
) -> Floats:
    """The labels that each `accepting` bin lacks, for the guard to have its share of `labels`.

    Steering alone labels rows near the cut-off, and would never see that the top is weak.
    """
    top = _top_bins(pool)
    accepted = pool.group_sums(pool.rows * accepting)
    upper = ~top & (2 * (pool.reaching - pool.at_edge) < accepted)
    share = accepted / max(pool.rows[accepting].sum(), 1)
    allowed = pool.group_sums(counts.labelled * top) * (1 - target)
    in_doubt = pool.group_sums(counts.misses * top) > _DOUBT * allowed
    wanted = _CHECK_SHARE * labels * share * np.where(in_doubt, _IN_DOUBT, 1)

    # Under a weak top, all that is left to find is where it begins.
    weak = dips(pool, counts, target)
    top_part = np.where(pool.group_sums(weak) > 0, 0, _TOP_PART)
    due = np.zeros(len(pool))
    for bins, part in ((top, top_part), (upper, 1 - top_part)):
        lacking = np.maximum(wanted * part - pool.group_sums(counts.labelled * bins), 0)
        free = room * (bins & accepting)
        due += free * np.minimum(lacking / np.maximum(pool.group_sums(free), 1), 1)
    return due


def whole_numbers(amounts: Floats) -> Ints:
    """Each amount rounded up or down, so that their running total stays right."""
    return np.diff(np.rint(np.cumsum(amounts)), prepend=0).astype(np.int64)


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
    hits = window_sums(counts.hits[order], start, stop) - counts.hits
    misses = window_sums(counts.misses[order], start, stop) - counts.misses
    weight: Floats = _BORROWED / (_BORROWED + 1 + pool.group_sums(hits + misses))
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
