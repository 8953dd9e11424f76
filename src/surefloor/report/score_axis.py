"""An axis on which scores are spaced by the rows that hold them, so that crowded ones spread."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from surefloor.data.arrays import Floats
from surefloor.scores.view import StepView

_TICKS = (0.0, 0.25, 0.5, 0.75, 1.0)


@dataclass(frozen=True)
class ScoreAxis:
    """Each slice of the fit's profile rises from its `start` to its `tie`, then stays level.

    The level part holds the rows that share the slice's top score. Places run from 0 to 1.
    """

    scores: Floats  # the lowest, then each slice's top
    starts: Floats  # of each slice, and the end of the last
    ties: Floats

    @classmethod
    def of(cls, view: StepView) -> "ScoreAxis":
        profile = view.curves.profile
        scores = np.append(profile.lowest, profile.edges)
        gaps = np.diff(scores / 2)
        shares = profile.rows / profile.rows.sum()
        # Only a tie makes a slice hold over a hundredth of the rows.
        rising = np.minimum(shares, 0.01) * (gaps > 0)
        level = shares - rising
        level[-1] = max(level[-1], 0.005)  # a step at the very top must show
        if gaps.any():
            rising += view.stretch * gaps / gaps.sum()
        starts = np.append(0, np.cumsum(rising + level))
        return cls(scores, starts / starts[-1], (starts[:-1] + rising) / starts[-1])

    def place(self, score: Floats) -> Floats:
        """Where the rows with each score begin."""
        score = np.clip(score, self.scores[0], self.scores[-1])
        part = np.searchsorted(self.scores[1:], score)
        low = self.scores[part] / 2
        high = self.scores[part + 1] / 2
        along = np.divide(score / 2 - low, high - low, out=np.ones(len(score)), where=high > low)
        return self.starts[part] + along * (self.ties[part] - self.starts[part])

    def score(self, place: Floats) -> Floats:
        part = np.searchsorted(self.starts[1:-1], place, "right")
        run = place - self.starts[part]
        width = self.ties[part] - self.starts[part]
        along = np.divide(run, width, out=np.ones(len(place)), where=run < width)
        low = self.scores[part]
        high = self.scores[part + 1]
        return np.clip((1 - along) * low + along * high, low, high)

    def pieces(self, edges: Floats) -> tuple[Floats, Floats]:
        """Cut the axis so that no piece spans an edge: the cuts, and a score inside each piece."""
        cuts = np.unique(np.concatenate([self.starts, self.ties, self.place(edges)]))
        return cuts, self.score((cuts[1:] + cuts[:-1]) / 2)

    @property
    def centres(self) -> Floats:
        return (self.starts[1:] + self.starts[:-1]) / 2

    def mark(self, ax: Axes, sign: int) -> None:
        places: list[float] = []
        labels: list[str] = []
        for score in np.unique(self.score(np.array(_TICKS))):
            place, label = self._tick(float(score), sign)
            room = not places or place - places[-1] > (len(label) + len(labels[-1]) + 2) / 90
            if room and label.replace("-", "−") not in labels:
                places.append(place)
                labels.append(label.replace("-", "−"))
        ax.set_xticks(places, labels)
        ax.set_xlim(0, 1)

    def _tick(self, score: float, sign: int) -> tuple[float, str]:
        """The shortest number that lies at about the same place as the score."""
        slack = (self.scores[-1] / 2 - self.scores[0] / 2) / 100
        for digits in range(1, 18):
            short = float(f"{score:.{digits}g}")
            beyond = max(self.scores[0] / 2 - short / 2, short / 2 - self.scores[-1] / 2)
            if beyond <= slack and abs(self._centre(short) - self._centre(score)) < 0.02:
                break
        # A tied float32 is found only with all its digits, which are no use to a reader.
        shown = np.float32(short) if abs(short) < 1e38 and np.float32(short) == short else short
        return self._centre(short), str(sign * shown + 0).removesuffix(".0")

    def _centre(self, score: float) -> float:
        place = float(self.place(np.array([score]))[0])
        tied = np.flatnonzero(self.scores[1:] == min(max(score, self.scores[0]), self.scores[-1]))
        return (place + float(self.starts[tied[0] + 1])) / 2 if len(tied) else place
