"""Sample: which labelled rows count. Proof: docs/proofs/sampling.md."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from surefloor.certificate.options import Option
from surefloor.certificate.profile import ONE
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.batches import joined, take
from surefloor.data.labels import FEWEST_TO_NAME, Label
from surefloor.data.units import one_per_unit
from surefloor.errors import InputError, abridged, counted
from surefloor.scores.draft import Draft
from surefloor.scores.evidence.bins import Bins, Sample
from surefloor.scores.intake.extractor import ScoredRows
from surefloor.scores.segments.context import row_hashes

_MOST_IN_PERCENT = 0.2  # as a share of the rows
_NAMED = 3


def every_row(draft: Draft) -> Draft:
    """All the rows count, but for a few scores in another unit, and groups too small to name."""
    draft = without_rare_groups(on_one_scale(draft))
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
    # One person's many rows must not make their group look common.
    draft = without_rare_groups(draft.with_rows(drawn))
    if rows.by is not None:
        rows = _in_groups(draft.sample.counts.groups.by, rows)
    return replace(draft, units=rows)


def without_rare_groups(draft: Draft) -> Draft:
    """A certificate names its groups, and a value with so few rows could name a person.

    They could prove next to nothing anyway. New rows with such a value are of an unseen group.
    """
    counts = draft.sample.counts
    groups = counts.groups
    if not groups.by:
        return draft
    parts = dict(zip(groups.by, groups.parts, strict=True))
    rows = Counter[tuple[int, Label]]()  # by the place of a group column, and its value
    for group, bins in enumerate(counts.bins):
        for value in enumerate(parts[cast("Label", groups.key(group)[0])]):
            rows[value] += int(bins.rows.sum())
    common = tuple(
        by
        for by in groups.by
        if all(rows[value] >= FEWEST_TO_NAME for value in enumerate(parts[by]))
    )
    if len(common) == len(groups.by):
        return draft
    if not common:
        raise InputError(
            f"no value of by= (--by) has {FEWEST_TO_NAME} rows, so no group can be proven; if "
            "it names people or things, give it as unit= (--unit), or else label more rows"
        )
    kept = draft.sample.batches.map(partial(_in_groups, common))
    return replace(draft, sample=Sample(kept, draft.sample.seed))


def _in_groups(common: tuple[Label, ...], rows: ScoredRows) -> ScoredRows:
    assert rows.by is not None
    return take(rows, rows.by.among(common) >= 0)


def on_one_scale(draft: Draft) -> Draft:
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
