"""Bounds for every combination of groups, from one additive model. See docs/proofs/additive.md."""

import itertools
from dataclasses import dataclass

import numpy as np

from surefloor.bounds.likelihood.region import fit_region, floor_of
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.hashing import hash_rows
from surefloor.errors import AssumptionRefuted

_PIECES = 4
_SOLVED = 3  # intervals in each piece, at whose ends the minimum is solved
_TAIL = 3.0 ** -np.arange(3, 7)  # and at these shares of the rows from either end
_EDGES = 64  # intervals in each piece, at whose ends a step begins
_TOP_BEND_ROWS = 10_000  # with fewer rows a bend at the top costs a confidence score much
_FEW_ROWS = 200_000  # small groups lose most to the ellipsoid, so it is kept for very many rows


@dataclass(frozen=True)
class Ranks:
    """The scale on which the log-odds are piecewise linear. It uses no label."""

    ordered: Floats  # the labelled scores

    def of(self, score: Floats) -> Floats:
        """The share of labelled scores below each score, ties counting half."""
        below, upto = (np.searchsorted(self.ordered, score, side) for side in ("left", "right"))
        return (below + upto) / (2 * len(self.ordered))

    def quantiles(self, intervals: int) -> Floats:
        """Distinct labelled scores at even steps, from the lowest to the highest."""
        places = np.arange(intervals + 1) * (len(self.ordered) - 1) // intervals
        return np.unique(self.ordered[places])

    def at(self, shares: Floats) -> Floats:
        return self.ordered[(shares * (len(self.ordered) - 1)).astype(int)]


@dataclass(frozen=True)
class FloorGrid:
    """Floors by combination and edge. Combinations are in the order of `np.ravel_multi_index`."""

    edges: Floats
    right: Floats  # on being right, at this score and all higher ones
    wrong: Floats  # on being wrong, at this score and all lower ones


@dataclass(frozen=True)
class Curve:
    """The columns whose weighted sum is the curve. Each is linear between the `solved` ranks."""

    knots: Floats
    solved: Floats
    bends_at_top: bool

    @classmethod
    def on(cls, ranks: Ranks, both_ends: bool = False) -> "Curve":
        even = ranks.quantiles(_PIECES * _SOLVED)
        tails = ranks.at(np.concatenate([_TAIL, 1 - _TAIL]))
        knots = ranks.of(ranks.quantiles(_PIECES))
        solved = ranks.of(np.union1d(even, tails))
        return cls(knots, solved, both_ends or len(ranks.ordered) >= _TOP_BEND_ROWS)

    def columns(self, rank: Floats) -> list[Floats]:
        pieces = [np.clip(rank, low, high) for low, high in itertools.pairwise(self.knots)]
        # The log-odds of a calibrated score run off like a logarithm at both ends.
        ends = [self.solved / self.knots[:2].max()]
        if self.bends_at_top:
            ends.append((1 - self.solved) / (1 - self.knots[-2:].min()))
        return [*pieces, *(np.interp(rank, self.solved, np.log(end.clip(max=1))) for end in ends)]


def design(rank: Floats, curve: Curve, codes: Ints, sizes: tuple[int, ...]) -> Floats:
    """The curve's columns, and one for each value of each group column."""
    values = [
        column[:, None] == np.arange(size) for column, size in zip(codes.T, sizes, strict=True)
    ]
    return np.column_stack([*curve.columns(rank), *values]).astype(float)


def fit_table(
    score: Floats, hit: Bools, codes: Ints, sizes: tuple[int, ...], delta: float, seed: int,
    both_ends: bool = False,
) -> FloorGrid:  # fmt: skip
    """Floors in both directions that all hold with probability 1 - delta.

    `codes` has a column for each of `sizes`. Raises `AssumptionRefuted` with only the evidence.
    `both_ends` is for a risk score, whose rare label lies in the top quarter.
    """
    ranks = Ranks(np.sort(score))
    curve = Curve.on(ranks, both_ends)
    features = design(ranks.of(score), curve, codes, sizes)
    # The split hashes the columns, so their order must not come from the names of the groups.
    hashes = hash_rows(score)
    order = np.argsort([hashes[column > 0].sum() for column in features.T], kind="stable")
    region = fit_region(features.take(order, axis=1), hit, delta, seed, few_rows=_FEW_ROWS)

    solved = curve.solved
    combinations = np.indices(sizes).reshape(len(sizes), -1).T
    points = design(
        np.tile(solved, len(combinations)), curve, combinations.repeat(len(solved), axis=0), sizes
    )
    low, high = (end.reshape(-1, len(solved)) for end in region.log_odds(points[:, order]))

    edges = ranks.quantiles(_PIECES * _EDGES)
    right = np.maximum.accumulate(floor_of(_chords(solved, low, ranks.of(edges))), axis=1)
    wrong = floor_of(_chords(solved, -high, ranks.of(edges)))
    if not curve.bends_at_top:
        wrong[:, ranks.of(edges) > 1 - 1 / (2 * _PIECES)] = 0
    wrong = np.maximum.accumulate(wrong[:, ::-1], axis=1)[:, ::-1]
    if (right + wrong > 1).any():
        raise AssumptionRefuted("somewhere the chance of being right falls as the score rises")
    return FloorGrid(edges, right, wrong)


def _chords(solved: Floats, least: Floats, wanted: Floats) -> Floats:
    """Between solved ranks the least log-odds are concave, so chords lie under them."""
    place = np.interp(wanted, solved, np.arange(len(solved)))
    before = np.floor(place).astype(int)
    after = np.ceil(place).astype(int)
    share = np.where(before == after, 0.5, place - before)  # never 0, which would spoil -inf
    return (1 - share) * least[:, before] + share * least[:, after] - 1e-9
