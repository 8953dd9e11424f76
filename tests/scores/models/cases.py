"""The hardest known cases for several models, as `simulate` takes them.

Label 1 stands for "the model is right": the first candidate, or the second stage.
"""

import numpy as np

import surefloor as sf
from tests.scores.cases import Distribution, FloorOfBeingRight

TARGET = 0.9
JUST_UNDER = 0.899


def any_candidate(X, y, delta, rng):
    """The highest floor of 16 candidates, since any of them may be chosen."""
    hits = [y, *(rng.random((15, len(y))) < JUST_UNDER)]
    models = {f"model {at}": (X[:, 0], hit) for at, hit in enumerate(hits)}
    found = sf.compare(models, target=TARGET, delta=delta).certificates.values()
    return FloorOfBeingRight(lambda new: np.max([cert.floor(new[:, 0]) for cert in found], axis=0))


def chained(models, delta):
    """The floors of the second model, for the rows that reach it."""
    chain = sf.cascade(models, target=TARGET, delta=delta).certificate

    def floor(new):
        decided = chain.decide({"small": new[:, 0], "large": new[:, 1]})
        return (decided["floor"] * (decided["model"] == "large")).to_numpy()

    return floor


def from_a_log(X, y, delta, rng):
    """The second model ran only where the first scored under 0.5."""
    ran = X[:, 0] < 0.5
    first = X[:, 0], rng.random(len(y)) < 0.6
    models = {"small": first, "large": (np.where(ran, X[:, 1], np.nan), y)}
    return FloorOfBeingRight(chained(models, delta))


def second_stage(certify=chained):
    def fit(X, y, delta, rng):
        # Where the first model is in doubt, it is right only if the second is.
        first = (X[:, 0] == 1) | (y == 1) & (rng.random(len(y)) < 0.6)
        models = {"small": (X[:, 0], first), "large": (X[:, 1], y)}
        return FloorOfBeingRight(certify(models, delta))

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

# The rows that the log lacks are the ones that the second model gets wrong.
LOGGED = Distribution(
    lambda n, rng: rng.random((n, 2)),
    lambda X: np.where(X[:, 0] < 0.5, 0.98, 0.5),
    probes=[[0.7, 0.99]],
)

CASES = [
    ("16 candidates, each just under the target", any_candidate, FLAT, 4000),
    ("a second stage, 0.88 right on its rows", second_stage(), _shared_difficulty(0.88), 2000),
    ("a second stage, just under the target", second_stage(), _shared_difficulty(JUST_UNDER), 2000),
    ("a log that lacks the hard rows of the second stage", from_a_log, LOGGED, 2000),
]
