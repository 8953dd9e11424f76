"""The method written out plainly, with no pruning and no search."""

import numpy as np
from scipy.special import expit, logit

from surefloor.data.rows import LabelledRows
from surefloor.features.lipschitz.cells import build_cones
from surefloor.features.lipschitz.forest import Forest
from surefloor.features.lipschitz.sample import PointSample


def unpruned(X, y, constant, delta=0.05):
    """The forest and all the cones of a fit with seed 0, for labels 0, 1, ..."""
    rows, classes = LabelledRows.checked(X, y), tuple(range(max(y) + 1))
    forest = Forest.plan(PointSample.of(rows.features.values, 0), float(constant), 0, 1)
    return forest, build_cones(forest, forest.tally(classes, 1, rows), len(classes), delta, 1)


def members(tree, points):
    """The rows under each node."""
    found = {0: np.arange(len(points))}
    for node in np.flatnonzero(tree.right):
        below = points[found[node]] @ tree.vectors[node] <= tree.cuts[node]
        found[node + 1], found[tree.right[node]] = found[node][below], found[node][~below]
    return found.values()


def height(probability, scale):
    if scale == "probability":
        return probability
    return np.where(probability >= 0.5, logit(probability), 4 * probability - 2)


def distances(forest, cones, new):
    """From each point to each cone, in the units of the features."""
    cells, metric = cones.cells[cones.cell], forest.metric
    gaps = (new - metric.origin)[:, None] - cells.centres / metric.unit
    return np.sqrt((gaps**2).sum(axis=2) + (cells.spread / metric.unit) ** 2)


def floors(forest, cones, new, constant, scale, classes):
    values = height(cones.bound, scale) - constant * distances(forest, cones, new)
    if scale == "log-odds":
        values = np.where(values >= 0, expit(values), 0.5 + values / 4)
    return np.column_stack(
        [values[:, cones.label == label].max(axis=1, initial=0) for label in range(classes)]
    )


def smallest_constant(forest, cones, classes):
    cells = cones.cells
    bounds = np.zeros((len(cells), classes))
    bounds[cones.cell, cones.label] = cones.bound
    ceilings = 1 - (bounds.sum(axis=1, keepdims=True) - bounds)
    squares = ((cells.centres[:, None] - cells.centres) ** 2).sum(axis=2)
    apart = np.sqrt(squares + cells.spread[:, None] ** 2 + cells.spread**2) / forest.metric.unit
    return max(((bounds[:, None] - ceilings).max(axis=2) / apart).max(), 0)
