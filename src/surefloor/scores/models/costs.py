"""What a row costs under a choice of models, and which choice costs least. All are estimates."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Real

from surefloor.data.text import amount
from surefloor.errors import InputError, listing
from surefloor.scores.models.chain import in_turn
from surefloor.scores.models.models import ModelRows, Outcome

REVIEW = "review"
Costs = Mapping[str, float] | None


def check_costs(names: Sequence[str], costs: Costs) -> None:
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


def loss(stages: Sequence[Outcome], costs: Costs) -> float:
    """The expected cost of a row; without costs, the share that goes to review."""
    left = 1 - sum(stage.accepted for stage in stages)
    if not costs:
        return left
    return float(left * costs[REVIEW] + sum(stage.reached * costs[stage.name] for stage in stages))


def advice(
    models: Sequence[ModelRows], stages: Sequence[Outcome], alone: Sequence[Outcome], costs: Costs
) -> tuple[str, ...]:
    """The one cheapest choice, if it is not this cascade.

    Stages are not judged one by one: each of two can be needless while the other stays.
    """
    used = [stage for stage in stages if stage.fit]
    if not costs:
        return tuple(f"{stage.name!r} accepts no rows." for stage in used if not stage.accepted)
    cheapest = min([used, *_shorter(models, used, alone)], key=lambda choice: loss(choice, costs))
    cost = amount(loss(cheapest, costs))
    against = amount(loss(used, costs))
    if cost == against:
        return ()
    names = [repr(stage.name) for stage in cheapest]
    if not cheapest:
        return (f"Sending every row to review would cost less: {cost} a row, against {against}.",)
    if all(stage is ours for stage, ours in zip(cheapest, used, strict=False)):
        return (
            f"Stopping after {names[-1]} would cost less: {cost} a row, against {against}. To do "
            "so, send the rows that ask for a later model to review.",
        )
    choice = f"{names[0]} alone" if len(names) == 1 else f"A cascade of {', then '.join(names)}"
    return (
        f"{choice} would cost less: {cost} a row, against {against}. These labelled rows chose "
        "it, so certify it on others.",
    )


def _shorter(
    models: Sequence[ModelRows], used: Sequence[Outcome], alone: Sequence[Outcome]
) -> Iterator[Sequence[Outcome]]:
    """The choices of the result's table, and then the cascade without any one earlier stage."""
    for length in range(len(used)):
        yield used[:length]
    yield from ([outcome] for outcome in alone if outcome.fit)
    for dropped in used[:-1] if len(used) > 2 else ():
        others = [model for model in models if model.name != dropped.name]
        if not others[0].ran.all():
            continue
        with suppress(InputError):  # in a log, the dropped model may have chosen the later rows
            yield [outcome for outcome in in_turn(others).outcomes if outcome.fit]
