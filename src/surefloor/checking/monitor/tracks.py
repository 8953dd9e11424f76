"""The evidence against each set of rows, worked out from the log. Proof: docs/proofs/monitor.md."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from surefloor.bounds.changepoint import FACTORS, likeliest_start, log_wealth, staked
from surefloor.certificate.guarantee import floor_text
from surefloor.checking.monitor.state import Count, Kind, State
from surefloor.checking.sets import ALL, SLICE
from surefloor.data.arrays import Floats

SLICE_SHARE = 0.1  # of alpha; kept even without slices, since any batch may bring some
_SLACK = 1e-6  # in log wealth; far above its rounding

Tracks = dict[tuple[Kind, str], "Track"]


def where(kind: str, name: str) -> str:
    return "all accepted rows" if kind == ALL else f"{kind} {name!r}"


@dataclass(frozen=True)
class Alarm:
    """Accepted rows of one set were wrong more often than their floors allow.

    Attributes
    ----------
    kind, name
        "all"; or "group", "prediction" or "slice", and which one.
    raised, began
        The batch that raised it, and an estimate of the first bad one, counting from 1.
    rows, right, mean_floor
        The set's accepted rows from `began` to `raised`. For rows sampled by label, the floors
        are converted to the rows as kept.
    """

    kind: str
    name: str
    raised: int
    began: int
    rows: int
    right: int
    mean_floor: float

    def __str__(self) -> str:
        return (
            f"{where(self.kind, self.name)}: {self.right:,} of {self.rows:,} right "
            f"({self.right / self.rows:.1%}), against a mean floor of "
            f"{floor_text(100 * self.mean_floor, 1)}%"
        )


@dataclass(frozen=True)
class Track:
    """One set of rows, in the batches that held some of it."""

    log_alpha: float  # its share of the false alarms
    batches: tuple[int, ...] = ()
    counts: tuple[Count, ...] = ()
    log_evidence: tuple[float, ...] = ()  # after each of its batches; 0 raises the alarm
    log_stakes: Floats = field(default_factory=lambda: np.full(len(FACTORS), -np.inf))
    alarm: Alarm | None = None

    def after(self, batch: int, count: Count) -> "Track":
        batches, counts = (*self.batches, batch), (*self.counts, count)
        stakes = staked(self.log_stakes, len(batches), np.array(count.log_ratios))
        evidence = log_wealth(stakes, len(batches)) + self.log_alpha - _SLACK
        track = Track(self.log_alpha, batches, counts, (*self.log_evidence, evidence), stakes)
        return replace(track, alarm=self.alarm or (track._alarm() if evidence >= 0 else None))

    def _alarm(self) -> Alarm:
        start = likeliest_start(np.array([count.log_ratios for count in self.counts]))
        recent, last = self.counts[start:], self.counts[-1]
        rows = sum(count.rows for count in recent)
        right = rows - sum(count.wrong for count in recent)
        floor = 1 - sum(count.allowed for count in recent) / rows
        return Alarm(
            last.kind, last.name, self.batches[-1], self.batches[start], rows, right, floor
        )


def with_batch(tracks: Tracks, state: State, batch: int) -> Tracks:
    """The tracks after the state's batch of this number, from those before it."""
    counts = state.batches[batch - 1].counts
    old = Counter(kind for kind, _ in tracks)
    new = Counter(count.kind for count in counts if (count.kind, count.name) not in tracks)
    tracks = dict(tracks)
    for count in counts:
        key, kind = (count.kind, count.name), count.kind
        track = tracks.get(key) or Track(_log_alpha(state, kind, old[kind], new[kind]))
        tracks[key] = track.after(batch, count)
    return tracks


def replayed(state: State) -> Tracks:
    tracks: Tracks = {}
    for batch in range(1, len(state.batches) + 1):
        tracks = with_batch(tracks, state, batch)
    return tracks


def _log_alpha(state: State, kind: Kind, old: int, new: int) -> float:
    """The share of each of `new` sets that first appear together, after `old` of their kind."""
    share = SLICE_SHARE if kind == SLICE else (1 - SLICE_SHARE) / len(state.kinds)
    if kind != ALL:
        # After m sets, 1 / (m + 1) of the kind's share is left for those still to come.
        share /= (old + 1) * (old + new + 1)
    return math.log(state.alpha) + math.log(share)
