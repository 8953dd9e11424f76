"""`surefloor fit`."""

from dataclasses import asdict
from functools import partial
from typing import Any

from surefloor.api import certify_batches, certify_scored, require_assumption
from surefloor.binding.fitting import SCORE_ROLES, Fitting, as_settings, main_role
from surefloor.certificate import Certificate, Settings
from surefloor.certificate.base import describe_target
from surefloor.checking.outcomes import Outcomes
from surefloor.checking.verdict import describe_outcomes
from surefloor.cli.assumptions import Knowledge, side_table
from surefloor.cli.console import FAILED, certificate_json, complain, say, say_json
from surefloor.cli.flags import (
    AsJson,
    Cluster,
    Columns,
    Labelling,
    Output,
    Promise,
    Reading,
    Tables,
)
from surefloor.cli.sources import open_source
from surefloor.data.rows import reference_rows
from surefloor.errors import InputError
from surefloor.support.files import protect_inputs, require_writable


def fit(
    *tables: Tables,
    out: Output,
    columns: Columns = Columns(),
    promise: Promise = Promise(),
    knowledge: Knowledge = Knowledge(),
    min_accepted: float | None = None,
    model_id: str | None = None,
    jobs: int | None = None,
    as_json: AsJson = False,
    labelling: Labelling = Labelling(),
    reading: Reading = Reading(),
    cluster: Cluster = Cluster(),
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
        Any text that names the model, for the other commands to check.
    jobs
        How many threads --lipschitz may use. By default, every core.
    """
    settings = as_settings(promise, jobs)
    knowledge.check(
        main_role(columns, promise), columns.features is not None, bool(promise.positive)
    )
    if min_accepted is not None and not (0 <= min_accepted <= 1 and settings.targets):
        raise InputError("--min-accepted must be a share from 0 to 1, and needs a --target")
    require_writable(out)
    protect_inputs(out, [*tables, *filter(None, [knowledge.reference, knowledge.unlabeled])])

    with open_source(tables, reading, cluster) as source:
        fitting = Fitting.of(source, columns, promise, labelling)
        layout = fitting.layout
        certificate = _certify(fitting, settings, knowledge, promise.positive, reading)
        certificate = certificate._with_header(
            columns=tuple(layout.columns.items()), model_id=model_id
        )
        evidence = source.batches(layout.used).map(layout.evidence)
        outcomes = evidence.fold(partial(Outcomes.of, certificate, settings.targets, True))

    missed = min_accepted is not None and outcomes.accepted_share < min_accepted
    if not missed:
        certificate.save(out)
    if as_json:
        say_json(
            certificate_json(certificate) | _observed(certificate, outcomes) | {"saved": not missed}
        )
    else:
        say(*_summary(certificate, outcomes), *[f"Saved {out}."] * (not missed))
    if missed:
        complain(
            f"{outcomes.accepted_share:.2%} of the rows are accepted, below --min-accepted "
            f"{min_accepted:g}; {out} was not written",
            "failed",
        )
    return FAILED if missed else 0


def _certify(
    fitting: Fitting,
    settings: Settings,
    knowledge: Knowledge,
    positive: str | None,
    reading: Reading,
) -> Certificate:
    layout = fitting.layout
    if layout.main not in SCORE_ROLES:
        assumption = knowledge.assumption(fitting.source.table, layout, positive, reading)
        require_assumption(assumption, grouped="by" in layout.columns)
        return certify_batches(fitting.labelled(), assumption, settings)
    reference = None
    if knowledge.reference is not None:
        features, (label,) = layout.columns["features"], layout.columns["label"]
        training = side_table(knowledge.reference, reading, features, label)
        reference = reference_rows((training.features, training.labels))
    return certify_scored(fitting.scored(), fitting.reader, settings, reference)


def _observed(certificate: Certificate, outcomes: Outcomes) -> dict[str, Any]:
    if certificate.target is None:
        return {"rows": outcomes.rows, "accepted_share": None}
    return {
        "rows": outcomes.rows,
        "accepted_share": outcomes.accepted_share,
        "accepted_accuracy": outcomes.accepted_accuracy,
        "reasons": outcomes.review_reasons(),
        "class_errors": [asdict(c) | {"share": c.share} for c in outcomes.class_errors()],
    }


def _summary(certificate: Certificate, outcomes: Outcomes) -> list[str]:
    targets, classes = certificate._header.targets, outcomes.class_errors()
    lines = [str(certificate.guarantee), ""]
    if not targets:
        return [*lines, "There is no target, so no row is accepted yet; give one to `score`."]
    lines.append(f"Target: {describe_target(targets)}. On the labelled rows themselves:")
    lines += describe_outcomes(
        outcomes.rows,
        outcomes.accepted_share,
        outcomes.accepted_accuracy,
        outcomes.review_reasons(),
        classes,
    )
    worst = classes[0]
    if targets.common and worst.wrongly_accepted >= 3 and worst.share > 2 * (1 - targets.common):
        example = "--target a=0.999,b=0.9" + ", with --risk for two classes" * (len(classes) == 2)
        lines.append(
            f"The promise is about each prediction, not each true class, so a rare class such as "
            f"{worst.label!r} can slip through. To protect it, set a target for each class: "
            f"{example}."
        )
    return lines
