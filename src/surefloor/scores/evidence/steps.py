"""From each group's bins to a step function of floors, through a band of windows.

Proof: docs/proofs/band.md.
"""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from surefloor.bounds.binomial import lower, share_by_scale
from surefloor.certificate.sampling import KeepRates, tilt_down, tilt_up
from surefloor.certificate.storage import Contents
from surefloor.data.arrays import Floats, Ints
from surefloor.data.batches import joined, take
from surefloor.scores.evidence.bins import Bins
from surefloor.scores.evidence.target_test import walk_through_ties
from surefloor.scores.groups.groups import split

# The target test decides what is accepted, and the band loses little to a small share.
TARGET_SHARE = 0.9
_BLOCK = 2**14  # scores; so many stay in the cache
_ROWS_A_GROUP = 30  # with fewer, a search for each group costs more than one for all
_GROWTH = 1.5
_SLIDES = 4  # a window slides by this part of its size
_SMALLEST = 4


@dataclass(frozen=True)
class Steps:
    """The steps of all groups, by group and then by edge. Each holds up to the next."""

    group: Ints
    edge: Floats
    floor: Floats
    reached: Ints  # how many of the group's labelled rows lie in the edge's bin or above
    # The evidence: so many rows and hits, with scores from `start` to the edge.
    start: Floats
    rows: Ints
    hits: Ints

    @classmethod
    def certify(
        cls,
        bins: list[Bins],
        delta: float,
        targets: list[float | None],
        keeping: list[KeepRates],
        anchored: bool = False,
        seed: int = 0,
    ) -> "Steps":
        """Floors that all hold with probability 1 - delta. Each group has a target, or None.

        If `anchored`, the target test starts near the lowest scores, and not at the top.
        """
        shown = as_sampled_from(bins, keeping)
        each = [
            _group_steps(
                group,
                bins[group],
                shown=shown[group].rows,
                delta=delta / len(bins),
                target=targets[group],
                odds=keeping[group].max_odds_factor,
                anchored=anchored,
                seed=seed,
            )
            for group in range(len(bins))
        ]
        return joined(each)

    @classmethod
    def none(cls) -> "Steps":
        ints = np.zeros(0, np.int64)
        floats = np.zeros(0)
        return cls(ints, floats, floats, ints, floats, ints, ints)

    def capped(self, falling: "Steps", rows: Ints) -> "Steps":
        """The lesser of these floors and those of the negated score. It carries no evidence."""
        group = np.append(self.group, falling.group)
        with np.errstate(over="ignore"):
            edge = np.append(self.edge, np.nextafter(-falling.edge, np.inf))
        reached = np.append(self.reached, rows[falling.group] - falling.reached)
        order = np.lexsort((edge, group))
        order = order[np.isfinite(edge[order])]
        group = group[order]
        edge = edge[order]
        reached = reached[order]
        floor = np.minimum(self.at(edge, group), falling.at(-edge, group))
        before = np.where(np.diff(group, prepend=-1), 0, np.roll(floor, 1))
        return take(Steps(group, edge, floor, reached, edge, 0 * group, 0 * group), floor != before)

    def records(self) -> "Steps":
        """Of one group's bounds in any order, those that beat every bound at a lower edge."""
        order = np.lexsort((-self.floor, self.edge))
        rises = np.diff(np.maximum.accumulate(self.floor[order]), prepend=0) > 0
        return take(self, order[rises])

    def with_group(self, group: int, steps: "Steps") -> "Steps":
        """These steps, with others in place of one group's."""
        steps = replace(steps, group=np.full(len(steps.edge), group))
        return joined([take(self, self.group < group), steps, take(self, self.group > group)])

    def raised(self, group: int, score: float, reached: int, from_floor: float = 0.0) -> "Steps":
        """With no floor of `from_floor` or more below this score, which `reached` rows reach."""
        steps: Steps = take(self, self.of_group(group))
        moved = (steps.floor >= from_floor) & (steps.edge < score)
        steps = replace(
            steps,
            edge=np.where(moved, score, steps.edge),
            reached=np.where(moved, reached, steps.reached),
        )
        return self.with_group(group, take(steps, np.isfinite(steps.edge)).records())

    def lesser(self, other: "Steps", group: int) -> "Steps":
        """In one group, the lesser of two rising floors, each step with its own evidence."""
        both: Steps = joined([take(steps, steps.of_group(group)) for steps in (self, other)])
        ours = self.find(both.edge, both.group)
        theirs = other.find(both.edge, both.group)
        held = (ours >= 0) & (theirs >= 0)
        ours = ours[held]
        theirs = theirs[held]
        lower = np.where(self.floor[ours] <= other.floor[theirs], ours, len(self.edge) + theirs)
        steps = take(joined([self, other]), lower)
        steps = replace(steps, edge=both.edge[held], reached=both.reached[held])
        return self.with_group(group, steps.records())

    def of_group(self, group: int) -> slice:
        return slice(*self.group.searchsorted((group, group + 1)).tolist())

    def find(self, score: Floats, group: Ints) -> Ints:
        """Each row's step, or -1 below the first and in group -1."""
        if len(self.group) and 1 < len(score) < _ROWS_A_GROUP * self.group[-1]:
            return self._find_together(score, group)
        step = np.empty(len(score), dtype=np.int64)
        for code, rows in split(group):
            span = self.of_group(code)
            below = _edges_reached(self.edge[span], score[rows])
            step[rows] = np.where(below, below + (span.start - 1), -1) if span.start else below - 1
        return step

    def _find_together(self, score: Floats, group: Ints) -> Ints:
        """The same by one bisection for all groups, which is faster when each has few rows."""
        first, end = self.group.searchsorted((group, group + 1))
        step = first - 1
        for level in reversed(range(int((end - first).max()).bit_length())):
            ahead = step + 2**level
            reached = (ahead < end) & (self.edge.take(ahead, mode="clip") <= score)
            step = np.where(reached, ahead, step)
        return np.where(step < first, -1, step)

    def at(self, score: Floats, group: Ints) -> Floats:
        return self._floor_or_zero[self.find(score, group)]

    @cached_property
    def _floor_or_zero(self) -> Floats:
        return np.append(self.floor, 0.0)

    def first_reaching(self, group: int, target: float) -> int | None:
        """The group's lowest step whose floor reaches the target."""
        span = self.of_group(group)
        reaching = np.flatnonzero(self.floor[span] >= target)
        return int(span.start + reaching[0]) if len(reaching) else None

    def highest(self, group: int) -> float:
        return float(self.floor[self.of_group(group)].max(initial=0))

    def reaching(self, group: int, levels: Floats) -> Ints:
        """How many of the group's labelled rows have a floor of at least each level."""
        span = self.of_group(group)
        return np.dot(self.floor[span] >= levels[:, None], -np.diff(self.reached[span], append=0))

    def contents(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def read(cls, file: Contents, groups: int, counted: bool = True) -> "Steps":
        """Unless `counted`, a floor need not come from its own step's rows and hits."""
        group = file.ints("group", None, high=groups - 1)
        count = len(group)
        steps = cls(
            group,
            file.floats("edge", count),
            file.floats("floor", count, low=0, high=1),
            file.ints("reached", count),
            file.floats("start", count),
            file.ints("rows", count, low=int(counted)),
            file.ints("hits", count),
        )
        rising = (steps.edge[1:] > steps.edge[:-1]) & (steps.floor[1:] > steps.floor[:-1])
        file.require(np.where(np.diff(group) == 0, rising, np.diff(group) > 0).all(), "edge")
        file.require((steps.hits <= steps.rows).all(), "hits")
        file.require(not counted or (steps.floor <= steps.hits / steps.rows).all(), "floor")
        return steps


def _edges_reached(edges: Floats, score: Floats) -> Ints:
    """How many edges lie at or below each finite score."""
    if len(score) < _BLOCK:
        return edges.searchsorted(score, "right")
    # Bisecting a block of scores together has no branch to mispredict, and so beats searchsorted.
    depth = len(edges).bit_length()
    padded = np.append(edges, np.full(2**depth - len(edges), np.nan))
    levels = [padded[2**level - 1 :: 2 ** (level + 1)].copy() for level in reversed(range(depth))]
    reached = np.zeros(len(score), dtype=np.int64)
    for start in range(0, len(score), _BLOCK):
        block = score[start : start + _BLOCK]
        place = reached[start : start + _BLOCK]
        for level in levels:
            above = level.take(place, mode="clip") <= block
            place += place
            place += above
    return reached


def as_sampled_from(bins: list[Bins], keeping: list[KeepRates]) -> list[Bins]:
    """As many rows in all, spread about as they were before sampling. Only ever for estimates."""
    if all(kept == KeepRates() for kept in keeping):
        return bins
    masses = [
        np.cumsum(
            [counted.hits / kept.hit[1], (counted.rows - counted.hits) / kept.miss[0]], axis=1
        )
        for counted, kept in zip(bins, keeping, strict=True)
    ]
    scale = sum(counted.rows.sum() for counted in bins) / sum(mass[:, -1].sum() for mass in masses)
    counts = (np.diff(np.ceil(scale * mass).astype(np.int64), prepend=0) for mass in masses)
    return [replace(b, rows=c.sum(axis=0), hits=c[0]) for b, c in zip(bins, counts, strict=True)]


def _anchor(rows_below: Ints, target: float) -> int:
    """The fewest bins that hold a tenth of the rows, and enough rows to expect 20 misses."""
    return int(np.searchsorted(rows_below, max(rows_below[-1] / 10, 20 / (1 - target))))


def _group_steps(
    group: int,
    bins: Bins,
    *,
    shown: Ints,
    delta: float,
    target: float | None,
    odds: float,
    anchored: bool,
    seed: int,
) -> Steps:
    """Sampling made the odds of a hit at most `odds` times as high. `shown` fills `reached`."""
    rows_below, hits_below = bins.running_totals()
    test_delta = 0.0 if target is None else delta * TARGET_SHARE
    starts, stops, bounds = band(rows_below, hits_below, delta - test_delta)
    windows = Steps(
        group=np.full(len(stops), group),
        edge=bins.high[stops - 1],
        floor=tilt_down(bounds, 1 / odds),
        reached=stops - 1,  # the edge's bin, until the last step
        start=bins.low[starts],
        rows=rows_below[stops] - rows_below[starts],
        hits=hits_below[stops] - hits_below[starts],
    )
    tested = float(tilt_up(target or 1.0, odds))
    if target and tested < 1:
        lowest = take(bins, slice(_anchor(rows_below, tested) if anchored else None))
        if walk := walk_through_ties(lowest, tested, test_delta, seed):
            step = (group, bins.high[walk.top], target, walk.top, bins.low[walk.bottom])
            columns = (np.array([value]) for value in (*step, walk.rows, walk.hits))
            windows = joined([windows, Steps(*columns)])
    steps = windows.records()
    return replace(steps, reached=np.cumsum(shown[::-1])[::-1][steps.reached])


def windows(rows_below: Ints) -> tuple[Ints, Ints]:
    """Distinct runs of bins [start, stop), chosen from the running count of rows alone."""
    tops, sizes = _by_rows(int(rows_below[-1]))
    stops = np.searchsorted(rows_below, tops)
    bottoms = rows_below[stops] - sizes
    starts = np.searchsorted(rows_below, bottoms, "right") - 1
    stops, starts = np.divmod(np.unique(stops * len(rows_below) + starts), len(rows_below))
    return starts, stops


@lru_cache(maxsize=64)  # both directions, and groups of one size, share them
def _by_rows(total: int) -> tuple[Ints, Ints]:
    """Each window's top rank and size, before they are widened to whole bins."""
    scales = int(math.log(max(total / _SMALLEST, 1), _GROWTH)) + 1
    sizes = [math.ceil(total / _GROWTH**scale) for scale in range(scales)]
    tops = [_tops(size, total) for size in sizes]
    return np.concatenate(tops), np.repeat(sizes, [len(top) for top in tops])


def _tops(size: int, total: int) -> Ints:
    # Small windows serve the ends: the lowest scores have few rows below them, and a rare label
    # may fill only the highest. In between they seldom beat large ones, yet cost budget and time.
    reach = max(size, size**2 // 4)
    stride = max(1, size // _SLIDES)
    if 2 * reach >= total:
        return np.arange(total, size - 1, -stride)
    near_bottom = np.arange(reach, size - 1, -stride)
    return np.append(near_bottom, near_bottom + total - reach)


def band(rows_below: Ints, hits_below: Ints, delta: float) -> tuple[Ints, Ints, Floats]:
    """The windows, and bounds on their mean hit probabilities that all hold with 1 - delta."""
    starts, stops = windows(rows_below)
    rows = rows_below[stops] - rows_below[starts]
    hits = hits_below[stops] - hits_below[starts]
    return starts, stops, lower(hits, rows, share_by_scale(rows, delta, _GROWTH))
