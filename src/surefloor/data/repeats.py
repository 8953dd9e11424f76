"""Noticing rows that are copies or near-copies of each other."""

import numpy as np

from surefloor.data.arrays import Floats, Ints
from surefloor.data.hashing import hash_rows

_PROBES = 200
_NEIGHBOURS = 30
# Beyond these the search is no longer cheap.
_MOST_ROWS = 50_000
_MOST_CELLS = 5_000_000
_GAP = 4  # between the distances to a row's copies and to the next row

REPEATS = (
    "if an item (a patient, a customer, a document) has several rows, their labels are not "
    "independent and the floors can be too high; name the item with {}"
)


def repeat_notes(points: Floats, labels: Ints, keyword: str) -> tuple[str, ...]:
    """A note when rows have near-copies, and share their labels far more than other neighbours'."""
    if not _NEIGHBOURS < len(points) <= _MOST_ROWS or points.size > _MOST_CELLS:
        return ()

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
        return ()
    return (
        f"about {len(copied) / len(probes):.0%} of the rows have copies or near-copies with the "
        f"same label; {REPEATS.format(keyword)}",
    )


def _neighbours(points: Floats) -> tuple[Ints, Floats, Ints]:
    """For a few probe rows, the nearest other rows and their distances, nearest first."""
    offsets = points - points.mean(axis=0)
    offsets = np.nan_to_num(offsets / np.sqrt(np.einsum("ij,ij->j", offsets, offsets)))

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
