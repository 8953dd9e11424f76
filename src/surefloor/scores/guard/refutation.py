"""Refusing a fit whose rows refute its assumption, with the likely cause."""

from dataclasses import replace
from functools import partial

from surefloor.certificate.options import Option
from surefloor.errors import AssumptionRefuted, InputError
from surefloor.scores.draft import Draft
from surefloor.scores.evidence.bins import Tally, tally
from surefloor.scores.groups.claim import certified
from surefloor.scores.guard import diagnosis
from surefloor.scores.intake.extractor import ScoredRows


def refuted(draft: Draft, counts: Tally, group: int, evidence: str) -> AssumptionRefuted:
    claim = draft.claim
    peak = diagnosis.UNIMODAL
    if Option.CONTEXT in draft.options:
        peak += " and no context= (--context)"
    remedy = _pooled_classes(draft) or claim.remedy(
        counts.bins[group], draft.axis, draft.settings, peak
    )
    trend = claim.trend(draft.axis, draft.settings.unimodal)
    return AssumptionRefuted(
        f"the rows refute the assumption that the chance of {claim.hit} {trend}"
        f"{counts.groups.where(group)}: {evidence}. {remedy}"
    )


def _pooled_classes(draft: Draft) -> str | None:
    """The remedy, if it is the pooling of predicted classes that refutes the assumption."""
    sample = draft.sample
    settings = draft.settings
    if sample.counts.groups.classes or not sample.batches.first(ScoredRows.is_predicted):
        return None
    try:
        counts = tally(sample.batches.map(partial(replace, per_class=True)), settings.seed)
        curves, keeping = certified(counts, draft.claim, settings)
    except InputError:  # too many groups, or targets that name the groups
        return None
    # Classes of a few rows refute nothing, so they must also prove something.
    rising = any(diagnosis.falls(bins.negated(), 0.001 / len(counts.bins)) for bins in counts.bins)
    if not rising or diagnosis.contradiction(curves, counts, settings.delta, keeping):
        return None
    if not diagnosis.classes_differ(counts):
        return None
    return (
        "Each predicted class has its own range of scores, and within each the assumption is not "
        "refuted; give each class floors of its own with per_class=True (--per-class)"
    )
