"""What the figures share."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surefloor.data.arrays import Floats

# Told apart with any kind of colour vision.
BLUE = "#0072b2"
ORANGE = "#d55e00"
GREEN = "#009e73"
GREY = "#8c8c8c"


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
