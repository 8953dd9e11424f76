"""An ellipsoid around the plausible weights. It needs no rows, and answers in one product."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from surefloor.bounds.likelihood.basis import Span
from surefloor.bounds.likelihood.loss import lengths, softplus, weighted_gram
from surefloor.data.arrays import EPSILON, Floats

_RUNAWAY = 1e4  # log-odds; a row that can move so far is left out
_HEADROOM = 1.02  # radii are raised by a little more than they need, so that the search ends
_MOST_ROUNDS = 60


@dataclass(frozen=True)
class Ellipsoid:
    """The weights `centre + axes @ u` with |u| <= 1, plus anything along `unseen`."""

    centre: Floats
    axes: Floats
    unseen: Floats

    @classmethod
    def around(cls, rows: Floats, limit: float, inside: Floats) -> "Ellipsoid | None":
        """Enclose all weights whose loss is at most `limit`, as that of `inside` is.

        None when the rows are too few for any ellipsoid to be proven.
        """
        width = rows.shape[1]
        fewest = len(rows) / 2
        span = Span(np.eye(width), np.empty((width, 0)))
        margin = rows @ inside
        radius = np.full(len(rows), 0.01)

        # The quadratic lies under the loss only while each row's log-odds stay within its radius.
        # So widen the radii until the ellipsoid that they give respects them all.
        for _ in range(_MOST_ROUNDS):
            solved = _solve(
                rows=rows, margin=margin, radius=radius, limit=limit, frame=span.whitening
            )
            if solved is None:
                runaway = expit(-margin) < 1e-6
            else:
                shift, axes = solved
                needed = (np.abs(rows @ shift) + lengths(rows, axes)) * (1 + 1e-9)
                if (needed < radius).all():
                    return cls(inside + shift, axes, span.unseen)
                radius = np.maximum(radius, needed * _HEADROOM)
                runaway = radius > _RUNAWAY

            # Leaving rows out only lowers the loss, so the region can only grow.
            if runaway.any():
                if np.count_nonzero(~runaway) < fewest:
                    return None
                rows = rows[~runaway]
                margin = margin[~runaway]
                span = Span.of(rows)
                radius = np.full(len(rows), 0.01)
            elif solved is None:
                return None
        return None

    def bounds(self, points: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest log-odds of each point, rounded outward."""
        middle = points @ self.centre
        reach = lengths(points, self.axes)
        reach += 1e-9 * (reach + np.abs(points) @ np.abs(self.centre))
        reach[~Span(self.axes, self.unseen).holds(points)] = np.inf
        return middle - reach, middle + reach


def least_curvature(margin: Floats, radius: Floats) -> Floats:
    """The largest w for which loss >= tangent + w Δ²/2 while |Δ| <= radius, rounded down."""
    # The loss less its tangent is the same for a margin and its negative, with Δ negated too.
    low = -np.abs(margin)
    base = softplus(low)
    slope = expit(low) * radius
    excess = np.minimum(softplus(low + radius) - slope, softplus(low - radius) + slope) - base
    return np.maximum(2 * (excess - 1e-12 * (base + slope)) / radius**2, 0)


def _solve(
    rows: Floats, margin: Floats, radius: Floats, limit: float, frame: Floats
) -> tuple[Floats, Floats] | None:
    """Where the quadratic under the loss is at most `limit`: its centre's shift, and its axes."""
    gram = frame.T @ weighted_gram(rows, least_curvature(margin, radius)) @ frame
    values, vectors = np.linalg.eigh(gram)
    values -= len(rows) * EPSILON * values.sum()  # the most that rounding can have added
    if values[0] <= 0:
        return None

    axes = frame @ vectors / np.sqrt(values)
    descent = expit(-margin) @ rows @ axes
    room = limit * (1 + 1e-9) - softplus(-margin).sum()
    return axes @ descent, axes * np.sqrt(2 * room + descent @ descent)
