"""What a budget of chosen labels would probably accept, by running campaigns on imagined ones."""

import math
from dataclasses import replace

import numpy as np

from surefloor.data.arrays import Floats
from surefloor.scores.campaign.counts import Campaign
from surefloor.scores.campaign.pool import Counts, Pool
from surefloor.scores.evidence.bins import Bins

_POOL_ROWS_A_LABEL = 50
_CAMPAIGNS = 20


def estimate_chosen(
    bins: list[Bins], chances: list[Floats], targets: list[float | None], delta: float,
    budget: int, seed: int,
) -> float:  # fmt: skip
    """The mean share accepted of a large pool shaped like these groups' bins. An estimate."""
    rows = np.concatenate([group.rows for group in bins])
    factor = math.ceil(_POOL_ROWS_A_LABEL * budget / rows.sum())
    pool = Pool.of([replace(group, rows=factor * group.rows) for group in bins])
    group_of = np.repeat(np.arange(len(bins)), [len(group.rows) for group in bins])
    place = pool.find(np.concatenate([group.high for group in bins]), group_of)
    chance = np.bincount(place, rows * np.concatenate(chances)) / np.bincount(place, rows)
    rng, first = np.random.default_rng(seed), Campaign.start(pool, targets, delta, budget)
    # Many groups average out by themselves.
    repeats = max(1, _CAMPAIGNS // len(bins))
    return float(np.mean([_run(first, chance.clip(0, 1), rng) for _ in range(repeats)]))


def _run(campaign: Campaign, chance: Floats, rng: np.random.Generator) -> float:
    while (wanted := campaign.wanted()).any():
        hits, old = rng.binomial(wanted, chance), campaign.counts
        campaign = campaign.updated(Counts(old.hits + hits, old.misses + wanted - hits, old.empty))
    return campaign.accepted_share
