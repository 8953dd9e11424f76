"""The ways in which people save a column, and the strays that get into one."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

ROWS = 600
START = datetime(2024, 1, 1)
PLACES = ["Αττική", "Středočeský kraj", "web", "it's", "18-25", "1.2.3", "E880", "Zürich"]
STRAYS = ["", "NA", "?", "unknown", "$912.50", "25/09/1980", "12 kg", "TRUE", "-999", "1e999", "５"]


def swapped(text):
    return text.translate(str.maketrans(".,", ",."))


# Each turns a level from 0 to 1, of which the highest are weak, into a cell.
WAYS = {
    "floats": lambda level: round(level * 9, 3),
    "integers": lambda level: int(level * 200),
    "plain text": lambda level: f"{level * 9:.3f}",
    "percentages": lambda level: f"{level:.0%}",
    "decimal commas": lambda level: swapped(f"{level * 9:.4g}"),
    "thousands": lambda level: f"{level * 9000:,.{int(level * 100) % 2}f}",
    "thousands, with commas": lambda level: swapped(f"{level * 9000:,.{int(level * 100) % 2}f}"),
    "padded codes": lambda level: f"{int(level * 8):03}",
    "long codes": lambda level: 10**17 + int(level * 8),
    "long codes as text": lambda level: str(10**21 + int(level * 8)),
    "dates": lambda level: START.date() + timedelta(days=int(level * 99)),
    "times": lambda level: START + timedelta(days=level * 99),
    "times in a zone": lambda level: f"{START + timedelta(days=level * 99):%FT%T}+02:00",
    "names": lambda level: PLACES[int((1 - level) * 7.99)],
    "free text": lambda level: f"re {level:.6f}: please {'Freeze' if level > 0.87 else 'send'} it",
}


def saved_table(rng, way, strays):
    level = rng.random(ROWS)
    cells = [WAYS[way](value) for value in level.tolist()]
    if isinstance(cells[0], str):
        cells[: len(strays)] = strays
    else:
        cells[: len(strays)] = [None] * len(strays)
    right = rng.random(ROWS) < np.where(level > 0.875, 0.1, 0.98)
    columns = {"score": rng.random(ROWS), "ok": right, "cell": cells}
    return pl.DataFrame(columns), level
