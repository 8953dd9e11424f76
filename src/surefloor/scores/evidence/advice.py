"""Why a fit accepts nothing, and what would help."""

import math
import sys
from bisect import bisect_left

import numpy as np

from surefloor.bounds.binomial import lower
from surefloor.certificate.promise import floor_text, percent
from surefloor.certificate.sampling import KeepRates, tilt
from surefloor.data.arrays import Floats, Ints
from surefloor.errors import counted
from surefloor.scores.evidence.bins import Bins
from surefloor.scores.evidence.steps import TARGET_SHARE, Steps
from surefloor.scores.evidence.target_test import SequentialTest

_TOP_SHARES = 0.5 ** np.arange(16)  # a rare label may fill only the very top
_CAUTION = 0.1  # the level of the lower bound that advice on labels takes for the accuracy


def fewest_rows(target: float, delta: float) -> int:
    """Below this many rows, all right, no valid method can reach the target."""
    return math.ceil(math.log(delta) / math.log(target))


def rows_needed(target: float, delta: float) -> int:
    """How many rows, all right, a group with this share of delta needs to reach the target."""
    alpha = delta * TARGET_SHARE
    fewest = fewest_rows(target, alpha)

    def enough(rows: int) -> bool:
        test = SequentialTest.of(target, alpha, rows)
        return bool(test.rejects(np.full(1, float(rows)), np.zeros(1))[0])

    candidates = range(fewest, min(8 * fewest + 8, sys.maxsize))
    return fewest + bisect_left(candidates, True, key=enough)


def strongest_window(
    rows: Ints, hits: Ints | Floats, target: float, delta: float, needed: int
) -> tuple[int, int | None]:
    """The window that best supports the target, and about how many times its rows would prove it.

    The second is None if no window supports it. `needed` is from `rows_needed`.
    """
    # A window's evidence is its rows × a Kullback-Leibler divergence.
    rate = np.clip(hits / np.maximum(rows, 1), target, 1 - 1e-12)
    evidence = rows * (
        rate * np.log(rate / target) + (1 - rate) * np.log((1 - rate) / (1 - target))
    )
    evidence[rows < needed / 2] = 0  # a few lucky rows say little
    if evidence[best := int(evidence.argmax())] <= 0.1:
        return best, None
    return best, max(2, math.ceil(math.log(2 / delta) / evidence[best]))


def shortfall(
    steps: Steps,
    bins: dict[int, Bins],
    delta: float,
    targets: list[float | None],
    subject: str,
    keeping: list[KeepRates],
) -> tuple[str, ...]:
    """A note when no group reaches its target, about the group that comes closest."""
    gaps = {
        group: target - steps.highest(group)
        for group, target in enumerate(targets)
        if target is not None and group in bins
    }
    if not gaps or min(gaps.values()) <= 0:
        return ()
    group = min(gaps, key=gaps.__getitem__)
    target = targets[group] or 0.0
    share = delta / len(bins)
    highest = floor_text(steps.highest(group))
    tested = min(float(tilt(target, keeping[group].max_odds_factor)), 1 - 1e-12)
    advice = _remedy(bins[group], tested, share)
    if keeping[group].max_odds_factor != 1:
        advice = f"at these sampling rates, rows must be {tested:.2%} right; {advice}"
    if len(bins) > 1:
        advice += f". That is for the best of {len(bins):,} groups; fewer groups would help too"
    return (
        f"no {subject} reaches the target of {percent(target)} (the highest floor is {highest}): "
        f"{advice}",
    )


def _remedy(bins: Bins, target: float, delta: float) -> str:
    rows = np.cumsum(bins.rows[::-1])
    hits = np.cumsum(bins.hits[::-1])
    needed = rows_needed(target, delta)
    if rows[-1] < needed:
        return (
            f"it takes about {needed:,} labelled rows even if all are right, and there "
            f"{'is' if rows[-1] == 1 else 'are'} {rows[-1]:,}; label more rows or lower the target"
        )
    # The best of many windows looks better than it is. So try a few, and doubt even those.
    windows = np.searchsorted(rows, np.maximum(_TOP_SHARES * rows[-1], needed))
    rows = rows[windows]
    hits = hits[windows]
    cautious = rows * lower(hits, rows, _CAUTION)
    top, factor = strongest_window(rows, cautious, target, delta, needed)
    if factor is None:
        top = int(np.argmax(hits / rows))
    seen = f"the {counted(int(rows[top]), 'best-scored row')} are {hits[top] / rows[top]:.1%} right"
    if factor is not None:
        return (
            f"{seen}, but that is too few rows for a proof; label roughly {factor} times as many "
            "(an estimate), or lower the target"
        )
    if 1 - lower(rows[top] - hits[top], rows[top], _CAUTION) > target:
        return (
            f"{seen}, too close to the target to tell if they truly meet it; lower the target, or "
            "label several times as many rows, which may still not be enough"
        )
    return f"{seen}, so more labels are unlikely to help; lower the target or improve the model"
