"""Adding one batch to a monitor. Proof: docs/proofs/monitor.md."""

import datetime
from typing import Any

from msgspec.structs import replace

from surefloor.certificate import Policy, TargetLike
from surefloor.certificate.sampling import Rates
from surefloor.checks.arguments import Certified, as_evidence
from surefloor.checks.monitor.batch import Arrival, entry_for
from surefloor.checks.monitor.state import VERSION, State
from surefloor.checks.monitor.tracks import Tracks
from surefloor.checks.monitor.watch import History, Watch
from surefloor.data.arrays import Numbers, as_probability
from surefloor.data.files import PathLike
from surefloor.data.labels import Column
from surefloor.errors import InputError, warn

DEFAULT_ALPHA = 0.05


def monitor(
    certificate: Certified,
    new: Numbers,
    y: Column | None = None,
    *,
    correct: Column | None = None,
    since: Watch | PathLike | None = None,
    ids: Column | None = None,
    date: datetime.date | str | None = None,
    alpha: float | None = None,
    target: TargetLike = None,
    predictions: Column | None = None,
    by: Column | None = None,
    features: Numbers | None = None,
    context: Any = None,
    slices: Column | None = None,
    unit: Column | None = None,
    sampled: Rates = None,
) -> Watch:
    """Add a batch to the evidence that accepted rows are wrong more often than their floors allow.

    While the floors hold, the chance of ever raising an alarm is at most `alpha`, however many
    batches follow. Each label must be final. It must not affect whether its row is checked (as
    after a complaint), or when (as when bad loans close early). See docs/monitor.md.
    Proof: docs/proofs/monitor.md.

    Parameters
    ----------
    certificate, new, y, correct, target, predictions, by, features, context, slices, unit, sampled
        As for `audit`. Without labels, only the share accepted and the shift are reported.
    since
        The result for the earlier batches, or its file. None starts a new monitor.
    ids
        A unique id for each row, so that no row is counted twice. Without them, only a whole batch
        given again is recognised.
    date
        The date of this batch, as a date or as "2026-03-01". Today by default.
    alpha
        The chance of a false alarm over the monitor's whole life. It is fixed by the first batch,
        at 0.05 unless given.

    Returns
    -------
    Watch
        Prints as text. Has `alarm`, `alarms` and `save(path)`.

    Raises
    ------
    InputError
        As `audit` does; if `since` began with another certificate, target or alpha; or if many
        outcomes have changed since an earlier batch gave them.

    Examples
    --------
    >>> import surefloor as sf
    >>> cert = sf.certify_scores([0.9] * 100, [True] * 100)
    >>> watch = sf.monitor(cert, [0.9] * 50, correct=[True] * 50, ids=range(50))
    >>> watch.alarm
    False
    >>> ok = [True, False] * 25
    >>> sf.monitor(cert, [0.9] * 50, correct=ok, ids=range(50, 100), since=watch).alarm
    True
    """
    alpha = None if alpha is None else as_probability(alpha, "alpha")
    day = as_date(date, "date")
    policy, evidence = as_evidence(
        certificate, new, y, correct=correct, target=target, predictions=predictions, by=by,
        features=features, context=context, slices=slices, unit=unit, sampled=sampled, ids=ids,
    )  # fmt: skip
    if evidence is None:
        raise InputError("the monitor needs rows; pass them as new=")
    history = resumed(policy, since, alpha)
    return advanced(policy, history, Arrival.over(policy, evidence), day)


def as_date(date: object, name: str) -> datetime.date:
    try:
        return datetime.datetime.fromisoformat(str(date or datetime.date.today())).date()
    except ValueError:
        raise InputError(f"{name} {date!r:.40} is not a date; write it like 2026-03-01") from None


def resumed(policy: Policy, since: Watch | PathLike | None, alpha: float | None) -> History:
    if not policy.targets:
        raise InputError(
            "the monitor watches accepted rows, and this certificate has no target; pass target= "
            "(--target)"
        )
    if since is None:
        return History.replayed(State.new(policy, alpha or DEFAULT_ALPHA))
    history = History.of(since)
    history.state.require_same(policy, alpha)
    return history


def advanced(
    policy: Policy,
    history: History,
    arrival: Arrival,
    date: datetime.date,
    source: str | None = None,
) -> Watch:
    screening = arrival.outcomes.screened(policy)
    entry, warnings = entry_for(policy, history.tracks, arrival, date, source)
    if entry is not None:
        state = replace(history.state, version=VERSION, batches=(*history.state.batches, entry))
        history = History(state, Tracks(state, history.tracks))
    warnings += screening
    warn(*warnings)
    return Watch(history, tuple(warnings), skipped=entry is None or entry.skipped == entry.rows)
