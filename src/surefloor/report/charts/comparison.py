"""The chart of a comparison: one bar for each model alone, and one for a cascade."""

from itertools import cycle
from typing import NamedTuple

import polars as pl
from matplotlib.axes import Axes

from surefloor.data.text import amount, printable
from surefloor.report.charts import style


class _Bar(NamedTuple):
    name: str
    share: float
    cost: float | None


def draw(table: pl.DataFrame, ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size(table), layout="constrained")[1]
    rows = table.to_dicts()
    chained = "reached" in table.columns
    colours = style.CLASS_COLOURS if chained else [style.BLUE]

    bars: list[_Bar] = []
    alone = "_alone" if chained else ""
    for row, colour in zip(rows, cycle(colours)):
        share = row[f"accepted{alone}"]
        if share is None:  # it ran on only some rows
            continue
        name = row["model"][:30] + alone.replace("_", " ")
        if row["refuted"]:
            name += " (refuted)"
        ax.barh(len(bars), share, 0.65, color=colour)
        bars.append(_Bar(name, share, row.get(f"cost{alone}")))
    if chained:
        taken = 0.0
        for row, colour in zip(rows, cycle(colours)):
            ax.barh(len(bars), row["accepted"], 0.65, left=taken, color=colour)
            taken += row["accepted"]
        bars.append(_Bar("the cascade", taken, rows[-1].get("cost")))

    for place, bar in enumerate(bars):
        words = f"{bar.share:.1%}"
        if bar.cost is not None:
            words += f"; a row costs {amount(bar.cost)}"
        ax.annotate(words, (bar.share, place), (4, 0), textcoords="offset points", va="center")
    names = [printable(bar.name) for bar in bars]
    ax.set_yticks(range(len(bars)), names, parse_math=False, usetex=False)
    ax.set(xlim=(0, 1), ylim=(len(bars) - 0.5, -0.5))
    ax.xaxis.set_major_formatter("{x:.0%}")
    style.frame(ax, "Share of the labelled rows accepted; the rest go to review", "", grid=False)
    return ax


def size(table: pl.DataFrame) -> tuple[float, float]:
    return 7.5, 1.3 + 0.32 * len(table)
