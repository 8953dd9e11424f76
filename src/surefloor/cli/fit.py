"""`surefloor fit`."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
from cyclopts import Group, Parameter

from surefloor.certificate import Fit, Policy, Settings, as_certificate
from surefloor.certificate.assumption import fit_under, traits_of
from surefloor.checks.outcomes import Outcomes
from surefloor.cli import flags
from surefloor.cli.assumptions import ON_FEATURES, Knowledge, side_table
from surefloor.cli.console import BAD_INPUT, FAILED, certificate_json, notify, say, say_json
from surefloor.cli.fit_summary import observed_json, say_summary
from surefloor.cli.proposal import propose_fit
from surefloor.cli.sources import open_source
from surefloor.columns.finder import ColumnError
from surefloor.columns.fitting import Fitting
from surefloor.columns.pick_codes import refuse_picked
from surefloor.data.arrays import Ints
from surefloor.data.batches import gather, in_memory
from surefloor.data.files import protect_inputs, require_writable
from surefloor.errors import InputError, warn
from surefloor.scores.draft import Draft
from surefloor.scores.fitting import drafted
from surefloor.tables import Batch

_MAIN_JOB = Parameter(group=Group("The main job", sort_key=0))
_OTHER = Parameter(group=Group("Other", sort_key=5))
_NO_ROWS = np.empty(0, np.int64)


# The flags that most fits need come first in --help.
@Parameter(name="*")
@dataclass(frozen=True)
class Columns(flags.Columns):
    __doc__ = flags.Columns.__doc__
    label: Annotated[str | None, _MAIN_JOB] = None
    correct: Annotated[str | None, _MAIN_JOB] = None
    score: Annotated[tuple[str, ...] | None, _MAIN_JOB] = None
    prediction: Annotated[str | None, _MAIN_JOB] = None


@Parameter(name="*")
@dataclass(frozen=True)
class Promise(flags.Promise):
    __doc__ = flags.Promise.__doc__
    target: Annotated[str, _MAIN_JOB] = "0.95"


def fit(
    *tables: Annotated[flags.Tables, _MAIN_JOB],
    columns: Columns = Columns(),
    promise: Promise = Promise(),
    out: Annotated[flags.Output, _MAIN_JOB],
    knowledge: Knowledge = Knowledge(),
    min_accepted: Annotated[float | None, _OTHER] = None,
    model_id: Annotated[str | None, _OTHER] = None,
    trust_labels: Annotated[bool, _OTHER] = False,
    jobs: Annotated[int | None, Parameter(group=ON_FEATURES)] = None,
    as_json: Annotated[flags.AsJson, _OTHER] = False,
    joining: flags.Joining = flags.Joining(),
    labelling: flags.Labelling = flags.Labelling(),
    reading: flags.Reading = flags.Reading(),
    cluster: flags.Cluster = flags.Cluster(),
) -> int:
    """Make a certificate from labelled rows that the model was not trained on.

    Example: surefloor fit heldout.csv --label y --prediction pred --score conf -o model.sfc

    Parameters
    ----------
    tables
        Files, a folder of Parquet parts, or - for standard input.
    out
        The certificate to write.
    min_accepted
        Exit with status 3, and write nothing, if a smaller share of these rows is accepted.
    model_id
        A name or version for the model. Later commands check it against their --model-id.
    trust_labels
        Go on although the labels look copied from the model. Use it only if each was checked.
    jobs
        How many threads --lipschitz may use. By default, every core.
    """
    settings = promise.settings(jobs, vet_labels=not trust_labels)
    if min_accepted is not None and not (0 <= min_accepted <= 1 and settings.targets):
        raise InputError("--min-accepted must be a share from 0 to 1, and needs a --target")
    require_writable(out)
    sides = [knowledge.reference, knowledge.unlabeled, joining.labels]
    protect_inputs(out, [*tables, *filter(None, sides)])

    try:
        main = flags.main_role(columns, promise)
        knowledge.check(main, columns, bool(promise.positive))
        with open_source(tables, reading, cluster, joining) as source:
            naming = columns.naming(labelling, promise.whole)
            fitting = Fitting.of(source, main, naming, promise.reverse)
            fitting.vet_risk_labels(settings, promise.positive)
            settings = fitting.checked(settings)
            fitted, learned_from = _certify(fitting, settings, knowledge, promise, reading)
            refuse_picked(fitted, source, fitting.layout, one_round=True)
            remembered = tuple(fitting.layout.remembered.items())
            fitted = fitted.with_header(columns=remembered, model_id=model_id)
            policy = Policy(fitted, fitted.header.targets, sampled=settings.sampled)
            outcomes = _outcomes(policy, fitting, learned_from, every_row=min_accepted is not None)
    except ColumnError as error:
        notify(str(error), kind="error")
        others = {
            "min_accepted": min_accepted,
            "model_id": model_id,
            "trust_labels": trust_labels,
            "json": as_json,
            "out": out,
        }
        propose_fit(tables, columns, promise, reading, [joining, labelling, cluster], others)
        return BAD_INPUT

    share = outcomes.accepted_share
    saved = min_accepted is None or share >= min_accepted
    if saved:
        as_certificate(fitted).save(out)
    if as_json:
        say_json(certificate_json(fitted) | observed_json(fitted, outcomes) | {"saved": saved})
    else:
        say_summary(policy, outcomes, left_out=len(learned_from))
        if saved:
            say(f"Saved {out}.")
        if saved and fitted.privacy:
            say(f"Privacy: {fitted.privacy}.")
    if not saved:
        notify(
            f"{share:.2%} of the rows are accepted, below --min-accepted {min_accepted:g}; "
            f"{out} was not written",
            kind="failed",
        )
    return 0 if saved else FAILED


def _outcomes(policy: Policy, fitting: Fitting, learned_from: Ints, every_row: bool) -> Outcomes:
    """What the certificate does with the labelled rows themselves."""
    if len(learned_from):  # those rows would flatter it
        return Outcomes.without(learned_from, policy, fitting.evidence())
    speed = policy.fit.rows_a_second
    rows = fitting.seen.rows
    if every_row or not speed or rows <= 2 * speed:
        return Outcomes.over(policy, fitting.evidence(), checks=False)
    notify("scoring is slow, so the summary counts only a sample of the labelled rows")
    layout = fitting.layout
    sample = fitting.source.batches(layout.used).map(partial(_sampled, max(speed / 2, 50) / rows))
    evidence = in_memory(gather(sample.map(layout.evidence)))  # one batch solves faster
    return Outcomes.over(policy, evidence, checks=False)


def _sampled(share: float, batch: Batch) -> Batch:
    return batch.keep(np.random.default_rng(len(batch)).random(len(batch)) < share)


def _certify(
    fitting: Fitting,
    settings: Settings,
    knowledge: Knowledge,
    promise: flags.Promise,
    reading: flags.Reading,
) -> tuple[Fit, Ints]:
    """Also gives the places of the rows that taught its ranking, or trained the model."""
    layout = fitting.layout
    if not layout.judges_predictions:
        assumption = knowledge.assumption(fitting.source.table, layout, promise.positive, reading)
        traits_of(assumption, grouped="by" in layout.columns)
        return fit_under(assumption, fitting.labelled(), settings), _NO_ROWS
    rows = fitting.intake(settings, promise.per_class, promise.positive)
    if knowledge.reference is None:
        return _finished(drafted(rows, settings))
    features = layout.columns["features"]
    (label,) = layout.columns["label"]
    with side_table(knowledge.reference, reading, features, label) as training:
        return _finished(drafted(rows, settings, training))


def _finished(draft: Draft) -> tuple[Fit, Ints]:
    fitted = draft.fit()
    warn(*fitted.header.notes)
    return fitted, np.unique(np.concatenate([_NO_ROWS, *draft.learned_from]))
