"""All that the labels so far have shown, as a function of counts in bins.

Proof: docs/proofs/sequential.md.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from surefloor.certificate import Contents, Targets
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.batches import take
from surefloor.scores.campaign import standing, steering
from surefloor.scores.campaign.pool import Counts, Pool
from surefloor.scores.campaign.rounds import MAX_BUDGET, Round
from surefloor.scores.campaign.steering import Forecast
from surefloor.scores.evidence.bins import Bins
from surefloor.scores.evidence.steps import Steps
from surefloor.scores.groups.claim import Claim, Levels
from surefloor.scores.groups.groups import Groups

# How a group's delta is divided. The standing test gets what the other two leave.
BAND_SHARE = 0.05
ROUNDS_SHARE = 0.85

SPENT_AFTER_ROUND = (0.15, 0.35, 0.6, 0.85, 1.0)
_CHECKED_AFTER_ROUND = (0.5, 0.75)  # early, to leave time for a second look
_FEW_GAPS = 0.1  # a round waits for more than this share of its rows to be asked again

_IMAGINED_ROWS_A_LABEL = 50
_IMAGINED_CAMPAIGNS = 20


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
    spare: Ints  # the pool's rows in each bin that are copies of another
    round: Round | None = None  # the open one
    closed: tuple[Round, ...] = ()  # kept, so that their bets can be settled again
    rounds_closed: int = 0  # with those that an older release did not keep
    spent: int = 0  # by the closed rounds. Labels that were not asked for are free
    sides: int = 1  # 2 for a risk score: the later half of the groups mirrors the earlier

    @classmethod
    def start(
        cls,
        pool: Pool,
        targets: list[float | None],
        delta: float,
        budget: int | None,
        sides: int = 1,
        spare: Ints | None = None,
    ) -> "Campaign":
        campaign = cls(
            pool=pool,
            targets=targets,
            delta=delta,
            budget=budget,
            counts=Counts.none(len(pool)),
            passed=np.zeros(len(pool), dtype=bool),
            up=Steps.none(),
            down=Steps.none(),
            spare=np.zeros_like(pool.rows) if spare is None else spare,
            sides=sides,
        )
        return campaign.with_next_round(np.full(len(pool), ROUNDS_SHARE * campaign.alpha))

    def updated(self, counts: Counts, gaps: int = 0) -> "Campaign":
        """The campaign once `counts` are the totals, with `gaps` in this round. No floor falls."""
        pool = self.pool
        target = self.target
        band = standing.band_floors(pool, counts, BAND_SHARE * self.alpha)
        up = standing.highest(self.up, band)
        down = self.down
        if self.sides == 1:  # or else each side's floors are the other's ceilings
            down = standing.highest(down, standing.band_ceilings(pool, counts, self.alpha))

        level = self.round.level_now(counts, target) if self.round else np.zeros(len(pool))
        passed = self.passed | (level >= 1) | (up.at(pool.edge, pool.group) >= target)
        passed |= standing.standing_passes(pool, counts, target, self._standing_alpha)
        passed &= self._has_target
        proven = standing.target_steps(pool, counts, target, pool.all_from_here_up(passed))
        up = standing.highest(up, proven)
        now = replace(self, counts=counts, passed=passed, up=up, down=down)

        if self.round is None:
            return now
        # A round waits for every row, since those that do not come back may be the hard ones.
        if now.wanted().any() or gaps > _FEW_GAPS * self.unmirrored(self.round.quota).sum():
            return now
        between_rounds = replace(
            now,
            round=None,
            closed=(*self.closed, self.round),
            rounds_closed=self.rounds_closed + 1,
            spent=now.used,
        )
        return between_rounds.with_next_round(level)

    def revised(self, after_round: list[Counts], corrected: Ints, untraced: Ints) -> "Campaign":
        """The campaign with its bets settled again, since outcomes that it counted have changed.

        `after_round` are the totals at the end of each closed round. The `corrected` groups forget
        what they proved, and the `untraced` ones also what they won in rounds that were not kept.
        """
        rounds = [*self.closed, self.round] if self.round else list(self.closed)
        passed = self.passed & ~np.isin(self.pool.group, corrected)
        if rounds:
            level = np.where(np.isin(self.pool.group, untraced), 0, rounds[0].level)
            before = rounds[0].before
            lost = np.maximum(before.hits - after_round[0].hits, 0)
            before = Counts(before.hits - lost, before.misses + lost)
            for place, bets in enumerate(rounds):
                rounds[place] = replace(bets, before=before, level=level)
                if place < len(self.closed):
                    before = after_round[place]
                    level = rounds[place].level_now(before, self.target)
                    passed |= level >= 1
        return replace(
            self,
            passed=passed,
            up=take(self.up, ~np.isin(self.up.group, corrected)),
            down=take(self.down, ~np.isin(self.down.group, corrected)),
            round=rounds[-1] if self.round else None,
            closed=tuple(rounds[: len(self.closed)]),
        )

    def unmirrored(self, values: Any) -> Any:
        """The entries for the pool's own bins or groups, without their mirrors."""
        return values[: len(values) // self.sides]

    def _both(self, values: Any) -> Any:
        """Each entry plus that of its mirror, if there is one."""
        return values + values[::-1] if self.sides == 2 else values

    def by_direction(self, steps: Steps) -> tuple[Steps, Steps]:
        """Steps of the pool's own groups, and those of the mirrors under the same numbers."""
        mirrored = steps.group >= len(self.targets) // self.sides
        return take(steps, ~mirrored), standing.regrouped(take(steps, mirrored), self.pool)

    @property
    def pool_rows(self) -> int:
        return int(self.unmirrored(self.pool.rows).sum())

    @property
    def used(self) -> int:
        """How much of the budget is gone."""
        if self.round is None:
            return self.spent
        met = self.round.quota - self.round.unmet(self.counts)
        return self.spent + int(self.unmirrored(met).sum())

    @cached_property
    def accepting(self) -> Bools:
        """The bins whose edge is proven to meet the target."""
        return self._has_target & (self.up.at(self.pool.edge, self.pool.group) >= self.target)

    def accepted_rows(self, lowered: Bools | bool = False) -> Ints:
        """The rows of the pool that each group accepts, outside the tops that were `lowered`."""
        pool = self.pool
        lowest_bins = [span.start for span in pool.spans]
        proven = np.maximum.reduceat(pool.reaching * self.accepting, lowest_bins)
        rows = np.maximum(proven - np.add.reduceat(pool.rows * lowered, lowest_bins), 0)
        return self.unmirrored(np.minimum(self._both(rows), pool.group_rows[lowest_bins]))

    @property
    def accepted_share(self) -> float:
        """The share of the pool that is proven, before the guard."""
        return float(self.accepted_rows().sum() / self.pool_rows)

    @cached_property
    def unseen(self) -> Ints:
        """The rows of the pool that each bin has left, at least."""
        return np.maximum(self.pool.rows - self.spare - self.counts.labelled, 0)

    def wanted(self) -> Ints:
        """The labels that the open round still waits for, in each bin."""
        if self.round is None:
            return self.unmirrored(np.zeros(len(self.pool), dtype=np.int64))
        return self.unmirrored(np.minimum(self.round.unmet(self.counts), self.unseen))

    def rates(self, labels: int) -> Floats:
        """For the standing test, how keenly to draw the next few rows from each bin."""
        # A mixture needs about the z-score that a single test would at a twentieth of its level.
        forecast = self._forecast(np.full(len(self.pool), self._standing_alpha / 20))
        # New rows keep coming, so no bin is ever quite full.
        room = np.maximum(self.unseen, 1)
        in_all = self.unmirrored(self.counts.labelled).sum() + labels
        checks = self._checks(forecast, room, in_all)
        checks *= min(1, labels / 2 / max(checks.sum(), 1e-9))
        design = forecast.design(2 * labels, room * self._useful, self.counts.labelled)
        return self.unmirrored(self._both((design + 2 * checks) / room)) + 1e-12

    def with_next_round(self, level: Floats) -> "Campaign":
        """Open a round in which each bin stakes its `level`, if any budget is left."""
        if self.budget is None or self.budget <= self.spent:
            return self
        forecast = self._forecast(level)
        checked = next(iter(_CHECKED_AFTER_ROUND[self.rounds_closed :]), 1)
        due = self._checks(forecast, self.unseen, checked * min(self.budget, self.pool_rows))
        left = int(self.unmirrored(self.unseen * self._both(self._useful)).sum())
        budget = min(self.budget, self.spent + left + round(due.sum()))
        if budget <= self.spent:
            return self

        # A bin that runs out can leave some of the budget for further rounds, each a last one.
        marks = [round(share * budget) for share in SPENT_AFTER_ROUND[self.rounds_closed :]]
        size = next((mark for mark in marks if mark > self.spent), budget) - self.spent
        most_checks = max(size // 2, size - left)
        checks = steering.whole_numbers(due * min(1, most_checks / max(due.sum(), 1e-9)))
        check_rows = int(checks.sum())
        room = (self.unseen - checks) * self._useful
        opened = Round.plan(
            forecast,
            design=forecast.design(budget - self.spent - check_rows, room),
            size=size - check_rows,
            checks=checks,
            before=self.counts,
            level=level,
            target=self.target,
            shared=self._both,
        )
        return replace(self, round=opened)

    def _forecast(self, level: Floats) -> Forecast:
        counts = self.counts.outside(self._dips)
        return Forecast.of(self.pool, counts, self.target, level, self._waiting)

    def _checks(self, forecast: Forecast, room: Ints, labels: float) -> Floats:
        accepting = forecast.promising & self._has_target
        return steering.checks_due(self.pool, self.counts, self.target, accepting, room, labels)

    @property
    def alpha(self) -> float:
        """One group's share of delta."""
        return self.delta / len(self.targets)

    @property
    def _standing_alpha(self) -> float:
        return self.alpha * (1 - BAND_SHARE - (0 if self.budget is None else ROUNDS_SHARE))

    @cached_property
    def target(self) -> Floats:
        """Each bin's target. In a group with none it only keeps the arithmetic finite."""
        return np.array([target or 0.5 for target in self.targets])[self.pool.group]

    @cached_property
    def _has_target(self) -> Bools:
        return np.array([target is not None for target in self.targets])[self.pool.group]

    @property
    def _waiting(self) -> Bools:
        return self._has_target & ~self.passed

    @cached_property
    def _dips(self) -> Bools:
        return steering.dips(self.pool, self.counts, self.target)

    @property
    def _useful(self) -> Bools:
        """The bins at or below one that is waiting. Labels elsewhere cannot move a threshold."""
        return ~self.pool.all_from_here_up(~self._waiting) & ~self._dips

    def contents(self) -> dict[str, Any]:
        """All but the steps, which the curves hold, and the counts, which the ledger gives."""
        columns = ("group", "low", "edge", "rows", "at_edge")
        return {
            "pool": {name: self.unmirrored(getattr(self.pool, name)) for name in columns},
            "spare": self.spare if self.spare.any() else None,
            "budget": self.budget,
            "passed": self.passed,
            "round": self.round and self.round.contents(),
            "closed": {str(place): bets.contents() for place, bets in enumerate(self.closed)},
            "rounds_closed": self.rounds_closed,
            "spent": self.spent,
        }

    @classmethod
    def read(
        cls,
        file: Contents,
        *,
        pool: Pool,
        targets: Levels,
        delta: float,
        counts: Counts,
        up: Steps,
        down: Steps,
        sides: int,
    ) -> "Campaign":
        budget = file.integer("budget", 1, MAX_BUDGET) if file.has("budget") else None
        file.require(budget or not file.has("round"), "round")
        file.require(0 < delta < 1, "delta")
        closed = file.section("closed")
        places = map(str, range(len(closed.names())))
        return cls(
            pool=pool,
            targets=targets,
            delta=delta,
            budget=budget,
            counts=counts,
            passed=file.ints("passed", len(pool), high=1) == 1,
            up=up,
            down=down,
            spare=file.ints("spare", len(pool)) if file.has("spare") else np.zeros_like(pool.rows),
            round=Round.read(file.section("round"), pool, counts) if file.has("round") else None,
            closed=tuple(Round.read(closed.section(place), pool, counts) for place in places),
            rounds_closed=file.integer("rounds_closed"),
            spent=file.integer("spent", 0, budget or 0),
            sides=sides,
        )


def estimate_chosen(
    bins: list[Bins],
    chances: list[Floats],
    targets: list[float | None],
    delta: float,
    budget: int,
    seed: int,
) -> float:
    """The mean share that campaigns on imagined labels accept, of a large pool like these bins."""
    rows = np.concatenate([group.rows for group in bins])
    factor = math.ceil(_IMAGINED_ROWS_A_LABEL * budget / rows.sum())
    pool = Pool.of([replace(group, rows=factor * group.rows) for group in bins])
    group_of = np.repeat(np.arange(len(bins)), [len(group.rows) for group in bins])
    place = pool.find(np.concatenate([group.high for group in bins]), group_of)
    chance = np.bincount(place, rows * np.concatenate(chances)) / np.bincount(place, rows)

    rng = np.random.default_rng(seed)
    fresh = Campaign.start(pool, targets, delta, budget)
    # Many groups average out by themselves.
    repeats = max(1, _IMAGINED_CAMPAIGNS // len(bins))
    return float(np.mean([_imagined(fresh, chance.clip(0, 1), rng) for _ in range(repeats)]))


def _imagined(campaign: Campaign, chance: Floats, rng: np.random.Generator) -> float:
    while campaign.wanted().any():
        hits = rng.binomial(campaign.wanted(), chance)
        misses = campaign.wanted() - hits
        old = campaign.counts
        campaign = campaign.updated(Counts(old.hits + hits, old.misses + misses))
    return campaign.accepted_share
