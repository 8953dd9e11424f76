"""The monitor's evidence, batch by batch."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from surefloor.checks.monitor.tracks import where
from surefloor.checks.monitor.watch import History
from surefloor.checks.sets import ALL, GROUP
from surefloor.data.text import shortened
from surefloor.report.charts import style
from surefloor.report.charts.style import CLASS_COLOURS, INK, TINT

_NAMED = 3  # sets drawn beside that of all rows
_HIGHEST = 1e3  # times the alarm level; stronger evidence is drawn here


def draw_evidence(ax: Axes, history: History) -> None:
    """All accepted rows, and the sets that have come nearest to an alarm."""
    tracks = history.tracks
    batches = len(history.state.batches)
    others = sorted(tracks.keys() - {(ALL, ALL)}, key=lambda k: (-max(tracks[k].log_evidence), k))
    entries: style.Entries = []
    lowest = 0.01
    highest = 1.0
    drawn = [key for key in tracks if key[0] == ALL] + others[:_NAMED]
    for key, colour in zip(drawn, CLASS_COLOURS, strict=False):
        track = tracks[key]
        kind, name = key
        evidence = np.exp(np.clip(track.log_evidence, -700, math.log(_HIGHEST)))
        lowest = min(lowest, evidence.min())
        highest = max(highest, evidence.max())
        marker = "o" if len(evidence) <= 40 else ""
        (line,) = ax.plot(track.batches, evidence, color=colour, marker=marker, markersize=3)
        words = name if kind == GROUP else where(kind, name)
        entries.append((line, "All accepted rows" if kind == ALL else shortened(words, 24)))
    entries.append((ax.axhline(1, color=INK, linewidth=1, linestyle="--"), "Alarm level"))
    alarms = [track.alarm for track in tracks.values() if track.alarm]
    if alarms:
        first = min(alarms, key=lambda alarm: (alarm.raised, alarm.began))
        span = ax.axvspan(first.began - 0.5, first.raised + 0.5, color=INK, alpha=TINT / 2, lw=0)
        entries.append((span, "Likely start, to the alarm"))
    ax.set_yscale("log")
    ax.set_ylim(lowest / 2, 3 * highest)
    ax.yaxis.set_major_formatter(FuncFormatter(_tick))
    ax.yaxis.set_minor_locator(NullLocator())
    ax.set_xlim(0.5, batches + 0.5)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    style.frame(ax, "Batch", "Evidence against the floors")
    style.legend(ax, entries)


def _tick(value: float, _: int) -> str:
    return f"{value:,g}+" if value == _HIGHEST else f"{value:g}"
