"""The types of JSON values, and patterns that recognise lines of known types without parsing."""

import json
from collections.abc import Mapping
from typing import Any

import polars as pl

_EXACT = 2**53  # the whole numbers that a float holds
_DEEPEST = 12
_NOTHING = r"[^\s\S]"
_DTYPES: dict[frozenset[str], pl.DataType] = {
    frozenset({"bool"}): pl.Boolean(),
    frozenset({"int"}): pl.Int64(),
    frozenset({"long"}): pl.Int64(),
    frozenset({"int", "long"}): pl.Int64(),
    frozenset({"float"}): pl.Float64(),
    frozenset({"int", "float"}): pl.Float64(),
    frozenset({"numbers"}): pl.List(pl.Float64()),
}
_INT = "-?[0-9]{1,15}"
_FLOAT = "-?[0-9]+[.eE][0-9eE+-]+|NaN|-?Infinity"
_PATTERNS = {
    "bool": "true|false",
    "int": _INT,
    "long": "-?[1-8]?[0-9]{1,18}",
    "float": _FLOAT,
    "str": r'"(?:[^"\\]|\\.)*"',
    "numbers": rf"\[ *(?:(?:{_INT}|{_FLOAT}|null)(?: *, *(?:{_INT}|{_FLOAT}|null))* *)?\]",
}
_SCALAR = "|".join(["null", *(_PATTERNS[kind] for kind in ("bool", "long", "float", "str"))])


def kind_of(value: Any) -> str:
    kind = type(value)
    if kind is int:
        return "int" if abs(value) <= _EXACT else "long" if abs(value) < 2**63 else "huge"
    if kind is list:
        plain = set(map(type, value)) <= {float, type(None)}
        numeric = plain or all(kind_of(item) in ("int", "float", "null") for item in value)
        return "numbers" if numeric else "list"
    return "null" if value is None else kind.__name__


def dtype_of(kinds: set[str]) -> pl.DataType:
    return _DTYPES.get(frozenset(kinds - {"null"}), pl.String())


def outlines(lines: pl.Series) -> pl.Series:
    """The lines without their keys' plain values. Equal outlines have equal keys and kinds."""
    lines = lines.str.replace_all(rf'": *{_PATTERNS["str"]}', '":s')
    lines = lines.str.replace_all(r'": *-?[0-9]+[.eE][0-9eE+-]+', '":f')
    return lines.str.replace_all(rf'": *{_INT}[,}}]', '":i,')


def line_pattern(cells: Mapping[str, Any], kinds: Mapping[str, set[str]]) -> str:
    """Matches only lines with these keys in this order, at every depth, and no new kind of cell.

    It leaves some of JSON's grammar unchecked, since a line is parsed before it is used.
    """
    values = {}
    for key, value in cells.items():
        known = [pattern for kind, pattern in _PATTERNS.items() if kind in kinds[key]]
        nested = [_nested(value, 1)] if kind_of(value) in ("dict", "list") else []
        values[key] = "|".join(["null", *known, *nested])
    return f"^{_members(values)}$"


def _nested(value: Any, depth: int) -> str:
    if depth > _DEEPEST or not isinstance(value, dict | list):
        return _NOTHING
    if isinstance(value, dict):
        return _members({k: f"{_SCALAR}|{_nested(v, depth + 1)}" for k, v in value.items()})
    items = dict.fromkeys(_nested(item, depth + 1) for item in value)
    item = "|".join([_SCALAR, *items])
    return rf"\[ *(?:(?:{item}) *, *)*(?:{item})? *\]"


def _members(values: Mapping[str, str]) -> str:
    def spellings(key: str) -> str:
        texts = {json.dumps(key), json.dumps(key, ensure_ascii=not key.isprintable())}
        return "|".join(map(pl.escape_regex, sorted(texts)))

    members = (f" *(?:{spellings(key)}) *: *(?:{value}) *" for key, value in values.items())
    return rf"\{{{','.join(members) or ' *'}\}}"
