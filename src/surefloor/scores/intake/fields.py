"""The rows of whole units, of which some are fields that the model missed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.batches import take
from surefloor.data.grouping import as_groups
from surefloor.data.hashing import Hashes
from surefloor.data.identities import id_hashes
from surefloor.data.labels import complete_labels
from surefloor.errors import InputError
from surefloor.scores.intake.extractor import ScoredRows, ScoreExtractor, as_correct

NO_UNITS = (
    "whole=True (--whole) needs to know which rows belong together; give each row's document as "
    "unit= (--unit), or read nested output with --rows"
)


def is_missed(score: Floats, right: Bools) -> Bools:
    """A missed field is a wrong row with no score. It will not be there when a unit is scored."""
    return np.isnan(score) & ~right


@dataclass(frozen=True)
class Fields:
    """Checked rows that merge across batches."""

    scored: tuple[ScoredRows, ...]
    missed: Hashes  # the unit of each missed field

    @classmethod
    def checked(
        cls,
        reader: ScoreExtractor,
        new: Any,
        outcome: Any,
        *,
        predictions: Any,
        by: Any,
        unit: Any,
        where: Callable[[int], str],
    ) -> Self:
        if unit is None:
            raise InputError(NO_UNITS)
        score, predicted = reader.read(new, predictions)
        count = len(score)
        if reader.outputs is None or predicted is None:
            hit = as_correct(outcome, count)
            missed = is_missed(score, hit)
        else:
            hit = complete_labels(outcome, "y", count).same_as(predicted)
            missed = np.asarray(np.isnan(reader.outputs.matrix(new)).all(axis=1))

        bad = ~np.isfinite(score) & ~missed
        if bad.any():
            raise InputError(
                f"{where(int(bad.argmax()))} has no usable score. Only a field that the model "
                "missed may lack one, and that is a wrong row with an empty score. Give this row "
                "a score, or leave it out if new units will have no such row"
            )
        groups = None if by is None else as_groups(by, "by", count)
        for name, column in {"by": groups, "predictions": predicted}.items():
            if column is not None and (lacking := (column.codes < 0) & ~missed).any():
                raise InputError(
                    f"{name} is missing in {where(int(lacking.argmax()))}, which has a score; "
                    "fill it in"
                )
        rows = ScoredRows(score, hit, groups, predicted, units=id_hashes(unit, "unit", count))
        assert rows.units is not None
        kept = np.flatnonzero(~missed)
        scored = replace(take(rows, kept), where=partial(_as_given, where, kept))
        return cls((scored,), rows.units[missed])

    def merge(self, other: "Fields") -> "Fields":
        return Fields(self.scored + other.scored, np.append(self.missed, other.missed))


def _as_given(where: Callable[[int], str], places: Ints, row: int) -> str:
    return where(int(places[row]))
