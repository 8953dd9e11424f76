"""A fit parses its table once."""

import numpy as np
import pytest

from surefloor.columns import keeping
from surefloor.data.batches import Stream
from surefloor.tables import Table
from tests.columns.cases import FIT, PREDICTED, SCORE, Y, save


def test_a_fit_reads_its_table_once(run, monkeypatch):
    passes = []
    batches = Table.batches
    monkeypatch.setattr(Table, "batches", lambda *given: passes.append(1) or batches(*given))
    save("a.csv", y=Y, pred=PREDICTED, conf=SCORE)
    run(FIT.format("a.csv --label y --prediction pred --score conf"))
    assert len(passes) == 1


@pytest.mark.parametrize(("room", "passes"), [(2**20, 2), (1000, 4)])
def test_rows_are_read_again_only_after_a_broken_pass_or_with_no_room(monkeypatch, room, passes):
    monkeypatch.setattr(keeping, "MOST_BYTES", room)
    parts = [np.arange(100) + start for start in range(3)]
    started = []
    kept = keeping.kept(Stream(lambda: started.append(1) or parts))
    assert kept.first(len) == 100
    for _ in range(3):
        assert np.array_equal(list(kept.read()), parts)
    assert len(started) == passes
