"""The public functions that make and load certificates."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np

from surefloor.certificate import (
    Assumption,
    Certificate,
    Fit,
    LabelCertificate,
    Settings,
    TargetLike,
    as_certificate,
)
from surefloor.certificate.assumption import fit_under, traits_of
from surefloor.certificate.options import Option, entry_point, require_combinable
from surefloor.certificate.sampling import Rates
from surefloor.certificate.settings import Combine, Seed, Shape
from surefloor.certificate.targets import MaxMiss
from surefloor.data.arrays import Numbers
from surefloor.data.batches import Batches, in_memory
from surefloor.data.files import PathLike
from surefloor.data.identities import id_hashes
from surefloor.data.labels import Column
from surefloor.data.rows import LabelledRows, reference_rows
from surefloor.data.units import one_per_unit
from surefloor.errors import InputError
from surefloor.scores.campaign import Candidates, SequentialCertificate, SequentialFit, begin
from surefloor.scores.draft import Draft
from surefloor.scores.fitting import SAMPLE, fit_curves
from surefloor.scores.intake.arguments import (
    Given,
    Intake,
    column_roles,
    is_outputs,
    read_outputs,
    read_risk_pool,
    read_scores,
)
from surefloor.scores.monotone import Monotone
from surefloor.stored.opening import open_certificate


@entry_point(Option.VERDICTS)
def certify_scores(
    score: Numbers,
    correct: Column,
    *,
    target: TargetLike = 0.95,
    delta: float = 0.05,
    by: Column | None = None,
    predictions: Column | None = None,
    per_class: bool | None = None,
    reverse: bool = False,
    features: Numbers | None = None,
    y: Column | None = None,
    reference: tuple[Numbers, Column] | None = None,
    context: Any = None,
    unit: Column | None = None,
    whole: bool = False,
    sampled: Rates = None,
    shape: Shape = "monotone",
    combine: Combine = "cells",
    meaning: str | None = None,
    trust_labels: bool = False,
    model_id: str | None = None,
    random_state: Seed = 0,
) -> Certificate:
    """Floors on P(right | score, group) for any model, from held-out rows.

    Assumes that the chance of being right does not fall as the score rises. The model must not
    have been trained on these rows. Proofs: docs/proofs/band.md and docs/proofs/target-test.md.

    Parameters
    ----------
    score
        The model's confidence in each prediction, shape (n,). Only its order matters. Several
        signals, shape (n, k), are combined into a learned ranking, and the floor is conditional on
        that ranking alone. Put the best one first. Give a rating or a pass/fail check as `by`.
    correct
        Whether each prediction was right: booleans, or 0 and 1.
    target
        The floor that `accept` asks for, chosen before looking at the labels. A dict gives one for
        each predicted class (or, with no `predictions`, each group). With None, no part of delta is
        reserved for a target.
    delta
        The maximum chance, over the labelled rows and the seed, that any floor is too high.
    by
        Each row's group. With several columns, each combination of values is a group. Every group
        gets floors of its own; a group not seen here gets 0.
    predictions
        Each row's predicted label. New rows then need theirs, if classes have floors of their own
        or one of them is weak.
    per_class
        Give every predicted class floors of its own. By default, two classes get them and more are
        pooled. False pools two as well. A dict `target` implies True.
    reverse
        A lower score means more confident, as with an uncertainty.
    features
        Each row's embedding, or any numeric columns. Half of the rows then teach a second opinion
        on each prediction, which joins the score in a learned ranking. If that accepts no more
        than the score alone, the score is used. No row is kept. Proof: docs/proofs/signals.md.
    y
        The true labels, with `features` and `predictions`. They teach more than `correct` does.
    reference
        The model's training rows `(X_train, y_train)`, in the terms of `features`. Distances to
        them then take the second opinion's place, and outliers get floor 0.
    context
        Other columns that are known at prediction time, as a data frame or a dict. The fit finds
        weak segments in it, whose rows get floor 0, and certifies the other rows. See
        `Certificate.segments` and docs/segments.md. Proof: docs/proofs/segments.md.
    unit
        Each row's unit, such as a patient. Rows of a unit are dependent, so one of each is kept
        in each group. Proof: docs/proofs/sampling.md.
    whole
        Certify whole units, such as documents. A unit's score is its lowest, and it is right only
        if all its rows are. Give a field that the model missed as a wrong row with no score. New
        rows then need `unit` too. See docs/extraction.md. Proof: docs/proofs/whole.md.
    sampled
        The sampling rate of each true label: `{"legit": 0.1}`. Labels that are not named were all
        kept. Floors are then far higher with `per_class`.
    shape
        "unimodal" assumes only that accuracy has one peak, for models that are less often right
        at their very highest scores. Proof: docs/proofs/unimodal.md.
    combine
        "additive" assumes that each group column shifts the log-odds, and so shares evidence
        between the combinations. Proof: docs/proofs/additive.md.
    meaning
        What `correct` means, if not that the prediction equals the label. The guarantee names it.
    trust_labels
        Go on although the labels look copied from the model, as when errors stop dead at some
        score. Use it only if each was checked. See docs/proofs/made-labels.md.
    model_id
        Any text that names the model. The certificate keeps it, and the commands check it.
    random_state
        The seed of the score bins, and of the split that a learned ranking needs.

    Returns
    -------
    Certificate

    Raises
    ------
    InputError
        For a bad argument, or a missing or non-finite value in a row.
    AssumptionRefuted
        If the rows contradict the assumption.

    Examples
    --------
    >>> cert = certify_scores([0.9] * 100, [True] * 100)
    >>> cert.accept([0.8, 0.9])
    array([False,  True])
    """
    settings = Settings.checked(
        delta,
        target,
        random_state,
        whole=whole,
        sampled=sampled,
        shape=shape,
        combine=combine,
        meaning=meaning,
        model_id=model_id,
        vet_labels=not trust_labels,
    )
    if y is not None and (features is None or predictions is None or reference is not None):
        raise InputError(
            "y= only teaches the second opinion, which takes features= and predictions= and no "
            "reference=; leave y= out"
        )
    correct = _required(correct, "correct")
    given = Given(score, correct, predictions, by, features, unit, context, truth=y)
    intake = read_scores(in_memory(given), settings, per_class, reverse)
    fit = fit_curves(intake, settings, _reference(reference, features))
    return _remembering(fit, by=by, prediction=predictions, unit=unit)


def certify_outputs(
    matrix: Numbers,
    y: Column,
    *,
    classes: Column | None = None,
    kind: Literal["proba", "logits"] = "proba",
    target: TargetLike = 0.95,
    delta: float = 0.05,
    by: Column | None = None,
    predictions: Column | None = None,
    per_class: bool | None = None,
    features: Numbers | None = None,
    reference: tuple[Numbers, Column] | None = None,
    context: Any = None,
    unit: Column | None = None,
    whole: bool = False,
    max_miss: MaxMiss = None,
    sampled: Rates = None,
    shape: Shape = "monotone",
    combine: Combine = "cells",
    trust_labels: bool = False,
    model_id: str | None = None,
    random_state: Seed = 0,
) -> Certificate:
    """Like `certify_scores`, from a model's probabilities or logits. Query it with a matrix.

    The prediction is the top class (the first on a tie), and the score is its probability.

    Parameters
    ----------
    matrix
        The model's outputs, shape (n, classes). A single column is a sigmoid output, for the second
        of two classes. Rows may also name their classes, as a Hugging Face pipeline's dicts do; if
        they hold only the top few, the top one is the prediction. See docs/outputs.md.
    y
        The true labels, shape (n,) or one-hot. A label that the model lacks counts as wrong.
    classes
        The label of each column. By default a data frame's column names, else 0, 1, ...
    kind
        "proba" or "logits".
    predictions
        The label that the model returned, if it is not always the top class.
    max_miss
        The most of a true class that may be accepted with another label: `{"fraud": 0.1}`. It is
        an average over the class, not a floor. Proof: docs/proofs/misses.md.

    Returns
    -------
    Certificate

    Raises
    ------
    InputError
        For a bad argument, or a missing or non-finite value in a row.
    AssumptionRefuted
        If the rows contradict the assumption.

    Examples
    --------
    >>> cert = certify_outputs([[0.1, 0.9]] * 100, ["b"] * 100, classes=["a", "b"])
    >>> cert.accept([[0.4, 0.6], [0.1, 0.9]])
    array([False,  True])
    """
    settings = Settings.checked(
        delta,
        target,
        random_state,
        whole=whole,
        max_miss=max_miss,
        sampled=sampled,
        shape=shape,
        combine=combine,
        model_id=model_id,
        vet_labels=not trust_labels,
    )
    given = Given(matrix, _required(y, "y"), predictions, by, features, unit, context)
    intake = read_outputs(in_memory(given), settings, per_class, classes, kind)
    fit = fit_curves(intake, settings, _reference(reference, features))
    return _remembering(fit, by=by, prediction=predictions, label=y, unit=unit)


def _required(outcome: Column | None, name: str) -> Column:
    if outcome is None:
        raise InputError(f"{name} is None; give one value per row. With no labels yet, use start()")
    return outcome


def _remembering(fit: Fit, **columns: object) -> Certificate:
    return as_certificate(fit.with_header(columns=column_roles(**columns)))


def _reference(reference: object, features: object) -> Batches[LabelledRows] | None:
    if reference is not None and features is None:
        raise InputError("reference= needs the labelled rows' own features; pass features= too")
    return None if reference is None else in_memory(reference_rows(reference))


@entry_point(Option.CERTIFY)
def certify(
    X: Numbers,
    y: Column,
    assumption: Assumption,
    *,
    by: Column | None = None,
    context: Any = None,
    unit: Column | None = None,
    max_miss: MaxMiss = None,
    sampled: Rates = None,
    combine: Combine = "cells",
    delta: float = 0.05,
    target: TargetLike = 0.95,
    trust_labels: bool = False,
    model_id: str | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> LabelCertificate:
    """Floors on P(label | features), from labelled rows and an assumption.

    Parameters
    ----------
    X
        Numeric features, shape (n, d), or one risk score a row for `Monotone`.
    y
        The true labels, shape (n,), of any type. Matched to `X` by position.
    assumption
        `Monotone`, `Logistic`, `Lipschitz`, `Grid`, `Margin` or `Realizable`. Its docstring names
        its proof.
    by
        Each row's group, for `Monotone`. Every group gets floors of its own.
    context, unit, sampled, combine, trust_labels, model_id
        As for `certify_scores`. `sampled` is for `Monotone` and `Logistic`, and `context` and
        `combine` for `Monotone`.
    max_miss
        As for `certify_outputs`. It is for `Monotone`.
    delta
        The maximum chance, over the labelled rows and the seed, that any floor is too high.
    target
        The floor that `accept` asks for: a number, a dict with one for each class, or None.
    random_state
        The seed of the methods that draw at random.
    n_jobs
        How many threads `Lipschitz` may use; None or -1 for all cores. It never changes a floor.

    Returns
    -------
    Certificate
        With `class_floors` and `predict` too.

    Raises
    ------
    InputError
        For a bad argument, or a missing or non-finite value in a row.
    AssumptionRefuted
        If the rows contradict the assumption.

    Examples
    --------
    >>> import surefloor as sf
    >>> certify([1, 2, 5, 6], [0, 0, 1, 1], sf.Realizable("thresholds")).class_floors([0, 3])
    array([[1., 0.],
           [0., 0.]])
    """
    settings = Settings.checked(
        delta,
        target,
        random_state,
        n_jobs,
        max_miss=max_miss,
        sampled=sampled,
        combine=combine,
        model_id=model_id,
        vet_labels=not trust_labels,
    )
    traits_of(assumption, by is not None)
    rows = LabelledRows.checked(X, y, by, unit, context)
    fit = fit_under(assumption, in_memory(rows), settings)
    return cast("LabelCertificate", _remembering(fit, by=by, label=y, unit=unit))


@entry_point(Option.START)
def start(
    pool: Numbers,
    *,
    assumption: Monotone | None = None,
    target: TargetLike = 0.95,
    budget: int | None = None,
    delta: float = 0.05,
    by: Column | None = None,
    predictions: Column | None = None,
    per_class: bool | None = None,
    reverse: bool = False,
    classes: Column | None = None,
    kind: Literal["proba", "logits"] = "proba",
    unit: Column | None = None,
    ids: Column | None = None,
    meaning: str | None = None,
    model_id: str | None = None,
    random_state: Seed = 0,
) -> SequentialCertificate:
    """Begin a certificate that chooses rows to label, and takes their labels over time.

    Its floors are those of `certify_scores`, under the same assumption. They are 0 at first, and
    one delta covers them at every update. Proof: docs/proofs/sequential.md.

    Parameters
    ----------
    pool
        Unlabelled rows like those to come: scores of shape (n,), or outputs of shape (n, classes).
    assumption
        `Monotone(positive=...)` makes the pool a risk score, with floors for both labels.
    budget
        How many labels `pick` will ask for, in about five rounds. The floors are tuned for this
        number. Leave it out if labels will keep arriving.
    target, delta, by, predictions, per_class, reverse, meaning, model_id, random_state
        As for `certify_scores`. None of them can change later.
    unit, ids
        Each row's unit, such as a customer. One row of each unit is drawn from the pool now,
        and only that row counts. `ids` identifies it; the default id is the row's position.
    classes, kind
        For outputs, as for `certify_outputs`. For a risk score, `classes` are the two labels; by
        default those that `target` names, or 0 and 1.

    Returns
    -------
    SequentialCertificate
        A `Certificate` with `pick` and `update`.

    Raises
    ------
    InputError
        For a bad argument, or a missing or non-finite value in a row.

    Examples
    --------
    >>> import numpy as np
    >>> score = np.linspace(0, 1, 5000)
    >>> correct = score > 0.3
    >>> cert = start(score, target=0.9, budget=300)
    >>> while len(rows := cert.pick(score)):
    ...     cert = cert.update(score[rows], correct[rows], ids=rows)
    >>> cert.accept([0.2, 0.6])
    array([False,  True])
    """
    settings = Settings.checked(delta, target, random_state, meaning=meaning, model_id=model_id)
    if ids is not None and unit is None:
        raise InputError("start needs ids= only with unit=; give them to `pick` and `update`")
    given = in_memory(Given(pool, None, predictions, by, unit=unit))
    if assumption is not None:
        if not isinstance(assumption, Monotone):
            raise InputError("start takes only assumption=Monotone(...); for others use certify")
        if per_class or reverse or predictions is not None or kind != "proba":
            raise InputError(
                "a risk score takes no predictions=, per_class=, reverse= or kind=; leave them out"
            )
        intake = read_risk_pool(given, settings, assumption.positive, classes)
    elif not is_outputs(pool) and classes is None and kind == "proba":
        intake = read_scores(given, settings, per_class, reverse)
    elif reverse:
        raise InputError("reverse=True goes with one score a row, not with outputs; leave it out")
    else:
        intake = read_outputs(given, settings, per_class, classes, kind)
    fit = start_campaign(intake, settings, budget)
    if unit is not None:
        hashes = id_hashes(np.arange(len(id_hashes(unit, "unit"))) if ids is None else ids, "ids")
        fit = fit.with_ids(in_memory(Candidates(fit.query(pool, predictions, by), hashes, 0, unit)))
    return cast(
        "SequentialCertificate", _remembering(fit, by=by, prediction=predictions, unit=unit)
    )


def start_campaign(intake: Intake, settings: Settings, budget: int | None) -> SequentialFit:
    require_combinable(settings.options | {Option.START})
    draft = Draft.of(intake, settings)
    require_combinable(draft.options | {Option.START})
    draft = SAMPLE.learn(draft)
    sample = draft.sample
    if draft.units is not None:  # not one for each group too: one group's labels steer the others
        sample = sample.of(one_per_unit(draft.units, settings.seed))
    return begin(sample, intake.claim, replace(draft.settings, notes=draft.notes), budget)


def load(path: PathLike) -> Certificate:
    """Open a saved certificate. No code in the file is ever run.

    Returns
    -------
    Certificate

    Raises
    ------
    InputError
        If the file is missing, damaged, not a certificate, or from a newer release.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     certify_scores([0.9] * 100, [True] * 100).save(f"{folder}/model.sfc")
    ...     load(f"{folder}/model.sfc").target
    0.95
    """
    try:
        with Path(path).open("rb") as file:
            return open_certificate(file, os.fspath(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
