"""Pickles of what has no file of its own, and of each public class of certificate.

`python -m tests.released.pickled` adds those of the current format version that are missing.
Files already there are what earlier releases wrote: never change them.
"""

import json
import pickle
import warnings
from pathlib import Path

import numpy as np

import surefloor as sf
from surefloor.certificate.storage import VERSION
from tests.released import kinds
from tests.released.user_code import Cuts, NearestMean, above_a_third, above_half


def build():
    """By name: something to pickle, and the keywords of a query."""
    rng = np.random.default_rng(0)
    X, points = rng.random((3000, 2)), [[0.02, 0.5], [0.3, 0.1], [0.55, 0.9], [0.98, 0.4]]
    y = np.where(rng.random(3000) < np.clip(3 * X[:, 0] - 1, 0, 1), "up", "down")
    side, saved = above_half(X[:60]), kinds.build()

    def wrapper(rows, groups=None, **settings):
        model = sf.CertifiedClassifier(NearestMean(), target=0.8, **settings)
        return model.fit(X[:rows], y[:rows], groups=groups), {"X": points}

    def realizable(hypotheses, labels):
        return sf.certify(X[:60], labels, sf.Realizable(hypotheses)), {"new": points}

    return {name: saved[name] for name in ("scores", "risk", "sequential-budget", "cascade")} | {
        "wrapper-risk": wrapper(800, assumption=sf.Monotone("up")),
        "wrapper-lipschitz": wrapper(500, assumption=sf.Lipschitz([3, 0.1])),
        "wrapper": wrapper(3000),
        "wrapper-units": wrapper(1500, np.arange(1500) // 2, signals=False, shape="unimodal"),
        "wrapper-logistic": wrapper(300, assumption=sf.Logistic()),
        "rules": realizable([above_half, above_a_third], side),
        "own-class": realizable(Cuts(), side == "up"),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", sf.SurefloorWarning)
    folder = Path(__file__).parent / "pickles" / f"v{VERSION}"
    folder.mkdir(exist_ok=True)
    for name, (value, query) in build().items():
        if not (path := folder / f"{name}.pickle").exists():
            path.write_bytes(pickle.dumps(value))
            certificate = getattr(value, "certificate_", value)
            answers = {"guarantee": str(certificate.guarantee), "target": certificate.target}
            answers |= value.decide(**query, target=None if certificate.target else 0.9).to_dict(
                as_series=False
            )
            path.with_suffix(".json").write_text(json.dumps({"query": query, "answers": answers}))
