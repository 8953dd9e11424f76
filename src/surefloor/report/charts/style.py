"""What the charts share: colours, scales, legends, and users' text kept as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from surefloor.certificate.promise import percent
from surefloor.data.arrays import Floats
from surefloor.data.text import printable

BLUE = "#1b5fa8"
ORANGE = "#c75b12"
GREY = "#7a828c"
PALE = "#c9ced4"
INK = "#1d232a"
CLASS_COLOURS = (BLUE, ORANGE, "#1d8a68", "#8a4fa8", "#a8861b", "#c2457a")
TINT = 0.13  # the opacity of an accepted region
LONGEST_NAME = 16  # in a legend
TARGET_LINE: dict[str, Any] = {"color": INK, "linewidth": 0.9, "linestyle": (0, (1, 2))}

Entries = list[tuple[Artist, str]]


class BrowserFigure(Figure):
    """A figure whose text a browser will draw, with fonts that matplotlib need not have."""


def write(ax: Axes, text: Text, words: str) -> None:
    """Set words that may be the user's: never as mathematics, and never as empty boxes."""
    words = printable(words)
    if not (words.isascii() or isinstance(ax.figure, BrowserFigure)):
        known: set[int] = set()
        for family in text.get_fontfamily():
            font = text.get_fontproperties().copy()
            font.set_family(family)
            known.update(font_manager.get_font(font_manager.findfont(font)).get_charmap())
        words = "".join(c if ord(c) in known else ascii(c)[1:-1] for c in words)
    text.set(text=words, parse_math=False, usetex=False)


def frame(ax: Axes, x_label: str, y_label: str, grid: bool = True) -> None:
    write(ax, ax.xaxis.label, x_label)
    write(ax, ax.yaxis.label, y_label)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY)
    ax.set_axisbelow(True)
    if grid:
        ax.grid(axis="y", color=PALE, linewidth=0.5, alpha=0.6)


def legend(ax: Axes, entries: Entries, title: str = "", columns: int = 2) -> None:
    """Above the axes, where it hides nothing."""
    if not entries:
        return
    # The labels come afterwards, since matplotlib drops any that starts with an underscore.
    box = ax.legend(
        [handle for handle, _ in entries],
        ["-"] * len(entries),
        title="-" if title else None,
        loc="lower left",
        bbox_to_anchor=(0, 1.02),
        ncols=columns,
        alignment="left",
        frameon=False,
        borderpad=0,
        borderaxespad=0,
        columnspacing=1.2,
        handlelength=1.5,
        handletextpad=0.5,
        labelspacing=0.3,
    )
    for text, (_, words) in zip(box.get_texts(), entries, strict=True):
        write(ax, text, words)
    if title:
        write(ax, box.get_title(), title)


def steps(ax: Axes, cuts: Floats, values: Floats, **look: Any) -> None:
    """One level between each pair of cuts. `Axes.stairs` does the same, far more slowly."""
    ax.step(cuts, np.append(values, values[-1]), where="post", **look)


def share_axis(ax: Axes) -> None:
    shares = np.linspace(0, 1, 5)
    ax.set_yticks(shares, [f"{share:.0%}" for share in shares])
    ax.set_ylim(-0.02, 1.02)


def probability_axis(ax: Axes, axis: str, targets: Sequence[float], lowest: float = 0.0) -> None:
    """A scale up to 100% that is stretched near the top, where targets lie."""
    gap = max(1 - max(targets, default=0.95), 1e-7)

    def stretched(probability: Floats) -> Floats:
        return -np.log(np.maximum(1 + gap - np.asarray(probability), gap / 2))

    def restored(place: Floats) -> Floats:
        return 1 + gap - np.exp(-np.clip(place, -50, 50))

    bottom, top = stretched(np.array([lowest, 1.0]))
    room = (top - bottom) * (0.07 if axis == "y" else 0.13)
    ticks: list[float] = []
    for tick in (*targets[::-1], 1.0, lowest, 0.5, 0.9, 0.99, 0.999, 0.8, 0.95, 0.98, 0.7, 0.9999):
        apart = np.abs(stretched(np.array(ticks)) - stretched(np.array(tick))) >= room
        if tick >= lowest and apart.all():
            ticks.append(tick)
    ticks.sort()
    limits = restored(np.array([bottom, top]) + (top - bottom) * np.array([-0.015, 0.015]))
    getattr(ax, f"set_{axis}scale")("function", functions=(stretched, restored))
    getattr(ax, f"set_{axis}ticks")(ticks, [percent(tick) for tick in ticks])
    getattr(ax, f"set_{axis}lim")(*limits)
