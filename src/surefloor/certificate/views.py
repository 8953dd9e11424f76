"""Neutral descriptions of a fit, which reports, plots and exporters read in place of its kind.

`curves.view.StepView` is the one for floors that are steps along a score.
"""

from collections.abc import Callable
from dataclasses import dataclass

from surefloor.data.arrays import Features, Floats, Ints
from surefloor.data.labels import Label


@dataclass(frozen=True)
class MapView:
    """Floors over one or two features."""

    classes: tuple[Label, ...]
    names: tuple[str, ...] | None
    width: int
    floors_at: Callable[[Features], Floats]  # (n, classes), at finite points
    landmarks: Floats | None = None  # points that show where the fit's rows lay
    corners: Floats | None = None  # the lowest and highest point, where the domain is fixed


@dataclass(frozen=True)
class SensitivityView:
    """Floors as they would be, had a stated constant been larger or smaller."""

    constant: float | tuple[float, ...]  # one, or one for each feature
    smallest: float  # the rows refute any less: a constant, or a multiple of those for each feature
    floors_if: Callable[[float, Floats], Floats]  # (n, classes), from a factor and finite points


@dataclass(frozen=True)
class HistoryView:
    """How a certificate grew as labels arrived: one entry for its start, and one an update."""

    labels: Ints  # counted so far
    accepted_share: Floats  # of the pool
    budget: int | None
    refuted: bool = False
