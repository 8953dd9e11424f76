"""Sample: which labelled rows count. Proof: docs/proofs/sampling.md."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from surefloor.certificate.options import Option
from surefloor.certificate.profile import ONE
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.rows import joined, take
from surefloor.data.units import one_per_unit
from surefloor.errors import abridged, counted
from surefloor.scores.draft import Draft
from surefloor.scores.evidence.bins import Bins, Sample
from surefloor.scores.intake.rows import ScoredRows
from surefloor.scores.segments.context import row_hashes

_MOST_IN_PERCENT = 0.2  # as a share of the rows
_NAMED = 3


def every_row(draft: Draft) -> Draft:
    """All the rows count, but for a few scores in another unit."""
    draft = _on_one_scale(draft)
    splits = draft.options & {Option.UNIT, Option.SEVERAL_SCORES, Option.FEATURES}
    if not (splits and Option.CONTEXT in draft.options):
        return draft
    # Or the file's order would choose among rows that differ only in their context.
    rows = draft.sample.rows
    keys = row_hashes(rows.context, np.zeros(len(rows.hit), np.uint64))
    return draft.with_rows(take(rows, np.argsort(keys)))


def one_row_a_unit(draft: Draft) -> Draft:
    """The rows of a unit are dependent, so one of them counts."""
    draft = every_row(draft)
    rows = draft.sample.rows
    # Groups are joined by a union bound, but an additive model needs all its rows independent.
    within = () if draft.settings.additive else rows.group_columns
    drawn = one_per_unit(rows, draft.settings.seed, within)
    return replace(draft.with_rows(drawn), units=rows)


def _on_one_scale(draft: Draft) -> Draft:
    """Leave out a few scores in percent among probabilities, and say which.

    They would stretch the fitted range, so that later ones passed for the surest rows of all.
    """
    sample = draft.sample
    sign = draft.claim.reader.sign
    bins: Bins = joined(sample.counts.bins)
    columns = [(sign * (bins.low if sign < 0 else bins.high), bins.rows)]
    if Option.SEVERAL_SCORES in draft.options:
        columns += [(score, np.ones(len(score), np.int64)) for score in _others(sample.rows)]
    mixed = [place for place, column in enumerate(columns) if _is_mixed(*column)]
    if not mixed:
        return draft
    in_percent = partial(_in_percent, mixed, sign)
    strays = draft.source.fold(partial(_Strays.of, in_percent))
    places = abridged([*strays.places, *[""] * (strays.count - len(strays.places))], _NAMED)
    note = (
        f"nearly all scores are from 0 to 1, but those of {counted(strays.count, 'row')} look like "
        f"percentages: {places}. Those rows were left out, and such scores are out of range; "
        "divide them by 100 and fit again"
    )
    kept = Sample(sample.batches.map(partial(_without, in_percent)), sample.seed)
    return replace(draft, sample=kept).with_notes(note)


def _others(rows: ScoredRows) -> list[Floats]:
    return [] if rows.scores is None else list(rows.scores.T[1:])


def _is_mixed(scores: Floats, rows: Ints) -> bool:
    """Whether probabilities are followed by a gap, and then by a few numbers up to 100."""
    above = scores > ONE
    if scores.min() < 0 or scores.max() > 100 or not above.any():
        return False
    few = rows[above].sum() <= _MOST_IN_PERCENT * rows.sum()
    return bool(few and scores[above].min() > 1.5 and np.median(scores[above]) >= 10)


def _in_percent(columns: list[int], sign: int, rows: ScoredRows) -> Bools:
    scores = np.column_stack([sign * rows.score, *_others(rows)])
    return np.asarray((scores[:, columns] > ONE).any(axis=1))


def _without(stray: partial[Bools], rows: ScoredRows) -> ScoredRows:
    return take(rows, ~stray(rows))


@dataclass(frozen=True)
class _Strays:
    count: int
    places: tuple[str, ...]

    @classmethod
    def of(cls, stray: partial[Bools], rows: ScoredRows) -> "_Strays":
        found = np.flatnonzero(stray(rows)).tolist()
        return cls(len(found), tuple(map(rows.where, found[:_NAMED])))

    def merge(self, other: "_Strays") -> "_Strays":
        return _Strays(self.count + other.count, (self.places + other.places)[:_NAMED])
