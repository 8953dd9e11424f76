"""Keeping watch on a certificate's floors, batch after batch."""

from surefloor.checks.monitor.run import monitor
from surefloor.checks.monitor.watch import Watch

__all__ = ["Watch", "monitor"]
