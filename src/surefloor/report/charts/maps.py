"""Floors over one or two features."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from surefloor.certificate import Policy
from surefloor.certificate.views import MapView
from surefloor.data.arrays import Features, Floats
from surefloor.data.text import shortened
from surefloor.report.charts import style
from surefloor.report.charts.style import BLUE, CLASS_COLOURS, INK, TARGET_LINE
from surefloor.report.survey import Survey
from surefloor.report.wording import quoted

_POINTS_ON_A_LINE = 600
_SQUARES_A_SIDE = 140
_MOST_FLOORS_AT_ONCE = 2**22
_FARTHEST = 1e300  # matplotlib's own sums overflow beyond
# The shades of the map: the floor at which each starts, its opacity and its name.
_STARTS = (5e-324, 0.5, 0.7, 0.9)
_OPACITIES = (0.12, 0.3, 0.5, 0.75)
_NAMES = ("Floor under 50%", "Floor from 50%", "Floor from 70%", "Floor from 90%")


def extent(view: MapView, survey: Survey | None) -> Floats | None:
    """The lowest and the highest corner of the map, or None where nothing shows where to look."""
    if view.corners is not None:
        return view.corners
    spots = None if survey is None else survey.spots
    parts = [part for part in (spots, view.landmarks) if part is not None and len(part)]
    if not parts:
        return None
    # A stray row must not shrink the rest to a dot.
    lows = [np.quantile(part, 0.005, axis=0, method="lower") for part in parts]
    highs = [np.quantile(part, 0.995, axis=0, method="higher") for part in parts]
    low, high = np.clip([np.min(lows, axis=0), np.max(highs, axis=0)], -_FARTHEST, _FARTHEST)
    border = np.maximum(np.where(high > low, (high - low) / 10, 0.5), np.abs(high) * 1e-9)
    return np.array([low - border, high + border])


def draw_map(
    ax: Axes, policy: Policy, view: MapView, survey: Survey | None, corners: Floats
) -> None:
    names = [shortened(name, 40) for name in view.names or ("First feature", "Second feature")]
    entries: style.Entries = []
    if len(view.classes) <= len(CLASS_COLOURS):
        for label, colour in zip(view.classes, CLASS_COLOURS, strict=False):
            entries.append((Patch(color=colour), f"Label {quoted(label, style.LONGEST_NAME)}"))
    spots = None if survey is None else survey.spots
    if view.width == 1:
        entries += _draw_line(ax, policy, view, corners[:, 0], spots)
        style.frame(ax, names[0] if view.names else "Feature", "Floor")
    else:
        entries += _draw_plane(ax, policy, view, corners, spots)
        style.frame(ax, names[0], names[1], grid=False)
        ax.set_ylim(*corners[:, 1])
    ax.set_xlim(*corners[:, 0])
    ax.locator_params(axis="x", nbins=6)
    style.legend(ax, entries)


def _draw_line(
    ax: Axes, policy: Policy, view: MapView, ends: Floats, spots: Floats | None
) -> style.Entries:
    cuts = np.linspace(ends[0], ends[1], _POINTS_ON_A_LINE + 1)
    table = view.floors_at(Features(cuts[:, None]))
    floors = np.minimum(table[1:], table[:-1])
    entries: style.Entries = []
    if floors.shape[1] > len(CLASS_COLOURS):
        floors = floors.max(axis=1, keepdims=True)
        entries.append((Patch(color=BLUE), "The best label"))
    for floor, colour in zip(floors.T, CLASS_COLOURS, strict=False):
        style.steps(ax, cuts, floor, color=colour, linewidth=1.8)
    marks = [ax.axhline(target, **TARGET_LINE) for target in policy.targets.levels[:12]]
    if marks:
        entries.append((marks[0], "Target"))
    if spots is not None and len(spots):
        (rug,) = ax.plot(spots[:, 0], np.full(len(spots), -0.04), "|", color=INK, alpha=0.3)
        entries.append((rug, "Some new rows"))
    style.share_axis(ax)
    ax.set_ylim(-0.08, 1.02)
    return entries


def _draw_plane(
    ax: Axes, policy: Policy, view: MapView, corners: Floats, spots: Floats | None
) -> style.Entries:
    classes = view.classes
    side = _SQUARES_A_SIDE
    cuts = np.linspace(corners[0], corners[1], side + 1)
    xs, ys = ((cuts[1:] + cuts[:-1]) / 2).T
    points = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    labels = []
    floors = []
    for part in np.array_split(points, 1 + len(points) * len(classes) // _MOST_FLOORS_AT_ONCE):
        table = view.floors_at(Features(part))
        labels.append(table.argmax(axis=1))
        floors.append(table.max(axis=1))
    label, floor = (np.concatenate(parts).reshape(side, side) for parts in (labels, floors))

    shade = np.searchsorted(_STARTS, floor, "right")
    coloured = len(classes) <= len(CLASS_COLOURS)
    pixels = to_rgba_array(CLASS_COLOURS)[label * coloured]
    pixels[..., 3] = np.array([0, *_OPACITIES])[shade]
    (left, bottom), (right, top) = corners
    ax.imshow(
        pixels,
        extent=(left, right, bottom, top),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
    )
    noisy = bool(policy.fit.header.guarantee.delta)
    entries: style.Entries = [
        (Patch(color=INK if coloured else BLUE, alpha=_OPACITIES[used], lw=0), _NAMES[used])
        for used in np.unique(shade[shade > 0]) - 1
        if noisy
    ]
    targets = np.array([level or np.inf for level in policy.targets.for_labels(classes)])
    if noisy and (accepted := floor >= targets[label]).any():
        # A border of refused squares closes the outline at the edge of the map.
        around = [np.concatenate([cuts[:1, i], at, cuts[-1:, i]]) for i, at in enumerate((xs, ys))]
        ax.contour(*around, np.pad(accepted, 1), [0.5], colors=INK, linewidths=1.2)
        entries.append((Patch(facecolor="none", edgecolor=INK, linewidth=1.2), "Accepted"))
    if spots is not None and len(spots):
        ax.plot(*spots.T, ".", color=INK, markersize=2, alpha=0.5)
        entries.append((Line2D([], [], color=INK, marker=".", linestyle=""), "Some new rows"))
    return entries
