"""Example 1: one label settles a fine grid, and says nothing of a coarse one."""

from itertools import product

import numpy as np
from matplotlib.figure import Figure

from surefloor.api import certify
from surefloor.data.arrays import Bools
from surefloor.features.margin import Margin
from surefloor.research.distributions import Points
from surefloor.research.paper.drawing import BLUE, GREY, dots, legend, panels
from surefloor.research.paper.result import Effort, Result, column


def domain(dimensions: int, dtype: str) -> tuple[Points, Points]:
    """The 0.01 grid over [0, 0.1]^d, and the rest of the 0.1 grid over [0, 1]^d."""
    steps = np.indices([11] * dimensions).reshape(dimensions, -1).T
    return (steps / 100).astype(dtype), (steps[steps.max(axis=1) > 1] / 10).astype(dtype)


def _certain(fine: Points, coarse: Points) -> tuple[Bools, Bools]:
    """Which points are certain, from one fine label and those of every seventh coarse point."""
    X = np.vstack([fine[:1], coarse[::7]])
    y = np.random.default_rng(0).integers(2, size=len(X))
    cert = certify(X, y, Margin(0.1, unlabeled=np.vstack([fine, coarse])))
    return cert.floor(fine) == 1, cert.floor(coarse) == 1


def example_1(effort: Effort) -> Result:
    table = []
    for dimensions, dtype in product(range(1, 5), ("float64", "float32")):
        fine, coarse = _certain(*domain(dimensions, dtype))
        unsampled = np.delete(coarse, np.s_[::7])
        table.append(
            {
                "d": dimensions,
                "type": dtype,
                "fine points": len(fine),
                "fine points certain": int(fine.sum()),
                "unsampled coarse points": len(unsampled),
                "unsampled coarse points certain": int(unsampled.sum()),
            }
        )
    settled = (column(table, "fine points certain") / column(table, "fine points")).min()
    return Result(
        "Example 1: confidence differs from point to point",
        "Labels have no noise and are 10-Lipschitz, on a 0.1 grid over [0, 1]^d joined with a 0.01 "
        "grid over [0, 0.1]^d. One label should settle the whole fine grid, and no other coarse "
        "point should be known without its own label. Margin(0.1) is given the domain, one fine "
        "label, and random labels for every seventh coarse point.",
        f"One label settles {settled:.0%} of the fine grid; "
        f"{column(table, 'unsampled coarse points certain').sum():.0f} unsampled coarse points "
        "are certain.",
        table,
        _figure(),
    )


def _figure() -> Figure:
    fine, coarse = domain(2, "float64")
    points = np.vstack([fine, coarse])
    certain = np.concatenate(_certain(fine, coarse))
    labelled = np.vstack([fine[:1], coarse[::7]])
    figure, axes = panels(2)
    for panel, edge, title in zip(axes, (1, 0.2), ("The domain", "Near the origin"), strict=True):
        dots(panel, points[certain], "floor 1", s=12, color=BLUE)
        dots(panel, points[~certain], "floor 0", s=12, color=GREY, marker="x", lw=0.8)
        dots(panel, labelled, "labelled", s=80, facecolor="none", edgecolor="black")
        limits = (-0.05 * edge, 1.05 * edge)
        panel.set(xlim=limits, ylim=limits, aspect=1, title=title, xlabel="x₁", ylabel="x₂")
    legend(figure, axes[0], 3)
    return figure
