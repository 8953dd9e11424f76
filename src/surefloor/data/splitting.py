"""Splitting rows at random, in a way that their order cannot touch. See docs/proofs/signals.md."""

import math

import numpy as np

from surefloor.data.arrays import Ints
from surefloor.data.hashing import Hashes
from surefloor.errors import counted

# Streams of one seed: a split inside another must not reuse its coins.
TRAINING, RANKING, UNITS = 1, 2, 3


def split_rows(keys: Hashes, share: float, seed: int, stream: int) -> tuple[Ints, Ints]:
    """Two lists of rows, each row going to the first by its own coin.

    `keys` are hashes of whole rows, labels included. They only put the rows in order. Using them
    as the coins would keep copies together, and the copies' labels would no longer be independent.
    """
    order = np.argsort(keys, kind="stable")
    # With the seed alone, one fixed run of coins would bias every sample of a kind the same way.
    heads = np.random.default_rng([seed, stream, int(keys.sum())]).random(len(order)) < share
    return order[heads], order[~heads]


def split_units(
    keys: Hashes, units: Hashes | None, share: float, seed: int, stream: int
) -> tuple[Ints, Ints]:
    """Like `split_rows`, but all the rows of a unit go together."""
    if units is None:
        return split_rows(keys, share, seed, stream)
    distinct, place = np.unique(units, return_inverse=True)
    heads = np.isin(place, split_rows(distinct + keys.sum(), share, seed, stream)[0])
    order = np.lexsort((units, keys))
    return order[heads[order]], order[~heads[order]]


def overlap_notes(training: Hashes, labelled: Hashes) -> tuple[str, ...]:
    """A note when more labelled rows are training rows than repeats in the data would explain."""
    found, counts = np.unique(training, return_counts=True)
    # A fresh row repeats a training row about as often as a training row repeats another.
    expected = 1 - np.count_nonzero(counts == 1) / len(training)
    shared = int(np.isin(labelled, found, kind="sort").sum())
    noise = 4 * math.sqrt(expected * (1 - expected) * (1 / len(labelled) + 2 / len(training)))
    if shared < 3 or shared / len(labelled) <= expected + noise + 0.01:
        return ()
    return (
        f"{shared:,} of the {counted(len(labelled), 'labelled row')} are also training rows; the "
        "guarantee does not hold if the model was trained on them, so certify on held-out rows",
    )
