"""Raising the cut-off until all rows of the units pass, pooled. Proof: docs/proofs/guard.md."""

from dataclasses import replace

import numpy as np

from surefloor.bounds.binomial import lower
from surefloor.certificate import Reason
from surefloor.certificate.sampling import KeepRates, tilt_down
from surefloor.data.arrays import Bools, Floats
from surefloor.data.hashing import Hashes
from surefloor.scores.evidence.curves import Curves, Lowered
from surefloor.scores.groups.groups import split
from surefloor.scores.intake.extractor import ScoredRows
from surefloor.scores.view import Side, StepView

_SHORT = -1.5  # standard errors below the target, at which the cut-off rises
_PASSES = 2.0  # and above it, at which it stops
_ALPHA = 0.01
_CUTS = 50


def with_pooled_rows_passing(
    curves: Curves, view: StepView, side: Side, rows: ScoredRows, keeping: list[KeepRates]
) -> Curves:
    """`rows` are every row of every unit. `keeping` is for this side's direction."""
    assert rows.units is not None
    accepted, target = view.accepts(side, rows)
    group = curves.groups.find(len(accepted), rows.by, rows.predictions)[accepted]
    score = side.direction * rows.score[accepted]
    right = (rows.hit == (side.direction > 0))[accepted]
    units = rows.units[accepted]
    target = target[accepted]
    for code, part in split(group):
        target[part] = tilt_down(target[part], keeping[code].min_odds_factor)

    short_together = _standard_errors(right - target, units) < _SHORT
    for code, part in split(group):
        surplus = _standard_errors((right - target)[part], units[part])
        if surplus >= (0 if short_together else _SHORT):
            continue
        cut = _lowest_passing(score[part], right[part], units[part], float(target[part][0]))
        steps = curves.steps(side.direction)
        span = side.accepted_span(code)
        assert span is not None
        steps = steps.raised(code, cut, reached=0)  # the guard counts the rows again as it ends
        seen = right[part]
        zone = Lowered(
            Reason.WEAK_UNITS, code, side.direction, span[0], cut, len(seen), int(seen.sum())
        )
        curves = replace(curves.with_steps(side.direction, steps), lowered=(*curves.lowered, zone))
    return curves


def _standard_errors(surplus: Floats, units: Hashes) -> float:
    """How far a sum lies above 0. A unit's rows are dependent, so its total is one observation."""
    totals = np.bincount(np.unique(units, return_inverse=True)[1], surplus)
    return float(totals.sum() / max(np.sqrt(totals @ totals), 1e-300))


def _lowest_passing(score: Floats, right: Bools, units: Hashes, target: float) -> float:
    """The lowest cut-off above which the rows clearly meet the target, or else infinity."""
    for cut in np.unique(np.quantile(score, np.arange(1, _CUTS) / _CUTS, method="higher")):
        above = score >= cut
        # A few units that are all right have no spread, so the exact bound must pass too.
        if lower(right[above].sum(), above.sum(), _ALPHA) < target:
            continue
        if _standard_errors(right[above] - target, units[above]) >= _PASSES:
            return float(cut)
    return np.inf
