"""From a model's probabilities or logits to a prediction and its score."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from os.path import commonprefix
from typing import Any

import numpy as np

from surefloor.certificate.storage import Contents
from surefloor.data.arrays import Bools, Features, Floats, column_names, finite_rows, query_features
from surefloor.data.labels import Index, Label, Labels, as_label, distinct, typed
from surefloor.errors import InputError, counted, listing

KINDS = ("proba", "logits")


@dataclass(frozen=True)
class Outputs:
    """How to read a matrix with one column for each of the model's classes."""

    kind: str
    classes: tuple[Label, ...]
    names: tuple[str, ...] | None = None

    @classmethod
    def of(cls, matrix: Features, classes: Any, kind: str) -> "Outputs":
        """With no `classes`, columns are named by their headers, else numbered from 0."""
        if kind not in KINDS:
            raise InputError(f"kind={kind!r} must be 'proba' or 'logits'")
        width = matrix.values.shape[1]
        if width < 2:
            raise InputError(
                "the outputs have one column, but need one for each class; for a single risk "
                "score use Monotone (--risk)"
            )
        given = (typed(matrix.names or ()) or range(width)) if classes is None else classes
        labels = tuple(as_label(label, "a class") for label in given)
        if len(labels) != width or len(distinct(labels)) != width:
            raise InputError(
                f"classes ({listing(labels)}) must name each of the {counted(width, 'column')} "
                "once, in order"
            )
        if matrix.names and _by_class(matrix.names, labels) not in (None, matrix.names):
            raise InputError(
                f"the columns {listing(matrix.names)} are not in the order of classes "
                f"({listing(labels)}); reorder one of them"
            )
        return cls(kind, labels, matrix.names)

    def matrix(self, new: Any) -> Floats:
        """New rows in the fit's column order. A frame may name its columns by class instead."""
        names, given = self.names, column_names(new) or ()
        if given and not (names and set(names) <= set(given)):
            names = _by_class(given, self.classes) or names
        return query_features(new, "the matrix", names, len(self.classes)).values

    def usable(self, matrix: Floats) -> Bools:
        """Rows that are finite and, for probabilities, sum to 1 up to printed rounding."""
        if self.kind == "logits":
            return finite_rows(matrix)
        slack = min(0.2, 0.001 + 0.005 * len(self.classes))
        with np.errstate(invalid="ignore", over="ignore"):
            return (np.abs(matrix.sum(axis=1) - 1) <= slack) & (matrix.min(axis=1) >= -0.001)

    def require_usable(self, matrix: Floats, where: Callable[[int], str]) -> None:
        """Refuse the first finite row that is not a set of probabilities."""
        if not (usable := self.usable(matrix)).all():
            row = int(usable.argmin())
            raise InputError(
                f"{where(row)} does not hold probabilities: {listing(matrix[row].tolist(), 5)} "
                "must be 0 or more and sum to 1; give a column for every class, or use "
                "kind='logits' (--logits)"
            )

    def read(self, matrix: Floats, predictions: Labels | None = None) -> tuple[Floats, Labels]:
        """Each row's prediction (the top class unless given) and its probability; NaN if bad."""
        usable = self.usable(matrix)
        if not usable.all():
            matrix = np.where(usable[:, None], matrix, 0.0)
        chosen = matrix.argmax(axis=1) if predictions is None else predictions.among(self.classes)
        score = matrix[np.arange(len(matrix)), chosen]
        if self.kind == "logits":
            with np.errstate(over="ignore"):
                score = 1 / np.exp(matrix - score[:, None]).sum(axis=1)
        score[~usable | (chosen < 0)] = np.nan
        return score, Labels(self.classes, np.where(usable, chosen, -1))

    def contents(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def restore(cls, file: Contents) -> "Outputs":
        kind, classes = file.text("kind"), file.labels("classes")
        file.require(kind in KINDS, "kind")
        file.require(len(classes) > 1, "classes")
        return cls(kind, classes, file.column_names(len(classes)))


def _by_class(names: Sequence[str], classes: tuple[Label, ...]) -> tuple[str, ...] | None:
    """The column of each class, where the names are the classes after any common prefix."""
    for cut in range(len(commonprefix(list(names))) + 1):  # noqa: RUF071
        index = Index([name[cut:] for name in names])
        places = [index.find(label) for label in classes]
        if sorted(places) == list(range(len(names))):
            return tuple(names[place] for place in places)
    return None
