"""Certifying each stage of a cascade on the rows that reach it. Proof: docs/proofs/models.md."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from surefloor.certificate import Clause, Guarantee, Header, Query, Topic
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.batches import in_memory, take
from surefloor.data.hashing import Hashes
from surefloor.data.labels import FEWEST_TO_NAME
from surefloor.data.units import one_per_unit
from surefloor.errors import AssumptionRefuted, InputError, counted
from surefloor.scores.draft import Draft
from surefloor.scores.evidence.bins import MAX_BINS
from surefloor.scores.fitted import ScoreFit
from surefloor.scores.fitting import SAMPLE, finished
from surefloor.scores.intake.arguments import Intake
from surefloor.scores.intake.extractor import ScoredRows
from surefloor.scores.models.fitted import SHARED_ROLES, CascadeFit, Stage
from surefloor.scores.models.models import ModelRows, Outcome, naming
from surefloor.scores.models.routing import GRID, routed

_PASSED_ON = (
    Clause(Topic.PASSED_ON, "the earlier models passed the row on"),
    Clause(Topic.SCOPE, "among the rows that were passed on"),
)


class Chain(NamedTuple):
    outcomes: list[Outcome]  # for every model
    stages: list[Stage]  # for those that have a fit
    notes: list[str]
    has_gaps: bool  # whether a model gave no score for some rows that reached it


def in_turn(models: Sequence[ModelRows]) -> Chain:
    """Each stage holds for the rows that the stages before it passed on."""
    target = _target(models)
    drawn = _drawn(models)
    by = models[0].rows.by
    by_values = 1 if by is None else len(by.counts())

    reach = np.ones(len(drawn), dtype=bool)
    outcomes: list[Outcome] = []
    stages: list[Stage] = []
    notes = []
    has_gaps = False
    for place, model in enumerate(models):
        scored = reach & model.ran
        gaps = reach & ~model.ran
        # The bound was set for the model before this one, so here a gap need not be a failure.
        after_a_refutation = bool(outcomes and outcomes[-1].refuted)
        if gaps.any() and after_a_refutation:
            notes.append(f"{model.name!r} is left out: it did not run on all the rows that it gets")
            outcomes += [Outcome(rest.name) for rest in models[place:]]
            break
        rows = take(model.rows, scored & drawn)
        if not _can_be_fitted(rows) and stages:
            notes.append(f"{model.name!r} is left out: too few labelled rows reach it")
            outcomes += [Outcome(rest.name) for rest in models[place:]]
            break

        # Labels decide which stages are refuted and which groups get here, so neither frees delta.
        paths = (GRID + 1) ** place
        groups = by_values * _classes(model.rows)
        try:
            fit = _certified(model, rows, scored, 1 / (len(models) * groups * paths), bool(stages))
        except AssumptionRefuted as error:
            outcomes.append(Outcome(model.name, refuted=str(error)))
            continue

        stage = Stage(model.name, fit, None, reached=float(reach.mean()))
        if model is not models[-1]:
            following = models[place + 1]
            routing = routed(fit.curves, rows, following.ran[scored & drawn], target)
            stage = replace(stage, fit=replace(fit, curves=routing.curves), bounds=routing.bounds)
            wanted = reach & _passed_on(replace(stage, bounds=routing.wanted), model)
            notes += _uncovered(model, following, wanted, reach & _passed_on(stage, model))
        if gaps.any():
            has_gaps = True
            notes.append(
                f"{model.name!r} has no score for {counted(int(gaps.sum()), 'row')} that reached "
                "it. Its floors assume that it failed on them, as it will on new rows like them"
            )
        accepted = float((reach & model.accepted_by(stage.fit)).mean())
        outcomes.append(Outcome(model.name, stage.fit, stage.reached, accepted))
        stages.append(stage)
        reach &= _passed_on(stage, model)
    if stages:
        stages[-1] = replace(stages[-1], bounds=None)
    return Chain(outcomes, stages, notes, has_gaps)


def _classes(rows: ScoredRows) -> int:
    """How many predicted classes get floors of their own."""
    return len(rows.predictions.counts()) if rows.per_class and rows.predictions else 1


def _can_be_fitted(rows: ScoredRows) -> bool:
    if rows.by is None:
        return len(rows.score) > 0
    return max(rows.by.counts().values(), default=0) >= FEWEST_TO_NAME


def _certified(
    model: ModelRows, rows: ScoredRows, scored: Bools, share: float, later: bool
) -> ScoreFit:
    """An ordinary fit of the drawn `rows`, in which each group has this share of delta."""
    settings = model.settings.knowing(*(_PASSED_ON if later else ()))
    with naming(model.name):
        draft = SAMPLE.learn(Draft.of(Intake(model.claim, in_memory(rows)), settings))
        # A fit divides its delta among the groups that it keeps.
        delta = settings.delta * share * len(draft.sample.counts.groups)
        draft = replace(draft, settings=replace(draft.settings, delta=delta))
        if draft.units is not None:  # the guard pools every row of the units that gets here
            draft = replace(draft, units=take(model.rows, scored))
        return model.signed(finished(draft).fit())


def _passed_on(stage: Stage, model: ModelRows) -> Bools:
    return stage.passes_on(stage.fit.assess(model.query))


def _uncovered(model: ModelRows, following: ModelRows, wanted: Bools, passed: Bools) -> list[str]:
    """Say which rows cannot be passed on, since the next model never ran on rows like them."""
    left = wanted & ~passed
    if not left.any():
        return []
    if (left & following.ran).sum() > max((passed & following.ran).sum(), len(left) / GRID):
        missing = int((wanted & ~following.ran).sum())
        raise InputError(
            f"model {following.name!r} has no score for {missing:,} of the {wanted.sum():,} rows "
            f"that {model.name!r} would pass on. Neither rare failures nor a threshold "
            f"on the score of {model.name!r} explain that, so the scored rows may be unlike the "
            "others. Run the model on those rows. If it failed on them, give each its lowest "
            "score and count it as wrong. If a column chose them, give that as by= (--by)"
        )
    return [
        f"{left.mean():.1%} of the rows go to review and not to {following.name!r}, since it did "
        f"not run on all the rows that {model.name!r} scored as high. Run it on them, and fit again"
    ]


def as_one_fit(models: Sequence[ModelRows], chain: Chain) -> CascadeFit:
    """The stages with one promise, and the fingerprint of the labelled rows."""
    first = chain.stages[0].fit
    settings = models[0].settings.for_units(first.header.per_unit)
    given = ["which model that is", "its score"]
    assumption = (
        "each model's chance of being right does not fall as its score rises, among the rows that "
        "reach it"
    )
    if first.curves.groups.by:
        given.append(first.curves.groups.conditions()[0])
        assumption += ", within each group"
    with_classes = [stage.name for stage in chain.stages if stage.fit.by_prediction]
    if with_classes:
        which = f" (for {', '.join(map(repr, with_classes))})"
        which = which if len(with_classes) < len(chain.stages) else ""
        given.append(f"its predicted class{which}")
        assumption += f", within each predicted class{which}"
    guarantee = Guarantee.of(
        event="the last model that was asked is right",
        inputs=given,
        assumption=assumption,
        delta=settings.delta,
        rows=first.header.guarantee.rows,
    )
    order = ", then ".join(repr(model.name) for model in models)
    once = (
        f"the labelled rows were used for only one cascade ({order}), which the confidence level "
        "covers as a whole"
    )
    guarantee = guarantee.adding(Clause(Topic.CASCADE, once))
    if chain.has_gaps:
        failed = "a model that gave no score for a labelled row would give none for a new one"
        guarantee = guarantee.adding(Clause(Topic.DATA, f"{failed} like it"))

    notes = [
        f"model {stage.name!r}: {note}"
        for stage in chain.stages
        for note in stage.fit.header.notes
        if note not in settings.notes
    ]
    columns = tuple(pair for pair in models[0].columns if pair[0] in SHARED_ROLES)
    header = Header(guarantee, settings.targets, 0, (*chain.notes, *notes), columns)
    header = settings.stated_in(header, by_group=bool(first.curves.groups.by))
    left_out = tuple(outcome.name for outcome in chain.outcomes if outcome.fit is None)
    fit = CascadeFit(header, tuple(chain.stages), left_out)

    scores = {model.name: model.rows.score for model in models}
    predictions = {model.name: model.rows.predictions for model in models}
    rows = fit.assess(Query(scores, predictions, models[0].rows.by))
    right = fit.verdicts(rows, {model.name: model.rows.hit for model in models})
    return fit.with_header(digest=fit.fingerprint(rows, None, right))


def _target(models: Sequence[ModelRows]) -> float:
    """Refuses what the proof does not cover."""
    target = models[0].settings.targets.common
    if target is None:
        raise InputError("a cascade takes one target for all rows; give a number, such as 0.95")
    for model in models:
        if model.rows.scores is not None:
            raise InputError(
                f"model {model.name!r}: a stage of a cascade cannot combine several scores; pick "
                "one column"
            )
    return target


@dataclass(frozen=True)
class _Joint:
    scores: Floats
    hits: Bools
    units: Hashes
    where: Ints  # `one_per_unit` does not sort by it, so the order of the rows changes nothing


def _drawn(models: Sequence[ModelRows]) -> Bools:
    """The rows that count. A unit's row is drawn before any stage, and is the same for all."""
    first = models[0].rows
    places = np.arange(len(first.score))
    if first.units is None:
        return places >= 0
    scores = np.column_stack([model.rows.score for model in models])
    hits = np.column_stack([model.rows.hit for model in models])
    joint = _Joint(scores, hits, first.units, places)
    within = [] if first.by is None else [first.by]
    kept = one_per_unit(joint, models[0].settings.seed, within).where
    if first.by is not None and len(kept) > MAX_BINS:
        raise InputError(
            f"a cascade with both by= (--by) and unit= (--unit) takes up to {MAX_BINS:,} pairs of "
            f"a unit and a group, not {len(kept):,}; give it a random sample of the units"
        )
    return np.isin(places, kept)
