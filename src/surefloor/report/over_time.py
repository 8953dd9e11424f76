"""The sections on what happened over time: the updates, and the monitor."""

from dataclasses import replace
from functools import partial

from surefloor.certificate.views import HistoryView
from surefloor.checks.monitor.watch import History, Watch
from surefloor.errors import counted
from surefloor.report.charts.evidence import draw_evidence
from surefloor.report.charts.history import draw_history
from surefloor.report.figures import Section
from surefloor.report.svg import as_svg
from surefloor.report.tables import MOST_ROWS, UNFOLDED


def history_section(view: HistoryView) -> Section:
    text = (
        f"The share of the pool accepted at the certificate’s own target, over "
        f"{counted(len(view.labels) - 1, 'update')}. The promise covers every update at once."
    )
    chart = as_svg(partial(draw_history, view=view), "history", 3.0)
    return Section("What the labels bought", [text], [chart])


def monitor_section(watch: Watch) -> Section:
    title = "The monitor"
    history = History.of(watch)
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
    return Section(title, text, [chart], replace(watch.alarm_table(MOST_ROWS), most=UNFOLDED))
