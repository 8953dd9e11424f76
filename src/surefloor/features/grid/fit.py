"""The paper's Algorithm 1, corrected. Proof: docs/proofs/grid.md."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from surefloor import certificate
from surefloor.certificate.assumption import Traits
from surefloor.certificate.promise import Guarantee, floor_text
from surefloor.certificate.settings import Settings
from surefloor.certificate.views import MapView
from surefloor.data.arrays import Features, Floats, Ints, Numbers, as_number, as_positive
from surefloor.data.batches import Batches, joined
from surefloor.data.labels import Label
from surefloor.data.rows import Census, LabelledRows
from surefloor.errors import InputError, counted, listing

_SMALLEST_SIDE = 1e-9
_ROUNDING = 1e-15  # of a coordinate in [0, 1] divided by the side, and of the final difference


def mass_width(rows: int, log_delta: float) -> float:
    """Lemma 1: how far a cell's share of the rows may lie from its probability."""
    return math.sqrt((math.log(2) - log_delta) / (2 * rows))


def label_width(rows: int, log_delta: float, share: Floats) -> Floats:
    """Lemma 2: how far a cell's share of a label may lie from the label's probability there."""
    # Both terms of the lemma's numerator are Lemma 1's width at delta / 2.
    spread = mass_width(rows, log_delta - math.log(2))
    return np.divide(2 * spread, share - spread, out=np.ones_like(share), where=share > spread)


@dataclass(frozen=True)
class Grid(certificate.Assumption):
    """The paper's Algorithm 1, for two labels on [0, 1]^d. `Lipschitz` gives far higher floors.

    Proof: docs/proofs/grid.md.

    Parameters
    ----------
    lipschitz
        A label's probability changes by at most this much for each unit of distance.
    cell_side
        The side of a cell, at most 1. None takes Theorem 2's, rows ** (-1 / 8d).

    Examples
    --------
    >>> import surefloor as sf
    >>> cert = sf.certify([0.5] * 5000, [1] * 5000, sf.Grid(1.0, cell_side=0.1))
    >>> cert.floor([0.55, 0.2]).round(1)
    array([0.8, 0. ])
    """

    lipschitz: float
    cell_side: float | None = None

    _traits: ClassVar[Traits] = Traits(streams=True)

    def __post_init__(self) -> None:
        if as_number(self.lipschitz, "lipschitz") < 0:
            raise InputError(f"lipschitz={self.lipschitz!r} must be 0 or more")
        side = 1.0 if self.cell_side is None else as_positive(self.cell_side, "cell_side")
        if not _SMALLEST_SIDE <= side <= 1:
            raise InputError(f"cell_side={side:g} must lie between {_SMALLEST_SIDE:g} and 1")

    def _fit(self, rows: Batches[LabelledRows], settings: Settings) -> "GridFit":
        census = rows.fold(Census.of)
        classes = census.classes()
        if len(classes) > 2:
            raise InputError(
                f"Grid takes two labels, but the rows hold {listing(classes)}; "
                "use Lipschitz (--lipschitz), which takes any number"
            )

        side = float(self.cell_side or census.rows ** (-1 / (8 * census.width)))  # Theorem 2's
        cells = rows.fold(partial(_Occupied.tally, side, classes))

        words = (
            "the rows are independent draws from one distribution with two labels, whose "
            f"probabilities change by at most {self.lipschitz:.15g} for each unit of distance"
        )
        guarantee = Guarantee.of(
            event="a label is the true one",
            inputs=["the features"],
            assumption=words,
            delta=settings.delta,
            rows=census.rows,
        )
        header = certificate.Header(guarantee, settings.targets, census.digest)
        fitted = GridFit(
            header=header,
            schema=certificate.Schema.of(census, classes),
            lipschitz=float(self.lipschitz),
            cell_side=side,
            occupied=cells,
        )

        if fitted.floors.any():
            return fitted
        advice = "every floor is 0; Lipschitz (--lipschitz) assumes the same and is far tighter"
        return fitted.with_header(notes=(advice,))


def _cells_an_axis(side: float) -> int:
    return math.ceil(1 / side)


def _cell_of(points: Floats, side: float) -> Ints:
    return np.minimum(points / side, _cells_an_axis(side) - 1).astype(np.int64)


def _keys(cells: Ints) -> NDArray[np.void]:
    """One sortable value a cell, where numbering all the cells would overflow."""
    return np.ascontiguousarray(cells, dtype=">u4").view(f"V{4 * cells.shape[1]}").ravel()


@dataclass(frozen=True)
class _Occupied:
    """The occupied cells in sorted order, and each one's count of each label."""

    cells: Ints
    counts: Ints

    @classmethod
    def tally(cls, side: float, classes: tuple[Label, ...], rows: LabelledRows) -> "_Occupied":
        points = rows.features.values
        names = rows.features.names
        outside = np.argwhere((points < 0) | (points > 1))
        if len(outside):
            row, column = map(int, outside[0])
            raise InputError(
                f"X is {points[row, column]} in row {row}, column "
                f"{names[column] if names else column!r} (counting from 0), but Grid needs [0, 1]; "
                "rescale the features, or use Lipschitz (--lipschitz)"
            )

        counts = np.eye(len(classes), dtype=np.int64)[rows.labels.among(classes)]
        return cls.summed(_cell_of(points, side), counts)

    @classmethod
    def summed(cls, cells: Ints, counts: Ints) -> "_Occupied":
        _, first, place = np.unique(_keys(cells), return_index=True, return_inverse=True)
        totals = np.zeros((len(first), counts.shape[1]), dtype=np.int64)
        np.add.at(totals, place, counts)
        return cls(cells[first], totals)

    def merge(self, other: "_Occupied") -> "_Occupied":
        if not (len(self.cells) and len(other.cells)):
            return self if len(self.cells) else other
        both = joined([self, other])
        return self.summed(both.cells, both.counts)

    @cached_property
    def keys(self) -> NDArray[np.void]:
        return _keys(self.cells)

    def find(self, points: Floats, side: float) -> Ints:
        """Each point's cell; -1 for an empty one, and outside the cube."""
        inside = np.asarray(((points >= 0) & (points <= 1)).all(axis=1))
        wanted = _keys(_cell_of(np.where(inside[:, None], points, 0), side))
        place = np.minimum(np.searchsorted(self.keys, wanted), len(self.keys) - 1)
        return np.where(inside & (self.keys[place] == wanted), place, -1)


@dataclass(frozen=True)
class GridExplanation(certificate.Explanation):
    rows: int
    agreeing: int
    estimate: float
    width: float


class GridCertificate(certificate.LabelCertificate):
    """Floors from Algorithm 1: a cell's `estimate`, less its `width`."""

    _fit: "GridFit"
    lipschitz = property(attrgetter("_fit.lipschitz"), doc="The stated constant.")
    cell_side = property(attrgetter("_fit.cell_side"), doc="The side of a cell.")

    def estimate(self, new: Numbers) -> Floats:
        """Each label's share in each row's cell, shape (n, classes); 1/2 with no rows. No floor."""
        return self._fit.estimates[self._fit.find(self._fit.schema.features(new))]

    def width(self, new: Numbers) -> Floats:
        """How far the true probability may lie from `estimate`, shape (n,)."""
        return self._fit.widths[self._fit.find(self._fit.schema.features(new))]


@dataclass(frozen=True, eq=False, repr=False)
class GridFit(certificate.FeatureFit):
    kind: ClassVar[str] = "grid"
    lipschitz: float
    cell_side: float
    occupied: _Occupied

    def find(self, points: Features) -> Ints:
        return self.occupied.find(points.values, self.cell_side)

    # These tables end with one more entry, for points in no occupied cell.

    @cached_property
    def estimates(self) -> Floats:
        counts = self.occupied.counts
        shares = counts / counts.sum(axis=1, keepdims=True)
        return np.vstack([shares, np.full(counts.shape[1], 0.5)])

    @cached_property
    def widths(self) -> Floats:
        rows = self.header.guarantee.rows
        dimensions = self.schema.width

        # All the cells share delta, occupied or not. Logarithms keep their number in range.
        log_cells = dimensions * math.log(_cells_an_axis(self.cell_side))
        log_delta = math.log(self.header.guarantee.delta) - log_cells
        sampling = label_width(rows, log_delta, self.occupied.counts.sum(axis=1) / rows)

        # Within a cell, the probability changes by at most the constant times the diameter.
        diameter = (self.cell_side + _ROUNDING) * math.sqrt(dimensions)
        return np.append(np.minimum(1, sampling + self.lipschitz * diameter + _ROUNDING), 1)

    @cached_property
    def floors(self) -> Floats:
        return np.maximum(self.estimates - self.widths[:, None], 0)

    def floors_at(self, points: Features) -> Floats:
        return self.floors[self.find(points)]

    def explain_at(self, point: Features, label: int, floor: float) -> GridExplanation:
        cell = self.find(point)[0]
        name = self.schema.classes[label]
        counts = np.where(cell >= 0, self.occupied.counts[cell], 0)
        rows = int(counts.sum())
        agreeing = int(counts[label])
        estimate = float(self.estimates[cell, label])
        width = float(self.widths[cell])

        text = (
            f"Floor {floor_text(floor)} for {name!r}: its cell holds "
            f"{counted(rows, 'labelled row')}, of which {agreeing:,} agree. The estimate "
            f"{estimate:.4f} loses a width of {width:.4f} to sampling and the size of the cell."
        )
        return GridExplanation(
            floor=floor,
            prediction=name,
            text=text,
            rows=rows,
            agreeing=agreeing,
            estimate=estimate,
            width=width,
        )

    def map_view(self) -> MapView:
        corners = np.repeat([[0.0], [1.0]], self.schema.width, axis=1)
        return replace(super().map_view(), corners=corners)

    @property
    def privacy(self) -> str:
        return (
            "this certificate holds the cell of every labelled row, with its label, even where a "
            "row is alone in its cell; protect it as you protect that data"
        )

    def facts(self) -> dict[str, Any]:
        return super().facts() | {
            "lipschitz": self.lipschitz,
            "cell_side": self.cell_side,
            "occupied_cells": len(self.occupied.cells),
        }

    def contents(self) -> dict[str, Any]:
        return {
            "schema": self.schema.contents(),
            "lipschitz": self.lipschitz,
            "cell_side": self.cell_side,
            "cells": self.occupied.cells,
            "counts": self.occupied.counts,
        }

    @classmethod
    def read(cls, header: certificate.Header, file: certificate.Contents) -> Self:
        schema = certificate.Schema.read(file.section("schema"))
        side = file.number("cell_side", _SMALLEST_SIDE, 1)
        cells = file.ints("cells", None, schema.width, high=_cells_an_axis(side) - 1)
        counts = file.ints("counts", len(cells), len(schema.classes), high=header.guarantee.rows)

        # As after a fit: no cell is empty, every row is counted, and the cells are sorted.
        file.require(counts.any(axis=1).all() and counts.sum() == header.guarantee.rows, "counts")
        file.require(np.array_equal(_Occupied.summed(cells, counts).cells, cells), "cells")
        file.require(header.guarantee.delta > 0, "delta")
        return cls(
            header=header,
            schema=schema,
            lipschitz=file.number("lipschitz", 0),
            cell_side=side,
            occupied=_Occupied(cells, counts),
        )


certificate.as_certificate.register(GridFit, GridCertificate)
