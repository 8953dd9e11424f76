"""What `start`, `pick` and `update` share: flags, and saying where a campaign stands."""

import itertools
import shlex
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from surefloor.certificate.settings import Combine, Shape
from surefloor.cli import flags
from surefloor.cli.sources import open_certificate
from surefloor.errors import InputError, SurefloorWarning, abridged, counted
from surefloor.scores.campaign.fitted import Progress, SequentialFit

IdColumn = Annotated[
    str | None, Parameter(name="--id", help="The column that holds each row's permanent id.")
]
OptionalOutput = Annotated[str | None, Parameter(name=["--out", "-o"], alias="--output")]
_HIDDEN = Parameter(show=False)


# Flags of `fit` that a campaign refuses are still parsed, so that the refusal can give its reason.
@Parameter(name="*")
@dataclass(frozen=True)
class Columns(flags.Columns):
    __doc__ = flags.Columns.__doc__
    features: Annotated[str | None, _HIDDEN] = None
    embed: Annotated[str | None, _HIDDEN] = None
    context: Annotated[str | None, _HIDDEN] = None


@Parameter(name="*")
@dataclass(frozen=True)
class Promise(flags.Promise):
    __doc__ = flags.Promise.__doc__
    sampled: Annotated[str | None, _HIDDEN] = None
    whole: Annotated[bool, _HIDDEN] = False
    max_miss: Annotated[str | None, _HIDDEN] = None
    shape: Annotated[Shape, _HIDDEN] = "monotone"
    combine: Annotated[Combine, _HIDDEN] = "cells"


def open_campaign(path: str, model_id: str | None) -> SequentialFit:
    # `pick` and `update` report a refutation themselves.
    with warnings.catch_warnings(action="ignore", category=SurefloorWarning):
        fit = open_certificate(path, model_id)
    if not isinstance(fit, SequentialFit):
        raise InputError(
            f"{path} came from a one-time fit, and adding labels would break its guarantee; to add "
            "labels over time, use `surefloor start`"
        )
    return fit


def command(*words: str) -> str:
    return f"surefloor {shlex.join(words)}"


def next_step(certificate: str, progress: Progress, *pool: str) -> list[str]:
    # A new name for each sheet, since only the sheets hold labels that the next model can reuse.
    names = itertools.chain(["to-label.xlsx"], (f"to-label-{n}.xlsx" for n in itertools.count(2)))
    sheet = next(name for name in names if not Path(name).exists())
    pick = command("pick", certificate, *(pool or ["POOL"]), "-o", sheet)
    if progress.labels_wanted:
        return [f"Next, {counted(progress.labels_wanted, 'more label')} for this round: {pick}"]
    if progress.budget is None:
        return [f"Next, label any rows and `update`, or let `pick` choose: {pick} --rows 200"]
    if progress.budget_used < progress.budget:
        ending = "Labelling more of this pool would not get more rows accepted."
    else:
        ending = "The budget is spent."
    score = command("score", certificate, "NEW", "-o", "decided.csv")
    return [f"{ending} More labels still count, but help less.", f"Next: {score}"]


def idle_groups(progress: Progress) -> list[str]:
    names = progress.groups_accepting_nothing
    if not names:
        return []
    listed = abridged((f"[{name}]" for name in names), 12)
    return [f"Nothing is accepted yet in {counted(len(names), 'group')}: {listed}."]
