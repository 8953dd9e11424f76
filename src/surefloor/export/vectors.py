"""Rows and their answers, to test another program by. See docs/export.md."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from surefloor.certificate import Query
from surefloor.data.labels import spelling
from surefloor.export.rules import Group, Rules, as_number
from surefloor.scores.segments.conditions import Condition
from surefloor.scores.segments.context import Column, Kind

_TEST_CELLS = 5000  # about how many numbers the test rows hold
_CELLS = {Kind.MISSING: None, Kind.TEXT: "?", Kind.NUMBER: 0.5, Kind.DATE: "2001-02-03T04:05:06Z"}

Row = dict[str, Any]


def tests(rules: Rules) -> list[dict[str, Any]]:
    """The answers come from the certificate itself, not from the exported steps."""
    found = [pair for group in rules.groups for pair in _on_edges(rules, group)]
    found.sort(key=lambda pair: not pair[0])  # first the edges at which the decision changes
    rows = [row for _, row in found[: max(20, _TEST_CELLS // len(rules.numbers))]]
    first = _row(rules, rules.groups[0], 0.75)
    rows += _on_segments(rules)
    rows += [first | {name: old} for name, pairs in rules.recodes.items() for old in pairs]
    named = {name: own.name for name, own in rules.context.items() if own.name}
    rows += [first | {name: cell} for name in named.values() for cell in _CELLS.values()]
    impossible = [None, "NaN", "Infinity", *["-Infinity"] * (rules.outputs is None)]
    rows += [first | {rules.numbers[0]: value} for value in impossible]
    for name in rules.numbers if rules.ranges else ():
        rows += [first | {name: far} for far in (None, 1e300, -1e300)]
    rows += [first | {key.column: empty} for key in rules.keys for empty in (None, "\t\n\xa0\x85")]
    rows += [first | {key.column: f"\t{first[key.column]}\xa0"} for key in rules.keys]
    rows += [first | {key.column: max(map(str, key.labels), key=len) + "?"} for key in rules.by]
    usual = {column: _outside(rules, name) for name, column in named.items()}
    rows = [usual | row for row in rows]
    read = [_recoded(rules, row) for row in rows]
    numbers = np.array([[_number(row[name]) for name in rules.numbers] for row in read], float)
    context = {name: [row[column] for row in read] for name, column in named.items()}
    query = Query(
        numbers if rules.outputs or rules.ranges else numbers[:, 0],
        rules.prediction and [row[rules.prediction.column] for row in read],
        [[row[key.column] for key in rules.by] for row in read] if rules.by else None,
        context=context or None,
    )
    decided = rules.policy.decide(query)
    answers = decided.table(predictions=False).to_dicts()
    for place in np.flatnonzero(decided.accepted) if rules.adds_prediction else ():
        if (label := decided.assessment.prediction_at(int(place))) is not None:
            answers[place]["prediction"] = spelling(label)
    tested = [{"row": row, **answer} for row, answer in zip(rows, answers, strict=True)]
    if rules.terms and (ranks := decided.assessment.score) is not None:
        # On an edge, the exported ranking may give the lower step.
        starts = np.array([own.start for group in rules.groups for own in group.stretches[1:]])
        doubt = 1e-9 * sum(abs(piece.rise) for pieces in rules.terms for piece in pieces)
        near = (np.any(abs(starts - rank) <= doubt) for rank in ranks)
        return [test for test, on_edge in zip(tested, near, strict=True) if not on_edge]
    return tested


def _recoded(rules: Rules, row: Row) -> Row:
    row = dict(row)
    for name, pairs in rules.recodes.items():
        if row[name] is not None:
            row[name] = pairs.get(spelling(row[name]), row[name])
    return row


def _number(cell: Any) -> float | None:
    return as_number(cell) if isinstance(cell, str) else cell


def _outside(rules: Rules, name: str) -> Any:
    """A cell of a known kind that meets as few of its column's conditions as we can find."""
    own = [one for segment in rules.segments for one in segment.conditions if one.column == name]
    cells = [*_CELLS.values(), *(cell for one in own for cell in _cells(one))]
    column = Column.of(name, [cell if cell is None else str(cell) for cell in cells], len(cells))
    strange = ~np.isin(column.kinds, rules.context[name].kinds)
    return cells[int(np.argmin(sum((one.mask(column) for one in own), strange * len(cells))))]


def _on_segments(rules: Rules) -> Iterator[Row]:
    """Rows inside each segment, and rows that move one of its cells to an end of its range."""
    for group in rules.groups:
        rows = [row for _, row in _on_edges(rules, group)] or [_row(rules, group, 0.75)]
        for segment in dict.fromkeys(one for own in group.stretches for one in own.weak):
            named = ((rules.context[one.column].name, _cells(one)) for one in segment.conditions)
            cells = {name: own for name, own in named if name}
            inside = {name: own[0] for name, own in cells.items()}
            moved = [{name: cell} for name, own in cells.items() for cell in own] or [{}]
            yield from (row | inside | one for row in (rows[0], rows[-1]) for one in moved)


def _cells(one: Condition) -> list[Any]:
    """The first meets the condition."""
    if one.kind == Kind.MISSING or one.value is not None:
        return [one.value, f" {one.value or 'na'}\t".upper()]
    ends = [end for end in (one.low, one.high - 1, one.high, one.low - 1) if math.isfinite(end)]
    return list(map(one.shown, ends)) if one.kind == Kind.DATE else ends


def _on_edges(rules: Rules, group: Group) -> Iterator[tuple[bool, Row]]:
    """Rows on each edge and just below it, and whether the edge separates two reasons."""
    if rules.terms:  # many rows share a ranking, so take some from its low end to its high end
        yield from ((True, _row(rules, group, share)) for share in np.linspace(0.01, 0.99, 50))
        return
    starts = np.array([own.start for own in group.stretches])
    for below, own in zip(group.stretches, group.stretches[1:], strict=False):
        scores = [math.nextafter(own.start, -math.inf), own.start]
        if rules.margin:  # within it, the steps may be lower than the certificate
            near = (own.start + side * 4 * rules.margin for side in (-1, 1))
            scores = [s for s in near if np.abs(starts - s).min() > 3 * rules.margin]
        for score in scores:
            if 0 < score < 1 if rules.outputs else math.isfinite(score):
                yield below.reason != own.reason, _row(rules, group, score)


def _row(rules: Rules, group: Group, score: float) -> Row:
    row: Row = {
        key.column: spelling(key.labels[place])
        for key, place in zip(rules.by, group.places, strict=False)
    }
    place = group.places[-1] if rules.classes else 0
    if key := rules.prediction:
        row[key.column] = spelling(key.labels[place]) if key.labels else "any"
    for name, pieces in zip(rules.numbers, rules.terms, strict=False):
        starts = [piece.start for piece in pieces[1:]]
        share = score if pieces[0].value < pieces[-1].value else 1 - score
        row[name] = float(np.quantile(starts, share))
    if (outputs := rules.outputs) is None:
        return row if rules.terms else row | dict.fromkeys(rules.numbers, score)
    values = np.full(len(outputs.classes), (1 - score) / (len(outputs.classes) - 1))
    values[place] = score
    if outputs.kind == "logits":
        values = np.log(values / values[0])
    return row | dict(zip(rules.numbers, values[outputs.sigmoid :].tolist(), strict=True))
