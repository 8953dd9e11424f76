"""What the counts say against a fit. Proofs: docs/proofs/guard.md, band.md and unimodal.md."""

import math
from typing import NamedTuple

import numpy as np

from surefloor.bounds.binomial import lower
from surefloor.certificate.sampling import KeepRates, tilt_down
from surefloor.data.arrays import Floats
from surefloor.data.batches import joined
from surefloor.scores.evidence.bins import Bins, Tally
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.evidence.steps import Steps, band

UNIMODAL = 'shape="unimodal" (--shape unimodal)'
_SHRINK = 1.5  # from one range at the top to the next
_FEWEST_TOP_ROWS = 15
_POOLED_DEPTHS = 8  # every group has at least so many ranges
_WIDTHS = (4, 12)  # a range is compared with so many times its rows
# The guard only lowers floors, so its levels may be lenient. They are shared among the groups.
_BELOW_FLOORS = 0.1
_BELOW_OTHERS = 0.03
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
    rows = int(bins.rows.sum())
    hits = int(bins.hits.sum())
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
        upper = 1 - tilt_down(misses, kept.min_odds_factor)
        ends = (bins.low[starts], bins.high[stops - 1])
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


class WeakTop(NamedTuple):
    """A group's best-scored rows, which speak against their floors."""

    rows: int
    hits: int
    bins: int  # how many of the highest bins hold them


def weak_tops(steps: Steps, bins: dict[int, Bins], keeping: list[KeepRates]) -> dict[int, WeakTop]:
    """The groups whose top falls short, alone or together. Proof: docs/proofs/guard.md."""
    tops = {group: _Tops.of(steps, group, bins[group], keeping[group]) for group in bins}
    level = 1 / len(tops)
    weak = {group: top.weakest(level) for group, top in tops.items()}
    if len(tops) > 1 and not any(weak.values()):
        # A top that is weak in every group may be too small to notice in any one of them.
        together = _Tops(*np.sum([top.to_depth(_POOLED_DEPTHS) for top in tops.values()], axis=0))
        found = together.shortest_depth(level=0.25)
        if found is not None:
            weak = {group: top.below_floors_at(found) for group, top in tops.items()}
    return {group: top for group, top in weak.items() if top}


class _Tops(NamedTuple):
    """Counts for ever smaller ranges at the top of a score: a quarter of the rows, a sixth, ..."""

    bins: Floats
    rows: Floats
    misses: Floats
    promised: Floats  # the misses that their floors allow
    # The ranges, each joined to some rows just below it.
    near_rows: Floats
    near_misses: Floats
    far_rows: Floats
    far_misses: Floats

    @classmethod
    def of(cls, steps: Steps, group: int, bins: Bins, kept: KeepRates) -> "_Tops":
        floors = steps.at(bins.low, np.full(len(bins.low), group))
        floors = tilt_down(floors, kept.min_odds_factor)
        each = np.array([bins.rows, bins.rows - bins.hits, bins.rows * (1 - floors)])
        rows, misses, promised = np.cumsum(each[:, ::-1], axis=1)
        smallest = math.log(max(rows[-1] / 4 / _FEWEST_TOP_ROWS, 1), _SHRINK)
        sizes = rows[-1] / 4 / _SHRINK ** np.arange(max(_POOLED_DEPTHS, int(smallest) + 1))
        top = np.searchsorted(rows, sizes)
        near, far = (np.searchsorted(rows[:-1], rows[top] * width) for width in _WIDTHS)
        return cls(
            top + 1.0,
            rows[top],
            misses[top],
            promised[top],
            rows[near],
            misses[near],
            rows[far],
            misses[far],
        )

    def to_depth(self, depths: int) -> list[Floats]:
        return [column[:depths] for column in self]

    def shortest_depth(self, level: float) -> int | None:
        """The range that falls furthest short, among those that do so beyond chance."""
        suspect = np.flatnonzero(self.misses > self.promised)
        if not len(suspect):
            return None
        top = _Tops(*(column[suspect] for column in self))
        # Either it is surely below its floors, or surely worse than the rows that they rest on.
        short = lower(top.misses, top.rows, _BELOW_FLOORS * level) > top.promised / top.rows
        for rows, misses in ((top.near_rows, top.near_misses), (top.far_rows, top.far_misses)):
            short |= lower(top.misses, misses, _BELOW_OTHERS * level) > top.rows / rows
        if not short.any():
            return None
        excess = (top.misses - top.promised) / np.sqrt(top.rows)
        return int(suspect[np.where(short, excess, -np.inf).argmax()])

    def weakest(self, level: float) -> WeakTop | None:
        depth = self.shortest_depth(level)
        return None if depth is None else self.below_floors_at(depth)

    def below_floors_at(self, depth: int) -> WeakTop | None:
        if self.misses[depth] <= self.promised[depth]:
            return None
        rows = int(self.rows[depth])
        return WeakTop(rows, rows - int(self.misses[depth]), int(self.bins[depth]))


def has_copies(tally: Tally) -> bool:
    """Whether rows with one score share their outcome, as copies of one item do.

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
    return flips >= 5 + 2 * mixed or drops >= 2


def classes_differ(tally: Tally) -> bool:
    """Whether knowing a row's group explains a good part of its score's rank."""
    every: Bins = joined(tally.bins)
    order = np.argsort(every.high, kind="stable")
    rank = np.empty(len(order))
    rank[order] = (np.cumsum(every.rows[order]) - every.rows[order] / 2) / tally.rows - 0.5
    group = np.repeat(np.arange(len(tally.bins)), [len(bins.rows) for bins in tally.bins])
    between = (np.bincount(group, every.rows * rank) ** 2 / np.bincount(group, every.rows)).sum()
    return bool(12 * between > _EXPLAINED * tally.rows + len(tally.bins))
