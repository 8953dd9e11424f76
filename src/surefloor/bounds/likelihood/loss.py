"""The logistic loss of signed rows, and its minimum under a normal prior."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from surefloor.data.arrays import Floats

# Rounding errors are charged as if the true weights were this long: log-odds of a million.
LONGEST_WEIGHTS = 1e6
_BLOCK = 2**12  # rows; so many stay in the cache


@dataclass(frozen=True)
class Normal:
    """A normal distribution of weights."""

    mean: Floats
    precision: Floats

    @classmethod
    def ridge(cls, width: int, strength: float) -> "Normal":
        return cls(np.zeros(width), strength * np.eye(width))

    def spread(self) -> Floats:
        """The matrix that takes standard normal draws to this covariance."""
        return np.linalg.inv(np.linalg.cholesky(self.precision)).T

    def penalty(self, weights: Floats) -> float:
        return float((weights - self.mean) @ self.precision @ (weights - self.mean)) / 2


def softplus(values: Floats) -> Floats:
    return np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))


def loss(rows: Floats, weights: Floats) -> float:
    """The negative log-likelihood."""
    return float(softplus(-(rows @ weights)).sum())


def weighted_gram(rows: Floats, weight: Floats) -> Floats:
    gram = np.zeros((rows.shape[1], rows.shape[1]))
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK] * np.sqrt(weight[start : start + _BLOCK, None])
        gram += block.T @ block
    return gram


def lengths(rows: Floats, axes: Floats) -> Floats:
    """The length of each row of `rows @ axes`."""
    squares = np.empty(len(rows))
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK] @ axes
        squares[start : start + _BLOCK] = np.einsum("ij,ij->i", block, block)
    return np.sqrt(squares)


def pulled_in(rows: Floats) -> Floats:
    """The rows, with the few far ones shortened so that they cannot swamp the others."""
    length = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    pull = length / (10 * np.median(length)) if len(rows) else length
    return rows / np.maximum(pull, 1)[:, None] if (pull > 1).any() else rows


def definite(matrix: Floats) -> Floats:
    """Keep a matrix positive definite where rounding would not."""
    return matrix + np.diag(1e-13 * np.diag(matrix))


def posterior(rows: Floats, prior: Normal, start: Floats | None = None) -> Normal:
    """The likeliest weights and the curvature there. No proof needs them to be accurate."""
    # From a cold start, the curvature of one far row would stall the search.
    weights = posterior(pulled_in(rows), prior, prior.mean).mean if start is None else start
    value = loss(rows, weights) + prior.penalty(weights)
    for _ in range(100):
        wrong = expit(-(rows @ weights))
        curvature = definite(weighted_gram(rows, wrong * (1 - wrong)) + prior.precision)
        descent = wrong @ rows - prior.precision @ (weights - prior.mean)
        step = np.linalg.solve(curvature, descent)
        if step @ descent < 1e-7:
            break

        # Halve the step until it helps. If none does, this is as close as rounding allows.
        for share in 0.5 ** np.arange(50):
            trial = weights + share * step
            reached = loss(rows, trial) + prior.penalty(trial)
            if reached < value:
                weights = trial
                value = reached
                break
        else:
            break
    return Normal(weights, curvature)
