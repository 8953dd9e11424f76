"""A trained model, as the source of what a certificate takes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from surefloor.certificate import Assumption, Clause, Fit, Settings, Topic
from surefloor.certificate.assumption import fit_under, traits_of
from surefloor.data.arrays import Bools, Features, Ints, as_features
from surefloor.data.batches import in_memory
from surefloor.data.grouping import as_groups
from surefloor.data.hashing import Hashes
from surefloor.data.identities import id_hashes
from surefloor.data.labels import Column, Labels, Sides, as_labels
from surefloor.data.rows import LabelledRows, reference_rows
from surefloor.scores.fitting import fit_curves
from surefloor.scores.intake.arguments import Given, read_scores
from surefloor.scores.segments.context import Context, as_context
from surefloor.sklearn.containers import Rows, count_rows, take, without
from surefloor.sklearn.scoring import class_scores, confidence, model_classes, predicted

Reference = tuple[Rows, Column]  # the model's training rows


@dataclass(frozen=True)
class Held:
    """The rows that certify."""

    X: Rows
    labels: Labels
    by: Labels | None
    units: Hashes | None
    context: Context | None

    @classmethod
    def checked(cls, X: Rows, labels: Labels, by: Any, groups: Any, context: Any) -> "Held":
        count = len(labels)
        return cls(
            X=X,
            labels=labels,
            by=None if by is None else as_groups(by, "by", count, complete=True),
            units=None if groups is None else id_hashes(groups, "groups", count),
            context=as_context(context, count) or None,
        )

    def only(self, rows: Ints) -> "Held":
        return Held(
            X=take(self.X, rows),
            labels=self.labels[rows],
            by=None if self.by is None else self.by[rows],
            units=None if self.units is None else self.units[rows],
            context=self.context and tuple(column[rows] for column in self.context),
        )


def on_features(assumption: Assumption | None) -> bool:
    return assumption is not None and not traits_of(assumption).on_score


@dataclass(frozen=True)
class TrainedModel:
    estimator: Any
    embed: Any
    assumption: Assumption | None
    ids: tuple[str, ...] = ()  # columns of X that are no features

    def fit_scores(
        self,
        held: Held,
        reference: Reference | None,
        per_class: bool | None,
        settings: Settings,
        *,
        with_features: bool,
    ) -> Fit:
        """Floors from the model's confidence and, `with_features`, from where each row lies."""
        training = None
        if reference is not None:
            training = in_memory(reference_rows((self._space(reference[0]), reference[1])))
        predictions = predicted(self.estimator, held.X)
        given = Given(
            new=confidence(self.estimator, held.X, predictions),
            outcome=held.labels.same_as(predictions),
            predictions=predictions,
            by=held.by,
            features=self._space(held.X) if with_features else None,
            context=held.context,
            truth=held.labels if with_features or settings.max_miss else None,
        )
        intake = read_scores(in_memory(given), settings, per_class)
        rows = intake.rows.map(partial(replace, units=held.units))  # they are hashed already
        return fit_curves(replace(intake, rows=rows, compared=True), settings, training)

    def fit_assumption(self, held: Held, settings: Settings) -> Fit:
        assert self.assumption is not None
        rows = LabelledRows.checked(
            self._points(held.X), held.labels, held.by, context=held.context
        )
        fit = fit_under(self.assumption, in_memory(replace(rows, units=held.units)), settings)
        if self.embed is None or not on_features(self.assumption):
            return fit
        embedded = Clause(
            Topic.SCOPE,
            "where the features are the output of embed, and the label depends on X only through "
            "them",
        )
        return fit.with_header(guarantee=fit.header.guarantee.adding(embedded))

    def query(self, X: Rows, usable: Bools, measures: bool) -> dict[str, Any]:
        """The certificate's arguments. `measures` says that it takes features."""
        # Most models refuse a whole batch for one bad value, so they never see those rows.
        known = self._query(X if usable.all() else take(X, np.flatnonzero(usable)), measures)
        return {name: _spread(column, usable) for name, column in known.items()}

    def _query(self, X: Rows, measures: bool) -> dict[str, Any]:
        if not count_rows(X):
            nothing = {"new": np.empty(0), "predictions": as_labels([], "predictions")}
            return nothing | ({"features": np.empty(0)} if measures else {})
        predictions = predicted(self.estimator, X)
        if self.assumption is not None:
            return {"new": self._points(X), "predictions": predictions}
        query = {"new": confidence(self.estimator, X, predictions), "predictions": predictions}
        return query | ({"features": self._space(X)} if measures else {})

    def _space(self, X: Rows) -> Features:
        if self.embed is None:
            return as_features(without(X, self.ids), "X")
        return as_features(self.embed.transform(X), "the output of embed")

    def _points(self, X: Rows) -> Any:
        """What the assumption is about."""
        if on_features(self.assumption):
            return self._space(X)
        classes = model_classes(self.estimator)
        sides = Sides.of(classes, getattr(self.assumption, "positive", None), "Monotone")
        return class_scores(self.estimator, X)[:, classes.index(sides.classes[sides.positive])]


def _spread(column: Any, usable: Bools) -> Any:
    """Put the usable rows' values back in their places, with gaps between."""
    if usable.all():
        return column
    if isinstance(column, Labels):
        codes = np.full(len(usable), -1)
        codes[usable] = column.codes
        return Labels(column.values, codes)
    if isinstance(column, Features):
        return replace(column, values=_spread(column.values, usable))
    values = np.full((len(usable), *column.shape[1:]), np.nan)
    values[usable] = column
    return values
