"""A table of many rows, and each streaming method's fit of it."""

from pathlib import Path

import numpy as np
import polars as pl

import surefloor as sf

ROWS = 40_000  # more distinct scores than bins
CHUNKS = (0, 1, 19_999, 20_000, 0)


def wave_table():
    rng = np.random.default_rng(0)
    X, y = sf.distributions.wave().sample(ROWS, rng)
    risk = sf.distributions.wave().probabilities(X)[:, 1]
    columns = {"a": X[:, 0], "b": X[:, 1], "p_0": 1 - risk, "p_1": risk, "label": y}
    columns |= {"prediction": (risk > 0.5) * 1, "score": np.maximum(risk, 1 - risk)}
    return pl.DataFrame(columns | {"site": rng.choice(["x", "y"], ROWS)})


def fits(library, column):
    """Each streaming method, with its flags and how to query it."""
    plane, proba, y = column(["a", "b"]), column(["p_0", "p_1"]), column("label")
    site, score, risk = column("site"), column("score"), column("p_1")
    return {
        "--score score --prediction prediction --no-per-class --by site": lambda: (
            library.certify_scores(
                score, y == column("prediction"), by=site, target=0.8, per_class=False
            ),
            {"new": score, "by": site},
        ),
        "--proba p_ --per-class": lambda: (
            library.certify_outputs(proba, y, classes=[0, 1], per_class=True, target=0.8),
            {"new": proba},
        ),
        "--risk p_1 --by site": lambda: (
            library.certify(risk, y, sf.Monotone(), by=site, target=0.8),
            {"new": risk, "by": site},
        ),
        "--features a,b --lipschitz 3.1": lambda: (
            library.certify(plane, y, sf.Lipschitz(3.1)),
            {"new": plane},
        ),
        "--features a,b --grid 0.1 --cell-side 0.5": lambda: (
            library.certify(plane, y, sf.Grid(0.1, 0.5)),
            {"new": plane},
        ),
    }


FLAGS = list(fits(sf, str))


def write_parts(table, folder="parts"):
    Path(folder).mkdir()
    for number, (start, count) in enumerate(zip(np.cumsum((0, *CHUNKS)), CHUNKS, strict=False)):
        table.slice(start, count).write_parquet(f"{folder}/{number}.parquet")
