"""The tables that the tests of the commands share."""

from functools import cache

import numpy as np
import polars as pl
import pytest

CLASSES = ["ant", "bee", "cat"]
FIT = "fit fit.csv --label label --prediction prediction --score score -o m.sfc"


@cache
def outputs(seed, count=3000):
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=(count, 3)) * 6
    proba = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    columns = {
        "id": [f"{row:05}" for row in range(count)],
        "label": np.array(CLASSES)[
            (rng.random((count, 1)) > proba.cumsum(axis=1)[:, :2]).sum(axis=1)
        ],
        "prediction": np.array(CLASSES)[proba.argmax(axis=1)],
        "score": proba.max(axis=1),
        "site": rng.integers(1, 3, count),
    }
    for prefix, matrix in (("p_", proba), ("z_", logits)):
        columns |= {prefix + name: matrix[:, place] for place, name in enumerate(CLASSES)}
    return pl.DataFrame(columns)


@pytest.fixture
def tables(run):
    fit, new = outputs(0), outputs(1)
    fit.write_csv("fit.csv")
    new.write_csv("new.csv")
    return fit, new


def floors(path="out.csv"):
    return pl.read_csv(path, schema_overrides={"floor": pl.Float64})["floor"].to_numpy()
