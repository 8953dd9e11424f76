"""Lists, maps and tensors in text cells: JSON, or as Python, NumPy, PyTorch and Spark print."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import polars as pl

NUMBER = r"(?i:[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf(?:inity)?)|nan|null|none)"

_WRAPPERS = r"tensor|tf\.Tensor|[aA]rray|(?:np|numpy)\.\w+|DenseVector"
# What follows the value, such as dtype=float32 or grad_fn=<...>, says nothing about it.
_WRAPPED = rf"(?s)^(?:{_WRAPPERS})\(\s*(.*?)(?:,\s*\w+=.*)?\s*\)$"
_WRAPPED_ITEM = rf'(?:{_WRAPPERS})\(([^(),]*)(?:,\s*\w+=[^()]*)?\)|"({NUMBER})"'
_R_VECTOR = r"(?s)^c\((.*,.*)\)$"
# A quote that is never closed runs to the end. Trying again from each later one would be quadratic.
_QUOTED = r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?"""
# NumPy puts no comma between items, and Python would join 'a' 'b' into one string.
_ITEM_END = re.compile(rf"""({_QUOTED}|[\w.]+|[])}}])(\s+(?=['"\w.+\-\[{{(]))?""")
_SPARSE = r"^\((\d+),\s*(\[[^\]]*\]),\s*(\[[^\]]*\])\)$"
_WORDS = {"nan": None, "NaN": None, "null": None, "true": True, "false": False}


def unwrapped(text: pl.Series) -> pl.Series:
    """Cells without a wrapper such as tensor(...), and without stray spaces."""
    return text.str.strip_chars().str.replace(_WRAPPED, "$1").str.replace(_R_VECTOR, "[$1]")


def number_lists(text: pl.Series) -> pl.Series:
    """Each cell's numbers, or null. A number alone is a list of one."""
    inner = unwrapped(text).str.replace_all(_WRAPPED_ITEM, "$1$2")
    # One kind of separator a cell, so that decimal commas are never taken for separators.
    items = rf"\s*{NUMBER}(?:(?:\s*,\s*{NUMBER})*|(?:\s+{NUMBER})*)\s*"
    # Accountants write (0.5) for -0.5, so round brackets need a comma.
    forms = rf"^(?:\[{items}\]|\[\[{items}\]\]|\{{{items}\}}|\({NUMBER},{items}\)|{NUMBER})$"
    valid = inner.set(~inner.str.contains(forms).fill_null(False), None)
    return valid.str.extract_all(NUMBER).cast(pl.List(pl.Float64), strict=False)


def as_json(text: pl.Series) -> pl.Series:
    """Each cell's list or object as JSON with no spaces. Null for any other cell."""
    inner = unwrapped(text).str.replace(_SPARSE, '{"type":0,"size":$1,"indices":$2,"values":$3}')
    nested = inner.set(~inner.str.contains(r"^[\[{(]").fill_null(False), None)
    found = nested.str.json_path_match("$")
    if len(others := (found.is_null() & nested.is_not_null()).arg_true()):
        rewritten = [_from_python(cell) for cell in nested.gather(others)]
        found = found.scatter(others, pl.Series(rewritten, dtype=pl.String))
    return found


def decoded(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    """JSON as this type. A cell of another type becomes null, where polars would refuse all."""
    with suppress(pl.exceptions.PolarsError):
        return cells.str.json_decode(dtype)
    if (half := len(cells) // 2) == 0:
        return pl.Series(cells.name, [None] * len(cells), dtype)
    return pl.concat([decoded(cells[:half], dtype), decoded(cells[half:], dtype)])


def as_text(cells: pl.Series) -> pl.Series:
    """Spell the types that a flat file has no form for: lists as JSON, and bytes in hex."""
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    if cells.dtype == pl.Duration:
        return cells.dt.to_string("iso")
    if cells.dtype.is_nested():
        texts = [None if cell is None else _dump(cell) for cell in cells.to_list()]
        return pl.Series(cells.name, texts, dtype=pl.String)
    return cells


def _dump(value: object) -> str:
    def plain(other: object) -> str:
        return other.hex() if isinstance(other, bytes) else str(other)

    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=plain)


def json_objects(columns: Mapping[str, pl.Series]) -> str:
    """The rows as JSON Lines."""
    spelled = {
        name: as_text(cells) if "Binary" in str(cells.dtype) else cells
        for name, cells in columns.items()
    }
    return pl.DataFrame(spelled).write_ndjson()


def _from_python(cell: str) -> str | None:
    """The cell is parsed, never run."""
    source = _ITEM_END.sub(lambda item: item[1] + ("," if item[2] else ""), cell)
    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        value = _value(ast.parse(source, mode="eval").body)
        if isinstance(value, list | dict):
            return json.dumps(value, separators=(",", ":"), allow_nan=False)
    return None


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return [_value(item) for item in items]
        case ast.Dict(keys, values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.Call(name, [inner]) if re.fullmatch(_WRAPPERS, ast.unparse(name)):
            return _value(inner)
        case ast.Name(word) if word in _WORDS:
            return _WORDS[word]
        case ast.UnaryOp(ast.USub(), ast.Name("inf" | "Infinity")):
            return "-inf"  # JSON has no such number
        case ast.Constant() | ast.UnaryOp():
            return ast.literal_eval(node)
    raise ValueError("not a literal")
