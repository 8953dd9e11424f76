"""The one step from a column of any shape to numbers, labels, or classes with their scores.

Each function takes text, as in CSV and JSON Lines, or typed cells, as in Parquet. A cell of another
shape becomes null, so the result for a row never depends on the rows around it.
"""

import json
from typing import Any, Literal

import numpy as np
import polars as pl

from surefloor.data.arrays import Floats
from surefloor.data.cells import PLAIN_NUMBER
from surefloor.tables.cells import Steps
from surefloor.tables.literals import NUMBER, as_json, decoded, json_at, number_lists, unwrapped

# "wrapped" is one value, as in [0.93] or tensor(2). "scored" is classes with their scores.
Shape = Literal["plain", "wrapped", "list", "scored", "record"]

_TEXTS = pl.List(pl.String())
_NUMBERS = pl.List(pl.Float64())
_ENTRY_KEYS = (("label", "score"), ("labels", "scores"), ("key", "value"))
_VECTOR_KEYS = {"type", "size", "indices", "values"}  # Spark's
_ABRIDGED = r"(?s)\[\s*-?[0-9].*\s\.\.\.,?\s.*[0-9.]\s*\]"  # as NumPy prints a long array
_PAIR = rf'("(?:[^"\\]|\\.)*")[:,]"?({NUMBER})"?'
_BARE_PAIR = rf'"[^"\\]*":{PLAIN_NUMBER}'
_BARE_MAP = rf"^\{{{_BARE_PAIR}(?:,{_BARE_PAIR})*\}}$"
_PAIRS = rf"^(?:\{{(?:{_PAIR},?)+\}}|\[(?:\[{_PAIR}\],?)+\])$"


def shape_of(sample: pl.Series) -> Shape:
    """The shape of most of these cells, none of which is blank."""
    sample = _ordinary(sample)
    if sample.dtype != pl.String and not sample.dtype.is_nested():
        return "plain"
    if sample.dtype == pl.String and not _holds(sample, r"[\[{(]").any():
        return "plain"
    names = set(keys(sample))
    if {"type", "values"} <= names <= _VECTOR_KEYS:
        return "list"
    if _most(entries(sample)[1].list.drop_nulls().list.len() > 0):
        return "scored"
    if names:
        return "record"
    if sample.dtype == pl.String:
        bare = unwrapped(sample) == sample.str.strip_chars()
        if not _most(as_json(sample).is_not_null() | _holds(sample, _ABRIDGED) | ~bare):
            return "plain"
    lengths = items(sample).list.len()
    return "wrapped" if lengths.min() == lengths.max() == 1 else "list"


def keys(sample: pl.Series) -> list[str]:
    """The field names of objects, or of the objects in lists, if most cells hold such."""
    sample = _ordinary(sample)
    if sample.dtype != pl.String:
        inner = sample.dtype.inner if isinstance(sample.dtype, pl.List) else sample.dtype
        return [part.name for part in inner.fields] if isinstance(inner, pl.Struct) else []
    text = _json(sample)
    names: dict[str, None] = {}
    holders = 0
    for cell in map(json.loads, text.filter(_holds(text, r"\{"))):
        # Any item may have a field that the first one lacks.
        listed = cell if isinstance(cell, list) else [cell]
        objects = [item for item in listed if isinstance(item, dict)]
        holders += bool(objects)
        names |= dict.fromkeys(key for item in objects for key in item)
    return list(names) if 2 * holders > len(sample) else []


def item_keys(sample: pl.Series) -> list[str]:
    """The field names of the objects in lists, or of those that are a map's values."""
    sample = sample.drop_nulls()
    names = keys(sample)
    if not names or _most(elements(sample).is_not_null()):
        return names
    return keys(field(sample, names[0]).drop_nulls())


def follow(cells: pl.Series, path: Steps) -> pl.Series:
    """What the path leads to in each cell, or null."""
    if cells.dtype != pl.String or not path:
        return _step_by_step(cells, path)
    # Plain JSON needs only one parse. The other cells may be in Python's notation, say.
    direct = path[: path.index(...)] if ... in path else path
    found = json_at(cells, direct) if direct else cells
    others = (found.is_null() & cells.is_not_null()).arg_true()
    if len(others):
        found = found.scatter(others, _step_by_step(cells.gather(others), direct))
    return _step_by_step(found, path[len(direct) :])


def _step_by_step(cells: pl.Series, path: Steps) -> pl.Series:
    for place, step in enumerate(path):
        if isinstance(step, str):
            cells = field(cells, step)
        elif step is ...:
            lists = elements(cells)
            return regrouped(follow(flat(lists), path[place + 1 :]), lists)
        elif cells.dtype == pl.String:
            cells = json_at(as_json(cells), (step,))
        else:
            cells = elements(cells).list.get(step, null_on_oob=True)
    return cells


def elements(cells: pl.Series) -> pl.Series:
    """Each cell's list as it stands, whatever its items are. Null for any other cell."""
    if isinstance(cells.dtype, pl.List | pl.Array):
        return cells.cast(pl.List(cells.dtype.inner))
    if cells.dtype != pl.String:
        return _nulls(cells, _TEXTS)

    def text(item: Any) -> str | None:
        return item if item is None or isinstance(item, str) else json.dumps(item)

    found = as_json(cells)
    lists = (cell and json.loads(cell) for cell in found.set(~_holds(found, r"^\["), None))
    return pl.Series(cells.name, [cell and list(map(text, cell)) for cell in lists], _TEXTS)


def regrouped(values: pl.Series, lists: pl.Series) -> pl.Series:
    """Undo `flat`: the values, in lists as long as these. An empty list becomes null."""
    lengths = lists.list.len().fill_null(0).cast(pl.Int64)
    rows = pl.DataFrame({"row": np.repeat(np.arange(len(lists)), lengths), "values": values})
    filled = rows.group_by("row", maintain_order=True).agg("values")["values"]
    return filled.gather(((lengths > 0).cum_sum().cast(pl.Int64) - 1).set(lengths == 0, None))


def field(cells: pl.Series, key: str) -> pl.Series:
    """One field of each cell's object. A list of objects gives the list of their fields."""
    cells = _ordinary(cells)
    if cells.dtype != pl.String:
        if key not in keys(cells):
            return _nulls(cells, pl.String())
        if isinstance(cells.dtype, pl.Struct):
            return cells.struct.unnest().get_column(key)
        return cells.list.eval(pl.element().struct[keys(cells).index(key)])
    text = _json(cells)
    found = json_at(text, (key,))
    listed = _holds(text, r"^\[\{")
    if listed.any():
        lists = pl.DataFrame({"items": _listed_fields(text, key)}).to_struct()
        found = json_at(lists.struct.json_encode(), ("items",)).zip_with(listed, found)
    return found


def items(cells: pl.Series) -> pl.Series:
    """Each cell as a list of labels. One value, wrapped or not, is a list of one."""
    cells = _ordinary(cells)
    if isinstance(cells.dtype, pl.List):
        return cells
    if cells.dtype != pl.String:
        return _nulls(cells, _TEXTS) if cells.dtype.is_nested() else _as_lists(cells)
    text = _json(cells)
    alone = unwrapped(cells).str.replace(r"^'(.*)'$", "$1").str.replace(r"^(\d+)\.$", "$1")
    listed = text.is_not_null() | _holds(cells, _ABRIDGED)
    return decoded(text, _TEXTS).zip_with(listed, _as_lists(alone))


def numbers(cells: pl.Series) -> pl.Series:
    """Each cell as a list of floats. One value, wrapped or not, is a list of one."""
    cells = _ordinary(cells)
    if cells.dtype == pl.String:
        return number_lists(cells)
    lists = items(cells)
    assert isinstance(lists.dtype, pl.List)
    if not (lists.dtype.inner.is_numeric() or lists.dtype.inner in (pl.String, pl.Boolean)):
        return _nulls(cells, _NUMBERS)
    return lists.cast(_NUMBERS, strict=False)


def entries(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's list of classes and list of their scores, from labelled scores or a map."""
    cells = _ordinary(cells)
    if cells.dtype == pl.String:
        # A path into JSON gives compact text, which need not be parsed again.
        text = cells if _are_bare_maps(cells) else _json(cells)
        return _bare_entries(text) if _are_bare_maps(text) else _text_entries(text)
    names = keys(cells)
    for label, score in _ENTRY_KEYS:
        if label in names and score in names:
            return items(field(cells, label)), numbers(field(cells, score))
    if isinstance(cells.dtype, pl.Struct) and all(
        part.dtype.is_numeric() or part.dtype == pl.Null for part in cells.dtype.fields
    ):
        # A null field is a class that this row leaves out.
        scores = cells.struct.unnest().cast(pl.Float64)
        present = [
            pl.when(pl.nth(at).is_not_null()).then(pl.lit(name)) for at, name in enumerate(names)
        ]
        return (
            scores.select(pl.concat_list(present).list.drop_nulls()).to_series(),
            scores.select(pl.concat_list(pl.all()).list.drop_nulls()).to_series(),
        )
    return _nulls(cells, _TEXTS), _nulls(cells, _NUMBERS)


def widths(cells: pl.Series) -> pl.Series:
    """How many numbers each cell stands for; null if it is not a list or vector of numbers."""
    lists = numbers(cells).list.len()
    others = lists.is_null() & cells.is_not_null()
    if others.any():
        values, size, _ = _vectors(cells)
        return size.fill_null(values.list.len()).zip_with(others, lists.cast(pl.Int64))
    return lists


def nearly_empty(sample: pl.Series) -> bool:
    """Whether most cells are sparse vectors that fill under 1% of their places."""
    values, size, _ = _vectors(sample)
    return _most(100 * values.list.len() < size)


def matrix(cells: pl.Series, width: int) -> Floats:
    """A row of `width` numbers for each cell, or of NaN if it holds anything else."""
    if width == 1 and cells.dtype == pl.String:
        bare = cells.cast(pl.Float64, strict=False)
        if bare.null_count() == cells.null_count():
            return bare.to_numpy(writable=True)[:, None]
    lists = numbers(cells)
    found = _stacked(lists, width)
    others = (lists.is_null() & cells.is_not_null()).arg_true()
    if len(others):
        found[others.to_numpy()] = _from_vectors(cells.gather(others), width)
    return found


def flat(lists: pl.Series) -> pl.Series:
    """The items of all lists, end to end."""
    return lists.filter(lists.list.len() > 0).list.explode()


def _stacked(lists: pl.Series, width: int) -> Floats:
    whole = (lists.list.len() == width).fill_null(False)
    found = np.full((len(lists), width), np.nan)
    found[whole.to_numpy()] = flat(lists.filter(whole)).to_numpy().reshape(-1, width)
    return found


def _vectors(cells: pl.Series) -> tuple[pl.Series, pl.Series, pl.Series]:
    """Spark's values, and the size and indices that only its sparse vectors have."""
    size = field(cells, "size").cast(pl.Int64, strict=False)
    values, indices = (field(cells, key) for key in ("values", "indices"))
    if values.dtype == pl.String:  # not `numbers`, since these lists may be empty
        values = decoded(values, _NUMBERS)
        indices = decoded(indices, _NUMBERS)
    return numbers(values), size, numbers(indices)


def _from_vectors(cells: pl.Series, width: int) -> Floats:
    values, size, indices = _vectors(cells)
    found = _stacked(values, width)
    found[size.is_not_null().to_numpy()] = np.nan
    inside = indices.list.eval(pl.element().is_between(0, width - 1).fill_null(False)).list.all()
    sparse = (size == width) & inside & (indices.list.n_unique() == values.list.len())
    sparse = (sparse & (indices.list.len() == values.list.len())).fill_null(False)
    rows = np.flatnonzero(sparse.to_numpy())
    values = values.filter(sparse)
    places = flat(indices.filter(sparse)).cast(pl.Int64)
    found[rows] = 0
    found[np.repeat(rows, values.list.len()), places.to_numpy()] = flat(values).to_numpy()
    return found


def _are_bare_maps(text: pl.Series) -> bool:
    """Whether every cell maps plain names to numbers, and none is a labelled score."""
    if not text.count() or not text.str.contains(_BARE_MAP).all():
        return False
    return not text.str.contains_any([f'"{label}":' for label, _ in _ENTRY_KEYS]).any()


def _bare_entries(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Between the quotes stand, in turn, a class and its score. Splitting is far quicker."""
    pieces = text.str.split('"')
    scores = pieces.list.gather_every(2, offset=2).list.eval(pl.element().str.strip_chars(":,}"))
    return pieces.list.gather_every(2, offset=1), scores.cast(_NUMBERS)


def _text_entries(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    pairs = text.set(~_holds(text, _PAIRS), None).str.extract_all(_PAIR)
    names = pairs.list.eval(pl.element().str.extract(_PAIR, 1)).list.join(",")
    labels = decoded("[" + names + "]", _TEXTS)
    scores = pairs.list.eval(pl.element().str.extract(_PAIR, 2))
    for label, score in _ENTRY_KEYS:
        named = _holds(text, f'"{label}":') & _holds(text, f'"{score}":')
        if named.any():
            labels = _fields(text, label).zip_with(named, labels)
            scores = _fields(text, score).zip_with(named, scores)
    return labels, scores.cast(_NUMBERS, strict=False)


def _fields(text: pl.Series, key: str) -> pl.Series:
    """A field as a list of texts, whether it is one value, a list, or in a list of objects."""
    direct = json_at(text, (key,))
    if key.endswith("s"):
        return decoded(direct.set(~_holds(direct, r"^\["), None), _TEXTS)
    return _listed_fields(text, key).zip_with(direct.is_null(), _as_lists(direct))


def _listed_fields(text: pl.Series, key: str) -> pl.Series:
    lists = decoded(text.set(~_holds(text, r"^\[\{"), None), pl.List(pl.Struct({key: pl.String})))
    return lists.list.eval(pl.element().struct[0])


def _json(text: pl.Series) -> pl.Series:
    # A pipeline that is given one text returns a batch of one.
    return as_json(text).str.replace(r"^\[(\[\{.*\}\])\]$", "$1")


def _ordinary(cells: pl.Series) -> pl.Series:
    """The same cells with fewer types: arrays and maps as lists, and categories as text."""
    if isinstance(cells.dtype, pl.Categorical | pl.Enum):
        return cells.cast(pl.String)
    if isinstance(cells.dtype, pl.Array):
        cells = cells.arr.to_list()
    if str(cells.dtype).startswith("Map"):  # older versions of polars lack the type
        return cells.to_physical()
    if isinstance(cells.dtype, pl.List) and isinstance(cells.dtype.inner, pl.List | pl.Array):
        alone = pl.when(pl.first().list.len() == 1).then(pl.first().list.first())
        return _ordinary(cells.to_frame().select(alone).to_series())
    return cells


def _as_lists(cells: pl.Series) -> pl.Series:
    lists = pl.when(pl.first().is_not_null()).then(pl.concat_list(pl.first()))
    return cells.to_frame().select(lists).to_series()


def _holds(text: pl.Series, pattern: str) -> pl.Series:
    return text.str.contains(pattern).fill_null(False)


def _most(cells: pl.Series) -> bool:
    return 2 * int(cells.sum()) > len(cells)


def _nulls(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    return pl.Series(cells.name, dtype=dtype).extend_constant(None, len(cells))
