"""The result of a comparison or a cascade: its certificates, shares and costs."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

from surefloor.certificate import Certificate, as_certificate
from surefloor.certificate.promise import percent
from surefloor.data.display import Block, Displayed, TextTable, as_text
from surefloor.data.text import amount
from surefloor.errors import AssumptionRefuted, InputError, counted, listing, warn
from surefloor.scores.models.chain import in_turn
from surefloor.scores.models.models import ModelRows, Outcome, each_alone

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes

REVIEW = "review"
Costs = Mapping[str, float] | None


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """Several models on the same rows. Shares and costs are estimates, from the labelled rows.

    Attributes
    ----------
    certificates
        By name. A model that was refuted, or that no labelled row reached, has none.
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
        The stages that do not pay for themselves.
    """

    certificates: dict[str, Certificate]
    table: "pl.DataFrame"
    best: str | None
    accepted: float
    cost: float | None
    refuted: dict[str, str]
    notes: tuple[str, ...]
    _summary: tuple[str, ...]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the share that each model accepts, and its cost. Returns `ax`, or new axes."""
        from surefloor.report.charts.comparison import draw

        return draw(self.table, ax)

    def _blocks(self) -> list[Block]:
        table = self.table.drop("refuted")
        heads = [name.replace("_", " ") for name in table.columns]
        rows = [[_cell(*pair) for pair in row.items()] for row in table.iter_rows(named=True)]
        refuted = (f"{name!r} has no certificate: {why}." for name, why in self.refuted.items())
        opening, *rest = self._summary
        return [opening, TextTable(heads, rows, most=None), *rest, *self.notes, *refuted]

    def __repr__(self) -> str:
        return as_text(self._blocks())


def judge(models: Sequence[ModelRows], chained: bool, costs: Costs) -> Comparison:
    import polars as pl

    _check(models, costs)
    stages = in_turn(models) if chained else []
    alone = each_alone(models)
    outcomes = stages or alone
    refuted = {one.name: _advice(one.refuted) for one in outcomes if one.refuted}
    if len(refuted) == len(models):
        name, why = next(iter(refuted.items()))
        raise AssumptionRefuted(f"every model is refuted. For {name!r}, {why}")
    best = min((one for one in alone if one.fit), key=lambda o: _loss([o], costs), default=None)
    used = stages or [one for one in alone if one is best]
    accepted, cost = sum(one.accepted for one in used), _cost(used, costs)

    columns: dict[str, list[Any]] = {"model": [one.name for one in outcomes]}
    if chained:
        columns["reached"] = [one.reached for one in stages]
    columns["accepted"] = [one.accepted for one in outcomes]
    if costs and chained:
        columns["cost"] = [_cost(stages[: at + 1], costs) for at in range(len(stages))]
    if chained:
        columns["accepted_alone"] = [one.accepted for one in alone]
    if costs:
        columns["cost_alone" if chained else "cost"] = [_cost([one], costs) for one in alone]
    columns["refuted"] = [one.name in refuted for one in outcomes]

    settings = models[0].settings
    summary = [
        f"{'A cascade' if chained else 'A comparison'} of {counted(len(models), 'model')} at the "
        f"target {settings.targets}, on {counted(len(models[0].rows.score), 'labelled row')}. "
        f"All the certificates hold at once, with {percent(1 - settings.delta)} confidence, if "
        f"accuracy does not fall as a score rises{', among the rows that reach it' * chained}. "
        "Shares and costs are estimates, for all rows."
    ]
    if chained:
        summary.append(
            f"The cascade {_achieves(used, costs)}. Give a stage only the rows that each stage "
            "before it passed on with the reason 'low floor': it promises nothing for others."
        )
    if best:
        summary.append(f"The best single model is {best.name!r}: it {_achieves([best], costs)}.")
    warn(*(f"model {name!r} has no certificate: {why}" for name, why in refuted.items()))
    warn(*(f"model {o.name!r}: {_advice(n)}" for o in used if o.fit for n in o.fit.header.notes))
    return Comparison(
        {one.name: as_certificate(one.fit) for one in outcomes if one.fit}, pl.DataFrame(columns),
        best.name if best else None, accepted, cost, refuted, _idle(models, stages, costs),
        tuple(summary),
    )  # fmt: skip


def _advice(text: str) -> str:
    """A fit's own words may name an option that a comparison does not take."""
    alone = re.search(r"\(--(shape|per-class|reverse|risk|context)\b", text)
    return text + ". That option needs a fit of this model alone (`surefloor fit`)" * bool(alone)


def _idle(models: Sequence[ModelRows], stages: Sequence[Outcome], costs: Costs) -> tuple[str, ...]:
    notes = []
    for stage in (one for one in stages if not one.refuted):
        if not stage.fit:
            notes.append(f"No labelled row reaches {stage.name!r}, so it has no certificate.")
            continue
        if not (costs or stage.accepted):
            notes.append(f"{stage.name!r} does not pay for itself: it accepts no rows.")
        elif costs:
            others = [model for model in models if model.name != stage.name]
            without = _loss(in_turn(others) if others else [], costs)
            if without <= _loss(stages, costs):
                notes.append(
                    f"{stage.name!r} does not pay for itself: without it, a row would cost "
                    f"{amount(without)}."
                )
    return tuple(notes)


def _cost(stages: Sequence[Outcome], costs: Costs) -> float | None:
    return _loss(stages, costs) if costs else None


def _loss(stages: Sequence[Outcome], costs: Costs) -> float:
    """The expected cost of a row; without costs, the share that goes to review."""
    left = 1 - sum(one.accepted for one in stages)
    if not costs:
        return left
    return float(left * costs[REVIEW] + sum(one.reached * costs[one.name] for one in stages))


def _achieves(stages: Sequence[Outcome], costs: Costs) -> str:
    words = f"accepts {sum(one.accepted for one in stages):.1%} of the rows"
    return f"{words}, and a row costs {amount(_loss(stages, costs))}" if costs else words


def _cell(column: str, value: Any) -> str:
    return value if column == "model" else amount(value) if "cost" in column else f"{value:.1%}"


def _check(models: Sequence[ModelRows], costs: Costs) -> None:
    first, names = models[0], [model.name for model in models]
    if not first.settings.targets:
        raise InputError("models are compared by the rows that they accept; give a target")
    for model in models:
        if len(model.rows.score) != len(first.rows.score):
            raise InputError(
                f"model {model.name!r} has {counted(len(model.rows.score), 'row')}, and "
                f"{first.name!r} has {len(first.rows.score):,}; give every model the same rows, "
                "in the same order"
            )
    if costs is None:
        return
    if REVIEW in names:
        raise InputError(f"in cost= (--cost), {REVIEW!r} stands for a person; rename that model")
    if not isinstance(costs, Mapping) or set(costs) != {*names, REVIEW}:
        raise InputError(
            f"cost= (--cost) must give the cost of a row for {listing(names, 20)} and "
            f"{REVIEW!r}, and for nothing else"
        )
    for name, cost in costs.items():
        if not (isinstance(cost, Real) and 0 <= float(cost) < math.inf):
            raise InputError(f"the cost of {name!r} is {cost!r}; give a number, 0 or more")
