"""Any scikit-learn classifier, with a floor for each prediction."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from surefloor.certificate import Assumption, Fit, Settings, TargetLike, as_certificate, fit_of
from surefloor.certificate.assumption import traits_of
from surefloor.certificate.options import Option, entry_point
from surefloor.certificate.sampling import Rates
from surefloor.certificate.settings import Combine, Seed, Shape
from surefloor.data.arrays import (
    Bools,
    Floats,
    as_probability,
    column_names,
)
from surefloor.data.grouping import as_groups
from surefloor.data.identities import id_hashes
from surefloor.data.labels import Column, complete_labels
from surefloor.data.splitting import overlap_notes
from surefloor.errors import InputError, warn
from surefloor.scores.intake.extractor import check_labels
from surefloor.scores.intake.outputs import from_one_hot
from surefloor.scores.segments.context import as_context
from surefloor.sklearn import containers, fit_parameters, training
from surefloor.sklearn.containers import Rows, count_rows, take
from surefloor.sklearn.model import Held, TrainedModel, on_features
from surefloor.sklearn.scoring import model_classes

if TYPE_CHECKING:
    import polars as pl


def _model_has(method: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), method))


class CertifiedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Trains a classifier on some rows, and certifies its predictions on the others.

    Put pipelines and searches **inside** this wrapper, never around it. Outside, they see the
    calibration labels, which breaks the guarantee. Proof: docs/proofs/signals.md.

    Parameters
    ----------
    estimator
        Any classifier with `predict_proba` or `decision_function`. A `FrozenEstimator` is not
        trained, and all rows given to `fit` certify it: it must never have seen them.
    target, delta, per_class, shape, sampled, combine, model_id, random_state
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

    # Lets `set_fit_request` name it, although `fit` only hands it to the model.
    __metadata_request__fit: ClassVar = {"sample_weight": False}

    @entry_point(Option.WRAPPER)
    def __init__(
        self,
        estimator: BaseEstimator,
        *,
        target: TargetLike = 0.95,
        delta: float = 0.05,
        train_size: float = 0.5,
        per_class: bool | None = None,
        signals: bool | str = "auto",
        embed: BaseEstimator | None = None,
        assumption: Assumption | None = None,
        shape: Shape = "monotone",
        sampled: Rates = None,
        combine: Combine = "cells",
        model_id: str | None = None,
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
        self.sampled = sampled
        self.combine = combine
        self.model_id = model_id
        self.random_state = random_state

    @entry_point(Option.WRAPPER)
    def fit(
        self,
        X: Rows,
        y: Column,
        *,
        by: Column | None = None,
        groups: Column | None = None,
        context: Any = None,
        reference: tuple[Rows, Column] | None = None,
        **fit_params: Any,
    ) -> Self:
        """Split, train and certify.

        `by` gives each row's group. `reference=(X_train, y_train)` gives a `FrozenEstimator`'s
        training rows, for the distance signals. `groups` gives each row's unit, such as a
        patient: training and calibration share no unit, and calibration uses one row of each. An
        inner search also gets `groups`, if it splits by group. `context` is a table in which to
        look for weak segments, as for `certify_scores`. It may be X itself, and new rows then need
        it too.

        `fit_params`, such as `sample_weight` or `eval_set`, go to the model's own `fit`; those
        with a value for each row are cut to its training rows. They never weight the calibration
        rows: if rows were sampled by label, set `sampled`.

        Returns
        -------
        self

        Raises
        ------
        InputError
            For a bad setting, or too few rows to split.
        AssumptionRefuted
            If the calibration rows contradict the assumption.
        """
        # If this fit fails, an earlier certificate must not vouch for the new model.
        self.__dict__.pop("certificate_", None)
        settings = self._check_parameters(by, reference)
        if y is None:
            raise InputError(
                "CertifiedClassifier requires y to be passed, but the target y is None"
            )
        if hasattr(X, "shape") and not (containers.is_array_like(X) or hasattr(X, "__getitem__")):
            raise InputError(
                f"X is a {type(X).__name__}, which cannot be split by rows; pass the array or "
                "data frame that it was made from"
            )
        frozen = isinstance(self.estimator, FrozenEstimator)
        if frozen and fit_params:
            raise InputError(
                f"a FrozenEstimator is not trained, so leave {min(fit_params)}= out: "
                + fit_parameters.NOT_WEIGHED
            )
        classes = model_classes(self.estimator) if frozen else []
        (X,), y = indexable(X), column_or_1d(from_one_hot(y, classes), warn=True)
        labels = complete_labels(y, "y", count_rows(X))
        check_classification_targets(y)
        settings.sampled.require_among([*labels.counts(), *classes])
        by = None if by is None else as_groups(by, "by", len(labels), complete=True)
        units = None if groups is None else id_hashes(groups, "groups", len(labels))
        context = as_context(context, len(labels)) or None
        self._names = column_names(X)
        # The model copes with gaps in these columns.
        self._has_missing = np.asarray(containers.unreadable(X).any(axis=0))
        self._finite_numbers = (
            containers.dense_numbers(X) is not None and not self._has_missing.any()
        )

        notes: tuple[str, ...] = ()
        if units is None and not (
            self.assumption is not None and traits_of(self.assumption).noise_free
        ):
            notes = training.dependence_notes(X, labels, self._finite_numbers)
        held = Held(X, labels, by, units, context)
        if frozen:
            self.estimator_ = self.estimator
            check_labels(labels.counts(), classes)
            if reference is not None:
                known = containers.in_fitted_order(indexable(reference[0])[0], self._names)
                reference = known, from_one_hot(reference[1], classes)
                notes += overlap_notes(containers.row_hashes(known), containers.row_hashes(X))
        else:
            share = None if self.embed is None and on_features(self.assumption) else self.train_size
            rows, rest = training.split(X, labels, by, units, share, settings.seed)
            reference = take(X, rows), take(y, rows)
            own = fit_parameters.routed(self.estimator, fit_params, groups)
            own = fit_parameters.for_rows(own, rows, len(labels))
            self.estimator_ = clone(self.estimator).fit(*reference, **own)
            units = None if units is None else units[rest]
            context = context and tuple(column[rest] for column in context)
            held = Held(take(X, rest), labels[rest], by and by[rest], units, context)
            notes += fit_parameters.notes(own, self.estimator_, None if share is None else held.X)
        self.embed_ = self._fit_embed(held.X, reference)

        fit = self._certify(held, reference, settings)
        hoped = self.assumption is None and self.signals == "auto" and reference is not None
        if hoped and not fit.input("features"):
            notes += (
                "distance signals and the outlier gate are off, as X is not a dense table of "
                "finite numbers; pass embed= to use them, or signals=False to silence this",
            )
        notes = tuple(note for note in notes if note not in fit.header.notes)
        warn(*notes)
        fit = fit.with_header(notes=notes + fit.header.notes)
        self.certificate_ = as_certificate(fit)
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

    def predict_floor(self, X: Rows, *, by: Column | None = None, context: Any = None) -> Floats:
        """A lower bound on the probability that each of `predict`'s labels is right."""
        query = self.__surefloor_query__(X)
        return self.certificate_.floor(**query, by=by, context=context)

    def accept(
        self,
        X: Rows,
        *,
        by: Column | None = None,
        context: Any = None,
        target: TargetLike = None,
        check_range: bool = True,
    ) -> Bools:
        """Whether each prediction's floor reaches the target."""
        query = self.__surefloor_query__(X)
        return self.certificate_.accept(
            **query, by=by, context=context, target=target, check_range=check_range
        )

    def decide(
        self,
        X: Rows,
        *,
        by: Column | None = None,
        context: Any = None,
        target: TargetLike = None,
        check_range: bool = True,
    ) -> "pl.DataFrame":
        """A polars table of prediction, floor, decision and reason."""
        query = self.__surefloor_query__(X)
        return self.certificate_.decide(
            **query, by=by, context=context, target=target, check_range=check_range
        )

    def get_metadata_routing(self) -> Any:
        """Asks for what the model asks for, unless the wrapper itself requests the weights."""
        own = super().get_metadata_routing()
        if own.fit.requests.get("sample_weight"):
            return own
        return fit_parameters.router(self.estimator).add_self_request(own)

    def __setstate__(self, state: dict[str, Any]) -> None:
        added = {"shape": "monotone", "sampled": None, "combine": "cells", "model_id": None}
        state = added | state
        super().__setstate__(
            {name.replace("_gappy", "_has_missing"): v for name, v in state.items()}
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = replace(get_tags(self.estimator).input_tags)
        return tags

    def _check_parameters(self, by: Column | None, reference: Any) -> Settings:
        settings = Settings.checked(
            self.delta, self.target, self.random_state, sampled=self.sampled, shape=self.shape,
            combine=self.combine, model_id=self.model_id,
        )  # fmt: skip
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

    def _fit_embed(self, X: Rows, reference: tuple[Rows, Column] | None) -> Any:
        if self.embed is None:
            return None
        # Without training rows it sees the certifying rows' features, but never their labels.
        return clone(self.embed).fit(*((X,) if reference is None else reference))

    def _certify(
        self, held: Held, reference: tuple[Rows, Column] | None, settings: Settings
    ) -> Fit:
        if self.assumption is not None:
            return self._model.fit_assumption(held, settings)
        possible = (self.embed_ is not None or self._finite_numbers) and reference is not None
        if not possible and (self.signals is True or (self.signals and self.embed_ is not None)):
            raise InputError(
                "distance signals need dense, finite numbers (pass embed=) and, with a "
                "FrozenEstimator, its training rows (pass reference= to fit)"
            )
        measured = reference if self.signals and possible else None
        per_class = settings.wants_classes(self.per_class)
        return self._model.fit_scores(held, measured, per_class, settings)

    @property
    def _model(self) -> TrainedModel:
        return TrainedModel(self.estimator_, self.embed_, self.assumption)

    def _ordered(self, X: Rows) -> Any:
        check_is_fitted(self, "certificate_")
        return containers.in_fitted_order(X, self._names)

    def __surefloor_query__(self, X: Rows) -> dict[str, Any]:
        """The certificate's arguments for these rows, which `audit` and `report` ask for too."""
        (X,) = indexable(self._ordered(X))
        usable = np.logical_not(containers.unreadable(X, self._has_missing).any(axis=1))
        return self._model.query(X, usable, fit_of(self).input("features") is not None)
