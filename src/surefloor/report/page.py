"""Filling the page's template."""

import datetime
from importlib.metadata import version

import jinja2
from markupsafe import Markup

from surefloor.certificate.views import HistoryView
from surefloor.checks.monitor.watch import History
from surefloor.data.display import TextTable
from surefloor.data.text import printable, share_text, shortened
from surefloor.errors import counted
from surefloor.report import first_page, tables
from surefloor.report.decided import decided_table, every_cutoff
from surefloor.report.figures import Section, chart_sections
from surefloor.report.findings import Findings
from surefloor.report.idle_groups import idle_section
from surefloor.report.over_time import history_section, monitor_section
from surefloor.report.stages import stage_sections

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("surefloor.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(found: Findings) -> str:
    policy = found.policy
    survey = found.survey
    fit = policy.fit
    disputed = first_page.contradicted(found)

    history = policy.view(HistoryView)
    empty = history and (history.refuted or not history.labels[-1])  # every floor is 0
    charts = [] if empty else stage_sections(policy, survey) or chart_sections(policy, survey)
    if history and charts:
        charts.insert(1, history_section(history))

    reasons = tables.reason_table(survey) if survey and policy.targets else None
    appendix = [
        _of_table("Every cut-off", every_cutoff(policy, survey, disputed)),
        _of_table("By group", tables.group_table(policy, survey, found.audit)),
        idle_section(policy),
        Section("Which rows go on to the next model", list(fit.routes)) if fit.routes else None,
        _of_table("Why rows go to a person", reasons),
        *_audit_sections(found),
        found.watch and monitor_section(found.watch),
        *charts[1:],
    ]
    facts = [fact for fact in fit.described() if fact[0] not in ("Weak segment", "Model id")]
    return _TEMPLATES.get_template("page.html").render(
        model=shortened(fit.header.model_id or "", 80),
        verdict=first_page.verdict(found),
        failed=disputed or bool(history and history.refuted),
        disputed=disputed,
        status=first_page.status(found),
        automated=first_page.automated(found),
        about_units=first_page.about_units(found),
        catches=first_page.catches(found),
        limited=bool(fit.header.max_miss),
        alerts=first_page.alerts(found),
        decided=decided_table(policy, survey, disputed),
        how_sure=first_page.how_sure(found),
        misses=first_page.misses(found),
        lowered=first_page.lowered(found),
        person=first_page.to_a_person(found),
        spots=first_page.weak_spots(found),
        chart=charts[0] if charts and charts[0].charts else None,
        conditions=first_page.conditions(found),
        record=_record(found),
        appendix=list(filter(None, appendix)),
        guarantee=fit.header.guarantee,
        facts=[(name, shortened(text, 2000)) for name, text in facts],
    )


def _of_table(title: str, table: TextTable | None) -> Section | None:
    return Section(title, [], table=table) if table and table.rows else None


def _audit_sections(found: Findings) -> list[Section | None]:
    audit = found.audit
    if audit is None:
        return []
    text = [audit.summary, *map(str, audit.limits), audit.as_taken]
    if audit.shift is not None:
        text.append(
            f"The scores have shifted by {share_text(audit.shift, 1)} since the fit, where 0% is "
            "the same spread and 100% is no overlap."
        )
    return [
        Section("The audit", text, table=tables.check_table(audit, bool(found.policy.sampled))),
        _of_table("The audit, by segment", audit.segment_table(tables.MOST_ROWS, tables.UNFOLDED)),
        _of_table(
            "Rows accepted with the wrong label", found.misses.table() if found.misses else None
        ),
    ]


def _record(found: Findings) -> list[tuple[str, str]]:
    """What a signature refers to."""
    fit = found.policy.fit
    survey = found.survey
    watch = found.watch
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
