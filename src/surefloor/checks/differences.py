"""Large differences in the share accepted. They are observed, and no verdict rests on them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefloor.certificate import Fit
from surefloor.checks.evidence import Judged
from surefloor.data.arrays import Bools, Floats
from surefloor.data.grouping import Combination
from surefloor.data.labels import Label, Labels, as_labels, spelling
from surefloor.scores.segments.candidates import ColumnConditions, candidates, totals
from surefloor.scores.segments.context import Column

_RATIO = 0.8  # the usual "four-fifths" rule
_DEVIATIONS, _FEWEST_ROWS, _MOST_CLASSES = 4.5, 30, 10

# Weights by group, whether accepted, and the predicted class of accepted rows where it is known.
GroupCounts = Counter[tuple[Label, bool, Label | None]]


@dataclass(frozen=True)
class Difference:
    """A segment has `share` of its rows accepted, and all the other rows have `others`.

    With a `prediction`, only rows accepted with that predicted class count as accepted.
    """

    segment: str
    prediction: str | None
    rows: int
    share: float
    others: float


def group_counts(rows: Judged) -> GroupCounts:
    by, predicted = rows.decided.assessment.by, rows.decided.assessment.predictions
    if by is None:
        return Counter()
    classes = (None, *(predicted.values if predicted else ()))
    decision = rows.decided.accepted * (2 + predicted.codes if predicted else 1)
    keys, places = np.unique(by.codes * (len(classes) + 1) + decision, return_inverse=True)
    cells = zip(*np.divmod(keys, len(classes) + 1), np.bincount(places, rows.weights), strict=True)
    return Counter(
        {(by.values[g], d > 0, classes[max(d - 1, 0)]): n for g, d, n in cells if g >= 0}
    )


def between_groups(fit: Fit, counts: GroupCounts, rows: int) -> Iterator[Difference]:
    if counts:
        groups, accepted, predicted = zip(*counts, strict=True)
        several = isinstance(groups[0], Combination)
        names = groups[0].names if several else dict(fit.header.columns).get("by", ("group",))
        cells = zip(*(group.parts for group in groups), strict=True) if several else [groups]
        pairs = zip(names, cells, strict=True)
        columns = [candidates(Column.of(name, own, len(groups))) for name, own in pairs]
        weights = np.array(list(counts.values()), float) * rows / counts.total()
        yield from _within(columns, np.array(accepted), as_labels(predicted, "class"), weights)


def between_slices(rows: Judged) -> tuple[Difference, ...]:
    accepted, weights = rows.decided.accepted, rows.weights
    weights = np.ones(len(accepted)) if weights is None else weights / weights.mean()
    return tuple(_within(rows.conditions, accepted, rows.decided.assessment.predictions, weights))


def _within(
    columns: list[list[ColumnConditions]],
    accepted: Bools,
    predicted: Labels | None,
    weights: Floats,
) -> Iterator[Difference]:
    """For each column and decision, the clearest segment that gets it much less than the rest."""
    decisions: dict[str | None, Floats] = {None: weights * accepted}
    if columns and predicted is not None and len(held := predicted[accepted].counts()) > 1:
        for label in sorted(held, key=lambda label: -held[label])[:_MOST_CLASSES]:
            own = predicted.codes == predicted.values.index(label)
            decisions[spelling(label)] = decisions[None] * own
    every = weights.sum()
    for column in columns:
        ways = [(one, totals([one], weights=weights)) for one in column]
        for decision, got in decisions.items():
            best, found, mean = _DEVIATIONS, None, got.sum() / max(every, 1)
            for one, rows in ways if 0 < mean < 1 else ():
                inside = totals([one], weights=got)
                size, rest = np.maximum(rows, 1), np.maximum(every - rows, 1)
                share, others = inside / size, (got.sum() - inside) / rest
                clear = (others - share) / np.sqrt(mean * (1 - mean) * (1 / size + 1 / rest))
                clear *= (share < _RATIO * others) & (np.minimum(rows, rest) >= _FEWEST_ROWS)
                if clear[at := int(clear.argmax())] > best:
                    numbers = round(rows[at]), max(float(share[at]), 0.0), float(others[at])
                    best, found = clear[at], Difference(str(one.condition(at)), decision, *numbers)
            yield from filter(None, [found])
