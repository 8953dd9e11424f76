"""Coordinates in which the labelled rows are uncorrelated and of unit size."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surefloor.bounds.likelihood.loss import pulled_in
from surefloor.data.arrays import Bools, Floats
from surefloor.errors import InputError

# Keeping a direction only costs evidence, so only what is zero up to rounding is dropped.
_FLAT = 1e-12  # relative to the widest direction
_OFF_SPAN = 1e-9  # how far from the span rounding may put a point
_FARTHEST = 1e12  # in typical deviations; beyond it a row's other columns are lost to rounding
_BLOCK = 2**13  # rows


@dataclass(frozen=True)
class Span:
    """The directions in which some rows extend, and those in which none does."""

    whitening: Floats  # (columns, rank)
    unseen: Floats  # (columns, columns - rank)

    @classmethod
    def of(cls, rows: Floats) -> "Span":
        rows = pulled_in(rows)

        # The triangle of a QR factorisation has the rows' singular values, and grows by blocks.
        triangle: Any = rows[:0]
        for start in range(0, len(rows), _BLOCK):
            triangle = np.linalg.qr(np.vstack([triangle, rows[start : start + _BLOCK]]), mode="r")

        _, widths, directions = np.linalg.svd(triangle / np.sqrt(len(rows)))
        rank = np.count_nonzero(widths > _FLAT * widths[0])
        return cls(directions[:rank].T / widths[:rank], directions[rank:].T.copy())

    def holds(self, points: Floats) -> Bools:
        return np.asarray((np.abs(points @ self.unseen) <= _OFF_SPAN).all(axis=1))


@dataclass(frozen=True)
class Basis:
    """Takes a row of features, and a constant 1, to whitened coordinates. It uses no label."""

    centre: Floats
    scale: Floats
    span: Span

    @classmethod
    def of(cls, features: Floats) -> "Basis":
        centre, scale = np.array([_centre_and_scale(column) for column in features.T]).T
        standard = _standardise(features, centre, scale)
        if not -_FARTHEST <= standard.min() <= standard.max() <= _FARTHEST:
            row, column = np.argwhere(np.abs(standard[:, 1:]) > _FARTHEST)[0]
            raise InputError(
                f"feature column {column} (counting from 0) holds {features[row, column]:g}, over "
                f"{_FARTHEST:g} times the typical distance from the column's median; correct the "
                "value, or take the column's logarithm"
            )
        return cls(centre.copy(), scale.copy(), Span.of(standard))

    @property
    def rank(self) -> int:
        return self.span.whitening.shape[1]

    def whiten(self, features: Floats) -> Floats:
        """The coordinates of labelled rows, and of others that `covers` lets through."""
        return _standardise(features, self.centre, self.scale) @ self.span.whitening

    def covers(self, features: Floats) -> Bools:
        """Whether the labelled rows say anything about each point."""
        standard = _standardise(features, self.centre, self.scale)
        with np.errstate(over="ignore", invalid="ignore"):
            return (np.abs(standard) <= _FARTHEST).all(axis=1) & self.span.holds(standard)


def _centre_and_scale(column: Floats) -> tuple[float, float]:
    column = column.copy()  # contiguous, and so faster
    centre = float(np.quantile(column, 0.5, method="lower"))
    with np.errstate(over="ignore"):
        deviations = np.abs(column[column != centre] - centre)
    if len(deviations) == 0:
        # Any other value of a constant column is then out of reach, whatever its units.
        return centre, float(np.finfo(float).tiny)
    typical, large = np.quantile(np.minimum(deviations, 1e308), [0.5, 0.9], method="lower")
    # A column of probabilities can be almost 0 in most rows, and its other rows are not outliers.
    return centre, float(max(typical, large * 1e-4))


def _standardise(features: Floats, centre: Floats, scale: Floats) -> Floats:
    standard = np.ones((len(features), len(centre) + 1))
    with np.errstate(over="ignore"):
        np.subtract(features, centre, out=standard[:, 1:])
        standard[:, 1:] /= scale
    return standard
