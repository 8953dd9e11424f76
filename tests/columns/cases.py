"""One model's outputs, in each shape that a tool saves them in."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from scipy.special import softmax

import surefloor as sf

CLASSES = np.array(["ant", "bee", "fly"])
_rng = np.random.default_rng(0)
LOGITS = _rng.normal(size=(90, 3)) * 7
PROBA = softmax(LOGITS, axis=1).round(4)
CODES = (LOGITS + _rng.gumbel(size=LOGITS.shape)).argmax(axis=1)
Y, PREDICTED, SCORE = CLASSES[CODES], CLASSES[PROBA.argmax(axis=1)], PROBA.max(axis=1)
RANKED = [
    [{"label": str(CLASSES[at]), "score": float(row[at])} for at in np.argsort(-row)]
    for row in PROBA
]
MAPS = [{entry["label"]: entry["score"] for entry in row} for row in RANKED]
FIT = "fit {} --target 0.8 -o m.sfc"


def clean_floors(score=SCORE, right=Y == PREDICTED, **settings):
    floors = sf.certify_scores(score, right, target=0.8).floor(score, **settings)
    assert floors.max() > 0.8
    return floors


def by_class(pattern, matrix=PROBA, classes=CLASSES):
    return {pattern.format(name): matrix[:, place] for place, name in enumerate(classes)}


def save(name, **columns):
    """Nested cells are typed in Parquet, JSON in JSON Lines, and Python's notation in CSV."""
    columns = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in columns.items()}
    if name.endswith(".parquet"):
        pl.DataFrame(columns, strict=False).write_parquet(name)
    elif name.endswith(".jsonl"):
        rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        Path(name).write_text("\n".join(map(json.dumps, rows)))
    else:
        pd.DataFrame(columns).to_csv(name, index=False)
    return name


def scored(run, table, flags=""):
    run(f"score m.sfc {table} {flags} -o out.parquet --prefix sf_")
    return pl.read_parquet("out.parquet")["sf_floor"].to_numpy()
