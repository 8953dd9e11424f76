"""What the monitor has found so far, as fields and in words."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

from surefloor.certificate.guarantee import floor_text, percent
from surefloor.checking.monitor.state import State
from surefloor.checking.monitor.tracks import Alarm, Tracks, replayed, where
from surefloor.checking.sets import ALL, SLICE
from surefloor.errors import InputError, abridged, counted
from surefloor.support.files import PathLike
from surefloor.support.locking import locked

_MOST_LISTED = 20


@dataclass(frozen=True, eq=False, repr=False)
class History:
    """The log, and the evidence that follows from it."""

    state: State
    tracks: Tracks

    @classmethod
    def of(cls, since: "Watch | PathLike", name: str = "since") -> "History":
        if isinstance(since, Watch):
            return since._history  # noqa: SLF001
        if not isinstance(since, str | os.PathLike):
            raise InputError(
                f"{name}= takes what monitor returned, or its file; not {type(since).__name__}"
            )
        return cls(state := State.read(since), replayed(state))

    def when(self, batch: int) -> str:
        entry = self.state.batches[batch - 1]
        return f"batch {batch} ({', '.join(filter(None, [entry.source, str(entry.date)]))})"


@dataclass(frozen=True, eq=False, repr=False)
class Watch:
    """What `monitor` has found so far. `str` gives it in words; pass it on as `since=`.

    Attributes
    ----------
    warnings
        What the last call warned of.
    """

    _history: History
    warnings: tuple[str, ...] = ()

    @property
    def alarm(self) -> bool:
        """Whether any batch so far has raised an alarm. It stays raised."""
        return bool(self.alarms)

    @property
    def alarms(self) -> tuple[Alarm, ...]:
        """One for each set of rows that fell short, the earliest first."""
        raised = (track.alarm for track in self._history.tracks.values() if track.alarm)
        return tuple(sorted(raised, key=lambda a: (a.raised, a.right / a.rows - a.mean_floor)))

    @property
    def alpha(self) -> float:
        """The most that the chance of a false alarm can be, over the monitor's whole life."""
        return self._history.state.alpha

    @property
    def batches(self) -> int:
        """How many batches it has taken, with labels or without. Repeats are left out."""
        return len(self._history.state.batches)

    @property
    def rows(self) -> int:
        """How many accepted rows with labels it has counted."""
        track = self._history.tracks.get(("all", ALL))
        return sum(count.rows for count in track.counts) if track else 0

    @property
    def evidence(self) -> float:
        """The strongest evidence against any set now, on a scale where 1 raises the alarm."""
        latest = (track.log_evidence[-1] for track in self._history.tracks.values())
        return math.exp(min(max(latest, default=-math.inf), 700))

    @property
    def shift(self) -> float | None:
        """The last batch's shift in scores, as `audit` reports it."""
        return self._history.state.batches[-1].shift if self.batches else None

    @property
    def summary(self) -> str:
        """The verdict, and what to do about it."""
        budget = f"(false alarms at most {percent(self.alpha)} over the monitor's whole life)"
        if not (alarms := self.alarms):
            if not self.rows:
                return "No accepted row with a label has been counted, so the floors are untested."
            return (
                f"No alarm after {counted(self.batches, 'batch')} and "
                f"{counted(self.rows, 'accepted row')} with labels {budget}. "
                "That does not prove the floors."
            )
        sets, remedies = abridged((where(a.kind, a.name) for a in alarms), 3), []
        if any(alarm.kind != SLICE for alarm in alarms):
            remedies.append("Stop relying on this certificate, and fit again on fresh rows.")
        if any(alarm.kind == SLICE for alarm in alarms):
            remedies.append(
                "The certificate promised nothing about the slices: fit again with that column as "
                "the group (--by)."
            )
        return (
            f"Alarm since {self._history.when(alarms[0].raised)}, for {sets}: more errors than "
            f"the floors allow {budget}. {' '.join(remedies)}"
        )

    def save(self, path: PathLike) -> None:
        """Write the state as JSON, whole or not at all, for `since=` or `--state`.

        Raises
        ------
        InputError
            If the file holds anything but an earlier state of this monitor, which would be lost.
        """
        state = self._history.state
        with locked(path):
            taken = Path(path).exists() and Path(path).stat().st_size
            if taken and not state.continues(State.read(path)):
                raise InputError(
                    f"{path} holds another monitor, or batches that this one lacks, and saving "
                    "would lose them; give this batch again with that file as since=, or save to "
                    "a new file"
                )
            state.write(path)

    def __repr__(self) -> str:
        return f"<Watch: {'alarm' if self.alarm else 'no alarm'}, {counted(self.batches, 'batch')}>"

    def __str__(self) -> str:
        lines, alarms, when = [self.summary], self.alarms, self._history.when
        lines += [
            f"  {alarm}. It began about {when(alarm.began)}; alarm in batch {alarm.raised}."
            for alarm in alarms[:_MOST_LISTED]
        ]
        if len(alarms) > _MOST_LISTED:
            lines.append(f"  and {len(alarms) - _MOST_LISTED:,} more")
        if self.rows and not alarms:
            tracks = self._history.tracks
            strongest = max(tracks, key=lambda key: tracks[key].log_evidence[-1])
            lines.append(
                f"  The strongest evidence, against {where(*strongest)}, is "
                f"{floor_text(100 * self.evidence, 1)}% of what raises the alarm."
            )
        return "\n".join([*lines, "", *self._last_batch()] if self.batches else lines)

    def _last_batch(self) -> list[str]:
        entry, when = self._history.state.batches[-1], self._history.when(self.batches)
        share = entry.accepted / max(entry.rows, 1)
        lines = [f"Latest: {when}, with {share:.1%} of {counted(entry.rows, 'row')} accepted."]
        if entry.fingerprint is None:
            lines.append("It has no labels, so it did not test the floors.")
        if entry.skipped:
            lines.append(f"Not counted, since they were seen before: {entry.skipped:,} of them.")
        lines += [
            f"Accepted and counted: {count.rows:,}, with {count.wrong:,} wrong where the floors "
            f"allow {count.allowed:,.1f} on average."
            for count in entry.counts
            if count.kind == ALL and count.rows
        ]
        if entry.shift is not None:
            lines.append(f"Shift in scores since the fit: {entry.shift:.1%} of the rows.")
        if entry.fingerprint and not entry.identified:
            lines.append(
                "Without ids (--id), the monitor notices a whole batch given twice, but not "
                "batches that share only some rows; those can raise a false alarm."
            )
        return lines
