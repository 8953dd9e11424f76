"""Charts of shares of rows: by target, by range of floor, and by Lipschitz constant."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from surefloor.certificate import Policy
from surefloor.certificate.promise import percent
from surefloor.certificate.views import SensitivityView
from surefloor.checks.sets import RANGES
from surefloor.data.text import share_text
from surefloor.report.charts import style
from surefloor.report.charts.style import BLUE, PALE, TARGET_LINE
from surefloor.report.survey import FACTORS, Survey, levels
from surefloor.scores.view import StepView


def draw_acceptance(ax: Axes, policy: Policy, survey: Survey | None) -> None:
    counted_at = levels(policy.targets)
    if survey is not None:
        shares = survey.reaching / survey.weight
        rows = "new rows"
    else:
        view = policy.view(StepView)
        assert view is not None
        shares = view.reaching(counted_at) / view.curves.rows.sum()
        rows = view.whose
    targets = policy.targets.levels
    lowest = min([0.5, *targets])
    shown = counted_at >= lowest
    # Between two levels, the share of the higher one: never more than is accepted.
    (line,) = ax.step(counted_at[shown], shares[shown], where="pre", color=BLUE, linewidth=2)
    entries: style.Entries = [(line, f"Share of {rows} accepted")]
    marks = [ax.axvline(target, **TARGET_LINE) for target in targets[:12]]
    if marks:
        entries.append((marks[0], "Target in use" if len(marks) == 1 else "Targets in use"))
    target = policy.targets.common
    if target:
        ax.plot(target, shares[np.searchsorted(counted_at, target)], "o", color=BLUE)
    style.probability_axis(ax, "x", targets, lowest)
    style.share_axis(ax)
    style.frame(ax, "Target: the floor that a row must reach", "Share accepted")
    style.legend(ax, entries)


def draw_distribution(ax: Axes, policy: Policy, survey: Survey) -> None:
    reaching = survey.reaching[np.searchsorted(levels(policy.targets), RANGES)]
    counts = -np.diff([survey.weight, *reaching, 0]).round(6)  # sums of weights round
    names = ["0", f"under {percent(RANGES[1])}", *(f"from {percent(low)}" for low in RANGES[1:])]
    if not policy.fit.header.guarantee.delta:
        counts = counts[[0, -1]]
        names = ["0", "100%"]  # without noise there are no other floors
    bars = ax.barh(names, counts / survey.weight, color=[PALE, *[BLUE] * (len(counts) - 1)])
    ax.bar_label(bars, [share_text(count, survey.weight) for count in counts], padding=3)
    ax.set_xlim(0, 1.25 * counts.max() / survey.weight)
    ax.set_xticks([])
    style.frame(ax, "Share of new rows", "Floor", grid=False)


def draw_sensitivity(ax: Axes, policy: Policy, view: SensitivityView, survey: Survey) -> None:
    constant = view.constant
    smallest = view.smallest
    each = isinstance(constant, tuple)
    values = np.array(FACTORS) * (1 if each else constant)
    counts = survey.by_constant[:, 0 if policy.targets else 1]
    colours = np.where(values < smallest, PALE, BLUE).tolist()
    bars = ax.bar(range(len(values)), counts / survey.weight, 0.7, color=colours)
    ax.bar_label(bars, [share_text(count, survey.weight) for count in counts], padding=2)
    labels = [f"×{value:.3g}" if each else f"{value:.3g}" for value in values]
    labels[FACTORS.index(1)] += "\n(stated)"
    ax.set_xticks(range(len(values)), labels)
    style.share_axis(ax)
    ax.set_ylim(0, 1.1)
    style.frame(
        ax,
        "Multiple of the stated constants" if each else "Lipschitz constant",
        "New rows accepted" if policy.targets else "New rows with floor ≥ 50%",
    )
    if values[0] < smallest:
        style.legend(ax, [(Patch(color=PALE), "Refuted by the fit’s rows")])
