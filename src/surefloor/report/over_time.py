"""The sections on what happened over time: the updates, and the monitor."""

from functools import partial

from surefloor.certificate.views import HistoryView
from surefloor.checks.monitor.tracks import Alarm
from surefloor.checks.monitor.watch import History, Watch
from surefloor.data.text import share_text
from surefloor.errors import counted
from surefloor.report.charts.evidence import draw_evidence
from surefloor.report.charts.history import draw_history
from surefloor.report.figures import Section
from surefloor.report.svg import as_svg
from surefloor.report.tables import MOST_ROWS, PageTable, set_name
from surefloor.report.wording import floor_percent


def history_section(view: HistoryView) -> Section:
    text = (
        f"The share of the pool accepted at the certificate’s own target, over "
        f"{counted(len(view.labels) - 1, 'update')}. The promise covers every update at once."
    )
    chart = as_svg(partial(draw_history, view=view), "history", 3.0)
    return Section("What the labels bought", [text], [chart])


def monitor_section(watch: Watch) -> Section:
    title, history = "The monitor", History.of(watch)
    if not history.tracks:
        return Section(title, [watch.summary])
    text = [
        watch.summary,
        "Each line is the evidence, added up over the batches, that some accepted rows are wrong "
        "more often than their floors allow. An alarm stays raised even if its line falls again.",
    ]
    if any(entry.fingerprint and not entry.identified for entry in history.state.batches):
        text.append("Some batches had no ids, so rows that they share would be counted twice.")
    chart = as_svg(partial(draw_evidence, history=history), "evidence")
    return Section(title, text, [chart], _alarm_table(history, watch.alarms))


def _alarm_table(history: History, alarms: tuple[Alarm, ...]) -> PageTable | None:
    rows = [
        [
            set_name(alarm.kind, alarm.name),
            history.when(alarm.began),
            share_text(alarm.right, alarm.rows, 2),
            floor_percent(round(alarm.mean_floor, 10)),
            f"{alarm.rows:,}",
            f"batch {alarm.raised}",
        ]
        for alarm in alarms[:MOST_ROWS]
    ]
    caption = "Accepted rows from the start of the trouble, which is an estimate, to the alarm."
    heads = ["Alarm for", "Began about", "Observed right", "Mean of floors", "Rows", "Raised in"]
    return PageTable(caption, heads, rows, len(alarms) - len(rows), words=2) if rows else None
