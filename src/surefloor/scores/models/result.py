"""The result of a comparison or a cascade: its certificates, shares and costs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from surefloor.certificate import Certificate, as_certificate
from surefloor.certificate.promise import percent
from surefloor.data.display import Block, Displayed, TextTable, as_text
from surefloor.data.text import amount
from surefloor.errors import AssumptionRefuted, InputError, counted, warn
from surefloor.scores.models.chain import as_one_fit, in_turn
from surefloor.scores.models.costs import Costs, advice, check_costs, loss
from surefloor.scores.models.fitted import CascadeCertificate
from surefloor.scores.models.models import ModelRows, Outcome, each_alone

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Displayed):
    """Several models on the same rows. Shares and costs are estimates, from the labelled rows.

    Attributes
    ----------
    table
        A polars table: model, accepted (the share of all rows), refuted, and cost where given. A
        cascade adds reached, accepted_alone and cost_alone; its cost is that of stopping there.
    best
        The single model that costs least, or without costs accepts most. None if all are refuted.
    accepted, cost
        The share that is accepted, and the expected cost of a row: of `best`, or of the cascade.
    refuted
        Why, for each model that was.
    notes
        For a cascade, a choice that would cost less; without costs, the stages that accept nothing.
    """

    table: "pl.DataFrame"
    best: str | None
    accepted: float
    cost: float | None
    refuted: dict[str, str]
    notes: tuple[str, ...] = ()
    _summary: tuple[str, ...]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the share that each model accepts, and its cost. Returns `ax`, or new axes."""
        from surefloor.report.charts.comparison import draw

        return draw(self.table, ax)

    def _blocks(self) -> list[Block]:
        table = self.table.drop("refuted")
        heads = [name.replace("_", " ") for name in table.columns]
        if "reached" in heads:
            heads = ["cost, stopping here" if head == "cost" else head for head in heads]
        rows = [[_cell(*pair) for pair in row.items()] for row in table.iter_rows(named=True)]
        refuted = (f"{name!r} has no certificate: {why}." for name, why in self.refuted.items())
        opening, *rest = self._summary
        return [opening, TextTable(heads, rows, most=None), *rest, *self.notes, *refuted]

    def __repr__(self) -> str:
        return as_text(self._blocks())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """What `compare` found. `certificates` has one for each model that was not refuted, by name."""

    certificates: dict[str, Certificate]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Cascade(Result):
    """What `cascade` found. `certificate` is the whole cascade."""

    certificate: CascadeCertificate


def compared(models: Sequence[ModelRows], costs: Costs) -> Comparison:
    import polars as pl

    _check(models, costs)
    alone = each_alone(models)
    refuted = _refuted(alone)
    best = _best(alone, costs)
    assert best is not None and best.fit is not None
    columns = {
        "model": [outcome.name for outcome in alone],
        "accepted": [outcome.accepted for outcome in alone],
        "cost": [loss([outcome], costs) for outcome in alone] if costs else None,
        "refuted": [outcome.name in refuted for outcome in alone],
    }
    warn(*(f"model {best.name!r}: {_with_remedy(note)}" for note in best.fit.header.notes))
    return Comparison(
        certificates={model.name: as_certificate(model.fit) for model in alone if model.fit},
        table=pl.DataFrame({name: column for name, column in columns.items() if column}),
        best=best.name,
        accepted=best.accepted,
        cost=loss([best], costs) if costs else None,
        refuted=refuted,
        _summary=(_opening("comparison", models, ""), _about_the_best(best, costs)),
    )


def chained(models: Sequence[ModelRows], costs: Costs) -> Cascade:
    import polars as pl

    _check(models, costs)
    chain = in_turn(models)
    stages = chain.outcomes
    refuted = _refuted(stages)
    fit = as_one_fit(models, chain)
    alone = each_alone(models)
    best = _best(alone, costs)

    # A model that ran on only some rows has no figures of its own.
    known = [outcome if outcome.fit or outcome.refuted else None for outcome in alone]
    stopping = [loss(stages[: place + 1], costs) for place in range(len(stages))]
    columns: dict[str, list[Any] | None] = {
        "model": [stage.name for stage in stages],
        "reached": [stage.reached for stage in stages],
        "accepted": [stage.accepted for stage in stages],
        "cost": stopping if costs else None,
        "accepted_alone": [outcome and outcome.accepted for outcome in known],
        "cost_alone": [outcome and loss([outcome], costs) for outcome in known] if costs else None,
        "refuted": [stage.name in refuted for stage in stages],
    }
    summary = [
        _opening("cascade", models, ", among the rows that reach it"),
        f"The cascade {_achieves(stages, costs)}.",
    ]
    if best and all(known):
        summary.append(_about_the_best(best, costs))
    warn(*map(_with_remedy, fit.header.notes))
    return Cascade(
        certificate=CascadeCertificate(fit),
        table=pl.DataFrame({name: column for name, column in columns.items() if column}),
        best=best.name if best else None,
        accepted=sum(stage.accepted for stage in stages),
        cost=loss(stages, costs) if costs else None,
        refuted=refuted,
        notes=advice(models, stages, alone, costs),
        _summary=tuple(summary),
    )


def _check(models: Sequence[ModelRows], costs: Costs) -> None:
    first = models[0]
    if not first.settings.targets:
        raise InputError("models are compared by the rows that they accept; give a target")
    for model in models:
        require_same_rows(model.name, len(model.rows.score), first)
    check_costs([model.name for model in models], costs)


def require_same_rows(name: str, rows: int, first: ModelRows) -> None:
    if rows != len(first.rows.score):
        raise InputError(
            f"model {name!r} has {counted(rows, 'row')}, and {first.name!r} has "
            f"{len(first.rows.score):,}; give every model the same rows, in the same order"
        )


def _refuted(outcomes: Sequence[Outcome]) -> dict[str, str]:
    """Why, by name. It warns of each, and raises if no model is left."""
    refuted = {model.name: _with_remedy(model.refuted) for model in outcomes if model.refuted}
    if not any(outcome.fit for outcome in outcomes):
        name, why = next(iter(refuted.items()))
        which = "" if len(refuted) == len(outcomes) else " that scored all the rows"
        raise AssumptionRefuted(f"every model{which} is refuted. For {name!r}, {why}")
    warn(*(f"model {name!r} has no certificate: {why}" for name, why in refuted.items()))
    return refuted


def _with_remedy(text: str) -> str:
    """A fit's own words may name an option that a comparison does not take."""
    if re.search(r"\(--(shape|reverse|risk|context)\b", text):
        return f"{text}. That option needs a fit of this model alone (`surefloor fit`)"
    return text


def _best(alone: Sequence[Outcome], costs: Costs) -> Outcome | None:
    fitted = (outcome for outcome in alone if outcome.fit)
    return min(fitted, key=lambda outcome: loss([outcome], costs), default=None)


def _opening(what: str, models: Sequence[ModelRows], scope: str) -> str:
    settings = models[0].settings
    return (
        f"A {what} of {counted(len(models), 'model')} at the target {settings.targets}, on "
        f"{counted(len(models[0].rows.score), 'labelled row')}. All the floors hold at once, with "
        f"{percent(1 - settings.delta)} confidence, if a model's accuracy does not fall as its "
        f"score rises{scope}. Shares and costs are estimates, for all rows."
    )


def _about_the_best(best: Outcome, costs: Costs) -> str:
    return f"The best single model is {best.name!r}: it {_achieves([best], costs)}."


def _achieves(stages: Sequence[Outcome], costs: Costs) -> str:
    words = f"accepts {sum(stage.accepted for stage in stages):.1%} of the rows"
    return f"{words}, and a row costs {amount(loss(stages, costs))}" if costs else words


def _cell(column: str, value: Any) -> str:
    if column == "model":
        return str(value)
    if value is None:
        return "–"
    return amount(value) if "cost" in column else f"{value:.1%}"
