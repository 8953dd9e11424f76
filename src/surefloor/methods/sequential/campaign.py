"""All that the labels so far have shown, as a function of counts in bins.

Proof: docs/proofs/sequential.md.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from surefloor.curves.steps import Steps
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.methods.sequential import standing
from surefloor.methods.sequential.pool import Counts, Pool
from surefloor.methods.sequential.rounds import Round
from surefloor.methods.sequential.steering import Forecast

# How a group's delta is divided. The standing test gets what the other two leave.
BAND_SHARE = 0.05
ROUNDS_SHARE = 0.85

SPENT_AFTER_ROUND = (0.15, 0.35, 0.6, 0.85, 1.0)
_STRAGGLERS = 0.1  # an early round does not wait for this share of its labels


@dataclass(frozen=True)
class Campaign:
    pool: Pool
    targets: list[float | None]  # of each group
    delta: float
    budget: int | None
    counts: Counts
    passed: Bools  # by any test, at any update
    up: Steps  # floors on P(hit), by score
    down: Steps  # floors on P(miss), by the negated score
    round: Round | None = None  # the open one
    rounds_closed: int = 0
    spent: int = 0  # by the closed rounds. Labels that were not asked for are free

    @classmethod
    def start(
        cls, pool: Pool, targets: list[float | None], delta: float, budget: int | None
    ) -> "Campaign":
        counts, passed = Counts.none(len(pool)), np.zeros(len(pool), dtype=bool)
        none = standing.no_steps()
        campaign = cls(pool, targets, delta, budget, counts, passed, none, none)
        return campaign.with_next_round(np.full(len(pool), ROUNDS_SHARE * delta / len(targets)))

    def updated(self, counts: Counts) -> "Campaign":
        """The campaign once `counts` are the totals. No floor falls."""
        pool, target = self.pool, self._target
        band, down = standing.band_steps(pool, counts, BAND_SHARE * self._alpha, self._alpha)
        up = standing.highest(self.up, band)
        passed = self.passed | (up.at(pool.edge, pool.group) >= target)
        passed |= standing.standing_passes(pool, counts, target, self._standing_alpha)
        level = self.round.level_now(counts, target) if self.round else np.zeros(len(pool))
        passed = (passed | (level >= 1)) & self._has_target
        proven = standing.target_steps(pool, counts, target, pool.all_from_here_up(passed))
        up, down = standing.highest(up, proven), standing.highest(self.down, down)
        now = replace(self, counts=counts, passed=passed, up=up, down=down)
        if self.round is None:
            return now
        if now.wanted().sum() > (0 if self.round.last else _STRAGGLERS * self.round.quota.sum()):
            return now
        closed = replace(now, round=None, rounds_closed=self.rounds_closed + 1, spent=now.used)
        return closed.with_next_round(level)

    @property
    def used(self) -> int:
        """How much of the budget is gone."""
        if self.round is None:
            return self.spent
        return self.spent + int((self.round.quota - self.round.unmet(self.counts)).sum())

    @cached_property
    def accepted_rows(self) -> Ints:
        """The rows of the pool that each group accepts."""
        accepts = self._has_target & (self.up.at(self.pool.edge, self.pool.group) >= self._target)
        lowest_bins = [span.start for span in self.pool.spans]
        return np.maximum.reduceat(self.pool.reaching * accepts, lowest_bins)

    @property
    def accepted_share(self) -> float:
        return float(self.accepted_rows.sum() / self.pool.rows.sum())

    def wanted(self) -> Ints:
        """The labels that the open round still waits for, in each bin."""
        if self.round is None:
            return np.zeros(len(self.pool), dtype=np.int64)
        return np.minimum(self.round.unmet(self.counts), self.unseen) * self._useful

    def rates(self, labels: int) -> Floats:
        """For the standing test, how keenly to draw the next few rows from each bin."""
        # A mixture needs about the z-score that a single test would at a twentieth of its level.
        level = np.full(len(self.pool), self._standing_alpha / 20)
        forecast = Forecast.of(self.pool, self.counts, self._target, level, self._waiting)
        # New rows keep coming, so no bin is ever quite full.
        room = np.maximum(self.unseen, 1) * self._useful
        design = forecast.design(2 * labels, room, self.counts.labelled)
        return design / np.maximum(room, 1) + 1e-12

    @cached_property
    def unseen(self) -> Ints:
        """The rows of the pool that each bin has left, at least."""
        return np.maximum(self.pool.rows - self.counts.labelled - self.counts.empty, 0)

    def with_next_round(self, level: Floats) -> "Campaign":
        """Open a round in which each bin stakes its `level`, if any budget is left."""
        if self.budget is None:
            return self
        room = self.unseen * self._useful
        budget = min(self.budget, self.spent + int(room.sum()))
        if budget <= self.spent:
            return self
        # Rows left empty can leave some of the budget for further rounds, each a last one.
        marks = [round(share * budget) for share in SPENT_AFTER_ROUND[self.rounds_closed :]]
        size = next((mark for mark in marks if mark > self.spent), budget) - self.spent
        forecast = Forecast.of(self.pool, self.counts, self._target, level, self._waiting)
        design = forecast.design(budget - self.spent, room)
        opened = Round.plan(forecast, design, size, self.counts, level, self._target)
        return replace(self, round=opened)

    @property
    def _alpha(self) -> float:
        return self.delta / len(self.targets)

    @property
    def _standing_alpha(self) -> float:
        return self._alpha * (1 - BAND_SHARE - (0 if self.budget is None else ROUNDS_SHARE))

    @cached_property
    def _target(self) -> Floats:
        """Each bin's target. In a group with none it only keeps the arithmetic finite."""
        return np.array([target or 0.5 for target in self.targets])[self.pool.group]

    @cached_property
    def _has_target(self) -> Bools:
        return np.array([target is not None for target in self.targets])[self.pool.group]

    @property
    def _waiting(self) -> Bools:
        return self._has_target & ~self.passed

    @property
    def _useful(self) -> Bools:
        """The bins at or below one that is waiting. Labels elsewhere cannot move a threshold."""
        return ~self.pool.all_from_here_up(~self._waiting)
