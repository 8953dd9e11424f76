"""The hardest known cases for several models, as `simulate` takes them.

Label 1 stands for "the model is right": the first candidate, or the second stage.
"""

import numpy as np

import surefloor as sf
from tests.scores.cases import Distribution, FloorOfBeingRight

TARGET, JUST_UNDER = 0.9, 0.899


def any_candidate(X, y, delta, rng):
    """The highest floor of 16 candidates, since any of them may be chosen."""
    hits = [y, *(rng.random((15, len(y))) < JUST_UNDER)]
    models = {f"model {at}": (X[:, 0], hit) for at, hit in enumerate(hits)}
    found = sf.compare(models, target=TARGET, delta=delta).certificates.values()
    return FloorOfBeingRight(lambda new: np.max([one.floor(new[:, 0]) for one in found], axis=0))


def chained(models, delta):
    return sf.cascade(models, target=TARGET, delta=delta).certificates


def second_stage(certify=chained):
    def fit(X, y, delta, rng):
        # Where the first model is in doubt, it is right only if the second is.
        first = (X[:, 0] == 1) | (y == 1) & (rng.random(len(y)) < 0.6)
        found = certify({"small": (X[:, 0], first), "large": (X[:, 1], y)}, delta)
        if len(found) < 2:
            raise sf.AssumptionRefuted("a stage is refuted")
        small, large = found.values()
        return FloorOfBeingRight(lambda new: large.floor(new[:, 1]) * ~small.accept(new[:, 0]))

    return fit


def _shared_difficulty(on_hard_rows):
    """The first score says whether a row is easy, and the second says nothing."""
    return Distribution(
        lambda n, rng: np.column_stack([rng.random(n) < 0.7, rng.random(n)]),
        lambda X: np.where(X[:, 0] == 1, 0.95, on_hard_rows),
        probes=[[0, 1]],
    )


FLAT = Distribution(
    lambda n, rng: rng.integers(40, size=(n, 1)), lambda X: np.full(len(X), JUST_UNDER)
)

CASES = [
    ("16 candidates, each just under the target", any_candidate, FLAT, 4000),
    ("a second stage, 0.88 right on its rows", second_stage(), _shared_difficulty(0.88), 2000),
    ("a second stage, just under the target", second_stage(), _shared_difficulty(JUST_UNDER), 2000),
]
