"""From the tally of the leaves to a cone for every cell and class: the step that spends delta."""

from functools import partial

import numpy as np

from surefloor.bounds.binomial import share_by_scale
from surefloor.bounds.class_budget import class_lower
from surefloor.data.arrays import EPSILON, Floats, Ints
from surefloor.data.batches import joined
from surefloor.data.hashing import Hashes
from surefloor.data.kernels import in_threads, kernel, read_only
from surefloor.features.lipschitz.cones import Cells, Cones
from surefloor.features.lipschitz.forest import Forest, ForestTally, Votes, threads_for
from surefloor.features.lipschitz.metric import TOO_FAR
from surefloor.features.lipschitz.tree import Moments, Tree

# Smaller cells prove next to nothing, and their centres would nearly be single rows.
SMALLEST_CELL = 5
# Giving up bounds below 1 / 100 keeps a cell's cones few, however many classes there are.
MOST_CONES_A_CELL = 100
_UNDERFLOW = 1e-150  # the most that a distance loses when its squares underflow
_BOUNDS_AT_ONCE = 2**12


def build_cones(
    forest: Forest, tally: ForestTally, classes: int, delta: float, n_jobs: int | None
) -> Cones:
    """The cones of all the cells. Their bounds hold together with probability 1 - delta."""
    # List the nodes of all the trees, one tree after another.
    of_trees = map(partial(_nodes, classes), forest.trees, tally.moments, tally.votes)
    parts, fingerprints, counts = zip(*of_trees, strict=True)
    firsts = np.cumsum([0, *map(len, parts)])
    nodes = joined(parts)

    # Each node's place among the cells; -1 if it is not one.
    chosen = _worth_testing(nodes, np.concatenate(fingerprints))
    cells = nodes[chosen]
    place = np.full(len(nodes), -1)
    place[chosen] = np.arange(len(chosen))

    # The class counts of those cells.
    node = np.concatenate([found[0] + firsts[tree] for tree, found in enumerate(counts)])
    cell = place[node]
    label, agreeing = np.concatenate([found[1:] for found in counts], axis=1)[:, cell >= 0]
    cell = cell[cell >= 0]

    bound = _bounds(cells.rows, cell, agreeing, delta, n_jobs)
    order = np.argsort(label * len(cells) + cell)
    order = order[bound[order] * MOST_CONES_A_CELL >= 1]
    return Cones(
        cells=cells,
        cell=cell[order],
        label=label[order],
        agreeing=agreeing[order],
        bound=bound[order],
    )


def _worth_testing(nodes: Cells, fingerprints: Hashes) -> Ints:
    """The nodes that share delta, largest first. The choice does not depend on labels.

    A set of rows that several trees have in common is tested, and paid for, once.
    """
    distinct = np.sort(np.unique(fingerprints, return_index=True)[1])
    usable = distinct[(nodes.rows[distinct] >= SMALLEST_CELL) & (nodes.slack[distinct] < TOO_FAR)]
    return usable[np.argsort(-nodes.rows[usable], kind="stable")]


def _bounds(rows: Ints, cell: Ints, agreeing: Ints, delta: float, n_jobs: int | None) -> Floats:
    if not len(cell):
        return np.empty(0)
    alpha = share_by_scale(rows, delta)

    # Cells of one size have one alpha, so each pair of counts is solved once.
    size = np.searchsorted(-rows, -rows)
    pairs = agreeing * len(rows) + size[cell]
    _, first, place = np.unique(pairs, return_index=True, return_inverse=True)

    def solve(start: int) -> Floats:
        cones = first[start : start + _BOUNDS_AT_ONCE]
        return class_lower(agreeing[cones], rows[cell[cones]], alpha[cell[cones]])

    starts = range(0, len(first), _BOUNDS_AT_ONCE)
    solved = in_threads(solve, starts, threads_for(len(first), n_jobs))
    return np.concatenate(list(solved))[place]


def _nodes(classes: int, tree: Tree, moments: Moments, votes: Votes) -> tuple[Cells, Hashes, Ints]:
    """Each node as a cell, its fingerprint, and rows of nodes, classes and their counts."""
    means = moments.means()
    count = len(tree.right)

    # Only the leaves were tallied. The inner nodes are filled in from them, in place.
    rows = moments.rows.copy()
    scatter = moments.scatter.copy()
    fingerprints = moments.fingerprints.copy()
    centres = tree.vectors + means
    ends = np.arange(1, count + 1)
    to_anchors = scatter + rows * np.einsum("ij,ij->i", means, means)
    _merge_upward(read_only(tree.right), rows, centres, scatter, to_anchors, fingerprints, ends)

    # Rounding grows with the lengths that were summed, and with the distance from the origin.
    spread, reach = np.sqrt(np.array([scatter, to_anchors]) / np.maximum(rows, 1))
    extent = np.linalg.norm(centres, axis=1) + spread
    summed = (rows + centres.shape[1]) * (spread + reach)
    slack = EPSILON * (32 * summed + 1024 * extent) + _UNDERFLOW

    # In preorder a subtree is one run of nodes, so its votes are one span of the sorted keys.
    leaf, label = np.divmod(votes.keys, classes)
    spans = np.searchsorted(leaf, np.array([np.arange(count), ends]))
    found = np.empty((3, np.minimum(spans[1] - spans[0], MOST_CONES_A_CELL).sum()), np.int64)
    totals = np.zeros(classes, np.int64)
    kept = _count_classes(rows, spans, label, read_only(votes.counts), totals, found)

    cells = Cells(rows=rows, centres=centres, spread=spread, slack=slack)
    return cells, fingerprints, found[:, :kept].copy()


@kernel
def _merge_upward(
    right: Ints,
    rows: Ints,
    centres: Floats,
    scatter: Floats,
    to_anchors: Floats,
    fingerprints: Hashes,
    ends: Ints,
) -> None:
    """Fill in each inner node from its children, by Chan's update, and where its subtree ends."""
    for node in range(len(right) - 1, -1, -1):
        first = node + 1
        second = right[node]
        if second == 0:
            continue
        ends[node] = ends[second]

        # Start from the larger child's centre, so that the correction is the smaller one.
        if rows[second] > rows[first]:
            first, second = second, first
        rows[node] = rows[first] + rows[second]
        share = rows[second] / max(rows[node], 1)
        squares = 0.0
        for j in range(centres.shape[1]):
            gap = centres[second, j] - centres[first, j]
            centres[node, j] = centres[first, j] + share * gap
            squares += gap * gap
        scatter[node] = scatter[first] + scatter[second] + squares * share * rows[first]
        to_anchors[node] = to_anchors[first] + to_anchors[second]
        fingerprints[node] = fingerprints[first] + fingerprints[second]


@kernel
def _count_classes(
    rows: Ints, spans: Ints, label: Ints, counts: Ints, totals: Ints, found: Ints
) -> int:
    """Add up the votes under each node, and list the classes common enough to give a cone."""
    kept = 0
    for node in range(len(rows)):
        for vote in range(spans[0, node], spans[1, node]):
            totals[label[vote]] += counts[vote]
        for vote in range(spans[0, node], spans[1, node]):
            total = totals[label[vote]]
            totals[label[vote]] = 0
            if total > 1 and total * MOST_CONES_A_CELL > rows[node]:
                found[0, kept] = node
                found[1, kept] = label[vote]
                found[2, kept] = total
                kept += 1
    return kept
