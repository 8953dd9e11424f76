"""The fitted core that score and risk certificates share: step functions in both directions."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from surefloor.certificate import Assessment, Contents, Explanation, Reason
from surefloor.certificate.assessment import MEANINGS, Reasons
from surefloor.certificate.profile import Profile
from surefloor.certificate.promise import floor_text
from surefloor.certificate.sampling import KeepRates
from surefloor.data.arrays import Floats, Ints
from surefloor.data.batches import joined
from surefloor.data.labels import Label
from surefloor.errors import counted
from surefloor.scores.evidence.bins import Tally
from surefloor.scores.evidence.steps import Steps, as_sampled_from
from surefloor.scores.groups.groups import Groups

REFIT_WARNING = (
    "this certificate was not fitted for this target; a refit with it would usually accept more, "
    "provided that the target was not chosen by looking at these same labelled rows"
)


@dataclass(frozen=True)
class ScoreExplanation(Explanation):
    """`rows` labelled rows scored within `window`; `agreeing` of them were right."""

    rows: int
    agreeing: int
    window: tuple[float, float] | None
    sampling_loss: float


@dataclass(frozen=True)
class Lowered:
    """Scores whose floors the guard lowered, and the labelled rows that made it do so."""

    reason: Reason
    group: int
    direction: int  # 1 for the floors of a hit, and -1 for those of a miss
    # Along direction × score, the rows from `start` to just below `end` no longer reach the target.
    start: float
    end: float
    rows: int
    hits: int

    def contents(self) -> dict[str, Any]:
        ends = {name: getattr(self, name) for name in ("start", "end")}
        finite = {name: end if end < math.inf else None for name, end in ends.items()}
        return vars(self) | finite | {"reason": self.reason.text}

    @classmethod
    def read(cls, file: Contents, groups: int) -> "Lowered":
        reasons = {reason.text: reason for reason in Reason if reason}
        file.require(file.text("reason") in reasons, "reason")
        file.require(file.integer("direction", -1, 1), "direction")
        rows = file.integer("rows", 1)
        return cls(
            reason=reasons[file.text("reason")],
            group=file.integer("group", 0, groups - 1),
            direction=file.integer("direction", -1, 1),
            start=file.number("start") if file.has("start") else math.inf,
            end=file.number("end") if file.has("end") else math.inf,
            rows=rows,
            hits=file.integer("hits", 0, rows),
        )


def lowered_at(zones: Iterable[Lowered], score: Floats, group: Ints) -> Reasons:
    """Each row's reason to have lost the target to the guard."""
    reasons = np.zeros(len(score), np.int8)
    for zone in zones:
        along = zone.direction * score
        reasons[(group == zone.group) & (along >= zone.start) & (along < zone.end)] = zone.reason
    return reasons


@dataclass(frozen=True)
class Curves:
    groups: Groups
    rows: Ints  # of each group
    hits: Ints
    up: Steps  # floors on P(hit), by score
    down: Steps  # floors on P(miss), by the negated score
    profile: Profile
    falling: Steps | None = None  # for one peak: floors on P(hit), by the negated score
    # What the guard did. A cap runs the other way from the steps that it limits.
    up_cap: Steps | None = None
    down_cap: Steps | None = None
    lowered: tuple[Lowered, ...] = ()

    @classmethod
    def certify(
        cls,
        tally: Tally,
        delta: float,
        hit_targets: list[float | None],
        miss_targets: list[float | None],
        keeping: list[KeepRates],
        unimodal: bool = False,
        seed: int = 0,
    ) -> "Curves":
        """Each direction holds with probability 1 - delta. Proof: docs/proofs/band.md."""
        bins = tally.bins
        down = Steps.none()
        falling = None
        up = Steps.certify(bins, delta / 2 if unimodal else delta, hit_targets, keeping, seed=seed)
        if unimodal:  # from the lowest scores, a target test would stop at once
            negated = [b.negated() for b in bins]
            falling = Steps.certify(
                negated, delta / 2, hit_targets, keeping, anchored=True, seed=seed
            )
        else:
            mirrored = [kept.mirrored() for kept in keeping]
            down = Steps.certify(
                [b.mirrored() for b in bins], delta, miss_targets, mirrored, seed=seed
            )
        every = joined(shown := as_sampled_from(bins, keeping))
        rows, hits = np.array([[b.rows.sum(), b.hits.sum()] for b in shown]).T
        profile = Profile.of(float(every.low.min()), every.high, every.rows, every.hits)
        return cls(tally.groups, rows, hits, up, down, profile, falling)

    @cached_property
    def floors(self) -> Steps:
        """The floors on P(hit). With one peak they rise and then fall."""
        limit = self.falling or self.up_cap
        return self.up if limit is None else self.up.capped(limit, self.rows)

    @cached_property
    def miss_floors(self) -> Steps:
        """The floors on P(miss), by the negated score."""
        return self.down if self.down_cap is None else self.down.capped(self.down_cap, self.rows)

    def steps(self, direction: int) -> Steps:
        """What the evidence proved in one direction, before any cap."""
        return self.up if direction > 0 else self.down

    def with_steps(self, direction: int, steps: Steps) -> "Curves":
        return replace(self, up=steps) if direction > 0 else replace(self, down=steps)

    def lowered_at(self, score: Floats, group: Ints) -> Reasons | None:
        return lowered_at(self.lowered, score, group) if self.lowered else None

    def explain(
        self, row: Assessment, hit: bool, label: Label | None, sign: int, sampled: bool = False
    ) -> ScoreExplanation:
        """The evidence for one row's floor. `sign` turns a stored score into the user's."""
        assert row.score is not None and row.group is not None
        side = 1 if hit else -1
        steps = self.steps(side)
        limit = (self.falling or self.up_cap) if hit else self.down_cap
        if limit is not None and row.floor[0] < steps.at(side * row.score, row.group)[0]:
            steps = limit
            side = -side
        step = int(steps.find(side * row.score, row.group)[0])
        compared = "no worse" if steps is limit else "no better"
        about = "" if label is None else f" for {label!r}"
        if step < 0:
            why = f"too few labelled rows that scored {compared} support it"
            for zone in self.lowered:
                raised = (zone.group, zone.direction) == (row.group[0], side) and zone.end < np.inf
                if raised and side * row.score[0] < zone.end:
                    why = f"the cut-off was raised, because {MEANINGS[zone.reason]}"
            text = f"Floor 0{about}: {why}."
            return ScoreExplanation(0.0, label, text, 0, 0, None, 0.0)
        floor = float(steps.floor[step])
        rows = int(steps.rows[step])
        hits = int(steps.hits[step])
        low, high = sorted(float(side * sign * end[step]) for end in (steps.start, steps.edge))
        name = self.groups.name(int(row.group[0]))
        text = (
            f"Floor {floor_text(floor)}{about}: {counted(rows, 'labelled row')}"
            f"{f' of {name}' if name else ''} were counted among those that scored from "
            f"{low:.6g} to {high:.6g}, {compared} than this row, and {hits:,} of them "
            f"({hits / rows:.2%}) agree. "
        )
        if sampled:
            text += "The floor allows for sampling error, and for each label's sampling rate."
        else:
            text += f"The floor is {hits / rows - floor:.4f} lower, to allow for sampling error."
        return ScoreExplanation(floor, label, text, rows, hits, (low, high), hits / rows - floor)

    def contents(self) -> dict[str, Any]:
        return {
            "groups": self.groups.contents(),
            "rows": self.rows,
            "hits": self.hits,
            "up": self.up.contents(),
            "down": self.down.contents(),
            "profile": self.profile.contents(),
            "falling": self.falling and self.falling.contents(),
            "up_cap": self.up_cap and self.up_cap.contents(),
            "down_cap": self.down_cap and self.down_cap.contents(),
            "lowered": {str(place): zone.contents() for place, zone in enumerate(self.lowered)},
        }

    @classmethod
    def read(cls, file: Contents, counted: bool = True) -> "Curves":
        """Unless `counted`, a group may have floors with no labelled rows of its own."""
        groups = Groups.read(file.section("groups"))
        rows = file.ints("rows", len(groups), low=int(counted))
        hits = file.ints("hits", len(groups))
        file.require((hits <= rows).all(), "hits")

        def steps(name: str) -> Steps:
            return Steps.read(file.section(name), len(groups), counted)

        zones = file.section("lowered")
        return cls(
            groups=groups,
            rows=rows,
            hits=hits,
            up=steps("up"),
            down=steps("down"),
            profile=Profile.read(file.section("profile")),
            falling=steps("falling") if file.has("falling") else None,
            up_cap=steps("up_cap") if file.has("up_cap") else None,
            down_cap=steps("down_cap") if file.has("down_cap") else None,
            lowered=tuple(Lowered.read(zones.section(name), len(groups)) for name in zones.names()),
        )
