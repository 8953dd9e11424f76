"""The paper reproduced, simulation, and distributions whose truth is known."""

from surefloor.research import distributions, theorem_2

__all__ = ["distributions", "theorem_2"]
