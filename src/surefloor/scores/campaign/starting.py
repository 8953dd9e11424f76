"""From an unlabelled pool to a certificate whose floors are all 0."""

from dataclasses import replace
from zlib import crc32

import numpy as np

from surefloor.certificate import Header, Settings
from surefloor.certificate.profile import Profile
from surefloor.certificate.promise import percent
from surefloor.data.arrays import as_count
from surefloor.data.rows import joined
from surefloor.errors import warn
from surefloor.scores.campaign.copies import pool_copy_notes
from surefloor.scores.campaign.counts import ROUNDS_SHARE, Campaign, side_targets
from surefloor.scores.campaign.fitted import SequentialFit
from surefloor.scores.campaign.ledger import Ledger
from surefloor.scores.campaign.pool import Pool
from surefloor.scores.campaign.saving import MAX_BUDGET
from surefloor.scores.campaign.slips import pool_classes
from surefloor.scores.campaign.units import Drawn
from surefloor.scores.evidence.advice import fewest_rows
from surefloor.scores.evidence.bins import Bins, Sample
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.groups.claim import Claim
from surefloor.scores.intake.rows import ScoredRows


def begin(sample: Sample, claim: Claim, settings: Settings, budget: int | None) -> SequentialFit:
    """`sample` holds the pool's rows that can count. Proof: docs/proofs/sequential.md."""
    if budget is not None:
        budget = min(as_count(budget, "budget"), MAX_BUDGET)
    counts, axis, sides = sample.counts, claim.axis, claim.directions
    groups, pool = counts.groups, Pool.of(counts.bins)
    pool = pool.with_mirror() if sides == 2 else pool
    targets = side_targets(claim, groups, settings.targets)
    campaign = Campaign.start(pool, targets, settings.delta, budget, sides)
    every: Bins = joined(counts.bins)
    profile = Profile.of(float(every.low.min()), every.high, every.rows, every.hits)
    rows = np.array([bins.rows.sum() for bins in counts.bins])
    curves = Curves(groups, rows, np.zeros_like(rows), campaign.up, campaign.down, profile)
    guarantee = claim.guarantee(groups, axis, claim.assumption(groups, axis), settings.delta, 0)
    drawn = Drawn.of(sample.rows, groups) if settings.sampled.per_unit else None
    header = Header(guarantee, settings.targets, 0, () if drawn else pool_copy_notes(counts.bins))
    header = settings.stated_in(header)
    warn(*header.notes, *_doubts(campaign))
    history = np.zeros(1, np.int64), np.zeros(1)
    fit = SequentialFit(header, claim, curves, campaign, Ledger.blank(), settings.seed, *history)
    origin, classes = sample.batches.first(_origin), pool_classes(sample.batches)
    return replace(fit, origin=origin, pool_classes=classes, drawn=drawn)


def _origin(rows: ScoredRows) -> str:
    predicted = 0 if rows.predictions is None else rows.predictions[:64].checksums()
    return f"{crc32((rows.score[:64] + predicted).tobytes()):08x}"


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
        f"are right, but the budget is {campaign.budget:,} and the pool has {largest:,} rows in "
        "its largest group; use a larger budget or pool, lower the target or use fewer groups"
    ]
