"""A campaign and its ledger in a certificate's file. See docs/file-format.md."""

from dataclasses import asdict
from typing import Any

import numpy as np

from surefloor.certificate import Contents, Header
from surefloor.data.rows import joined, take
from surefloor.scores.campaign.counts import Campaign, side_targets
from surefloor.scores.campaign.ledger import EMPTY, Ledger
from surefloor.scores.campaign.pool import Counts, Pool
from surefloor.scores.campaign.rounds import Round
from surefloor.scores.campaign.standing import regrouped
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.evidence.steps import Steps
from surefloor.scores.groups.claim import Claim

MAX_BUDGET = 10**12
_MAX_ROWS = 2**44  # in a bin, so that no sum overflows


def campaign_contents(campaign: Campaign, ledger: Ledger) -> dict[str, Any]:
    """All but the steps, which the curves hold, and the counts, which the ledger gives."""
    return {
        "pool": {name: campaign.own(bins) for name, bins in asdict(campaign.pool).items()},
        "ledger": asdict(ledger)
        | {"ids": ledger.ids.view(np.int64), "score": ledger.score.view(np.int64), "scored": True},
        "budget": campaign.budget,
        "passed": campaign.passed,
        "round": campaign.round and asdict(campaign.round),
        "rounds_closed": campaign.rounds_closed,
        "spent": campaign.spent,
    }


def read_campaign(
    file: Contents, header: Header, claim: Claim, curves: Curves
) -> tuple[Campaign, Ledger]:
    sides, up, down = claim.directions, curves.up, curves.down
    pool = _read_pool(file.section("pool"), len(curves.groups))
    ledger = _read_ledger(file.section("ledger"), len(pool))
    if sides == 2:
        pool = pool.with_mirror()
        up, down = joined([up, regrouped(down, pool)]), Steps.none()
    counts = ledger.counts(pool, sides)
    budget = file.integer("budget", 1, MAX_BUDGET) if file.has("budget") else None
    file.require(budget or not file.has("round"), "round")
    file.require(0 < header.guarantee.delta < 1, "delta")
    campaign = Campaign(
        pool,
        side_targets(claim, curves.groups, header.targets),
        header.guarantee.delta,
        budget,
        counts,
        file.ints("passed", len(pool), high=1) == 1,
        up,
        down,
        _read_round(file.section("round"), pool, counts) if file.has("round") else None,
        file.integer("rounds_closed"),
        file.integer("spent", 0, budget or 0),
        sides,
    )
    return campaign, ledger


def _read_pool(file: Contents, groups: int) -> Pool:
    group = file.ints("group", None)
    bins = len(group)
    file.require(np.array_equal(np.unique(group), np.arange(groups)), "group")
    low, edge = file.floats("low", bins), file.floats("edge", bins)
    rising = np.where(np.diff(group) == 0, low[1:] > edge[:-1], np.diff(group) > 0)
    file.require(rising.all() and (low <= edge).all(), "edge")
    rows, at_edge = (file.ints(name, bins, low=1, high=_MAX_ROWS) for name in ("rows", "at_edge"))
    file.require((at_edge <= rows).all(), "at_edge")
    return Pool(group, low, edge, rows, at_edge)


def _read_ledger(file: Contents, bins: int) -> Ledger:
    ids = file.ints("ids", None, low=-(2**63), high=2**63 - 1).view(np.uint64)
    file.require((ids[1:] > ids[:-1]).all(), "ids")
    places = file.ints("bin", len(ids), low=-1, high=bins - 1)
    score = np.full(len(ids), np.nan)
    if file.flag("scored"):
        score = file.ints("score", len(ids), low=-(2**63), high=2**63 - 1).view(np.float64)
    # Older releases also entered rows in no bin, which could then never be corrected.
    return take(Ledger(ids, places, file.ints("outcome", len(ids), high=EMPTY), score), places >= 0)


def _read_round(file: Contents, pool: Pool, counts: Counts) -> Round:
    bins, earlier = len(pool), file.section("before")
    before = Counts(*(earlier.ints(name, bins) for name in ("hits", "misses", "empty")))
    file.require(((before.hits <= counts.hits) & (before.misses <= counts.misses)).all(), "before")
    start = file.ints("start", bins)
    file.require(((pool.first <= start) & (start <= np.arange(bins))).all(), "start")
    quota, trials = (file.ints(name, bins, high=MAX_BUDGET) for name in ("quota", "trials"))
    level = file.floats("level", bins, low=0, high=1)
    return Round(quota, before, level, start, trials, file.flag("last"))
