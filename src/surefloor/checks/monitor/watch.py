"""What the monitor has found so far, as fields and in words."""

import math
import os
from dataclasses import dataclass

import numpy as np

from surefloor.certificate.promise import floor_text, percent
from surefloor.checks.misses import MISSES
from surefloor.checks.monitor.state import RETURNING, Count, Entry, State
from surefloor.checks.monitor.tracks import Alarm, Tracks, where
from surefloor.checks.remedies import Remedies
from surefloor.checks.sets import ALL, PREDICTION
from surefloor.data.display import Block, Displayed, TextTable, as_text
from surefloor.data.files import PathLike
from surefloor.data.locking import locked
from surefloor.data.text import share_text
from surefloor.errors import InputError, abridged, counted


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
        return cls.replayed(State.read(since))

    @classmethod
    def replayed(cls, state: State) -> "History":
        return cls(state, Tracks(state))

    def when(self, batch: int) -> str:
        entry = self.state.batches[batch - 1]
        return f"batch {batch} ({', '.join(filter(None, [entry.source, str(entry.date)]))})"


@dataclass(frozen=True, eq=False, repr=False)
class Watch(Displayed):
    """What `monitor` has found so far. `str` gives it in words; pass it on as `since=`.

    Attributes
    ----------
    warnings
        What the last call warned of.
    skipped
        Whether the last call counted nothing, because its batch was empty or was given before.
    """

    _history: History
    warnings: tuple[str, ...] = ()
    skipped: bool = False

    @property
    def alarm(self) -> bool:
        """Whether any batch so far has raised an alarm. It stays raised."""
        return bool(self._history.tracks.raised.any())

    @property
    def alarms(self) -> tuple[Alarm, ...]:
        """One for each set of rows that fell short, the earliest first."""
        return self._history.tracks.alarms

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
        return sum(count.rows for count in map(_of_all_rows, self._history.state.batches) if count)

    @property
    def evidence(self) -> float:
        """The strongest evidence against any set now, on a scale where 1 raises the alarm."""
        return math.exp(min(self._history.tracks.latest.max(initial=-math.inf), 700))

    @property
    def shift(self) -> float | None:
        """The last batch's shift in scores, as `audit` reports it."""
        return self._history.state.batches[-1].shift if self.batches else None

    @property
    def summary(self) -> str:
        """The verdict, and what to do about it."""
        budget = f"The chance of ever raising a false alarm is at most {percent(self.alpha)}."
        alarms = self.alarms
        if not alarms:
            nothing = "This batch was not counted. " if self.skipped else ""
            if not self.rows:
                return f"{nothing}The floors are untested: no accepted row with a label is counted."
            return (
                f"{nothing}No alarm after {counted(self.batches, 'batch')} and "
                f"{counted(self.rows, 'accepted row')} with labels. That does not prove the "
                f"floors. {budget}"
            )
        sets = abridged((where(alarm.kind, alarm.name) for alarm in alarms), 3)
        when = self._history.when
        remedies = Remedies(by_prediction=PREDICTION in self._history.state.kinds)
        remedy = remedies.text({alarm.kind for alarm in alarms})
        on_floors = any(alarm.kind != MISSES for alarm in alarms)
        fault = "more errors than the floors allow" if on_floors else "more misses than it allows"
        return (
            f"Alarm since {when(alarms[0].raised)}, for {sets}: {fault}. "
            f"It began about {when(alarms[0].began)}. {remedy} {budget}"
        )

    @property
    def conditions(self) -> str:
        """What must be true of the batches, for an alarm or the lack of one to be trusted."""
        entries = self._history.state.batches
        text = (
            "This assumes that every outcome is final, and did not affect when its row reached the "
            "monitor. If outcomes take time, give all the rows of a period together, once all are "
            "known."
        )
        if any(entry.units for entry in entries):
            text += (
                " It also assumes that a unit's first rows are neither harder nor easier than its "
                "later ones, and that its outcomes do not affect whether it returns. If that may "
                "be untrue, give all the rows of a unit in one batch."
            )
        if any(entry.fingerprint and not entry.identified for entry in entries):
            text += (
                " Without ids (--id), rows that two batches share are counted twice, which can "
                "raise a false alarm."
            )
        return text

    def save(self, path: PathLike) -> None:
        """Write the state as JSON, whole or not at all, for `since=` or `--state`.

        Raises
        ------
        InputError
            If the file holds anything but an earlier state of this monitor, which would be lost.
        """
        with locked(path):
            self._history.state.write(path)

    def __repr__(self) -> str:
        return f"<Watch: {'alarm' if self.alarm else 'no alarm'}, {counted(self.batches, 'batch')}>"

    def __str__(self) -> str:
        return as_text(self._blocks(verbose=True))

    def brief(self) -> str:
        """The verdict and the main tables, as the command prints them."""
        return as_text(self._blocks())

    def alarm_table(self, most: int) -> TextTable:
        """The first `alarms`, to display."""
        rows = [
            [
                where(alarm.kind, alarm.name),
                self._history.when(alarm.began),
                f"batch {alarm.raised}",
                f"{alarm.rows:,}",
                share_text(alarm.right, alarm.rows),
                alarm.promised,
            ]
            for alarm in self.alarms[:most]
        ]
        return TextTable(
            ["Alarm for", "Began about", "Raised in", "Rows", "Right", "Mean floor"],
            rows,
            words=3,
            most=most,
            caption="Accepted rows from the likely start of the trouble to the alarm:",
            left_out=len(self.alarms) - len(rows),
        )

    def _blocks(self, verbose: bool = False) -> list[Block]:
        tracks = self._history.tracks
        blocks: list[Block] = [self.summary, self.alarm_table(40 if verbose else 8)]
        if verbose and self.rows and not self.alarm:
            blocks.append(
                f"The strongest evidence, against {where(*list(tracks)[tracks.latest.argmax()])}, "
                f"is {floor_text(100 * self.evidence, 1)}% of the alarm threshold."
            )
        blocks.append(self._latest_batches(10 if verbose else 3))
        skipped = self._history.state.batches[-1].skipped if self.batches else 0
        if skipped:
            blocks.append(f"Rows of batch {self.batches} that were seen before: {skipped:,}.")
        return [*blocks, self.conditions if self.rows else ""]

    def _latest_batches(self, most: int) -> TextTable:
        heads = ["Latest", "Rows", "Accepted", "Counted", "Errors", "Floors allow", "Score shift"]
        rows = []
        for number, entry in list(enumerate(self._history.state.batches, 1))[-most:]:
            tested = ["no labels" if entry.fingerprint is None else "0", "", ""]
            parts = [count for count in entry.counts if count.kind in (ALL, RETURNING)]
            if parts:
                size, wrong, allowed = np.sum([(c.rows, c.wrong, c.allowed) for c in parts], axis=0)
                tested = [f"{size:,.0f}", f"{wrong:,.0f}", f"{allowed:,.1f}"]
            share = f"{entry.accepted / max(entry.rows, 1):.1%}"
            shift = "" if entry.shift is None else f"{entry.shift:.1%}"
            when = self._history.when(number)
            rows.append([when, f"{entry.rows:,}", share, *tested, shift])
        return TextTable(heads, rows)


def _of_all_rows(entry: Entry) -> Count | None:
    return next((count for count in entry.counts if count.kind == ALL), None)
