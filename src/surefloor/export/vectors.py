"""Rows and their answers, to test another program by. See docs/export.md."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from surefloor.certificate import Query
from surefloor.data.labels import spelling
from surefloor.export.rules import Group, Rules, as_number
from surefloor.scores.segments.conditions import Condition, Segment
from surefloor.scores.segments.context import Column, Kind

_TEST_CELLS = 5000  # about how many numbers the test rows hold
_CELLS = {
    Kind.MISSING: None,
    Kind.TEXT: "other",
    Kind.NUMBER: 0.5,
    Kind.DATE: "2001-02-03T04:05:06Z",
}
_WRITTEN = ("50%", "3,5", "1,234", "1.234", "9,000.5", "$5", "123456789012345678")

Row = dict[str, Any]


def tests(rules: Rules) -> list[dict[str, Any]]:
    """The answers come from the certificate itself, not from the exported steps."""
    named = {name: column.name for name, column in rules.context.items() if column.name}
    usual = {column: _outside(rules, name) for name, column in named.items()}
    rows = [usual | row for row in (*_edge_rows(rules), *_on_segments(rules), *_odd_rows(rules))]

    read = [recoded(rules, row) for row in rows]
    numbers = np.array([[_number(row[name]) for name in rules.numbers] for row in read], float)
    query = Query(
        numbers if rules.outputs or rules.ranges else numbers[:, 0],
        rules.prediction and [row[rules.prediction.column] for row in read],
        [[row[key.column] for key in rules.by] for row in read] if rules.by else None,
        context={name: [row[column] for row in read] for name, column in named.items()} or None,
    )
    decided = rules.policy.decide(query)
    answers = decided.table(predictions=False).to_dicts()
    for place in np.flatnonzero(decided.accepted) if rules.adds_prediction else ():
        label = decided.assessment.prediction_at(int(place))
        if label is not None:
            answers[place]["prediction"] = spelling(label)
    tested = [{"row": row, **answer} for row, answer in zip(rows, answers, strict=True)]

    ranks = decided.assessment.score
    if not rules.terms or ranks is None:
        return tested
    # On an edge, the exported ranking may give the lower step.
    starts = np.array([stretch.start for group in rules.groups for stretch in group.stretches[1:]])
    doubt = 1e-9 * sum(abs(piece.rise) for pieces in rules.terms for piece in pieces)
    near = (np.any(abs(starts - rank) <= doubt) for rank in ranks)
    return [test for test, on_edge in zip(tested, near, strict=True) if not on_edge]


def _edge_rows(rules: Rules) -> list[Row]:
    found = [pair for group in rules.groups for pair in _on_edges(rules, group)]
    found.sort(key=lambda pair: not pair[0])  # first the edges at which the decision changes
    return [row for _, row in found[: max(20, _TEST_CELLS // len(rules.numbers))]]


def _odd_rows(rules: Rules) -> list[Row]:
    """An ordinary row, with one cell at a time recoded, bad, respelled or unknown."""
    first = _row(rules, rules.groups[0], 0.75)
    cells: list[tuple[str, Any]] = []
    cells += [(name, old) for name, pairs in rules.recodes.items() for old in pairs]
    for column in rules.context.values():
        if column.name:
            odd = (*_CELLS.values(), *_WRITTEN, *column.reading.words)
            cells += [(column.name, cell) for cell in odd]
    cells += [(rules.numbers[0], value) for value in (None, "NaN", "Infinity")]
    if rules.outputs is None:
        cells.append((rules.numbers[0], "-Infinity"))
    if rules.ranges:
        cells += [(name, far) for name in rules.numbers for far in (None, 1e300, -1e300)]
    for key in rules.keys:
        cells += [
            (key.column, cell) for cell in (None, "\t\n\xa0\x85", f"\t{first[key.column]}\xa0")
        ]
    cells += [(key.column, max(map(str, key.labels), key=len) + "?") for key in rules.by]
    rows = [first | {name: cell} for name, cell in cells]

    gate = rules.class_gate
    if gate and rules.outputs:
        places = range(min(len(rules.outputs.classes), 20))
        rows += [_row(rules, rules.groups[0], 0.75, place) for place in places]
    elif gate and rules.prediction:
        rows += [first | {rules.prediction.column: text} for text in (*gate.weak, "unheard of")]
    return rows


def recoded(rules: Rules, row: Row) -> Row:
    row = dict(row)
    for name, pairs in rules.recodes.items():
        row[name] = pairs.get("" if row[name] is None else spelling(row[name]), row[name])
    return row


def _number(cell: Any) -> float | None:
    return as_number(cell) if isinstance(cell, str) else cell


def _outside(rules: Rules, name: str) -> Any:
    """A good cell that meets as few of its column's conditions as we can find."""
    every = (condition for segment in rules.segments for condition in segment.conditions)
    conditions = [condition for condition in every if condition.column == name]
    cells = [*_CELLS.values(), *(cell for condition in conditions for cell in _cells(condition))]
    column, bad = rules.context[name].reading.read(Column.of(name, cells, len(cells)))
    met = sum((condition.mask(column) for condition in conditions), bad * len(cells))
    return cells[int(np.argmin(met))]


def _on_segments(rules: Rules) -> Iterator[Row]:
    for group in rules.groups:
        rows = [row for _, row in _on_edges(rules, group)] or [_row(rules, group, 0.75)]
        segments = (segment for stretch in group.stretches for segment in stretch.weak)
        for segment in dict.fromkeys(segments):
            yield from (
                row | cells for row in (rows[0], rows[-1]) for cells in _around(rules, segment)
            )


def _around(rules: Rules, segment: Segment) -> list[Row]:
    """Cells inside a segment, and those with one of them moved to an end of its range."""
    choices = {}
    for condition in segment.conditions:
        name = rules.context[condition.column].name
        if name:
            choices[name] = _cells(condition)
    inside = {name: cells[0] for name, cells in choices.items()}
    return [inside | {name: cell} for name, cells in choices.items() for cell in cells] or [{}]


def _cells(condition: Condition) -> list[Any]:
    """The first meets the condition."""
    if condition.word is not None:
        return [f"a {condition.word}, b", f"({condition.word.upper()})", f"{condition.word}x"]
    if not condition.is_range:
        return [condition.value, f" {condition.value or 'na'}\t".upper()]
    ends = (condition.low, condition.high - 1, condition.high, condition.low - 1)
    finite = [end for end in ends if math.isfinite(end)]
    return list(map(condition.shown, finite)) if condition.kind == Kind.DATE else finite


def _on_edges(rules: Rules, group: Group) -> Iterator[tuple[bool, Row]]:
    """Rows on each edge and just below it, and whether the edge separates two reasons."""
    if rules.terms:  # many rows share a ranking, so take some from its low end to its high end
        yield from ((True, _row(rules, group, share)) for share in np.linspace(0.01, 0.99, 50))
        return
    starts = np.array([stretch.start for stretch in group.stretches])
    for below, above in pairwise(group.stretches):
        scores = [math.nextafter(above.start, -math.inf), above.start]
        if rules.margin:  # within it, the steps may be lower than the certificate
            near = (above.start + side * 4 * rules.margin for side in (-1, 1))
            scores = [score for score in near if np.abs(starts - score).min() > 3 * rules.margin]
        for score in scores:
            if 0 < score < 1 if rules.outputs else math.isfinite(score):
                yield below.reason != above.reason, _row(rules, group, score)


def _row(rules: Rules, group: Group, score: float, place: int = 0) -> Row:
    """`place` is that of the predicted class, unless the group has its own."""
    row: Row = {
        key.column: spelling(key.labels[at])
        for key, at in zip(rules.by, group.places, strict=False)
    }
    if rules.classes:
        place = group.places[-1]
    if rules.prediction and rules.prediction.labels:
        row[rules.prediction.column] = spelling(rules.prediction.labels[place])
    elif rules.prediction:
        row[rules.prediction.column] = _usual_prediction(rules)
    for name, pieces in zip(rules.numbers, rules.terms, strict=False):
        starts = [piece.start for piece in pieces[1:]]
        share = score if pieces[0].value < pieces[-1].value else 1 - score
        row[name] = float(np.quantile(starts, share))
    outputs = rules.outputs
    if outputs is None:
        return row if rules.terms else row | dict.fromkeys(rules.numbers, score)
    values = np.full(len(outputs.classes), (1 - score) / (len(outputs.classes) - 1))
    values[place] = score
    if outputs.kind == "logits":
        values = np.log(values / values[0])
    return row | dict(zip(rules.numbers, values[outputs.sigmoid :].tolist(), strict=True))


def _usual_prediction(rules: Rules) -> str:
    gate = rules.class_gate
    if gate is None or gate.known is None:
        return "any"
    return next((text for text in gate.known if text not in gate.weak), "any")
