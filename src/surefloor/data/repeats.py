"""Noticing rows that are copies or near-copies of each other."""

from typing import NamedTuple

import numpy as np

from surefloor.data.arrays import Floats, Ints
from surefloor.data.hashing import Hashes, hash_rows
from surefloor.errors import InputError

_PROBES = 200
_NEIGHBOURS = 30
# Beyond these the search is no longer cheap.
_MOST_ROWS = 50_000
_MOST_CELLS = 5_000_000
_GAP = 4  # between the distances to a row's copies and to the next row


class _Copies(NamedTuple):
    share: float  # of the rows that have any
    agreement: float  # the share of those rows whose nearest copy has their label
    radius: float  # within which a row's copies lie, as `_standardised` measures it


def require_no_copies(points: Floats, labels: Ints, keyword: str) -> None:
    """Refuse rows that look like copies of fewer items. `keyword` is how to name the items."""
    # Choosing by hash keeps exact copies together.
    searched = np.argsort(hash_rows(points), kind="stable")[: _searchable(points.shape[1])]
    copies = _find_copies(points[searched], labels[searched])
    # Clusters of honest rows mostly agree too, so a refusal asks for nearly all.
    if copies is not None and copies.agreement >= 0.98:
        raise InputError(
            f"about {copies.share:.0%} of the rows have copies or near-copies with the same label. "
            "If an item (a patient, a customer, a document) has several rows, their labels are not "
            f"independent, and the floors would be too high; name the item with {keyword}. If "
            "every row is an item of its own, give each its own id there"
        )


def items_among_copies(hashes: Hashes, points: Floats | None, labels: Ints) -> Hashes | None:
    """One hash for all the copies of an item; None if the rows do not look copied.

    `hashes` are those of the rows. Near-copies are found among `points`, if they are not too many.
    """
    most = _searchable(64 if points is None else points.shape[1])
    # Choosing by hash keeps exact copies together.
    searched = np.argsort(hashes, kind="stable")[:most]
    if points is None:  # as points, the bits of hashes are equal or far apart
        bits = np.unpackbits(hashes[searched].view(np.uint8).reshape(-1, 8), axis=1)
        return None if _find_copies(bits.astype(np.float64), labels[searched]) is None else hashes
    copies = _find_copies(points[searched], labels[searched])
    if copies is None:
        return None
    if copies.radius == 0 or len(points) > most:
        return hashes

    from scipy.sparse.csgraph import connected_components
    from sklearn.neighbors import radius_neighbors_graph

    distinct, first, place = np.unique(hashes[searched], return_index=True, return_inverse=True)
    near = radius_neighbors_graph(_standardised(points[searched])[first], copies.radius)
    item = connected_components(near, directed=False)[1]
    items = np.empty_like(hashes)
    items[searched] = distinct[np.unique(item, return_index=True)[1]][item][place]
    return items


def _searchable(width: int) -> int:
    return min(_MOST_ROWS, _MOST_CELLS // width)


def _find_copies(points: Floats, labels: Ints) -> _Copies | None:
    """Whether rows have near-copies, and share their labels far more than other neighbours'."""
    if len(points) <= _NEIGHBOURS:
        return None

    # A probe has copies if the distances to its neighbours jump somewhere.
    with np.errstate(all="ignore"):
        nearest, distances, probes = _neighbours(points)
        gaps = distances[:, 1:] > _GAP * distances[:, :-1]
    copied = np.flatnonzero(gaps.any(axis=1))

    # Neighbours often agree anyway, so compare the nearest copy with the first row past the jump.
    probe_labels = labels[probes[copied]]
    beyond = gaps[copied].argmax(axis=1) + 1
    like_copy = probe_labels == labels[nearest[copied, 0]]
    like_next = probe_labels == labels[nearest[copied, beyond]]
    only_copy = (like_copy & ~like_next).sum()
    only_next = (like_next & ~like_copy).sum()
    if len(copied) < 0.3 * len(probes) or like_copy.mean() < 0.9 or only_copy < 8 + 4 * only_next:
        return None

    # A probe's copies end at its widest jump: an earlier one may part only the nearest two.
    with np.errstate(all="ignore"):
        jumps = np.nan_to_num(distances[copied, 1:] / distances[copied, :-1], nan=0)
    last = jumps.argmax(axis=1)
    inside = np.median(distances[copied, last])
    outside = np.median(distances[copied, last + 1])
    return _Copies(
        share=len(copied) / len(probes),
        agreement=float(like_copy.mean()),
        radius=float(np.sqrt(inside * outside)),
    )


def _standardised(points: Floats) -> Floats:
    offsets = points - points.mean(axis=0)
    with np.errstate(all="ignore"):
        return np.nan_to_num(offsets / np.sqrt(np.einsum("ij,ij->j", offsets, offsets)))


def _neighbours(points: Floats) -> tuple[Ints, Floats, Ints]:
    """For a few probe rows, the nearest other rows and their distances, nearest first."""
    offsets = _standardised(points)

    # Evenly spaced in the order of their hashes, so that the rows' order changes nothing.
    probes = np.argsort(hash_rows(points), kind="stable")[:: -(-len(points) // _PROBES)]

    # Squared distances less a constant for each probe: enough to find the nearest rows.
    squares = np.einsum("ij,ij->i", offsets, offsets) - 2 * offsets[probes] @ offsets.T
    squares[np.arange(len(probes)), probes] = np.inf
    nearest = np.argpartition(squares, _NEIGHBOURS - 1, axis=1)[:, :_NEIGHBOURS]

    # Those few are measured again directly, since the form above cancels for near-copies.
    distances = np.linalg.norm(offsets[nearest] - offsets[probes, None], axis=2)
    order = distances.argsort(axis=1, kind="stable")
    return np.take_along_axis(nearest, order, 1), np.sort(distances, axis=1), probes
