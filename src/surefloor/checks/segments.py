"""Accepted rows in each named column, alone and in pairs. Proof: docs/proofs/audit.md."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from surefloor.bounds.binomial import MAX_ALPHA, lower
from surefloor.bounds.odds import tilt_down
from surefloor.certificate import Policy
from surefloor.checks.evidence import Judged
from surefloor.data.arrays import Floats, Ints
from surefloor.data.rows import take
from surefloor.scores.segments.candidates import crossed, totals_of
from surefloor.scores.segments.conditions import Condition, Segment

if TYPE_CHECKING:
    import polars as pl

ALONE, PAIRS, REST = 0.5, 0.25, 0.25  # shares of a budget
_MOST_ALONE = 5000  # values of a column, the commonest first
_MOST_PAIRS = 2**18  # in all, unless that leaves a column under _IN_PAIRS conditions
_IN_PAIRS = 30  # enough for every range that is open at one end
_ROUNDING = 1e-9  # of a mean floor


@dataclass(frozen=True, eq=False)
class Segments:
    """Counts for each segment that holds rows. No label chooses a segment or its share."""

    conditions: tuple[Condition, ...]
    places: Ints  # (segment, 2) among the conditions; the second is -1 for a single condition
    shares: Floats
    accepted_share: Floats
    accepted: Floats
    right: Floats
    expected: Floats  # the mean floor, as the rows were sampled
    target: Floats  # the mean, where classes have their own

    @classmethod
    def of(cls, policy: Policy, rows: Judged) -> "Segments | None":
        assessed, right = rows.decided.assessment, rows.right
        if right is None or not len(right):
            return None
        taken = rows.decided.accepted if policy.targets else assessed.floor > 0
        found = list(filter(None, rows.conditions))
        alone = [one.first(_MOST_ALONE) for own in found for one in own]
        shares = [ALONE / len(found) / len(own) for own in found for _ in own]
        if not alone:
            return None
        places = combinations(range(len(alone)), 2)
        pairs = [(a, b) for a, b in places if alone[a].column != alone[b].column]
        families = [(at,) for at in range(len(alone))] + pairs
        shares += [PAIRS / len(pairs) for _ in pairs]

        # Wrong accepted rows come first, then the other accepted ones, so no count copies rows.
        order = np.argsort(np.where(taken, right, 2).astype(np.int8), kind="stable")
        accepted, wrong = slice(int(taken.sum())), slice(int((taken & ~right).sum()))
        rest = slice(accepted.stop, None)
        targets = policy.targets.for_rows(assessed.target_classes)
        weights, expected, targets = (
            take(c, order) for c in (rows.weights, rows.expected, targets)
        )
        alone = [replace(one, cells=one.cells[order]) for one in alone]
        most = max(_IN_PAIRS, math.isqrt(_MOST_PAIRS // max(len(pairs), 1)))
        leading = [one.first(_IN_PAIRS if one.has_ranges else most) for one in alone]

        offsets, parts = np.cumsum([0, *map(len, alone)]), []
        for family, share in zip(families, shares, strict=True):
            own = [(alone if len(family) == 1 else leading)[at] for at in family]
            cells, total = crossed(own), partial(totals_of, own)
            count = total(inside := cells[accepted])
            mass = count if weights is None else total(inside, weights[accepted])
            every = mass + total(cells[rest], None if weights is None else weights[rest])
            held, size = np.nonzero(every > 0.5), np.maximum(count, 1)
            first, second, *_ = (
                *(offsets[at] + axis for at, axis in zip(family, held, strict=True)),
                -1,
            )
            columns = [
                first, second, share / max(int((count > 0).sum()), 1), mass[held] / every[held],
                count[held], (count - total(cells[wrong]))[held],
                (total(inside, expected[accepted]) / size)[held],
                (total(inside, targets[accepted]) / size)[held] if np.ndim(targets) else targets,
            ]  # fmt: skip
            parts.append(np.array(np.broadcast_arrays(*columns), dtype=np.float64))
        table = np.concatenate(parts, axis=1)
        conditions = tuple(one.condition(at) for one in alone for at in range(len(one)))
        return cls(conditions, table[:2].T.astype(np.int64), *table[2:])

    def segment(self, place: int) -> Segment:
        return Segment(tuple(self.conditions[at] for at in self.places[place] if at >= 0))

    def short(self, alpha: float) -> dict[int, float]:
        """The upper bound of each segment where it is below the mean floor, the clearest first."""
        from scipy.special import rel_entr

        rows, right, floor = self.accepted, self.right, np.clip(self.expected - _ROUNDING, 0, 1)
        level = np.minimum(alpha * self.shares, MAX_ALPHA)
        # The bound is slow. A binomial tail is at least exp(-exponent) / (rows + 1), so skip most.
        exponent = rel_entr(rows - right, rows * (1 - floor)) + rel_entr(right, rows * floor)
        evidence = exponent + np.log(level)
        at = np.flatnonzero((right < rows * floor) & (evidence + np.log1p(rows) > 0))
        at = at[np.argsort(-evidence[at], kind="stable")]
        upper = 1 - lower((rows - right)[at], rows[at], level[at])
        return {int(a): float(u) for a, u in zip(at, upper, strict=True) if u < floor[a]}

    def distinct(self, short: Collection[int]) -> Iterator[int]:
        """Leave out overlapping ranges, and pairs with a condition that is clearer alone."""
        alone: set[int] = set()
        clearest: dict[tuple[str, ...], Segment] = {}
        for at in short:
            first, second = self.places[at].tolist()
            if alone.isdisjoint((first, second)):
                alone.update([first] if second < 0 else [])
                own = self.segment(at)
                best = clearest.setdefault(tuple(c.column for c in own.conditions), own)
                ranged = any(c.kind and c.value is None for c in own.conditions)
                if best is own or not (ranged or best.covers(own)):
                    yield at


@dataclass(frozen=True, eq=False)
class SegmentVerdicts:
    """Makes the table only when it is asked for, since it can have 200,000 rows."""

    counts: Segments | None = None
    failing: float = 0.0  # the alpha of the upper bounds
    proving: float = 0.0  # that of the lower bounds; 0 where the rows prove nothing
    odds: float = 1.0  # the most that sampling by label may have raised the odds of being right

    def table(self, main: bool = False) -> "pl.DataFrame":
        """`main` keeps the distinct short segments, then single conditions, the weakest first."""
        import polars as pl

        kinds = (pl.String, pl.Float64, pl.Int64, pl.Float64, pl.Float64, pl.String)
        heads = ("segment", "accepted_share", "accepted", "right", "at_least", "verdict")
        schema = dict(zip(heads, kinds, strict=True))
        if (own := self.counts) is None:
            return pl.DataFrame(schema=schema)
        short, alone = own.short(self.failing), own.places[:, 1] < 0
        verdicts = np.full(len(alone), 2)
        verdicts[list(short)] = 0
        rest = np.flatnonzero((verdicts > 0) & (alone & (own.accepted > 0) if main else True))
        if main:  # a few wrong rows alone should not put a segment first
            rest = rest[np.argsort(((own.right + 10) / (own.accepted + 10))[rest], kind="stable")]
        at = np.append(np.fromiter(own.distinct(short) if main else short, np.int64), rest)
        right, accepted, at_least = own.right[at], own.accepted[at], np.zeros(len(at))
        if self.proving:
            bound = lower(right, accepted, self.proving * own.shares[at])
            at_least = tilt_down(bound, 1 / self.odds)
        proven = (verdicts[at] > 0) & (accepted > 0) & (at_least >= own.target[at])
        words = pl.Series([*map(str, own.conditions), None], dtype=pl.String)
        first, second = (words.gather(place % len(words)) for place in own.places[at].T)
        accuracy = pl.Series(right / np.where(accepted, accepted, np.nan)).fill_nan(None)
        columns = [
            first + (" and " + second).fill_null(""), np.clip(own.accepted_share[at], 0, 1),
            accepted.astype(np.int64), accuracy, at_least,
            pl.Series(["short", "proven", "unknown"]).gather(verdicts[at] - proven),
        ]  # fmt: skip
        return pl.DataFrame(dict(zip(heads, columns, strict=True)), schema)
