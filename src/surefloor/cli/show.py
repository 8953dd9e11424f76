"""`surefloor show`."""

import math
from typing import Any

from surefloor.certificate import Policy
from surefloor.certificate.summary import notices, overview
from surefloor.cli.console import certificate_json, say, say_blocks, say_json
from surefloor.cli.flags import AsJson
from surefloor.cli.sources import open_certificate
from surefloor.columns.embedding import SIGNATURE
from surefloor.errors import listing
from surefloor.scores.models.fitted import stages_of
from surefloor.scores.view import StepView


def show(certificate: str, /, *, verbose: bool = False, as_json: AsJson = False) -> None:
    """Print what a certificate accepts, at which cut-offs, and what it guarantees.

    Parameters
    ----------
    certificate
        The file that `fit` wrote.
    verbose
        Print every cut-off with all its digits, what the certificate holds, and its conditions.
    """
    fitted = open_certificate(certificate)
    policy = Policy.of(fitted)
    if as_json:
        view = policy.view(StepView)
        thresholds = _thresholds(view) if view else []
        for stage in stages_of(fitted):
            thresholds += [{"model": stage.name} | found for found in _thresholds(stage.view)]
        say_json(certificate_json(fitted) | {"thresholds": thresholds})
        return
    say_blocks(*overview(policy, verbose=verbose), *notices(fitted), str(fitted.header.guarantee))
    if verbose or not policy.cutoffs:
        say("", *(f"{name}: {text}" for name, text in fitted.described()))
    if not verbose:
        say("", "Add --verbose for the conditions and every detail.")
        return
    columns = [(role, names) for role, names in fitted.header.columns if role != SIGNATURE]
    if columns:
        say("Columns: " + "; ".join(f"--{role} {listing(names, 4)}" for role, names in columns))
    say("", "It also relies on these conditions:", *(f"  {c}" for c in fitted.header.conditions))


def _thresholds(view: StepView) -> list[dict[str, Any]]:
    """For each group and label with a target, the user's least and greatest accepted score."""
    thresholds = []
    for group in range(len(view.curves.groups)):
        for side in (side for side in view.sides if side.targets[group]):
            span = view.accepted_scores(side, group)
            low, high = (end if math.isfinite(end) else None for end in span or [math.inf] * 2)
            where = {"group": view.curves.groups.name(group) or None, "label": side.label}
            thresholds.append(where | {"accepts": bool(span), "lowest": low, "highest": high})
    return thresholds
