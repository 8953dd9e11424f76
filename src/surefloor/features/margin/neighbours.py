"""Finding some point within reach, in memory that does not grow with how many there are."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.kernels import kernel

_LEAF = 8


@dataclass(frozen=True)
class Neighbours:
    """A k-d tree with a tight box around each node. Node i has children 2i and 2i + 1.

    SciPy's own search prunes by the splitting planes alone. Across a wide gap between two dense,
    curved classes, it then visits much of the other class for every point.
    """

    order: Ints
    points: Floats  # in that order
    edges: Ints  # where each leaf's points start
    low: Floats
    high: Floats

    @classmethod
    def of(cls, points: Floats) -> Self:
        from scipy.spatial import KDTree

        order = KDTree(points, _LEAF, compact_nodes=False).indices.astype(np.int64)
        points = points[order]

        edges = np.array([0, len(points)])
        while edges[1] >= 2 * _LEAF:  # halved as the tree was
            edges = np.union1d(edges, (edges[:-1] + edges[1:]) // 2)

        low = _corners(np.minimum, points, edges)
        high = _corners(np.maximum, points, edges)
        return cls(order=order, points=points, edges=edges, low=low, high=high)

    def any_within(self, points: Floats, reach: float) -> Ints:
        """For each point, the position of one that is strictly within reach, or -1."""
        if not len(self.order):
            return np.full(len(points), -1)
        queries = np.ascontiguousarray(points)
        found = _search(self.points, self.edges, self.low, self.high, queries, reach**2)
        return np.where(found >= 0, self.order[found], -1)


def _corners(extreme: np.ufunc, points: Floats, edges: Ints) -> Floats:
    levels = [extreme.reduceat(points, edges[:-1]) if len(points) else points]
    while len(levels[0]) > 1:
        levels.insert(0, extreme(levels[0][::2], levels[0][1::2]))
    return np.concatenate([levels[0], *levels])  # there is no node 0


@kernel
def _squared_gap(low: Floats, high: Floats, box: int, queries: Floats, row: int) -> float:
    """Rounding is monotone, so this is never above the value for a point in the box."""
    total = 0.0
    for axis in range(queries.shape[1]):
        x = queries[row, axis]
        gap = max(low[box, axis] - x, x - high[box, axis], 0.0)
        total += gap * gap
    return total


@kernel
def _search(
    points: Floats, edges: Ints, low: Floats, high: Floats, queries: Floats, limit: float
) -> Ints:
    found = np.full(len(queries), -1, dtype=np.int64)
    first_leaf = len(edges) - 1
    stack = np.empty(128, dtype=np.int64)
    for row in range(len(queries)):
        stack[0] = 1
        depth = 1
        while depth > 0 and found[row] < 0:
            depth -= 1
            node = stack[depth]
            if node >= first_leaf:
                for place in range(edges[node - first_leaf], edges[node - first_leaf + 1]):
                    if _squared_gap(points, points, place, queries, row) < limit:
                        found[row] = place
                        break
                continue

            # The nearer child goes on the stack last, so that it is searched first.
            left = _squared_gap(low, high, 2 * node, queries, row)
            right = _squared_gap(low, high, 2 * node + 1, queries, row)
            nearer = 2 * node + (right < left)
            if max(left, right) < limit:
                stack[depth] = nearer ^ 1  # its sibling
                depth += 1
            if min(left, right) < limit:
                stack[depth] = nearer
                depth += 1
    return found


def halvings(groups: Ints, count: int) -> Iterator[Bools]:
    """One split for each binary digit of `count` groups. Any two differ in some split."""
    for digit in range((count - 1).bit_length()):
        yield (groups >> digit & 1).astype(bool)
