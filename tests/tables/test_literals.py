"""Paths into JSON, and cells in Python's notation."""

import json
import warnings

import numpy as np
import polars as pl
import pytest

from surefloor.tables import literals
from surefloor.tables.literals import as_json, json_at


@pytest.fixture(params=["polars", "python"], autouse=True)
def _either_parser(request, monkeypatch):
    if request.param == "python":  # as with an older polars
        monkeypatch.setattr(literals, "_polars_keeps_floats", lambda: False)


def test_a_position_out_of_range_is_missing():
    cells = pl.Series(["[1]", "[1,2]", "[1,null]", "[1,2,3]", "[]", '"ab"', '{"a":1}', "[1", None])
    assert json_at(cells, (-2,)).to_list() == [None, "1", "1", "2", *[None] * 5]
    assert json_at(cells, (2,)).to_list() == [None, None, None, "3", *[None] * 5]


def test_numbers_keep_every_digit():
    floats = np.random.default_rng(0).random(300).tolist()
    cells = [{"a": {"id": 10**21 + at, "p": p}} for at, p in enumerate(floats)]
    text = pl.Series(list(map(json.dumps, cells)))
    assert json_at(text, ("a", "p")).cast(pl.Float64).to_list() == floats
    assert json_at(text, ("a", "id")).to_list() == [str(cell["a"]["id"]) for cell in cells]
    assert list(map(json.loads, as_json(text))) == cells


@pytest.mark.parametrize("key", ['say "hi"', "it's", "a\\b", "a\nb", "é", "*", ""])
def test_any_key_can_be_a_step(key):
    assert json_at(pl.Series([json.dumps({key: [0.5], "b": 1})]), (key, 0)).to_list() == ["0.5"]


def test_an_unknown_escape_is_kept_without_a_warning():
    with warnings.catch_warnings(record=True, action="always") as printed:
        (found,) = as_json(pl.Series([r"['\d', '\\d', '\n', '\777', 'it\'s']"]))
    assert json.loads(found) == [r"\d", r"\d", "\n", r"\777", "it's"]
    assert not printed
