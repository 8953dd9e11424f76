"""Checked rows with a score, as the intake hands them to a fit."""

from collections.abc import Callable
from dataclasses import dataclass

from surefloor.certificate.options import Option
from surefloor.data.arrays import Bools, Features, Floats, Ints
from surefloor.data.hashing import Hashes
from surefloor.data.labels import Labels
from surefloor.errors import row_number
from surefloor.scores.groups.groups import Key, split_by_key
from surefloor.scores.segments.context import Context


@dataclass(frozen=True)
class ScoredRows:
    """One batch: finite scores, whether each row is a hit, and other columns with no gaps."""

    score: Floats
    hit: Bools
    by: Labels | None = None
    predictions: Labels | None = None
    per_class: bool = False  # whether the predictions are part of the group
    features: Features | None = None  # for the ranking
    scores: Floats | None = None  # every score, where there are several; `score` is the first
    units: Hashes | None = None
    where: Callable[[int], str] = row_number  # names a row of the batch as it was read
    context: Context = ()
    truth: Labels | None = None  # the true labels, where they are known and a stage needs them
    place: Ints | None = None  # among all the rows as they were read, where a ranking splits them

    @property
    def group_columns(self) -> list[Labels]:
        columns = self.by, self.predictions if self.per_class else None
        return [column for column in columns if column is not None]

    def options(self) -> set[Option]:
        """Those that show in the rows themselves."""
        columns = {
            Option.BY: self.by,
            Option.FEATURES: self.features,
            Option.SEVERAL_SCORES: self.scores,
            Option.UNIT: self.units,
            Option.CONTEXT: self.context or None,
        }
        return {option for option, column in columns.items() if column is not None}

    def has_truth(self) -> bool:
        return self.truth is not None

    def is_predicted(self) -> bool:
        return self.predictions is not None

    def groups(self) -> list[tuple[Key, Ints | slice]]:
        classes = self.predictions if self.per_class else None
        return list(split_by_key(len(self.score), self.by, classes))
