"""The fitted core that score and risk certificates share: step functions in both directions."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefloor.certificate import Assessment, Contents, Explanation
from surefloor.certificate.guarantee import floor_text
from surefloor.certificate.profile import Profile
from surefloor.curves.bins import Bins, Tally
from surefloor.curves.groups import Groups
from surefloor.curves.steps import Steps
from surefloor.data.arrays import Ints
from surefloor.data.labels import Label
from surefloor.data.rows import joined
from surefloor.errors import AssumptionRefuted, counted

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

    @classmethod
    def certify(
        cls,
        tally: Tally,
        delta: float,
        hit_targets: list[float | None],
        miss_targets: list[float | None],
    ) -> "Curves":
        """Each direction holds with probability 1 - delta. Proof: docs/proofs/band.md."""
        every = joined(tally.bins)
        return cls(
            tally.groups,
            np.array([bins.rows.sum() for bins in tally.bins]),
            np.array([bins.hits.sum() for bins in tally.bins]),
            Steps.certify(tally.bins, delta, hit_targets),
            Steps.certify([bins.mirrored() for bins in tally.bins], delta, miss_targets),
            Profile.of(float(every.low.min()), every.high, every.rows, every.hits),
        )

    def refute(self, tally: Tally, delta: float, subject: str, remedy: str, sign: int = 1) -> None:
        """Raise if the rows show that `subject` falls somewhere as the score rises."""
        ceilings = 1 - self.down.at(-self.up.edge, self.up.group)
        if (excess := self.up.floor - ceilings).max(initial=0) > 0:
            step = int(excess.argmax())
            group = int(self.up.group[step])
            evidence = (
                f"at score {sign * self.up.edge[step]:.6g} it would be at least "
                f"{self.up.floor[step]:.3f} and at most {ceilings[step]:.3f}"
            )
        else:
            # The band is slow to notice a steady fall, which a rank test sees in few rows.
            alpha = delta / (100 * len(tally.bins))
            falling = [g for g, bins in enumerate(tally.bins) if _falls(bins, alpha)]
            if not falling:
                return
            group, evidence = falling[0], "the trend runs the other way"
        where = f" in {name}" if (name := self.groups.name(group)) else ""
        raise AssumptionRefuted(
            f"the rows refute the assumption that {subject}{where}: {evidence}. {remedy}"
        )

    def explain(
        self, row: Assessment, hit: bool, label: Label | None, sign: int
    ) -> ScoreExplanation:
        """The evidence for one row's floor. `sign` turns a stored score into the user's."""
        assert row.score is not None and row.group is not None
        steps, side = (self.up, 1) if hit else (self.down, -1)
        step = int(steps.find(side * row.score, row.group)[0])
        about = "" if label is None else f" for {label!r}"
        if step < 0:
            text = f"Floor 0{about}: too few labelled rows with no better score support it."
            return ScoreExplanation(0.0, label, text, 0, 0, None, 0.0)
        floor, rows, hits = float(steps.floor[step]), int(steps.rows[step]), int(steps.hits[step])
        low, high = sorted(float(side * sign * end[step]) for end in (steps.start, steps.edge))
        name = self.groups.name(int(row.group[0]))
        text = (
            f"Floor {floor_text(floor)}{about}: {counted(rows, 'labelled row')}"
            f"{f' of {name}' if name else ''} scored from {low:.6g} to {high:.6g}, no better than "
            f"this row, and {hits:,} of them ({hits / rows:.2%}) agree. Sampling costs "
            f"{hits / rows - floor:.4f}; nothing is lost to distance."
        )
        return ScoreExplanation(floor, label, text, rows, hits, (low, high), hits / rows - floor)

    def contents(self) -> dict[str, Any]:
        return {
            "groups": self.groups.contents(),
            "rows": self.rows,
            "hits": self.hits,
            "up": self.up.contents(),
            "down": self.down.contents(),
            "profile": self.profile.contents(),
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
        return cls(groups, rows, hits, up, down, Profile.read(file.section("profile")))


def _falls(bins: Bins, alpha: float) -> bool:
    """A rank test that hits lie low, of level alpha when their probability never falls."""
    rows, hits = int(bins.rows.sum()), int(bins.hits.sum())
    rank = (np.cumsum(bins.rows) - bins.rows / 2) / rows - 0.5
    margin = math.sqrt(min(hits, rows - hits) * math.log(1 / alpha) / 6)
    return 0 < hits < rows and bool((rank * bins.hits).sum() < -margin)
