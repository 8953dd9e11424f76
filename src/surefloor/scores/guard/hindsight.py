"""Notes on the labelled rows that a fit accepts, where they fall short although its floors hold."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np

from surefloor.bounds.binomial import lower
from surefloor.certificate.promise import percent
from surefloor.data.arrays import Bools, Floats
from surefloor.data.batches import Batches
from surefloor.data.bulk import fold_in_bulk
from surefloor.data.labels import Label
from surefloor.errors import abridged
from surefloor.scores.draft import Draft
from surefloor.scores.fitted import CurveFit
from surefloor.scores.intake.rows import ScoredRows
from surefloor.scores.segments.context import with_prediction
from surefloor.scores.view import Side, StepView

_FALSE_NOTE = 0.01  # the chance of a note on a class that meets the target
_STANDARD_ERRORS = 2


def class_notes(fit: CurveFit, rows: Batches[ScoredRows]) -> tuple[str, ...]:
    """A note when the accepted rows of a predicted class fall significantly short."""
    target = fit.header.targets.common
    if not target or fit.by_prediction or fit.header.sampled or not rows.first(_is_predicted):
        return ()
    counts = fold_in_bulk(rows, partial(_ByClass.of, fit.step_view(fit.header.targets)))
    labels = sorted(counts.wrong, key=lambda label: (-counts.wrong[label], repr(label)))
    accepted, wrong = (
        np.array([own[label] for label in labels]) for own in (counts.accepted, counts.wrong)
    )
    if not labels:
        return ()
    short = lower(wrong, accepted, _FALSE_NOTE / len(counts.accepted)) > 1 - target
    each = [
        f"{labels[at]!r} ({1 - wrong[at] / accepted[at]:.1%} of {accepted[at]:,} rows)"
        for at in np.flatnonzero(short)
    ]
    if not each:
        return ()
    return (
        f"accepted predictions of {abridged(each, 3)} are right less often than the target of "
        f"{percent(target)}. The floors hold over all predicted classes together; to hold each "
        "class to the target, fit with per_class=True (--per-class)",
    )


def unit_notes(fit: CurveFit, rows: ScoredRows | None) -> tuple[str, ...]:
    """A note when the accepted rows fall short once every row of a unit counts."""
    if rows is None or fit.header.sampled or not fit.header.targets:
        return ()
    for part in fit.parts:
        rows = part.applied(rows)
    assert rows.units is not None
    view, unit = fit.step_view(fit.header.targets), np.unique(rows.units, return_inverse=True)[1]
    for side in view.sides:
        accepted, target = _accepted(view, side, rows)
        right = (rows.hit == (side.direction > 0))[accepted]
        # Rows of a unit are dependent, so each unit's total is one observation.
        surplus = np.bincount(unit[accepted], right - target[accepted])
        if surplus.sum() < -_STANDARD_ERRORS * np.sqrt(surplus @ surplus):
            return (
                f"counting every row of each unit, the accepted rows are {right.mean():.1%} right, "
                "which is below the target: units with many rows are harder. The floors are for "
                "one random row of a unit, not for all rows pooled; to cover large units, give "
                "each unit's size, in a few bands, as by= (--by)",
            )
    return ()


def _is_predicted(rows: ScoredRows) -> bool:
    return rows.predictions is not None


def _accepted(view: StepView, side: Side, rows: ScoredRows) -> tuple[Bools, Floats]:
    """Which rows this side accepts, and each row's target."""
    group = view.curves.groups.find(len(rows.score), rows.by, rows.predictions)
    target = np.array([level or np.inf for level in (*side.targets, None)])[group]
    accepted = side.steps.at(side.direction * rows.score, group) >= target
    context = with_prediction(rows.context, rows.predictions) if side.aside else ()
    for aside in side.aside:
        accepted &= ~aside.mask(context, group)
    return accepted, target


@dataclass(frozen=True)
class _ByClass:
    accepted: Counter[Label]
    wrong: Counter[Label]

    @classmethod
    def of(cls, view: StepView, rows: ScoredRows) -> "_ByClass":
        assert rows.predictions is not None
        accepted, _ = _accepted(view, view.sides[0], rows)
        each = (rows.predictions[part].counts() for part in (accepted, accepted & ~rows.hit))
        return cls(*map(Counter, each))

    def merge(self, other: "_ByClass") -> "_ByClass":
        return _ByClass(self.accepted + other.accepted, self.wrong + other.wrong)


def guarded(draft: Draft) -> Draft:
    fit = draft.fit()
    return draft.with_notes(*class_notes(fit, draft.sample.batches), *unit_notes(fit, draft.units))
