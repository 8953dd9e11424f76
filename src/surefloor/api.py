"""The functions that make and load certificates: the one place that knows every kind."""

from importlib import import_module
from typing import Any, TypeVar

from surefloor.certificate import (
    Assumption,
    Certificate,
    Header,
    LabelCertificate,
    Settings,
    storage,
)
from surefloor.certificate.decisions import TargetLike
from surefloor.curves.bins import ScoredRows
from surefloor.curves.outputs import Outputs
from surefloor.curves.reader import Reader, check_labels
from surefloor.data.arrays import as_features
from surefloor.data.batches import Batches, in_memory
from surefloor.data.labels import complete_labels
from surefloor.data.rows import LabelledRows, reference_rows
from surefloor.errors import InputError, warn
from surefloor.methods.scores.fit import ScoreCertificate, fit_scores
from surefloor.support.files import PathLike

Fitted = TypeVar("Fitted", bound=Certificate)

# By name, so that loading one kind never imports another's dependencies.
_KINDS = {
    "scores": "surefloor.methods.scores.fit:ScoreCertificate",
    "risk": "surefloor.methods.risk.fit:RiskCertificate",
    "signals": "surefloor.methods.scores.signals:SignalCertificate",
    "grid": "surefloor.methods.grid.fit:GridCertificate",
    "lipschitz": "surefloor.methods.lipschitz:LipschitzCertificate",
    "margin": "surefloor.methods.margin:MarginCertificate",
    "realizable": "surefloor.methods.version_space:RealizableCertificate",
}


def certify_scores(
    score: Any,
    correct: Any,
    *,
    target: TargetLike = 0.95,
    delta: float = 0.05,
    by: Any = None,
    predictions: Any = None,
    per_class: bool = False,
    reverse: bool = False,
    features: Any = None,
    reference: tuple[Any, Any] | None = None,
    random_state: Any = 0,
) -> ScoreCertificate:
    """Floors on P(right | score, group) for any model, from held-out rows.

    Assumes that the chance of being right does not fall as the score rises. The model must not
    have been trained on these rows. Proofs: docs/proofs/band.md and docs/proofs/target-test.md.

    Parameters
    ----------
    score
        The model's confidence in each prediction, shape (n,). Only its order matters.
    correct
        Whether each prediction was right: booleans, or 0 and 1.
    target
        The floor that `accept` asks for, chosen before looking at the labels. A dict gives one for
        each predicted class (or, with no `predictions`, each group). None spends all of delta on
        the floors at large.
    delta
        The chance, over the labelled rows and the seed, that any floor is too high.
    by
        Each row's group. Every group gets floors of its own; a group not seen here gets 0.
    predictions
        Each row's predicted label, for `per_class` and the distance signals.
    per_class
        Give every predicted class floors of its own. A dict `target` implies it.
    reverse
        A lower score means surer, as with an uncertainty.
    features, reference
        Each row's numeric features, and the model's training rows `(X_train, y_train)`. With
        them, distances to the training rows sharpen the ranking, and outliers get floor 0.
        Proof: docs/proofs/signals.md.
    random_state
        The seed of the score bins, and of the split that the distance signals need.

    Examples
    --------
    >>> cert = certify_scores([0.9] * 100, [True] * 100)
    >>> cert.accept([0.8, 0.9])
    array([False,  True])
    """
    settings = Settings.checked(delta, target, random_state)
    per_class = wants_classes(per_class, settings, predictions is not None)
    reader = Reader(reverse=bool(reverse))
    rows = reader.scored(per_class, score, correct, predictions, by, features)
    certificate = certify_scored(in_memory(rows), reader, settings, _reference(reference, features))
    return _remembering(certificate, by=by, prediction=predictions)


def certify_outputs(
    matrix: Any,
    y: Any,
    *,
    classes: Any = None,
    kind: str = "proba",
    target: TargetLike = 0.95,
    delta: float = 0.05,
    by: Any = None,
    predictions: Any = None,
    per_class: bool = False,
    features: Any = None,
    reference: tuple[Any, Any] | None = None,
    random_state: Any = 0,
) -> ScoreCertificate:
    """Like `certify_scores`, from a model's probabilities or logits. Query it with a matrix.

    The prediction is the top class (the first on a tie), and the score is its probability.

    Parameters
    ----------
    matrix
        The model's outputs, shape (n, classes).
    y
        The true labels, shape (n,). One that the model does not know counts as wrong.
    classes
        The label of each column. By default a data frame's column names, else 0, 1, ...
    kind
        "proba" or "logits".
    predictions
        The label that the model returned, if it is not always the top class.
    """
    settings = Settings.checked(delta, target, random_state)
    matrix = as_features(matrix, "the matrix")
    outputs = Outputs.of(matrix, classes, kind)
    reader = Reader(outputs, own_predictions=predictions is not None)
    labels = complete_labels(y, "y", len(matrix.values))
    per_class = wants_classes(per_class, settings)
    rows = reader.scored(per_class, matrix, labels, predictions, by, features)
    check_labels(labels.counts(), outputs.classes)
    certificate = certify_scored(in_memory(rows), reader, settings, _reference(reference, features))
    return _remembering(certificate, by=by, prediction=predictions, label=y)


def _remembering(certificate: Fitted, **columns: Any) -> Fitted:
    """Keep the names of series, for the command line. Not a score's: `1 - s` keeps s's name."""
    names = ((role, getattr(column, "name", None)) for role, column in columns.items())
    known = tuple((role, (name,)) for role, name in names if name and isinstance(name, str))
    return certificate._with_header(columns=known)


def wants_classes(per_class: bool, settings: Settings, predicted: bool = True) -> bool:
    """A target for each class is only meaningful with floors for each predicted class."""
    return bool(per_class or (predicted and settings.targets.by_class))


def _reference(reference: Any, features: Any) -> LabelledRows | None:
    if (reference is None) != (features is None):
        raise InputError(
            "distance signals need both features= and reference=(X_train, y_train); "
            "give both or neither"
        )
    return None if reference is None else reference_rows(reference)


def certify_scored(
    rows: Batches[ScoredRows],
    reader: Reader,
    settings: Settings,
    reference: LabelledRows | None = None,
) -> ScoreCertificate:
    if reference is None:
        return _announced(fit_scores(rows, reader, settings))
    from surefloor.methods.scores.signals import fit_signals  # loads numba and scikit-learn

    return _announced(fit_signals(rows, reader, settings, reference))


def certify(
    X: Any,
    y: Any,
    assumption: Assumption,
    *,
    by: Any = None,
    delta: float = 0.05,
    target: TargetLike = 0.95,
    random_state: Any = 0,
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
        `Monotone`, `Lipschitz`, `Grid`, `Margin` or `Realizable`. Its docstring names its proof.
    by
        Each row's group, for `Monotone`. Every group gets floors of its own.
    delta
        The chance, over the labelled rows and the seed, that any floor is too high.
    target
        The floor that `accept` asks for: a number, a dict with one for each class, or None.
    random_state
        The seed of the methods that draw at random.
    n_jobs
        How many threads `Lipschitz` may use; None or -1 for all cores. It never changes a floor.
    """
    settings = Settings.checked(delta, target, random_state, n_jobs)
    require_assumption(assumption, grouped=by is not None)
    certificate = certify_batches(in_memory(LabelledRows.checked(X, y, by)), assumption, settings)
    return _remembering(certificate, by=by, label=y)


def require_assumption(assumption: object, grouped: bool) -> None:
    if not isinstance(assumption, Assumption):
        raise InputError(
            f"assumption={assumption!r:.60} is not an assumption; pass one such as "
            "Lipschitz(3.0) or Monotone(positive='fraud')"
        )
    if grouped and not assumption._takes_groups:
        raise InputError(
            f"{type(assumption).__name__} takes no by= (--by); its floors are already given all "
            "the features"
        )


def certify_batches(
    rows: Batches[LabelledRows], assumption: Assumption, settings: Settings
) -> LabelCertificate:
    certificate = assumption._certify(rows, settings)
    settings.targets.require(certificate._schema.classes)
    return _announced(certificate)


def _announced(certificate: Fitted) -> Fitted:
    for note in certificate.notes:
        warn(note)
    return certificate


def load(path: PathLike) -> Certificate:
    """Open a saved certificate. No code in the file is ever run."""
    file = storage.read(path)
    kind = file.text("kind")
    if kind not in _KINDS:
        raise InputError(
            f"{file.path} holds a certificate of kind {kind!r:.40}, which this surefloor does not "
            "know; upgrade surefloor"
        )
    module, name = _KINDS[kind].split(":")
    return getattr(import_module(module), name)._read(Header.read(file), file)
