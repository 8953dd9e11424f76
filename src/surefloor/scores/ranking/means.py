"""What stands in for rows in a certificate: means of neighbours, and the scale of each column."""

from collections.abc import Iterator

import numpy as np

from surefloor.data.arrays import Floats, Ints
from surefloor.data.hashing import hash_rows
from surefloor.errors import InputError

FEWEST_IN_A_MEAN = 5
_POWER_STEPS = 4


def local_means(points: Floats, groups: Ints, most: int) -> tuple[Floats, Ints]:
    """Means of five or more neighbouring rows of one group, and the group of each.

    A group of under five rows has none. There are at most `most` means, or one for each group.
    A row that is repeated, as by oversampling, counts once, or its copies' mean would be the row.
    """
    size = max(FEWEST_IN_A_MEAN, -(-len(points) // most))
    means = []
    owners = []
    for group in np.unique(groups):
        members = points[groups == group]
        if len(members) >= FEWEST_IN_A_MEAN:
            for leaf in _leaves(_distinct(members), size):
                means.append(leaf.mean(axis=0))
                owners.append(group)
    return np.reshape(means, (len(means), points.shape[1])), np.array(owners, np.int64)


def _distinct(points: Floats) -> Floats:
    rounded = points.astype(np.float32).astype(np.float64)  # a matrix product can part copies
    _, first = np.unique(hash_rows(rounded), return_index=True)
    return points[np.sort(first)]


def _leaves(points: Floats, size: int) -> Iterator[Floats]:
    """Halve the rows along their first principal direction, while both halves have `size`."""
    if len(points) < 2 * size:
        yield points
        return
    order = np.argsort(_along_first_direction(points), kind="stable")
    cut = size * (len(points) // size // 2)  # a multiple of `size` makes the most leaves
    yield from _leaves(points[order[:cut]], size)
    yield from _leaves(points[order[cut:]], size)


def _along_first_direction(points: Floats) -> Floats:
    """A few steps of power iteration from the farthest row. Any rough direction will do."""
    offsets = points - points.mean(axis=0)
    along = offsets @ offsets[np.einsum("ij,ij->i", offsets, offsets).argmax()]
    for _ in range(_POWER_STEPS):
        along = offsets @ (along / (abs(along).max() or 1) @ offsets)
    return along


def centre_and_scale(points: Floats, name: str) -> tuple[Floats, Floats]:
    """Each column's mean, and its root mean square distance from its median, where it differs.

    That is about the standard deviation, except in columns that are mostly one value, such as
    rare categories and edge pixels. Their tiny deviations would drown every other column.
    """
    with np.errstate(all="ignore"):
        centre = points.mean(axis=0)
        offsets = points - np.median(points, axis=0)
        differing = np.count_nonzero(offsets, axis=0)
        scale = np.sqrt(np.einsum("ij,ij->j", offsets, offsets) / differing)
        # The exact scale of so few cells would give their values away.
        scale = np.where(differing < FEWEST_IN_A_MEAN, 2 ** np.round(np.log2(scale)), scale)
    scale[differing == 0] = 1
    if not (np.isfinite(centre) & np.isfinite(scale) & (scale > 0)).all():
        raise InputError(f"{name} holds numbers too large or small to standardise; rescale them")
    return centre, scale
