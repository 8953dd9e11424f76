"""The share accepted against the labels spent, for a certificate that is updated."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from surefloor.certificate.views import HistoryView
from surefloor.report.charts import style
from surefloor.report.charts.style import BLUE, TARGET_LINE


def draw_history(ax: Axes, view: HistoryView) -> None:
    marker = "o" if len(view.labels) <= 40 else ""
    (line,) = ax.step(
        view.labels, view.accepted_share, where="post", color=BLUE, linewidth=2, marker=marker,
        markersize=4,
    )  # fmt: skip
    entries: style.Entries = [(line, "After each update")]
    if view.budget:
        entries.append((ax.axvline(view.budget, **TARGET_LINE), f"Budget, {view.budget:,} labels"))
    most = max(int(view.labels[-1]), view.budget or 1)
    ax.set_xlim(-0.02 * most, 1.04 * most)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    top = min(max(1.25 * view.accepted_share.max(), 0.1), 1)
    ax.set_ylim(-0.02 * top, 1.02 * top)
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:.0%}"))
    style.frame(ax, "Labels spent", "Share of the pool accepted")
    style.legend(ax, entries)
