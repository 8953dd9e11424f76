"""One HTML page about a certificate, and its plots."""

from surefloor.reporting import plots
from surefloor.reporting.result import Report, report

__all__ = ["Report", "plots", "report"]
