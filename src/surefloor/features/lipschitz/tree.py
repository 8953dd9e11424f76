"""A random partition tree: growing it from points, and sending rows down to its leaves."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from surefloor.data.arrays import Floats, Ints
from surefloor.data.hashing import Hashes
from surefloor.data.kernels import kernel, read_only

MAX_DEPTH = 48
_PROBES = 48  # how many of a node's points choose its cut
_LOW_QUANTILE = 0.3
_HIGH_QUANTILE = 0.7


@dataclass(frozen=True)
class Moments:
    """What the rows of each node add up to, without their labels. Inner nodes hold zeros."""

    rows: Ints
    offsets: Floats  # the sum of the rows less the node's anchor, shape (nodes, d)
    scatter: Floats  # the sum of their squared distances to their own mean
    fingerprints: Hashes  # the sum of their hashes

    def merge(self, other: Self) -> Self:
        """Chan's update."""
        rows = self.rows + other.rows
        gap = self.means() - other.means()
        between = np.einsum("ij,ij->i", gap, gap) * (self.rows / np.maximum(rows, 1) * other.rows)
        return type(self)(
            rows=rows,
            offsets=self.offsets + other.offsets,
            scatter=self.scatter + other.scatter + between,
            fingerprints=self.fingerprints + other.fingerprints,
        )

    def means(self) -> Floats:
        return self.offsets / np.maximum(self.rows, 1)[:, None]


@dataclass(frozen=True)
class Tree:
    """Nodes in preorder: the left child of a node is the next one."""

    right: Ints  # the right child; 0 for a leaf
    # For an inner node, the direction of its cut. For a leaf, its anchor: a point inside it, so
    # that sums of differences stay small however far the leaf lies from the origin.
    vectors: Floats
    cuts: Floats

    @classmethod
    def grow(
        cls, points: Floats, weights: Floats, least: float, leaves: int, rng: np.random.Generator
    ) -> Self:
        """Split every node that weighs `least` or more, into at most `leaves` leaves in all."""
        room = 2 * min(leaves, len(points)) - 1
        right = np.zeros(room, np.int64)
        vectors = rng.uniform(-1, 1, (room, points.shape[1]))
        cuts = rng.uniform(_LOW_QUANTILE, _HIGH_QUANTILE, room)

        # Only the root is pending at first. `_grow` names the five columns.
        pending = np.empty((MAX_DEPTH + 2, 5), np.int64)
        pending[0] = 0, len(points), (room + 1) // 2, 0, -1

        order = np.arange(len(points))
        spare = np.empty(len(points), np.int64)
        nodes = _grow(
            points=read_only(points),
            weights=read_only(weights),
            least=least,
            order=order,
            spare=spare,
            pending=pending,
            probes=np.empty((_PROBES, points.shape[1])),
            along=np.empty(_PROBES),
            right=right,
            vectors=vectors,
            cuts=cuts,
        )
        return cls(right[:nodes].copy(), vectors[:nodes].copy(), cuts[:nodes].copy())

    def tally(self, points: Floats, hashes: Hashes) -> tuple[Moments, Ints]:
        """The moments of each leaf, and the leaf of each point."""
        nodes = len(self.right)
        count = len(points)
        moments = Moments(
            rows=np.zeros(nodes, np.int64),
            offsets=np.zeros(self.vectors.shape),
            scatter=np.zeros(nodes),
            fingerprints=np.zeros(nodes, np.uint64),
        )
        leaf_of = np.empty(count, np.int64)

        # Each node's start and stop among the rows. The root holds them all.
        spans = np.zeros((nodes, 2), np.int64)
        spans[0, 1] = count

        _tally(
            points=read_only(points),
            hashes=read_only(hashes),
            right=read_only(self.right),
            vectors=read_only(self.vectors),
            cuts=read_only(self.cuts),
            order=np.arange(count),
            spare=np.empty(count, np.int64),
            spans=spans,
            vector=np.empty(points.shape[1]),
            counts=moments.rows,
            offsets=moments.offsets,
            scatter=moments.scatter,
            fingerprints=moments.fingerprints,
            leaf_of=leaf_of,
        )
        return moments, leaf_of


@kernel
def _partition(points: Floats, direction: Floats, cut: float, order: Ints, spare: Ints) -> int:
    """Move the rows at or below the cut to the front of `order`, stably, and count them."""
    width = points.shape[1]
    left = 0
    whole = width - width % 4
    for position in range(len(order)):
        row = np.uint64(order[position])  # unsigned, to spare the test for a negative index
        along = 0.0
        for j in range(0, whole, 4):
            along += (points[row, j] * direction[j] + points[row, j + 1] * direction[j + 1]) + (
                points[row, j + 2] * direction[j + 2] + points[row, j + 3] * direction[j + 3]
            )
        if width & 2:
            along += points[row, whole] * direction[whole]
            along += points[row, whole + 1] * direction[whole + 1]
        if width & 1:
            along += points[row, width - 1] * direction[width - 1]
        spare[position] = along <= cut

    # A loop of its own and no branch, so that the loads above never wait for these stores.
    for position in range(len(order)):
        index = order[position]
        below = spare[position]
        order[np.uint64(left)] = spare[np.uint64(position - left)] = index
        left += below
    rest = order[left:]
    for position in range(len(rest)):
        rest[position] = spare[position]
    return left


@kernel
def _choose_cut(
    points: Floats, order: Ints, quantile: float, direction: Floats, probes: Floats, along: Floats
) -> float:
    """Turn `direction` toward the points' principal axis, and cut it between two of them."""
    count = min(len(order), len(probes))
    width = points.shape[1]
    for i in range(count):
        row = order[(2 * i + 1) * len(order) // (2 * count)]
        for j in range(width):
            probes[i, j] = points[row, j]

    # Two steps of the power method. The third round only projects the probes.
    for iteration in range(3):
        mean = 0.0
        for i in range(count):
            total = 0.0
            for j in range(width):
                total += probes[i, j] * direction[j]
            along[i] = total
            mean += total / count
        if iteration == 2:
            break
        for j in range(width):
            direction[j] = 0.0
        for i in range(count):
            for j in range(width):
                direction[j] += (along[i] - mean) * (probes[i, j] - probes[0, j])
        largest = 0.0
        for j in range(width):
            largest = max(largest, abs(direction[j]))
        if largest == 0:
            return np.inf
        for j in range(width):
            direction[j] /= largest

    # Sort the projections, by insertion.
    for i in range(1, count):
        value = along[i]
        place = i
        while place > 0 and along[place - 1] > value:
            along[place] = along[place - 1]
            place -= 1
        along[place] = value

    # Cut in the gap nearest to the quantile, never between equal values.
    cut = np.inf
    miss = np.inf
    for i in range(1, count):
        if along[i - 1] < along[i] and abs(i - quantile * count) < miss:
            cut = (along[i - 1] + along[i]) / 2
            miss = abs(i - quantile * count)
    return cut


@kernel
def _grow(
    points: Floats,
    weights: Floats,
    least: float,
    order: Ints,
    spare: Ints,
    pending: Ints,
    probes: Floats,
    along: Floats,
    right: Ints,
    vectors: Floats,
    cuts: Floats,
) -> int:
    """Fill in the nodes and count them. `vectors` and `cuts` come in holding random draws.

    A pending node is its span of `order`, the most leaves it may have, its depth, and the node
    whose right child it is. Children share their parent's leaves by weight.
    """
    nodes = 0
    waiting = 1
    while waiting:
        waiting -= 1
        start = pending[waiting, 0]
        stop = pending[waiting, 1]
        leaves = pending[waiting, 2]
        depth = pending[waiting, 3]
        parent = pending[waiting, 4]

        node = nodes
        rows = order[start:stop]
        nodes += 1
        if parent >= 0:
            right[parent] = node

        weight = 0.0
        left = 0
        for row in rows:
            weight += weights[row]
        if leaves > 1 and weight >= least and depth < MAX_DEPTH:
            cuts[node] = _choose_cut(points, rows, cuts[node], vectors[node], probes, along)
            left = _partition(points, vectors[node], cuts[node], rows, spare)

        # A node that was not split is a leaf, and its first point is its anchor.
        if left == 0 or left == len(rows):
            for j in range(points.shape[1]):
                vectors[node, j] = points[rows[0], j]
            continue

        # Each child gets at least one leaf, and no more leaves than it has points.
        left_weight = 0.0
        for row in rows[:left]:
            left_weight += weights[row]
        share = int(leaves * left_weight / weight + 0.5)
        share = min(max(max(share, 1), leaves - (len(rows) - left)), min(left, leaves - 1))

        # The right child waits under the left one, so that the nodes come out in preorder.
        pending[waiting, 0] = start + left
        pending[waiting, 1] = stop
        pending[waiting, 2] = leaves - share
        pending[waiting, 3] = depth + 1
        pending[waiting, 4] = node

        pending[waiting + 1, 0] = start
        pending[waiting + 1, 1] = start + left
        pending[waiting + 1, 2] = share
        pending[waiting + 1, 3] = depth + 1
        pending[waiting + 1, 4] = -1
        waiting += 2
    return nodes


@kernel
def _tally(
    points: Floats,
    hashes: Hashes,
    right: Ints,
    vectors: Floats,
    cuts: Floats,
    order: Ints,
    spare: Ints,
    spans: Ints,
    vector: Floats,
    counts: Ints,
    offsets: Floats,
    scatter: Floats,
    fingerprints: Hashes,
    leaf_of: Ints,
) -> None:
    width = points.shape[1]
    for node in range(len(right)):
        start = spans[node, 0]
        stop = spans[node, 1]
        if start == stop:
            continue
        rows = order[start:stop]
        for j in range(width):
            vector[j] = vectors[node, j]

        # An inner node only hands its rows to its children.
        if right[node]:
            middle = start + _partition(points, vector, cuts[node], rows, spare)
            spans[node + 1, 0] = start
            spans[node + 1, 1] = middle
            spans[right[node], 0] = middle
            spans[right[node], 1] = stop
            continue

        # A leaf adds up its rows, measured from its anchor.
        counts[node] = len(rows)
        for row in rows:
            leaf_of[row] = node
            fingerprints[node] += hashes[row]
            for j in range(width):
                offsets[node, j] += points[row, j] - vector[j]

        # A second pass about the mean, since a difference of sums of squares would cancel.
        squares = 0.0
        for j in range(width):
            mean = offsets[node, j] / len(rows)
            for row in rows:
                squares += (points[row, j] - vector[j] - mean) ** 2
        scatter[node] = squares
