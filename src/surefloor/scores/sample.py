"""Which labelled rows count. Proof: docs/proofs/sampling.md."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from surefloor.certificate.profile import ONE
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.batches import Batches, in_memory
from surefloor.data.rows import gather, joined, take
from surefloor.errors import abridged, counted
from surefloor.scores.evidence.bins import Bins, Tally, tally
from surefloor.scores.intake.rows import ScoredRows

_MOST_IN_PERCENT = 0.2  # as a share of the rows
_NAMED = 3


@dataclass(frozen=True)
class Sample:
    """Rows that can be read again. Counting them takes two passes, and is done once."""

    batches: Batches[ScoredRows]
    seed: int

    @cached_property
    def counts(self) -> Tally:
        return tally(self.batches, self.seed)

    @cached_property
    def rows(self) -> ScoredRows:
        """All of them, in memory."""
        return gather(self.batches)

    def of(self, rows: ScoredRows) -> "Sample":
        return Sample(in_memory(rows), self.seed)


def on_one_scale(
    sample: Sample, source: Batches[ScoredRows], sign: int
) -> tuple[Sample, tuple[str, ...]]:
    """Leave out a few scores in percent among probabilities, and say which.

    They would stretch the fitted range, so that later ones passed for the surest rows of all.
    `source` holds the same rows as they were read, which still know their places.
    """
    every: Bins = joined(sample.counts.bins)
    columns = [(sign * (every.low if sign < 0 else every.high), every.rows)]
    if sample.batches.first(_has_several):
        columns += [(own, np.ones(len(own), np.int64)) for own in _others(sample.rows)]
    if not (mixed := [place for place, column in enumerate(columns) if _is_mixed(*column)]):
        return sample, ()
    in_percent = partial(_in_percent, mixed, sign)
    strays = source.fold(partial(_Strays.of, in_percent))
    places = abridged([*strays.places, *[""] * (strays.count - len(strays.places))], _NAMED)
    note = (
        f"nearly all scores are from 0 to 1, but those of {counted(strays.count, 'row')} look like "
        f"percentages: {places}. Those rows were left out, and such scores are out of range; "
        "divide them by 100 and fit again"
    )
    return Sample(sample.batches.map(partial(_without, in_percent)), sample.seed), (note,)


def _has_several(rows: ScoredRows) -> bool:
    return rows.scores is not None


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
