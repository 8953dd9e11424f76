"""Choosing between rankings that were each certified. Proof: docs/proofs/signals.md."""

from collections.abc import Callable
from dataclasses import replace

from surefloor.errors import AssumptionRefuted
from surefloor.scores.draft import Draft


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
    return standing[0] if len(standing) == 1 else max(standing, key=_worth)


def _worth(draft: Draft) -> tuple[float, float]:
    """The share of its rows that a fit accepts, and then their mean floor."""
    view = draft.fit().step_view(draft.settings.targets)
    (side,) = view.sides
    rows = draft.sample.rows
    accepted, _ = view.accepts(side, rows)
    group = view.curves.groups.find(len(rows.score), rows.by, rows.predictions)
    return float(accepted.mean()), float(side.steps.at(rows.score, group).mean())
