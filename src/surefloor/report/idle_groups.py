"""The groups that accept nothing, and an estimate of the labels that they lack."""

from functools import cache

import numpy as np

from surefloor.certificate import Policy
from surefloor.data.display import TextTable
from surefloor.data.text import share_text
from surefloor.report.figures import Section
from surefloor.report.tables import MOST_ROWS, UNFOLDED, group_names, rows_heading
from surefloor.report.wording import floor_percent
from surefloor.scores.evidence.advice import rows_needed, strongest_window
from surefloor.scores.view import Side, StepView

_NO_SIGN = "no sign that more would help"


def idle_groups(view: StepView) -> list[int]:
    """The largest first."""
    groups = np.argsort(-view.curves.rows, kind="stable").tolist()
    return [g for g in groups if all(side.first_accepted(g) is None for side in view.sides)]


def idle_section(policy: Policy) -> Section | None:
    view = policy.view(StepView)
    if view is None or not policy.targets or not view.curves.groups.conditions():
        return None
    curves = view.curves
    header = policy.fit.header
    idle = idle_groups(view)
    if not idle:
        return None
    groups = len(curves.groups)
    share = curves.rows[idle].sum() / curves.rows.sum()
    title = "Groups that accept nothing"
    text = (
        f"These groups hold {share_text(share, 1)} of {view.whose}. None of their floors reaches "
        "the target. That does not show that the model is wrong there."
    )
    caption, estimated = _caption(view, bool(header.sampled))
    halves = 2 if len(view.sides) > 1 or curves.falling is not None else 1
    delta = header.guarantee.delta / (groups * halves)
    needed = cache(rows_needed)
    rows = []
    for group in idle[:MOST_ROWS]:
        # Of a risk score's two labels, the one that comes closer to its target.
        side = max(view.sides, key=lambda s: s.steps.highest(group) - (s.targets[group] or 2))
        cells = group_names(view, group)
        cells[rows_heading(view, bool(header.sampled))] = f"{curves.rows[group]:,}"
        cells["Highest floor"] = floor_percent(side.steps.highest(group))
        target = side.targets[group]
        if estimated and target:
            least = needed(target, delta)
            cells["Labels lacking (an estimate)"] = _lacking(view, side, group, least, delta)
        rows.append(list(cells.values()))
    words = len(curves.groups.conditions())
    table = TextTable(
        list(cells),
        rows,
        words=words,
        most=UNFOLDED,
        caption=caption,
        left_out=len(idle) - len(rows),
    )
    return Section(title, [text], table=table)


def _caption(view: StepView, sampled: bool) -> tuple[str, bool]:
    """What the table shows, and whether a group's own rows allow an estimate."""
    if sampled:
        return "The rows were sampled by label, so the labels lacking are not estimated.", False
    if view.sides[0].windows is None:
        return "More labels in any group that shares a value with these may help.", False
    return (
        f"How many more labelled rows, {view.more_labels}, a group would need if its best rows "
        "went on being right as often. A hopeful estimate: those rows may have been lucky.",
        True,
    )


def _lacking(view: StepView, side: Side, group: int, least: int, delta: float) -> str:
    """`least` rows would reach the target if all were right."""
    steps = side.windows
    known = view.labels is not None
    assert steps is not None
    rows, hits = (column[steps.of_group(group)] for column in (steps.rows, steps.hits))
    labelled = int(rows.max(initial=0) if view.labels is None else view.labels[group])
    if labelled < least:
        return f"{least - labelled:,} or more" if known else f"{least:,} or more in all"
    if not len(rows):
        return _NO_SIGN
    window, factor = strongest_window(rows, hits, side.targets[group] or 0, delta, least)
    if factor is None:
        return _NO_SIGN
    more = (factor - 1) * (labelled if known else int(rows[window]))
    return f"roughly {float(f'{more:.2g}'):,.0f}"
