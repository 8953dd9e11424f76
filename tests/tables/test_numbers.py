import math

import numpy as np
import polars as pl
import pytest

from surefloor.data.arrays import EPSILON
from surefloor.errors import InputError
from tests.tables.samples import blocks_of, numbers, only_batch, read, saved


def column(folder, cells, sep=","):
    return saved(folder, f"id{sep}x\n" + "".join(f'a{sep}"{cell}"\n' for cell in cells))


@pytest.fixture(params=[40, 10**6], ids=["small batches", "one batch"])
def any_batching(request):
    with blocks_of(request.param):
        yield


@pytest.mark.usefixtures("any_batching")
@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["0.5", " 1e-3 ", "+2", ".5", "−4"], [0.5, 0.001, 2, 0.5, -4]),
        (["0,5", "1,234", "1,5E-3"], [0.5, 1.234, 0.0015]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1,234", "1,234.5", "12,34,567"], [1234, 1234.5, 1234567]),
        (["1.234", "0,5", "1.234,5"], [1234, 0.5, 1234.5]),
        (["1\xa0234,5", "1 234"], [1234.5, 1234]),
        (["1'234.5"], [1234.5]),
        (["57%", "7.1 %"], [0.57, 0.071]),
        (["TRUE", "false", "１.５"], [1, 0, 1.5]),
        (["7"] * 210 + ["1,234", "0,5"], [7] * 210 + [1.234, 0.5]),
    ],
)
def test_numbers_as_people_write_them(tmp_path, cells, values):
    assert numbers(column(tmp_path, cells)) == values


@pytest.mark.parametrize(("cell", "sep"), [("1,234", ","), ("1,234", ";"), ("1.234", ";")])
def test_an_ambiguous_column_names_flags_that_work(tmp_path, cell, sep):
    path, mark = column(tmp_path, ["7", cell], sep), cell[1]
    with pytest.raises(
        InputError, match=f"line 3 .*'x': '{cell}'.*--decimal '{mark}'.*--thousands"
    ):
        numbers(path, strict=False)
    assert numbers(path, decimal=mark) == [7, 1.234]
    assert numbers(path, thousands=mark) == [7, 1234]


def test_other_columns_can_show_a_decimal_mark_but_never_thousands(tmp_path):
    assert numbers(saved(tmp_path, "y;x\n0,5;1,234\n")) == [1.234]
    assert numbers(saved(tmp_path, "y;x\n0.5;1.234\n")) == [1.234]
    with pytest.raises(InputError, match="or a thousands separator"):
        numbers(saved(tmp_path, "y;x\n0,5;1.234\n"))


@pytest.mark.usefixtures("any_batching")
@pytest.mark.parametrize(
    ("usual", "odd", "flag"),
    [
        ("0.5", "0,7", "--decimal '.'"),
        ("0,5", "0.7", "--decimal ','"),
        ("0.5", "1,234", "--thousands ','"),
        ("0,5", "1.234", "--thousands '.'"),
    ],
)
def test_a_late_row_against_the_guess_is_refused(tmp_path, usual, odd, flag):
    with pytest.raises(InputError, match=f"line 212 .*'{odd}'.*{flag}"):
        numbers(column(tmp_path, [usual] * 210 + [odd]), strict=False)


def test_with_a_stated_mark_the_other_is_a_bad_value(tmp_path):
    first, second = numbers(column(tmp_path, ["0.5", "0,7"]), strict=False, decimal=".")
    assert first == 0.5
    assert math.isnan(second)


@pytest.mark.parametrize(
    "cell", ["", "NA", "?", "#DIV/0!", "nan", "-inf", "1e999", "2²", "1_0", "$5", "1,2,3", "1 2"]
)
def test_a_bad_number_is_an_error_only_when_strict(tmp_path, cell):
    path = column(tmp_path, ["0.5", "0.5", cell])
    assert math.isnan(numbers(path, strict=False)[2])
    with pytest.raises(InputError, match=r"line 4 of .*a.csv, column 'x'") as error:
        numbers(path)
    assert (repr(cell) if cell else "empty") in str(error.value)


def test_decimal_commas_are_noted_on_opening(tmp_path):
    assert "decimal commas in 'x'" in read(column(tmp_path, ["0,5"], ";"))[2]


def test_text_gives_the_nearest_float(tmp_path, rng):
    values = (rng.normal(size=500) * 10.0 ** rng.integers(-30, 30, 500)).tolist()
    assert numbers(column(tmp_path, map(repr, values))) == values
    assert numbers(column(tmp_path, [repr(v).replace(".", ",") for v in values])) == values


def parquet(folder, **columns):
    pl.DataFrame(columns).write_parquet(folder / "a.parquet")
    return only_batch(str(folder / "a.parquet"))


def test_typed_columns_widen_exactly(tmp_path):
    batch = parquet(
        tmp_path,
        single=pl.Series([0.1, 0.2], dtype=pl.Float32),
        whole=[1, 2],
        coded=pl.Series(["7", "5"], dtype=pl.Categorical),
        exact=pl.Series(["0.10", "2.50"]).cast(pl.Decimal(5, 2)),
        day=pl.Series([1, 2]).cast(pl.Date),
    )
    features = batch.numbers(["whole", "single", "coded", "exact"], strict=True)
    assert features.values[0].tolist() == [1, float(np.float32(0.1)), 7, 0.1]
    assert features.values.flags.c_contiguous
    assert (features.names, features.epsilon) == (("whole", "single", "coded", "exact"), 2.0**-23)
    assert batch.numbers(["whole"], strict=True).epsilon == EPSILON
    with pytest.raises(InputError, match=r"'day' .* Date values"):
        batch.numbers(["day"], strict=False)


@pytest.mark.parametrize("dtype", [pl.List(pl.Float32), pl.Array(pl.Float32, 2)])
def test_a_list_column_expands(tmp_path, dtype):
    batch = parquet(tmp_path, p=pl.Series([None, [0.5, 0.25], [1, None]], dtype=dtype), q=[1, 2, 3])
    features = batch.numbers(["p"], strict=False)
    np.testing.assert_equal(features.values, [[np.nan, np.nan], [0.5, 0.25], [1, np.nan]])
    assert (features.names, features.epsilon) == (None, 2.0**-23)
    assert batch.keep(np.zeros(3, bool)).numbers(["p"], strict=True).values.shape == (0, 2)
    with pytest.raises(InputError, match=r"row 3 of .*\[1.0, None\]"):
        batch.keep(np.array([False, True, True])).numbers(["p"], strict=True)
    with pytest.raises(InputError, match="name it alone"):
        batch.numbers(["p", "q"], strict=False)


def test_a_list_of_another_length_is_a_bad_row(tmp_path):
    batch = parquet(tmp_path, p=[[0.5, 0.5], [1.0], [0.2, 0.3, 0.5]])
    assert np.isnan(batch.numbers(["p"], strict=False).values[1:]).all()
    with pytest.raises(InputError, match=r"row 2 .* 1 number but the first has 2"):
        batch.numbers(["p"], strict=True)
