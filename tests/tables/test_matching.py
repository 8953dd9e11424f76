import pickle

import numpy as np
import polars as pl
import pytest

from surefloor.data.labels import as_labels
from surefloor.errors import InputError
from surefloor.tables import open_table, reconcile
from tests.tables.samples import only_batch, saved


@pytest.fixture
def table(tmp_path):
    header = ",Label ,x,X,emb_1,EMB_2,p_cat,P_Dog,a[1]"
    with open_table([saved(tmp_path, f"{header}\n{'0.5,' * 8}1\n")]) as opened:
        yield opened


def test_names_match_despite_case_and_spaces_unless_two_are_alike(table):
    assert table.find("label", "--label") == "Label "
    assert [table.lookup(name) for name in ("x", " X", "floor")] == ["x", "X", None]
    with pytest.raises(InputError, match=r"no column 'lable' for --label; did you mean 'Label '"):
        table.find("lable", "--label")


def test_a_loose_name_that_fits_two_columns_is_refused(tmp_path):
    path = saved(tmp_path, "Score,SCORE\n1,2\n")
    with open_table([path]) as table, pytest.raises(InputError, match="spell it exactly"):
        table.find("score", "--score")


def test_patterns_and_prefixes(table):
    assert table.select(["emb_*", "emb_1", "a[1]"], "--features") == ["emb_1", "EMB_2", "a[1]"]
    assert "" not in table.select(["*"], "--features")
    assert table.prefixed("p_", "--proba") == {"cat": "p_cat", "Dog": "P_Dog"}
    with pytest.raises(InputError, match=r"matches 'z\*' for --features"):
        table.select(["z*"], "--features")
    with pytest.raises(InputError, match="starts with 'q_' for --proba"):
        table.prefixed("q_", "--proba")


def test_only_an_empty_cell_is_a_missing_label(tmp_path):
    batch = only_batch(saved(tmp_path, "y,x\nNA,1\nNone,2\n\xa0,3\n NA,4\n,5\n"))
    labels = batch.labels("y", strict=False)
    assert [labels.at(row) for row in range(5)] == ["NA", "None", None, "NA", None]
    assert batch.spellings("y") == {"NA", " NA", "None"}
    assert batch.is_blank("y").tolist() == [False, False, True, False, True]
    assert batch.keep(~batch.is_blank("y")).where(2).startswith("line 5 of")
    with pytest.raises(InputError, match=r"line 4 of .*, column 'y': the cell is empty"):
        batch.labels("y", strict=True)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pl.Series([2**60 + 1, None, 2**60]), [2**60 + 1, None, 2**60]),
        (pl.Series([True, None, False]), [True, None, False]),
        (pl.Series([0.1, float("nan"), 2], dtype=pl.Float32), [0.1, None, 2.0]),
        (pl.Series(["b", None, "a"], dtype=pl.Categorical), ["b", None, "a"]),
        (pl.Series([b"b", None, b"a"]), ["b", None, "a"]),
        (pl.Series([0, None, 1]).cast(pl.Date), ["1970-01-01", None, "1970-01-02"]),
        (pl.Series([None, None, None]), [None, None, None]),
    ],
)
def test_labels_of_every_type(tmp_path, cells, expected):
    pl.DataFrame({"y": cells}).write_parquet(tmp_path / "a.parquet")
    batch = only_batch(str(tmp_path / "a.parquet"))
    labels = batch.labels("y", strict=False)
    assert [labels.at(row) for row in range(3)] == expected
    assert batch.spellings("y") == set(expected) - {None}
    assert batch.is_blank("y").tolist() == [value is None for value in expected]


@pytest.mark.parametrize(
    ("labels", "predictions", "mode", "same", "note"),
    [
        (["1", "0"], ["1.0", "1.0"], "auto", [True, False], "merged: '1' / '1.0'"),
        (["TRUE", "FALSE"], [True, True], "auto", [True, False], "merged"),
        (["TRUE", "True"], ["True", "True"], "auto", [True, True], "merged"),
        (["é ", "a"], ["e\u0301", "a"], "distinct", [True, True], "spaces or Unicode"),
        (["1", "1.0", "1"], ["1.0", "1", "1"], "auto", [False, False, True], "--spellings merge"),
        (["1", "1.0"], ["1.0", "1"], "merge", [True, True], "merged"),
        (["1", "1.0"], ["1", "1"], "distinct", [True, False], "kept apart"),
        (["Cat", "007"], ["cat", "7"], "auto", [False, False], "look alike"),
        (["a", "b"], ["a", "a"], "auto", [True, False], ""),
    ],
)
def test_matching_never_depends_on_the_batching(labels, predictions, mode, same, note):
    found = reconcile({"label": frozenset(labels), "prediction": frozenset(predictions)}, mode)
    respelling = pickle.loads(pickle.dumps(found))

    def matches(rows):
        first, second = (respelling.apply(as_labels(c[rows], "y")) for c in (labels, predictions))
        return first.same_as(second)

    assert matches(slice(None)).tolist() == same
    assert np.concatenate([matches(slice(r, r + 1)) for r in range(len(same))]).tolist() == same
    assert note in "".join(found.notes) if note else not found.notes


def test_two_spellings_in_only_one_column_are_ambiguous():
    columns = {"label": frozenset({"1", "1.0"}), "prediction": frozenset({"1"})}
    with pytest.raises(InputError, match=r"'label' .*--spellings merge or --spellings distinct"):
        reconcile(columns, "auto")


def test_a_group_column_keeps_its_spellings_apart():
    respelling = reconcile({"group": frozenset({"1", "1.0"})}, "auto")
    assert respelling.apply(as_labels(["1", "1.0"], "group")).counts() == {"1": 1, "1.0": 1}
