"""The `certify*` functions for Dask collections."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from surefloor import api
from surefloor.certificate import Assumption, LabelCertificate, Settings
from surefloor.certificate.decisions import TargetLike
from surefloor.curves.bins import ScoredRows
from surefloor.curves.outputs import Outputs
from surefloor.curves.reader import Reader, check_labels
from surefloor.data.arrays import Features, column_names
from surefloor.data.labels import MAX_CLASSES, Label, Labels, complete_labels, distinct, require_few
from surefloor.data.rows import LabelledRows
from surefloor.distributed.partitions import partitioned
from surefloor.errors import InputError
from surefloor.methods.scores.fit import ScoreCertificate


def certify_scores(
    score: Any,
    correct: Any,
    *,
    target: TargetLike = 0.95,
    delta: float = 0.05,
    by: Any = None,
    predictions: Any = None,
    per_class: bool = False,
    reverse: bool = False,
    random_state: Any = 0,
) -> ScoreCertificate:
    """`surefloor.certify_scores`, without distance signals, which need all rows in memory."""
    settings = Settings.checked(delta, target, random_state)
    reader = Reader(reverse=bool(reverse))
    per_class = api.wants_classes(per_class, settings, predictions is not None)
    blocks = partitioned(score=score, correct=correct, predictions=predictions, by=by)
    return api.certify_scored(blocks.map(partial(_scored, reader, per_class)), reader, settings)


def certify_outputs(
    matrix: Any,
    y: Any,
    *,
    classes: Any = None,
    kind: str = "proba",
    target: TargetLike = 0.95,
    delta: float = 0.05,
    by: Any = None,
    predictions: Any = None,
    per_class: bool = False,
    random_state: Any = 0,
) -> ScoreCertificate:
    """`surefloor.certify_outputs`, without distance signals."""
    settings = Settings.checked(delta, target, random_state)
    blocks = partitioned(matrix=matrix, y=y, predictions=predictions, by=by)
    width = matrix.shape[1] if matrix.ndim == 2 else 1
    outputs = Outputs.of(Features(np.empty((0, width)), column_names(matrix)), classes, kind)
    labels = distinct(partitioned(y=y).fold(_LabelsSeen.of).labels)
    check_labels(labels, outputs.classes)
    blocks = blocks.map(partial(_knowing, labels))
    reader = Reader(outputs, own_predictions=predictions is not None)
    rows = blocks.map(partial(_scored, reader, api.wants_classes(per_class, settings)))
    return api.certify_scored(rows, reader, settings)


def certify(
    X: Any,
    y: Any,
    assumption: Assumption,
    *,
    by: Any = None,
    delta: float = 0.05,
    target: TargetLike = 0.95,
    random_state: Any = 0,
    n_jobs: int | None = 1,
) -> LabelCertificate:
    """`surefloor.certify` with `Monotone`, `Lipschitz` or `Grid`. `n_jobs` is for each task."""
    settings = Settings.checked(delta, target, random_state, n_jobs)
    api.require_assumption(assumption, grouped=by is not None)
    if not assumption._streams:
        raise InputError(
            f"{type(assumption).__name__} needs all rows in memory; compute them and call "
            "surefloor.certify"
        )
    return api.certify_batches(partitioned(X=X, y=y, by=by).map(_labelled), assumption, settings)


def _scored(reader: Reader, per_class: bool, blocks: dict[str, Any]) -> ScoredRows:
    new, outcome = ("score", "correct") if reader.outputs is None else ("matrix", "y")
    predictions, by = blocks.get("predictions"), blocks.get("by")
    return reader.scored(per_class, blocks[new], blocks[outcome], predictions, by)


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
