"""A fit on a score: a loop over the stages, each in the variant that the options pick."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from surefloor.certificate import Settings
from surefloor.certificate.options import Option
from surefloor.data.batches import Batches
from surefloor.data.rows import LabelledRows
from surefloor.errors import warn
from surefloor.scores.draft import Draft
from surefloor.scores.evidence.additive import by_additive_model
from surefloor.scores.fitted import ScoreFit
from surefloor.scores.groups.claim import certified
from surefloor.scores.guard.stage import guarded
from surefloor.scores.intake.arguments import Intake
from surefloor.scores.misses import with_delta_shared, with_labels_known, within_limits
from surefloor.scores.ranking.choice import best_certified
from surefloor.scores.sample import every_row, one_row_a_unit
from surefloor.scores.segments.evidence import outside_segments
from surefloor.scores.whole import whole_units

Learn = Callable[[Draft], Draft]


class Stage(NamedTuple):
    """One step of a fit. It learns from the draft's rows, and may add a part that new rows meet."""

    plain: Learn | None
    variants: dict[Option, Learn]  # the first whose option was chosen takes the plain one's place

    def learn(self, draft: Draft) -> Draft:
        chosen = (learn for option, learn in self.variants.items() if option in draft.options)
        learn = next(chosen, self.plain)
        return draft if learn is None else learn(draft)


def by_windows(draft: Draft) -> Draft:
    """The plain evidence: each group's floors come from windows of its own rows."""
    curves, _ = certified(draft.sample.counts, draft.claim, draft.settings)
    assumption = draft.claim.assumption(curves.groups, draft.axis, draft.settings.unimodal)
    return replace(draft, proven=curves, assumption=assumption)


def _ranked(draft: Draft) -> Draft:
    from surefloor.scores.ranking.learning import ranked  # most fits need none of it

    return ranked(draft)


CLASSES = Stage(None, {Option.MAX_MISS: with_labels_known})
SAMPLE = Stage(every_row, {Option.WHOLE: whole_units, Option.UNIT: one_row_a_unit})
RANKING = Stage(None, {Option.SEVERAL_SCORES: _ranked, Option.FEATURES: _ranked})
BUDGET = Stage(None, {Option.MAX_MISS: with_delta_shared})
EVIDENCE = Stage(by_windows, {Option.CONTEXT: outside_segments, Option.COMBINE: by_additive_model})
GUARD = Stage(guarded, {})
MISSES = Stage(None, {Option.MAX_MISS: within_limits})


def through(stages: Iterable[Stage], draft: Draft) -> Draft:
    for stage in stages:
        draft = stage.learn(draft)
    return draft


def finished(ranked: Draft) -> Draft:
    """A learned ranking has the score alone as its rival. Each goes through the later stages."""
    certify = partial(through, (BUDGET, EVIDENCE, GUARD, MISSES))
    if ranked.rival is None and ranked.share_of_delta == 1:  # nothing was ranked
        # The stages divide delta between them, but the promise states the whole of it.
        return replace(certify(ranked), settings=ranked.settings)
    return best_certified(ranked, certify)


def drafted(
    intake: Intake, settings: Settings, training: Batches[LabelledRows] | None = None
) -> Draft:
    """The draft after every stage."""
    return finished(through((CLASSES, SAMPLE, RANKING), Draft.of(intake, settings, training)))


def fit_curves(
    intake: Intake,
    settings: Settings,
    training: Batches[LabelledRows] | None = None,
    *,
    quiet: bool = False,
) -> ScoreFit:
    """Floors on a score. Proofs: docs/proofs/band.md, and that of each stage.

    `training` are the model's own rows, for distance signals. It warns of its notes unless `quiet`.
    """
    fit = drafted(intake, settings, training).fit()
    if fit.header.notes and not quiet:
        warn(*fit.header.notes)
    return fit
