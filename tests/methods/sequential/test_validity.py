"""No history of updates overestimates more often than delta, and broken methods do."""

import numpy as np
import pytest

import surefloor as sf
from surefloor.bounds.anytime import at_most
from surefloor.methods.sequential import public
from surefloor.methods.sequential.pool import Pool
from surefloor.methods.sequential.rounds import Round
from tests.methods.sequential.cases import CASES
from tests.validity import exceeds

# A large delta shows an excess in few runs.
DELTA, RUNS = 0.25, 20
BY_NAME = {case[0]: case[1:] for case in CASES}


def too_often(name, runs=RUNS, delta=DELTA):
    method, distribution, rows = BY_NAME[name]
    result = sf.simulate(method, distribution, rows=rows, runs=runs, points=20, delta=delta)
    return exceeds(result.overestimated.count, runs, delta)


@pytest.mark.parametrize("name", BY_NAME)
def test_histories_are_valid(name):
    assert not too_often(name)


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
