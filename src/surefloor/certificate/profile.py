"""How the scores of a fit were spread, to notice new scores that are unlike them."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surefloor.certificate.storage import Contents
from surefloor.data.arrays import Bools, Floats, Ints

_SLICES = 100
_PLAIN_SHIFT = 0.2  # in share of rows, beyond what sampling explains
_FALSE_ALARM = 1e-4
# What rounding explains.
_ZERO = 1e-6
ONE = 1.001
_CLEARLY_ABOVE_ONE = 1.01


def limits(lowest: float, highest: float) -> tuple[float, float]:
    """Scores are probably in other units beyond the fitted range by more than its width.

    So are those past a natural limit that the fitted ones kept to: 0 for logarithms, and 0 and 1
    for probabilities.
    """
    width = (highest - lowest) or math.inf
    low = lowest - width
    high = highest + width
    if lowest >= 0 and 0 < highest <= ONE:
        return max(low, -_ZERO), min(high, _CLEARLY_ABOVE_ONE)
    return low, min(high, _ZERO) if lowest < 0 and highest <= _ZERO else high


def out_of_range(score: Floats, lowest: float, highest: float) -> Bools:
    low, high = limits(lowest, highest)
    return (score < low) | (score > high)


@dataclass(frozen=True)
class Profile:
    """The labelled rows of all groups, in about 100 slices of score with these upper edges."""

    lowest: float
    edges: Floats
    rows: Ints
    hits: Ints

    @classmethod
    def of(cls, lowest: float, high: Floats, rows: Ints, hits: Ints) -> "Profile":
        """From bins in any order, with these upper edges."""
        order = np.argsort(high, kind="stable")
        high = high[order]
        rows = np.cumsum(rows[order])
        hits = np.cumsum(hits[order])
        marks = -(-rows[-1] * np.arange(1, _SLICES + 1) // _SLICES)
        edges = np.unique(high[np.searchsorted(rows, marks)])
        last = np.searchsorted(high, edges, "right") - 1
        return cls(lowest, edges, np.diff(rows[last], prepend=0), np.diff(hits[last], prepend=0))

    @cached_property
    def limits(self) -> tuple[float, float]:
        return limits(self.lowest, float(self.edges[-1]))

    def out_of_range(self, score: Floats) -> Bools:
        low, high = self.limits
        return (score < low) | (score > high)

    def count(self, score: Floats) -> Ints:
        """How many finite scores fall in each slice, and above the last."""
        ordered = np.sort(score[np.isfinite(score)])
        return np.diff(
            np.searchsorted(ordered, self.edges, "right"), prepend=0, append=len(ordered)
        )

    def shift(self, counts: Ints) -> float:
        """The largest gap between the shares of new and of fitted rows up to any edge."""
        if not counts.any():
            return 0.0
        new = np.cumsum(counts[:-1]) / counts.sum()
        fitted = np.cumsum(self.rows) / self.rows.sum()
        return float(np.abs(new - fitted).max())

    def shift_warning(self, counts: Ints) -> str | None:
        # The Dvoretzky-Kiefer-Wolfowitz bound on each side's sampling error.
        noise = sum(
            math.sqrt(math.log(4 / _FALSE_ALARM) / (2 * max(rows, 1)))
            for rows in (counts.sum(), self.rows.sum())
        )
        if (shift := self.shift(counts)) <= _PLAIN_SHIFT + noise:
            return None
        return (
            "the score distribution has shifted since the fit (Kolmogorov-Smirnov distance "
            f"{shift:.0%}). The floors hold only if a score still means the same, so check the "
            "model and its units, and audit with fresh labels"
        )

    def contents(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def read(cls, file: Contents) -> "Profile":
        edges = file.floats("edges", None, low=file.number("lowest"))
        file.require(len(edges) and (edges[1:] > edges[:-1]).all(), "edges")
        rows = file.ints("rows", len(edges), low=1, high=2**50)
        hits = file.ints("hits", len(edges))
        file.require((hits <= rows).all(), "hits")
        return cls(file.number("lowest"), edges, rows, hits)
