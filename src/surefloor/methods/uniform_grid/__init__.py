"""The paper's Algorithm 1."""

from surefloor.methods.uniform_grid.fit import Grid

__all__ = ["Grid"]
