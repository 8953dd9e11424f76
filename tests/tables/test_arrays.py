"""A JSON array of objects, and NumPy's archive of arrays."""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from surefloor.errors import InputError
from surefloor.tables import limits, open_table
from tests.tables.samples import blocks_of, only_batch, places, read, saved
from tests.tables.test_writing import score

OBJECTS = [{"y": "é ],\n{", "p": [0.25, 0.75]}, {"p": [1, 0], "late": {"a": 1}}, {}]


@pytest.mark.parametrize("size", [1, 40, 10**6])
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_json_array_reads_as_its_lines_do(tmp_path, size, indent, encoding):
    lines = saved(tmp_path, "\n".join(map(json.dumps, OBJECTS)), "a.jsonl")
    text = json.dumps(OBJECTS, indent=indent, ensure_ascii=False)
    path = saved(tmp_path, gzip.compress(text.encode(encoding)), "a.json.gz")
    with blocks_of(size):
        assert read(path)[:2] == read(lines)[:2]
        assert places(path) == [1, 2, 3]
        written = Path(score(tmp_path / "out.jsonl", path)).read_text("utf-8").splitlines()
    assert list(map(json.loads, written)) == [row | {"floor": 0.95} for row in OBJECTS]


def test_an_array_on_one_line_may_be_longer_than_a_row(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 100)
    with blocks_of(64):
        assert len(read(saved(tmp_path, json.dumps([{"a": 1}] * 500)))[1]) == 500


@pytest.mark.parametrize("rest", ["", ", 3]", ', {"a": 2', ', {"a": 1, "a": 2}]', '][{"a": 2}]'])
def test_a_faulty_array_names_the_object(tmp_path, rest):
    with pytest.raises(InputError, match="object 2 of"):
        read(saved(tmp_path, '[{"a": 1}' + rest, "a.json"))


@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_a_whole_frame_in_one_object_names_the_remedy(tmp_path, orient, indent):
    frame = pd.DataFrame({"y": ["a", "b", "a"], "p": [0.5, 0.25, 1.0]})
    with pytest.raises(InputError, match='orient="records"'):
        read(saved(tmp_path, frame.to_json(orient=orient, indent=indent), "a.json"))
    assert read(saved(tmp_path, frame.to_json(orient="records"), "a.json"))[1][0] == ("a", 0.5)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_arrays_are_columns(tmp_path, monkeypatch, rng, save):
    proba, path = rng.random((5, 3)).astype(">f4"), str(tmp_path / "a.npz")
    y, ids = np.array(list("abcab"), dtype="S"), np.arange(5)[:, None]
    odd = {"day": np.zeros(5, "datetime64[s]"), "long": np.ones(5, np.clongdouble)}
    odd |= {"trap": np.array([Trap()] * 5)}
    if np.dtype(np.longdouble).itemsize > 8:
        odd["long"] = np.ones(5, np.longdouble)
    save(path, classes=np.arange(3), p=np.asfortranarray(proba), y=y, id=ids, seed=0, **odd)
    columns, rows, notes = read(path)
    assert (columns, rows[1]) == (["p", "y", "id"], (proba[1].tolist(), "b", 1))
    assert "left out 'classes', 'seed'" in notes
    np.testing.assert_array_equal(only_batch(path).numbers(["p"], strict=True).values, proba)
    monkeypatch.setattr(limits, "BATCH_ROWS", 2)
    with open_table([path]) as table:
        (part,) = pickle.loads(pickle.dumps(table.parts()))
    assert [len(batch) for batch in part.batches()] == [2, 2, 1]
    assert read(path)[1] == rows


class Trap:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


def test_an_archive_is_never_unpickled_and_has_a_limit(tmp_path, monkeypatch):
    np.savez(path := str(tmp_path / "a.npz"), y=np.array([Trap()]))
    with pytest.raises(InputError, match=r"astype\(str\)"):
        read(path)
    np.savez_compressed(path, y=np.zeros(1000))
    monkeypatch.setattr(limits, "MAX_NPZ_BYTES", 4000)
    with pytest.raises(InputError, match="unpacks to over"):
        read(path)
