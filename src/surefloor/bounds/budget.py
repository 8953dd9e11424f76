"""Sharing one error budget between windows. Proof: docs/proofs/binomial.md."""

import numpy as np

from surefloor.data.arrays import Floats, Ints


def share_by_scale(sizes: Ints, delta: float, ratio: float = 2.0) -> Floats:
    """An alpha for each window, summing to `delta`: equal between scales, then inside a scale.

    A window's scale is the logarithm of its size (at least 1) to the base `ratio`, rounded down.
    """
    scales = (np.log2(sizes) / np.log2(ratio)).astype(np.int64)
    windows = np.bincount(scales)
    return delta / (np.count_nonzero(windows) * windows[scales])
