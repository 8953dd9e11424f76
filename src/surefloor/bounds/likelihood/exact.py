"""The least log-odds over the plausible weights: Newton's method searches, and duality proves."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefloor.bounds.likelihood.loss import LONGEST_WEIGHTS, loss
from surefloor.data.arrays import EPSILON, Floats

_TOLERANCE = 1e-3  # in log-odds
_HOPELESS = -750.0  # log-odds whose probability rounds to 0
_MOST_STEPS = 200
_MOST_STALLS = 5
# Handled at once; so many stay in the cache.
_QUERIES = 256
_ROWS = 256
_HESSIAN_CELLS = 2**22  # held at once


@dataclass(frozen=True)
class Exact:
    """All the weights whose loss on `rows` is at most `limit`. Searches begin at `start`."""

    rows: Floats
    limit: float
    start: Floats

    @property
    def speed(self) -> int:
        """Roughly how many points one core bounds in a second. It is fitted to the benchmarks."""
        rows, weights = self.rows.shape
        nanoseconds = max(rows, 1000) * (40 + 5 * weights + weights**2 / 10)
        return math.ceil(float(f"{1e9 / nanoseconds:.1g}"))

    def bounds(self, points: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest log-odds of each point, rounded outward."""
        queries = np.vstack([points, -points])
        least = np.empty(len(queries))
        count = max(1, min(_QUERIES, _HESSIAN_CELLS // len(self.start) ** 2))
        for first in range(0, len(queries), count):
            least[first : first + count] = self._least(queries[first : first + count])
        return least[: len(points)], -least[len(points) :]

    def _least(self, queries: Floats) -> Floats:
        """Each query takes its own steps and stops by itself, so the batch changes nothing."""
        count = len(queries)
        proven = np.full(count, -np.inf)
        active = np.arange(count)
        stalls = np.zeros(count, dtype=np.int64)  # proofs that were no better than an earlier one

        # All the queries start from the same weights.
        weights = np.tile(self.start, (count, 1))
        value, gradient, hessian = (
            np.repeat(part, count, axis=0) for part in self._expand(self.start[None])
        )
        room = max(self.limit - loss(self.rows, self.start), 1e-6)
        share = np.ones(count)  # of the full step

        for _ in range(_MOST_STEPS):
            step, price = _newton_step(queries, self.limit - value, gradient, hessian, room)
            height = _dot(queries, weights)
            change = _dot(queries, step)
            gain = -(_dot(gradient, step) + price * change)

            # Only a proof counts, and one is tried once a step has little left to gain.
            tolerance = _TOLERANCE * np.maximum(1, np.abs(height) / 100)
            near = gain < price * tolerance
            if near.any():
                bound = self.dual_bound(queries[near], weights[near], step[near], price[near])
                stalls[active[near]] += bound <= proven[active[near]]
                proven[active[near]] = np.fmax(proven[active[near]], bound)

            # A query stops when its proof is tight or has stalled, or its floor must be 0.
            done = near & (proven[active] > height + change - 2 * tolerance)
            done |= stalls[active] >= _MOST_STALLS
            done |= (height < _HOPELESS) & (value <= self.limit + 1)
            active = active[~done]
            queries = queries[~done]
            share = share[~done]
            weights = weights[~done]
            step = step[~done]
            price = price[~done]
            value = value[~done]
            gradient = gradient[~done]
            hessian = hessian[~done]
            if len(active) == 0:
                break

            # Take the steps that lower the Lagrangian, and shorten the others for next time.
            step *= share[:, None]
            new_value, new_gradient, new_hessian = self._expand(weights + step)
            better = new_value + price * _dot(queries, step) <= value + 1e-12 * self.limit
            weights[better] += step[better]
            value[better] = new_value[better]
            gradient[better] = new_gradient[better]
            hessian[better] = new_hessian[better]
            share = np.where(better, np.minimum(4 * share, 1), share / 4)
        return proven

    def dual_bound(self, queries: Floats, weights: Floats, step: Floats, price: Floats) -> Floats:
        """A lower bound on each query's log-odds, however poor the other arguments are."""
        entropy = np.zeros(len(queries))
        mass = np.zeros(len(queries))
        residual = -price[:, None] * queries
        for block in self._blocks():
            odds = np.exp(np.minimum(-weights @ block.T, 700))
            right = 1 / (1 + odds)
            # The chance of the other label after the step, to first order.
            wrong = odds * right * (1 - right * (step @ block.T))
            wrong = np.clip(wrong, 1e-300, 1 - EPSILON)
            entropy -= _dot(wrong, np.log(wrong)) + _dot(1 - wrong, np.log(1 - wrong))
            residual += wrong @ block
            mass += wrong @ np.linalg.norm(block, axis=1)

        # No term passes through more additions than this, in whatever order a block is summed.
        rounding = (_ROWS + len(self.rows) / _ROWS + 8) * EPSILON
        error = rounding * (mass + price * np.linalg.norm(queries, axis=1))
        # The residual is mostly noise under `error`; the maximum keeps that noise out of the floor.
        unmatched = np.maximum(np.linalg.norm(residual, axis=1) * (1 + 1e-9), error) + error
        slack = rounding * (len(self.rows) + self.limit)
        return (entropy - self.limit - slack - unmatched * LONGEST_WEIGHTS) / price

    def _expand(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """The loss, its gradient and its Hessian at each row of `weights`."""
        count, width = weights.shape
        left, right = np.triu_indices(width)
        value = np.zeros(count)
        gradient = np.zeros((count, width))
        upper = np.zeros((count, len(left)))
        for block in self._blocks():
            against = -weights @ block.T
            odds = np.exp(np.clip(against, -200, 700))  # subnormal numbers are slow
            total = 1 + odds
            value += np.maximum(np.log(total), against).sum(axis=1)
            wrong = np.divide(odds, total, out=odds)
            gradient -= wrong @ block
            curvature = np.divide(wrong, total, out=total)
            columns = block.T.copy()
            if count < max(8, width / 4):
                upper += ((curvature[:, None] * columns) @ block)[:, left, right]
            else:  # one matrix product then serves all the queries
                upper += curvature @ (columns[left] * columns[right]).T

        hessian = np.empty((count, width, width))
        hessian[:, left, right] = hessian[:, right, left] = upper
        return value, gradient, hessian

    def _blocks(self) -> Iterator[Floats]:
        return (self.rows[first : first + _ROWS] for first in range(0, len(self.rows), _ROWS))


def _newton_step(
    queries: Floats, spare: Floats, gradient: Floats, hessian: Floats, room: float
) -> tuple[Floats, Floats]:
    """The best step if the loss were quadratic, and its Lagrange multiplier.

    `spare` is how far the loss may still rise, and `room` how far it could at the start.
    """
    damping = 1e-15 * np.einsum("qii->q", hessian) + 1e-14
    damped = hessian + damping[:, None, None] * np.eye(queries.shape[1])
    solved = np.linalg.solve(damped, np.stack([gradient, queries], axis=2))
    inward = solved[..., 0]
    along = solved[..., 1]

    # Far outside the set the quadratic never gets under the limit, and the step heads back.
    reach = np.maximum(2 * spare + _dot(gradient, inward), room / 100)
    price = np.sqrt(reach / np.maximum(np.abs(_dot(queries, along)), 1e-300))

    # Solved afresh: `inward` and `along` can be huge and nearly cancel.
    slope = gradient + price[:, None] * queries
    return -np.linalg.solve(damped, slope[..., None])[..., 0], price


def _dot(first: Floats, second: Floats) -> Floats:
    return np.einsum("ij,ij->i", first, second)
