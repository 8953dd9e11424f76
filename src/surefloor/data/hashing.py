"""Hashes of values, for choices that must not depend on the order of the rows."""

import numpy as np
from numpy.typing import NDArray

from surefloor.data.arrays import Bools, Floats, Ints

Hashes = NDArray[np.uint64]

_BLOCK = 2**15  # cells; so many stay in the cache


def mix(bits: Hashes) -> Hashes:
    """SplitMix64's finaliser, in place. It is one-to-one."""
    bits ^= bits >> np.uint64(30)
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> np.uint64(27)
    bits *= np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return bits


def hash_rows(values: Floats, seed: int = 0) -> Hashes:
    """One hash for each number of a vector, or each row of a matrix."""
    width = 1 if values.ndim == 1 else values.shape[1]
    salts = mix(np.arange(1, width + 1, dtype=np.uint64) + mix(np.array([seed], np.uint64)))
    hashes = np.empty(len(values), dtype=np.uint64)
    step = max(1, _BLOCK // width)
    for start in range(0, len(values), step):
        bits = (values[start : start + step] + 0.0).view(np.uint64)  # -0.0 + 0.0 is 0.0
        bits += salts
        cells = mix(bits)
        hashes[start : start + step] = cells if bits.ndim == 1 else mix(np.einsum("ij->i", cells))
    return hashes


def digest(values: Floats, outcomes: Ints | Bools) -> int:
    """A fingerprint of labelled rows. Those of batches add up, modulo 2**64."""
    hashes = hash_rows(values)
    weighted = np.einsum("i,i", hashes, outcomes, dtype=np.uint64, casting="unsafe")
    return (int(hashes.sum()) + 2 * int(weighted)) % 2**64
