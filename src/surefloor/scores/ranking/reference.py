"""What a certificate keeps of the training rows: means of neighbours, class by class."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from surefloor.certificate.storage import Contents
from surefloor.data.arrays import Features, Floats, Ints, query_features
from surefloor.data.batches import Batches, gather, take
from surefloor.data.hashing import Hashes, hash_rows, mix
from surefloor.data.labels import Label, Labels
from surefloor.data.rows import LabelledRows
from surefloor.errors import InputError
from surefloor.scores.ranking.distances import ClassPoints, Distances
from surefloor.scores.ranking.means import FEWEST_IN_A_MEAN, centre_and_scale, local_means

# Of the rows that are averaged. They bound the file at about 26 MB.
MAX_POINTS = 20_000
MAX_CELLS = 16_000_000
_PROBES = 500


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
    of_means: bool = False  # if not, the points are training rows

    @classmethod
    def of(cls, training: Batches[LabelledRows], seed: int) -> tuple["Reference", Hashes, Floats]:
        """Also gives every training row's hash, and a few rows' distances to the nearest mean."""
        every = gather(training.map(_Hashed.of))
        labels = every.labels
        if max(labels.counts().values(), default=0) < FEWEST_IN_A_MEAN:
            raise InputError(
                f"no class of the reference has {FEWEST_IN_A_MEAN} rows; give the rows that the "
                "model was trained on, or leave reference= (--reference) out"
            )
        # In order of class and hash, so that neither the choice nor any sum follows the row order.
        order = np.lexsort((mix(every.hashes + np.uint64(seed)), labels.codes))
        budget = min(MAX_POINTS, MAX_CELLS // every.features.values.shape[1])
        order = order[_first_of_each_class(labels.codes[order], budget)]
        points = _fetched(training, every.hashes[order])

        mean, scale = centre_and_scale(points, "reference X")
        means, codes = local_means((points - mean) / scale, labels.codes[order], len(points))
        known = ClassPoints.of(means, codes, len(labels.values))
        reference = cls(labels.values, every.features.names, mean, scale, known, of_means=True)
        probes = slice(None, None, 1 + len(points) // _PROBES)
        usual = reference.distances(points[probes], labels[order[probes]]).nearest
        return reference, every.hashes, usual

    def read_features(self, data: Any) -> Floats:
        return query_features(data, "features", self.names, len(self.mean)).values

    def distances(self, features: Floats, predictions: Labels) -> Distances:
        with np.errstate(over="ignore"):
            rows = (features - self.mean) / self.scale
        predicted = predictions.among(self.classes)
        return self.known.distances(rows, predicted, by_second=not self.of_means)

    def contents(self) -> dict[str, Any]:
        return {
            "classes": self.classes,
            "names": self.names,
            "mean": self.mean,
            "scale": self.scale,
            "points": self.known.points,
            "starts": self.known.starts,
            "of_means": self.of_means,
        }

    @classmethod
    def read(cls, file: Contents) -> "Reference":
        classes = file.labels("classes")
        mean = file.floats("mean", None)
        points = file.floats("points", None, len(mean), low=-1e100, high=1e100)
        starts = file.ints("starts", len(classes) + 1, high=len(points))
        file.require(points.size and (np.diff(starts) >= 0).all(), "starts")
        return cls(
            classes=classes,
            names=file.column_names(len(mean)),
            mean=mean,
            scale=file.floats("scale", len(mean), low=5e-324),
            known=ClassPoints(points, starts),
            of_means=file.flag("of_means"),
        )


def _fetched(training: Batches[LabelledRows], hashes: Hashes) -> Floats:
    """The features of the rows with these hashes, in a second pass."""
    wanted = np.unique(hashes)
    fetched = gather(training.map(partial(_Hashed.among, wanted)))
    found, first = np.unique(fetched.hashes, return_index=True)
    if not np.array_equal(found, wanted):
        raise InputError("the reference changed while it was read; use a fixed copy of it")
    return fetched.features.values[first[np.searchsorted(found, hashes)]]


def _first_of_each_class(codes: Ints, budget: int) -> Ints:
    """Positions among sorted codes: each class's share of the budget, and ten or more."""
    counts = np.bincount(codes)
    quota = np.maximum(10, counts * budget // len(codes))
    return np.flatnonzero(
        np.arange(len(codes)) - (np.cumsum(counts) - counts)[codes] < quota[codes]
    )
