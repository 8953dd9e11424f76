"""Charts along a score: its floors, and what a guarantee on the average would hide."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from surefloor.certificate.promise import percent
from surefloor.data.text import sentence
from surefloor.report.charts import style
from surefloor.report.charts.style import BLUE, GREY, INK, ORANGE, PALE, TARGET_LINE, TINT
from surefloor.report.observed import AverageRegion, Observed
from surefloor.report.score_axis import ScoreAxis
from surefloor.report.survey import Survey
from surefloor.report.wording import quoted
from surefloor.scores.view import Side, StepView

# Light enough for a line to show across them, and unlike each other in grey too.
_MEETS = "#8fb7e2"
_SHORT = "#dd7a33"


def draw_floors(
    ax: Axes,
    view: StepView,
    survey: Survey | None,
    group: int,
    title: str = "",
    ceilings: bool = True,
) -> None:
    axis = ScoreAxis.of(view)
    up = view.curves.floors
    down = view.curves.down
    cuts, scores = axis.pieces(
        np.append(up.edge[up.of_group(group)], -down.edge[down.of_group(group)])
    )
    floors: style.Entries = []
    shared: dict[str, Line2D | Patch] = {}
    alone = len(view.sides) == 1  # else a colour stands for a side
    for side, colour in zip(view.sides, (BLUE, ORANGE), strict=False):
        floor = side.floor(scores, group)
        ceiling = side.ceiling(scores, group)
        key = colour if alone else GREY
        if ceilings and view.curves.falling is None:  # one peak gives no ceiling
            style.steps(ax, cuts, ceiling, color=colour, linewidth=0.9, alpha=0.5)
            shared["Ceiling"] = Line2D([], [], color=key, linewidth=0.9, alpha=0.5)
        style.steps(ax, cuts, floor, color=colour, linewidth=2, zorder=3)
        floors.append((Line2D([], [], color=colour, linewidth=2), f"Floor{_for(side)}"))
        observed = Observed.of_group(view, survey, side, group)
        if observed is not None and observed.rows.any():
            centres, rates = zip(*((r.centre, r.rate) for r in observed.runs(axis)), strict=True)
            ink = INK if alone else colour
            ax.plot(centres, rates, "o", color=ink, markersize=3, zorder=4)
            dot = Line2D([], [], color=INK, marker="o", markersize=3, linestyle="")
            shared[f"Observed, {_rows(observed)}"] = dot
        target = side.targets[group]
        if target is None:
            continue
        ax.axhline(target, **TARGET_LINE)
        shared["Target"] = Line2D([], [], **TARGET_LINE)
        # Of two labels, a row is given the one with the higher floor.
        rival = np.max([other.floor(scores, group) for other in view.sides], axis=0)
        accepted = np.flatnonzero((floor >= target) & (floor >= rival))
        if len(accepted):
            ax.axvspan(cuts[accepted[0]], cuts[accepted[-1] + 1], color=colour, alpha=TINT, lw=0)
            shade = GREY if "Accepted" in shared else colour  # grey stands for both sides
            shared["Accepted"] = Patch(color=shade, alpha=TINT, linewidth=0)
    targets = {side.targets[group] for side in view.sides}
    style.probability_axis(ax, "y", sorted(filter(None, targets)))
    axis.mark(ax, view.sign)
    style.frame(ax, _score_label(view), view.chance)
    entries = [*floors, *((handle, words) for words, handle in shared.items())]
    style.legend(ax, entries, title, columns=3 if alone else 2)


def draw_average(ax: Axes, view: StepView, survey: Survey | None, average: AverageRegion) -> None:
    axis = ScoreAxis.of(view)
    observed = Observed.of(view, survey, average.side)
    parts = ((0, average.start), (average.start, average.stop), (average.stop, None))
    for taken, (start, stop) in zip((False, True, False), parts, strict=True):
        for run in observed.runs(axis, start, stop):
            colour = PALE if not taken else _SHORT if run.rate < average.target else _MEETS
            width = run.right - run.left
            ax.bar(run.left, run.rate, width, align="edge", color=colour, edgecolor="white", lw=0.6)
    entries: style.Entries = [
        (Patch(color=_MEETS), "Accepted, meets target"),
        (Patch(color=_SHORT), "Accepted, falls short"),
        (Patch(color=PALE), "Not accepted"),
        (ax.axhline(average.target, **TARGET_LINE), f"Target, {percent(average.target)}"),
    ]
    rows = observed.rows[average.slices].sum()
    if rows:
        mean = observed.agreeing[average.slices].sum() / rows
        (line,) = ax.plot(axis.starts[[average.start, average.stop]], [mean, mean], color=INK)
        entries.insert(2, (line, "Their average"))
    style.probability_axis(ax, "y", [average.target])
    axis.mark(ax, view.sign)
    style.frame(ax, _score_label(view), f"Observed right, {_rows(observed)}")
    style.legend(ax, entries, f"The average guarantee{_for(average.side)} (approximate)")


def _for(side: Side) -> str:
    return "" if side.label is None else f" for {quoted(side.label, style.LONGEST_NAME)}"


def _rows(observed: Observed) -> str:
    return "fit’s rows" if observed.of_fit else "new rows"


def _score_label(view: StepView) -> str:
    spacing = "crowded values spread out" if view.stretch else "spaced by share of rows"
    return sentence(f"{view.score_name} ({spacing})")
