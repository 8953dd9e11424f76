"""The compiled search behind `distances.py`. It stands apart so that others need no numba."""

import numpy as np

from surefloor.data.arrays import Floats, Ints
from surefloor.data.kernels import kernel


@kernel
def _distance(row: Floats, points: Floats, index: int) -> float:
    if index < 0:
        return np.inf
    total = 0.0
    for column in range(len(row)):
        total += (row[column] - points[index, column]) ** 2
    return np.sqrt(total)


@kernel
def find_nearest(
    products: Floats,
    rows: Floats,
    predicted: Ints,
    points: Floats,
    starts: Ints,
    half_norms: Floats,
    by_second: bool,
    found: Floats,
) -> None:
    """Fill `found` with the three columns of `Distances`."""
    # The products only pick the points. Distances come from direct differences, which neither
    # cancel nor depend on how the rows were blocked.
    for i in range(len(rows)):
        in_predicted = in_other = nearest = -1
        other_key = nearest_key = np.inf
        for label in range(len(starts) - 1):
            first = second = -1
            first_key = second_key = np.inf
            for j in range(starts[label], starts[label + 1]):
                key = half_norms[j] - products[i, j]
                if key < first_key:
                    second = first
                    second_key = first_key
                    first = j
                    first_key = key
                elif key < second_key:
                    second = j
                    second_key = key
            if second < 0 or not by_second:
                second = first
                second_key = first_key
            if first_key < nearest_key:
                nearest = first
                nearest_key = first_key
            if label == predicted[i]:
                in_predicted = second
            elif second_key < other_key:
                in_other = second
                other_key = second_key
        found[i, 0] = _distance(rows[i], points, in_predicted)
        found[i, 1] = _distance(rows[i], points, in_other)
        found[i, 2] = _distance(rows[i], points, nearest)
