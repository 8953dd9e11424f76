"""Rows that name their own classes, each with a score, as a Hugging Face pipeline returns them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surefloor.data.arrays import Floats, Ints, as_vector, first_item, is_missing, without_tensors
from surefloor.data.labels import Label, Labels, as_labels
from surefloor.errors import InputError, listing

_FLOAT = np.dtype(np.float64)


@dataclass(frozen=True)
class ClassScores:
    """The entries of all rows, end to end. A row may list any classes, in any order."""

    lengths: Ints  # how many entries each row has
    labels: Labels
    scores: Floats

    @classmethod
    def of(cls, data: Any) -> "ClassScores | None":
        """Read rows that are dicts or lists of dicts. None for anything else."""
        if isinstance(data, ClassScores) or getattr(data, "dtype", None) is _FLOAT:
            return data if isinstance(data, ClassScores) else None
        first = first_item(data)
        if not (isinstance(first, Mapping) or isinstance(first_item(first), Mapping)):
            return None
        rows = [_entries(row, place) for place, row in enumerate(data)]
        return cls(
            np.array([len(row) for row in rows], dtype=np.int64),
            as_labels([label for row in rows for label, _ in row], "the outputs' labels"),
            as_vector([score for row in rows for _, score in row], "the outputs' scores"),
        )

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def _rows(self) -> Ints:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def top(self) -> tuple[Floats, Labels]:
        """Each row's highest score and its label, the first on a tie. NaN and none if it is bad."""
        usable = self.lengths > 0
        usable[self._rows[np.isnan(self.scores) | (self.labels.codes < 0)]] = False

        starts = np.cumsum(self.lengths) - self.lengths
        filled = self.lengths > 0
        highest = np.fmax.reduceat(self.scores, starts[filled])
        tops = np.flatnonzero(self.scores == highest.repeat(self.lengths[filled]))
        best = tops[tops.searchsorted(starts[usable])]

        scores = np.full(len(usable), np.nan)
        codes = np.full(len(usable), -1)
        scores[usable] = self.scores[best]
        codes[usable] = self.labels.codes[best]
        return scores, Labels(self.labels.values, codes)

    def matrix(self, classes: Sequence[Label], kind: str) -> Floats:
        """A column for each class. One that a row leaves out has probability 0, but no logit."""
        places = self.labels.among(classes)
        new = (places < 0) & (self.labels.codes >= 0)
        if new.any():
            raise InputError(
                f"the outputs have the class {listing(self.labels[new].counts())}, which is not "
                f"among {listing(classes)}; if this is a different model, fit again for it"
            )
        matrix = np.full((len(self.lengths), len(classes)), 0.0 if kind == "proba" else np.nan)
        matrix[self._rows, places] = self.scores
        listed = np.zeros(matrix.shape, dtype=bool)
        listed[self._rows[places >= 0], places[places >= 0]] = True
        # A row is bad if it is empty, or has an entry with no label or with a repeated one.
        matrix[(listed.sum(axis=1) != self.lengths) | (self.lengths == 0)] = np.nan
        return matrix


def top_entries(data: Any) -> tuple[Any, Labels | None]:
    """Each row's top score and its label, if rows hold labelled scores; else the data and None."""
    listed = ClassScores.of(data)
    return (data, None) if listed is None else listed.top()


def _entries(row: Any, place: int) -> list[tuple[Any, Any]]:
    try:
        if is_missing(row):
            return []
        if isinstance(row, list | tuple | np.ndarray):
            return [entry for item in row for entry in _entries(item, place)]
        if "label" in row and "score" in row:
            return [(row["label"], row["score"])]
        if "labels" in row and "scores" in row:
            return list(zip(row["labels"], without_tensors(row["scores"]), strict=True))
        return [(label, float(without_tensors(score))) for label, score in row.items()]
    except (TypeError, ValueError, AttributeError):
        raise InputError(
            f"row {place} (counting from 0) of the outputs is {row!r:.60}; it must hold 'label' "
            "and 'score', or 'labels' and 'scores' of one length, or map each class to its score"
        ) from None
