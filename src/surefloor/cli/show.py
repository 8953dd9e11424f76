"""`surefloor show`."""

import math
from typing import Any

from surefloor.certificate import Policy
from surefloor.certificate.guarantee import CONDITIONS
from surefloor.cli.console import certificate_json, say, say_json
from surefloor.cli.flags import AsJson
from surefloor.cli.sources import open_certificate
from surefloor.curves.view import StepView
from surefloor.errors import listing


def show(certificate: str, /, *, as_json: AsJson = False) -> None:
    """Print what a certificate guarantees, what it holds, and each group's threshold.

    Parameters
    ----------
    certificate
        The file that `fit` wrote.
    """
    fitted = open_certificate(certificate)
    view = Policy.of(fitted).view(StepView)
    thresholds = _thresholds(view) if view else []
    if as_json:
        say_json(certificate_json(fitted) | {"thresholds": thresholds})
        return
    say(str(fitted.header.guarantee), "")
    say(*(f"{name}: {text}" for name, text in fitted.described()))
    if columns := fitted.header.columns:
        say("Columns: " + "; ".join(f"--{role} {listing(names, 4)}" for role, names in columns))
    if view and thresholds:
        say("", f"Accepted, by {view.score_name}:", *map(_in_words, thresholds))
    say("", "It also relies on these conditions:", *(f"  {condition}" for condition in CONDITIONS))


def _thresholds(view: StepView) -> list[dict[str, Any]]:
    """For each group and label with a target, the user's least and greatest accepted score."""
    thresholds = []
    for group in range(len(view.curves.groups)):
        for side in (side for side in view.sides if side.targets[group]):
            span, sign = side.accepted_span(group), view.sign * side.direction
            ends = sorted(sign * end + 0.0 for end in span) if span else [math.inf] * 2
            low, high = (end if math.isfinite(end) else None for end in ends)
            where = {"group": view.curves.groups.name(group) or None, "label": side.label}
            thresholds.append(where | {"accepts": bool(span), "lowest": low, "highest": high})
    return thresholds


def _in_words(threshold: dict[str, Any]) -> str:
    # Every digit is shown, since a rounded threshold would accept other rows.
    low, high, label = threshold["lowest"], threshold["highest"], threshold["label"]
    scores = f"from {low!r} to {high!r}"
    if None in (low, high):
        scores = f"{high!r} or less" if low is None else f"{low!r} or more"
    where = (threshold["group"] or "all rows") + ("" if label is None else f", as {label!r}")
    return f"  {where}: {scores if threshold['accepts'] else 'none'}"
