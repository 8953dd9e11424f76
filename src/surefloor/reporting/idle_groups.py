"""The groups that accept nothing, and an estimate of the labels that they lack."""

from functools import cache

import numpy as np

from surefloor.certificate import Policy
from surefloor.curves.advice import rows_needed, strongest_window
from surefloor.curves.view import Side, StepView
from surefloor.reporting.figures import Section
from surefloor.reporting.survey import shares_evidence
from surefloor.reporting.tables import MOST_ROWS, PageTable, group_names, rows_heading
from surefloor.reporting.wording import floor_percent, share_text

_NO_SIGN = "no sign that more would help"


def idle_section(policy: Policy) -> Section | None:
    view = policy.view(StepView)
    if view is None or not policy.targets or not view.curves.groups.conditions():
        return None
    curves, header = view.curves, policy.fit.header
    idle = [
        group
        for group in np.argsort(-curves.rows, kind="stable").tolist()
        if all(side.first_accepted(group) is None for side in view.sides)
    ]
    if not idle:
        return None
    groups, share = len(curves.groups), curves.rows[idle].sum() / curves.rows.sum()
    title = f"{len(idle):,} of {groups:,} groups accept{'s' if len(idle) == 1 else ''} nothing"
    whole = "pool" if view.of_pool else "fit’s rows"
    text = (
        f"Every row of {'this group' if len(idle) == 1 else 'these groups'} goes to review, since "
        f"no floor reaches the target. That is {share_text(share, 1)} of the {whole}. It does not "
        "show that the model is wrong there."
    )
    caption, estimated = _caption(view, bool(header.sampled))
    halves = 2 if view.is_risk or curves.falling is not None else 1
    delta, needed = header.guarantee.delta / (groups * halves), cache(rows_needed)
    rows = []
    for group in idle[:MOST_ROWS]:
        # Of a risk score's two labels, the one that comes closer to its target.
        side = max(view.sides, key=lambda s: s.steps.highest(group) - (s.targets[group] or 2))
        cells = dict(group_names(view, group))
        cells[rows_heading(view, bool(header.sampled))] = f"{curves.rows[group]:,}"
        cells["Highest floor"] = floor_percent(side.steps.highest(group))
        if estimated and (target := side.targets[group]):
            least = needed(target, delta)
            cells["Labels lacking (an estimate)"] = _lacking(view, side, group, least, delta)
        rows.append(list(cells.values()))
    words = len(curves.groups.conditions())
    table = PageTable(caption, list(cells), rows, len(idle) - len(rows), words, first=8)
    return Section(title, [text], table=table)


def _caption(view: StepView, sampled: bool) -> tuple[str, bool]:
    """What the table shows, and whether a group's own rows allow an estimate."""
    if sampled:
        return "The rows were sampled by label, so the labels lacking are not estimated.", False
    if shares_evidence(view):
        return (
            "The groups share their evidence, so the labels lacking are not estimated for each. "
            "More labels in any group that shares a value with these may help.",
            False,
        )
    drawn = "chosen among the group’s best scores" if view.of_pool else "drawn like its others"
    return (
        f"How many more labelled rows, {drawn}, a group would need if its best rows went on being "
        "right as often. An estimate, and a hopeful one: those rows may have been lucky.",
        True,
    )


def _lacking(view: StepView, side: Side, group: int, least: int, delta: float) -> str:
    """`least` rows would reach the target if all were right."""
    steps = view.curves.up if side.direction > 0 else view.curves.down
    rows, hits = (column[steps.of_group(group)] for column in (steps.rows, steps.hits))
    labelled = int(rows.max(initial=0) if view.of_pool else view.curves.rows[group])
    if labelled < least:
        # A pool's steps do not tell how many labels the whole group has.
        return f"{least:,} or more in all" if view.of_pool else f"{least - labelled:,} or more"
    if not len(rows):
        return _NO_SIGN
    window, factor = strongest_window(rows, hits, side.targets[group] or 0, delta, least)
    if factor is None:
        return _NO_SIGN
    more = (factor - 1) * (int(rows[window]) if view.of_pool else labelled)
    return f"roughly {float(f'{more:.2g}'):,.0f}"
