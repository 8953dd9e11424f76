"""The page's tables, as text."""

from dataclasses import dataclass

import numpy as np

from surefloor.certificate import Policy
from surefloor.certificate.assessment import MEANINGS
from surefloor.certificate.cutoffs import span_text
from surefloor.certificate.promise import percent
from surefloor.checks.sets import ALL, END, GROUP, PREDICTION, TIE
from surefloor.checks.verdict import Audit, Check
from surefloor.data.arrays import Bools
from surefloor.data.labels import Index
from surefloor.data.text import sentence, share_text, shortened
from surefloor.report.observed import AverageRegion
from surefloor.report.survey import Survey
from surefloor.report.wording import floor_percent, quoted
from surefloor.scores.groups.groups import Groups
from surefloor.scores.view import StepView

_MOST_GROUPS, MOST_ROWS = 1_000, 200


@dataclass(frozen=True)
class PageTable:
    caption: str
    heads: list[str]
    rows: list[list[str]]
    left_out: int = 0
    words: int = 1  # how many columns hold words, ahead of the numbers
    failed: int = 0  # how many rows failed the audit; they come first
    first: int = 20  # how many rows show; the rest unfold


def comparison_table(view: StepView, survey: Survey | None, average: AverageRegion) -> PageTable:
    side, names = average.side, ("Floors", "Average guarantee (approximate)")
    if survey is None:
        by_floors = sum(map(side.accepted_rows, range(len(side.targets))))
        profile = view.curves.profile.rows
        counts = zip(names, (by_floors, profile[average.slices].sum()), strict=True)
        rows = [[name, share_text(count, profile.sum())] for name, count in counts]
        return PageTable("On the fit’s own rows.", ["Accepted by", "Share of rows"], rows)
    tally, decision = survey.by_score.sum(axis=0), 1 if side.direction > 0 else 2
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
    return PageTable("Observed on the new rows.", heads, rows)


def group_table(
    policy: Policy, survey: Survey | None, audit: Audit | None, cutoffs: bool
) -> PageTable | None:
    """A row for each group and side. `cutoffs` is whether the first page left any out."""
    if (view := policy.view(StepView)) is None or not view.curves.groups.conditions():
        return None
    curves, sides = view.curves, range(len(view.sides))
    failed = _failed_groups(curves.groups, audit)
    listed = np.lexsort((-curves.rows, ~failed))[:_MOST_GROUPS].tolist()
    cells = [_group_cells(policy, view, survey, g, at, cutoffs) for g in listed for at in sides]
    heads, rows = list(cells[0]), [list(row.values()) for row in cells]
    caption = f"{view.about_groups} Shares are of the group’s rows: observed, not promised."
    left_out, words = len(failed) - len(listed), len({"Group", "Predicted"} & {*heads})
    return PageTable(caption, heads, rows, left_out, words, failed.sum() * len(sides), len(rows))


def rows_heading(view: StepView, sampled: bool) -> str:
    return sentence(view.whose.removeprefix("the ")) + ", reweighted" * sampled


def group_names(view: StepView, group: int) -> dict[str, str]:
    """The cells that name a group, each under its heading."""
    names = zip(("Group", "Predicted"), view.curves.groups.key(group), strict=True)
    return {head: shortened(part) for head, part in names if part is not None}


def _group_cells(
    policy: Policy, view: StepView, survey: Survey | None, group: int, at: int, cutoffs: bool
) -> dict[str, str]:
    cells, fitted, side = group_names(view, group), view.curves.rows[group], view.sides[at]
    cells |= {} if side.label is None else {"Predicted": shortened(side.label)}
    cells[rows_heading(view, bool(policy.fit.header.sampled))] = f"{fitted:,}"
    if survey is not None:
        total, (wrong, right) = survey.by_group[group].sum(), survey.by_group[group, at + 1]
        cells["New rows, weighted" if survey.weighted else "New rows"] = f"{total:,.0f}"
        if policy.targets:
            cells["New rows accepted"] = share_text(wrong + right, total)
        if policy.targets and survey.labelled:
            cells["Of those, right"] = share_text(right, wrong + right, 2)
    elif policy.targets:
        cells["Of those, accepted"] = share_text(side.accepted_rows(group), fitted)
    cells["Highest floor"] = floor_percent(side.steps.highest(group))
    if cutoffs:
        cells["Target"] = percent(side.targets[group] or 1)
        cells["Cut-off"] = span_text(view.accepted_scores(side, group))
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


def reason_table(survey: Survey) -> PageTable:
    rows = [
        [sentence(why.text), f"{sentence(meaning)}.", f"{count:,}", share_text(count, survey.rows)]
        for why, meaning in MEANINGS.items()
        if (count := survey.outcomes.totals.reasons[why])
    ]
    caption = (
        "Among the new rows as kept, not weighted." if survey.weighted else "Among the new rows."
    )
    return PageTable(caption, ["Reason", "Meaning", "Rows", "Share"], rows, words=2)


def check_table(audit: Audit, sampled: bool) -> PageTable:
    """The failures first, then the checks on all rows, then the rest."""
    passed = sorted(
        (check for check in audit.checks if not check.failed),
        key=lambda check: (check.kind != ALL, check.floors != "any floor"),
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
    return PageTable(
        caption, heads, rows, len(audit.checks) - len(rows), failed=len(audit.failures), first=12
    )


def segment_table(audit: Audit) -> PageTable:
    rows = [
        [
            shortened(name), verdict, share_text(share, 1), f"{accepted:,}",
            share_text(right, 1, 2), floor_percent(bound),
        ]
        for name, share, accepted, right, bound, verdict in audit.main_segments[:MOST_ROWS].rows()
    ]  # fmt: skip
    caption = (
        "“Short” is below the floors, and “proven” meets the target. The lower bounds (“at least”) "
        f"all hold together, with {percent(1 - audit.alpha)} confidence."
    )
    heads = ["Segment", "Verdict", "Share accepted", "Accepted", "Observed right", "At least"]
    return PageTable(caption, heads, rows, len(audit.main_segments) - len(rows), words=2)


def set_name(kind: str, name: str) -> str:
    return "All rows" if kind == ALL else f"{sentence(kind)} {quoted(name)}"


def _checked_rows(check: Check) -> str:
    rows = set_name(check.kind, check.name)
    if check.segment:
        return check.where
    if check.kind in (END, TIE):
        return sentence(check.where)
    low, ranged, high = check.floors.partition(" to ")
    if ranged:
        return f"{rows}, floors {percent(float(low))} to {percent(float(high))}"
    return f"{rows}, accepted" if check.floors == "accepted" else rows


def class_table(audit: Audit) -> PageTable:
    rows = []
    for errors in audit.class_errors[:MOST_ROWS]:
        total, wrong = errors.rows, errors.wrongly_accepted
        rows.append([shortened(errors.label), f"{total:,}", f"{wrong:,}", share_text(wrong, total)])
    caption = (
        "Observed on the new rows, the worst first; not promised. A rare class can lose a large "
        "share of its rows while every floor holds."
    )
    heads = ["True class", "Rows", "Wrongly accepted", "Share"]
    return PageTable(caption, heads, rows, len(audit.class_errors) - len(rows), first=10)
