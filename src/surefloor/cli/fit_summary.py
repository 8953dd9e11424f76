"""What `fit` prints: the share accepted first, then the next step, the details and the promise."""

import shlex
from dataclasses import asdict
from typing import Any

import numpy as np

from surefloor.certificate import Fit, Policy
from surefloor.certificate.promise import percent
from surefloor.certificate.summary import overview
from surefloor.checks.audit import rows_as_taken
from surefloor.checks.average import lowest_threshold
from surefloor.checks.outcomes import Outcomes
from surefloor.checks.verdict import describe_outcomes
from surefloor.cli.console import say, say_blocks
from surefloor.data.arrays import Ints
from surefloor.data.display import TextTable
from surefloor.data.text import share_text
from surefloor.errors import counted
from surefloor.scores.view import Side, StepView

_LITTLE = 0.2  # a share accepted that is worth some advice
_NEXT_TO_NONE = 0.005  # a share that prints as 0%
_GAIN = 0.15  # the least gain in that share that is worth a step
_MANY_MISSED = 0.2  # a share of a true class that is worth advice, however low the target
_LOWER_TARGETS = np.array([0.999, 0.99, 0.98, 0.95, 0.9, 0.85, 0.8, 0.75, 0.7, 0.6])


def say_summary(policy: Policy, outcomes: Outcomes, left_out: int = 0) -> None:
    """`left_out` rows were learned from, so the outcomes do not count them."""
    fitted = policy.fit
    verdict, *cutoffs = overview(policy, shares=False)
    if not policy.targets:
        say_blocks(verdict, *cutoffs)
        say("", *fitted.remarks, "To accept rows, give a target to `score`.")
    else:
        totals = outcomes.totals
        accepted, *details = describe_outcomes(
            totals.rows,
            outcomes.accepted_share,
            outcomes.accepted_accuracy,
            totals.review_reasons(),
            outcomes.class_errors(),
            "unit" if fitted.header.whole else "row",
        )
        opening = f"{accepted} That is observed, not promised."
        if left_out:
            opening += (
                f" It leaves out {counted(left_out, 'row')} that the ranking or the model learned "
                "from."
            )
        advice = [_average(policy), _next_step(policy, outcomes)]
        say_blocks(opening, *cutoffs, _precautions(policy), verdict, *advice)
        say("", *fitted.remarks, "Also observed on the labelled rows:")
        say(*_by_prediction(outcomes), *details)
        say(*filter(None, [rows_as_taken(policy, outcomes), _rare_class(policy, outcomes)]))
    say("", "The guarantee and its conditions:", str(fitted.header.guarantee))


def observed_json(fitted: Fit, outcomes: Outcomes) -> dict[str, Any]:
    if not fitted.header.targets:
        return {"rows": outcomes.totals.rows, "accepted_share": None}
    errors = [asdict(errors) | {"share": errors.share} for errors in outcomes.class_errors()]
    return {
        "rows": outcomes.totals.rows,
        "accepted_share": outcomes.accepted_share,
        "accepted_accuracy": outcomes.accepted_accuracy,
        "reasons": outcomes.totals.review_reasons(),
        "class_errors": errors,
    }


def _precautions(policy: Policy) -> str:
    view = policy.view(StepView)
    count = sum(not aside.weak for side in view.sides for aside in side.aside) if view else 0
    if not count:
        return ""
    return f"Sent to review as a precaution, though it may be chance: {counted(count, 'segment')}."


def _from_the_top(policy: Policy) -> list[tuple[Side, Ints, Ints]]:
    """For each side, running totals of the labelled rows and of the right ones, surest first.

    Empty unless those rows are a plain random sample.
    """
    view = policy.view(StepView)
    if view is None or view.observed is None or policy.fit.header.sampled:
        return []
    rows = view.observed.rows
    totals = []
    for side in view.sides:
        right = view.observed.hits if side.direction > 0 else rows - view.observed.hits
        order = slice(None, None, -side.direction)
        totals.append((side, np.cumsum(rows[order]), np.cumsum(right[order])))
    return totals


def _average(policy: Policy) -> str:
    sides = _from_the_top(policy)
    if policy.fit.header.max_miss:  # the comparison would ignore the limit
        return ""
    if not sides or any(len(set(side.targets)) > 1 for side, _, _ in sides):
        return ""
    delta = policy.fit.header.guarantee.delta / len(sides)
    shares = []
    for side, rows, right in sides:
        if (target := side.targets[0]) is not None:
            left_out = lowest_threshold(1 - rows / rows[-1], rows, right, target, delta)
            shares.append(1 - min(left_out, 1))
    share = min(sum(shares), 1)
    if share <= _NEXT_TO_NONE:
        return ""
    return (
        f"For comparison, a guarantee on average accuracy alone would accept about {share:.0%}, "
        "with no floor for any one row."
    )


def _next_step(policy: Policy, outcomes: Outcomes) -> str:
    """If little is accepted, the step that would help most."""
    view = policy.view(StepView)
    target = policy.targets.common
    share = outcomes.accepted_share
    if view is None or target is None or share >= _LITTLE or policy.fit.header.max_miss:
        return ""

    sides = _from_the_top(policy)
    within_reach = min(1, sum(_within_reach(rows, right, target) for _, rows, right in sides))
    if within_reach >= share + _GAIN:
        return (
            f"Next: label more rows. About {within_reach:.0%} look right often enough, but these "
            "are too few to prove it. `surefloor plan`, with the same flags, estimates the gain."
        )

    # The floors hold for every target at once, so these shares need no new fit.
    lower = _LOWER_TARGETS[target > _LOWER_TARGETS]
    shares = view.reaching(lower) / max(int(view.curves.rows.sum()), 1)
    if (enough := shares >= share + _GAIN).any():
        place = int(enough.argmax())
        return (
            f"Next: if {percent(lower[place])} is accurate enough, pass --target {lower[place]:g} "
            f"to `score`, which then accepts about {shares[place]:.0%}. That keeps the "
            "guarantee; a refit for a target that you chose from these results may not."
        )
    return ""


def _within_reach(rows: Ints, right: Ints, target: float) -> float:
    """An estimate of the share of rows whose own chance of being right is clearly above target."""
    level = target + (1 - target) / 5  # a thinner margin takes a great many labels to prove
    # Going down from the surest rows, the surplus peaks where accuracy falls below the level.
    surplus = right - level * rows
    peak = int(surplus.argmax())
    luck = np.sqrt(rows[peak] * level * (1 - level))
    return float(rows[peak] / rows[-1]) if surplus[peak] > luck else 0.0


def _by_prediction(outcomes: Outcomes) -> list[str]:
    predicted = outcomes.by_prediction()
    if not any(predicted):
        return []
    rows = [
        [name or "not given", share_text(share, 1), share_text(right, 1, 2)]
        for name, (share, right) in predicted.items()
    ]
    return TextTable(["Accepted as", "Share", "Right"], rows, most=5).text().split("\n")


def _rare_class(policy: Policy, outcomes: Outcomes) -> str:
    classes = outcomes.class_errors()
    target = policy.targets.common
    if not (classes and target) or policy.fit.header.max_miss:
        return ""
    worst = classes[0]
    if worst.wrongly_accepted < 3 or worst.share <= min(2 * (1 - target), _MANY_MISSED):
        return ""
    remedy = "a target for each class: --target a=0.999,b=0.9"
    if policy.view(StepView):
        limit = shlex.quote(f"{worst.label}={worst.share / 2:.1g}")
        remedy = f"a limit such as --max-miss {limit}"
    return (
        "The promise is about each prediction, not each true class, so a rare class such as "
        f"{worst.label!r} can slip through. To protect it, set {remedy}."
    )
