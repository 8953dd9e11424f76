"""How many labels a target takes, and what more of them would probably buy."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np

from surefloor.certificate import Settings, TargetLike
from surefloor.certificate.options import Option, entry_point, require_combinable
from surefloor.certificate.promise import percent
from surefloor.certificate.sampling import Rates, tilt
from surefloor.certificate.settings import Combine, Seed, Shape
from surefloor.data.arrays import Floats, Numbers, as_count
from surefloor.data.batches import in_memory, take
from surefloor.data.display import Block, Displayed, TextTable, as_text
from surefloor.data.labels import Column, Label
from surefloor.data.rows import LabelledRows
from surefloor.errors import InputError, counted, warn
from surefloor.scores.campaign import estimate_chosen
from surefloor.scores.draft import Draft
from surefloor.scores.evidence.advice import fewest_rows, rows_needed
from surefloor.scores.evidence.bins import Bins, Tally
from surefloor.scores.fitting import RANKING, SAMPLE, finished
from surefloor.scores.groups.claim import Claim, certified
from surefloor.scores.intake.arguments import Given, Intake, read_outputs, read_risk, read_scores
from surefloor.scores.intake.extractor import ScoredRows
from surefloor.scores.view import StepView

FACTORS = (2, 5, 10)


@dataclass(frozen=True)
class Plan(Displayed):
    """What `plan` found. `str` gives it in words.

    Attributes
    ----------
    target
        The target planned for; the highest, where each class has its own.
    fewest_rows
        With fewer labelled rows in a group, all of them right, no valid method reaches it.
    rows_a_group, rows_needed
        How many surefloor needs, all of them right: in each group, and in all.
    rows, accepted_share
        The labelled rows given, if any, and the share of them that a fit on them accepts.
    estimates
        The share likely to be accepted with 2, 5 and 10 times the labels. Estimates, not promises.
    budget, chosen_share
        The share likely to be accepted with so many labels that `pick` chooses. An estimate too.
    """

    target: float
    delta: float
    groups: int
    fewest_rows: int
    rows_a_group: int
    rows_needed: int
    rows: int = 0
    accepted_share: float | None = None
    estimates: dict[int, float] = field(default_factory=dict)
    budget: int | None = None
    chosen_share: float | None = None

    def __str__(self) -> str:
        return as_text(self._blocks())

    def _blocks(self) -> list[Block]:
        each = a_group = ""
        if self.groups > 1:
            each = f" in each of {self.groups:,} groups, {self.rows_needed:,} in all"
            a_group = " a group"
        needs = (
            f"To prove a target of {percent(self.target)} with {percent(1 - self.delta)} "
            "confidence, surefloor needs "
            f"{counted(self.rows_a_group, 'labelled row')}{each}, if every one is right. "
            "No method can use fewer than "
            f"{counted(self.fewest_rows, 'row')}{a_group}. With errors, "
            "more are needed. These rows prove it only for new rows that score at least as high."
        )
        if self.accepted_share is None:
            return [needs]
        rows = [["these rows", f"{self.rows:,}", f"{self.accepted_share:.1%}"]]
        for times, share in self.estimates.items():
            rows.append([f"{times} times as many", f"{times * self.rows:,}", f"about {share:.1%}"])
        if self.chosen_share is not None:
            chosen = "chosen from a large pool, with `start` and `pick`"
            rows.append([chosen, f"{self.budget:,}", f"about {self.chosen_share:.1%}"])
        table = TextTable(["With", "Labels", "Share accepted"], rows)
        return [needs, "Estimates, not guarantees, for more rows like these:", table]


@entry_point(Option.PLAN)
def plan(
    score: Numbers | None = None,
    correct: Column | None = None,
    *,
    target: TargetLike = 0.95,
    delta: float = 0.05,
    groups: int = 1,
    by: Column | None = None,
    predictions: Column | None = None,
    per_class: bool | None = None,
    reverse: bool = False,
    positive: Label | None = None,
    classes: Column | None = None,
    kind: Literal["proba", "logits"] | None = None,
    unit: Column | None = None,
    whole: bool = False,
    sampled: Rates = None,
    shape: Shape = "monotone",
    combine: Combine = "cells",
    budget: int | None = None,
    random_state: Seed = 0,
) -> Plan:
    """How many labels a target needs. Given rows, also estimate the gain from more labels.

    Parameters
    ----------
    score, correct, by, predictions, per_class, reverse, unit, whole, sampled, shape, combine
        Labelled rows, as `certify_scores` takes them. They may be left out.
    groups
        How many groups will share delta, when no rows are given.
    positive
        Plan for `Monotone(positive)` instead: `score` is then the risk, and `correct` the labels.
    classes, kind
        Plan for `certify_outputs` instead: `score` is then the matrix, and `correct` the labels.
    budget
        Also estimate what `start` would accept with this many chosen labels.

    Returns
    -------
    Plan
        Prints as text. Has `fewest_rows`, `rows_needed`, `accepted_share` and `estimates`.

    Raises
    ------
    InputError
        For a bad argument, or a missing value.
    AssumptionRefuted
        If a fit on these rows would be refused.

    Examples
    --------
    >>> plan(target=0.99).fewest_rows
    299
    """
    settings = Settings.checked(
        delta, target, random_state, sampled=sampled, shape=shape, combine=combine, whole=whole
    )
    if score is None and correct is None and budget is None:
        if by is not None or predictions is not None or unit is not None or per_class or reverse:
            raise InputError(
                "by=, predictions=, per_class=, reverse= and unit= describe rows; give score and "
                "correct too, or say how many groups there will be with groups="
            )
        return plan_without_rows(settings, as_count(groups, "groups"), 1 if positive is None else 2)
    if score is None or correct is None:
        raise InputError("give both score and correct, or neither and no budget=")
    if groups != 1:
        raise InputError("groups= is for planning without rows; give each row's group as by=")
    given = in_memory(Given(score, correct, predictions, by, unit=unit))
    if classes is not None or kind is not None:
        if reverse or positive is not None:
            raise InputError("a matrix of outputs takes no reverse= or positive=; leave it out")
        intake = read_outputs(given, settings, per_class, classes, kind or "proba")
        return plan_for(intake, settings, budget)
    if positive is None:
        return plan_for(read_scores(given, settings, per_class, reverse), settings, budget)
    if predictions is not None or per_class or reverse:
        raise InputError(
            "a risk score takes no predictions=, per_class= or reverse=: it has floors for both "
            "labels, and positive= gives its direction"
        )
    rows = in_memory(LabelledRows.checked(score, correct, by, unit))
    return plan_for(read_risk(rows, settings, positive), settings, budget)


def plan_without_rows(
    settings: Settings, groups: int, sides: int = 1, tested: float | None = None
) -> Plan:
    """`tested` is the highest target as it must show among the rows that were kept."""
    require_combinable(settings.options | {Option.PLAN})
    target = max(settings.targets.levels, default=0)
    if not target:
        raise InputError("a plan needs a target; pass target= (--target)")
    tested = min(
        tested or float(tilt(target, settings.sampled.keeping(None).max_odds_factor)), 1 - 1e-12
    )
    each = rows_needed(tested, settings.delta / (2 if settings.unimodal else sides) / groups)
    return Plan(
        target, settings.delta, groups, fewest_rows(tested, settings.delta), each, each * groups
    )


def plan_for(intake: Intake, settings: Settings, budget: int | None = None) -> Plan:
    """Prepare the rows as a fit would, and imagine more like them."""
    if budget is not None and (intake.claim.directions > 1 or intake.claim.reader.width > 1):
        raise InputError(
            "budget= (--budget) estimates chosen labels for one confidence score, not for several "
            "or for a risk score; leave it out"
        )
    if budget is not None and (settings.sampled or settings.unimodal):
        raise InputError("budget= does not work with sampled= or shape=; leave one out")
    require_combinable(settings.options | {Option.PLAN})
    sampled = SAMPLE.learn(Draft.of(intake, settings))
    ranked = RANKING.learn(sampled)
    warn(*ranked.notes)
    ready = finished(ranked)
    counts = ready.sample.counts
    unguarded = _plan_with(counts, intake.claim, ready.settings, ready.share_of_delta)
    assert unguarded.accepted_share is not None
    now = _accepted_share(ready)
    # More labels would not bring back what the guard takes, and they add to those in hand.
    lost = max(unguarded.accepted_share - now, 0)
    result = replace(
        unguarded,
        rows=sampled.sample.counts.rows,
        accepted_share=now,
        estimates={times: max(share - lost, now) for times, share in unguarded.estimates.items()},
    )
    if budget is None:
        return result
    chances = [_smoothed(bins) for bins in counts.bins]
    budget = as_count(budget, "budget")
    targets = counts.groups.targets(settings.targets)
    share = estimate_chosen(counts.bins, chances, targets, settings.delta, budget, settings.seed)
    return replace(result, budget=budget, chosen_share=share)


@dataclass(frozen=True)
class _Accepted:
    rows: int

    @classmethod
    def of(cls, view: StepView, batch: ScoredRows) -> "_Accepted":
        by_side = [view.accepts(side, batch)[0] for side in view.sides]
        return cls(int(np.any(by_side, axis=0).sum()))

    def merge(self, other: "_Accepted") -> "_Accepted":
        return _Accepted(self.rows + other.rows)


def _accepted_share(draft: Draft) -> float:
    """Of the rows that a finished fit counted."""
    view = draft.fit().step_view(draft.settings.targets)
    if view.weak_classes:  # their rows are in the curves' counts
        accepted = draft.sample.batches.fold(partial(_Accepted.of, view))
        return accepted.rows / draft.sample.counts.rows
    groups = range(len(view.curves.groups))
    return sum(map(view.accepted_rows, groups)) / int(view.curves.rows.sum())


def _plan_with(counts: Tally, claim: Claim, settings: Settings, share_of_delta: float) -> Plan:
    hit, miss = claim.targets(counts.groups, settings.targets)
    keeping = claim.keeping(counts.groups, settings.sampled)
    tested = max(
        float(tilt(level or 0, (kept.mirrored() if side else kept).max_odds_factor))
        for side, levels in enumerate((hit, miss))
        for level, kept in zip(levels, keeping, strict=True)
    )
    needs = plan_without_rows(settings, len(counts.bins), claim.directions, tested)

    settings = replace(settings, delta=settings.delta * share_of_delta)
    rng = np.random.default_rng(settings.seed)
    chances = [(_one_peak if settings.unimodal else _smoothed)(bins) for bins in counts.bins]
    # Many groups average out by themselves.
    repeats = max(1, 20 // len(counts.bins))

    def accepted_share(bins: list[Bins]) -> float:
        curves, _ = certified(replace(counts, bins=bins), claim, settings)
        accepted = sum(
            int(steps.reaching(group, np.array([level or np.inf]))[0])
            for steps, levels in ((curves.floors, hit), (curves.down, miss))
            for group, level in enumerate(levels)
        )
        return min(1.0, accepted / int(curves.rows.sum()))

    def imagined(factor: int) -> list[Bins]:
        return [
            replace(bins, rows=factor * bins.rows, hits=rng.binomial(factor * bins.rows, chance))
            for bins, chance in zip(counts.bins, chances, strict=True)
        ]

    shares = [np.mean([accepted_share(imagined(f)) for _ in range(repeats)]) for f in FACTORS]
    estimates = dict(zip(FACTORS, np.maximum.accumulate(shares).tolist(), strict=True))
    now = accepted_share(counts.bins)
    return replace(needs, accepted_share=now, estimates=estimates)


def _one_peak(bins: Bins) -> Floats:
    """Like `_smoothed`, rising to the best of 20 peaks and falling after it."""

    def split_at(peak: int) -> Floats:
        rising = _smoothed(take(bins, slice(peak)))
        rest = take(bins, slice(peak, None)).negated()
        return np.append(rising, _smoothed(rest)[::-1]) if len(rest.rows) else rising

    fits = map(split_at, np.unique(np.linspace(1, len(bins.rows), 20).astype(int)))
    return min(fits, key=lambda chance: (bins.rows * chance**2 - 2 * bins.hits * chance).sum())


def _smoothed(bins: Bins) -> Floats:
    """A rising estimate of each bin's chance of a hit, which takes no run of luck for certainty."""
    from scipy.optimize import isotonic_regression

    rows = bins.rows.astype(np.float64)
    hits = bins.hits.astype(np.float64)
    rows[[0, -1]] += 0.5  # half a hit at the bottom, and half a miss at the top
    hits[0] += 0.5 if len(rows) > 1 else 0.25
    return np.clip(isotonic_regression(hits / rows, weights=rows).x, 0, 1)
