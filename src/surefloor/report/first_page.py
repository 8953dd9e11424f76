"""The words of the first page, which stands alone. Each list is bounded, to fit one sheet."""

from dataclasses import dataclass

from surefloor.certificate import Reason, summary
from surefloor.certificate.promise import Topic, confidence
from surefloor.checks.misses import MISSES
from surefloor.checks.monitor.tracks import where
from surefloor.checks.remedies import unpromised_kinds
from surefloor.checks.sets import PREDICTION, SLICE
from surefloor.checks.verdict import Audit
from surefloor.data.text import sentence, share_text, shortened
from surefloor.errors import counted
from surefloor.report.findings import Findings
from surefloor.report.idle_groups import idle_groups
from surefloor.report.stages import accepted_shares
from surefloor.report.wording import group_key, quoted, quoted_list
from surefloor.scores.models.fitted import stages_of
from surefloor.scores.view import StepView

_MOST_ITEMS = 3
_LONGEST = 340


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
    if found.audit and any(limit.failed for limit in found.audit.limits):
        kinds.add(MISSES)
    return kinds | ({alarm.kind for alarm in found.watch.alarms} if found.watch else set())


def contradicted(found: Findings) -> bool:
    """Whether the audit or the monitor found fault with something that was promised."""
    return bool(_failures(found) - unpromised_kinds(found.policy.fit.by_prediction))


def verdict(found: Findings) -> str:
    if contradicted(found):
        return "Do not rely on this certificate: new rows contradict its promise."
    failed = _failures(found)
    short = [
        noun for kind, noun in {PREDICTION: "classes", SLICE: "segments"}.items() if kind in failed
    ]
    promise = summary.verdict(found.policy)
    return f"{promise} Some {' and '.join(short)} fall short." if short else promise


def status(found: Findings) -> str:
    """What has been tested, in a line."""
    audit = found.labelled_audit
    watch = found.watch
    policy = found.policy
    words = ["Audit: not run; it needs new rows with labels."]
    size = counted(audit.rows, f"new {audit.counts}") if audit else ""
    if audit and audit.verdict == "failed":
        words = [f"Audit on {size}: failed {_where(audit)}."]
    elif audit and audit.same_rows:
        words = ["Audit: shows nothing, since these are the rows of the fit."]
    elif audit:
        result = "passed; they do not contradict the promise" if audit.passed else "too few to tell"
        words = [f"Audit on {size}: {result}."]
    if watch and watch.alarm:
        first = watch.alarms[0]
        rows = shortened(where(first.kind, first.name), 70)
        words.append(f"Monitor: alarm since batch {first.raised} ({rows}).")
    elif watch:
        words.append(f"Monitor: no alarm in {counted(watch.rows, 'accepted row')}.")
    fitted = policy.fit.header.targets
    if policy.targets != fitted:
        words.append(f"The target was set for this report; the fit’s was {shortened(fitted)}.")
    return " ".join([*words, summary.progress(policy)]).strip()


def _where(audit: Audit) -> str:
    if not audit.failures:
        return "the limit on misses"
    worst = min(audit.failures, key=lambda check: check.kind == SLICE)
    if worst.kind == SLICE and any(check.segment for check in audit.failures):
        return "in the segments named below"
    return f"{counted(len(audit.failures), 'check')} (the worst: {shortened(worst.where, 70)})"


def automated(found: Findings) -> str:
    """How much of the new rows was decided automatically, and how much of that wrongly."""
    survey = found.survey
    if survey is None or not survey.outcomes.accepted_share:
        return ""
    share = survey.outcomes.accepted_share
    accuracy = survey.outcomes.accepted_accuracy
    noun = "units" if survey.outcomes.per_unit else "rows"
    words = f"{share_text(share, 1)} of the new {noun} were decided automatically"
    if accuracy is None:
        return f"Observed: {words}."
    words += f", and {share_text(1 - accuracy, 1)} of those were wrong"
    if survey.weighted:
        return f"Observed, weighted: {words}."
    accepted = round(share * survey.rows)
    return f"Observed: {words} ({round((1 - accuracy) * accepted):,} of {accepted:,})."


def about_units(found: Findings) -> str:
    """What the verdict means by a unit, if units are decided whole and their column is known."""
    header = found.policy.fit.header
    columns = dict(header.columns).get("unit", ())
    if not (header.whole and columns):
        return ""
    return f"A unit is all the rows with the same {quoted_list(columns, 2)}."


def catches(found: Findings) -> list[str]:
    """What a reader who stops at the verdict must not miss."""
    policy = found.policy
    catches = found.misses.catches(policy.targets.levels[0]) if found.misses else []
    views = [policy.view(StepView), *(stage.view for stage in stages_of(policy.fit))]
    zones = (zone for view in views if view for side in view.sides for zone in side.lowered)
    if any(zone.reason is Reason.WEAK_TOP for zone in zones):
        catches.append(
            "Some of the best-scored rows were right less often than those below them. That "
            "speaks against the conditions, so the fit lowered their floors."
        )
    return catches


def alerts(found: Findings) -> Listing:
    warned = [f"{sentence(text)}." for text in found.audit.warnings] if found.audit else []
    notices = summary.notices(found.policy.fit)
    caveats = len(found.policy.fit.caveats)
    return Listing("Warnings", (*notices[:caveats], *warned, *notices[caveats:]), _LONGEST)


def how_sure(found: Findings) -> str:
    promise = found.policy.fit.header.guarantee
    view = found.policy.view(StepView)
    given = shortened(promise.given, _LONGEST)
    return (
        f"a lower bound on the chance that {shortened(promise.event, 200)}, given {given}. "
        f"It holds {confidence(promise.delta)}, from {promise.sample}. "
        f"{shortened(view.about_score, 200) if view else ''}"
    )


def misses(found: Findings) -> list[str]:
    """How many rows of each true class are accepted wrongly, and what no model would achieve."""
    header = found.policy.fit.header
    promised = shortened(summary.miss_limits(found.policy), _LONGEST)
    limits = [f"Also promised. {promised}"] if promised else []
    if found.misses is not None:
        return [*limits, *found.misses.sentences()]
    if header.whole:
        return [
            "An accepted unit can still have a wrong or a missing field, and nobody sees it.",
            "A unit in which the model finds nothing gets no decision, and is in no figure here. "
            "It must be sent to a person.",
        ]
    if limits or header.meaning:  # the latter has no true class to miss
        return limits
    return [
        "Much of a rare class can be accepted with the wrong label while the promise holds. "
        "Not measured: that needs the true class of each new row."
    ]


def lowered(found: Findings) -> Listing:
    """What the fit took back, because its own rows spoke against it."""
    lead = "The fit’s own rows spoke against some floors:"
    if found.policy.fit.header.max_miss:
        lead = "The fit took back some of what its floors would accept:"
    return Listing(lead, found.policy.fit.lowerings, _LONGEST)


def to_a_person(found: Findings) -> str:
    policy = found.policy
    survey = found.survey
    view = found.policy.view(StepView)
    if not policy.targets or (policy.cutoffs and not any(c.span for c in policy.cutoffs.each)):
        return "Every row goes to a person."
    share = survey.outcomes.accepted_share if survey else None
    more = ""
    if view:
        groups = view.curves.groups
        if share is None:
            share = sum(map(view.accepted_rows, range(len(groups)))) / view.curves.rows.sum()
        keys = [group_key(view, group) for group in idle_groups(view)]
        if keys:
            names = [", ".join(str(part) for part in key if part is not None) for key in keys]
            more = f" So does every row of {quoted_list(names, 2)}, where too little is proven."
    if stages_of(policy.fit):
        share = sum(accepted_shares(policy, survey).values())
    elif policy.fit.header.guarantee.has(Topic.CASCADE):  # a stage in a file of its own
        more += " If the cascade has a next model, rows that miss the cut-off go there first."
    weak = "is in a weak segment, " if view and any(side.aside for side in view.sides) else ""
    if view and view.weak_classes:
        weak += "is predicted as a weak class, "
    noun = "unit" if policy.fit.header.whole else "row"
    size = "" if share is None else f" ({share_text(1 - share, 1)})"
    return (
        f"The rest{size} goes to a person: each {noun} that meets no cut-off above, {weak}or has a "
        f"missing, unknown or extreme value.{more}"
    )


def weak_spots(found: Findings) -> list[Listing]:
    fit = found.policy.fit
    audit = found.audit
    lead = "The fit did not search for kinds of case that are wrong more often. There may be some."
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
        spots.append(Listing(lead, tuple(_weak(*row) for row in short.rows())))
    elif len(audit.main_segments):
        spots.append(Listing("The later audit searched the columns it was given, and found none."))
    if audit.hidden:
        spots.append(Listing(audit.hidden))

    # A weak segment is listed above, and classes say more apart than together.
    known = {weak.segment for weak in fit.segments or ()}
    apart = {gap.segment for gap in audit.differences if gap.prediction}
    differences = tuple(
        f"{quoted(gap.prediction, 28) if gap.prediction else 'Any decision'} for "
        f"{share_text(gap.share, 1)} of rows where {gap.segment}, but {share_text(gap.others, 1)} "
        "of the rest"
        for gap in audit.differences
        if gap.segment not in known and (gap.prediction or gap.segment not in apart)
    )
    if differences:
        spots.append(Listing("Some automatic decisions are much rarer for some rows:", differences))
    return spots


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
