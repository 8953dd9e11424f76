"""Cones: what a cell's rows prove about one class at every point."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from surefloor.certificate.storage import Contents
from surefloor.data.arrays import EPSILON, Bools, Floats, Ints
from surefloor.features.lipschitz.metric import EDGE, TOO_FAR
from surefloor.features.lipschitz.scales import Scale
from surefloor.features.lipschitz.search import Blocks

# Far more than the rounding of a height, of a difference of heights, and of the way back.
ROUNDING = 1e-12


@dataclass(frozen=True)
class Cells:
    """Sets of rows, each reduced to a few numbers."""

    rows: Ints
    centres: Floats
    spread: Floats  # the rows' root mean square distance to their centre
    slack: Floats  # the most by which rounding shortens a distance to the cell

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, cells: Ints) -> "Cells":
        return Cells(
            rows=self.rows[cells],
            centres=self.centres[cells],
            spread=self.spread[cells],
            slack=self.slack[cells],
        )

    @property
    def stretch(self) -> float:
        """Covers the rounding of a sum of squares, which grows with the number of features."""
        return 1 + (self.centres.shape[1] + 8) * EPSILON

    def distances(self, points: Floats, spread: Floats | float = 0.0) -> Floats:
        """At least the mean distance from each cell's rows to a point, or to rows around it."""
        gaps = self.centres - points
        squares = np.einsum("ij,ij->i", gaps, gaps) + self.spread**2 + spread**2
        return np.sqrt(squares) * self.stretch + self.slack


@dataclass(frozen=True)
class Cones:
    """A lower bound on a class's mean probability in a cell, by class and then by falling size."""

    cells: Cells
    cell: Ints
    label: Ints
    agreeing: Ints
    bound: Floats

    def __len__(self) -> int:
        return len(self.cell)

    def __getitem__(self, cones: Ints | Bools | slice) -> "Cones":
        return Cones(
            cells=self.cells,
            cell=self.cell[cones],
            label=self.label[cones],
            agreeing=self.agreeing[cones],
            bound=self.bound[cones],
        )

    def compacted(self) -> "Cones":
        """The same cones, without the cells that none of them uses."""
        used, cell = np.unique(self.cell, return_inverse=True)
        return replace(self, cells=self.cells[used], cell=cell)

    def by_class(self) -> Iterator[tuple[int, "Cones"]]:
        starts = np.flatnonzero(np.diff(self.label, prepend=-1)).tolist()
        for start, stop in pairwise([*starts, len(self)]):
            yield int(self.label[start]), self[start:stop]

    def heights(self, scale: Scale, slope: float) -> Floats:
        return scale.height(self.bound) - slope * self.cells.slack[self.cell]

    def highest(
        self, blocks: Blocks, scale: Scale, slope: float, ground: float
    ) -> tuple[Floats, Ints]:
        """For cones of one class: the greatest height at each point, and whose it is."""
        cells = self.cells
        return blocks.highest(
            centres=cells.centres[self.cell],
            lifts=cells.spread[self.cell],
            heights=self.heights(scale, slope),
            slope=slope * cells.stretch,
            ground=ground,
        )

    def floors(self, blocks: Blocks, scale: Scale, slope: float) -> tuple[Ints, Floats]:
        """For cones of one class: the points that they reach, and the floor at each of those."""
        heights = self.highest(blocks, scale, slope, scale.ground)[0]
        reached = np.flatnonzero(heights > scale.ground)
        return reached, np.maximum(scale.probability(heights[reached]) - ROUNDING, 0)

    def breakdown(self, blocks: Blocks, scale: Scale, target: float) -> Floats:
        """For cones of one class: the steepest slope at which each point reaches the target."""
        needed = target + 2 * ROUNDING
        cones = self[self.bound > needed]
        if not len(cones):
            return np.zeros(len(blocks.points))

        # A cone reaches the target until the slope times the distance uses up its spare height.
        cells = self.cells[cones.cell]
        spare = scale.height(cones.bound) - scale.height(np.array(needed))
        best = blocks.steepest(cells.centres, cells.spread + cells.slack, spare)
        slopes = spare[best] / cells[best].distances(blocks.points)
        return np.where(slopes > 1 / TOO_FAR, slopes, 0.0)

    def contents(self) -> dict[str, Any]:
        """The names of the fields are part of the file format."""
        return vars(self) | {"cells": vars(self.cells)}

    @classmethod
    def read(cls, file: Contents, rows: int, width: int, classes: int) -> Self:
        part = file.section("cells")
        sizes = part.ints("rows", None, low=1, high=rows)
        cells = Cells(
            rows=sizes,
            centres=part.floats("centres", len(sizes), width, low=-EDGE, high=EDGE),
            spread=part.floats("spread", len(sizes), low=0, high=EDGE),
            slack=part.floats("slack", len(sizes), low=5e-324, high=TOO_FAR),
        )

        cell = file.ints("cell", None, high=len(cells) - 1)
        label = file.ints("label", len(cell), high=classes - 1)
        file.require((np.diff(label) >= 0).all(), "label")

        # A lower bound lies below the share that it came from.
        agreeing = file.ints("agreeing", len(cell))
        bound = file.floats("bound", len(cell), low=0)
        file.require((agreeing <= sizes[cell]).all(), "agreeing")
        file.require((bound < agreeing / sizes[cell]).all(), "bound")
        return cls(cells, cell, label, agreeing, bound)
