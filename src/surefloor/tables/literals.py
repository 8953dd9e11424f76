"""Lists, maps and tensors in text cells: JSON, or as Python, NumPy, PyTorch and Spark print."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import polars as pl

from surefloor.data.cells import PLAIN_NUMBER
from surefloor.tables.cells import Steps

# An item of a list of numbers, as programs print one.
NUMBER = rf"(?i:{PLAIN_NUMBER}|[+-]?inf(?:inity)?|nan|null|none)"

_COMPACT_LIST = rf"^\[{PLAIN_NUMBER}(?:,{PLAIN_NUMBER})*\]$"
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
# Python keeps an unknown escape, such as \d, as it stands, but prints a warning for each.
_ESCAPE = re.compile(r"""(\\[\\'"abfnrtvxNuU0-3\n])|\\""")
# What polars makes of a whole number that is too long for 64 bits.
_ROUNDED_WHOLE = r"e\+[0-9]{2}"
_PIECE_ROWS = 1024
_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)
_WORDS = {"nan": None, "NaN": None, "null": None, "true": True, "false": False}


def json_at(text: pl.Series, path: Steps) -> pl.Series:
    """The text of what keys and positions lead to in each cell of JSON, or null."""
    keys = "".join(step for step in path if isinstance(step, str))
    # The paths of polars know no escapes.
    if not keys.isprintable() or set(keys) & set('"\\') or not _polars_keeps_floats():
        return _json_at_in_python(text, path)

    query = pl.first().str.json_path_match("$" + "".join(map(_selector, path)))
    # In pieces, since polars gives each only one thread.
    starts = range(0, len(text) or 1, _PIECE_ROWS)
    pieces = [text.slice(at, _PIECE_ROWS).to_frame("text").lazy().select(query) for at in starts]
    found = pl.concat(pl.collect_all(pieces), rechunk=True).to_series().alias(text.name)

    rounded = found.str.contains(_ROUNDED_WHOLE).arg_true()
    if len(rounded):
        return found.scatter(rounded, _json_at_in_python(text.gather(rounded), path))
    return found


def _selector(step: object) -> str:
    if isinstance(step, int) and step < -1:
        return f"[{step}:{step + 1}]"  # as a position, polars would stop at the first item
    return f"[{json.dumps(step, ensure_ascii=False)}]"


@cache
def _polars_keeps_floats() -> bool:
    """Up to version 2.0, a JSON path changes the last digit of about one float in seven."""
    floats = [1 / number for number in range(11, 111)]
    found = pl.Series(list(map(repr, floats))).str.json_path_match("$")
    return found.cast(pl.Float64).to_list() == floats


def _json_at_in_python(text: pl.Series, path: Steps) -> pl.Series:
    def at(cell: str | None) -> str | None:
        with suppress(ValueError, TypeError, LookupError, RecursionError):
            value = json.loads(cell or "")
            for step in path:
                value = None if isinstance(value, str) else value[step]
            if value is not None:
                found = value if isinstance(value, str) else _COMPACT.encode(value)
                return found.encode(errors="backslashreplace").decode()  # half an emoji
        return None

    return pl.Series(text.name, list(map(at, text.to_list())), dtype=pl.String)


def unwrapped(text: pl.Series) -> pl.Series:
    """Cells without a wrapper such as tensor(...), and without stray spaces."""
    return text.str.strip_chars().str.replace(_WRAPPED, "$1").str.replace(_R_VECTOR, "[$1]")


def number_lists(text: pl.Series) -> pl.Series:
    """Each cell's numbers, or null. A number alone is a list of one."""
    if text.count() and text.str.contains(_COMPACT_LIST).all():  # as a path into JSON gives them
        return text.str.strip_chars("[]").str.split(",").cast(pl.List(pl.Float64))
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
    found = json_at(nested, ())
    others = (found.is_null() & nested.is_not_null()).arg_true()
    if len(others):
        rewritten = [_from_python(cell) for cell in nested.gather(others)]
        found = found.scatter(others, pl.Series(rewritten, dtype=pl.String))
    return found


def decoded(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    """JSON as this type. A cell of another type becomes null, where polars would refuse all."""
    with suppress(pl.exceptions.PolarsError):
        return cells.str.json_decode(dtype)
    half = len(cells) // 2
    if half == 0:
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
    source = _ESCAPE.sub(lambda escape: escape[1] or "\\\\", source)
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
