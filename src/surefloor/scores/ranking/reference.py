"""The training rows that a certificate keeps: standardised, and bounded in number."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from surefloor.certificate.storage import Contents
from surefloor.data.arrays import Features, Floats, Ints, query_features
from surefloor.data.batches import Batches
from surefloor.data.hashing import Hashes, hash_rows, mix
from surefloor.data.labels import Label, Labels
from surefloor.data.rows import LabelledRows, gather, take
from surefloor.errors import InputError
from surefloor.scores.ranking.distances import ClassPoints, Distances

# They bound the file at about 130 MB, and a query at about 30 million operations.
MAX_POINTS = 20_000
MAX_CELLS = 16_000_000


@dataclass(frozen=True)
class _Hashed:
    """Training rows by their hashes, with the features of none or of all."""

    hashes: Hashes
    labels: Labels
    features: Features

    @classmethod
    def of(cls, rows: LabelledRows) -> "_Hashed":
        nothing = replace(rows.features, values=rows.features.values[:0].copy())
        return cls(hash_rows(rows.features.values), rows.labels, nothing)

    @classmethod
    def among(cls, wanted: Hashes, rows: LabelledRows) -> "_Hashed":
        hashes, first = np.unique(hash_rows(rows.features.values), return_index=True)
        kept = np.isin(hashes, wanted, assume_unique=True)
        return cls(hashes[kept], rows.labels[first[kept]], take(rows.features, first[kept]))


@dataclass(frozen=True)
class Reference:
    classes: tuple[Label, ...]
    names: tuple[str, ...] | None
    mean: Floats
    scale: Floats
    known: ClassPoints

    @classmethod
    def of(cls, training: Batches[LabelledRows], seed: int) -> tuple["Reference", Hashes]:
        """Choose rows in one pass and fetch them in a second. Also gives every row's hash."""
        every = gather(training.map(_Hashed.of))
        if not len(every.hashes):
            raise InputError("reference has no rows; give the rows that the model was trained on")
        labels, width = every.labels, every.features.values.shape[1]
        # In order of class and hash, so that neither the choice nor any sum follows the row order.
        order = np.lexsort((mix(every.hashes + np.uint64(seed)), labels.codes))
        order = order[
            _first_of_each_class(labels.codes[order], min(MAX_POINTS, MAX_CELLS // width))
        ]
        wanted = np.unique(every.hashes[order])
        fetched = gather(training.map(partial(_Hashed.among, wanted)))
        found, first = np.unique(fetched.hashes, return_index=True)
        if not np.array_equal(found, wanted):
            raise InputError("the reference changed while it was read; use a fixed copy of it")
        points = fetched.features.values[first[np.searchsorted(found, every.hashes[order])]]
        del fetched
        with np.errstate(over="ignore", invalid="ignore"):
            mean, scale = points.mean(axis=0), _spread(points)
        if not (np.isfinite(mean) & np.isfinite(scale) & (scale > 0)).all():
            raise InputError(
                "reference X holds numbers too large or small to standardise; rescale them"
            )
        known = ClassPoints.of((points - mean) / scale, labels.codes[order], len(labels.values))
        return cls(labels.values, every.features.names, mean, scale, known), every.hashes

    def features(self, data: Any) -> Floats:
        return query_features(data, "features", self.names, len(self.mean)).values

    def distances(self, features: Floats, predictions: Labels) -> Distances:
        with np.errstate(over="ignore"):
            rows = (features - self.mean) / self.scale
        return self.known.distances(rows, predictions.among(self.classes))

    def contents(self) -> dict[str, Any]:
        return {
            "classes": self.classes,
            "names": self.names,
            "mean": self.mean,
            "scale": self.scale,
            "points": self.known.points,
            "starts": self.known.starts,
        }

    @classmethod
    def read(cls, file: Contents) -> "Reference":
        classes, mean = file.labels("classes"), file.floats("mean", None)
        points = file.floats("points", None, len(mean), low=-1e100, high=1e100)
        starts = file.ints("starts", len(classes) + 1, high=len(points))
        file.require(points.size and (np.diff(starts) >= 0).all(), "starts")
        scale = file.floats("scale", len(mean), low=5e-324)
        return cls(classes, file.column_names(len(mean)), mean, scale, ClassPoints(points, starts))


def _spread(points: Floats) -> Floats:
    """Each column's root mean square distance from its median, over the rows that differ from it.

    That is about the standard deviation, except in columns that are mostly one value, such as
    rare categories and edge pixels. Their tiny deviations would drown every other column.
    """
    offsets = points - np.median(points, axis=0)
    squares = np.einsum("ij,ij->j", offsets, offsets)
    return np.where(squares == 0, 1, np.sqrt(squares / np.count_nonzero(offsets, axis=0)))


def _first_of_each_class(codes: Ints, budget: int) -> Ints:
    """Positions among sorted codes: each class's share of the budget, and ten or more."""
    counts = np.bincount(codes)
    quota = np.maximum(10, counts * budget // len(codes))
    return np.flatnonzero(
        np.arange(len(codes)) - (np.cumsum(counts) - counts)[codes] < quota[codes]
    )
