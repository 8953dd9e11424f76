"""Cones in whole numbers of any size, where nothing is rounded."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from surefloor.data.arrays import Floats, Ints

Whole = NDArray[np.object_]  # of Python integers


def whole(values: Floats) -> Whole:
    """The values times one power of two that makes them all whole. Cones do not see the factor."""
    ratios = [value.as_integer_ratio() for value in values.ravel().tolist()]
    common = max((denominator for _, denominator in ratios), default=1)
    scaled = [numerator * (common // denominator) for numerator, denominator in ratios]
    return np.array(scaled, dtype=object).reshape(values.shape)


@dataclass(frozen=True)
class Inside:
    """The target is a combination of these generators, with positive weights."""

    generators: Ints


@dataclass(frozen=True)
class Outside:
    """normal · generator >= 0 for every generator, and normal · target < 0."""

    normal: Whole


@dataclass(frozen=True, eq=False)
class ExactCone:
    generators: Floats  # one a row

    @cached_property
    def _all(self) -> Whole:
        return whole(self.generators)

    def locate(self, target: Floats, hint: Ints) -> Inside | Outside:
        """Decide whether the cone holds the target. A good hint only makes that quicker."""
        hinted = self.generators[hint]
        used = hinted.any(axis=0) | (target != 0)
        if len(hint) and not used.all():  # with one-hot features, a far smaller problem
            place = ExactCone(hinted[:, used]).solve(target[used], np.arange(len(hint)))
            if isinstance(place, Inside):
                return Inside(hint[place.generators])
        return self.solve(target, hint)

    def solve(self, target: Floats, hint: Ints) -> Inside | Outside:
        """The first phase of the simplex method, trying the hinted generators before the rest."""
        size = len(target)
        signs = np.where(target < 0, -1, 1).astype(object)

        # Row i holds the weight of basis[i] and then a row of the basis's inverse, both times
        # `scale`. The basis starts as signed unit vectors (-1), whose weight must be driven to 0.
        table = np.column_stack([abs(whole(target)), np.diag(signs)])
        basis = np.full(size, -1)
        scale = 1
        tried = hint
        vectors = whole(self.generators[hint])

        while table[basis < 0, 0].any():
            prices = table[basis < 0, 1:].sum(axis=0)
            gains = vectors @ prices
            if not (gains > 0).any():
                # None of those tried so far helps. If no other does, the prices are the proof.
                gains = self._all @ prices
                if not (gains > 0).any():
                    return Outside(-prices)
                best = np.argsort(-gains)[:size]
                tried = np.append(tried, best)
                vectors = np.vstack([vectors, self._all[best]])
                continue

            entering = gains.argmax()
            column = table[:, 1:] @ vectors[entering]
            leaving = _leaving(table, column)
            table = _pivot(table, column, leaving, scale)
            scale = column[leaving]
            basis[leaving] = tried[entering]
        return Inside(basis[table[:, 0] > 0])


def _leaving(table: Whole, column: Whole) -> int:
    """The ratio test. Ties are broken lexicographically, so that no basis ever comes back."""
    rows = np.flatnonzero(column > 0).tolist()
    for entries in table.T:
        ratios = [Fraction(entries[row], column[row]) for row in rows]
        least = min(ratios)
        rows = [row for row, ratio in zip(rows, ratios, strict=True) if ratio == least]
        if len(rows) == 1:
            break
    return rows[0]


def _pivot(table: Whole, column: Whole, row: int, scale: int) -> Whole:
    """Clear `column` in every other row. Dividing by the last pivot leaves no remainder."""
    result = (table * column[row] - np.outer(column, table[row])) // scale
    result[row] = table[row]
    return result


def orthogonal_axes(vectors: Whole) -> tuple[Whole, Whole]:
    """New coordinates, one a row: those in which the vectors vary, and those where all are 0.

    Together they are an invertible map. The first are uncorrelated, and about equal in size.
    """
    size = vectors.shape[1]
    # Without each column's common factor, one-hot codes stay small numbers throughout.
    factors = np.array([math.gcd(*column) or 1 for column in vectors.T], dtype=object)
    reduced = vectors // factors

    # Eliminate on the Gram matrix. The identity beside it records the new axes.
    table = np.hstack([reduced.T @ reduced, np.eye(size, dtype=object)])
    squares = np.zeros(size, dtype=object)
    scale = 1
    for row in range(size):
        pivot = table[row, row]
        if pivot:
            table[row:] = _pivot(table[row:], table[row:, row], 0, scale)
            squares[row] = pivot * scale
            scale = pivot

    # Put the columns' factors back, and even out the axes' sizes by powers of two.
    axes = table[:, size:] * (math.lcm(*factors) // factors)
    varies = squares > 0
    bits = np.array([square.bit_length() // 2 for square in squares[varies]], dtype=object)
    return axes[varies] << (bits.max() - bits)[:, None], axes[~varies]
