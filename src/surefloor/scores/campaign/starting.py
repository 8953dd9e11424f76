"""From an unlabelled pool to a certificate whose floors are all 0."""

from zlib import crc32

import numpy as np

from surefloor.certificate import Header, Settings
from surefloor.certificate.profile import Profile
from surefloor.certificate.promise import percent
from surefloor.data.arrays import as_count
from surefloor.data.batches import joined
from surefloor.errors import counted, warn
from surefloor.scores.campaign.counts import ROUNDS_SHARE, Campaign, side_targets
from surefloor.scores.campaign.fitted import SequentialFit
from surefloor.scores.campaign.ledger import Ledger
from surefloor.scores.campaign.pool import Pool
from surefloor.scores.campaign.rounds import MAX_BUDGET
from surefloor.scores.campaign.slips import pool_classes
from surefloor.scores.campaign.units import Copies, Drawn
from surefloor.scores.evidence.advice import fewest_rows
from surefloor.scores.evidence.bins import Bins, Sample, Tally
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.evidence.steps import Steps
from surefloor.scores.groups.claim import Claim
from surefloor.scores.intake.extractor import ScoredRows


def begin(sample: Sample, claim: Claim, settings: Settings, budget: int | None) -> SequentialFit:
    """`sample` holds the pool's rows that can count. Proof: docs/proofs/sequential.md."""
    if budget is not None:
        budget = min(as_count(budget, "budget"), MAX_BUDGET)
    counts = sample.counts
    groups = counts.groups
    drawn = Drawn.of(sample.rows, groups) if settings.sampled.per_unit else None
    copies = None if drawn else Copies.of(counts.bins)

    pool = Pool.of(counts.bins)
    spare = copies.spare(counts.bins, pool) if copies else np.zeros_like(pool.rows)
    notes = []
    if copies:
        notes.append(
            f"{counted(int(spare.sum()), 'row')} of the pool repeat the score of another, as if "
            "rows were copies, so one row of each score counts. If a column names the item, give "
            "it as unit= (--unit)"
        )
    if claim.directions == 2:
        pool = pool.with_mirror()
        spare = np.append(spare, spare[::-1])
    targets = side_targets(claim, groups, settings.targets)
    campaign = Campaign.start(pool, targets, settings.delta, budget, claim.directions, spare)

    assumption = claim.assumption(groups, claim.axis)
    guarantee = claim.guarantee(groups, claim.axis, assumption, settings.delta, 0)
    header = settings.stated_in(Header(guarantee, settings.targets, 0, tuple(notes)))
    warn(*header.notes, *_doubts(campaign))
    classes, is_closed = pool_classes(sample.batches)
    fit = SequentialFit(
        header=header,
        claim=claim,
        curves=_blank_curves(counts),
        campaign=campaign,
        ledger=Ledger.blank(),
        seed=settings.seed,
        label_history=np.zeros(1, np.int64),
        share_history=np.zeros(1),
        origin=sample.batches.first(_origin),
        pool_classes=classes,
        drawn=drawn,
        copies=copies,
    )
    has_unseen_predictions = is_closed and len(classes) != len(fit.classes)
    return fit.with_classes_judged(known=classes if has_unseen_predictions else None)


def _blank_curves(counts: Tally) -> Curves:
    every: Bins = joined(counts.bins)
    rows = np.array([bins.rows.sum() for bins in counts.bins])
    return Curves(
        groups=counts.groups,
        rows=rows,
        hits=np.zeros_like(rows),
        up=Steps.none(),
        down=Steps.none(),
        profile=Profile.of(float(every.low.min()), every.high, every.rows, every.hits),
    )


def _origin(rows: ScoredRows) -> str:
    predicted = 0 if rows.predictions is None else rows.predictions[:64].checksums()
    return f"{crc32((rows.score[:64] + predicted).tobytes()):08x}"


def _doubts(campaign: Campaign) -> list[str]:
    if campaign.budget is None:
        return []
    target = min(target for target in campaign.targets if target)
    needed = fewest_rows(target, ROUNDS_SHARE * campaign.alpha)
    largest = int(campaign.pool.group_rows.max())
    if min(campaign.budget, largest) >= needed:
        return []
    return [
        f"a target of {percent(target)} takes at least {needed:,} labels in a group even if all "
        f"are right, but the budget is {campaign.budget:,} and the pool has {largest:,} rows in "
        "its largest group; use a larger budget or pool, lower the target or use fewer groups"
    ]
