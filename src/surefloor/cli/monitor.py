"""`surefloor monitor`."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from surefloor.certificate import Policy
from surefloor.checks.monitor.batch import Arrival
from surefloor.checks.monitor.run import advanced, as_date, resumed
from surefloor.checks.monitor.watch import History
from surefloor.cli import flags
from surefloor.cli.console import FAILED, TOO_FEW_ROWS, notify, say, say_json
from surefloor.cli.sources import open_certificate, open_source
from surefloor.columns.matching import read_evidence
from surefloor.data.arrays import as_probability
from surefloor.data.files import protect_inputs
from surefloor.data.locking import locked
from surefloor.errors import abridged

_FIELDS = (
    "alarm", "summary", "alpha", "batches", "rows", "evidence", "shift", "warnings", "skipped",
    "conditions",
)  # fmt: skip
_DROPPED = (
    "--drop-unlabeled is not safe if rows lack a label because their outcome is not known yet: "
    "errors often show sooner, which raises a false alarm. Wait until the whole batch has labels"
)


def monitor(
    certificate: str,
    /,
    *tables: flags.Tables,
    state: str,
    id_column: Annotated[str | None, Parameter(name="--id")] = None,
    labels: str | None = None,
    by_position: bool = False,
    date: str | None = None,
    alpha: float | None = None,
    target: flags.TargetOverride = None,
    sampled: flags.Sampled = None,
    model_id: flags.ModelId = None,
    as_json: flags.AsJson = False,
    verbose: bool = False,
    columns: flags.Columns = flags.Columns(),
    labelling: flags.Labelling = flags.Labelling(),
    reading: flags.Reading = flags.Reading(),
) -> int:
    """Test a certificate's floors batch by batch, and raise an alarm if they fail.

    Exits with status 3 from the first alarm on: accepted rows were wrong more often than their
    floors allow. Otherwise it exits with status 4 if the batch is empty or was given before.
    Without labels, it reports the share accepted and the shift in scores. --by names an extra
    column to watch, and can be repeated. Columns are watched alone and in pairs.

    Parameters
    ----------
    certificate
        The file that `fit` or `update` wrote.
    tables
        One batch: files, a folder of Parquet parts, or - for standard input.
    state
        The monitor's file. The first run makes it, and each later one adds to it.
    id_column
        A column of unique row ids, so that none is counted twice.
    labels
        A second table, which holds the --label or --correct column; --id joins the two.
    by_position
        Join the two tables row by row, and not by --id. They must be in the same order.
    date
        The date of this batch, as 2026-03-01. Today by default.
    alpha
        The chance of a false alarm over the monitor's whole life. The first run fixes it, at 0.05
        unless given.
    verbose
        Also print how near the alarm is, and more of the batches and alarms.
    """
    # Here --id also tells rows apart, so it may come without a second table.
    joined_by = id_column if labels and not by_position else None
    joining = flags.Joining(labels=labels, id=joined_by, by_position=by_position)
    protect_inputs(state, [certificate, *tables, *joining.paths])
    alpha = None if alpha is None else as_probability(alpha, "--alpha")
    day = as_date(date, "--date")
    fitted = open_certificate(certificate, model_id)
    policy = Policy.of(fitted, flags.parse_target(target), sampled=flags.parse_rates(sampled))
    naming = columns.naming(labelling)
    if id_column is not None:
        naming = replace(naming, roles=naming.roles | {"id": id_column})
    with open_source(tables, reading, joining=joining) as source:
        arrival = Arrival.over(policy, read_evidence(policy.fit, source, naming, ids=True))
    with locked(state):
        exists = Path(state).exists()
        history = resumed(policy, state if exists else None, alpha)
        watch = advanced(policy, history, arrival, day, table_names(tables))
        History.of(watch).state.write(state)
    if labelling.drop_unlabeled:
        notify(_DROPPED, kind="warning")
    if not exists:
        notify(f"started a new monitor in {state}")
    if as_json:
        alarms = [asdict(alarm) for alarm in watch.alarms]
        say_json({field: getattr(watch, field) for field in _FIELDS} | {"alarms": alarms})
    else:
        say(*(str(watch) if verbose else watch.brief()).split("\n"))
    if watch.alarm:
        return FAILED
    return TOO_FEW_ROWS if watch.skipped else 0


def table_names(tables: Sequence[str]) -> str:
    """Without their folders, which a shared page or state should not give away."""
    return abridged(("standard input" if t == "-" else Path(t).name or t for t in tables), 3)
