"""From a model's probabilities or logits to a prediction and its score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from os.path import commonprefix
from typing import Any

import numpy as np

from surefloor.certificate.storage import Contents
from surefloor.data.arrays import (
    Bools,
    Features,
    Floats,
    as_floats,
    column_names,
    finite_rows,
    first_item,
    query_features,
    without_tensors,
)
from surefloor.data.class_scores import ClassScores
from surefloor.data.labels import (
    Index,
    Label,
    Labels,
    as_label,
    distinct,
    index_of,
    label_array,
    typed,
)
from surefloor.errors import InputError, counted, listing

KINDS = ("proba", "logits")
LEAST = -0.001  # the lowest probability that rounding explains


@dataclass(frozen=True)
class Outputs:
    """How to read a matrix with one column for each of the model's classes."""

    kind: str
    classes: tuple[Label, ...]
    names: tuple[str, ...] | None = None
    sigmoid: bool = False  # there are two classes, and only the second has a column

    @classmethod
    def of(cls, matrix: Features, classes: Any, kind: str) -> "Outputs":
        """With no `classes`, columns are named by their headers, else numbered from 0."""
        if kind not in KINDS:
            raise InputError(f"kind={kind!r} must be 'proba' or 'logits'")
        width = matrix.values.shape[1]
        if classes is None:
            classes = (0, 1) if width == 1 else typed(matrix.names or ()) or range(width)
        labels = tuple(as_label(label, "a class") for label in classes)
        if width == 1:
            if len(labels) != 2 or len(distinct(labels)) != 2:
                raise InputError(
                    f"the outputs have one column, so classes ({listing(labels)}) must name two, "
                    "the negative class first; or give a column for every class"
                )
            return cls(kind, labels, matrix.names, sigmoid=True)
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
        """New rows with a column for each class, in the fit's order."""
        if (listed := ClassScores.of(new)) is not None:
            matrix = listed.matrix(self.classes, self.kind)
        elif self.sigmoid:
            matrix = self._from_sigmoid(new)
        elif isinstance(new, Features) and self.names and new.names == self.names:
            matrix = new.values
        else:
            names, given = self.names, column_names(new) or ()
            if given and not (names and set(names) <= set(given)):
                names = _by_class(given, self.classes) or names
            matrix = query_features(new, "the matrix", names, len(self.classes)).values
        if self.kind == "logits" and (ruled_out := matrix == -np.inf).any():
            # The lowest float has probability 0 too. A row of nothing but -inf stays bad.
            ruled_out &= ~ruled_out.all(axis=1, keepdims=True)
            matrix = np.where(ruled_out, np.finfo(np.float64).min, matrix)
        return matrix

    def _from_sigmoid(self, new: Any) -> Floats:
        if isinstance(new, np.ndarray) and new.shape[1:] == (2,):  # as `matrix` returns it
            return as_floats(new, "the matrix")
        column = query_features(new, "the matrix", self.names, 1).values
        return np.hstack([1 - column if self.kind == "proba" else np.zeros_like(column), column])

    def usable(self, matrix: Floats) -> Bools:
        """Rows that are finite and, for probabilities, sum to 1 up to printed rounding."""
        if self.kind == "logits":
            return finite_rows(matrix)
        with np.errstate(invalid="ignore", over="ignore"):
            return (np.abs(matrix.sum(axis=1) - 1) <= self.slack) & (matrix.min(axis=1) >= LEAST)

    @property
    def slack(self) -> float:
        return min(0.2, 0.001 + 0.005 * len(self.classes))

    def require_usable(self, matrix: Floats, where: Callable[[int], str]) -> None:
        """Refuse the first finite row that is not a set of probabilities."""
        if not (usable := self.usable(matrix)).all():
            row = int(usable.argmin())
            remedy = "give a column for every class, or use kind='logits' (--logits)"
            if not self.sigmoid and ((matrix >= 0) & (matrix <= 1)).all():
                remedy = (
                    "give a column for every class. If each column is a separate yes-or-no label, "
                    "with a sigmoid of its own, make one certificate for each label, with that "
                    "column as a risk score (--risk)"
                )
            raise InputError(
                f"{where(row)} does not hold probabilities: {listing(matrix[row].tolist(), 5)} "
                f"must be 0 or more and sum to 1; {remedy}"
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
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restore(cls, file: Contents) -> "Outputs":
        kind, classes = file.text("kind"), file.labels("classes")
        file.require(kind in KINDS, "kind")
        file.require(len(classes) > 1, "classes")
        sigmoid = file.flag("sigmoid")
        file.require(len(classes) == 2 or not sigmoid, "sigmoid")
        return cls(kind, classes, file.column_names(1 if sigmoid else len(classes)), sigmoid)


def from_one_hot(y: Any, classes: Sequence[Label] = ()) -> Any:
    """The labels of a matrix with one 1 a row. Any other y is returned as it is.

    The columns stand for `classes`; without, for a frame's column names, else for 0, 1, ...
    """
    y = without_tensors(y)
    y = y.toarray() if hasattr(y, "toarray") else y
    listed = isinstance(y, list | tuple) and isinstance(first_item(y), list | tuple | np.ndarray)
    cells = np.asarray(y, dtype=object) if listed else y
    shape: tuple[int, ...] = getattr(cells, "shape", ())
    if len(shape) != 2 or shape[1] < 2:
        return y
    hot, names = np.asarray(cells) == 1, column_names(y)
    if not (single := (hot.sum(axis=1) == 1) & (hot | (np.asarray(cells) == 0)).all(axis=1)).all():
        raise InputError(
            f"y has shape {shape}, and row {single.argmin()} (counting from 0) is not one-hot; "
            "give one label a row. For several tags a row, certify each tag by itself"
        )
    known = tuple(classes or typed(names or ()) or range(shape[1]))
    if len(known) != shape[1]:
        raise InputError(
            f"y is one-hot with {counted(shape[1], 'column')}, but the classes are "
            f"{listing(known)}; give the labels themselves"
        )
    if names and (own := _by_class(names, known)):
        hot = hot[:, [names.index(name) for name in own]]
    return label_array(known)[hot.argmax(axis=1)]


def _by_class(names: Sequence[str], classes: tuple[Label, ...]) -> tuple[str, ...] | None:
    """The column of each class, where the names are the classes after any common prefix."""
    for cut in range(len(commonprefix(list(names))) + 1):  # noqa: RUF071
        if index_of(classes).find(names[0][cut:]) < 0:
            continue
        index = Index([name[cut:] for name in names])
        places = [index.find(label) for label in classes]
        if sorted(places) == list(range(len(names))):
            return tuple(names[place] for place in places)
    return None
