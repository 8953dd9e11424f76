import io
from datetime import date, datetime
from itertools import combinations, product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefloor.certificate.storage import pack, unpack
from surefloor.errors import InputError
from surefloor.scores.segments.candidates import _cuts, candidates, totals
from surefloor.scores.segments.conditions import Condition, Segment
from surefloor.scores.segments.context import Column, Kind, as_context

CELLS = st.one_of(
    st.sampled_from(
        [None, "NA", "web", " Web", "fax", True, "007", "2024-03-01T10:00", "50%", "3,5"]
    ),
    st.integers(-20, 20),
    st.floats(allow_nan=False),
    st.dates(),
)


def saved(contents):
    return unpack(io.BytesIO(pack({"it": contents})), "file").section("it")


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(CELLS, st.integers(0, 3)), min_size=1, max_size=40))
def test_counts_masks_and_saved_conditions_agree(rows):
    context = as_context(dict(zip("ab", zip(*rows, strict=True), strict=True)), len(rows))
    some = np.arange(len(rows)) % 3 != 1
    every = [one for column in context for one in candidates(column)]
    for columns in [*combinations(every, 1), *combinations([c.first(3) for c in every], 2)]:
        table = totals(columns, some)
        for places in list(product(*(range(len(column)) for column in columns)))[:32]:
            segment = Segment(tuple(c.condition(p) for c, p in zip(columns, places, strict=True)))
            assert some[segment.mask(context)].sum() == table[places]
        assert Segment.read(saved(segment.contents())) == segment


def test_every_container_and_spelling_gives_the_same_cells():
    cells = {
        "n": [7, None, 1],
        "day": [date(2024, 3, 1), None, date(1969, 1, 1)],
        "time": [datetime(2024, 3, 1, 9, 30), None, datetime(2024, 3, 2)],
        "word": ["café", None, "x"],
    }
    text = {
        "n": ["007", "NA", "TRUE"],
        "day": ["2024-03-01", " ", "1969-01-01 00:00:00"],
        "time": ["2024-03-01T10:30:00.25+01:00", "null", "2024-03-02"],
        "word": [" CAFE\u0301", "n/a", "X"],
    }
    forms = cells, text, pl.DataFrame(cells), pd.DataFrame(cells), pl.DataFrame(text)
    keys = [[column.keys().tolist() for column in as_context(form, 3)] for form in forms]
    assert all(one == keys[0] for one in keys)


def test_conditions_read_as_plain_words():
    def words(cells):
        found = candidates(Column.of("x", cells, len(cells)))
        return [str(one.condition(place)) for one in found for place in range(len(one))]

    assert words(["web", "web", None]) == ["x is 'web'", "x is missing"]
    assert words(["NA", True]) == ["x is 'NA' or missing", "x is True"]
    assert words(np.float32([0.1, 0.2, 0.9]))[-1] == "x is at least 0.15 but under 0.5"
    assert words(["2024-01-31 23:00", "2024-02-01 08:00"])[0] == "x is before 2024-02-01"
    assert {"x is 30", "x is under 30", "x is at least 60"} < set(words([18, 30, 65]))


@pytest.mark.parametrize(
    "change",
    [{"kind": "other"}, {"kind": "text"}, {"low": None}, {"high": 0}, {"value": "3"}],
)
def test_a_damaged_condition_is_refused(change):
    with pytest.raises(InputError, match="damaged"):
        Condition.read(saved(Condition("x", Kind.NUMBER, low=1.0).contents() | change))


def test_bad_context_names_the_remedy():
    with pytest.raises(InputError, match="needs named columns"):
        as_context(np.zeros((3, 2)), 3)
    with pytest.raises(InputError, match="context column 'a' has 2 rows"):
        as_context({"a": np.zeros(2)}, 3)
    with pytest.raises(InputError, match="lacks the column 'b'"):
        as_context({"a": [1]}, 1, ["b"])


def test_no_cut_lies_on_a_value_so_less_precision_moves_no_row(rng):
    values = np.sort(rng.random(3000).round(2))
    for cut in _cuts(*np.unique(values, return_counts=True), Kind.NUMBER, whole=False):
        assert np.array_equal(values >= cut, values.astype(np.float32).astype(float) >= cut)
