"""The charts of a cascade: where its rows end, and each stage's own floors."""

from dataclasses import replace
from functools import partial

from matplotlib.axes import Axes

from surefloor.certificate import Policy
from surefloor.data.text import printable, share_text, shortened
from surefloor.report.charts import style
from surefloor.report.figures import Section, floor_sections
from surefloor.report.survey import Survey
from surefloor.report.svg import as_svg
from surefloor.report.wording import quoted
from surefloor.scores.models.fitted import stages_of


def stage_sections(policy: Policy, survey: Survey | None) -> list[Section]:
    """The first is for the first page. Empty unless it is a cascade."""
    stages = stages_of(policy.fit)
    if not stages:
        return []
    shares = accepted_shares(policy, survey)
    whose = "the new rows" if survey else "the fit’s rows"
    chart = as_svg(partial(_draw_shares, shares=shares), "stages", 1.3 + 0.35 * len(stages))
    sections = [Section("Who decides", [f"Shares of {whose}: observed, not promised."], [chart])]
    for place, stage in enumerate(stages):
        its_survey = survey.stages[place] if survey else None
        for section in floor_sections(stage.view, its_survey, f"stage{place}-"):
            title = f"{section.title}, for {quoted(stage.name)}"
            sections.append(replace(section, title=title))
    return sections


def accepted_shares(policy: Policy, survey: Survey | None) -> dict[str, float]:
    """The share of all rows that each model accepts."""
    shares = {stage.name: 0.0 for stage in stages_of(policy.fit)}
    if survey is not None:
        for name, its_survey in zip(shares, survey.stages, strict=True):
            shares[name] = its_survey.outcomes.accepted_share * its_survey.weight / survey.weight
    elif policy.cutoffs:
        for cutoff in policy.cutoffs.each:
            shares[cutoff.model] += cutoff.share
    return shares


def _draw_shares(ax: Axes, shares: dict[str, float]) -> None:
    names = [*(shortened(name, style.LONGEST_NAME) for name in shares), "a person"]
    widths = [*shares.values(), 1 - sum(shares.values())]
    bars = ax.barh(range(len(names)), widths, 0.65, color=[*[style.BLUE] * len(shares), style.GREY])
    ax.bar_label(bars, [share_text(width, 1) for width in widths], padding=4)
    ax.set_yticks(range(len(names)), map(printable, names), parse_math=False, usetex=False)
    ax.set(xlim=(0, 1.1), ylim=(len(names) - 0.5, -0.5))
    ax.xaxis.set_major_formatter("{x:.0%}")
    style.frame(ax, "Share of rows", "", grid=False)
