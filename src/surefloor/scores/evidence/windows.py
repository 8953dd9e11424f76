"""From each group's counts to its steps. Proofs: docs/proofs/band.md and target-test.md."""

from dataclasses import replace
from functools import partial

from surefloor.certificate import Settings
from surefloor.certificate.sampling import KeepRates
from surefloor.errors import AssumptionRefuted, InputError
from surefloor.scores.draft import Draft
from surefloor.scores.evidence.advice import shortfall
from surefloor.scores.evidence.bins import Sample, Tally, tally
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.groups.claim import Claim
from surefloor.scores.guard import diagnosis
from surefloor.scores.intake.rows import ScoredRows


def by_windows(draft: Draft, proven: Curves | None = None) -> Draft:
    """Each group's floors from windows of its own rows. Raises `AssumptionRefuted`.

    Given curves that are `proven` in another way, these rows only judge the assumption.
    """
    sample, claim, axis, settings = draft.sample, draft.claim, draft.axis, draft.settings
    counts, unimodal = sample.counts, settings.unimodal
    groups, delta = counts.groups, settings.delta / claim.directions
    curves, keeping = certified(counts, claim, settings)
    peak = diagnosis.UNIMODAL + (" and no context= (--context)" if proven else "")
    if refuted := diagnosis.contradiction(curves, counts, delta, keeping, axis.sign):
        group, evidence = refuted
        remedy = _cause(sample, claim, settings) or claim.remedy(counts.bins[group], axis, settings)
        raise AssumptionRefuted(
            f"the rows refute the assumption that the chance of {claim.hit} "
            f"{claim.trend(axis, unimodal)}{groups.where(group)}: {evidence}. "
            + remedy.replace(diagnosis.UNIMODAL, peak)
        )

    curves, notes = proven or curves, tuple[str, ...]()
    for side in claim.view(curves, settings.targets).sides:
        bins, kept = counts.bins, keeping
        if side.direction < 0:
            bins, kept = [one.mirrored() for one in bins], [one.mirrored() for one in kept]
        subject = "prediction" if side.label is None else f"prediction of {side.label!r}"
        notes += shortfall(side.steps, bins, delta, side.targets, subject, kept)
    if not (unimodal or claim.all_labels):
        notes += diagnosis.top_notes(curves, counts, keeping, peak)
    notes += diagnosis.tie_notes(counts, settings.unit_keyword)
    assumption = claim.assumption(groups, axis, unimodal)
    return replace(draft, proven=curves, assumption=assumption).with_notes(*notes)


def certified(counts: Tally, claim: Claim, settings: Settings) -> tuple[Curves, list[KeepRates]]:
    """The curves that these counts prove, and the rates that they allow for."""
    keeping, delta = (
        claim.keeping(counts.groups, settings.sampled),
        settings.delta / claim.directions,
    )
    hit, miss = claim.targets(counts.groups, settings.targets)
    return Curves.certify(counts, delta, hit, miss, keeping, settings.unimodal), keeping


def _cause(sample: Sample, claim: Claim, settings: Settings) -> str | None:
    """A remedy for a refutation that comes from the rows, and not from the score."""
    if copies := diagnosis.tie_notes(sample.counts, settings.unit_keyword):
        return f"The likely cause is duplicate rows: {copies[0]}"
    if sample.counts.groups.classes or not sample.batches.first(_is_predicted):
        return None
    try:
        counts = tally(sample.batches.map(partial(replace, per_class=True)), settings.seed)
        curves, keeping = certified(counts, claim, settings)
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


def _is_predicted(rows: ScoredRows) -> bool:
    return rows.predictions is not None
