"""`surefloor start`."""

from surefloor.api import start_campaign
from surefloor.certificate import as_certificate
from surefloor.cli import flags
from surefloor.cli.campaign import Columns, IdColumn, Promise, next_step
from surefloor.cli.console import certificate_json, notify, say, say_json
from surefloor.cli.sources import open_source
from surefloor.columns.fitting import Fitting
from surefloor.columns.labelling import Picking, of_inputs, pool_columns
from surefloor.columns.layout import Naming
from surefloor.columns.pick_codes import refuse_picked
from surefloor.data.files import protect_inputs, require_writable
from surefloor.data.locking import locked
from surefloor.errors import InputError, counted
from surefloor.scores.intake.arguments import as_risk_pool


def start(
    *tables: flags.Tables,
    out: flags.Output,
    budget: int | None = None,
    ids: IdColumn = None,
    columns: Columns = Columns(),
    promise: Promise = Promise(),
    model_id: str | None = None,
    as_json: flags.AsJson = False,
    labelling: flags.Labelling = flags.Labelling(),
    reading: flags.Reading = flags.Reading(),
    cluster: flags.Cluster = flags.Cluster(),
) -> None:
    """Start a labelling campaign on a pool of unlabelled rows. Then run `pick` and `update`.

    --label or --correct names the column that labellers will fill in. With --risk, --classes names
    the two labels, as legit,fraud.

    Example: surefloor start pool.csv --prediction pred --score conf --id id --budget 1000 -o m.sfc

    Parameters
    ----------
    tables
        The pool: files, a folder of Parquet parts, or - for standard input.
    out
        The certificate to write.
    budget
        How many labels `pick` will ask for. Leave it out if labels will keep arriving.
    model_id
        A name or version for the model. Later commands check it against their --model-id.
    """
    settings = promise.settings()
    main = flags.main_role(columns, promise, labelled=False)
    if labelling.drop_unlabeled:
        raise InputError("a pool has no labels, so `start` takes no --drop-unlabeled; leave it out")
    if columns.features is not None or len(columns.score or ()) > 1:
        raise InputError(
            "`start` takes one --score, --proba, --logits or --risk, since combining scores needs "
            "labels; for several scores or --features, use `surefloor fit`"
        )
    require_writable(out)
    protect_inputs(out, tables)
    with open_source(tables, reading, cluster) as source:
        naming = columns.naming(labelling)
        pool = Fitting.of(source, main, of_inputs(naming), promise.reverse)
        remembered = pool_columns(pool, naming, ids, bool(settings.meaning))
        intake = pool.intake(settings, promise.per_class, promise.positive)
        if main == "risk":
            intake = as_risk_pool(intake, settings, promise.positive, naming.classes)
        fitted = start_campaign(intake, settings, budget)
        refuse_picked(fitted, source, pool.layout)
        fitted = fitted.with_header(columns=tuple(remembered.items()), model_id=model_id)
        if fitted.header.per_unit:
            fitted = fitted.with_ids(Picking.of(fitted, source, Naming({}), ids).candidates())
    with locked(out):
        as_certificate(fitted).save(out)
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
