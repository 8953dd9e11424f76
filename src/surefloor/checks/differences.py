"""Large differences in the share accepted. They are observed, and no verdict rests on them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from surefloor.certificate import Fit
from surefloor.checks.evidence import Judged
from surefloor.checks.tally import Entries
from surefloor.data.arrays import Bools, Floats
from surefloor.data.grouping import Combination
from surefloor.data.labels import Label, Labels, as_labels, spelling
from surefloor.scores.segments.candidates import ColumnConditions, candidates, totals
from surefloor.scores.segments.context import Column

_RATIO = 0.8  # the usual "four-fifths" rule
_DEVIATIONS = 4.5
_FEWEST_ROWS = 30
_MOST_CLASSES = 10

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
    by = rows.decided.assessment.by
    if by is None:
        return Counter()
    predicted = rows.decided.assessment.predictions
    classes = (None, *(predicted.values if predicted else ()))
    # 0 is review, and the rest are 1 + a place among the classes.
    decision = rows.decided.accepted * (2 + predicted.codes if predicted else 1)
    decisions = len(classes) + 1
    keys, places = np.unique(by.codes * decisions + decision, return_inverse=True)

    counts = GroupCounts()
    for key, weight in zip(keys.tolist(), np.bincount(places, rows.weights), strict=True):
        group, decided = divmod(key, decisions)
        if group >= 0:
            counts[by.values[group], decided > 0, classes[max(decided - 1, 0)]] = weight
    return counts


def between_groups(fit: Fit, counts: GroupCounts, rows: int) -> Iterator[Difference]:
    if not counts:
        return
    groups, accepted, predicted = zip(*counts, strict=True)
    if isinstance(groups[0], Combination):
        names = groups[0].names
        cells = list(zip(*(group.parts for group in groups), strict=True))
    else:
        names = dict(fit.header.columns).get("by", ("group",))
        cells = [groups]
    columns = [
        candidates(Column.of(name, values, len(groups)))
        for name, values in zip(names, cells, strict=True)
    ]
    weights = np.array(list(counts.values()), float) * rows / counts.total()
    yield from _within(columns, np.array(accepted), as_labels(predicted, "class"), weights)


def between_slices(
    entries: Entries, conditions: Sequence[Sequence[ColumnConditions]]
) -> Iterator[Difference]:
    weights = entries.weight * entries.rows.sum() / entries.weight.sum()
    return _within(conditions, entries.accepted, entries.prediction, weights)


def _within(
    columns: Sequence[Sequence[ColumnConditions]],
    accepted: Bools,
    predicted: Labels | None,
    weights: Floats,
) -> Iterator[Difference]:
    """For each column and decision, the clearest segment that gets it much less than the rest."""
    decisions: dict[str | None, Bools] = {None: accepted}
    if columns and predicted is not None:
        sizes = np.bincount(predicted.codes + 1, weights * accepted)[1:]
        largest = np.argsort(-sizes, kind="stable")[:_MOST_CLASSES]
        for code in largest[sizes[largest] > 0] if np.count_nonzero(sizes) > 1 else ():
            decisions[spelling(predicted.values[code])] = accepted & (predicted.codes == code)

    members = {decision: np.flatnonzero(inside) for decision, inside in decisions.items()}
    for ways in columns:
        sizes_by_way = [totals([way], weights=weights) for way in ways]
        for decision, rows in members.items():
            found = [
                _clearest(way, size, totals([way], rows, weights), weights, weights[rows].sum())
                for way, size in zip(ways, sizes_by_way, strict=True)
            ]
            deviations, difference = max(found, key=lambda pair: pair[0], default=(0, None))
            if deviations > _DEVIATIONS and difference is not None:
                yield replace(difference, prediction=decision)


def _clearest(
    way: ColumnConditions, rows: Floats, decided: Floats, weights: Floats, all_decided: float
) -> tuple[float, Difference | None]:
    """The condition whose share of a decision is the most deviations below the other rows'."""
    every = weights.sum()
    mean = all_decided / max(every, 1)
    if not 0 < mean < 1 or not len(way):
        return 0.0, None
    size = np.maximum(rows, 1)
    rest = np.maximum(every - rows, 1)
    share = np.maximum(decided / size, 0)
    others = (all_decided - decided) / rest
    deviations = (others - share) / np.sqrt(mean * (1 - mean) * (1 / size + 1 / rest))
    large = (share < _RATIO * others) & (np.minimum(rows, rest) >= _FEWEST_ROWS)
    deviations = np.where(large, deviations, 0)
    at = int(deviations.argmax())
    return deviations[at], Difference(
        segment=str(way.condition(at)),
        prediction=None,
        rows=round(rows[at]),
        share=float(share[at]),
        others=float(others[at]),
    )
