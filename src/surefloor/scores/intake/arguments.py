"""The one way in: from a caller's arguments, in any number of batches, to checked rows."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from surefloor.certificate import Schema, Settings
from surefloor.data.arrays import Features, as_features, as_floats, column_names
from surefloor.data.batches import Batches
from surefloor.data.class_scores import ClassScores, top_entries
from surefloor.data.labels import (
    MAX_CLASSES,
    Index,
    Label,
    Labels,
    Sides,
    complete_labels,
    distinct,
    require_few,
)
from surefloor.data.rows import Census, LabelledRows
from surefloor.errors import InputError
from surefloor.scores.groups.claim import Claim
from surefloor.scores.groups.right import RightPrediction
from surefloor.scores.groups.risk import TwoLabels
from surefloor.scores.intake.extractor import ScoreExtractor, check_labels
from surefloor.scores.intake.outputs import Outputs, from_one_hot
from surefloor.scores.intake.rows import ScoredRows
from surefloor.scores.segments.context import as_context


@dataclass(frozen=True)
class Given:
    """One batch of rows, as the caller gave them."""

    new: Any
    outcome: Any = None  # `correct` for scores, and true labels for outputs. A pool has none
    predictions: Any = None
    by: Any = None
    features: Any = None
    unit: Any = None
    context: Any = None


@dataclass(frozen=True)
class Intake:
    """Checked rows, and what their floors will be about."""

    claim: Claim
    rows: Batches[ScoredRows]
    digest: int | None = None  # of the rows, where the claim's is not that of scores and hits


def read_scores(
    given: Batches[Given], settings: Settings, per_class: bool | None = None, reverse: bool = False
) -> Intake:
    """For one score a row, or a column for each of several."""
    given = given.map(_with_score_numbers)
    width, names, predicted = given.first(_shape)
    if width > 1 and (sums := given.fold(_Sums.of)).rows > 1 and sums.are_one:
        raise InputError(
            f"score has shape {(sums.rows, width)}, and its rows sum to 1; give a matrix of "
            'probabilities to certify_outputs (or to plan, with kind="proba"), or pick a column'
        )
    reader = ScoreExtractor(None, bool(reverse), False, width, names if width > 1 else None)
    return _scored(reader, given, settings.wants_classes(per_class, predicted))


def read_outputs(
    given: Batches[Given], settings: Settings, per_class: bool | None = None, classes: Any = None,
    kind: str = "proba",
) -> Intake:  # fmt: skip
    """For a matrix with a column for each class, or rows that name their own classes."""
    given, per_class = given.map(_with_output_numbers), settings.wants_classes(per_class)
    width, names, predicted = given.first(_shape)
    if not width and not (listed := given.fold(_Listed.of)).complete:
        if predicted:
            raise InputError(
                "the outputs do not list every class in every row, so each row's top entry is its "
                "prediction; leave predictions= out"
            )
        given = _with_labels(given.map(_top_entry), (), distinct(listed.labels), settings)
        return _scored(ScoreExtractor(), given.map(_judged), per_class)
    if not width:
        classes = tuple(distinct(listed.labels) if classes is None else classes)
        width = len(classes)
    outputs = Outputs.of(Features(np.empty((0, width)), names), classes, kind)
    given = _with_labels(given, outputs.classes, outputs.classes, settings)
    return _scored(ScoreExtractor(outputs, own_predictions=predicted), given, per_class)


def read_risk(rows: Batches[LabelledRows], settings: Settings, positive: Any) -> Intake:
    """For a binary risk score, and the true labels."""
    census = rows.fold(Census.of)
    sides = Sides.of(census.classes(), positive, "Monotone")
    if census.width != 1:
        raise InputError(
            f"Monotone takes one risk score a row, but X has {census.width} columns; "
            "pass the positive class's column alone"
        )
    settings.targets.require(sides.classes)
    if len(sides.classes) == 2:
        settings.sampled.require_among(sides.classes)
    claim = TwoLabels(Schema.of(census, sides.classes), sides)
    return Intake(claim, rows.map(partial(_risk_rows, sides)), census.digest)


def read_risk_pool(
    given: Batches[Given], settings: Settings, positive: Any, classes: Any
) -> Intake:
    """For a risk score with no labels yet, so that the caller must name the two."""
    given = given.map(_with_score_numbers)
    if (width := given.first(_shape)[0]) != 1:
        raise InputError(f"Monotone takes one risk score a row, not {width}; pass one column")
    return as_risk_pool(_scored(ScoreExtractor(), given, False), settings, positive, classes)


def as_risk_pool(scores: Intake, settings: Settings, positive: Any, classes: Any) -> Intake:
    named = [label for label, _ in settings.targets.by_class]
    if classes is None:
        classes = named if len(named) == 2 else (0, 1)
    labels = distinct(complete_labels(classes, "classes").values)
    if len(labels) != 2 or (positive is not None and Index(labels).find(positive) < 0):
        raise InputError(
            "a pool has no labels, so name the two classes with classes= (--classes), such as "
            "legit and fraud. The positive label must be one of them"
        )
    sides = Sides.of(labels, positive, "Monotone")
    return Intake(TwoLabels(Schema(sides.classes, sides.negative, None, 1), sides), scores.rows)


def is_outputs(new: Any) -> bool:
    """For callers that take either: whether rows hold a value for each class, not one score."""
    return ClassScores.of(new) is not None or as_features(new, "the pool").values.shape[1] > 1


def column_roles(**columns: object) -> tuple[tuple[str, tuple[str, ...]], ...]:
    """The names of series, for the command line. Not a score's: `1 - s` keeps s's name."""
    # A Dask array's name is the key of its graph.
    names = {r: getattr(c, "name", None) for r, c in columns.items() if not hasattr(c, "chunks")}
    return tuple((role, (name,)) for role, name in names.items() if name and isinstance(name, str))


def _scored(reader: ScoreExtractor, given: Batches[Given], per_class: bool | None) -> Intake:
    return with_classes(reader, given.map(partial(_checked, reader, bool(per_class))), per_class)


def with_classes(
    reader: ScoreExtractor, rows: Batches[ScoredRows], per_class: bool | None
) -> Intake:
    """By default, two predicted classes are each proven: they are too often unlike each other."""
    if per_class is None and _predicts_two_classes(reader, rows):
        rows = rows.map(partial(replace, per_class=True))
    return Intake(RightPrediction(reader), rows)


def _predicts_two_classes(reader: ScoreExtractor, rows: Batches[ScoredRows]) -> bool:
    if reader.outputs is not None:
        return len(reader.outputs.classes) == 2
    if not rows.first(ScoredRows.is_predicted) or len(rows.first(_Predicted.of).labels) > 2:
        return False
    return len(rows.fold(_Predicted.of).labels) == 2


@dataclass(frozen=True)
class _Predicted:
    """Up to three of the labels that the rows predict."""

    labels: tuple[Label, ...]

    @classmethod
    def of(cls, rows: ScoredRows) -> "_Predicted":
        return cls(() if rows.predictions is None else tuple(rows.predictions.counts())[:3])

    def merge(self, other: "_Predicted") -> "_Predicted":
        return _Predicted(distinct([*self.labels, *other.labels])[:3])


def _checked(reader: ScoreExtractor, per_class: bool, batch: Given) -> ScoredRows:
    rows = reader.scored(
        per_class, batch.new, batch.outcome, batch.predictions, batch.by, batch.features, batch.unit
    )
    return replace(rows, context=as_context(batch.context, len(rows.hit)))


def _risk_rows(sides: Sides, rows: LabelledRows) -> ScoredRows:
    hit = rows.labels.among(sides.classes) == sides.positive
    score, context = rows.features.values[:, 0], as_context(rows.context, len(hit))
    return ScoredRows(score, hit, rows.by, units=rows.units, where=rows.where, context=context)


def _with_score_numbers(batch: Given) -> Given:
    if batch.predictions is None:
        new, predictions = top_entries(batch.new)
        batch = replace(batch, new=new, predictions=predictions)
    values = as_floats(batch.new, "score")
    if values.ndim == 2 and values.shape[1] > 1 and column_names(batch.new):
        return replace(batch, new=as_features(batch.new, "score"))
    return replace(batch, new=values)


def _with_output_numbers(batch: Given) -> Given:
    return replace(batch, new=ClassScores.of(batch.new) or as_features(batch.new, "the matrix"))


def _shape(batch: Given) -> tuple[int, tuple[str, ...] | None, bool]:
    """The columns' number (0 where rows list their classes) and names; whether rows predict."""
    new, predicted = batch.new, batch.predictions is not None
    if isinstance(new, ClassScores):
        return 0, None, predicted
    if isinstance(new, Features):
        return new.values.shape[1], new.names, predicted
    return max(new.shape[1], 1) if new.ndim == 2 else 1, None, predicted


def _top_entry(batch: Given) -> Given:
    score, top = top_entries(batch.new)
    return replace(batch, new=score, predictions=top)


def _judged(batch: Given) -> Given:
    if batch.outcome is None:
        return batch
    return replace(batch, outcome=batch.outcome.same_as(batch.predictions))


def _with_labels(
    given: Batches[Given], columns: tuple[Label, ...], known: tuple[Label, ...], settings: Settings
) -> Batches[Given]:
    """Code the true labels. One-hot ones stand for `columns`; `known` are the model's classes."""
    if given.first(_is_pool):
        return given
    given = given.map(partial(_coded, columns))
    labels = distinct(given.fold(_Listed.of_labels).labels)
    check_labels(labels, known)
    settings.sampled.require_among([*labels, *known])
    return given.map(partial(_knowing, labels))


def _is_pool(batch: Given) -> bool:
    return batch.outcome is None


def _coded(columns: tuple[Label, ...], batch: Given) -> Given:
    count = len(batch.new.values if isinstance(batch.new, Features) else batch.new)
    return replace(batch, outcome=complete_labels(from_one_hot(batch.outcome, columns), "y", count))


def _knowing(labels: tuple[Label, ...], batch: Given) -> Given:
    """Give a batch every label, so that it keeps 1 and "1.0" apart if the whole column does."""
    return replace(batch, outcome=Labels(labels, batch.outcome.among(labels)))


@dataclass(frozen=True)
class _Sums:
    rows: int
    are_one: bool

    @classmethod
    def of(cls, batch: Given) -> "_Sums":
        values = as_floats(batch.new, "score")
        are_one = np.allclose(values.sum(axis=1), 1, atol=1e-3)
        return cls(len(values), are_one and bool((values >= 0).all()))

    def merge(self, other: "_Sums") -> "_Sums":
        return _Sums(self.rows + other.rows, self.are_one and other.are_one)


@dataclass(frozen=True)
class _Listed:
    """The labels that rows hold, and how many each holds."""

    labels: frozenset[Label]
    lengths: frozenset[int] = frozenset()

    @classmethod
    def of(cls, batch: Given) -> "_Listed":
        if not isinstance(rows := batch.new, ClassScores):  # a batch with no rows
            return cls(frozenset())
        return cls(frozenset(rows.labels.values), frozenset(rows.lengths.tolist()) - {0})

    @classmethod
    def of_labels(cls, batch: Given) -> "_Listed":
        return cls(frozenset(batch.outcome.counts()))

    def merge(self, other: "_Listed") -> "_Listed":
        require_few(len(labels := self.labels | other.labels), MAX_CLASSES, "classes")
        return _Listed(labels, self.lengths | other.lengths)

    @property
    def complete(self) -> bool:
        classes = len(distinct(self.labels))
        return classes > 1 and self.lengths == {classes}
