"""Spreading labels through steps within reach, without listing all such steps."""

from dataclasses import dataclass

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.progress import progress
from surefloor.errors import AssumptionRefuted
from surefloor.features.margin.neighbours import Neighbours, halvings

_FIRST_NEIGHBOURS = 8  # the point itself is one
_POINTS_AT_ONCE = 2**16


@dataclass(frozen=True)
class Reached:
    """The distinct points that have a label, sorted. Files store the fields under these names."""

    points: Floats
    labels: Ints
    rows: Ints  # the labelled row that each has its label from
    steps: Ints  # the length of a chain from that row


def spread(points: Floats, labels: Ints, scaled: Floats, reach: float) -> Reached:
    """Label every point that a chain joins to a labelled one. The labelled points come first.

    Raises AssumptionRefuted if a chain joins two labels.
    """
    order = np.lexsort(points.T[::-1])  # stable, so a labelled copy of a point comes first
    ordered = points[order]
    is_new = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    rows = order[is_new]

    # Copies of one point must have one label.
    labelled_copy = order < len(labels)
    first_copy = rows[np.cumsum(is_new) - 1]
    _require_agreement(labels, np.stack([first_copy, order])[:, labelled_copy])

    scaled = scaled[rows]
    labelled = rows < len(labels)
    links, unfinished = _first_links(scaled, labelled, reach)

    # Add links between groups until no step within reach joins two of them.
    while True:
        sources, steps, groups = _chains(links, labelled)
        reached = sources >= 0
        origins = rows[sources[reached]]
        _require_agreement(labels, rows[sources[links[:, reached[links[0]]]]])

        # Chains with one label need no link between them, so they count as one group.
        groups[reached] = -1 - labels[origins]
        more = unfinished[_links_across(scaled[unfinished], groups[unfinished], reach)]
        if not more.size:
            return Reached(
                points=points[rows[reached]],
                labels=labels[origins],
                rows=origins,
                steps=steps[reached],
            )
        links = np.hstack([links, more])


def _require_agreement(labels: Ints, pairs: Ints) -> None:
    differ = labels[pairs[0]] != labels[pairs[1]]
    if differ.any():
        first, second = sorted(pairs[:, differ.argmax()])
        raise AssumptionRefuted(
            f"rows {first} and {second} (counting from 0) have different labels, yet steps shorter "
            "than the margin join them, directly or through unlabelled points. Check their labels, "
            "or lower the margin; for noisy labels use Lipschitz (--lipschitz)",
            rows=(first, second),
        )


def _first_links(points: Floats, labelled: Bools, reach: float) -> tuple[Ints, Ints]:
    """Links from each unlabelled point to its nearest few, and the points that may have more."""
    from scipy.spatial import KDTree

    links = [np.empty((2, 0), dtype=np.int64)]
    unfinished = labelled.copy()
    unlabelled = np.flatnonzero(~labelled)
    if len(unlabelled):
        tree = KDTree(points, balanced_tree=False)
        with progress("Linking points", len(unlabelled)) as advance:
            for start in range(0, len(unlabelled), _POINTS_AT_ONCE):
                block = unlabelled[start : start + _POINTS_AT_ONCE]
                away, found = tree.query(
                    points[block], _FIRST_NEIGHBOURS, distance_upper_bound=reach
                )

                # If even the last neighbour found is within reach, there may be others.
                unfinished[block] = away[:, -1] < reach
                real = (away < reach) & (found != block[:, None])
                links.append(np.stack([block.repeat(real.sum(axis=1)), found[real]]))
                advance(len(block))
    return np.hstack(links), np.flatnonzero(unfinished)


def _chains(links: Ints, labelled: Bools) -> tuple[Ints, Ints, Ints]:
    """For each point: a linked labelled point (or below 0), the steps to it, and its component."""
    from scipy.sparse import csgraph, csr_array

    ends = links.astype(np.int32)
    graph = csr_array((np.ones(links.shape[1]), tuple(ends)), shape=(len(labelled),) * 2)
    steps, _, sources = csgraph.dijkstra(
        graph,
        directed=False,
        indices=np.flatnonzero(labelled),
        unweighted=True,
        return_predecessors=True,
        min_only=True,
    )
    components = csgraph.connected_components(graph, directed=False)[1]
    steps[sources < 0] = 0
    return sources, steps.astype(np.int64), components.astype(np.int64)


def _links_across(points: Floats, groups: Ints, reach: float) -> Ints:
    """Links between different groups, if there are any: enough to merge a good share of them."""
    names, groups = np.unique(groups, return_inverse=True)
    links = np.empty((2, 0), dtype=np.int64)
    for side in halvings(groups, len(names)):
        halves = sorted([np.flatnonzero(side), np.flatnonzero(~side)], key=len)
        for asking, asked in (halves, halves[::-1]):
            found = Neighbours.of(points[asked]).any_within(points[asking], reach)
            hits = np.flatnonzero(found >= 0)
            if not len(hits):
                break  # distance is symmetric, so the other way round finds nothing either

            # One link from each group is enough.
            hits = hits[np.unique(groups[asking[hits]], return_index=True)[1]]
            links = np.hstack([links, np.stack([asking[hits], asked[found[hits]]])])
        if 2 * links.shape[1] >= len(names):
            break
    return links
