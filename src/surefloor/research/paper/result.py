"""One reproduced result, and what the computations share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from surefloor.api import certify
from surefloor.certificate import Assumption
from surefloor.data.arrays import Floats
from surefloor.research.simulation import Method

DELTA = 0.05

Table = list[dict[str, Any]]


@dataclass(frozen=True)
class Effort:
    runs: int = 100  # of each simulation; the costly ones take a fifth
    most_rows: int = 1_000_000

    @property
    def few_runs(self) -> int:
        return max(self.runs // 5, 2)

    def sizes(self, *rows: int) -> list[int]:
        return [count for count in rows if count <= self.most_rows]


@dataclass(frozen=True)
class Result:
    title: str
    claim: str  # what the paper says, and how it is put to the test
    finding: str  # what came out, from the table
    table: Table
    figure: Figure


def fitting(assumption: Assumption) -> Method:
    return lambda X, y, delta, rng: certify(X, y, assumption, delta=delta)


def column(table: Table, name: str) -> Floats:
    return np.array([row[name] for row in table], dtype=float)


def overestimates(table: Table) -> str:
    failed = column(table, "runs that overestimate").sum()
    runs = column(table, "runs").sum()
    return f"{failed:.0f} of {runs:,.0f} runs overestimate."
