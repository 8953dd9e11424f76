"""The `certify*` functions for Dask collections."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Union

import numpy as np

from surefloor.api import fit_scored
from surefloor.certificate import Assumption, Certificate, Settings, TargetLike
from surefloor.certificate.fitting import Combine, Seed, Shape, fit_under, traits_of
from surefloor.certificate.sampling import Rates
from surefloor.curves.outputs import Outputs
from surefloor.curves.reader import Reader, check_labels
from surefloor.curves.rows import ScoredRows
from surefloor.data.arrays import Features, column_names
from surefloor.data.labels import (
    MAX_CLASSES,
    Column,
    Label,
    Labels,
    complete_labels,
    distinct,
    require_few,
)
from surefloor.data.rows import LabelledRows
from surefloor.distributed.partitions import partitioned
from surefloor.errors import InputError

if TYPE_CHECKING:
    from dask import array, dataframe

Collection = Union["array.Array", "dataframe.Series", "dataframe.DataFrame"]


def certify_scores(
    score: Collection,
    correct: Collection,
    *,
    target: TargetLike = 0.95,
    delta: float = 0.05,
    by: Collection | None = None,
    predictions: Collection | None = None,
    per_class: bool = False,
    reverse: bool = False,
    unit: Collection | None = None,
    sampled: Rates = None,
    shape: Shape = "monotone",
    combine: Combine = "cells",
    meaning: str | None = None,
    random_state: Seed = 0,
) -> Certificate:
    """`surefloor.certify_scores`, without distance signals, which need all rows in memory."""
    settings = Settings.checked(
        delta, target, random_state, sampled=sampled, shape=shape, combine=combine, meaning=meaning
    )
    width = score.shape[1] if getattr(score, "ndim", 1) == 2 else 1
    reader = Reader(None, bool(reverse), False, width, column_names(score) if width > 1 else None)
    per_class = settings.wants_classes(per_class, predictions is not None)
    blocks = partitioned(score=score, correct=correct, predictions=predictions, by=by, unit=unit)
    return fit_scored(
        blocks.map(partial(_scored, reader, per_class)), reader, settings
    ).certificate()


def certify_outputs(
    matrix: Collection,
    y: Collection,
    *,
    classes: Column | None = None,
    kind: Literal["proba", "logits"] = "proba",
    target: TargetLike = 0.95,
    delta: float = 0.05,
    by: Collection | None = None,
    predictions: Collection | None = None,
    per_class: bool = False,
    unit: Collection | None = None,
    sampled: Rates = None,
    shape: Shape = "monotone",
    combine: Combine = "cells",
    random_state: Seed = 0,
) -> Certificate:
    """`surefloor.certify_outputs`, without distance signals."""
    settings = Settings.checked(
        delta, target, random_state, sampled=sampled, shape=shape, combine=combine
    )
    blocks = partitioned(matrix=matrix, y=y, predictions=predictions, by=by, unit=unit)
    width = matrix.shape[1] if matrix.ndim == 2 else 1
    outputs = Outputs.of(Features(np.empty((0, width)), column_names(matrix)), classes, kind)
    labels = distinct(partitioned(y=y).fold(_LabelsSeen.of).labels)
    check_labels(labels, outputs.classes)
    settings.sampled.require_among([*labels, *outputs.classes])
    blocks = blocks.map(partial(_knowing, labels))
    reader = Reader(outputs, own_predictions=predictions is not None)
    rows = blocks.map(partial(_scored, reader, settings.wants_classes(per_class)))
    return fit_scored(rows, reader, settings).certificate()


def certify(
    X: Collection,
    y: Collection,
    assumption: Assumption,
    *,
    by: Collection | None = None,
    unit: Collection | None = None,
    sampled: Rates = None,
    delta: float = 0.05,
    target: TargetLike = 0.95,
    random_state: Seed = 0,
    n_jobs: int | None = 1,
) -> Certificate:
    """`surefloor.certify` with `Monotone`, `Lipschitz` or `Grid`. `n_jobs` is for each task."""
    settings = Settings.checked(delta, target, random_state, n_jobs, sampled=sampled)
    if not traits_of(assumption, grouped=by is not None).streams:
        raise InputError(
            f"{type(assumption).__name__} needs all rows in memory; compute them and call "
            "surefloor.certify"
        )
    return fit_under(
        assumption, partitioned(X=X, y=y, by=by, unit=unit).map(_labelled), settings
    ).certificate()


def _scored(reader: Reader, per_class: bool, blocks: dict[str, Any]) -> ScoredRows:
    new, outcome = ("score", "correct") if reader.outputs is None else ("matrix", "y")
    predictions, by = blocks.get("predictions"), blocks.get("by")
    return reader.scored(
        per_class, blocks[new], blocks[outcome], predictions, by, unit=blocks.get("unit")
    )


def _knowing(labels: tuple[Label, ...], blocks: dict[str, Any]) -> dict[str, Any]:
    """Give a partition every label, so that it keeps 1 and "1.0" apart if the whole column does."""
    return blocks | {"y": Labels(labels, complete_labels(blocks["y"], "y").among(labels))}


def _labelled(blocks: dict[str, Any]) -> LabelledRows:
    return LabelledRows.checked(**blocks)


@dataclass(frozen=True)
class _LabelsSeen:
    labels: frozenset[Label]

    @classmethod
    def of(cls, blocks: dict[str, Any]) -> "_LabelsSeen":
        return cls(frozenset(complete_labels(blocks["y"], "y").counts()))

    def merge(self, other: "_LabelsSeen") -> "_LabelsSeen":
        require_few(len(labels := self.labels | other.labels), MAX_CLASSES, "classes")
        return _LabelsSeen(labels)
