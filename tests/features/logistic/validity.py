"""The validity test of the methods that rest on a logistic model."""

import surefloor as sf
from surefloor.bounds.likelihood.loss import Normal, loss, posterior
from tests.validity import holds, runs_needed

DELTA = 0.4  # so large that a few runs are enough
RUNS = runs_needed(DELTA)


def floors_hold(case):
    _, method, distribution, rows = case
    result = sf.simulate(method, distribution, rows=rows, runs=RUNS, points=20, delta=DELTA)
    return holds(result.overestimated.count, RUNS, DELTA)


def hugging(halves, delta):
    """A broken `Halves.limit`."""
    best = posterior(halves.rows, Normal.ridge(halves.basis.rank, 1e-6)).mean
    return loss(halves.rows, best) + 0.05
