"""The rows of the columns that an audit looks within, in memory that does not grow with the table.

Rows that agree in every column and in their decision become one entry. No label plays a part in
that. If too many entries remain, the audit reads the table again and keeps a random sample.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from surefloor.certificate import Policy
from surefloor.checks.evidence import Judged
from surefloor.checks.sets import floor_cells
from surefloor.checks.slices import crossed_codes
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.batches import Batches, joined, take
from surefloor.data.hashing import hash_rows
from surefloor.data.labels import Labels
from surefloor.scores.segments.context import MAX_CELLS, Context, row_hashes

MOST_ENTRIES = 2**20
_SLACK = 1.25  # entries pile up to so many times the limit before they are joined
_PROBE = 2048  # rows that show whether a batch repeats itself enough to be worth joining

_SUMS = ("rows", "right", "expected", "floor", "target", "weight")


@dataclass(frozen=True)
class Entries:
    """Each entry stands for some rows that are alike, and holds sums over them."""

    columns: Context
    floor_cell: Ints  # as in `sets.floor_cells`; -1 for a floor of 0
    accepted: Bools
    prediction: Labels | None  # of the accepted rows only
    rows: Floats
    right: Floats
    expected: Floats
    floor: Floats
    target: Floats
    weight: Floats

    @classmethod
    def of(cls, policy: Policy, rows: Judged) -> "Entries":
        assessed = rows.decided.assessment
        accepted = rows.decided.accepted
        ones = np.ones(len(accepted))
        predicted = assessed.predictions
        if predicted is not None:
            predicted = Labels(predicted.values, np.where(accepted, predicted.codes, -1))
        return cls(
            columns=rows.slices,
            floor_cell=np.where(assessed.floor > 0, floor_cells(assessed.floor, accepted), -1),
            accepted=accepted,
            prediction=predicted,
            rows=ones,
            right=np.zeros(len(ones)) if rows.right is None else rows.right.astype(np.float64),
            expected=rows.expected,
            floor=assessed.floor,
            target=ones * np.minimum(policy.targets.for_rows(assessed.target_classes), 1),
            weight=ones if rows.weights is None else rows.weights,
        )

    def __len__(self) -> int:
        return len(self.rows)

    def collapsed(self) -> "Entries":
        """With one entry for all those that are alike."""
        keys = [self.floor_cell + 1]
        for column in self.columns:
            keys.append(column.value_codes)
            if column.doubtful.any():  # such as 1,234, which is yet to be read
                keys.append(column.forms.astype(np.int64))
        if self.prediction is not None:
            keys.append(self.prediction.codes + 1)
        places, count = crossed_codes(keys)
        examples = np.full(count, len(self))
        np.minimum.at(examples, places, np.arange(len(self)))
        sums = {name: np.bincount(places, getattr(self, name), count) for name in _SUMS}
        return replace(take(self, examples), **sums)


@dataclass(frozen=True)
class SliceTally:
    """Entries that merge across batches."""

    parts: tuple[Entries, ...]  # none if there were too many
    rows: int
    most: int  # entries
    rate: float = 1.0  # at which rows were kept

    @classmethod
    def of(cls, policy: Policy, rows: Judged, rate: float = 1.0) -> "SliceTally":
        rows = rows.independent()
        count = len(rows.expected)
        if rate < 1:
            # A coin for each row, seeded by the inputs so that batches differ.
            seed = int(row_hashes(rows.slices, hash_rows(rows.decided.assessment.floor)).sum())
            rows = take(rows, np.random.default_rng(seed).random(count) < rate)
        entries = Entries.of(policy, rows)
        if len(entries) > _PROBE and len(take(entries, slice(_PROBE)).collapsed()) < 0.9 * _PROBE:
            entries = entries.collapsed()
        return cls((entries,), count, min(MOST_ENTRIES, MAX_CELLS // len(rows.slices)), rate)

    def merge(self, other: "SliceTally") -> "SliceTally":
        parts = self.parts + other.parts if self.parts and other.parts else ()
        both = replace(self, parts=parts, rows=self.rows + other.rows)
        return both.compacted() if sum(map(len, parts)) > _SLACK * self.most else both

    def compacted(self) -> "SliceTally":
        """In one part; or in none, if the entries of several batches are too many."""
        if not self.parts:
            return self
        entries = joined([part for part in self.parts if len(part)] or self.parts[:1])
        if self.rows > self.most:
            entries = entries.collapsed()
        too_many = len(entries) > self.most and len(self.parts) > 1 and self.rate == 1
        return replace(self, parts=() if too_many else (entries,))

    def completed(self, policy: Policy, rows: Batches[Judged]) -> "SliceTally":
        """In one part, which is a sample of the rows if it must be."""
        whole = self.compacted()
        if whole.parts:
            return whole
        return rows.fold(partial(SliceTally.of, policy, rate=self.most / self.rows)).compacted()
