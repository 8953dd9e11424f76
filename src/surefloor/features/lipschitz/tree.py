"""A random partition tree: growing it from points, and sending rows down to its leaves."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from surefloor.data.arrays import Floats, Ints
from surefloor.data.hashing import Hashes
from surefloor.data.kernels import kernel, read_only

MAX_DEPTH = 48
_PROBES = 48  # how many of a node's points choose its cut
_LOW_QUANTILE, _HIGH_QUANTILE = 0.3, 0.7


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
            rows,
            self.offsets + other.offsets,
            self.scatter + other.scatter + between,
            self.fingerprints + other.fingerprints,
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
        pending = np.empty((MAX_DEPTH + 2, 5), np.int64)
        pending[0] = 0, len(points), (room + 1) // 2, 0, -1
        order, spare = np.arange(len(points)), np.empty(len(points), np.int64)
        nodes = _grow(
            read_only(points), read_only(weights), least, order, spare, pending,
            np.empty((_PROBES, points.shape[1])), np.empty(_PROBES), right, vectors, cuts,
        )  # fmt: skip
        return cls(right[:nodes].copy(), vectors[:nodes].copy(), cuts[:nodes].copy())

    def tally(self, points: Floats, hashes: Hashes) -> tuple[Moments, Ints]:
        """The moments of each leaf, and the leaf of each point."""
        nodes, count = len(self.right), len(points)
        moments = Moments(
            np.zeros(nodes, np.int64),
            np.zeros(self.vectors.shape),
            np.zeros(nodes),
            np.zeros(nodes, np.uint64),
        )
        spans, leaf_of = np.zeros((nodes, 2), np.int64), np.empty(count, np.int64)
        spans[0, 1] = count
        _tally(
            read_only(points), read_only(hashes),
            read_only(self.right), read_only(self.vectors), read_only(self.cuts),
            np.arange(count), np.empty(count, np.int64), spans, np.empty(points.shape[1]),
            moments.rows, moments.offsets, moments.scatter, moments.fingerprints, leaf_of,
        )  # fmt: skip
        return moments, leaf_of


@kernel
def _partition(points: Floats, direction: Floats, cut: float, order: Ints, spare: Ints) -> int:
    """Move the rows at or below the cut to the front of `order`, stably, and count them."""
    width, left = points.shape[1], 0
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
        index, below = order[position], spare[position]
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
    count, width = min(len(order), len(probes)), points.shape[1]
    for i in range(count):
        row = order[(2 * i + 1) * len(order) // (2 * count)]
        for j in range(width):
            probes[i, j] = points[row, j]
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
    for i in range(1, count):
        value, place = along[i], i
        while place > 0 and along[place - 1] > value:
            along[place] = along[place - 1]
            place -= 1
        along[place] = value
    cut, miss = np.inf, np.inf
    for i in range(1, count):
        if along[i - 1] < along[i] and abs(i - quantile * count) < miss:
            cut, miss = (along[i - 1] + along[i]) / 2, abs(i - quantile * count)
    return cut


@kernel
def _grow(
    points: Floats, weights: Floats, least: float, order: Ints, spare: Ints, pending: Ints,
    probes: Floats, along: Floats, right: Ints, vectors: Floats, cuts: Floats,
) -> int:  # fmt: skip
    """Fill in the nodes and count them. `vectors` and `cuts` come in holding random draws.

    A pending node is its span of `order`, the most leaves it may have, its depth, and the node
    whose right child it is. Children share their parent's leaves by weight.
    """
    nodes, waiting = 0, 1
    while waiting:
        waiting -= 1
        start, stop, leaves = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
        depth, parent = pending[waiting, 3], pending[waiting, 4]
        node, rows = nodes, order[start:stop]
        nodes += 1
        if parent >= 0:
            right[parent] = node
        weight, left = 0.0, 0
        for row in rows:
            weight += weights[row]
        if leaves > 1 and weight >= least and depth < MAX_DEPTH:
            cuts[node] = _choose_cut(points, rows, cuts[node], vectors[node], probes, along)
            left = _partition(points, vectors[node], cuts[node], rows, spare)
        if left == 0 or left == len(rows):
            for j in range(points.shape[1]):
                vectors[node, j] = points[rows[0], j]
            continue
        left_weight = 0.0
        for row in rows[:left]:
            left_weight += weights[row]
        share = int(leaves * left_weight / weight + 0.5)
        share = min(max(max(share, 1), leaves - (len(rows) - left)), min(left, leaves - 1))
        pending[waiting, 0], pending[waiting + 1, 0] = start + left, start
        pending[waiting, 1], pending[waiting + 1, 1] = stop, start + left
        pending[waiting, 2], pending[waiting + 1, 2] = leaves - share, share
        pending[waiting, 3] = pending[waiting + 1, 3] = depth + 1
        pending[waiting, 4], pending[waiting + 1, 4] = node, -1
        waiting += 2
    return nodes


@kernel
def _tally(
    points: Floats, hashes: Hashes, right: Ints, vectors: Floats, cuts: Floats,
    order: Ints, spare: Ints, spans: Ints, vector: Floats,
    counts: Ints, offsets: Floats, scatter: Floats, fingerprints: Hashes, leaf_of: Ints,
) -> None:  # fmt: skip
    width = points.shape[1]
    for node in range(len(right)):
        start, stop = spans[node, 0], spans[node, 1]
        if start == stop:
            continue
        rows = order[start:stop]
        for j in range(width):
            vector[j] = vectors[node, j]
        if right[node]:
            middle = start + _partition(points, vector, cuts[node], rows, spare)
            spans[node + 1, 0], spans[node + 1, 1] = start, middle
            spans[right[node], 0], spans[right[node], 1] = middle, stop
            continue
        counts[node] = len(rows)
        for row in rows:
            leaf_of[row] = node
            fingerprints[node] += hashes[row]
            for j in range(width):
                offsets[node, j] += points[row, j] - vector[j]
        squares = 0.0
        for j in range(width):
            mean = offsets[node, j] / len(rows)
            for row in rows:
                squares += (points[row, j] - vector[j] - mean) ** 2
        scatter[node] = squares
