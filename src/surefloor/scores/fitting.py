"""From checked rows to a fit. Each option picks one stage, so the options combine."""

from dataclasses import dataclass, replace

import numpy as np

from surefloor.certificate import Header, Settings
from surefloor.data.batches import Batches
from surefloor.data.rows import LabelledRows, take
from surefloor.data.units import has_units, one_per_unit
from surefloor.errors import InputError, warn
from surefloor.scores.evidence.additive import by_additive_model
from surefloor.scores.evidence.windows import Proven, by_windows
from surefloor.scores.fitted import axis_of
from surefloor.scores.guard.hindsight import class_notes, unit_notes
from surefloor.scores.intake.arguments import Intake
from surefloor.scores.intake.rows import ScoredRows
from surefloor.scores.parts import Part
from surefloor.scores.sample import Sample, on_one_scale
from surefloor.scores.saving import ScoreFit
from surefloor.scores.segments.context import require_searchable, row_hashes
from surefloor.scores.segments.evidence import outside_segments


@dataclass(frozen=True)
class Prepared:
    """The rows that the evidence may count, and all that was fixed without their labels."""

    sample: Sample
    settings: Settings
    parts: tuple[Part, ...]
    notes: tuple[str, ...]
    digest: int  # of all the rows that were given
    units: ScoredRows | None  # every row, where only one of each unit counts
    rows: int  # how many count, those that chose the ranking among them


def prepare(
    intake: Intake, settings: Settings, training: Batches[LabelledRows] | None = None
) -> Prepared:
    """Sample and rank the rows. `training` are the model's own, for distance signals."""
    reader, per_unit = intake.claim.reader, intake.rows.first(has_units)
    settings, ranked = settings.for_units(per_unit), training is not None or reader.width > 1
    _require_compatible(intake, settings)
    sample = Sample(intake.rows, settings.seed)
    searched = intake.rows.first(_has_context)
    if per_unit or ranked or settings.additive or searched:
        sample = sample.of(sample.rows)
    if searched:
        _require_searchable(sample.rows, settings)
    digest = sample.counts.digest if intake.digest is None else intake.digest
    sample, notes = on_one_scale(sample, intake.rows, reader.sign)

    if searched and (per_unit or ranked):  # or the file's order would choose among equal rows
        keys = row_hashes(sample.rows.context, np.zeros(len(sample.rows.hit), np.uint64))
        sample = sample.of(take(sample.rows, np.argsort(keys)))
    units = sample.rows if per_unit else None
    if units is not None:
        # Groups are joined by a union bound, but an additive model needs all its rows independent.
        within = () if settings.additive else units.group_columns
        sample = sample.of(one_per_unit(units, settings.seed, within))
    parts, count = tuple[Part, ...](), sample.counts.rows
    if ranked:
        from surefloor.scores.ranking.learning import learn_signals

        signals, held, remarks = learn_signals(sample.rows, reader, settings.seed, training)
        sample, parts, notes = sample.of(held), (signals,), notes + remarks
    return Prepared(sample, settings, parts, notes, digest, units, count)


def fit_curves(
    intake: Intake, settings: Settings, training: Batches[LabelledRows] | None = None,
    *, quiet: bool = False,
) -> ScoreFit:  # fmt: skip
    """Floors on a score. Proofs: docs/proofs/band.md, and that of each part.

    It warns of its notes, unless `quiet`.
    """
    claim, ready = intake.claim, prepare(intake, settings, training)
    sample, settings, axis = ready.sample, ready.settings, axis_of(claim, ready.parts)
    certify = by_additive_model if settings.additive else by_windows
    if sample.batches.first(_has_context):
        certify = outside_segments
    evidence: Proven = certify(sample, claim, axis, settings)
    curves, parts = evidence.curves, ready.parts + evidence.parts

    guarantee = claim.guarantee(
        curves.groups, axis, evidence.assumption, settings.delta, sample.counts.rows
    )
    for part in parts:
        guarantee = part.promise(guarantee)
    notes = ready.notes + evidence.notes + claim.notes(curves.groups, settings)
    header = Header(guarantee, settings.targets, ready.digest)
    by_group = not settings.additive and bool(curves.groups.conditions())
    fit = ScoreFit(header.under(settings, by_group), claim, curves, parts=parts)
    notes += class_notes(fit, sample.batches) + unit_notes(fit, ready.units)
    fit = replace(fit, header=replace(fit.header, notes=fit.header.notes + notes))
    if not quiet:
        warn(*fit.header.notes)
    return fit


def _has_context(rows: ScoredRows) -> bool:
    return bool(rows.context)


def _require_searchable(rows: ScoredRows, settings: Settings) -> None:
    require_searchable([column.name for column in rows.context], len(rows.hit))
    for refused, reason in (
        (not settings.targets, "looks for segments that fall short of the target; give a target"),
        (
            settings.unimodal,
            "needs accuracy to rise with the score; leave out shape= (--shape), or give the "
            "suspect column as by= (--by)",
        ),
        (
            settings.additive,
            "needs each group to be fitted separately; leave out combine= (--combine), or give the "
            "suspect column as by= (--by)",
        ),
    ):
        if refused:
            raise InputError(f"context= (--context) {reason}")


def _require_compatible(intake: Intake, settings: Settings) -> None:
    if settings.additive and (settings.unimodal or settings.sampled):
        raise InputError(
            'combine="additive" (--combine additive) does not work with shape= (--shape) or '
            "sampled= (--sampled); leave one out"
        )
    if not intake.claim.all_labels:
        return
    for given, refusal in (
        (settings.unimodal, "shape= (--shape), which is for a model's confidence"),
        (settings.meaning, "meaning= (--meaning): its floors are about true labels"),
    ):
        if given:
            raise InputError(f"a risk score (Monotone) takes no {refusal}; leave it out")
