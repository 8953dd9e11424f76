"""The steps as JSON, with rows and answers to test another program by. See docs/export.md."""

import json
import math
import sys
from importlib.metadata import version
from typing import Any

from surefloor.data.labels import spelling
from surefloor.export.rules import MAX_LOGIT, Group, Key, Rules
from surefloor.export.vectors import tests
from surefloor.scores.intake.outputs import Outputs
from surefloor.scores.segments.conditions import Segment

_LOWEST = -sys.float_info.max


def document(rules: Rules) -> str:
    fit, outputs = rules.policy.fit, rules.outputs
    segments = {segment: place for place, segment in enumerate(rules.segments)}
    keys = [key.spellings() for key in _keys(rules)]
    added = {name: field for name, field in _added(rules).items() if field}
    contents = {
        "format": "surefloor steps",
        "version": 2 if added else 1,
        "written_by": version("surefloor"),
        "certificate": fit.identity,
        "model_id": fit.header.model_id,
        "guarantee": fit.header.guarantee.described() | {"text": str(fit.header.guarantee)},
        "conditions": fit.header.conditions,
        "notes": fit.caveats + fit.header.notes,
        "target": rules.policy.targets.plain,
        "score": None if outputs or rules.ranges else rules.numbers[0],
        "outputs": outputs and _outputs(rules, outputs),
        "keys": [key.column or None for key in _keys(rules)],
        "required": [key.column for key in rules.keys],
        "range": _ends(rules.limits),
        **added,
        # The new name stops a program for version 1, which would pass over the added fields.
        "curves" if added else "groups": [
            {
                "key": [texts[place] for texts, place in zip(keys, group.places, strict=True)],
                "steps": _steps(group, segments),
            }
            for group in rules.groups
        ],
        "tests": tests(rules),
    }
    # A line for each field, group and test: short enough to read, and to compare between exports.
    lines = (f"{_dumped(name)}: {_listed(name, value)}" for name, value in contents.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _added(rules: Rules) -> dict[str, Any]:
    """The fields of version 2."""
    ranges = (*rules.ranges, *[(-math.inf, math.inf)] * len(rules.numbers))
    scores = [
        {
            "column": name,
            "range": _ends(ranges[place]),
            "pieces": [[max(start, _LOWEST), *line] for start, *line in rules.terms[place]]
            if rules.terms
            else None,
        }
        for place, name in enumerate(rules.numbers if rules.ranges else ())
    ]
    context = [
        {"column": own.name, "kinds": [kind.name.lower() for kind in own.kinds]}
        for own in rules.context.values()
    ]
    segments = [
        [
            one.contents() | {"column": rules.context[one.column].name, "words": str(one)}
            for one in segment.conditions
        ]
        for segment in rules.segments
    ]
    return {"recode": rules.recodes, "scores": scores, "context": context, "segments": segments}


def _ends(limits: tuple[float, float]) -> list[float | None]:
    return [end if math.isfinite(end) else None for end in limits]


def _dumped(value: Any) -> str:
    return json.dumps(value, allow_nan=False)


def _listed(name: str, value: Any) -> str:
    if name not in ("scores", "segments", "groups", "curves", "tests"):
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
    return [
        {"from": max(own.start, _LOWEST), "floor": own.floor, "reason": own.reason}
        | ({} if own.label is None else {"prediction": spelling(own.label)})
        | ({"segments": [segments[one] for one in own.weak]} if own.weak else {})
        for own in group.stretches
    ]
