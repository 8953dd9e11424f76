"""The realizable case: version spaces are always valid, and only sometimes useful."""

from collections.abc import Callable

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from surefloor.api import certify
from surefloor.data.arrays import Floats
from surefloor.features.version_space import Realizable
from surefloor.research.distributions import Distribution
from surefloor.research.paper.drawing import BLUE, ORANGE, dots, legend, panels
from surefloor.research.paper.result import Effort, Result, Table, column, fitting, overestimates
from surefloor.research.simulation import simulate


def _uniform(dimensions: int, eta: Callable[[Floats], ArrayLike]) -> Distribution:
    return Distribution(lambda n, rng: rng.random((n, dimensions)), eta)


_TRUTHS = {
    "thresholds": _uniform(1, lambda X: X[:, 0] > 0.5),
    "singletons": Distribution.finite(np.arange(50), lambda X: X[:, 0] == 7),
    "boxes": _uniform(2, lambda X: (abs(X - 0.5) <= [0.3, 0.25]).all(axis=1)),
    "halfspaces": _uniform(2, lambda X: X @ [1, 2] > 1.5),
}
_ROWS = 50


def proposition_1(effort: Effort) -> Result:
    table = []
    for name, truth in _TRUTHS.items():
        found = simulate(fitting(Realizable(name)), truth, rows=_ROWS, runs=effort.runs)
        table.append(
            {
                "class": name,
                "rows": _ROWS,
                "runs": found.runs,
                "runs that overestimate": found.overestimated.count,
                "non-triviality": found.non_triviality.mean,
                "standard error": found.non_triviality.error,
            }
        )
    return Result(
        "Proposition 1: a version space never overestimates",
        "When the truth is in the class, giving floor 1 where all hypotheses that fit the sample "
        "agree is valid at every point. Each class is simulated with a truth of its own, and its "
        "floors are checked at 1,000 fresh points a run.",
        overestimates(table),
        table,
        _regions(),
    )


def _regions() -> Figure:
    figure, axes = panels(2)
    axis = np.linspace(0, 1, 301)
    pixels = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    shades = ListedColormap(["#cce3f0", "white", "#f7dfcc"])
    for panel, name in zip(axes, ("halfspaces", "boxes"), strict=True):
        X, y = _TRUTHS[name].sample(_ROWS, 0)
        side = certify(X, y, Realizable(name)).class_floors(pixels) @ [-1, 1]
        truth = _TRUTHS[name].probabilities(pixels)[:, 1]
        panel.imshow(side.reshape(301, -1), shades, origin="lower", extent=(0, 1, 0, 1))
        panel.contour(axis, axis, truth.reshape(301, -1), [0.5], colors="black", linewidths=0.8)
        dots(panel, X[y == 0], "label 0, certain in the blue", s=16, color=BLUE)
        dots(panel, X[y == 1], "label 1, certain in the orange", s=20, color=ORANGE, marker="^")
        panel.plot([], [], color="black", lw=0.8, label="true boundary")
        panel.set(title=f"{name.capitalize()}: floor 0 in the white", xlabel="x₁", ylabel="x₂")
    legend(figure, axes[0], 3)
    return figure


def _curves(
    cases: dict[str, tuple[str, Distribution]], sizes: list[int], runs: int, points: int
) -> tuple[Table, Figure]:
    """Non-triviality against the number of rows, for two pairs of a class and a distribution."""
    table: Table = [{"rows": rows} for rows in sizes]
    figure, (panel,) = panels()
    for (case, (name, truth)), colour, marker in zip(
        cases.items(), (BLUE, ORANGE), "os", strict=True
    ):
        for row in table:
            method = fitting(Realizable(name))
            found = simulate(method, truth, rows=row["rows"], runs=runs, points=points)
            row[case] = found.non_triviality.mean
            row[f"{case}, standard error"] = found.non_triviality.error
        errors = 2 * column(table, f"{case}, standard error")
        panel.errorbar(sizes, column(table, case), errors, color=colour, marker=marker, label=case)
    panel.set(xscale="log", xlabel="labelled rows", ylim=(-0.05, 1.05))
    panel.set_ylabel("non-triviality, ± 2 standard errors")
    legend(figure, panel)
    return table, figure


def thresholds_and_singletons(effort: Effort) -> Result:
    cases = {
        "thresholds": ("thresholds", _TRUTHS["thresholds"]),
        "singletons": ("singletons", _uniform(1, lambda X: X[:, 0] == 2)),
    }
    table, figure = _curves(cases, effort.sizes(3, 10, 30, 100, 300, 1000), effort.runs, 1000)
    last = table[-1]
    return Result(
        "Thresholds tend to 1, and singletons stay at 0",
        "Both classes have VC dimension 1. With X uniform on [0, 1], the non-triviality of "
        "thresholds should tend to 1. That of singletons should stay 0 when the positive point is "
        "never drawn, since any unsampled point could be it.",
        f"At {last['rows']:,} rows, non-triviality is {last['thresholds']:.3f} for thresholds and "
        f"{last['singletons']:.3f} for singletons.",
        table,
        figure,
    )


def _circle(n: int, rng: np.random.Generator) -> Floats:
    angles = rng.uniform(0, 2 * np.pi, n)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _disc(n: int, rng: np.random.Generator) -> Floats:
    return _circle(n, rng) * np.sqrt(rng.random((n, 1)))


def theorem_3(effort: Effort) -> Result:
    cases = {
        case: ("halfspaces", Distribution(draw, lambda X: X[:, 0] > -2))
        for case, draw in (("in a disc", _disc), ("on a circle", _circle))
    }
    table, figure = _curves(cases, effort.sizes(10, 30, 100, 300, 1000), effort.few_runs, 100)
    last = table[-1]
    return Result(
        "Theorem 3: halfspaces can have no coverage at all",
        "No method that is never wrong can promise any coverage for halfspaces (El-Yaniv and "
        "Wiener). Here every point is positive. On a circle the points are in convex position, so "
        "a line can cut off any unsampled one; in a disc the sample's hull fills up.",
        f"At {last['rows']:,} rows, {last['on a circle']:.1%} of the circle is certain, against "
        f"{last['in a disc']:.1%} of the disc.",
        table,
        figure,
    )
