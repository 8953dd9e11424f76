"""One reproduced result, and what the computations share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surefloor.api import certify
from surefloor.certificate import Assumption
from surefloor.data.arrays import Floats
from surefloor.research.simulation import Method

DELTA = 0.05
# Told apart with any kind of colour vision.
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#8c8c8c"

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


def panels(count: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(3 + 3.5 * count, 4.4), layout="constrained")
    axes = [figure.add_subplot(1, count, place + 1) for place in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def dots(panel: Axes, points: Floats, label: str, **style: Any) -> None:
    panel.scatter(points[:, 0], points[:, 1], label=label, **style)


def legend(figure: Figure, panel: Axes, columns: int = 2) -> None:
    """Below the panels, where it hides nothing."""
    handles, labels = panel.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
