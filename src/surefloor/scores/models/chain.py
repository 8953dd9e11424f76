"""Certifying each stage of a cascade on the rows that reach it. Proof: docs/proofs/models.md."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from surefloor.certificate import Clause, Topic
from surefloor.certificate.promise import percent
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.hashing import Hashes, digest
from surefloor.data.rows import take
from surefloor.data.units import one_per_unit
from surefloor.errors import AssumptionRefuted, InputError, in_words
from surefloor.scores.evidence.bins import MAX_BINS
from surefloor.scores.fitted import CurveFit
from surefloor.scores.groups.groups import Groups
from surefloor.scores.intake.rows import ScoredRows
from surefloor.scores.models.models import ModelRows, Outcome

# How many thresholds a stage can have that pass some rows on; a refutation is one more outcome.
# A finer grid loses fewer rows to rounding, and leaves less of delta to every later stage.
GRID = 20


def in_turn(models: Sequence[ModelRows]) -> list[Outcome]:
    """Each stage holds for the rows that the stages before it passed on."""
    first = models[0]
    target = _target(models)
    drawn, groups = _drawn(models), _count_groups(first.rows)
    order = ", then ".join(repr(model.name) for model in models)
    once = Clause(
        Topic.CASCADE,
        f"the labelled rows were used for only one cascade ({order}), which the confidence level "
        "covers as a whole",
    )
    reach, outcomes = np.ones(len(drawn), dtype=bool), list[Outcome]()
    for place, model in enumerate(models):
        if not (reach & drawn).any():
            outcomes.append(Outcome(model.name, None, 0.0))
            continue
        rows, every = take(model.rows, reach & drawn), take(model.rows, reach)
        clauses = [once]
        if earlier := [repr(one.name) for one in outcomes if one.fit]:
            passed = (
                f"{in_words(earlier)} passed the row on with the reason 'low floor', at the target "
                f"{percent(target)} (it holds only for rows that the earlier stages passed on)"
            )
            clauses.append(Clause(Topic.PASSED_ON, passed))
            clauses.append(Clause(Topic.SCOPE, "among the rows that were passed on"))
        # Labels decide which stages are refuted and which groups get here, so neither frees delta.
        share = _count_groups(rows) / groups / len(models) / (GRID + 1) ** place
        try:
            fit = model.certified(rows, share, *clauses)
        except AssumptionRefuted as error:
            outcomes.append(Outcome(model.name, None, 0.0, refuted=str(error)))
            continue
        if model is not models[-1]:
            fit = rounded(fit, rows, target)
        fit = fit.with_header(digest=digest(every.score, every.hit))
        accepted, passed_on = model.decided(fit)
        shares = float(reach.mean()), float((reach & accepted).mean())
        outcomes.append(Outcome(model.name, fit, *shares))
        reach &= passed_on
    return outcomes


def rounded(fit: CurveFit, rows: ScoredRows, target: float) -> CurveFit:
    """Raise each group's threshold to the next point of a grid that the scores alone fix."""
    steps = fit.curves.up
    edge, reached = steps.edge.copy(), steps.reached.copy()
    group = fit.curves.groups.find(len(rows.score), rows.by, None)
    for code in np.unique(steps.group[steps.floor >= target]):
        scores = np.sort(rows.score[group == code])
        grid = np.append(scores[len(scores) * np.arange(GRID) // GRID], np.inf)
        accepting = (steps.group == code) & (steps.floor >= target)
        threshold = grid[np.searchsorted(grid, edge[accepting].min())]
        moved = accepting & (edge < threshold)
        edge[moved], reached[moved] = threshold, (scores >= threshold).sum()
    # Of the steps that now share an edge, the last has the highest floor.
    last = np.append((edge[1:] != edge[:-1]) | (np.diff(steps.group) != 0), True)[: len(edge)]
    steps = take(replace(steps, edge=edge, reached=reached), last & np.isfinite(edge))
    return replace(fit, curves=replace(fit.curves, up=steps))


def _target(models: Sequence[ModelRows]) -> float:
    """Refuses what the proof does not cover."""
    if (target := models[0].settings.targets.common) is None:
        raise InputError("a cascade takes one target for all rows; give a number, such as 0.95")
    for model in models:
        if model.rows.scores is not None:
            raise InputError(
                f"model {model.name!r}: a stage of a cascade cannot combine several scores; pick "
                "one column"
            )
    return target


def _count_groups(rows: ScoredRows) -> int:
    return len(Groups.of([key for key, _ in rows.groups()]))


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
    kept = one_per_unit(joint, models[0].settings.seed, first.group_columns).where
    if first.by is not None and len(kept) > MAX_BINS:
        raise InputError(
            f"a cascade with both by= (--by) and unit= (--unit) takes up to {MAX_BINS:,} pairs of "
            f"a unit and a group, not {len(kept):,}; give it a random sample of the units"
        )
    return np.isin(places, kept)
