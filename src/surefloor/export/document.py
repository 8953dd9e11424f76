"""The steps as JSON, with rows and answers to test another program by. See docs/export.md."""

import json
import math
import sys
from importlib.metadata import version
from typing import Any

from surefloor.certificate import Policy
from surefloor.data.cells import PLAIN_CHARACTERS, number_pattern
from surefloor.data.labels import spelling
from surefloor.export.rules import MAX_LOGIT, Group, Key, Rules
from surefloor.export.vectors import tests
from surefloor.scores.intake.outputs import Outputs
from surefloor.scores.segments.conditions import Segment
from surefloor.scores.segments.context import GAPS

VERSION = 3
_LOWEST = -sys.float_info.max
# So that another program need not copy them from us.
_GRAMMAR = {
    "missing": GAPS,
    "characters": PLAIN_CHARACTERS,
    "numbers": {mark: number_pattern(mark) for mark in ".,"},
}


def document(rules: Rules) -> str:
    # A line for each field, group and test: short enough to read, and to compare between exports.
    lines = (f"{_dumped(name)}: {_listed(name, value)}" for name, value in contents(rules).items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def heading(policy: Policy) -> dict[str, Any]:
    """Which certificate it is, and what it promises."""
    fit = policy.fit
    return {
        "written_by": version("surefloor"),
        "certificate": fit.identity,
        "model_id": fit.header.model_id,
        "guarantee": fit.header.guarantee.described() | {"text": str(fit.header.guarantee)},
        "conditions": fit.header.conditions,
        "notes": fit.caveats + fit.header.notes,
        "target": policy.targets.plain,
    }


def contents(rules: Rules) -> dict[str, Any]:
    outputs = rules.outputs
    segments = {segment: place for place, segment in enumerate(rules.segments)}
    keys = [key.spellings() for key in _keys(rules)]
    return {
        "format": "surefloor steps",
        "version": VERSION,
        **heading(rules.policy),
        "recode": rules.recodes,
        "score": None if outputs or rules.ranges else rules.numbers[0],
        "scores": _scores(rules),
        "outputs": outputs and _outputs(rules, outputs),
        "keys": [key.column or None for key in _keys(rules)],
        "required": [key.column for key in rules.keys],
        "range": _ends(rules.limits),
        "predictions": _predictions(rules),
        "cells": _GRAMMAR,
        "context": [
            {"column": column.name, **column.reading.contents()}
            for column in rules.context.values()
        ],
        "segments": [_conditions(rules, segment) for segment in rules.segments],
        "curves": [
            {
                "key": [texts[place] for texts, place in zip(keys, group.places, strict=True)],
                "steps": _steps(group, segments),
            }
            for group in rules.groups
        ],
        "tests": tests(rules),
    }


def _scores(rules: Rules) -> list[dict[str, Any]] | None:
    if not rules.ranges:
        return None
    scores = []
    for place, name in enumerate(rules.numbers):
        limits = rules.ranges[place] if place < len(rules.ranges) else (-math.inf, math.inf)
        pieces = None
        if rules.terms:
            pieces = [[max(start, _LOWEST), *line] for start, *line in rules.terms[place]]
        scores.append({"column": name, "range": _ends(limits), "pieces": pieces})
    return scores


def _predictions(rules: Rules) -> dict[str, Any] | None:
    if rules.class_gate is None:
        return None
    column = rules.prediction.column if rules.prediction and not rules.outputs else None
    return {"column": column, "weak": rules.class_gate.weak, "known": rules.class_gate.known}


def _conditions(rules: Rules, segment: Segment) -> list[dict[str, Any]]:
    return [
        condition.contents()
        | {"column": rules.context[condition.column].name, "words": str(condition)}
        for condition in segment.conditions
    ]


def _ends(limits: tuple[float, float]) -> list[float | None]:
    return [end if math.isfinite(end) else None for end in limits]


def _dumped(value: Any) -> str:
    return json.dumps(value, allow_nan=False)


def _listed(name: str, value: Any) -> str:
    if not value or name not in ("scores", "segments", "curves", "tests"):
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


def _steps(group: Group, segments: dict[Segment, int]) -> list[dict[str, Any]]:
    steps = []
    for stretch in group.stretches:
        step = {
            "from": max(stretch.start, _LOWEST),
            "floor": stretch.floor,
            "reason": stretch.reason,
        }
        if stretch.label is not None:
            step["prediction"] = spelling(stretch.label)
        if stretch.weak:
            step["segments"] = [segments[segment] for segment in stretch.weak]
        steps.append(step)
    return steps
