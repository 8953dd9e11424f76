"""Filling the page's template."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import version

import jinja2
from markupsafe import Markup

from surefloor.certificate.base import describe_target
from surefloor.certificate.guarantee import CONDITIONS, percent
from surefloor.checking.verdict import Audit
from surefloor.errors import counted
from surefloor.reporting import tables
from surefloor.reporting.figures import chart_sections
from surefloor.reporting.subject import Subject
from surefloor.reporting.survey import Survey
from surefloor.reporting.wording import printable, sentence, share_text, shortened


@dataclass(frozen=True)
class Headline:
    name: str
    value: str
    detail: str
    failed: bool = False


def render(subject: Subject, survey: Survey | None, audit: Audit | None) -> str:
    certificate, targets = subject.certificate, subject.targets
    sections = chart_sections(subject, survey)
    labelled = audit if survey is not None and survey.labelled else None
    return _template().render(
        version=version("surefloor"),
        certificate=certificate,
        rule=_rule(subject),
        headlines=_headlines(subject, survey, labelled),
        alerts=[sentence(text).rstrip(".") + "." for text in _alerts(subject, audit)],
        conditions=[f"{sentence(certificate.guarantee.assumption)}.", *CONDITIONS],
        fit_rows=counted(certificate.guarantee.rows, "labelled row"),
        new_rows=survey and counted(survey.rows, "row"),
        on_score=subject.curves is not None,
        targeted=bool(targets),
        sections=sections,
        groups=tables.group_table(subject, survey, audit),
        reasons=survey and tables.reason_table(survey),
        audit=labelled,
        checks=labelled and tables.check_table(labelled),
        classes=labelled and tables.class_table(labelled),
        shift=None if audit is None or audit.shift is None else share_text(audit.shift, 1),
        facts=[(n, shortened(text, 2000)) for n, text in certificate._described() if n != "Note"],
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("surefloor.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html")


def _rule(subject: Subject) -> str:
    targets = subject.targets
    if not targets:
        return "This certificate has no target, so it gives floors but accepts no row."
    target = f"the target of {percent(targets.common)}" if targets.common else "its own target"
    levels = "" if targets.common else f" ({describe_target(targets)})"
    rule = f"A row is accepted only if its floor reaches {target}{levels}; the rest go to review."
    if targets != (fitted := subject.certificate._header.targets):
        rule += f" That was set for this report; the fit’s target was {describe_target(fitted)}."
    return rule


def _headlines(subject: Subject, survey: Survey | None, audit: Audit | None) -> list[Headline]:
    headlines = [_accepted(subject, survey)]
    if audit is None or survey is None:
        return [*headlines, Headline("Audit", "Not run", "it needs new rows with labels")]
    if (accuracy := audit.accepted_accuracy) is not None:
        detail = "of the accepted new rows; observed, not promised"
        headlines.append(Headline("Right", share_text(accuracy, 1, 2), detail))
    if survey.outcomes.digest == subject.certificate._header.digest and not audit.failures:
        return [*headlines, Headline("Audit", "Shows nothing", "these are the rows of the fit")]
    details = {
        "passed": "the new rows do not contradict the floors",
        "failed": f"{len(audit.failures):,} of {counted(len(audit.checks), 'check')} failed",
    }
    detail = details.get(audit.verdict, "it needs more rows that have high floors")
    return [*headlines, Headline("Audit", sentence(audit.verdict), detail, bool(audit.failures))]


def _accepted(subject: Subject, survey: Survey | None) -> Headline:
    if not subject.targets:
        return Headline("Accepted", "No target", "set one to accept rows")
    if survey is not None:
        accepted = survey.outcomes.accepted
        detail = f"{accepted:,} of {counted(survey.rows, 'new row')}"
        return Headline("Accepted", share_text(accepted, survey.rows), detail)
    if (curves := subject.curves) is None:
        return Headline("Accepted", "Not known", "it needs a table of new rows")
    accepted = sum(map(subject.fitted_accepted, range(len(curves.groups))))
    gated = ", outliers left out" * (subject.certificate._kind == "signals")
    detail = f"of the fit’s own rows{gated}; an estimate for new rows"
    return Headline("Accepted", share_text(accepted, curves.rows.sum()), detail)


def _alerts(subject: Subject, audit: Audit | None) -> list[str]:
    """What a reader must see before relying on the page, or passing the certificate on."""
    facts = subject.certificate._facts()
    alerts = [audit.summary] if audit and audit.failures else []
    alerts += audit.warnings if audit else ()
    if "privacy" in facts:
        alerts.append(f"Privacy: {facts['privacy']}")
    elif facts.get("holds_training_rows"):
        alerts.append(
            "Privacy: this certificate holds rows of the fit, and a map of its floors shows where "
            "they lie; share either only as you would share them"
        )
    return [*alerts, *subject.certificate.notes]
