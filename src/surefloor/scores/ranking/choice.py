"""Choosing between rankings that were each certified. Proof: docs/proofs/signals.md."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from surefloor.bounds.binomial import lower
from surefloor.certificate import Reason
from surefloor.certificate.sampling import tilt_down
from surefloor.data.batches import take
from surefloor.errors import AssumptionRefuted
from surefloor.scores.draft import Draft
from surefloor.scores.intake.extractor import ScoredRows

_FALSE_ALARM = 0.1  # of dropping a ranking whose doubtful rows just meet their target


def best_certified(draft: Draft, certify: Callable[[Draft], Draft]) -> Draft:
    """Certify the draft and any rival, each at its share of delta, and keep the better.

    The shares sum to at most 1, so all the floors hold at once and the labels may choose.
    """
    standing = []
    refutations = []
    # The rival is the simpler, so it comes first, and wins a tie.
    for candidate in draft.candidates():
        try:
            certified = certify(candidate)
        except AssumptionRefuted as refutation:
            refutations.append(refutation)
        else:
            standing.append(replace(certified, settings=draft.settings))
    if not standing:
        raise refutations[0]
    if len(standing) == 1:
        return standing[0]
    alone, learned = standing
    if any(_accepts_weak(learned, rows) for rows in _found_weak(alone)):
        return alone
    return max(standing, key=_worth)


def _found_weak(alone: Draft) -> Iterator[ScoredRows]:
    """The labelled rows of a weak top of the score, and those of its weak classes.

    The ranking's own guard sees fewer rows. Where it misses these, the ranking accepts more, and
    would be chosen for that very reason.
    """
    assert alone.unranked is not None
    rows = alone.unranked.rows
    view = alone.fit().step_view(alone.settings.targets)
    group = view.curves.groups.find(len(rows.score), rows.by, rows.predictions)
    in_a_top = np.zeros(len(group), bool)
    for zone in view.curves.lowered:
        if zone.reason == Reason.WEAK_TOP:
            # The zone reaches further down, to sound rows that would hide the weak ones.
            top = np.sort(rows.score[group == zone.group])[-zone.rows :]
            in_a_top |= (group == zone.group) & (rows.score >= top.min(initial=np.inf))
    yield take(rows, in_a_top)
    if view.weak_classes and rows.predictions is not None:
        yield take(rows, rows.predictions.among(view.weak_classes) >= 0)


def _accepts_weak(learned: Draft, rows: ScoredRows) -> bool:
    """Whether those of the rows that it accepts fall short. Any that taught it only flatter it."""
    if not len(rows.hit):
        return False
    for part in learned.parts:
        rows = part.applied(rows)
    view = learned.fit().step_view(learned.settings.targets)
    (side,) = view.sides
    accepted, target = view.accepts(side, rows)
    if not accepted.any():
        return False

    groups = view.curves.groups
    keeping = learned.claim.keeping(groups, learned.settings.sampled)
    group = groups.find(len(rows.score), rows.by, rows.predictions)[accepted]
    odds = min(keeping[place].min_odds_factor for place in np.unique(group))
    allowed = 1 - tilt_down(float(target[accepted].mean()), odds)
    misses = np.count_nonzero(~rows.hit[accepted])
    return bool(lower(misses, len(group), _FALSE_ALARM) > allowed)


def _worth(draft: Draft) -> tuple[float, float]:
    """The share of its rows that a fit accepts, and then their mean floor."""
    view = draft.fit().step_view(draft.settings.targets)
    (side,) = view.sides
    rows = draft.sample.rows
    accepted, _ = view.accepts(side, rows)
    group = view.curves.groups.find(len(rows.score), rows.by, rows.predictions)
    return float(accepted.mean()), float(side.steps.at(rows.score, group).mean())
