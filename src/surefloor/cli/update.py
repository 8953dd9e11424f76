"""`surefloor update`."""

from dataclasses import asdict

from surefloor.binding.labelling import read_returned
from surefloor.certificate.guarantee import floor_text
from surefloor.cli import flags
from surefloor.cli.campaign import IdColumn, OptionalOutput, idle_groups, next_step, protect_labels
from surefloor.cli.console import certificate_json, notify, say, say_json
from surefloor.cli.sources import open_certificate, open_source
from surefloor.curves.learning import Change, LearningFit, require_learning
from surefloor.errors import counted
from surefloor.support.files import protect_inputs
from surefloor.support.locking import locked


def update(
    certificate: str,
    /,
    *tables: flags.Tables,
    out: OptionalOutput = None,
    ids: IdColumn = None,
    model_id: flags.ModelId = None,
    as_json: flags.AsJson = False,
    columns: flags.Columns = flags.Columns(),
    labelling: flags.Labelling = flags.Labelling(),
    reading: flags.Reading = flags.Reading(),
) -> None:
    """Add labelled rows to a certificate that `start` began. No floor falls.

    Rows may come in any order, with labels left empty, and among rows that were counted before.
    Which rows are labelled may depend on scores and earlier labels, never on a row's own label.

    Example: surefloor update model.sfc to-label.xlsx

    Parameters
    ----------
    certificate
        The file that `start` or the last `update` wrote.
    tables
        Files, a folder of Parquet parts, or - for standard input.
    out
        The certificate to write. By default the given one is replaced, whole or not at all.
    """
    saved = certificate if out is None else out
    protect_inputs(saved, tables)
    # Read inside the lock, so that an update made meanwhile is built on and not overwritten.
    with locked(saved):
        before = require_learning(open_certificate(certificate, model_id), certificate)
        with open_source(tables, reading) as source:
            rows, remembered = read_returned(before, source, columns.naming(labelling), ids)
            after, change = before.learn(rows)
        after = after.with_header(columns=tuple(remembered.items()))
        protect_labels(saved, after)
        after.certificate().save(saved)
    notify(*change.warnings, kind="warning")
    if as_json:
        say_json(certificate_json(after) | {"update": asdict(change)})
    else:
        say(*_summary(before, after, change), f"Saved {saved}.", *next_step(saved, after.progress))


def _summary(before: LearningFit, after: LearningFit, change: Change) -> list[str]:
    old, new = before.progress, after.progress
    rows = [counted(change.new_labels, "new label")]
    if change.already_counted:
        rows.append(f"{change.already_counted:,} counted before")
    if change.empty:
        rows.append(f"{change.empty:,} left empty")
    budget = f", and {new.budget_used:,} of the budget of {new.budget:,} used" if new.budget else ""
    highest = (floor_text(float(fit.curves.up.floor.max(initial=0))) for fit in (before, after))
    return [
        str(after.header.guarantee),
        "",
        f"{', '.join(rows)}. That makes {new.labels:,} in all{budget}.",
        f"Accepted at the target of {after.header.targets}: {old.accepted_share_of_the_pool:.1%} "
        f"of the pool before, {new.accepted_share_of_the_pool:.1%} now.",
        "Highest floor: {} before, {} now.".format(*highest),
        *idle_groups(new),
    ]
