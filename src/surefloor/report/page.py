"""Filling the page's template."""

import datetime
from importlib.metadata import version

import jinja2
from markupsafe import Markup

from surefloor.certificate.views import HistoryView
from surefloor.checks.monitor.watch import History
from surefloor.data.text import printable, share_text, shortened
from surefloor.errors import counted
from surefloor.report import first_page, tables
from surefloor.report.decided import decided_table
from surefloor.report.figures import Section, chart_sections
from surefloor.report.findings import Findings
from surefloor.report.idle_groups import idle_section
from surefloor.report.over_time import history_section, monitor_section

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("surefloor.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(found: Findings) -> str:
    policy, survey, fit = found.policy, found.survey, found.policy.fit
    history, disputed = policy.view(HistoryView), first_page.contradicted(found)
    empty = history and (history.refuted or not history.labels[-1])  # every floor is 0
    charts = [] if empty else chart_sections(policy, survey)
    if history and charts:
        charts.insert(1, history_section(history))
    decided, crowded = decided_table(policy, survey, disputed)
    groups = tables.group_table(policy, survey, found.audit, crowded)
    reasons = tables.reason_table(survey) if survey and policy.targets else None
    appendix = [
        Section("By group", [], table=groups) if groups else None,
        idle_section(policy),
        Section("Why rows go to a person", [], table=reasons) if reasons and reasons.rows else None,
        *_audit_sections(found),
        found.watch and monitor_section(found.watch),
        *charts[1:],
    ]
    facts = [one for one in fit.described() if one[0] not in ("Weak segment", "Model id")]
    return _TEMPLATES.get_template("page.html").render(
        model=shortened(fit.header.model_id or "", 80),
        verdict=first_page.verdict(found),
        failed=disputed or bool(history and history.refuted),
        disputed=disputed,
        status=first_page.status(found),
        alerts=first_page.alerts(found),
        decided=decided,
        how_sure=first_page.how_sure(found),
        person=first_page.to_a_person(found),
        spots=first_page.weak_spots(found),
        chart=charts[0] if charts and charts[0].charts else None,
        conditions=first_page.conditions(found),
        record=_record(found),
        appendix=list(filter(None, appendix)),
        guarantee=fit.header.guarantee,
        facts=[(name, shortened(text, 2000)) for name, text in facts],
    )


def _audit_sections(found: Findings) -> list[Section]:
    if (audit := found.audit) is None:
        return []
    text = [audit.summary, audit.as_taken]
    if audit.shift is not None:
        text.append(
            f"The scores have shifted by {share_text(audit.shift, 1)} since the fit, where 0% is "
            "the same spread and 100% is no overlap."
        )
    checks = tables.check_table(audit, bool(found.policy.sampled))
    sections = [Section("The audit", text, table=checks if checks.rows else None)]
    if (segments := tables.segment_table(audit)).rows:
        sections.append(Section("The audit, by segment", [], table=segments))
    if (classes := tables.class_table(audit)).rows and audit.accepted_share:
        sections.append(Section("Rows accepted with the wrong label", [], table=classes))
    return sections


def _record(found: Findings) -> list[tuple[str, str]]:
    """What a signature refers to."""
    fit, survey, watch = found.policy.fit, found.survey, found.watch
    data = "none given"
    if survey is not None:
        size = counted(survey.rows, "unit" if survey.outcomes.per_unit else "row")
        labels = "with labels" if survey.labelled else "without labels"
        data = f"{shortened(found.name or 'not named', 80)}; {size} {labels}"
    record = {
        "Certificate’s fingerprint": fit.identity or "none: it holds code, so it has no file",
        "New data": data,
        "Monitor": watch and watch.batches and f"up to {History.of(watch).when(watch.batches)}",
        "Made": f"{datetime.date.today()}, by surefloor {version('surefloor')}",
    }
    return [(name, text) for name, text in record.items() if text]
