"""Any scikit-learn classifier, with a floor for each prediction."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from surefloor import api
from surefloor.certificate import Assumption, Fit, Settings, TargetLike, fit_of
from surefloor.certificate.fitting import Seed, Shape, fit_under, traits_of
from surefloor.curves.reader import Reader, check_labels
from surefloor.data.arrays import (
    Bools,
    Features,
    Floats,
    Ints,
    as_features,
    as_probability,
    column_names,
)
from surefloor.data.batches import in_memory
from surefloor.data.grouping import as_groups
from surefloor.data.hashing import Hashes, hash_rows
from surefloor.data.identities import id_hashes
from surefloor.data.labels import Column, Labels, Sides, as_labels, complete_labels
from surefloor.data.repeats import repeat_notes
from surefloor.data.rows import LabelledRows, reference_rows
from surefloor.data.splitting import TRAINING, overlap_notes, split_units
from surefloor.errors import InputError, counted, warn
from surefloor.sklearn import containers
from surefloor.sklearn.containers import Rows, count_rows, take
from surefloor.sklearn.scoring import class_scores, confidence, model_classes, predicted

if TYPE_CHECKING:
    import polars as pl


def _model_has(method: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), method))


class CertifiedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Trains a classifier on some rows, and certifies its predictions on the others.

    Put pipelines and searches **inside** this wrapper, never around it. Outside, they see the
    certifying labels, which voids the guarantee. Proof: docs/proofs/signals.md.

    Parameters
    ----------
    estimator
        Any classifier with `predict_proba` or `decision_function`. A `FrozenEstimator` is not
        trained, and all rows given to `fit` certify it: it must never have seen them.
    target, delta, per_class, shape, random_state
        As for `certify_scores`.
    train_size
        The chance of each row going to training.
    signals
        Whether to use distances to the training rows, for a better ranking and an outlier gate.
        "auto" uses them for dense numeric features, or with `embed`.
    embed
        A transformer from X to the dense numeric space in which distances are measured. It is
        fitted on the training rows.
    assumption
        Floors for the model's labels under an assumption of `certify`, instead of from its score.
        These hold for every label at once, so all rows both train and certify, unless there is an
        `embed`. `Monotone` is applied to the model's score for the positive label.

    Attributes
    ----------
    estimator_, embed_
        The fitted model and transformer.
    certificate_
        The certificate, which is queried with the model's score and not with X.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = make_blobs(2000, centers=[[0, 0], [6, 0]], random_state=0)
    >>> CertifiedClassifier(LogisticRegression()).fit(X, y).accept([[7, 0], [3, 0]])
    array([ True, False])
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        *,
        target: TargetLike = 0.95,
        delta: float = 0.05,
        train_size: float = 0.5,
        per_class: bool = False,
        signals: bool | str = "auto",
        embed: BaseEstimator | None = None,
        assumption: Assumption | None = None,
        shape: Shape = "monotone",
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.target = target
        self.delta = delta
        self.train_size = train_size
        self.per_class = per_class
        self.signals = signals
        self.embed = embed
        self.assumption = assumption
        self.shape = shape
        self.random_state = random_state

    def fit(
        self,
        X: Rows,
        y: Column,
        *,
        by: Column | None = None,
        groups: Column | None = None,
        reference: tuple[Rows, Column] | None = None,
    ) -> Self:
        """Split, train and certify.

        `by` gives each row's group. `reference=(X_train, y_train)` gives a `FrozenEstimator`'s
        training rows, for the distance signals. `groups` gives each row's unit, such as a
        patient: no unit both trains and certifies, and only one row of each certifies.

        Returns
        -------
        self

        Raises
        ------
        InputError
            For a bad setting, or too few rows to split.
        AssumptionRefuted
            If the certifying rows contradict the assumption.
        """
        # If this fit fails, an earlier certificate must not vouch for the new model.
        self.__dict__.pop("certificate_", None)
        settings = self._check_parameters(by, reference)
        if y is None:
            raise InputError(
                "CertifiedClassifier requires y to be passed, but the target y is None"
            )
        (X,), y = indexable(X), column_or_1d(y, warn=True)
        labels = complete_labels(y, "y", count_rows(X))
        check_classification_targets(y)
        by = None if by is None else as_groups(by, "by", len(labels), complete=True)
        units = None if groups is None else id_hashes(groups, "groups", len(labels))
        self._names = column_names(X)
        self._has_missing = np.asarray(
            containers.unreadable(X).any(axis=0)
        )  # the model copes with gaps in these
        self._finite_numbers = (
            containers.dense_numbers(X) is not None and not self._has_missing.any()
        )

        notes = self._repeat_notes(X, labels) if units is None else ()
        if isinstance(self.estimator, FrozenEstimator):
            self.estimator_ = self.estimator
            check_labels(labels.counts(), model_classes(self.estimator))
            if reference is not None:
                reference = (
                    containers.in_fitted_order(indexable(reference[0])[0], self._names),
                    reference[1],
                )
                notes += overlap_notes(
                    containers.row_hashes(reference[0]), containers.row_hashes(X)
                )
        else:
            training, held = self._split(X, labels, by, units, settings.seed)
            reference = take(X, training), take(y, training)
            self.estimator_ = clone(self.estimator).fit(*reference)
            X, labels, by = take(X, held), labels[held], by and by[held]
            units = None if units is None else units[held]
        self.embed_ = self._fit_embed(X, reference)

        if self.assumption is None:
            fit = self._fit_scores(X, labels, by, units, reference, settings)
            if not fit.input("features") and self.signals == "auto" and reference is not None:
                notes += (
                    "distance signals and the outlier gate are off, as X is not a dense table of "
                    "finite numbers; pass embed= to use them, or signals=False to silence this",
                )
        else:
            rows = replace(LabelledRows.checked(self._points(X), labels, by), units=units)
            fit = fit_under(self.assumption, in_memory(rows), settings)
        guarantee = fit.header.guarantee
        if self.embed_ is not None and self._on_features:
            assumed = (
                f"{guarantee.assumption}, where the features are the output of embed, and that "
                "the model's label depends on nothing else that bears on the true one"
            )
            guarantee = replace(guarantee, assumption=assumed)
        notes = tuple(note for note in notes if note not in fit.header.notes)
        warn(*notes)
        fit = fit.with_header(guarantee=guarantee, notes=notes + fit.header.notes)
        self.certificate_ = fit.certificate()
        self.classes_ = self.estimator_.classes_
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        return self

    def predict(self, X: Rows) -> Any:
        """The model's own predictions."""
        X = self._ordered(X)
        return self.estimator_.predict(X)

    @_model_has("predict_proba")
    def predict_proba(self, X: Rows) -> Any:
        """The model's own probabilities. They are estimates, not floors."""
        X = self._ordered(X)
        return self.estimator_.predict_proba(X)

    @_model_has("decision_function")
    def decision_function(self, X: Rows) -> Any:
        """The model's own margins."""
        X = self._ordered(X)
        return self.estimator_.decision_function(X)

    def predict_floor(self, X: Rows, *, by: Column | None = None) -> Floats:
        """A lower bound on the probability that each of `predict`'s labels is right."""
        query = self.__surefloor_query__(X)
        return self.certificate_.floor(**query, by=by)

    def accept(
        self,
        X: Rows,
        *,
        by: Column | None = None,
        target: TargetLike = None,
        check_range: bool = True,
    ) -> Bools:
        """Whether each prediction's floor reaches the target."""
        query = self.__surefloor_query__(X)
        return self.certificate_.accept(**query, by=by, target=target, check_range=check_range)

    def decide(
        self,
        X: Rows,
        *,
        by: Column | None = None,
        target: TargetLike = None,
        check_range: bool = True,
    ) -> "pl.DataFrame":
        """A polars table of prediction, floor, decision and reason."""
        query = self.__surefloor_query__(X)
        return self.certificate_.decide(**query, by=by, target=target, check_range=check_range)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {"shape": "monotone", **state}
        super().__setstate__(
            {name.replace("_gappy", "_has_missing"): v for name, v in state.items()}
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = replace(get_tags(self.estimator).input_tags)
        return tags

    def _check_parameters(self, by: Column | None, reference: Any) -> Settings:
        settings = Settings.checked(self.delta, self.target, self.random_state, shape=self.shape)
        as_probability(self.train_size, "train_size")
        if self.signals not in (True, False, "auto"):
            raise InputError(f"signals={self.signals!r} must be True, False or 'auto'")
        if self.assumption is not None:
            traits_of(self.assumption, grouped=by is not None)
        if self.embed is not None and getattr(self.assumption, "unlabeled", None) is not None:
            raise InputError(
                "Margin's unlabeled points would not pass through embed; transform X and them "
                "yourself, and leave embed out"
            )
        if reference is not None and not isinstance(self.estimator, FrozenEstimator):
            raise InputError(
                "reference= is for a FrozenEstimator; leave it out, or freeze the model"
            )
        if reference is not None and (
            not isinstance(reference, tuple | list) or len(reference) != 2
        ):
            raise InputError("reference must be the pair (X_train, y_train)")
        if get_tags(self).input_tags.pairwise:
            raise InputError("a precomputed kernel cannot be split by rows; pass the features")
        return replace(settings, wrapped=True)

    def _split(
        self, X: Rows, labels: Labels, by: Labels | None, units: Hashes | None, seed: int
    ) -> tuple[Ints, Ints]:
        columns = [column.checksums() for column in (labels, by) if column is not None]
        keys = containers.row_hashes(X) + hash_rows(np.column_stack(columns).astype(np.float64))
        if self.embed is None and self._on_features:
            everyone = np.arange(len(labels))
            return np.argsort(keys, kind="stable"), everyone
        training, held = split_units(keys, units, self.train_size, seed, TRAINING)
        if not len(held) or len(labels[training].counts()) < min(2, max(1, len(labels.counts()))):
            raise InputError(
                f"{counted(len(labels), 'sample')} cannot be split into rows that train on two "
                "classes and rows that certify; give more rows (and groups) of each class"
            )
        return training, held

    def _fit_embed(self, X: Rows, reference: tuple[Rows, Column] | None) -> Any:
        if self.embed is None:
            return None
        # Without training rows it sees the certifying rows' features, but never their labels.
        return clone(self.embed).fit(*((X,) if reference is None else reference))

    @property
    def _on_features(self) -> bool:
        return self.assumption is not None and not traits_of(self.assumption).on_score

    def _space(self, X: Rows) -> Features:
        if self.embed_ is None:
            return as_features(X, "X")
        return as_features(self.embed_.transform(X), "the output of embed")

    def _points(self, X: Rows) -> Any:
        """What the assumption is about."""
        if self._on_features:
            return self._space(X)
        classes = model_classes(self.estimator_)
        sides = Sides.of(classes, getattr(self.assumption, "positive", None), "Monotone")
        return class_scores(self.estimator_, X)[:, classes.index(sides.classes[sides.positive])]

    def _repeat_notes(self, X: Rows, labels: Labels) -> tuple[str, ...]:
        if self.assumption is not None and traits_of(self.assumption).noise_free:
            return ()
        if self._finite_numbers:
            return repeat_notes(as_features(X, "X").values, labels.codes, "groups= in fit")
        # Only identical rows can be seen here: as points, hashes are equal or far apart.
        bits = np.unpackbits(containers.row_hashes(X).view(np.uint8).reshape(-1, 8), axis=1)
        return repeat_notes(bits.astype(np.float64), labels.codes, "groups= in fit")

    def _fit_scores(
        self,
        X: Rows,
        y: Labels,
        by: Labels | None,
        units: Hashes | None,
        reference: tuple[Rows, Column] | None,
        settings: Settings,
    ) -> Fit:
        possible = self.embed_ is not None or self._finite_numbers
        wanted = self.signals is True or (self.signals == "auto" and self.embed_ is not None)
        if wanted and not (possible and reference is not None):
            raise InputError(
                "distance signals need dense, finite numbers (pass embed=) and, with a "
                "FrozenEstimator, its training rows (pass reference= to fit)"
            )
        features = training = None
        if self.signals and possible and reference is not None:
            features = self._space(X)
            training = in_memory(reference_rows((self._space(reference[0]), reference[1])))
        predictions, per_class = (
            predicted(self.estimator_, X),
            settings.wants_classes(self.per_class),
        )
        score = confidence(self.estimator_, X, predictions)
        rows = Reader().scored(per_class, score, y.same_as(predictions), predictions, by, features)
        return api.fit_scored(in_memory(replace(rows, units=units)), Reader(), settings, training)

    def _ordered(self, X: Rows) -> Any:
        check_is_fitted(self, "certificate_")
        return containers.in_fitted_order(X, self._names)

    def __surefloor_query__(self, X: Rows) -> dict[str, Any]:
        """The certificate's arguments for these rows, which `audit` and `report` ask for too."""
        (X,) = indexable(self._ordered(X))
        # Most models refuse a whole batch for one bad value, so they never see those rows.
        usable = np.logical_not(containers.unreadable(X, self._has_missing).any(axis=1))
        known = self._model_query(X if usable.all() else take(X, np.flatnonzero(usable)))
        return {name: _spread(column, usable) for name, column in known.items()}

    def _model_query(self, X: Rows) -> dict[str, Any]:
        measures = fit_of(self).input("features")
        if not count_rows(X):
            nothing = {"new": np.empty(0), "predictions": as_labels([], "predictions")}
            return nothing | ({"features": np.empty(0)} if measures else {})
        predictions = predicted(self.estimator_, X)
        if self.assumption is not None:
            return {"new": self._points(X), "predictions": predictions}
        query = {"new": confidence(self.estimator_, X, predictions), "predictions": predictions}
        return query | ({"features": self._space(X)} if measures else {})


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
