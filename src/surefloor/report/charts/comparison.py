"""The chart of a comparison: one bar for each model alone, and one for a cascade."""

from itertools import cycle

import polars as pl
from matplotlib.axes import Axes

from surefloor.data.text import amount, printable
from surefloor.report.charts import style


def draw(table: pl.DataFrame, ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size(table), layout="constrained")[1]
    rows, chained = table.to_dicts(), "reached" in table.columns
    colours = cycle(style.CLASS_COLOURS if chained else [style.BLUE])
    names, ends, own, taken = [], [], "_alone" * chained, 0.0
    for place, (row, colour) in enumerate(zip(rows, colours, strict=False)):
        ax.barh(place, row[f"accepted{own}"], 0.65, color=colour)
        names.append(row["model"][:30] + " alone" * chained + " (refuted)" * row["refuted"])
        ends.append((row[f"accepted{own}"], row.get(f"cost{own}")))
        if chained:
            ax.barh(len(rows), row["accepted"], 0.65, left=taken, color=colour)
            taken += row["accepted"]
    if chained:
        names.append("the cascade")
        ends.append((taken, rows[-1].get("cost")))
    for place, (share, cost) in enumerate(ends):
        words = f"{share:.1%}" + ("" if cost is None else f"; a row costs {amount(cost)}")
        ax.annotate(words, (share, place), (4, 0), textcoords="offset points", va="center")
    ax.set_yticks(range(len(names)), map(printable, names), parse_math=False, usetex=False)
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5))
    ax.xaxis.set_major_formatter("{x:.0%}")
    style.frame(ax, "Share of the labelled rows accepted; the rest go to review", "", grid=False)
    return ax


def size(table: pl.DataFrame) -> tuple[float, float]:
    return 7.5, 1.3 + 0.32 * len(table)
