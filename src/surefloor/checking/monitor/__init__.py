"""Keeping watch on a certificate's floors, batch after batch."""

from surefloor.checking.monitor.run import monitor
from surefloor.checking.monitor.watch import Watch

__all__ = ["Watch", "monitor"]
