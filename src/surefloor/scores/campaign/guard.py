"""The guard of a campaign: what its labels speak against, judged afresh after every update.

It lowers only the floors that are shown, so further labels can clear a false alarm.
Proofs: docs/proofs/sequential.md and docs/proofs/guard.md.
"""

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from surefloor.certificate import Reason
from surefloor.certificate.sampling import KeepRates, Sampling
from surefloor.data.arrays import Bools, Floats
from surefloor.data.batches import take
from surefloor.data.labels import Label
from surefloor.scores.campaign import standing
from surefloor.scores.campaign.counts import Campaign
from surefloor.scores.campaign.ledger import COUNTED, HIT, MISS, Ledger
from surefloor.scores.campaign.pool import Pool
from surefloor.scores.evidence.bins import Bins, Tally
from surefloor.scores.evidence.curves import Curves, Lowered
from surefloor.scores.evidence.steps import Steps
from surefloor.scores.groups.groups import Groups, split
from surefloor.scores.guard import diagnosis
from surefloor.scores.guard.classes import ClassCounts, ClassGate
from surefloor.scores.guard.top import without_ceilings

_WIDEST_TOP = 0.25  # of a group. A weakness that goes further down refutes the assumption
_RECOVERED = math.log(20)  # the log-odds by which rows must look sound, for a weak top to end
_WEAKNESS = 3  # they must look sound against so many times the errors that the floor allows


@dataclass(frozen=True)
class WeakTop:
    """A group's highest bins, whose labels fall short of their floors."""

    group: int  # of the pool, so perhaps a mirror
    lowered: int  # the lowest bin that may be as weak
    rows: int
    hits: int


def weak_tops(campaign: Campaign) -> list[WeakTop]:
    pool = campaign.pool
    counts = campaign.counts
    seen = np.flatnonzero(counts.labelled)
    places = {group: seen[part] for group, part in split(pool.group[seen])}
    if not places:
        return []
    every = Bins(pool.low, pool.edge, counts.labelled, counts.hits)
    bins = {group: take(every, rows) for group, rows in places.items()}
    found = diagnosis.weak_tops(campaign.up, bins, keeping=[KeepRates()] * len(pool.spans))
    tops = []
    for group, top in found.items():
        suspect = int(places[group][-top.bins])
        tops.append(WeakTop(group, _start_of_weakness(campaign, suspect), top.rows, top.hits))
    return tops


def _start_of_weakness(campaign: Campaign, suspect: int) -> int:
    """Walk down from a weak top until the rows look sound again. Bins with no labels never do."""
    pool = campaign.pool
    allowed = min(1 - campaign.up.highest(int(pool.group[suspect])), 0.5)
    errors = min(_WEAKNESS * allowed, (1 + allowed) / 2)
    below = np.arange(pool.first[suspect], suspect)[::-1]
    soundness = np.cumsum(
        campaign.counts.hits[below] * math.log((1 - allowed) / (1 - errors))
        + campaign.counts.misses[below] * math.log(allowed / errors)
    )
    recovered = soundness - np.minimum.accumulate(np.minimum(soundness, 0)) >= _RECOVERED
    return int(below[recovered.argmax()] + 1 if recovered.any() else pool.first[suspect])


def guarded_curves(curves: Curves, campaign: Campaign, tops: list[WeakTop]) -> Curves:
    """The curves with all that the campaign has proven, and floor 0 for its weak tops."""
    up, mirrored = campaign.by_direction(campaign.up)
    down = campaign.down if campaign.sides == 1 else mirrored
    curves = replace(curves, up=up, down=down, up_cap=None, down_cap=None, lowered=())
    if not tops:
        return curves
    up_cap, down_cap = campaign.by_direction(_caps(campaign.pool, tops))
    curves = replace(curves, up_cap=up_cap, lowered=tuple(_zone(campaign, top) for top in tops))
    if campaign.sides == 2:
        return replace(curves, down_cap=down_cap)
    return without_ceilings(curves, [top.group for top in tops])


def _caps(pool: Pool, tops: list[WeakTop]) -> Steps:
    """On the negated score, a step from 0 to 1 at the highest score that keeps its floor."""
    groups = np.arange(len(pool.spans))
    edge = np.full(len(groups), np.finfo(float).min)
    reached = np.zeros_like(groups)
    keeps_some = np.ones(len(groups), bool)
    for top in tops:
        first = pool.first[top.lowered]
        edge[top.group] = -pool.edge[top.lowered - 1]
        reached[top.group] = pool.rows[first : top.lowered].sum()
        keeps_some[top.group] = top.lowered > first
    ones = np.ones_like(groups)
    caps = Steps(groups, edge, np.ones(len(groups)), reached, start=edge, rows=ones, hits=ones)
    return take(caps, keeps_some)


def _zone(campaign: Campaign, top: WeakTop) -> Lowered:
    pool = campaign.pool
    accepted = np.flatnonzero(campaign.accepting & (pool.group == top.group))
    start = math.inf
    if len(accepted) and accepted[0] < top.lowered:
        start = np.nextafter(pool.edge[top.lowered - 1], math.inf)
    elif len(accepted):
        start = pool.edge[accepted[0]]
    is_mirror = top.group >= len(pool.spans) // campaign.sides
    return Lowered(
        reason=Reason.WEAK_TOP,
        group=len(pool.spans) - 1 - top.group if is_mirror else top.group,
        direction=-1 if is_mirror else 1,
        start=float(start),
        end=math.inf,
        rows=top.rows,
        hits=top.hits,
    )


def lowered_bins(pool: Pool, zones: tuple[Lowered, ...]) -> Bools:
    lowered = np.zeros(len(pool), bool)
    for zone in zones:
        span = pool.spans[zone.group if zone.direction > 0 else -1 - zone.group]
        lowered[span] = pool.edge[span] >= zone.start
    return lowered


def contradiction(campaign: Campaign, tops: list[WeakTop], groups: Groups, sign: int) -> str | None:
    """In words, a floor that exceeds a ceiling even without the tops that are lowered."""
    pool = campaign.pool
    up, down = campaign.by_direction(campaign.up)
    if campaign.sides == 1:  # a risk score's top is also evidence for its other label
        down = campaign.down
    if campaign.sides == 1 and tops:
        excused = np.zeros(len(pool), bool)
        for top in tops:
            excused[top.lowered : pool.stop[top.lowered]] = True
        rows_above = pool.reaching - pool.at_edge
        counts = campaign.counts.outside(excused & (rows_above < _WIDEST_TOP * pool.group_rows))
        down = standing.highest(standing.band_ceilings(pool, counts, campaign.alpha))
    ceilings = 1 - down.at(-up.edge, up.group)
    excess = up.floor - ceilings
    if excess.max(initial=0) <= 0:
        return None
    step = int(excess.argmax())
    return (
        f"at score {sign * up.edge[step]:.6g}{groups.where(up.group[step])} it would be at least "
        f"{up.floor[step]:.3f} and at most {ceilings[step]:.3f}"
    )


def shows_copies(ledger: Ledger, pool: Pool, groups: Groups) -> bool:
    """Whether labelled rows with the same score nearly always share their outcome."""
    rows = ledger.having(MISS, HIT)
    rows = take(rows, ~np.isnan(rows.score))
    bins = []
    for _, part in split(pool.group[rows.bin]):
        score, place, count = np.unique(rows.score[part], return_inverse=True, return_counts=True)
        hits = np.bincount(place[rows.outcome[part] == HIT], minlength=len(score))
        bins.append(Bins(score, score, count, hits))
    return diagnosis.has_copies(Tally(groups, bins, 0))


def vouching(ledger: Ledger, campaign: Campaign, zones: tuple[Lowered, ...]) -> Ledger:
    """The counted rows that are accepted, and as many below them as still meet the target in all.

    Most of a campaign's labels lie just below its cut-off, which is proven on their evidence.
    """
    pool = campaign.pool
    counts = campaign.counts
    standing_bins = ~lowered_bins(pool, zones)
    surplus = (counts.hits - campaign.target * counts.labelled) * standing_bins
    bins = np.zeros(len(pool), bool)
    for span in pool.spans:
        if campaign.accepting[span].any():
            meets_target = np.cumsum(surplus[span][::-1])[::-1] >= 0
            bins[span] = np.logical_or.accumulate(meets_target | campaign.accepting[span])
    rows = ledger.having(*COUNTED)
    return take(rows, (bins & standing_bins)[rows.bin])


def class_gate(
    rows: Ledger, target: Floats, labels: tuple[Label, ...], known: tuple[Label, ...] | None
) -> ClassGate | None:
    """The gate for pooled classes, from `vouching` rows and their targets. None stops nothing."""
    predicted = rows.prediction >= 0

    def totals(weights: Floats | Bools) -> Counter[Label]:
        sums = np.bincount(rows.prediction[predicted], weights[predicted], len(labels))
        return +Counter(dict(zip(labels, sums.tolist(), strict=True)))

    counts = ClassCounts(
        rows=Counter(),  # the pool, and not the labels, tells which predictions are `known`
        accepted=totals(predicted),
        misses=totals(rows.outcome != HIT),
        targets=totals(target),
    )
    gate = ClassGate.of(counts, Sampling(), labels)
    if gate is not None:
        return replace(gate, known=known)
    none = np.zeros(0, np.int64)
    return None if known is None else ClassGate(weak=(), rows=none, hits=none, known=known)
