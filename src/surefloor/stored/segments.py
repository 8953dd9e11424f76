"""Weak segments of version 3, which stored only the kinds of cell that a column had."""

from typing import Any

from surefloor.data.cells import MISSING_WORDS
from surefloor.scores.segments.context import Kind, read_cell

# These words were missing then too. Today's others were text, and stay so in such a certificate.
_MISSING_THEN = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none")
_TEXT_THEN = [word for word in MISSING_WORDS if word not in _MISSING_THEN]


def upgrade_segments(document: dict[str, Any]) -> None:
    readings = {
        name: {
            "kinds": kinds,
            "words": _TEXT_THEN if "text" in kinds else [],
            "decimal": ".",
            "grouped": False,
            "long_codes": False,  # they were numbers, and so are the conditions on them
            "whole": False,
        }
        for name, kinds in document["context"].items()
    }
    document["context"] = readings
    for aside in document["segments"].values():
        aside["weak"] = True  # every segment was listed then
        for condition in aside["segment"].values():
            condition["word"] = None
            if condition["kind"] == "text":
                _text_to_number(condition, readings[condition["column"]])


def _text_to_number(condition: dict[str, Any], reading: dict[str, Any]) -> None:
    """Python took a cell such as 50% for text. It is a number now, and must still match."""
    kind, number = read_cell(condition["value"])
    if kind == Kind.NUMBER:
        condition.update(kind="number", value=repr(number).removesuffix(".0"))
        reading["kinds"] = [*reading["kinds"], "number"]
        reading["grouped"] = True
