"""Any scikit-learn classifier, with a floor for each prediction."""

from dataclasses import replace
from typing import Any, ClassVar, Self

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
from surefloor.certificate.targets import MaxMiss
from surefloor.data.arrays import (
    Bools,
    Floats,
    as_probability,
    column_names,
)
from surefloor.data.labels import Column, Labels, as_labels, complete_labels
from surefloor.data.splitting import also_among, without_training_note
from surefloor.errors import InputError, listing, warn
from surefloor.scores.intake.extractor import check_labels
from surefloor.scores.intake.outputs import from_one_hot
from surefloor.scores.ranking.means import FEWEST_IN_A_MEAN
from surefloor.sklearn import containers, fit_parameters, training
from surefloor.sklearn.containers import Rows, count_rows, take
from surefloor.sklearn.model import Held, Reference, TrainedModel, on_features
from surefloor.sklearn.scoring import model_classes
from surefloor.sklearn.watch import ModelWatch
from surefloor.stored.old_pickles import wrapper_state

_FOR_EMBED = 0.2  # the share of rows that fit it, where there are no training rows
_COPIES = (
    "many rows have copies or near-copies with the same label, so the copies of each counted as "
    "one unit; if a column names the items, pass it as groups= instead"
)
_NO_SIGNALS = (
    "distance signals and the outlier gate are off, as X is not a dense table of finite numbers; "
    "pass embed= to use them, or signals=False to silence this"
)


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
        trained, and all rows given to `fit` certify it: it must never have seen them. If it
        is later trained again in place, the wrapper refuses to give floors until it is refitted.
    target, delta, per_class, shape, sampled, combine, model_id, random_state
        As for `certify_scores`.
    max_miss
        As for `certify_outputs`.
    trust_labels
        With a `FrozenEstimator`, go on although y looks copied from the model's own answers.
    train_size
        The chance of each row going to training.
    signals
        Whether the floors also look at X. Distances to the training rows then give a better
        ranking and an outlier gate. With a `FrozenEstimator` and no `reference`, the labelled rows
        teach a second opinion instead. "auto" does so for dense numeric features, or with `embed`.
    embed
        A transformer from X to the dense numeric space that the signals look at. It is
        fitted on the training rows. A `FrozenEstimator` with no `reference` has none, so a fifth of
        the rows then fit `embed` and do not certify, unless `embed` is frozen too.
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
        max_miss: MaxMiss = None,
        trust_labels: bool = False,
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
        self.max_miss = max_miss
        self.trust_labels = trust_labels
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
        it too. Each of `by`, `groups` and `context` may also name columns of X, which new rows
        then bring with them. The model still gets all of X.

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
        frozen = isinstance(self.estimator, FrozenEstimator)
        if frozen and fit_params:
            raise InputError(
                f"a FrozenEstimator is not trained, so leave {min(fit_params)}= out: "
                + fit_parameters.NOT_WEIGHED
            )
        classes = model_classes(self.estimator) if frozen else []
        X, y, labels = _checked_rows(X, y, classes)
        settings.sampled.require_among([*labels.counts(), *classes])
        self._learn_columns(X, by=by, groups=groups, context=context)
        if len(self._named["groups"]) > 1:
            raise InputError("groups= names several columns; name the one that holds each unit")
        groups = self._column(X, "groups", groups)
        held = Held.checked(
            X, labels, self._column(X, "by", by), groups, self._column(X, "context", context)
        )

        notes: tuple[str, ...] = ()
        noise_free = self.assumption is not None and traits_of(self.assumption).noise_free
        if held.units is None and not noise_free:
            held = replace(held, units=training.items(X, labels, self._finite_numbers))
            notes = () if held.units is None else (_COPIES,)
        if frozen:
            check_labels(labels.counts(), classes)
            held, reference, left_out = self._take_trained(held, reference, classes)
        else:
            parameters = fit_parameters.routed(self.estimator, fit_params, groups)
            held, reference, left_out = self._train(held, y, parameters, settings.seed)
        notes += left_out
        held = self._fit_embed(held, reference, settings.seed)

        fit = self._certify(held, reference, settings)
        hoped = self.assumption is None and self.signals == "auto" and reference is not None
        if hoped and not self._has_space:
            notes += (_NO_SIGNALS,)
        warn(*notes)
        self._watch = ModelWatch(self.estimator_)
        self._watch_with(held.X)
        self.certificate_ = as_certificate(fit.with_header(notes=notes + fit.header.notes))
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
        query = self._query(X, by, context)
        return self.certificate_.floor(**query)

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
        query = self._query(X, by, context)
        return self.certificate_.accept(**query, target=target, check_range=check_range)

    def decide(
        self,
        X: Rows,
        *,
        by: Column | None = None,
        context: Any = None,
        target: TargetLike = None,
        check_range: bool = True,
    ) -> Any:
        """A polars table of prediction, floor, decision and reason; see also `set_output`."""
        query = self._query(X, by, context)
        table = self.certificate_.decide(**query, target=target, check_range=check_range)
        if getattr(self, "_sklearn_output_config", {}).get("transform") != "pandas":
            return table
        import pandas as pd

        columns = {column.name: column.to_numpy() for column in table}
        return pd.DataFrame(columns, index=X.index if hasattr(X, "iloc") else None)

    def set_output(self, *, transform: str | None = None) -> Self:
        """With "pandas", `decide` gives a pandas table that has X's index.

        "polars" and "default" give a polars table, and None changes nothing.
        """
        if transform not in (None, "default", "polars", "pandas"):
            raise InputError(f"transform={transform!r} must be 'pandas', 'polars' or 'default'")
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # `clone` keeps this name
        return self

    def get_metadata_routing(self) -> Any:
        """Asks for what the model asks for, unless the wrapper itself requests the weights."""
        requests = super().get_metadata_routing()
        if requests.fit.requests.get("sample_weight"):
            return requests
        return fit_parameters.router(self.estimator).add_self_request(requests)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = wrapper_state(state)
        if "estimator_" in state and "_watch" not in state:
            state["_watch"] = ModelWatch.unpickled(state["estimator_"])
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = replace(get_tags(self.estimator).input_tags)
        return tags

    def _check_parameters(self, by: Column | None, reference: Any) -> Settings:
        frozen = isinstance(self.estimator, FrozenEstimator)
        settings = Settings.checked(
            self.delta,
            self.target,
            self.random_state,
            sampled=self.sampled,
            shape=self.shape,
            combine=self.combine,
            model_id=self.model_id,
            max_miss=self.max_miss,
            # A model that is trained here cannot have made the labels.
            vet_labels=frozen and not self.trust_labels,
        )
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
        if reference is not None and not frozen:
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

    def _learn_columns(self, X: Rows, **arguments: Any) -> None:
        """Remember what X is like, and which of its columns each argument names."""
        self._names = column_names(X)
        self._named = {
            keyword: containers.named_columns(X, value, keyword)
            for keyword, value in arguments.items()
        }
        # The model copes with gaps in these columns.
        self._has_missing = np.asarray(containers.unreadable(X).any(axis=0))
        self._finite_numbers = containers.is_finite_table(containers.without(X, self._ids))

    @property
    def _ids(self) -> tuple[str, ...]:
        """Columns that the signals skip: a new unit's id says nothing about how usual it is."""
        return self._named.get("groups", ()) if self.assumption is None else ()

    def _column(self, X: Rows, keyword: str, given: Any) -> Any:
        """An argument's values: the columns of X that it named at the fit, or else as given."""
        names = self._named.get(keyword)
        if not names:
            return given
        if given is not None and containers.named_columns(X, given, keyword) != names:
            raise InputError(
                f"the fit took {keyword}= from X's column {listing(names)}, and so do new rows; "
                f"leave {keyword}= out"
            )
        table = containers.select(X, names)
        return table if keyword == "context" or len(names) > 1 else table[names[0]]

    def _take_trained(
        self, held: Held, reference: Reference | None, classes: list[Any]
    ) -> tuple[Held, Reference | None, tuple[str, ...]]:
        """Adopt a frozen model. Gives the rows that it never saw, its training rows, and notes."""
        self.estimator_ = self.estimator
        if reference is None:
            return held, None, ()
        known = containers.in_fitted_order(indexable(reference[0])[0], self._names)
        seen = also_among(containers.row_hashes(known), containers.row_hashes(held.X))
        notes = without_training_note(seen)
        return held.only(np.flatnonzero(~seen)), (known, from_one_hot(reference[1], classes)), notes

    def _train(
        self, every: Held, y: Any, parameters: dict[str, Any], seed: int
    ) -> tuple[Held, Reference | None, tuple[str, ...]]:
        """Train the model. Gives the rows that may certify it, its training rows, and notes."""
        # These floors hold for every label, so also for a model that was trained on their rows.
        shares_rows = self.embed is None and on_features(self.assumption)
        share = None if shares_rows else self.train_size
        rows, rest = training.split(every.X, every.labels, every.by, every.units, share, seed)
        reference = (take(every.X, rows), take(y, rows))
        parameters = fit_parameters.for_rows(parameters, rows, len(every.labels))
        self.estimator_ = clone(self.estimator).fit(*reference, **parameters)

        held = every.only(rest)
        notes = fit_parameters.weight_notes(parameters)
        if shares_rows:
            return held, reference, notes
        seen, left_out = fit_parameters.seen_in(parameters, self.estimator_, held.X)
        return held.only(np.flatnonzero(~seen)), reference, notes + left_out

    def _fit_embed(self, held: Held, reference: Reference | None, seed: int) -> Held:
        """Gives the rows that may still certify."""
        self.embed_ = None
        if self.embed is None:
            return held
        if reference is not None:
            self.embed_ = clone(self.embed).fit(*reference)
            return held
        if self.assumption is not None or not self.signals or not training.learns(self.embed):
            self.embed_ = clone(self.embed).fit(held.X, None)  # never their labels
            return held
        # Even with no labels, a transformer places its own rows differently from new ones.
        rows, rest = training.split(held.X, held.labels, held.by, held.units, _FOR_EMBED, seed)
        apart = take(held.X, rows)
        in_order = np.argsort(containers.row_hashes(apart))  # so that the file's order cannot show
        self.embed_ = clone(self.embed).fit(take(apart, in_order), None)
        return held.only(rest)

    @property
    def _has_space(self) -> bool:
        return self.embed_ is not None or self._finite_numbers

    def _certify(self, held: Held, reference: Reference | None, settings: Settings) -> Fit:
        if self.assumption is not None:
            return self._model.fit_assumption(held, settings)
        if self.signals is True and not self._has_space:
            raise InputError("the signals need dense, finite numbers; pass embed=")
        looks = bool(self.signals) and self._has_space
        if self.signals == "auto" and reference is not None:
            sizes = as_labels(reference[1], "reference y").counts().values()
            looks = looks and max(sizes, default=0) >= FEWEST_IN_A_MEAN
        return self._model.fit_scores(
            held, reference if looks else None, self.per_class, settings, with_features=looks
        )

    @property
    def _model(self) -> TrainedModel:
        return TrainedModel(self.estimator_, self.embed_, self.assumption, self._ids)

    def _ordered(self, X: Rows) -> Any:
        check_is_fitted(self, "certificate_")
        self._watch.settle()
        return containers.in_fitted_order(X, self._names)

    def _watch_with(self, X: Rows) -> None:
        if not on_features(self.assumption):  # whose floors hold for any model's labels
            self._watch.require_unchanged()
            self._watch.probe_with(X)

    def _query(self, X: Rows, by: Any, context: Any) -> dict[str, Any]:
        query = self.__surefloor_query__(X)
        query.pop("unit", None)  # only a check of the floors needs it
        for keyword, given in (("by", by), ("context", context)):
            query[keyword] = self._column(X, keyword, given)
        return query

    def __surefloor_query__(self, X: Rows) -> dict[str, Any]:
        """The certificate's arguments for these rows, which `audit` and `report` ask for too."""
        (X,) = indexable(self._ordered(X))
        usable = np.logical_not(containers.unreadable(X, self._has_missing).any(axis=1))
        self._watch_with(X if usable.all() else take(X, np.flatnonzero(usable)))
        features = fit_of(self).input("features")
        query = self._model.query(X, usable, features is not None and features.required)
        for keyword, fitted_as in (("by", "by"), ("context", "context"), ("unit", "groups")):
            if self._named.get(fitted_as):
                query[keyword] = self._column(X, fitted_as, None)
        return query


def _checked_rows(X: Rows, y: Any, classes: list[Any]) -> tuple[Rows, Any, Labels]:
    """X in a form that can be split, y as the model takes it, and y as labels."""
    if y is None:
        raise InputError("CertifiedClassifier requires y to be passed, but the target y is None")
    if hasattr(X, "shape") and not (containers.is_array_like(X) or hasattr(X, "__getitem__")):
        raise InputError(
            f"X is a {type(X).__name__}, which cannot be split by rows; pass the array or "
            "data frame that it was made from"
        )
    (X,) = indexable(X)
    y = column_or_1d(from_one_hot(y, classes), warn=True)
    labels = complete_labels(y, "y", count_rows(X))
    check_classification_targets(y)
    return X, y, labels
