"""The page's charts, each with the words that say how to read it and whose rows it shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from markupsafe import Markup

from surefloor.certificate import Policy, Reason
from surefloor.certificate.promise import percent
from surefloor.certificate.views import MapView, SensitivityView
from surefloor.data.display import TextTable
from surefloor.data.text import share_text
from surefloor.report.charts import maps, scores, shares
from surefloor.report.observed import AverageRegion, Observed, has_random_labels
from surefloor.report.score_axis import ScoreAxis
from surefloor.report.survey import Survey, largest_groups
from surefloor.report.svg import as_svg
from surefloor.report.tables import comparison_table
from surefloor.report.wording import group_title, quoted
from surefloor.scores.view import StepView


@dataclass(frozen=True)
class Section:
    title: str
    text: list[str]
    charts: Sequence[Markup] = ()
    table: TextTable | None = None
    captions: Sequence[str] = ()  # one for each chart, or none


def chart_sections(policy: Policy, survey: Survey | None) -> list[Section]:
    """The first is for the first page."""
    delta = policy.fit.header.guarantee.delta
    view = policy.view(StepView)
    if view:
        sections = [*floor_sections(view, survey), _acceptance(policy, survey)]
        if not has_random_labels(policy, view):
            return sections
        averages = filter(None, (AverageRegion.of(view, side, delta) for side in view.sides))
        return sections + [_average(view, survey, average) for average in averages]
    sections = [_features(policy, survey), _acceptance(policy, survey)]
    sensitivity = policy.view(SensitivityView)
    if sensitivity:
        sections.append(_sensitivity(policy, sensitivity, survey))
    return sections


def _whose(view: StepView | None, of_fit: bool) -> str:
    return view.whose + view.about_rows if view and of_fit else "the new rows"


def floor_sections(view: StepView, survey: Survey | None, ids: str = "f") -> list[Section]:
    """The largest group that accepts rows, and then the other large ones."""
    groups = view.curves.groups
    name = view.score_name
    panels = largest_groups(view)
    panels.sort(key=lambda group: not view.accepted_rows(group))
    text = f"The floor is the promised accuracy at each {name}. The scale is stretched near 100%."
    if Observed.of_group(view, survey, view.sides[0], panels[0]):
        weak = ", outside weak segments" if any(side.aside for side in view.sides) else ""
        text += f" Dots are observed{weak}; by chance a few may lie below the floor."
    if any(zone.reason is Reason.MISS_LIMIT for side in view.sides for zone in side.lowered):
        text += " The limit on misses holds some floors just under the target."
    draw = partial(scores.draw_floors, view=view, survey=survey, ceilings=False)
    charts = [as_svg(partial(draw, group=g), f"{ids}{at}", 3.0) for at, g in enumerate(panels)]
    captions = [group_title(view, group, 30) for group in panels]
    first = Section(f"The floor at each {name}", [text], charts[:1], captions=captions)
    text = f"Among the largest of the {len(groups):,} groups, drawn in the same way."
    rest = Section("The floors of other groups", [text], charts[1:], captions=captions[1:])
    return [first, rest] if charts[1:] else [first]


def _acceptance(policy: Policy, survey: Survey | None) -> Section:
    title = "How much each target would accept"
    view = policy.view(StepView)
    if survey is None and not view:
        return Section(title, ["This needs new rows: make the report with a table."])
    text = (
        f"The share of {_whose(view, survey is None)} that this certificate would accept, if one "
        "target applied to all. A stricter target sends more rows to review."
    )
    if view and policy.fit.header.targets:
        text += f" {view.about_target}"
    draw = partial(shares.draw_acceptance, policy=policy, survey=survey)
    return Section(title, [text], [as_svg(draw, "acceptance", 3.0)])


def _average(view: StepView, survey: Survey | None, average: AverageRegion) -> Section:
    side = average.side
    target = percent(average.target)
    about = "" if side.label is None else f", for {quoted(side.label)}"
    title = f"What an average would hide{about}"
    pooled = ", with all groups together" if len(side.targets) > 1 else ""
    text = [
        f"A weaker promise is that accepted rows are right {target} of the time on average. That "
        "is not a floor: sure rows make up for doubtful ones, and it says nothing about any one "
        f"row. Here it is approximate, worked out from a summary of the fit’s rows{pooled}."
    ]
    if average.start == average.stop:
        return Section(title, [f"{text[0]} It would accept nothing."])
    observed = Observed.of(view, survey, side)
    runs = observed.runs(ScoreAxis.of(view), average.start, average.stop)
    if len(runs) > 1:
        worst = runs[0 if side.direction > 0 else -1]
        text.append(
            f"Among {_whose(view, observed.of_fit)} that it would accept, the least sure "
            f"{share_text(worst.rows, sum(run.rows for run in runs), 0)} were right "
            f"{share_text(worst.agreeing, worst.rows)} of the time. Each bar is such an observed "
            "rate."
        )
    draw = partial(scores.draw_average, view=view, survey=survey, average=average)
    chart = as_svg(draw, f"average{side.direction}", 3.7)
    return Section(title, text, [chart], comparison_table(view, survey, average))


def _features(policy: Policy, survey: Survey | None) -> Section:
    view = policy.view(MapView)
    corners = maps.extent(view, survey) if view else None
    if view and corners is not None:
        plane = corners.shape[1] == 2
        if plane:
            text = (
                "Colour marks where a label has a floor; in white areas every floor is 0. The map "
                "shows the highest floor at the centre of each tiny square"
            )
        else:
            text = "Each line is a label’s floor, worked out at closely spaced points"
        text += ", so a row in between can get a different floor."
        if not policy.fit.header.guarantee.delta:
            text += " Under this assumption a floor is either 0 or 100%."
        # A page is handed to others, so it marks no row.
        draw = partial(maps.draw_map, policy=policy, view=view, survey=None, corners=corners)
        chart = as_svg(draw, "map", 4.8 if plane else 3.4)
        return Section("Where the floors are high", [text], [chart])
    title = "How high the floors are"
    if survey is None:
        return Section(title, ["This needs new rows: make the report with a table."])
    text = "The share of the new rows whose floor lies in each range. A floor of 0 proves nothing."
    draw = partial(shares.draw_distribution, policy=policy, survey=survey)
    height = 3.2 if policy.fit.header.guarantee.delta else 1.5
    return Section(title, [text], [as_svg(draw, "distribution", height)])


def _sensitivity(policy: Policy, view: SensitivityView, survey: Survey | None) -> Section:
    title = "If the constant is wrong"
    text = (
        "The floors rest on a stated constant: how fast a label’s chance can change with the "
        "features. Rows can show that it is too small, but never that it is large enough, and if "
        "it is too small the floors may be false."
    )
    if survey is None:
        return Section(title, [f"{text} To see what others would give, add a table of new rows."])
    draw = partial(shares.draw_sensitivity, policy=policy, view=view, survey=survey)
    text += " The bars show what other constants would give; a larger one is more cautious."
    return Section(title, [text], [as_svg(draw, "sensitivity", 3.0)])
