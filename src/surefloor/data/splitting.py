"""Splitting rows at random, in a way that their order cannot touch. See docs/proofs/signals.md."""

import math

import numpy as np

from surefloor.data.arrays import Bools, Ints
from surefloor.data.hashing import Hashes
from surefloor.errors import InputError, counted

# Streams of one seed: a split inside another must not reuse its coins.
TRAINING = 1
RANKING = 2
UNITS = 3
GATE = 4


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


def overlaps(known: Hashes, rows: Hashes) -> bool:
    """Whether more of the rows are among the known ones than repeats in the data would explain."""
    if not (len(known) and len(rows)):
        return False
    found, counts = np.unique(known, return_counts=True)
    # A fresh row repeats a known row about as often as a known row repeats another.
    expected = 1 - np.count_nonzero(counts == 1) / len(known)
    noise = 4 * math.sqrt(expected * (1 - expected) * (1 / len(rows) + 2 / len(known)))
    return bool(np.isin(rows, found, kind="sort").mean() > expected + noise)


def also_among(known: Hashes, rows: Hashes) -> Bools:
    """The rows that are among the known ones; none, if chance explains those that are."""
    # Both ways, since either may be a small part of the other.
    if overlaps(known, rows) or overlaps(rows, known):
        return np.isin(rows, known, kind="sort")
    return np.zeros(len(rows), bool)


def without_training_note(seen: Bools, as_what: str = "training rows") -> tuple[str, ...]:
    """Say that the labelled rows which the model has `seen` are left out. Some must remain."""
    if not seen.any():
        return ()
    if seen.all():
        raise InputError(
            f"all the rows that would certify the model are also {as_what}; certify it on rows "
            "that it has never seen"
        )
    return (
        f"{seen.sum():,} of the {counted(len(seen), 'labelled row')} are also {as_what}, so they "
        "were left out",
    )
