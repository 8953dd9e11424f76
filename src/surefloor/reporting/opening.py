"""The top of the page: one sentence to repeat, the headline figures, and what must be seen."""

import re
from dataclasses import dataclass

from surefloor.certificate import Policy
from surefloor.certificate.guarantee import percent
from surefloor.checking.sets import SLICE
from surefloor.curves.view import StepView
from surefloor.errors import counted
from surefloor.reporting.findings import Findings
from surefloor.reporting.wording import own_rows, quoted_list, sentence, share_text


@dataclass(frozen=True)
class Headline:
    name: str
    value: str
    detail: str
    failed: bool = False


def opening(found: Findings) -> str:
    """The promise in the user's own words. It never stands alone once new rows contradict it."""
    policy, header = found.policy, found.policy.fit.header
    chance = f"chance that {header.meaning}" if header.meaning else "chance of being right"
    basis, targets = _basis(policy), policy.targets
    if header.per_unit:
        unit = quoted_list(dict(header.columns).get("unit", ())) or "unit"
        basis += f", with each {unit} counting equally"
    if not targets:
        claim = f"each prediction’s {chance} is at least its floor, {basis}"
    elif targets.common:
        target = percent(targets.common)
        article = "an" if re.match(r"8|1[18][.%]", target) else "a"
        claim = f"each accepted prediction has at least {article} {target} {chance}, {basis}"
    else:
        claim = f"each accepted prediction’s {chance} is at least its target ({targets}), {basis}"
    if contradicted(found):
        return f"Do not rely on this certificate: new rows contradict its promise that {claim}."
    if targets and _accepts_nothing(policy):
        return (
            f"This certificate accepts nothing: {basis}, no prediction’s {chance} is proven to "
            f"reach the target ({targets}), so every row goes to review."
        )
    delta = header.guarantee.delta
    level = percent(1 - delta) if delta > 1e-12 else "all but 100%"
    sure = f"we are {level} confident that " if delta else ""
    return f"If the conditions below hold, {sure}{claim}."


def contradicted(found: Findings) -> bool:
    """Whether the audit or the monitor found fault with something that was promised."""
    failures = [check.kind for check in found.audit.failures] if found.audit else []
    alarms = [alarm.kind for alarm in found.watch.alarms] if found.watch else []
    return any(kind != SLICE for kind in failures + alarms)


def _accepts_nothing(policy: Policy) -> bool:
    if (view := policy.view(StepView)) is None:
        return False
    groups = range(len(view.curves.groups))
    return all(side.first_accepted(group) is None for side in view.sides for group in groups)


def _basis(policy: Policy) -> str:
    """What the floors are given, by the names of the columns where the certificate has them."""
    fit, view = policy.fit, policy.view(StepView)
    columns, main = dict(fit.header.columns), fit.inputs[0]
    names = columns.get(main.role) or (main.columns if main.shape != "number" else ())
    if view is None:
        return f"judging by {quoted_list(names) or fit.header.guarantee.given}"
    if view.about_score:  # a ranking was learned
        names += columns.get("features", ())
    elif main.shape != "outputs":
        names = names[:1]
    if not names:
        basis = f"judging by its {view.score_name}"
    elif view.about_score or main.shape == "outputs":
        basis = f"judging by one score made from {quoted_list(names)}"
    else:
        basis = f"judging by its {quoted_list(names)}"
    groups, within = view.curves.groups, []
    if by := columns.get("by") or groups.names:
        within.append(f"{'value' if len(by) == 1 else 'combination'} of {quoted_list(by)}")
    elif groups.by:
        within.append("group")
    if groups.classes:
        within.append("predicted class")
    return f"{basis}, within every {' and every '.join(within)}" if within else basis


def rule(policy: Policy) -> str:
    targets = policy.targets
    if not targets:
        return "This certificate has no target, so it gives floors but accepts no row."
    target = f"the target of {percent(targets.common)}" if targets.common else "its own target"
    levels = "" if targets.common else f" ({targets})"
    text = f"A row is accepted only if its floor reaches {target}{levels}; the rest go to review."
    if targets != (fitted := policy.fit.header.targets):
        text += f" That was set for this report; the fit’s target was {fitted}."
    return text


def headlines(found: Findings) -> list[Headline]:
    lines = [_accepted(found), *_audited(found)]
    if (watch := found.watch) is None:
        return lines
    if watch.alarm:
        return [*lines, Headline("Monitor", "Alarm", f"since batch {watch.alarms[0].raised}", True)]
    detail = f"{counted(watch.rows, 'accepted row')} checked in {counted(watch.batches, 'batch')}"
    return [*lines, Headline("Monitor", "No alarm" if watch.rows else "Untested", detail)]


def _accepted(found: Findings) -> Headline:
    policy, survey = found.policy, found.survey
    if not policy.targets:
        return Headline("Accepted", "No target", "set one to accept rows")
    if survey is not None:
        detail = f"{survey.outcomes.totals.accepted:,} of {counted(survey.rows, 'new row')}"
        if survey.weighted:
            detail = "of the new rows, weighted to undo their sampling; an estimate"
        return Headline("Accepted", share_text(survey.outcomes.accepted_share, 1), detail)
    if (view := policy.view(StepView)) is None:
        return Headline("Accepted", "Not known", "it needs a table of new rows")
    accepted = sum(map(view.accepted_rows, range(len(view.curves.groups))))
    detail = f"of {own_rows(view)}{view.about_rows}; an estimate for new rows"
    return Headline("Accepted", share_text(accepted, view.curves.rows.sum()), detail)


def _audited(found: Findings) -> list[Headline]:
    audit, survey, lines = found.labelled_audit, found.survey, []
    if audit is None or survey is None:
        return [Headline("Audit", "Not run", "it needs new rows with labels")]
    if (accuracy := audit.accepted_accuracy) is not None:
        rows = "accepted new rows, weighted" if survey.weighted else "accepted new rows"
        detail = f"of the {rows}; observed, not promised"
        lines.append(Headline("Right", share_text(accuracy, 1, 2), detail))
    if audit.same_rows and not audit.failures:
        return [*lines, Headline("Audit", "Shows nothing", "these are the rows of the fit")]
    details = {
        "passed": "the new rows do not contradict the floors",
        "failed": f"{len(audit.failures):,} of {counted(len(audit.checks), 'check')} failed",
    }
    detail = details.get(audit.verdict, "it needs more rows that are accepted")
    return [*lines, Headline("Audit", sentence(audit.verdict), detail, bool(audit.failures))]


def alerts(found: Findings) -> list[str]:
    """What a reader must see before relying on the page, or passing the certificate on."""
    audit, fit, facts = found.audit, found.policy.fit, found.policy.fit.facts()
    texts = [audit.summary] if audit and audit.failures else []
    if found.watch and found.watch.alarm:
        texts.append(found.watch.summary)
    texts += audit.warnings if audit else ()
    if "privacy" in facts:
        texts.append(f"Privacy: {facts['privacy']}")
    elif facts.get("holds_training_rows"):
        texts.append(
            "Privacy: this certificate holds rows of the fit, and a map of its floors can show "
            "where they lie; share either only as you would share them"
        )
    return [sentence(text).rstrip(".") + "." for text in (*texts, *fit.caveats, *fit.header.notes)]
