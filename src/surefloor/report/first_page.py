"""The words of the first page, which stands alone. Each list is bounded, to fit one sheet."""

from dataclasses import dataclass

from surefloor.certificate import summary
from surefloor.certificate.promise import Topic, confidence
from surefloor.checks.sets import SLICE
from surefloor.checks.verdict import Audit
from surefloor.data.text import sentence, share_text, shortened
from surefloor.errors import counted
from surefloor.report.findings import Findings
from surefloor.report.idle_groups import idle_groups
from surefloor.report.tables import set_name
from surefloor.report.wording import quoted, quoted_list
from surefloor.scores.view import StepView

_MOST_ITEMS, _LONGEST = 3, 340


@dataclass(frozen=True)
class Listing:
    """A sentence and its items. The first page has the first few, and the appendix the others."""

    lead: str
    items: tuple[str, ...] = ()
    longest: int = 130

    @property
    def first(self) -> list[str]:
        shown = [shortened(item, self.longest) for item in self.items[:_MOST_ITEMS]]
        if len(self.items) > _MOST_ITEMS:
            shown[-1] = f"{len(self.items) - _MOST_ITEMS + 1:,} more: see appendix"
        return shown

    @property
    def rest(self) -> list[str]:
        first = self.first
        return [item for item in self.items if item not in first]


def _failures(found: Findings) -> set[str]:
    kinds = {check.kind for check in found.audit.failures} if found.audit else set()
    return kinds | ({alarm.kind for alarm in found.watch.alarms} if found.watch else set())


def contradicted(found: Findings) -> bool:
    """Whether the audit or the monitor found fault with something that was promised."""
    return bool(_failures(found) - {SLICE})


def verdict(found: Findings) -> str:
    if contradicted(found):
        return "Do not rely on this certificate: new rows contradict its promise."
    return summary.verdict(found.policy) + " Some segments fall short." * bool(_failures(found))


def status(found: Findings) -> str:
    """What has been tested, in a line."""
    audit, watch, policy = found.labelled_audit, found.watch, found.policy
    words = ["Audit: not run; it needs new rows with labels."]
    if audit and audit.failures:
        words = [f"Audit on {counted(audit.rows, 'new row')}: failed {_where(audit)}."]
    elif audit and audit.same_rows:
        words = ["Audit: shows nothing, since these are the rows of the fit."]
    elif audit:
        result = "passed; they do not contradict the promise" if audit.passed else "too few to tell"
        words = [f"Audit on {counted(audit.rows, 'new row')}: {result}."]
    if watch and watch.alarm:
        first = watch.alarms[0]
        where = shortened(set_name(first.kind, first.name), 70)
        words.append(f"Monitor: alarm since batch {first.raised} ({where}).")
    elif watch:
        words.append(f"Monitor: no alarm in {counted(watch.rows, 'accepted row')}.")
    if policy.targets != (fitted := policy.fit.header.targets):
        words.append(f"The target was set for this report; the fit’s was {shortened(fitted)}.")
    return " ".join([*words, summary.progress(policy)]).strip()


def _where(audit: Audit) -> str:
    worst = min(audit.failures, key=lambda check: check.kind == SLICE)
    if worst.kind == SLICE and any(check.segment for check in audit.failures):
        return "in the segments named below"
    return f"{counted(len(audit.failures), 'check')} (the worst: {shortened(worst.where, 70)})"


def alerts(found: Findings) -> Listing:
    warned = [f"{sentence(text)}." for text in found.audit.warnings] if found.audit else []
    notices, caveats = summary.notices(found.policy.fit), len(found.policy.fit.caveats)
    return Listing("Warnings", (*notices[:caveats], *warned, *notices[caveats:]), _LONGEST)


def how_sure(found: Findings) -> str:
    promise, view = found.policy.fit.header.guarantee, found.policy.view(StepView)
    given = shortened(promise.given, _LONGEST)
    return (
        f"a lower bound on the chance that {shortened(promise.event, 200)}, given {given}. "
        f"It holds {confidence(promise.delta)}, from {counted(promise.rows, 'labelled row')}. "
        f"{shortened(view.about_score, 200) if view else ''}"
    )


def to_a_person(found: Findings) -> str:
    policy, survey, view = found.policy, found.survey, found.policy.view(StepView)
    if not policy.targets or (policy.cutoffs and not any(c.span for c in policy.cutoffs.each)):
        return "Every row goes to a person."
    share, more = survey.outcomes.accepted_share if survey else None, ""
    if view:
        groups = view.curves.groups
        if share is None:
            share = sum(map(view.accepted_rows, range(len(groups)))) / view.curves.rows.sum()
        if idle := idle_groups(view):
            names = [", ".join(str(p) for p in groups.key(g) if p is not None) for g in idle]
            more = f" So does every row of {quoted_list(names, 2)}, where too little is proven."
    if policy.fit.header.guarantee.has(Topic.CASCADE):
        more += " If the cascade has a next model, rows that miss the cut-off go there first."
    weak = "is in a weak segment, " * bool(policy.fit.segments)
    size = "" if share is None else f" ({share_text(1 - share, 1)})"
    return (
        f"Every other row{size} goes to a person: it meets no cut-off above, {weak}or has a "
        f"missing, unknown or extreme value.{more}"
    )


def weak_spots(found: Findings) -> list[Listing]:
    fit, audit = found.policy.fit, found.audit
    lead = "The cut-offs were set with no search for kinds of case that are wrong more often."
    if fit.segments:
        lead = "These go to a person, whatever their score. The search can miss others."
    elif fit.segments is not None:
        lead = "The fit’s search found none, but it can miss some."
    spots = [Listing(lead, tuple(_weak(*weak) for weak in fit.segments or ()))]
    if audit is None:
        return spots
    short = audit.main_segments.filter(verdict="short").select("segment", "accepted", "right")
    if len(short):
        lead = "The audit found these below their floors. They are still decided automatically:"
        spots.append(Listing(lead, tuple(_weak(*one) for one in short.rows())))
    elif len(audit.main_segments):
        spots.append(Listing("The later audit searched the columns it was given, and found none."))
    spots += [Listing(audit.hidden)] * bool(audit.hidden)
    # A weak segment is listed above, and classes say more apart than together.
    known = {weak.segment for weak in fit.segments or ()}
    apart = {one.segment for one in audit.differences if one.prediction}
    differences = tuple(
        f"{quoted(one.prediction, 28) if one.prediction else 'Any decision'} for "
        f"{share_text(one.share, 1)} of rows where {one.segment}, but {share_text(one.others, 1)} "
        "of the rest"
        for one in audit.differences
        if one.segment not in known and (one.prediction or one.segment not in apart)
    )
    lead = "Some automatic decisions are much rarer for some rows:"
    return spots + [Listing(lead, differences)] * bool(differences)


def _weak(segment: str, rows: int, right: float) -> str:
    return f"{share_text(right, 1)} right in {counted(rows, 'high-scoring row')} where {segment}"


def conditions(found: Findings) -> list[str]:
    """The certificate's own, then those of every certificate, which cover `Topic.UNCHOSEN`."""
    header = found.policy.fit.header
    stated = [
        f"{sentence(shortened(clause.words, _LONGEST))}."
        for clause in header.guarantee.assumptions
        if clause.topic is not Topic.UNCHOSEN
    ]
    return [*stated, *header.conditions]
