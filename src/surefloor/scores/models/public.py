"""`compare` and `cascade`."""

from collections.abc import Mapping

from surefloor.certificate import Settings, TargetLike
from surefloor.certificate.settings import Seed
from surefloor.data.arrays import Numbers
from surefloor.data.batches import in_memory
from surefloor.data.labels import Column
from surefloor.data.rows import gather
from surefloor.errors import InputError
from surefloor.scores.intake.arguments import Given, column_roles, read_scores
from surefloor.scores.models.models import ModelRows, naming
from surefloor.scores.models.result import Comparison, Costs, judge

Models = Mapping[str, tuple[Numbers, Column]]


def compare(
    models: Models, *, target: TargetLike = 0.95, delta: float = 0.05, by: Column | None = None,
    unit: Column | None = None, cost: Costs = None, random_state: Seed = 0,
) -> Comparison:  # fmt: skip
    """Certify several models so that you may choose any of them after seeing the results.

    Proof: docs/proofs/models.md.

    Parameters
    ----------
    models
        For each name, `(score, correct)` as `certify_scores` takes them, on the same rows.
    target, by, unit, random_state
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
    settings = Settings.checked(delta, target, random_state)
    return judge(_read(models, settings, by, unit), False, cost)


def cascade(
    models: Models, *, target: float = 0.95, delta: float = 0.05, by: Column | None = None,
    unit: Column | None = None, cost: Costs = None, random_state: Seed = 0,
) -> Comparison:  # fmt: skip
    """Certify a chain of models, in which each sees the rows that those before it passed on.

    The arguments, result and errors are those of `compare`, with the models in their order. Every
    model must have scored every labelled row. A later stage holds only for rows that all earlier
    stages gave the reason "low floor". Proof: docs/proofs/models.md.

    Examples
    --------
    >>> small = [0.9] * 200 + [0.5] * 200, [True] * 200 + [True, False] * 100
    >>> cascade({"small": small, "large": ([0.8] * 400, [True] * 400)}).table["accepted"].to_list()
    [0.5, 0.5]
    """
    settings = Settings.checked(delta, target, random_state)
    return judge(_read(models, settings, by, unit), True, cost)


def _read(models: Models, settings: Settings, by: object, unit: object) -> list[ModelRows]:
    if not (isinstance(models, Mapping) and models):
        raise InputError('models must be a dict such as {"small": (score, correct), ...}')
    read = []
    for name, pair in models.items():
        if not (isinstance(name, str) and name):
            raise InputError(f"a model's name must be text, not {name!r:.60}")
        with naming(name):
            if not (isinstance(pair, tuple | list) and len(pair) == 2) or pair[1] is None:
                raise InputError("give a pair, (score, correct)")
            intake = read_scores(in_memory(Given(*pair, by=by, unit=unit)), settings, False)
            rows = gather(intake.rows)
        read.append(ModelRows(name, intake.claim, rows, settings, column_roles(by=by, unit=unit)))
    return read
