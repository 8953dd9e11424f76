"""Observed rates along a score, and the average guarantee that floors are compared with."""

from dataclasses import dataclass

import numpy as np

from surefloor.certificate import Policy
from surefloor.checks.average import lowest_threshold
from surefloor.data.arrays import Floats, Ints
from surefloor.report.score_axis import ScoreAxis
from surefloor.report.survey import Survey
from surefloor.scores.view import Side, StepView

_RUN_WIDTH = 0.035
_RUN_ROWS = 50


@dataclass(frozen=True)
class Run:
    """Labelled rows with neighbouring scores, and their places on the score axis."""

    left: float
    right: float
    centre: float
    rows: float
    agreeing: float

    @property
    def rate(self) -> float:
        return self.agreeing / self.rows


@dataclass(frozen=True)
class Observed:
    """Labelled rows in each slice of the fit's profile, and those that agree with one side."""

    rows: Ints | Floats
    agreeing: Ints | Floats
    of_fit: bool

    @classmethod
    def of_the_fit(cls, view: StepView, side: Side) -> "Observed":
        rows = view.curves.profile.rows
        hits = view.curves.profile.hits
        return cls(rows, hits if side.direction > 0 else rows - hits, True)

    @classmethod
    def of(cls, view: StepView, survey: Survey | None, side: Side) -> "Observed":
        """All groups together: the new rows if they have labels, else the fit's."""
        if survey is None or not survey.labelled:
            return cls.of_the_fit(view, side)
        return cls._counted(survey.by_score.sum(axis=(0, 2)), side)

    @classmethod
    def of_group(
        cls, view: StepView, survey: Survey | None, side: Side, group: int
    ) -> "Observed | None":
        if survey is not None and survey.labelled:
            return cls._counted(survey.by_score[survey.panels.index(group)].sum(axis=1), side)
        # The fit's profile pools the groups.
        return None if len(side.targets) > 1 or not view.observed else cls.of_the_fit(view, side)

    @classmethod
    def _counted(cls, counts: Floats, side: Side) -> "Observed":
        return cls(counts.sum(axis=1), counts[:, int(side.direction > 0)], False)

    def runs(self, axis: ScoreAxis, start: int = 0, stop: int | None = None) -> list[Run]:
        """Slices pooled until they are wide enough to see, and hold enough rows to mean much."""
        held = start + np.flatnonzero(self.rows[start:stop])
        spans: list[tuple[int, int]] = []
        first = None
        for last in held.tolist():
            first = last if first is None else first
            wide = axis.starts[last + 1] - axis.starts[first] >= _RUN_WIDTH
            if wide and self.rows[first : last + 1].sum() >= _RUN_ROWS:
                spans.append((first, last + 1))
                first = None
        if first is not None:
            spans.append((spans.pop()[0] if spans else first, int(held[-1]) + 1))
        return [
            Run(
                float(axis.starts[low]),
                float(axis.starts[high]),
                float(np.average(axis.centres[low:high], weights=self.rows[low:high])),
                float(self.rows[low:high].sum()),
                float(self.agreeing[low:high].sum()),
            )
            for low, high in spans
        ]


def has_random_labels(policy: Policy, view: StepView) -> bool:
    """Whether the fit's labelled rows are a plain random sample, as an average guarantee needs."""
    return view.observed is not None and not policy.fit.header.sampled


@dataclass(frozen=True)
class AverageRegion:
    """The slices from `start` to `stop`, which a guarantee on the average would accept.

    It is approximate: its thresholds are those of the fit's profile, not `average_guarantee`'s.
    """

    side: Side
    target: float
    start: int
    stop: int

    @classmethod
    def of(cls, view: StepView, side: Side, delta: float) -> "AverageRegion | None":
        """None unless the side has one target for all its groups."""
        target = side.targets[0]
        if target is None or len(set(side.targets)) > 1:
            return None
        fit = Observed.of_the_fit(view, side)
        count = len(fit.rows)
        surest_first = slice(None, None, -side.direction)
        rows, agreeing = (
            np.cumsum(part[surest_first], dtype=np.int64) for part in (fit.rows, fit.agreeing)
        )
        delta /= len(view.sides)
        left_out = np.arange(count, dtype=float)[::-1]
        refused = int(min(lowest_threshold(left_out, rows, agreeing, target, delta), count))
        start, stop = (refused, count) if side.direction > 0 else (0, count - refused)
        return cls(side, target, start, stop)

    @property
    def slices(self) -> slice:
        return slice(self.start, self.stop)
