"""Later passes over a table give what the first did, mostly without reading the file."""

from unittest.mock import patch

import polars as pl
import pytest

from surefloor.errors import InputError
from surefloor.tables import limits, open_table
from tests.tables.samples import blocks_of, saved

FRAME = pl.DataFrame({"x": [row / 8 for row in range(60)], "y": ["a", "b", None] * 20})


@pytest.fixture(params=["csv", "ndjson", "parquet"])
def table(request, tmp_path):
    path = tmp_path / f"a.{request.param}"
    getattr(FRAME, f"write_{request.param}")(path)
    with blocks_of(100), patch.object(limits, "BATCH_ROWS", 9), open_table([str(path)]) as opened:
        opened.expect_passes()
        yield opened


def converted(batches):
    rows = []
    for batch in batches:
        numbers = batch.numbers(["x"], strict=True).values
        labels = batch.labels("y", strict=False)
        rows += [(numbers[row, 0], labels.at(row)) for row in range(len(batch))]
        numbers[:] = -1  # a caller's change stays its own
    return rows


def test_a_later_pass_does_not_read_the_file(table):
    assert converted(table.batches(["x", "y"])) == FRAME.rows()
    source = table.parts()[0].source
    with patch.object(source, "read", None):
        for _ in range(2):
            assert converted(table.batches(["x", "y"])) == FRAME.rows()


@pytest.mark.parametrize("room", [0, 1000, 2**30])
def test_what_was_not_kept_is_read_again_in_any_order(table, room):
    with patch.object(limits, "SPOOL_BYTES", room):
        places = [batch.where(0) for batch in table.batches(["x", "y"])]
        batches = list(table.batches(["x", "y"]))
        assert len(batches) > 3
        assert [batch.where(0) for batch in batches] == places
        converted(batches[::-2])
        assert converted(batches) == FRAME.rows()
        labelled = (batch.keep(~batch.is_blank("y")) for batch in table.batches(["x", "y"]))
        assert converted(labelled) == FRAME.drop_nulls().rows()


def test_a_change_is_noticed_though_nothing_is_read(tmp_path):
    with open_table([saved(tmp_path, "a\n1\n")]) as table:
        table.expect_passes()
        list(table.batches(["a"]))
        saved(tmp_path, "a\n1\n2\n")
        with pytest.raises(InputError, match="changed while"):
            list(table.batches(["a"]))


def test_a_class_that_first_comes_late_is_coded(tmp_path):
    with open_table([saved(tmp_path, "y,x\n" + "b,1\n" * 2000 + "a,1\n,1\n")]) as table:
        labels = next(table.batches()).labels("y", strict=False)
    assert [labels.at(row) for row in (0, 2000, 2001)] == ["b", "a", None]
