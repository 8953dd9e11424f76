"""From what a model saved to one score a row, and to the checked rows that a fit takes."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefloor.certificate import Contents, Input
from surefloor.certificate.options import Option
from surefloor.data.arrays import (
    Bools,
    Features,
    Floats,
    Ints,
    as_features,
    as_vector,
    query_features,
    require_finite,
    require_rows,
)
from surefloor.data.grouping import as_groups
from surefloor.data.hashing import Hashes
from surefloor.data.identities import id_hashes
from surefloor.data.labels import Index, Label, Labels, as_labels, complete_labels, distinct
from surefloor.errors import InputError, listing, row_number, warn
from surefloor.scores.groups.groups import Key, split_by_key
from surefloor.scores.intake.outputs import Outputs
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


@dataclass(frozen=True)
class ScoreExtractor:
    """How a model's outputs become one score a row, higher meaning surer."""

    outputs: Outputs | None = None  # None when the score itself is given
    reverse: bool = False
    own_predictions: bool = False  # the model's label need not be its top class
    width: int = 1  # how many scores a row has, if they are not outputs
    names: tuple[str, ...] | None = None  # of several scores

    def __post_init__(self) -> None:
        if self.names:
            object.__setattr__(self, "width", len(self.names))

    @property
    def sign(self) -> int:
        return -1 if self.reverse else 1

    @property
    def score_names(self) -> list[str]:
        if self.width == 1:
            return ["the score"]
        return list(self.names or (f"score {place}" for place in range(self.width)))

    def all_scores(self, new: Any, first: Floats) -> Floats:
        """Every score of each row, shape (n, width). `first` is what `read` gave."""
        if self.width == 1:
            return first[:, None]
        return np.column_stack([first, self._scores(new).reshape(-1, self.width)[:, 1:]])

    def _scores(self, new: Any) -> Floats:
        if self.width == 1:
            return as_vector(new, "score")
        return query_features(new, "score", self.names, self.width).values

    def input(self) -> Input:
        if self.width > 1:
            return Input("new", "score", "numbers", self.names or ())
        if (outputs := self.outputs) is None:
            return Input("new", "score", "number", ("score",))
        return Input("new", outputs.kind, "outputs", outputs.names or (), known=outputs.classes)

    def read(self, new: Any, predictions: Any) -> tuple[Floats, Labels | None]:
        """Each row's score, not finite where the row is bad, and its prediction if known."""
        values = self._scores(new) if self.outputs is None else self.outputs.matrix(new)
        given = None if predictions is None else as_labels(predictions, "predictions", len(values))
        if self.outputs is None:
            values = values if self.width == 1 else values[:, 0]
            return -values if self.reverse else values, given
        return self.outputs.read(values, given if self.own_predictions else None)

    def scored(
        self,
        per_class: bool,
        new: Any,
        outcome: Any,
        predictions: Any = None,
        by: Any = None,
        features: Any = None,
        unit: Any = None,
        where: Callable[[int], str] = row_number,
    ) -> ScoredRows:
        """Check one batch. `outcome` is `correct` for scores, `y` for a matrix, None in a pool."""
        if self.outputs is None:
            new = self._scores(new)
            require_finite(new, "score", self.names)
        else:
            new = self.outputs.matrix(new)
            require_finite(new, "the matrix", self.outputs.names)
            self.outputs.require_usable(new, where)
        count = len(new)
        given = None if predictions is None else complete_labels(predictions, "predictions", count)
        score, predicted = self.read(new, given)
        if self.outputs and given and predicted and (unknown := predicted.codes < 0).any():
            raise InputError(
                f"the prediction {given.at(int(unknown.argmax()))!r} is not one of the classes "
                f"{listing(self.outputs.classes)}; name every column's class"
            )
        truth = None
        if outcome is None:
            hit = np.zeros(count, dtype=bool)
        elif self.outputs is None or predicted is None:
            hit = as_correct(outcome, count)
        else:
            truth = complete_labels(outcome, "y", count)
            hit = truth.same_as(predicted)
        if predicted is None and per_class:
            raise InputError("per_class=True needs each row's label in predictions=")
        if features is not None:
            features = as_features(features, "features")
            require_rows(len(features.values), count, "features")
            require_finite(features.values, "features", features.names)
        groups = None if by is None else as_groups(by, "by", count, complete=True)
        scores = self.all_scores(new, score) if self.width > 1 else None
        units = None if unit is None else id_hashes(unit, "unit", count)
        return ScoredRows(
            score=score,
            hit=hit,
            by=groups,
            predictions=predicted,
            per_class=per_class,
            features=features,
            scores=scores,
            units=units,
            where=where,
            truth=None if features is None else truth,
        )

    def contents(self) -> dict[str, Any]:
        return {
            "outputs": self.outputs and self.outputs.contents(),
            "reverse": self.reverse,
            "own_predictions": self.own_predictions,
            "scores": {"width": self.width, "names": self.names} if self.width > 1 else None,
        }

    @classmethod
    def restore(cls, file: Contents) -> "ScoreExtractor":
        outputs = Outputs.restore(file.section("outputs")) if file.has("outputs") else None
        reader = cls(outputs, file.flag("reverse"), file.flag("own_predictions"))
        if not file.has("scores"):
            return reader
        file.require(outputs is None, "scores")
        width = file.section("scores").integer("width", 2, 2**16)
        return replace(reader, width=width, names=file.section("scores").column_names(width))


def as_correct(correct: Any, rows: int) -> Bools:
    """Read booleans, or 0 and 1, and nothing else: labels passed by mistake must not get by."""
    if getattr(correct, "dtype", None) is np.dtype(bool) and not np.ma.is_masked(correct):
        flags = np.asarray(correct)
        if flags.shape == (rows,):
            return flags
    labels = complete_labels(correct, "correct", rows)
    codes = labels.among([0, 1])
    if (codes < 0).any():
        row = int(np.argmax(codes < 0))
        raise InputError(
            f"correct is {labels.at(row)!r} in row {row} (counting from 0) but must be boolean "
            "or 0/1; pass prediction == label"
        )
    return codes == 1


def unknown_labels(labels: Collection[Label], known: Collection[Label]) -> list[Label]:
    """The true labels that the model never gives. Refuses sets with nothing in common."""
    labels, known = distinct(labels), distinct(known)
    index = Index(known)
    unknown = [label for label in labels if index.find(label) < 0]
    # One label and one prediction that differ are just a model that is always wrong.
    if labels and len(unknown) == len(labels) and len(labels) + len(known) > 2:
        raise InputError(
            f"the labels ({listing(labels)}) and the model's classes ({listing(known)}) have "
            "nothing in common; spell them the same way (--recode COLUMN:FROM=TO), or name a "
            "matrix's columns with classes=. If every prediction really is wrong, say so with "
            "correct= (--correct)"
        )
    return unknown


def check_labels(labels: Collection[Label], known: Collection[Label]) -> None:
    if unknown := unknown_labels(labels, known):
        warn(
            f"no prediction in these rows is {listing(unknown)}, so the rows with that true label "
            "count as wrong"
        )
