"""From an unlabelled pool to a certificate whose floors are all 0."""

from dataclasses import replace
from functools import partial
from typing import Literal, cast
from zlib import crc32

import numpy as np

from surefloor.certificate import Guarantee, Header, Query, Settings, TargetLike
from surefloor.certificate.fitting import Seed
from surefloor.certificate.guarantee import percent
from surefloor.certificate.profile import Profile
from surefloor.curves.advice import fewest_rows
from surefloor.curves.bins import Bins, tally
from surefloor.curves.curves import Curves
from surefloor.curves.outputs import Outputs
from surefloor.curves.reader import Reader
from surefloor.curves.right import RightPrediction
from surefloor.curves.rows import ScoredRows
from surefloor.data.arrays import Numbers, as_count, as_features
from surefloor.data.batches import Batches, in_memory
from surefloor.data.labels import Column
from surefloor.data.rows import joined
from surefloor.errors import InputError, warn
from surefloor.methods.sequential.campaign import ROUNDS_SHARE, Campaign
from surefloor.methods.sequential.copies import pool_copy_notes
from surefloor.methods.sequential.fit import SequentialFit
from surefloor.methods.sequential.ledger import Ledger
from surefloor.methods.sequential.pool import Pool
from surefloor.methods.sequential.public import SequentialCertificate
from surefloor.methods.sequential.saving import MAX_BUDGET
from surefloor.methods.sequential.slips import pool_classes


def start(
    pool: Numbers,
    *,
    target: TargetLike = 0.95,
    budget: int | None = None,
    delta: float = 0.05,
    by: Column | None = None,
    predictions: Column | None = None,
    per_class: bool = False,
    reverse: bool = False,
    classes: Column | None = None,
    kind: Literal["proba", "logits"] = "proba",
    meaning: str | None = None,
    random_state: Seed = 0,
) -> SequentialCertificate:
    """Begin a certificate that chooses rows to label, and takes their labels over time.

    Its floors are those of `certify_scores`, under the same assumption. They are 0 at first, and
    one delta covers them at every update. Proof: docs/proofs/sequential.md.

    Parameters
    ----------
    pool
        Unlabelled rows like those to come: scores of shape (n,), or outputs of shape (n, classes).
    budget
        How many labels `pick` will ask for, in about five rounds. A budget gets the most from so
        many labels. Without one, labels that go on arriving count for more.
    target, delta, by, predictions, per_class, reverse, meaning, random_state
        As for `certify_scores`. None of them can change later.
    classes, kind
        For outputs, as for `certify_outputs`.

    Returns
    -------
    SequentialCertificate
        A `Certificate` with `pick` and `update`.

    Raises
    ------
    InputError
        For a bad argument, or a missing or non-finite value in a row.

    Examples
    --------
    >>> score = np.linspace(0, 1, 5000)
    >>> correct = score > 0.3
    >>> cert = start(score, target=0.9, budget=300)
    >>> while len(rows := cert.pick(score)):
    ...     cert = cert.update(score[rows], correct[rows], ids=rows)
    >>> cert.accept([0.2, 0.6])
    array([False,  True])
    """
    settings = Settings.checked(delta, target, random_state, meaning=meaning)
    values = as_features(pool, "the pool")
    if values.values.shape[1] == 1 and classes is None and kind == "proba":
        reader = Reader(reverse=bool(reverse))
    elif reverse:
        raise InputError("reverse=True goes with one score a row, not with outputs; leave it out")
    else:
        outputs = Outputs.of(values, classes, kind)
        reader = Reader(outputs, own_predictions=predictions is not None)
    per_class = settings.wants_classes(per_class, bool(reader.outputs) or predictions is not None)
    queries = in_memory(Query(values, predictions, by))
    fit = start_batches(queries, reader, settings, budget, per_class)
    return cast("SequentialCertificate", fit.certificate())


def start_batches(
    queries: Batches[Query], reader: Reader, settings: Settings, budget: int | None, per_class: bool
) -> SequentialFit:
    """Like `start`, on a pool in batches. Each query's `new` is `Features`."""
    if budget is not None:
        budget = min(as_count(budget, "budget"), MAX_BUDGET)
    if not settings.targets:
        raise InputError("labels are chosen for a target, so give one with target= (--target)")
    if settings.sampled or settings.unimodal or settings.additive:
        raise InputError(
            "labels over time take no --sampled, --shape or --combine; leave those out, or "
            "use `surefloor fit`"
        )
    counts = tally(queries.map(partial(_scored, reader, per_class)), settings.seed)
    groups, pool = counts.groups, Pool.of(counts.bins)
    campaign = Campaign.start(pool, groups.targets(settings.targets), settings.delta, budget)
    every: Bins = joined(counts.bins)
    profile = Profile.of(float(every.low.min()), every.high, every.rows, every.hits)
    rows = np.array([bins.rows.sum() for bins in counts.bins])
    curves = Curves(groups, rows, np.zeros_like(rows), campaign.up, campaign.down, profile)
    header = Header(_guarantee(curves, reader, settings.delta), settings.targets, 0)
    header = replace(header.under(settings), notes=pool_copy_notes(counts.bins))
    warn(*header.notes, *_doubts(campaign))
    history = np.zeros(1, np.int64), np.zeros(1)
    scored = queries.map(partial(_scored, reader, per_class))
    origin, classes = scored.first(_origin), pool_classes(scored)
    claim = RightPrediction(reader)
    return SequentialFit(
        header, claim, curves, campaign, Ledger.blank(), settings.seed, *history, origin, classes
    )


def _origin(rows: ScoredRows) -> str:
    predicted = 0 if rows.predictions is None else rows.predictions[:64].checksums()
    return f"{crc32((rows.score[:64] + predicted).tobytes()):08x}"


def _scored(reader: Reader, per_class: bool, query: Query) -> ScoredRows:
    no_hits = np.zeros(len(query.new.values), dtype=bool)
    rows = reader.scored(per_class, query.new, no_hits, query.predictions, query.by)
    return replace(rows, hit=no_hits)


def _guarantee(curves: Curves, reader: Reader, delta: float) -> Guarantee:
    conditions = curves.groups.conditions()
    trend = f"does not fall as the score {'falls' if reader.reverse else 'rises'}"
    if conditions:
        trend += ", within each " + " and ".join(part.removeprefix("the ") for part in conditions)
    return Guarantee(
        "the prediction is right",
        " and ".join(["the score", *conditions]),
        f"the chance of being right {trend}",
        delta,
        0,
    )


def _doubts(campaign: Campaign) -> list[str]:
    if campaign.budget is None:
        return []
    target = min(target for target in campaign.targets if target)
    needed = fewest_rows(target, ROUNDS_SHARE * campaign.delta / len(campaign.targets))
    largest = int(campaign.pool.group_rows.max())
    if min(campaign.budget, largest) >= needed:
        return []
    return [
        f"a target of {percent(target)} takes at least {needed:,} labels in a group even if all "
        f"are right, but the budget is {campaign.budget:,} and the pool has {largest:,} rows in a "
        "group at most; raise those, lower the target or use fewer groups"
    ]
