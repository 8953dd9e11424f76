"""One HTML page about a certificate, and its plots."""

from surefloor.report import plots
from surefloor.report.result import Report, report

__all__ = ["Report", "plots", "report"]
