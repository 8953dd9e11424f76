"""The page's tables, as text."""

import numpy as np

from surefloor.certificate import Policy
from surefloor.certificate.assessment import MEANINGS
from surefloor.certificate.promise import percent
from surefloor.checks.sets import ACCEPTED, ALL, ANY_FLOOR, END, GROUP, PREDICTION, TIE
from surefloor.checks.verdict import Audit, Check
from surefloor.data.arrays import Bools
from surefloor.data.display import TextTable
from surefloor.data.labels import Index
from surefloor.data.text import sentence, share_text, shortened
from surefloor.report.observed import AverageRegion
from surefloor.report.survey import Survey
from surefloor.report.wording import floor_percent, group_key, quoted
from surefloor.scores.groups.groups import Groups
from surefloor.scores.view import StepView

MOST_GROUPS = 1_000
MOST_ROWS = 200
UNFOLDED = 20  # rows of a table that show before the reader asks for more


def comparison_table(view: StepView, survey: Survey | None, average: AverageRegion) -> TextTable:
    side = average.side
    names = ("Floors", "Average guarantee (approximate)")
    if survey is None:
        by_floors = sum(map(side.accepted_rows, range(len(side.targets))))
        profile = view.curves.profile.rows
        counts = zip(names, (by_floors, profile[average.slices].sum()), strict=True)
        rows = [[name, share_text(count, profile.sum())] for name, count in counts]
        return TextTable(["Accepted by", "Share of rows"], rows, caption="On the fit’s own rows.")
    tally = survey.by_score.sum(axis=0)
    decision = 1 if side.direction > 0 else 2
    by_average = tally[average.slices].sum(axis=0)
    sets = {
        names[0]: tally[:, decision].sum(axis=0),
        names[1]: by_average.sum(axis=0),
        "The average, but not floors": by_average.sum(axis=0) - by_average[decision],
    }
    heads = ["Accepted by", "Share of rows"]
    rows = [[name, share_text(hits.sum(), survey.weight)] for name, hits in sets.items()]
    if survey.labelled:
        heads.append("Of those, right")
        for row, hits in zip(rows, sets.values(), strict=True):
            row.append(share_text(hits[int(side.direction > 0)], hits.sum(), 2))
    return TextTable(heads, rows, caption="Observed on the new rows.")


def group_table(policy: Policy, survey: Survey | None, audit: Audit | None) -> TextTable | None:
    """A row for each group and side."""
    view = policy.view(StepView)
    if view is None or not view.curves.groups.conditions():
        return None
    sides = range(len(view.sides))
    failed = _failed_groups(view.curves.groups, audit)
    listed = np.lexsort((-view.curves.rows, ~failed))[:MOST_GROUPS].tolist()
    cells = [_group_cells(policy, view, survey, group, at) for group in listed for at in sides]
    heads = list(cells[0])
    return TextTable(
        heads,
        [list(row.values()) for row in cells],
        words=len({"Group", "Predicted"} & {*heads}),
        most=None,
        caption=f"{view.about_groups} Shares are of the group’s rows: observed, not promised.",
        left_out=len(failed) - len(listed),
        failed=int(failed.sum()) * len(sides),
    )


def rows_heading(view: StepView, sampled: bool) -> str:
    heading = sentence(view.whose.removeprefix("the "))
    return f"{heading}, reweighted" if sampled else heading


def group_names(view: StepView, group: int, new_rows: float = 0) -> dict[str, str]:
    """The cells that name a group, each under its heading."""
    names = zip(("Group", "Predicted"), group_key(view, group, new_rows), strict=True)
    return {head: shortened(part) for head, part in names if part is not None}


def _group_cells(
    policy: Policy, view: StepView, survey: Survey | None, group: int, at: int
) -> dict[str, str]:
    side = view.sides[at]
    fitted = view.curves.rows[group]
    new_rows = survey.by_group[group].sum() if survey and not survey.weighted else 0
    cells = group_names(view, group, new_rows)
    if side.label is not None:
        cells["Predicted"] = shortened(side.label)
    cells[rows_heading(view, bool(policy.fit.header.sampled))] = f"{fitted:,}"
    if survey is not None:
        total = survey.by_group[group].sum()
        wrong, right = survey.by_group[group, at + 1]
        cells["New rows, weighted" if survey.weighted else "New rows"] = f"{total:,.0f}"
        if policy.targets:
            cells["New rows accepted"] = share_text(wrong + right, total)
        if policy.targets and survey.labelled:
            cells["Of those, right"] = share_text(right, wrong + right, 2)
    elif policy.targets:
        cells["Of those, accepted"] = share_text(side.accepted_rows(group), fitted)
    cells["Highest floor"] = floor_percent(side.steps.highest(group))
    return cells


def _failed_groups(groups: Groups, audit: Audit | None) -> Bools:
    failures = audit.failures if audit else ()
    failed = np.zeros(len(groups), bool)
    places = np.divmod(groups.pairs, max(len(groups.classes), 1))
    for kind, known, place in zip(
        (GROUP, PREDICTION), (groups.by, groups.classes), places, strict=True
    ):
        index = Index(known)
        failed |= np.isin(place, [index.find(c.name) for c in failures if c.kind == kind])
    return failed


def reason_table(survey: Survey) -> TextTable:
    counts = survey.outcomes.totals.reasons
    rows = [
        [
            sentence(why.text),
            f"{sentence(meaning)}.",
            f"{counts[why]:,}",
            share_text(counts[why], survey.rows),
        ]
        for why, meaning in MEANINGS.items()
        if counts[why]
    ]
    caption = (
        "Among the new rows as kept, not weighted." if survey.weighted else "Among the new rows."
    )
    return TextTable(
        ["Reason", "Meaning", "Rows", "Share"], rows, words=2, most=None, caption=caption
    )


def check_table(audit: Audit, sampled: bool) -> TextTable:
    """The failures first, then the checks on all rows, then the rest."""
    passed = sorted(
        (check for check in audit.checks if not check.failed),
        key=lambda check: (check.kind != ALL, check.floors != ANY_FLOOR),
    )
    rows = [
        [
            _checked_rows(check),
            f"{check.rows:,}",
            # Summing leaves the mean of floors that are all 0.95 a hair below it.
            floor_percent(round(check.mean_floor, 10)),
            share_text(check.right, check.rows, 2),
            share_text(check.upper, 1, 2),
        ]
        for check in [*audit.failures, *passed][:MOST_ROWS]
    ]
    caption = (
        "New rows with a floor above 0. A check fails when the upper confidence bound on its "
        "accuracy (“at most”) is below the mean of its floors."
    )
    heads = ["Check", "Rows", "Mean of floors", "Observed right", "At most"]
    if sampled:
        heads[2] = "Mean of floors, as sampled"
        caption += " Sampling by label changes that chance, so each floor is converted to match."
    return TextTable(
        heads,
        rows,
        most=12,
        caption=caption,
        left_out=len(audit.checks) - len(rows),
        failed=len(audit.failures),
    )


def _checked_rows(check: Check) -> str:
    rows = "All rows" if check.kind == ALL else f"{sentence(check.kind)} {quoted(check.name)}"
    if check.segment:
        return check.where
    if check.kind in (END, TIE):
        return sentence(check.where)
    if check.model:
        model = f"Model {quoted(check.model)}"
        rows = model if check.kind == ALL else f"{model}, {check.kind} {quoted(check.name)}"
    low, ranged, high = check.floors.partition(" to ")
    if ranged:
        return f"{rows}, floors {percent(float(low))} to {percent(float(high))}"
    return f"{rows}, accepted" if check.floors == ACCEPTED else rows
