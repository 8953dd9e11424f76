"""Which rows of a pool a campaign asks for next. Proof: docs/proofs/sequential.md."""

from dataclasses import replace
from functools import partial

import numpy as np

from surefloor.data.arrays import Ints
from surefloor.data.batches import Batches
from surefloor.errors import InputError, counted, warn
from surefloor.scores.campaign.fitted import SequentialFit
from surefloor.scores.campaign.ledger import COUNTED, LABELLED
from surefloor.scores.campaign.picking import Candidates, Request, Shortlist


def pick(
    fit: SequentialFit, pool: Batches[Candidates], count: int | None, by_position: bool = False
) -> Ints:
    """The positions of the rows to label next, in random order. It may warn."""
    fit.require_standing()
    request = _request(fit, count)
    gaps = len(fit.gap_ids)
    total = request.total + gaps if count is None else min(request.total + gaps, count)
    shortlist = pool.fold(partial(_shortlist, fit, replace(request.after(gaps), total=total)))
    positions = shortlist.positions(fit.seed)

    has_shrunk = shortlist.offered < fit.campaign.pool_rows
    if by_position and (shortlist.moved or has_shrunk):
        raise InputError(
            "with no ids, rows are known by their position, but rows of this pool have been "
            "moved or removed, so some would be counted twice. Restore the pool that `start` "
            "was given. If `update` had ids= (--id), give the pool's ids here too"
        )
    if 2 * shortlist.moved > shortlist.labelled:
        raise InputError(
            f"{counted(shortlist.moved, 'id')} in this pool had a different score or group in "
            "an earlier update. The ids or the model have changed, so rows could be counted "
            "twice; use the original pool, or start again"
        )
    if len(positions) < request.total:
        hint = ". With units, give `start` the same ids= (--id) as here" if fit.drawn else ""
        warn(
            f"found only {len(positions):,} of the {counted(request.total, 'row')} wanted; the "
            "pool has no more new rows at the scores needed. Give a larger pool, and check "
            f"that its rows have scores, and groups and predictions that `start` saw{hint}"
        )
    return positions


def _request(fit: SequentialFit, count: int | None) -> Request:
    campaign = fit.campaign
    if campaign.budget is None and count is None:
        raise InputError("with no budget, say how many rows to pick with n= (--rows)")
    wanted = campaign.wanted()
    if count is None or wanted.any():
        # One seed, so that picking again gives the rows that have yet to come back.
        total = int(wanted.sum() if count is None else min(wanted.sum(), count))
        rates = wanted / np.maximum(campaign.unmirrored(campaign.unseen), 1)
        return Request(total, wanted, rates, fit.seed)
    # A new seed, since earlier picks took the lowest keys of the old one.
    seed = fit.seed + len(fit.ledger.ids)
    return Request(count, np.full(len(wanted), count), campaign.rates(count), seed)


def _shortlist(fit: SequentialFit, request: Request, batch: Candidates) -> Shortlist:
    pool = fit.campaign.pool
    rows = fit.place(batch.query, batch.ids, batch.unit)
    bins = pool.find(rows.score, rows.group)
    seen = fit.ledger.holds(rows.ids)
    # Rows that were not reached stay on offer. Dropping them could drop the hard ones.
    used = fit.ledger.having(*COUNTED)
    fresh = ~used.holds(rows.ids)
    names = rows.ids
    if fit.drawn:
        fresh &= fit.drawn.admits(rows)
        names = fit.drawn.keys[rows.unit]
    elif fit.copies:
        names = fit.copies.items(rows.ids, rows.score, rows.group)
        fresh &= ~np.isin(names, fit.copies.items_in(used, pool))
    again = np.isin(rows.ids, fit.gap_ids)
    usable = np.flatnonzero((bins >= 0) & (again | (fresh & (request.limit[bins] > 0))))
    bins[again] = len(request.limit) - 1
    offered = request.offer(names[usable], rows.ids[usable], bins[usable], batch.first + usable)

    earlier = fit.ledger.at(rows.ids[seen])
    moved = pool.far_from(earlier.bin, rows.score[seen], rows.group[seen])
    moved = moved[np.isin(earlier.outcome, LABELLED)]
    return replace(offered, labelled=len(moved), moved=int(moved.sum()), offered=len(bins))
