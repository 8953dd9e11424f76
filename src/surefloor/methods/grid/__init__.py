"""The paper's Algorithm 1."""

from surefloor.methods.grid.fit import Grid

__all__ = ["Grid"]
