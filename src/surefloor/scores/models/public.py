"""`compare` and `cascade`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from surefloor.certificate import Settings, TargetLike
from surefloor.certificate.options import Option, entry_point
from surefloor.certificate.settings import Seed
from surefloor.data.arrays import Bools, Numbers, as_floats
from surefloor.data.batches import gather, in_memory
from surefloor.data.class_scores import top_entries
from surefloor.data.labels import Column, Labels, as_labels
from surefloor.errors import InputError, row_number
from surefloor.scores.intake.arguments import Given, column_roles, read_scores
from surefloor.scores.models.costs import Costs
from surefloor.scores.models.models import ModelRows, naming
from surefloor.scores.models.result import (
    Cascade,
    Comparison,
    chained,
    compared,
    require_same_rows,
)

Models = Mapping[str, tuple[Numbers, Column] | tuple[Numbers, Column, Column]]


@entry_point(Option.COMPARE)
def compare(
    models: Models,
    *,
    target: TargetLike = 0.95,
    delta: float = 0.05,
    by: Column | None = None,
    unit: Column | None = None,
    per_class: bool | None = None,
    cost: Costs = None,
    trust_labels: bool = False,
    random_state: Seed = 0,
) -> Comparison:
    """Certify several models so that you may choose any of them after seeing the results.

    Proof: docs/proofs/models.md.

    Parameters
    ----------
    models
        For each name, `(score, correct)` or `(score, correct, predictions)` as `certify_scores`
        takes them, on the same rows.
    target, by, unit, per_class, trust_labels, random_state
        As for `certify_scores`.
    delta
        The maximum chance that any floor of any model is too high.
    cost
        What one row costs with each model, and with a person: `{"small": 0.1, "review": 50}`.

    Returns
    -------
    Comparison
        With `best`, `certificates`, `table` and `plot`.

    Raises
    ------
    InputError
        For a bad argument, or a missing or non-finite value in a row.
    AssumptionRefuted
        Only if every model is refuted.

    Examples
    --------
    >>> score = [0.9] * 100
    >>> compare({"old": (score, [True, False] * 50), "new": (score, [True] * 100)}).best
    'new'
    """
    settings = Settings.checked(delta, target, random_state, vet_labels=not trust_labels)
    read = [
        _read(name, given, settings, per_class) for name, given in _given(models, by, unit).items()
    ]
    return compared(read, cost)


@entry_point(Option.COMPARE)
def cascade(
    models: Models,
    *,
    target: float = 0.95,
    delta: float = 0.05,
    by: Column | None = None,
    unit: Column | None = None,
    per_class: bool | None = None,
    cost: Costs = None,
    trust_labels: bool = False,
    random_state: Seed = 0,
) -> Cascade:
    """Certify a chain of models, in which each sees the rows that those before it passed on.

    The arguments and errors are those of `compare`, with the models in their order. A later model
    may have NaN or None where it did not run, as in a log. Proof: docs/proofs/models.md.

    Returns
    -------
    Cascade
        With `certificate`, which is the whole cascade; and `table` and `plot`.

    Examples
    --------
    >>> small = [0.9] * 200 + [0.5] * 200, [True] * 200 + [True, False] * 100
    >>> chain = cascade({"small": small, "large": ([0.8] * 400, [True] * 400)}).certificate
    >>> chain.decide({"small": [0.9, 0.5]}).select("decision", "reason", "model").rows()
    [('accept', '', 'small'), ('review', 'next model', 'large')]
    """
    settings = Settings.checked(delta, target, random_state, vet_labels=not trust_labels)
    read: list[ModelRows] = []
    for name, given in _given(models, by, unit).items():
        ran = _ran(name, given) if read else None
        if ran is None:
            model = _read(name, given, settings, per_class)
        else:
            require_same_rows(name, len(ran), read[0])
            model = _read(name, _where_it_ran(name, given, ran), settings, per_class)
            model = model.among_all(ran, read[0].rows)
        # The commands and the exports must tell the models' columns apart.
        roles = ["score", "correct"]
        if model.rows.predictions is not None:
            roles.append("prediction")
        columns = tuple((role, (f"{name}_{role}",)) for role in roles)
        read.append(replace(model, columns=columns + column_roles(by=by, unit=unit)))
    return chained(read, cost)


def _given(models: Models, by: object, unit: object) -> dict[str, Given]:
    if not (isinstance(models, Mapping) and models):
        raise InputError('models must be a dict such as {"small": (score, correct), ...}')
    given = {}
    for name, columns in models.items():
        if not (isinstance(name, str) and name):
            raise InputError(f"a model's name must be text, not {name!r:.60}")
        if not (isinstance(columns, tuple | list) and len(columns) in (2, 3)) or columns[1] is None:
            raise InputError(
                f"model {name!r}: give a pair, (score, correct), or (score, correct, predictions)"
            )
        given[name] = replace(Given(*columns), by=by, unit=unit)
    return given


def _read(name: str, given: Given, settings: Settings, per_class: bool | None) -> ModelRows:
    with naming(name):
        intake = read_scores(in_memory(given), settings, per_class)
        rows = gather(intake.rows)
    return ModelRows(name, intake.claim, rows, settings, column_roles(by=given.by, unit=given.unit))


def _ran(name: str, given: Given) -> Bools | None:
    """Which rows the model scored; None if it scored all."""
    with naming(name):
        score = as_floats(top_entries(given.new)[0], "score")
        if score.ndim != 1 or not np.isnan(score).any():
            return None
        if np.isnan(score).all():
            raise InputError("it has no score for any row; leave it out")
    return ~np.isnan(score)


def _where_it_ran(name: str, given: Given, ran: Bools) -> Given:
    def kept(column: object, keyword: str) -> Labels | None:
        if column is None:
            return None
        labels = as_labels(column, keyword, len(ran))
        missing = ran & (labels.codes < 0)
        if missing.any():
            raise InputError(f"{row_number(int(missing.argmax()))} has a score, but no {keyword}")
        return labels[ran]

    score, top = top_entries(given.new)
    predictions = top if given.predictions is None else given.predictions
    with naming(name):
        outcome = kept(given.outcome, "correct")
        return Given(as_floats(score, "score")[ran], outcome, kept(predictions, "predictions"))
