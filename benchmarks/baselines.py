"""Published methods, written from their mathematics, to compare with."""

import numpy as np
from scipy.special import betainc, betaincinv, betaln


def _running_counts(score, correct):
    values, place, counts = np.unique(score, return_inverse=True, return_counts=True)
    hits = np.bincount(place, correct).astype(int)
    return values, np.append(0, np.cumsum(counts)), np.append(0, np.cumsum(hits))


def all_pairs_band(score, correct, delta):
    """Dimitriadis, Dümbgen, Henzi, Puke and Ziegel: Clopper-Pearson on every run of scores.

    With N distinct scores, each of the N (N + 1) lower and upper bounds gets an equal share of
    delta. Returns the lower band as a function of the score.
    """
    values, rows, hits = _running_counts(score, correct)
    alpha = delta / (len(values) * (len(values) + 1))
    # A run never loses by taking in a neighbouring score with no error.
    starts = np.append(0, np.flatnonzero(np.diff(rows - hits)) + 1)
    floors = np.zeros(len(values) + 1)
    best = 0.0
    for stop in range(1, len(values) + 1):
        below = starts[: np.searchsorted(starts, stop)]
        right = hits[stop] - hits[below]
        size = rows[stop] - rows[below]
        may_win = right > best * size
        if best:
            # A tail is at least its first term, so most runs are dismissed without an integral.
            wrong = size - right
            first = right * np.log(best) + wrong * np.log1p(-best) - betaln(right + 1, wrong + 1)
            may_win &= first - np.log(size + 1) < np.log(alpha)
        right = right[may_win]
        wrong = size[may_win] - right
        wins = betainc(right, wrong + 1, best) < alpha
        best = betaincinv(right[wins], wrong[wins] + 1, alpha).max(initial=best)
        floors[stop] = best
    return lambda new: floors[np.searchsorted(values, new, "right")]


def subgroup_selection(score, correct, target, delta):
    """Müller, Reeve, Cannings and Samworth: isotonic subgroup selection, for binary labels.

    Returns the lowest selected score, or inf. It gives no floors.
    """
    values, rows, hits = _running_counts(score, correct)
    misses = rows - hits

    def log_wealth(s, f):
        with np.errstate(divide="ignore"):
            tail = np.log(betainc(f + 1, s + 1, 1 - target))
        return betaln(s + 1, f + 1) + tail - s * np.log(target) - (f + 1) * np.log1p(-target)

    # For each number of misses, the fewest hits that reject.
    f = np.arange(misses[-1] + 1)
    low = np.zeros_like(f)
    needed = np.full(len(f), rows[-1] + 1)
    while (needed - low > 1).any():
        middle = (low + needed) // 2
        rejects = log_wealth(middle, f) >= -np.log(delta)
        low = np.where(rejects, low, middle)
        needed = np.where(rejects, middle, needed)

    starts = np.append(0, np.flatnonzero(np.diff(misses)) + 1)
    lowest = np.inf
    for stop in range(len(values), 0, -1):
        below = starts[starts < stop]
        if not (hits[stop] - hits[below] >= needed[misses[stop] - misses[below]]).any():
            break
        lowest = values[stop - 1]
    return lowest
