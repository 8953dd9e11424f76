"""The hardest known case for Algorithm 1, as `simulate` takes it."""

import numpy as np

import surefloor as sf

# All rows lie in one corner of a cell, and the probability falls as fast as it may from there.
_CORNER = sf.distributions.Distribution(
    lambda n, rng: np.zeros((n, 3)),
    lambda X: 0.9 - 0.3 * np.linalg.norm(X, axis=1),
    probes=np.ones((1, 3)),
)


def _fit(X, y, delta, rng):
    return sf.certify(X, y, sf.Grid(0.3, cell_side=1), delta=delta)


CASES = [("all rows in a cell's corner, steepest slope", _fit, _CORNER, 2000)]
