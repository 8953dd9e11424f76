"""Filling the page's template."""

from dataclasses import dataclass
from importlib.metadata import version

import jinja2
from markupsafe import Markup

from surefloor.certificate import Policy
from surefloor.certificate.guarantee import CONDITIONS, percent
from surefloor.checking.verdict import Audit
from surefloor.curves.view import StepView
from surefloor.errors import counted
from surefloor.reporting import tables
from surefloor.reporting.figures import chart_sections
from surefloor.reporting.survey import Survey
from surefloor.reporting.wording import sentence, share_text, shortened
from surefloor.support.text import printable

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("surefloor.reporting"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Headline:
    name: str
    value: str
    detail: str
    failed: bool = False


def render(policy: Policy, survey: Survey | None, audit: Audit | None) -> str:
    header, targets = policy.fit.header, policy.targets
    sections = chart_sections(policy, survey)
    labelled = audit if survey is not None and survey.labelled else None
    return _TEMPLATES.get_template("page.html").render(
        version=version("surefloor"),
        header=header,
        rule=_rule(policy),
        headlines=_headlines(policy, survey, labelled),
        alerts=[sentence(text).rstrip(".") + "." for text in _alerts(policy, audit)],
        conditions=[f"{sentence(header.guarantee.assumption)}.", *CONDITIONS],
        fit_rows=counted(header.guarantee.rows, "labelled row"),
        new_rows=survey and counted(survey.rows, "row"),
        on_score=bool(policy.view(StepView)),
        targeted=bool(targets),
        sections=sections,
        groups=tables.group_table(policy, survey, audit),
        reasons=survey and tables.reason_table(survey),
        audit=labelled,
        checks=labelled and tables.check_table(labelled),
        classes=labelled and tables.class_table(labelled),
        shift=None if audit is None or audit.shift is None else share_text(audit.shift, 1),
        facts=[(n, shortened(text, 2000)) for n, text in policy.fit.described() if n != "Note"],
    )


def _rule(policy: Policy) -> str:
    targets = policy.targets
    if not targets:
        return "This certificate has no target, so it gives floors but accepts no row."
    target = f"the target of {percent(targets.common)}" if targets.common else "its own target"
    levels = "" if targets.common else f" ({targets})"
    rule = f"A row is accepted only if its floor reaches {target}{levels}; the rest go to review."
    if targets != (fitted := policy.fit.header.targets):
        rule += f" That was set for this report; the fit’s target was {fitted}."
    return rule


def _headlines(policy: Policy, survey: Survey | None, audit: Audit | None) -> list[Headline]:
    headlines = [_accepted(policy, survey)]
    if audit is None or survey is None:
        return [*headlines, Headline("Audit", "Not run", "it needs new rows with labels")]
    if (accuracy := audit.accepted_accuracy) is not None:
        detail = "of the accepted new rows; observed, not promised"
        headlines.append(Headline("Right", share_text(accuracy, 1, 2), detail))
    if survey.outcomes.digest == policy.fit.header.digest and not audit.failures:
        return [*headlines, Headline("Audit", "Shows nothing", "these are the rows of the fit")]
    details = {
        "passed": "the new rows do not contradict the floors",
        "failed": f"{len(audit.failures):,} of {counted(len(audit.checks), 'check')} failed",
    }
    detail = details.get(audit.verdict, "it needs more rows that have high floors")
    return [*headlines, Headline("Audit", sentence(audit.verdict), detail, bool(audit.failures))]


def _accepted(policy: Policy, survey: Survey | None) -> Headline:
    if not policy.targets:
        return Headline("Accepted", "No target", "set one to accept rows")
    if survey is not None:
        accepted = survey.outcomes.totals.accepted
        detail = f"{accepted:,} of {counted(survey.rows, 'new row')}"
        return Headline("Accepted", share_text(accepted, survey.rows), detail)
    if (view := policy.view(StepView)) is None:
        return Headline("Accepted", "Not known", "it needs a table of new rows")
    accepted = sum(map(view.accepted_rows, range(len(view.curves.groups))))
    detail = f"of the fit’s own rows{view.about_rows}; an estimate for new rows"
    return Headline("Accepted", share_text(accepted, view.curves.rows.sum()), detail)


def _alerts(policy: Policy, audit: Audit | None) -> list[str]:
    """What a reader must see before relying on the page, or passing the certificate on."""
    facts = policy.fit.facts()
    alerts = [audit.summary] if audit and audit.failures else []
    alerts += audit.warnings if audit else ()
    if "privacy" in facts:
        alerts.append(f"Privacy: {facts['privacy']}")
    elif facts.get("holds_training_rows"):
        alerts.append(
            "Privacy: this certificate holds rows of the fit, and a map of its floors shows where "
            "they lie; share either only as you would share them"
        )
    return [*alerts, *policy.fit.header.notes]
