"""Several group columns, whose every combination is a group."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surefloor as sf
from surefloor.data.grouping import as_groups


@pytest.fixture
def rows(rng):
    score, sex, age = rng.beta(5, 1, 8000), rng.choice(["F", "M"], 8000), rng.integers(3, size=8000)
    return score, rng.random(8000) < score, {"sex": sex, "age": age}


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_they_are_one_joined_column_with_names(rows, frame, tmp_path):
    score, correct, by = rows
    joined = np.char.add(by["sex"], by["age"].astype(str))
    expected = sf.certify_scores(score, correct, by=joined).floor(score, by=joined)
    sf.certify_scores(score, correct, by=frame(by)).save(tmp_path / "by.sfc")
    cert = sf.load(tmp_path / "by.sfc")
    respelled = frame({"other": score, "age": [f"{age}.0" for age in by["age"]], "sex": by["sex"]})
    for given_by in (frame(by), respelled, list(zip(*by.values(), strict=True))):
        assert np.array_equal(cert.floor(score, by=given_by), expected)
    assert "the group (sex, age)" in cert.guarantee.given
    for row in (["F", 1], {"age": 1, "sex": "F"}):
        assert "group (sex=F, age=1)" in str(cert.explain(0.99, by=row))


def test_unseen_missing_and_misnamed(rows):
    score, correct, by = rows
    cert = sf.certify_scores(score, correct, by=by, target=0.8)
    with pytest.warns(sf.SurefloorWarning, match="1 row"):
        table = cert.decide([0.99] * 3, by={"sex": ["F", "F", None], "age": [1, 9, 1]})
    assert table["reason"].to_list() == ["", "unseen group", "bad value"]
    with pytest.raises(sf.InputError, match="the fit had 'sex', 'age'"):
        cert.floor([0.9], by={"gender": ["F"], "age": [1]})
    with pytest.raises(sf.InputError, match="1 column but the fit had 2"):
        cert.floor([0.9] * 3, by=["F"] * 3)
    with pytest.raises(sf.InputError, match=r"column 'age' is missing.*row 1"):
        sf.certify_scores([1, 2], [1, 1], by={"sex": ["F", "F"], "age": [1, None]})


def test_the_audit_names_the_combination(rows, rng):
    score, correct, by = rows
    cert = sf.certify_scores(score, correct, by=by, target=0.8)
    worse = (by["sex"] == "M") & (by["age"] == 2)
    result = sf.audit(cert, score, rng.random(8000) < score - 0.3 * worse, by=by)
    assert {check.name for check in result.failures if check.kind == "group"} == {"sex=M, age=2"}
    assert sf.plan(score, correct, by=by).groups == 6


@given(st.lists(st.tuples(*[st.text("ab=,'\\", min_size=1, max_size=5)] * 2), min_size=1))
def test_no_two_combinations_read_the_same(pairs):
    groups = as_groups(dict(zip("ab", zip(*pairs, strict=True), strict=True)), "by", len(pairs))
    assert len(set(groups.values)) == len(set(pairs))
    assert [groups.at(row).parts for row in range(len(pairs))] == pairs
