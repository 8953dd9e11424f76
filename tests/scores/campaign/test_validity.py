"""No history of updates overestimates more often than delta, and broken methods do."""

import numpy as np
import pytest

import surefloor as sf
from surefloor.bounds.anytime import at_most
from surefloor.scores.campaign import guard, ledger, public
from surefloor.scores.campaign.counts import Campaign
from surefloor.scores.campaign.pool import Pool
from surefloor.scores.campaign.rounds import Round
from tests.scores.campaign.cases import CASES, TIED, history, reusing, uneven_units
from tests.validity import exceeds, holds, runs_needed

# A large delta shows a doubled error rate in few runs.
DELTA = 0.45
BY_NAME = {case[0]: case[1:] for case in CASES}


@pytest.fixture(autouse=True)
def unguarded_top(monkeypatch):
    """The guard could hide a bound that is too high."""
    monkeypatch.setattr(guard, "weak_tops", lambda _: [])


def failures(case, runs, delta):
    method, distribution, rows = case
    result = sf.simulate(method, distribution, rows=rows, runs=runs, points=20, delta=delta)
    return result.overestimated.count, runs, delta


def too_often(name, runs=20, delta=0.25):
    return exceeds(*failures(BY_NAME[name], runs, delta))


@pytest.mark.parametrize("name", BY_NAME)
def test_histories_are_valid(name):
    assert holds(*failures(BY_NAME[name], runs_needed(DELTA), DELTA))


@pytest.mark.parametrize("method", [uneven_units(False), history(reusing(False), 0.9, 300)])
def test_ignoring_units_or_counting_only_known_labels_fails(method):
    assert exceeds(*failures((method, TIED, 1500), 4, 0.05))


def test_judging_whatever_came_back_by_its_p_value_fails(monkeypatch):
    def level_now(self, counts, target):
        hits, misses = counts.since(self.before).within(self.start, np.arange(len(target)) + 1)
        return np.where(at_most(misses, hits + misses, target) <= self.level, 1.0, self.level)

    monkeypatch.setattr(Round, "level_now", level_now)
    assert too_often("a labeller who goes on while behind", 40)


def test_counting_rows_again_fails(monkeypatch, rng):
    monkeypatch.setattr(
        public, "id_hashes", lambda ids, _: rng.integers(2**63, size=len(ids)).astype("u8")
    )
    assert too_often("every earlier row again, twice", 50, 0.01)


def test_counting_higher_scores_in_the_top_bin_fails(monkeypatch):
    def find(self, score, group):
        return np.minimum(np.searchsorted(self.edge, score), len(self) - 1)

    monkeypatch.setattr(Pool, "find", find)
    assert too_often("perfect rows above the pool's top score")


def test_ignoring_skipped_rows_fails(monkeypatch):
    monkeypatch.setattr(ledger, "_UNKNOWN", (ledger.DISPUTED,))
    assert too_often("a labeller who skips most errors", 4, 0.05)


def test_keeping_what_corrected_labels_proved_fails(monkeypatch):
    monkeypatch.setattr(Campaign, "revised", lambda self, **_: self)
    monkeypatch.setattr(guard, "contradiction", lambda *_: None)
    assert too_often("errors are found after the last round", 4, 0.05)
