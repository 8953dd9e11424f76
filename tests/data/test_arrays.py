"""What is read from arrays and data frames besides their numbers."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefloor.data.arrays import as_features, one_row, query_features
from surefloor.data.labels import as_labels


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_stored_precision_is_found_in_any_container(dtype):
    values = np.array([0.1, 0.2], dtype=dtype)
    frame, arrow = pd.DataFrame({"x": values}), pa.table({"x": values})
    for data in (
        values,
        list(values),
        frame,
        frame["x"],
        frame.astype("category"),
        frame.convert_dtypes(),
        pl.DataFrame({"x": values}),
        pl.Series(values),
        arrow,
        arrow["x"],
        arrow.to_pandas(types_mapper=pd.ArrowDtype),
        one_row(frame.iloc[0]),
        one_row({"x": values[0]}),
    ):
        assert as_features(data, "X").epsilon == np.finfo(dtype).eps, type(data)


@pytest.mark.parametrize(
    ("fitted", "columns", "expected"),
    [
        (("a", "b"), ["b", "c", "a"], [2, 0]),
        (("a", "b"), [0, 1], [0, 1]),
        (None, ["b", "a"], [0, 1]),
        (None, [1, 0], [1, 0]),
        (("1", "0"), [0, 1], [1, 0]),
    ],
)
def test_columns_go_by_name_where_both_sides_have_one(fitted, columns, expected):
    frame = pd.DataFrame([range(len(columns))], columns=columns)
    assert query_features(frame, "X", fitted, 2).values.tolist() == [expected]


@pytest.mark.parametrize("series", [pl.Series, pd.Series])
def test_a_column_of_lists_is_a_matrix(series):
    values = as_features(series([[1.0, 2.0], None, [3.0, 4.0]]), "X").values
    assert np.array_equal(values, [[1, 2], [np.nan, np.nan], [3, 4]], equal_nan=True)


@given(
    st.lists(st.sampled_from(["a", " a", "B", "1", "1.0", "", "nan", "é", None]), max_size=20),
    st.sampled_from([pl.String, pl.Categorical]),
)
def test_a_polars_column_of_text_is_coded_as_its_list_is(cells, dtype):
    fast = as_labels(pl.Series(cells, dtype=pl.String).cast(dtype), "y")
    plain = as_labels(cells, "y")
    assert fast.values == plain.values
    assert np.array_equal(fast.codes, plain.codes)
