"""The fitted core that score and risk certificates share: step functions in both directions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surefloor.certificate import Assessment, Contents, Explanation
from surefloor.certificate.profile import Profile
from surefloor.certificate.promise import floor_text
from surefloor.certificate.sampling import KeepRates
from surefloor.data.arrays import Ints
from surefloor.data.labels import Label
from surefloor.data.rows import joined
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
class Curves:
    groups: Groups
    rows: Ints  # of each group
    hits: Ints
    up: Steps  # floors on P(hit), by score
    down: Steps  # floors on P(miss), by the negated score
    profile: Profile
    falling: Steps | None = None  # for one peak: floors on P(hit), by the negated score

    @classmethod
    def certify(
        cls,
        tally: Tally,
        delta: float,
        hit_targets: list[float | None],
        miss_targets: list[float | None],
        keeping: list[KeepRates],
        unimodal: bool = False,
    ) -> "Curves":
        """Each direction holds with probability 1 - delta. Proof: docs/proofs/band.md."""
        bins, down, falling = tally.bins, Steps.none(), None
        up = Steps.certify(bins, delta / 2 if unimodal else delta, hit_targets, keeping)
        if unimodal:  # from the lowest scores, a target test would stop at once
            negated = [b.negated() for b in bins]
            falling = Steps.certify(negated, delta / 2, hit_targets, keeping, anchored=True)
        else:
            mirrored = [kept.mirrored() for kept in keeping]
            down = Steps.certify([b.mirrored() for b in bins], delta, miss_targets, mirrored)
        every = joined(shown := as_sampled_from(bins, keeping))
        rows, hits = np.array([[b.rows.sum(), b.hits.sum()] for b in shown]).T
        profile = Profile.of(float(every.low.min()), every.high, every.rows, every.hits)
        return cls(tally.groups, rows, hits, up, down, profile, falling)

    @cached_property
    def floors(self) -> Steps:
        """The floors on P(hit). With one peak they rise and then fall."""
        return self.up if self.falling is None else self.up.capped(self.falling, self.rows)

    def explain(
        self, row: Assessment, hit: bool, label: Label | None, sign: int, sampled: bool = False
    ) -> ScoreExplanation:
        """The evidence for one row's floor. `sign` turns a stored score into the user's."""
        assert row.score is not None and row.group is not None
        steps, side = (self.up, 1) if hit else (self.down, -1)
        if self.falling is not None and row.floor[0] < self.up.at(row.score, row.group)[0]:
            steps, side = self.falling, -1
        step = int(steps.find(side * row.score, row.group)[0])
        compared = "no worse" if steps is self.falling else "no better"
        about = "" if label is None else f" for {label!r}"
        if step < 0:
            text = f"Floor 0{about}: too few labelled rows that scored {compared} support it."
            return ScoreExplanation(0.0, label, text, 0, 0, None, 0.0)
        floor, rows, hits = float(steps.floor[step]), int(steps.rows[step]), int(steps.hits[step])
        low, high = sorted(float(side * sign * end[step]) for end in (steps.start, steps.edge))
        name = self.groups.name(int(row.group[0]))
        text = (
            f"Floor {floor_text(floor)}{about}: {counted(rows, 'labelled row')}"
            f"{f' of {name}' if name else ''} scored from {low:.6g} to {high:.6g}, {compared} than "
            f"this row, and {hits:,} of them ({hits / rows:.2%}) agree. "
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
        }

    @classmethod
    def read(cls, file: Contents, counted: bool = True) -> "Curves":
        """Unless `counted`, a group may have floors with no labelled rows of its own."""
        groups = Groups.read(file.section("groups"))
        rows, hits = (
            file.ints("rows", len(groups), low=int(counted)),
            file.ints("hits", len(groups)),
        )
        file.require((hits <= rows).all(), "hits")
        up, down = (Steps.read(file.section(name), len(groups), counted) for name in ("up", "down"))
        peaked = file.has("falling")
        falling = Steps.read(file.section("falling"), len(groups), counted) if peaked else None
        return cls(groups, rows, hits, up, down, Profile.read(file.section("profile")), falling)
