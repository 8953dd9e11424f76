"""Filling the page's template."""

import datetime
from importlib.metadata import version

import jinja2
from markupsafe import Markup

from surefloor.certificate.guarantee import CONDITIONS
from surefloor.certificate.views import HistoryView
from surefloor.checking.monitor.watch import History
from surefloor.curves.view import StepView
from surefloor.errors import counted
from surefloor.reporting import opening, tables
from surefloor.reporting.figures import chart_sections
from surefloor.reporting.findings import Findings
from surefloor.reporting.idle_groups import idle_section
from surefloor.reporting.over_time import history_section, monitor_section
from surefloor.reporting.survey import shares_evidence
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


def render(found: Findings) -> str:
    policy, survey, audit = found.policy, found.survey, found.labelled_audit
    header, view = policy.fit.header, policy.view(StepView)
    history = policy.view(HistoryView)
    # Before the first label, every chart would be empty.
    sections = [] if history and not history.labels[-1] else chart_sections(policy, survey)
    if history:
        sections.insert(0, history_section(history))
    if found.watch:
        sections.insert(0, monitor_section(found.watch))
    return _TEMPLATES.get_template("page.html").render(
        header=header,
        opening=opening.opening(found),
        contradicted=opening.contradicted(found),
        rule=opening.rule(policy),
        headlines=opening.headlines(found),
        alerts=opening.alerts(found),
        idle=idle_section(policy),
        conditions=[f"{sentence(header.guarantee.assumption)}.", *CONDITIONS],
        about_rows=_about_rows(found),
        shared=view is not None and shares_evidence(view),
        on_score=bool(view),
        targeted=bool(policy.targets),
        sections=sections,
        groups=tables.group_table(policy, survey, found.audit),
        reasons=survey and tables.reason_table(survey),
        audit=audit,
        checks=audit and tables.check_table(audit, bool(policy.sampled)),
        classes=audit and tables.class_table(audit),
        facts=[(n, shortened(text, 2000)) for n, text in policy.fit.described() if n != "Note"],
        record=_record(found),
    )


def _about_rows(found: Findings) -> list[tuple[str, str]]:
    """The page's names for sets of rows, and what each means."""
    header, view, survey = found.policy.fit.header, found.policy.view(StepView), found.survey
    fitted = f"are the {counted(header.guarantee.rows, 'labelled row')} that the floors rest on"
    if header.per_unit:
        fitted += ", one from each unit, so each unit weighs the same however many rows it has"
    if header.sampled:
        fitted += ". They were sampled by label, and the floors allow for that"
    terms = [("The fit’s rows", f"{fitted}.")]
    of_pool = view is not None and view.of_pool
    if view and of_pool:
        pool = counted(int(view.curves.rows.sum()), "row")
        terms.append(("The pool", f"is the {pool}, with no labels, that it was started on."))
    if survey is None or found.audit is None:
        return terms
    new = f"are the {counted(survey.rows, 'row')} counted for this report"
    new += "." if survey.labelled else ", which have no labels."
    if found.policy.sampled and not survey.labelled:
        new += " They were sampled by label, which cannot be undone without the labels."
    elif found.audit.as_taken:
        new += f" {found.audit.as_taken}"
    if (shift := found.audit.shift) is not None:
        new += (
            f" Their scores have shifted by {share_text(shift, 1)} from the "
            f"{'pool' if of_pool else 'fit'}’s, where 0% is the same spread and 100% is no overlap."
        )
    return [*terms, ("New rows", new)]


def _record(found: Findings) -> list[tuple[str, str]]:
    """What a signature refers to."""
    fit, survey, watch = found.policy.fit, found.survey, found.watch
    data = "none given"
    if survey is not None:
        size = counted(survey.rows, "unit" if survey.outcomes.per_unit else "row")
        labels = "with labels" if survey.labelled else "without labels"
        data = f"{shortened(found.name or 'not named', 300)}; {size} {labels}"
    record = {
        "Statement": opening.opening(found),
        "Date": str(datetime.date.today()),
        "Model": fit.header.model_id and shortened(fit.header.model_id, 300),
        "Certificate’s fingerprint": fit.identity or "none: it holds code, so it has no file",
        "Fitted on": counted(fit.header.guarantee.rows, "labelled row"),
        "Target": str(found.policy.targets),
        "New data": data,
        "Monitor": watch and watch.batches and f"up to {History.of(watch).when(watch.batches)}",
        "Made by": f"surefloor {version('surefloor')}",
    }
    return [(name, text) for name, text in record.items() if text]
