"""The mathematics on counts: against a naive reference, and what it can prove."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefloor.bounds.anytime import wealth
from surefloor.scores.campaign import estimate_chosen
from surefloor.scores.campaign.counts import Campaign
from surefloor.scores.campaign.pool import Counts, Pool
from surefloor.scores.campaign.standing import standing_passes
from surefloor.scores.campaign.steering import Forecast, share_out
from surefloor.scores.evidence.bins import Bins


def bins_of(rows):
    edges = np.arange(len(rows), dtype=float)
    return Bins(edges, edges, np.array(rows), np.zeros(len(rows), np.int64))


def labelled(campaign, rows, accuracy, rng):
    hits, old = rng.binomial(rows, accuracy), campaign.counts
    return campaign.updated(Counts(old.hits + hits, old.misses + rows - hits))


def spent(campaign, accuracy, rng):
    while campaign.wanted().any():
        campaign = labelled(campaign, campaign.wanted(), accuracy, rng)
    return campaign


pools = st.lists(st.lists(st.integers(1, 300), min_size=1, max_size=12), min_size=1, max_size=3)


@given(pools, st.integers(0, 99))
def test_the_standing_test_matches_a_naive_one(groups, seed):
    pool, rng = Pool.of([bins_of(rows) for rows in groups]), np.random.default_rng(seed)
    hits = rng.binomial(pool.rows, 0.93)
    counts = Counts(hits, pool.rows - hits)
    passes = standing_passes(pool, counts, np.full(len(pool), 0.9), 0.2)
    for top in range(len(pool)):
        own = np.flatnonzero(pool.group == pool.group[top])
        wealths = []
        for width in np.geomspace(0.02, 0.4, 6) * pool.rows[own].sum():
            window = [
                b for b in own if b == top or (b < top and pool.rows[b : top + 1].sum() <= width)
            ]
            wealths.append(wealth(hits[window].sum(), counts.misses[window].sum(), 0.9))
        assert passes[top] == (np.mean(wealths) >= 5)


@given(pools, st.none() | st.integers(1, 2000), st.integers(0, 99))
def test_floors_never_fall_and_a_budget_is_never_overspent(groups, budget, seed):
    pool, rng = Pool.of([bins_of(rows) for rows in groups]), np.random.default_rng(seed)
    campaign = Campaign.start(pool, [0.8, None, 0.9][: len(groups)], 0.2, budget)
    for accuracy in (1.0, 0.9, 0.3):
        before = campaign.up.at(pool.edge, pool.group)
        assert (campaign.wanted() <= campaign.unseen).all()
        assert campaign.used + campaign.wanted().sum() <= (budget or 0)
        rows = rng.binomial(campaign.wanted(), 0.95) + rng.integers(3, size=len(pool))
        campaign = labelled(campaign, rows, accuracy, rng)
        assert (campaign.up.at(pool.edge, pool.group) >= before).all()


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 50)), min_size=1), st.integers(1, 200))
def test_labels_are_shared_out_within_each_bins_room(bins, total):
    weights, room = map(np.array, zip(*bins, strict=True))
    shares = share_out(total, weights, room)
    assert (shares <= room).all()
    assert shares.sum() == pytest.approx(min(total, room.sum()))


def test_a_bin_that_passes_below_one_that_does_not_is_not_accepted():
    campaign = Campaign.start(Pool.of([bins_of([100] * 3)]), [0.9], 0.05, None)
    after = campaign.updated(Counts(np.array([55, 0, 0]), np.array([0, 9, 0])))
    assert after.passed.tolist() == [True, False, False]
    assert after.accepted_share == 0


def test_a_budget_proves_more_than_as_many_random_labels(rng):
    pool = Pool.of([bins_of([500] * 50)])
    accuracy = 1 - 0.4 * (1 - np.arange(50) / 50) ** 2  # 0.9 at the middle
    chosen, random = (Campaign.start(pool, [0.9], 0.05, budget) for budget in (1000, None))
    assert np.mean([spent(chosen, accuracy, rng).accepted_share for _ in range(8)]) > 0.38
    shares = [labelled(random, np.full(50, 20), accuracy, rng).accepted_share for _ in range(8)]
    assert np.mean(shares) < 0.3


def test_the_budget_goes_to_the_group_where_it_buys_most(rng):
    pool = Pool.of([bins_of([500] * 20), bins_of([500] * 20), bins_of([1] * 20)])
    accuracy = np.concatenate([np.linspace(0.7, 1, 20), np.full(20, 0.6), np.ones(len(pool) - 40)])
    done = spent(Campaign.start(pool, [0.9] * 3, 0.05, 1000), accuracy, rng)
    promising, hopeless, tiny = np.bincount(pool.group, done.counts.labelled)
    assert promising > 800 > 150 > hopeless + tiny
    assert (done.accepted_rows() > 0).tolist() == [True, False, False]


def test_a_pool_smaller_than_the_budget_is_used_up(rng):
    done = spent(Campaign.start(Pool.of([bins_of([30] * 5)]), [0.9], 0.05, 10**6), 0.5, rng)
    assert done.used == done.counts.labelled.sum() == 150


def test_a_heavy_tie_has_a_bin_to_itself():
    pool = Pool.of([bins_of([1] * 5001 + [5000])])
    assert (pool.rows[-1], pool.rows.sum()) == (5000, 10_001)


def test_the_estimate_rises_with_the_budget_and_stays_under_the_truth():
    bins, chances = [bins_of([10] * 20)], [np.linspace(0.71, 0.99, 20)]
    few, many = (estimate_chosen(bins, chances, [0.9], 0.05, size, 0) for size in (150, 5000))
    assert few < 0.25 < many <= 0.36


def test_labels_go_to_the_bin_that_blocks_the_others():
    pool = Pool.of([bins_of([500] * 20)])
    needed = np.where(np.arange(20) == 15, 4.0, 1.0)  # a high bin has lost most of its level
    excess = np.tile(np.linspace(0.1, 0.2, 20), (48, 1))
    design = Forecast(pool, excess, needed, worth=np.ones(20)).design(400, pool.rows)
    assert design[12:16].sum() > 300
