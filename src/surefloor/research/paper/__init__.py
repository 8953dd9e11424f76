"""The results of Ananthakrishnan, Ben-David and Lechner, computed. See docs/paper.md."""

from surefloor.research.paper.output import reproduce

__all__ = ["reproduce"]
