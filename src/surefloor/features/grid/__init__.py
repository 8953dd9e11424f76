"""The paper's Algorithm 1."""

from surefloor.features.grid.fit import Grid

__all__ = ["Grid"]
