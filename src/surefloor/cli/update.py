"""`surefloor update`."""

from contextlib import ExitStack, nullcontext
from dataclasses import asdict

from surefloor.certificate.campaign import protect_labels
from surefloor.certificate.promise import floor_text
from surefloor.cli import flags
from surefloor.cli.campaign import (
    Columns,
    IdColumn,
    OptionalOutput,
    idle_groups,
    next_step,
    open_campaign,
)
from surefloor.cli.console import certificate_json, notify, say, say_json
from surefloor.cli.sources import open_source
from surefloor.columns.sheets import read_returned
from surefloor.data.files import protect_inputs, replacing
from surefloor.data.locking import locked
from surefloor.errors import AssumptionRefuted, counted
from surefloor.scores.campaign.fitted import SequentialFit
from surefloor.scores.campaign.learning import learn
from surefloor.scores.campaign.returns import Change


def update(
    certificate: str,
    /,
    *tables: flags.Tables,
    out: OptionalOutput = None,
    dry_run: bool = False,
    new_class: tuple[str, ...] = (),
    undo: bool = False,
    ids: IdColumn = None,
    model_id: flags.ModelId = None,
    as_json: flags.AsJson = False,
    columns: Columns = Columns(),
    labelling: flags.Labelling = flags.Labelling(),
    reading: flags.Reading = flags.Reading(),
) -> None:
    """Add labelled rows to a certificate that `start` began.

    Rows may come in any order, and each counts once. A row that the labeller skipped, or whose
    label has changed, counts as wrong. You may choose rows to label by their scores and by earlier
    labels, but never by a row's own label.

    Example: surefloor update model.sfc to-label.xlsx

    Parameters
    ----------
    certificate
        The file that `start` or the last `update` wrote.
    tables
        Files, a folder of Parquet parts, or - for standard input. Tables are counted in the order
        given, and rows from `pick` in the order picked.
    out
        The certificate to write. By default the given one is replaced atomically.
    dry_run
        Check the tables and show what would change, but save nothing.
    new_class
        A true label that the model never predicts, but that looks like a mistyped class. Can be
        repeated.
    undo
        First undo the update that refuted the campaign. Only if its table was a mistake.
    """
    saved = certificate if out is None else out
    protect_inputs(saved, tables)
    # Read inside the lock, so that an update made meanwhile is built on and not overwritten.
    with nullcontext() if dry_run else locked(saved):
        opened = open_campaign(certificate, model_id)
        before = after = opened.undone() if undo else opened
        change = Change()
        if tables or not undo:
            with ExitStack() as stack:
                each = [[table] for table in tables] or [[]]
                sources = [stack.enter_context(open_source(paths, reading)) for paths in each]
                rows, remembered = read_returned(before, sources, columns.naming(labelling), ids)
                after, change = learn(before, rows, new_class)
            after = after.with_header(columns=tuple(remembered.items()))
        protect_labels(saved, after.labelled_ids, opened.labelled_ids)
        if not dry_run:
            with replacing(saved) as draft:
                draft.write_bytes(after.saved())
    notify(*change.warnings, kind="warning")
    ending = "This was a dry run: nothing was saved." if dry_run else f"Saved {saved}."
    if after.refutation:
        raise AssumptionRefuted(f"{after.refutation}. {ending}")
    if as_json:
        say_json(certificate_json(after) | {"update": asdict(change), "saved": not dry_run})
    else:
        say(*_summary(before, after, change), ending)
        say(*(() if dry_run else next_step(saved, after.progress)))


def _highest_floor(fit: SequentialFit) -> float:
    sides = fit.step_view(fit.header.targets).sides
    return max(float(side.steps.floor.max(initial=0)) for side in sides)


def _summary(before: SequentialFit, after: SequentialFit, change: Change) -> list[str]:
    old = before.progress
    new = after.progress
    rows = [counted(change.new_labels, "new label")]
    if change.already_counted:
        rows.append(f"{change.already_counted:,} counted before")
    if change.empty:
        rows.append(f"{change.empty:,} left empty")
    budget = f", and {new.budget_used:,} of the budget of {new.budget:,} used" if new.budget else ""
    highest = (floor_text(_highest_floor(fit)) for fit in (before, after))
    is_level = new.accepted_share_of_the_pool == old.accepted_share_of_the_pool
    has_rounds_left = new.labels_wanted and new.budget_used < (new.budget or 0)
    patience = "Evidence adds up over the rounds, and most of the gain usually comes in the last."
    return [
        f"{', '.join(rows)}. That makes {new.labels:,} in all{budget}.",
        f"Accepted at the target of {after.header.targets}: {old.accepted_share_of_the_pool:.1%} "
        f"of the pool before, {new.accepted_share_of_the_pool:.1%} now.",
        "Highest floor: {} before, {} now.".format(*highest),
        *after.lowerings,
        *([patience] if change.new_labels and is_level and has_rounds_left else []),
        *idle_groups(new),
    ]
