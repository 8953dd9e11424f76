"""`surefloor start`."""

from surefloor.api import start_batches
from surefloor.binding.fitting import SCORE_ROLES
from surefloor.binding.labelling import Starting
from surefloor.binding.pick_codes import refuse_picked
from surefloor.certificate.campaign import protect_labels
from surefloor.cli import flags
from surefloor.cli.campaign import IdColumn, next_step
from surefloor.cli.console import certificate_json, notify, say, say_json
from surefloor.cli.sources import open_source
from surefloor.errors import InputError, counted
from surefloor.support.files import protect_inputs, require_writable
from surefloor.support.locking import locked


def start(
    *tables: flags.Tables,
    out: flags.Output,
    budget: int | None = None,
    ids: IdColumn = None,
    columns: flags.Columns = flags.Columns(),
    promise: flags.Promise = flags.Promise(),
    model_id: str | None = None,
    as_json: flags.AsJson = False,
    labelling: flags.Labelling = flags.Labelling(),
    reading: flags.Reading = flags.Reading(),
    cluster: flags.Cluster = flags.Cluster(),
) -> None:
    """Begin a certificate from a pool of unlabelled rows, for `pick` and `update` to build on.

    --label or --correct names the column that labellers will fill in.

    Example: surefloor start pool.csv --prediction pred --score conf --id id --budget 1000 -o m.sfc

    Parameters
    ----------
    tables
        The pool: files, a folder of Parquet parts, or - for standard input.
    out
        The certificate to write.
    budget
        How many labels `pick` will ask for. Leave it out if labels will go on arriving.
    model_id
        Any text that names the model, for the other commands to check.
    """
    settings, main = promise.settings(), flags.main_role(columns, promise, labelled=False)
    if main not in SCORE_ROLES or columns.features is not None or len(columns.score or ()) > 1:
        raise InputError("`start` takes one --score, --proba or --logits; no --risk or --features")
    require_writable(out)
    protect_inputs(out, tables)
    with open_source(tables, reading, cluster) as source:
        naming = columns.naming(labelling)
        pool = Starting.of(source, main, naming, promise.reverse, ids, bool(settings.meaning))
        per_class = settings.wants_classes(promise.per_class, pool.predicted)
        fitted = start_batches(pool.queries, pool.reader, settings, budget, per_class)
        refuse_picked(fitted, source, pool.layout)
    fitted = fitted.with_header(columns=tuple(pool.columns.items()), model_id=model_id)
    with locked(out):
        protect_labels(out, fitted.labelled_ids)
        fitted.certificate().save(out)
    if ids is None:
        notify(
            "with no --id, rows are known by their position, so keep this pool as it is and label "
            "only what `pick` writes"
        )
    if as_json:
        say_json(certificate_json(fitted))
        return
    progress = fitted.progress
    say(
        f"Saved {out}, from a pool of {counted(progress.pool_rows, 'row')}. Target: "
        f"{fitted.header.targets}. Every floor is 0 until labels arrive.",
        *next_step(out, progress, *tables),
    )
