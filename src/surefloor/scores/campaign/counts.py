"""All that the labels so far have shown, as a function of counts in bins.

Proof: docs/proofs/sequential.md.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from surefloor.certificate import Targets
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.rows import take
from surefloor.scores.campaign import standing
from surefloor.scores.campaign.pool import Counts, Pool
from surefloor.scores.campaign.rounds import Round
from surefloor.scores.campaign.steering import Forecast
from surefloor.scores.evidence.steps import Steps
from surefloor.scores.groups.claim import Claim, Levels
from surefloor.scores.groups.groups import Groups

# How a group's delta is divided. The standing test gets what the other two leave.
BAND_SHARE = 0.05
ROUNDS_SHARE = 0.85

SPENT_AFTER_ROUND = (0.15, 0.35, 0.6, 0.85, 1.0)
_STRAGGLERS = 0.1  # an early round does not wait for this share of its labels


def side_targets(claim: Claim, groups: Groups, targets: Targets) -> Levels:
    """Each group's target, followed by those of the mirrors if the claim has two directions."""
    hit, miss = claim.targets(groups, targets)
    return hit + miss[::-1] * (claim.directions - 1)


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
    sides: int = 1  # 2 for a risk score: the later half of the groups mirrors the earlier

    @classmethod
    def start(
        cls, pool: Pool, targets: list[float | None], delta: float, budget: int | None,
        sides: int = 1,
    ) -> "Campaign":  # fmt: skip
        counts, passed = Counts.none(len(pool)), np.zeros(len(pool), dtype=bool)
        none = Steps.none()
        campaign = cls(pool, targets, delta, budget, counts, passed, none, none, sides=sides)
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
        asked = self.own(self.round.quota).sum()
        if now.wanted().sum() > (0 if self.round.last else _STRAGGLERS * asked):
            return now
        closed = replace(now, round=None, rounds_closed=self.rounds_closed + 1, spent=now.used)
        return closed.with_next_round(level)

    def own(self, values: Any) -> Any:
        """The entries for the pool's own bins or groups, without their mirrors."""
        return values[: len(values) // self.sides]

    def _both(self, values: Any) -> Any:
        """Each entry plus that of its mirror, if there is one."""
        return values + values[::-1] if self.sides == 2 else values

    @property
    def steps(self) -> tuple[Steps, Steps]:
        """The floors on a hit by score, and on a miss by the negated score."""
        if self.sides == 1:
            return self.up, self.down
        mirrored = self.up.group >= len(self.targets) // 2
        return take(self.up, ~mirrored), standing.regrouped(take(self.up, mirrored), self.pool)

    @property
    def pool_rows(self) -> int:
        return int(self.own(self.pool.rows).sum())

    @property
    def used(self) -> int:
        """How much of the budget is gone."""
        if self.round is None:
            return self.spent
        return self.spent + int(self.own(self.round.quota - self.round.unmet(self.counts)).sum())

    @cached_property
    def accepted_rows(self) -> Ints:
        """The rows of the pool that each group accepts."""
        accepts = self._has_target & (self.up.at(self.pool.edge, self.pool.group) >= self._target)
        lowest_bins = [span.start for span in self.pool.spans]
        rows = self._both(np.maximum.reduceat(self.pool.reaching * accepts, lowest_bins))
        return self.own(np.minimum(rows, self.pool.group_rows[lowest_bins]))

    @property
    def accepted_share(self) -> float:
        return float(self.accepted_rows.sum() / self.pool_rows)

    def wanted(self) -> Ints:
        """The labels that the open round still waits for, in each bin."""
        if self.round is None:
            return self.own(np.zeros(len(self.pool), dtype=np.int64))
        unmet = np.minimum(self.round.unmet(self.counts), self.unseen)
        return self.own(unmet * self._both(self._useful))

    def rates(self, labels: int) -> Floats:
        """For the standing test, how keenly to draw the next few rows from each bin."""
        # A mixture needs about the z-score that a single test would at a twentieth of its level.
        level = np.full(len(self.pool), self._standing_alpha / 20)
        forecast = Forecast.of(self.pool, self.counts, self._target, level, self._waiting)
        # New rows keep coming, so no bin is ever quite full.
        room = np.maximum(self.unseen, 1) * self._useful
        design = forecast.design(2 * labels, room, self.counts.labelled)
        return self.own(self._both(design / np.maximum(room, 1))) + 1e-12

    @cached_property
    def unseen(self) -> Ints:
        """The rows of the pool that each bin has left, at least."""
        return np.maximum(self.pool.rows - self.counts.labelled - self.counts.empty, 0)

    def with_next_round(self, level: Floats) -> "Campaign":
        """Open a round in which each bin stakes its `level`, if any budget is left."""
        if self.budget is None:
            return self
        room = self.unseen * self._useful
        left = int(self.own(self.unseen * self._both(self._useful)).sum())
        budget = min(self.budget, self.spent + left)
        if budget <= self.spent:
            return self
        # Rows left empty can leave some of the budget for further rounds, each a last one.
        marks = [round(share * budget) for share in SPENT_AFTER_ROUND[self.rounds_closed :]]
        size = next((mark for mark in marks if mark > self.spent), budget) - self.spent
        forecast = Forecast.of(self.pool, self.counts, self._target, level, self._waiting)
        design = forecast.design(budget - self.spent, room)
        opened = Round.plan(forecast, design, size, self.counts, level, self._target, self._both)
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
