"""The one way in: from a caller's arguments, in any number of batches, to checked rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from surefloor.certificate import Schema, Settings
from surefloor.certificate.options import Option, require_combinable
from surefloor.data.arrays import Features, as_features, as_floats, column_names
from surefloor.data.batches import Batches, in_memory
from surefloor.data.class_scores import ClassScores, top_entries
from surefloor.data.hashing import Hashes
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
from surefloor.errors import InputError, row_number
from surefloor.scores.groups.claim import Claim
from surefloor.scores.groups.right import RightPrediction
from surefloor.scores.groups.risk import TwoLabels
from surefloor.scores.intake.extractor import ScoredRows, ScoreExtractor, check_labels
from surefloor.scores.intake.fields import Fields
from surefloor.scores.intake.outputs import Outputs, from_one_hot
from surefloor.scores.segments.context import as_context


@dataclass(frozen=True)
class Given:
    """One batch of rows, as the caller gave them."""

    new: Any
    outcome: Any = None  # which rows are right, or the true labels. A pool has none
    predictions: Any = None
    by: Any = None
    features: Any = None
    unit: Any = None
    context: Any = None
    where: Callable[[int], str] = row_number  # names a row, such as by its line in a file
    truth: Any = None  # the true labels beside `correct`, for a second opinion or max_miss


@dataclass(frozen=True)
class Intake:
    """Checked rows, and what their floors will be about."""

    claim: Claim
    rows: Batches[ScoredRows]
    digest: int | None = None  # of the rows, where the claim's is not that of scores and hits
    compared: bool = False  # whether the hits come from comparing true labels with predictions
    missed: Hashes | None = None  # with whole units, that of each field that has no score


def read_scores(
    given: Batches[Given],
    settings: Settings,
    per_class: bool | None = None,
    reverse: bool = False,
    *,
    true_labels: bool = False,
    needs_predictions: bool = False,
) -> Intake:
    """For one score a row, or a column for each of several.

    The outcome says which rows are right, unless it holds the `true_labels`. With
    `needs_predictions`, a new row that has none gets floor 0.
    """
    given = given.map(_with_score_numbers)
    width, names, predicted = given.first(_shape)
    if width > 1:
        _refuse_probabilities(given.fold(_Sums.of), width)
    reader = ScoreExtractor(
        reverse=bool(reverse),
        own_predictions=needs_predictions,
        width=width,
        names=names if width > 1 else None,
    )
    if true_labels:
        given = _with_labels(given, None, settings).map(_judged)
    intake = _read(reader, given, settings, settings.wants_classes(per_class, predicted))
    return replace(intake, compared=true_labels)


def _refuse_probabilities(sums: "_Sums", width: int) -> None:
    if sums.rows > 1 and sums.are_one:
        raise InputError(
            f"score has shape {(sums.rows, width)}, and its rows sum to 1; give a matrix of "
            'probabilities to certify_outputs (--proba; to plan, with kind="proba"), or pick a '
            "column"
        )


def read_outputs(
    given: Batches[Given],
    settings: Settings,
    per_class: bool | None = None,
    classes: Any = None,
    kind: str = "proba",
) -> Intake:
    """For a matrix with a column for each class, or rows that name their own classes."""
    given = given.map(_with_output_numbers)
    per_class = settings.wants_classes(per_class)
    width, names, predicted = given.first(_shape)
    if not width:
        listed = given.fold(ListedLabels.of)
        if not listed.complete:
            if predicted:
                raise InputError(
                    "the outputs do not list every class in every row, so each row's top entry is "
                    "its prediction; leave predictions= out"
                )
            return read_scores(given.map(_top_entry), settings, per_class, true_labels=True)
        classes = tuple(distinct(listed.labels) if classes is None else classes)
        width = len(classes)
    outputs = Outputs.of(Features(np.empty((0, width)), names), classes, kind)
    given = _with_labels(given, outputs.classes, settings)
    intake = _read(ScoreExtractor(outputs, own_predictions=predicted), given, settings, per_class)
    return replace(intake, compared=True)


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
    width = given.first(_shape)[0]
    if width != 1:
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


def _read(
    reader: ScoreExtractor, given: Batches[Given], settings: Settings, per_class: bool | None
) -> Intake:
    if not settings.whole:
        return _scored(reader, given, per_class)
    if given.first(_is_pool):
        require_combinable({Option.WHOLE, Option.START})
    fields = given.fold(partial(_fields, reader))
    scored = [rows for rows in fields.scored if len(rows.hit)]
    if not scored:
        raise InputError("no row has a score, so no unit has one; check the score's column")
    return Intake(RightPrediction(reader), in_memory(*scored), missed=fields.missed)


def _fields(reader: ScoreExtractor, batch: Given) -> Fields:
    chosen = {
        Option.SEVERAL_SCORES: reader.width > 1,
        Option.FEATURES: batch.features is not None,
        Option.CONTEXT: batch.context is not None,
    }
    require_combinable({Option.WHOLE, *filter(chosen.get, chosen)})
    return Fields.checked(
        reader,
        batch.new,
        batch.outcome,
        predictions=batch.predictions,
        by=batch.by,
        unit=batch.unit,
        where=batch.where,
    )


def _scored(reader: ScoreExtractor, given: Batches[Given], per_class: bool | None) -> Intake:
    rows = given.map(partial(_checked, reader, bool(per_class)))
    # By default, two predicted classes are each proven: they are too often unlike each other.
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
        per_class,
        batch.new,
        batch.outcome,
        predictions=batch.predictions,
        by=batch.by,
        features=batch.features,
        unit=batch.unit,
        where=batch.where,
    )
    if batch.truth is not None:
        rows = replace(rows, truth=complete_labels(batch.truth, "y", len(rows.hit)))
    if batch.context is None:
        return rows
    return replace(rows, context=as_context(batch.context, len(rows.hit)))


def _risk_rows(sides: Sides, rows: LabelledRows) -> ScoredRows:
    hit = rows.labels.among(sides.classes) == sides.positive
    score = rows.features.values[:, 0]
    context = as_context(rows.context, len(hit))
    return ScoredRows(score, hit, rows.by, units=rows.units, where=rows.where, context=context)


def _with_score_numbers(batch: Given) -> Given:
    numbers = isinstance(batch.new, np.ndarray) and batch.new.dtype != object
    if batch.predictions is None and not numbers:  # the rows may name their own predictions
        new, predictions = top_entries(batch.new)
        batch = replace(batch, new=new, predictions=predictions)
    values = as_floats(batch.new, "score")
    named = batch.new.names if isinstance(batch.new, Features) else column_names(batch.new)
    if values.ndim == 2 and values.shape[1] > 1 and named:
        return replace(batch, new=as_features(batch.new, "score"))
    return replace(batch, new=values)


def _with_output_numbers(batch: Given) -> Given:
    return replace(batch, new=ClassScores.of(batch.new) or as_features(batch.new, "the matrix"))


def _shape(batch: Given) -> tuple[int, tuple[str, ...] | None, bool]:
    """The columns' number (0 where rows list their classes) and names; whether rows predict."""
    new = batch.new
    predicted = batch.predictions is not None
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
    truth = batch.truth if batch.features is None else batch.outcome
    return replace(batch, outcome=batch.outcome.same_as(batch.predictions), truth=truth)


def _with_labels(
    given: Batches[Given], classes: tuple[Label, ...] | None, settings: Settings
) -> Batches[Given]:
    """Code the true labels. `classes` are those of the outputs; without, the rows' predictions."""
    if given.first(_is_pool):
        return given
    given = given.map(partial(_coded, classes or ()))
    seen = given.fold(_Seen.of)
    labels = distinct(seen.true.labels)
    known = classes or distinct(seen.predicted.labels)
    check_labels(labels, known)
    settings.sampled.require_among([*labels, *known])
    given = given.map(partial(_knowing, labels))
    return given.map(_keeping_truth) if settings.max_miss else given


def _keeping_truth(batch: Given) -> Given:
    return replace(batch, truth=batch.outcome)


def _is_pool(batch: Given) -> bool:
    return batch.outcome is None


def _coded(columns: tuple[Label, ...], batch: Given) -> Given:
    count = len(batch.new.values if isinstance(batch.new, Features) else batch.new)
    return replace(batch, outcome=complete_labels(from_one_hot(batch.outcome, columns), "y", count))


def _knowing(labels: tuple[Label, ...], batch: Given) -> Given:
    """Give a batch every label, so that it keeps 1 and "1.0" apart if the whole column does."""
    if batch.outcome.values == labels:
        return batch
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
class ListedLabels:
    """The labels that rows hold, and how many each holds."""

    labels: frozenset[Label]
    lengths: frozenset[int] = frozenset()

    @classmethod
    def of(cls, batch: Given) -> "ListedLabels":
        rows = batch.new
        if not isinstance(rows, ClassScores):  # a batch with no rows
            return cls(frozenset())
        return cls(frozenset(rows.labels.values), frozenset(rows.lengths.tolist()) - {0})

    def merge(self, other: "ListedLabels") -> "ListedLabels":
        labels = self.labels | other.labels
        require_few(len(labels), MAX_CLASSES, "classes")
        return ListedLabels(labels, self.lengths | other.lengths)

    @property
    def complete(self) -> bool:
        classes = len(distinct(self.labels))
        return classes > 1 and self.lengths == {classes}


@dataclass(frozen=True)
class _Seen:
    true: ListedLabels
    predicted: ListedLabels

    @classmethod
    def of(cls, batch: Given) -> "_Seen":
        predicted = batch.predictions.counts() if isinstance(batch.predictions, Labels) else ()
        true = batch.outcome.counts()
        return cls(ListedLabels(frozenset(true)), ListedLabels(frozenset(predicted)))

    def merge(self, other: "_Seen") -> "_Seen":
        return _Seen(self.true.merge(other.true), self.predicted.merge(other.predicted))
