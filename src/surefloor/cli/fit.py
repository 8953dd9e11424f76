"""`surefloor fit`."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from surefloor.certificate import Fit, Policy, Settings, as_certificate
from surefloor.certificate.assumption import fit_under, traits_of
from surefloor.certificate.summary import overview
from surefloor.checks.audit import rows_as_taken
from surefloor.checks.outcomes import Outcomes
from surefloor.checks.verdict import describe_outcomes
from surefloor.cli import flags
from surefloor.cli.assumptions import Knowledge, side_table
from surefloor.cli.console import (
    BAD_INPUT,
    FAILED,
    certificate_json,
    notify,
    say,
    say_blocks,
    say_json,
)
from surefloor.cli.proposal import propose_fit
from surefloor.cli.sources import open_source
from surefloor.columns.finder import ColumnError
from surefloor.columns.fitting import SCORE_ROLES, Fitting
from surefloor.columns.pick_codes import refuse_picked
from surefloor.data.batches import in_memory
from surefloor.data.display import TextTable
from surefloor.data.files import protect_inputs, require_writable
from surefloor.data.rows import gather
from surefloor.data.text import share_text
from surefloor.errors import InputError
from surefloor.scores.fitting import fit_curves
from surefloor.tables import Batch


def fit(
    *tables: flags.Tables,
    out: flags.Output,
    columns: flags.Columns = flags.Columns(),
    promise: flags.Promise = flags.Promise(),
    knowledge: Knowledge = Knowledge(),
    min_accepted: float | None = None,
    model_id: str | None = None,
    jobs: int | None = None,
    as_json: flags.AsJson = False,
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
    jobs
        How many threads --lipschitz may use. By default, every core.
    """
    settings = promise.settings(jobs)
    if min_accepted is not None and not (0 <= min_accepted <= 1 and settings.targets):
        raise InputError("--min-accepted must be a share from 0 to 1, and needs a --target")
    require_writable(out)
    sides = [knowledge.reference, knowledge.unlabeled, joining.labels]
    protect_inputs(out, [*tables, *filter(None, sides)])

    try:
        main = flags.main_role(columns, promise)
        knowledge.check(main, columns, bool(promise.positive))
        with open_source(tables, reading, cluster, joining) as source:
            fitting = Fitting.of(source, main, columns.naming(labelling), promise.reverse)
            settings, layout = fitting.checked(settings), fitting.layout
            fitted = _certify(fitting, settings, knowledge, promise, reading)
            refuse_picked(fitted, source, layout, one_round=True)
            fitted = fitted.with_header(columns=tuple(layout.columns.items()), model_id=model_id)
            rows = source.batches(layout.used)
            evidence = rows.map(layout.evidence)
            speed = fitted.rows_a_second
            if speed and fitting.rows > 2 * speed and min_accepted is None:
                notify("scoring is slow, so the summary counts only a sample of the labelled rows")
                rows = rows.map(partial(_sampled, max(speed / 2, 50) / fitting.rows))
                evidence = in_memory(gather(rows.map(layout.evidence)))  # one batch solves faster
            policy = Policy(fitted, fitted.header.targets, sampled=settings.sampled)
            outcomes = Outcomes.over(policy, evidence, checks=False)
    except ColumnError as error:
        notify(str(error), kind="error")
        others = {"min_accepted": min_accepted, "model_id": model_id, "json": as_json, "out": out}
        propose_fit(tables, columns, promise, reading, [joining, labelling, cluster], others)
        return BAD_INPUT

    share = outcomes.accepted_share
    if saved := min_accepted is None or share >= min_accepted:
        as_certificate(fitted).save(out)
    if as_json:
        say_json(certificate_json(fitted) | _observed(fitted, outcomes) | {"saved": saved})
    else:
        say_blocks(*overview(policy, shares=False))
        say("", *_summary(policy, outcomes), "", str(fitted.header.guarantee))
        say(*[f"Saved {out}."] * saved)
    if not saved:
        notify(
            f"{share:.2%} of the rows are accepted, below --min-accepted {min_accepted:g}; "
            f"{out} was not written",
            kind="failed",
        )
    return 0 if saved else FAILED


def _sampled(share: float, batch: Batch) -> Batch:
    return batch.keep(np.random.default_rng(len(batch)).random(len(batch)) < share)


def _certify(
    fitting: Fitting,
    settings: Settings,
    knowledge: Knowledge,
    promise: flags.Promise,
    reading: flags.Reading,
) -> Fit:
    layout = fitting.layout
    if layout.main.role not in SCORE_ROLES:
        assumption = knowledge.assumption(fitting.source.table, layout, promise.positive, reading)
        traits_of(assumption, grouped="by" in layout.columns)
        return fit_under(assumption, fitting.labelled(), settings)
    rows = fitting.intake(settings, promise.per_class, promise.positive)
    if knowledge.reference is None:
        return fit_curves(rows, settings)
    features, (label,) = layout.columns["features"], layout.columns["label"]
    with side_table(knowledge.reference, reading, features, label) as training:
        return fit_curves(rows, settings, training)


def _observed(fitted: Fit, outcomes: Outcomes) -> dict[str, Any]:
    if not fitted.header.targets:
        return {"rows": outcomes.totals.rows, "accepted_share": None}
    return {
        "rows": outcomes.totals.rows,
        "accepted_share": outcomes.accepted_share,
        "accepted_accuracy": outcomes.accepted_accuracy,
        "reasons": outcomes.totals.review_reasons(),
        "class_errors": [asdict(c) | {"share": c.share} for c in outcomes.class_errors()],
    }


def _summary(policy: Policy, outcomes: Outcomes) -> list[str]:
    fitted, totals, classes = policy.fit, outcomes.totals, outcomes.class_errors()
    targets = policy.targets
    lines = list(fitted.remarks)
    if not targets:
        return [*lines, "To accept rows, give a target to `score`."]
    lines.append("Observed on the labelled rows themselves, not promised:")
    accuracy, reasons = outcomes.accepted_accuracy, totals.review_reasons()
    share = outcomes.accepted_share
    accepted, *rest = describe_outcomes(totals.rows, share, accuracy, reasons, classes)
    rows = [
        [name or "not given", share_text(part, 1), share_text(right, 1, 2)]
        for name, (part, right) in outcomes.by_prediction().items()
    ]
    apart = TextTable(["Accepted as", "Share", "Right"], rows, most=5).text().split("\n")
    lines += [accepted, *(apart if any(outcomes.by_prediction()) else ()), *rest]
    if taken := rows_as_taken(policy, outcomes):
        lines.append(taken)
    if not (classes and targets.common):
        return lines
    worst = classes[0]
    if worst.wrongly_accepted >= 3 and worst.share > 2 * (1 - targets.common):
        example = "--target a=0.999,b=0.9"
        if len(classes) == 2:
            example += ", with --risk for two classes"
        lines.append(
            f"The promise is about each prediction, not each true class, so a rare class such as "
            f"{worst.label!r} can slip through. To protect it, set a target for each class: "
            f"{example}."
        )
    return lines
