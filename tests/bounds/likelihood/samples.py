"""Labelled rows from logistic models, ordinary and awkward."""

import numpy as np
from scipy.special import expit

from surefloor.bounds.likelihood.loss import Normal, posterior
from surefloor.bounds.likelihood.region import Halves


def plain(rows, width=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width))
    return X, rng.random(rows) < expit(2 * X[:, 0])


def rare_column(rows):
    """A 0/1 column whose few rows are all positive."""
    X, y = plain(rows)
    rare = np.arange(rows) < rows // 50
    return np.column_stack([X, rare]), y | rare


def separated(rows):
    X, _ = plain(rows)
    return X, X[:, 0] > 0


def collinear(rows):
    X, y = plain(rows)
    return np.column_stack([X * [1e-9, 1e9, 1], 3 * X[:, 0], np.full(rows, 7), X.sum(axis=1)]), y


def heavy_tailed(rows):
    X = np.exp(2 * plain(rows)[0])
    return X, np.random.default_rng(1).random(rows) < expit(X[:, 0] - 1)


def plausible_set(X, y):
    """The signed rows, the limit on their loss, and weights under it."""
    halves = Halves.of(X, y, 0)
    inside = posterior(halves.rows, Normal.ridge(halves.basis.rank, 1e-8)).mean
    return halves.rows, halves.limit(0.05), inside
