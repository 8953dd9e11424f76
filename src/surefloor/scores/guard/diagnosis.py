"""What the rows say against a fit. Proofs: docs/proofs/band.md and docs/proofs/unimodal.md."""

import math

import numpy as np

from surefloor.bounds.binomial import lower
from surefloor.bounds.odds import tilt_down
from surefloor.certificate.sampling import KeepRates
from surefloor.data.repeats import REPEATS
from surefloor.data.rows import joined
from surefloor.errors import counted
from surefloor.scores.evidence.band import band
from surefloor.scores.evidence.bins import Bins, Tally
from surefloor.scores.evidence.curves import Curves

UNIMODAL = 'shape="unimodal" (--shape unimodal)'
_TOP_SHARES = 0.25 / 1.5 ** np.arange(8)
_TOP_ALPHA = 0.1
_LARGE_BLOCK = 10  # rows
_EXPLAINED = 0.25  # of the variance of the ranks


def contradiction(
    curves: Curves, tally: Tally, delta: float, keeping: list[KeepRates], sign: int = 1
) -> tuple[int, str] | None:
    """A group whose rows refute the shape that was assumed, and the evidence in words."""
    if curves.falling is not None:
        return _dip(curves, tally, delta, keeping, sign)
    ceilings = 1 - curves.down.at(-curves.up.edge, curves.up.group)
    if (excess := curves.up.floor - ceilings).max(initial=0) > 0:
        step = int(excess.argmax())
        return int(curves.up.group[step]), (
            f"at score {sign * curves.up.edge[step]:.6g} it would be at least "
            f"{curves.up.floor[step]:.3f} and at most {ceilings[step]:.3f}"
        )
    # The band is slow to notice a steady fall, which a rank test sees in few rows.
    for group, (bins, kept) in enumerate(zip(tally.bins, keeping, strict=True)):
        if kept.min_odds_factor == kept.max_odds_factor and falls(
            bins, delta / (100 * len(tally.bins))
        ):
            return group, "the trend runs the other way"
    return None


def falls(bins: Bins, alpha: float) -> bool:
    """A rank test that hits lie low, of level alpha when their probability never falls."""
    rows, hits = int(bins.rows.sum()), int(bins.hits.sum())
    rank = (np.cumsum(bins.rows) - bins.rows / 2) / rows - 0.5
    margin = math.sqrt(min(hits, rows - hits) * math.log(1 / alpha) / 6)
    return 0 < hits < rows and bool((rank * bins.hits).sum() < -margin)


def _dip(
    curves: Curves, tally: Tally, delta: float, keeping: list[KeepRates], sign: int
) -> tuple[int, str] | None:
    """A window that is right less often than the scores on both sides of it allow."""
    for group, (bins, kept) in enumerate(zip(tally.bins, keeping, strict=True)):
        rows, hits = bins.running_totals()
        starts, stops, misses = band(rows, rows - hits, delta / len(tally.bins))
        upper, ends = (
            1 - tilt_down(misses, kept.min_odds_factor),
            (bins.low[starts], bins.high[stops - 1]),
        )
        least = np.minimum(*(curves.floors.at(end, np.full(len(end), group)) for end in ends))
        if (least > upper).any():
            at = int((least - upper).argmax())
            low, high = sorted(sign * end[at] for end in ends)
            return group, (
                f"from score {low:.6g} to {high:.6g} it is at most {upper[at]:.3f}, but at least "
                f"{least[at]:.3f} on either side"
            )
    return None


def is_positive_probability(bins: Bins) -> bool:
    """Whether rows are surest near both 0 and 1, as when the score is one class's probability."""
    if bins.low[0] < 0 or bins.high[-1] > 1.001:
        return False
    parts = bins.high <= 0.25, abs(bins.high - 0.5) <= 0.15, bins.high >= 0.75
    rows, hits = (
        np.array([counts[part].sum() for part in parts]) for counts in (bins.rows, bins.hits)
    )
    low, middle, high = (hits + 1) / (rows + 2)
    return bool(rows.all() and min(low, high) - middle > 1 / math.sqrt(rows.min()))


def top_notes(
    curves: Curves, tally: Tally, keeping: list[KeepRates], remedy: str = UNIMODAL
) -> tuple[str, ...]:
    """A note when the highest-scored rows are right less often than their own floors say."""
    alpha = _TOP_ALPHA / len(tally.bins)
    for group, (bins, kept) in enumerate(zip(tally.bins, keeping, strict=True)):
        floors = tilt_down(
            curves.up.at(bins.low, np.full(len(bins.low), group)), kept.min_odds_factor
        )
        sums = np.cumsum(np.array([bins.rows, bins.hits, bins.rows * floors])[:, ::-1], axis=1)
        rows, hits, promised = sums[:, np.searchsorted(sums[0], _TOP_SHARES * sums[0, -1])]
        excess = promised / rows - (1 - lower(rows - hits, rows, alpha))
        if excess.max() > 0:
            at, name = int(excess.argmax()), curves.groups.name(group)
            return (
                f"the {counted(int(rows[at]), 'best-scored row')}{f' of {name}' if name else ''} "
                f"are {hits[at] / rows[at]:.1%} right, but their floors promise "
                f"{promised[at] / rows[at]:.1%}: accuracy seems to fall at the top, so those "
                f"floors may be too high; fit with {remedy}",
            )
    return ()


def tie_notes(tally: Tally, keyword: str) -> tuple[str, ...]:
    """A note when rows with one score share their outcome, as copies of one item do.

    With independent labels, blocks of tied rows are mixed at least four times as often as an
    all-right block lies next to an all-wrong one. And a large all-right block is all but never
    followed by a large all-wrong one.
    """
    mixed = flips = drops = 0
    for bins in tally.bins:
        tied = (bins.rows > 1) & (bins.low == bins.high)
        outcome = np.select([bins.hits == 0, bins.hits == bins.rows], [-1, 1])[tied]
        mixed += int((outcome == 0).sum())
        flips += int((outcome[1:] * outcome[:-1] < 0).sum())
        large = outcome[bins.rows[tied] >= _LARGE_BLOCK]
        drops += int((np.diff(large) == -2).sum() - (large == 0).sum())
    if flips < 8 + 2 * mixed and drops < 2:
        return ()
    return (
        f"rows with the same score nearly always share their outcome; {REPEATS.format(keyword)}",
    )


def classes_differ(tally: Tally) -> bool:
    """Whether knowing a row's group explains a good part of its score's rank."""
    every: Bins = joined(tally.bins)
    order = np.argsort(every.high, kind="stable")
    rank = np.empty(len(order))
    rank[order] = (np.cumsum(every.rows[order]) - every.rows[order] / 2) / tally.rows - 0.5
    group = np.repeat(np.arange(len(tally.bins)), [len(bins.rows) for bins in tally.bins])
    between = (np.bincount(group, every.rows * rank) ** 2 / np.bincount(group, every.rows)).sum()
    return bool(12 * between > _EXPLAINED * tally.rows + len(tally.bins))
