"""The plan, a forest grown without labels, and the second pass, which tallies rows in it."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from surefloor.data.arrays import Floats, Ints
from surefloor.data.hashing import Hashes, hash_rows
from surefloor.data.kernels import in_threads
from surefloor.data.labels import Label
from surefloor.data.progress import progress
from surefloor.data.rows import LabelledRows
from surefloor.errors import InputError
from surefloor.features.lipschitz.metric import Constant, Metric
from surefloor.features.lipschitz.sample import PointSample
from surefloor.features.lipschitz.tree import Moments, Tree

TREES = 8
SMALLEST_SPLIT = 32  # rows
MAX_LEAVES = 2**12
_MAX_LEAF_VALUES = 2**18  # leaves × features, in one tree
_CHUNK_ROWS = 2**17
_CHUNK_VALUES = 2**22
_WORTH_THREADS = 2**13  # values


@dataclass(frozen=True)
class Votes:
    """The count of each class in each leaf, kept sparse: a leaf holds few of many classes."""

    keys: Ints  # node * classes + class, rising
    counts: Ints

    @classmethod
    def of(cls, keys: Ints, limit: int) -> Self:
        # Counting beats sorting, unless most of the possible keys are absent.
        if limit > 4 * len(keys):
            return cls(*np.unique(keys, return_counts=True))
        counts = np.bincount(keys)
        return cls(np.flatnonzero(counts), counts[counts > 0])

    def merge(self, other: Self) -> Self:
        keys = np.concatenate([self.keys, other.keys])
        order = np.argsort(keys, kind="stable")  # linear on two sorted runs
        keys = keys[order]
        counts = np.concatenate([self.counts, other.counts])[order]
        first = np.flatnonzero(np.diff(keys, prepend=-1))
        return type(self)(keys[first], np.add.reduceat(counts, first))


@dataclass(frozen=True)
class ForestTally:
    """The moments and the votes of each tree; none for an empty batch."""

    moments: tuple[Moments, ...] = ()
    votes: tuple[Votes, ...] = ()

    @property
    def rows(self) -> int:
        return int(self.moments[0].rows.sum()) if self.moments else 0

    def merge(self, other: Self) -> Self:
        if not (self.moments and other.moments):
            return self if self.moments else other
        moments = tuple(map(Moments.merge, self.moments, other.moments))
        return type(self)(moments, tuple(map(Votes.merge, self.votes, other.votes)))


@dataclass(frozen=True)
class Forest:
    metric: Metric
    trees: tuple[Tree, ...]

    @classmethod
    def plan(cls, sample: PointSample, constant: Constant, seed: int, n_jobs: int | None) -> Self:
        metric = Metric(constant, sample.median())

        # In order of position, not of hash, so that moving all the points moves the forest too.
        order = np.lexsort(sample.points.T[::-1])
        points = metric.place(sample.points[order])

        leaves = max(min(MAX_LEAVES, _MAX_LEAF_VALUES // points.shape[1]), 1)
        weights = sample.counts[order] / sample.rate
        grow = partial(Tree.grow, points, weights, float(SMALLEST_SPLIT), leaves)

        # A generator for each tree, so that the forest is the same for any number of threads.
        generators = np.random.default_rng(seed).spawn(TREES)
        trees = in_threads(grow, generators, threads_for(points.size, n_jobs))
        return cls(metric, tuple(trees))

    def tally(
        self, classes: tuple[Label, ...], n_jobs: int | None, rows: LabelledRows
    ) -> ForestTally:
        features = rows.features.values
        labels = rows.labels.among(classes)
        if len(rows):
            require_unchanged(features.shape[1] == len(self.metric.origin) and labels.min() >= 0)

        hashes = hash_rows(features)
        # Summing in the order of the hashes gives the same bits for any order of the rows.
        order = np.argsort(hashes)

        step = max(min(_CHUNK_ROWS, _CHUNK_VALUES // features.shape[1]), 1)
        total = ForestTally()
        with progress("Fitting", len(order)) as advance:
            for start in range(0, len(order), step):
                chunk = order[start : start + step]
                points = self.metric.place(features.take(chunk, axis=0))
                count = partial(_tally_tree, points, hashes[chunk], labels[chunk], len(classes))
                trees = in_threads(count, self.trees, threads_for(points.size, n_jobs))
                total = total.merge(ForestTally(*zip(*trees, strict=True)))
                advance(len(chunk))
        return total


def require_unchanged(same: object) -> None:
    if not same:
        raise InputError(
            "the labelled rows changed between the two passes of the fit; fit again from a copy "
            "that nothing is writing to"
        )


def threads_for(values: int, n_jobs: int | None) -> int | None:
    return n_jobs if values >= _WORTH_THREADS else 1


def _tally_tree(
    points: Floats, hashes: Hashes, labels: Ints, classes: int, tree: Tree
) -> tuple[Moments, Votes]:
    moments, leaf_of = tree.tally(points, hashes)
    return moments, Votes.of(leaf_of * classes + labels, len(tree.right) * classes)
