"""The steps as JSON, with rows and answers to test another program by. See docs/export.md."""

import json
import math
import sys
from collections.abc import Iterator
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np

from surefloor.certificate import Query
from surefloor.certificate.guarantee import CONDITIONS
from surefloor.curves.outputs import Outputs
from surefloor.data.labels import spelling
from surefloor.exporting.rules import MAX_LOGIT, Group, Key, Rules

VERSION = 1
_TEST_CELLS = 5000  # about how many numbers the test rows hold

Row = dict[str, Any]


def document(rules: Rules) -> str:
    fit, outputs = rules.policy.fit, rules.outputs
    keys = [key.spellings() for key in _keys(rules)]
    low, high = (end if math.isfinite(end) else None for end in rules.limits)
    contents = {
        "format": "surefloor steps",
        "version": VERSION,
        "written_by": version("surefloor"),
        "certificate": fit.identity,
        "model_id": fit.header.model_id,
        "guarantee": asdict(fit.header.guarantee) | {"text": str(fit.header.guarantee)},
        "conditions": CONDITIONS,
        "notes": fit.caveats + fit.header.notes,
        "target": rules.policy.targets.plain,
        "score": None if outputs else rules.numbers[0],
        "outputs": outputs and _outputs(rules, outputs),
        "keys": [key.column or None for key in _keys(rules)],
        "required": [key.column for key in rules.keys],
        "range": [low, high],
        "groups": [
            {
                "key": [texts[place] for texts, place in zip(keys, group.places, strict=True)],
                "steps": _steps(group),
            }
            for group in rules.groups
        ],
        "tests": _tests(rules),
    }
    # A line for each field, group and test: short enough to read, and to compare between exports.
    lines = (f"{_dumped(name)}: {_listed(name, value)}" for name, value in contents.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _dumped(value: Any) -> str:
    return json.dumps(value, allow_nan=False)


def _listed(name: str, value: Any) -> str:
    if name not in ("groups", "tests"):
        return _dumped(value)
    return "[\n  " + ",\n  ".join(map(_dumped, value)) + "\n]"


def _keys(rules: Rules) -> list[Key]:
    """The class that outputs predict has no column."""
    predicted = (
        Key("", rules.classes) if rules.outputs or not rules.prediction else rules.prediction
    )
    return [*rules.by, predicted] if rules.classes else list(rules.by)


def _outputs(rules: Rules, outputs: Outputs) -> dict[str, Any]:
    limit = {"sum_within": rules.slack} if outputs.kind == "proba" else {"top_within": MAX_LOGIT}
    return {
        "kind": outputs.kind,
        "columns": rules.numbers,
        "classes": Key("", outputs.classes).spellings(),
        "prediction": rules.prediction and rules.prediction.column,
        **limit,
    }


def _steps(group: Group) -> list[dict[str, Any]]:
    return [
        {"from": max(own.start, -sys.float_info.max), "floor": own.floor, "reason": own.reason}
        | ({} if own.label is None else {"prediction": spelling(own.label)})
        for own in group.stretches
    ]


def _tests(rules: Rules) -> list[dict[str, Any]]:
    """The answers come from the certificate itself, not from the exported steps."""
    found = [pair for group in rules.groups for pair in _on_edges(rules, group)]
    found.sort(key=lambda pair: not pair[0])  # first the edges at which the decision changes
    rows = [row for _, row in found[: max(20, _TEST_CELLS // len(rules.numbers))]]
    first = _row(rules, rules.groups[0], 0.75)
    impossible = [None, "NaN", "Infinity", *["-Infinity"] * (rules.outputs is None)]
    rows += [first | {rules.numbers[0]: value} for value in impossible]
    rows += [first | {key.column: empty} for key in rules.keys for empty in (None, "\t\n\xa0\x85")]
    rows += [first | {key.column: f"\t{first[key.column]}\xa0"} for key in rules.keys]
    rows += [first | {key.column: max(map(str, key.labels), key=len) + "?"} for key in rules.by]
    numbers = np.array([[row[name] for name in rules.numbers] for row in rows], dtype=float)
    query = Query(
        numbers if rules.outputs else numbers[:, 0],
        rules.prediction and [row[rules.prediction.column] for row in rows],
        [[row[key.column] for key in rules.by] for row in rows] if rules.by else None,
    )
    decided = rules.policy.decide(query)
    answers = decided.table(predictions=False).to_dicts()
    for place in np.flatnonzero(decided.accepted) if rules.adds_prediction else ():
        if (label := decided.assessment.prediction_at(int(place))) is not None:
            answers[place]["prediction"] = spelling(label)
    return [{"row": row, **answer} for row, answer in zip(rows, answers, strict=True)]


def _on_edges(rules: Rules, group: Group) -> Iterator[tuple[bool, Row]]:
    """Rows on each edge and just below it, and whether the edge separates two reasons."""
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
    if (outputs := rules.outputs) is None:
        return row | {rules.numbers[0]: score}
    values = np.full(len(outputs.classes), (1 - score) / (len(outputs.classes) - 1))
    values[place] = score
    if outputs.kind == "logits":
        values = np.log(values / values[0])
    return row | dict(zip(rules.numbers, values[outputs.sigmoid :].tolist(), strict=True))
