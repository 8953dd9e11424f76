"""A command parses its table once, however many passes it takes over the rows."""

from pathlib import Path

import numpy as np
import pytest

from surefloor.tables import Part, limits
from tests.columns.cases import FIT, PREDICTED, SCORE, Y, save

FLAGS = "--label y --prediction pred --score conf --context shop --drop-unlabeled"


@pytest.fixture
def table(run):
    save("a.csv", y=[None, *Y[1:]], pred=PREDICTED, conf=SCORE, shop=np.arange(len(Y)) % 3)


def test_fit_and_audit_read_their_table_once(run, table, monkeypatch):
    finished = []
    batches = Part.batches

    def counted(*arguments):
        yield from batches(*arguments)
        finished.append(arguments)

    monkeypatch.setattr(Part, "batches", counted)
    run(FIT.format(f"a.csv {FLAGS}"))
    assert len(finished) == 1
    run("audit m.sfc a.csv --by shop --drop-unlabeled", 4)
    assert len(finished) == 2


def test_with_no_room_on_disk_the_certificate_is_the_same(run, table, monkeypatch):
    run(FIT.format(f"a.csv {FLAGS}"))
    with_room = Path("m.sfc").read_bytes()
    monkeypatch.setattr(limits, "SPOOL_BYTES", 0)
    run(FIT.format(f"a.csv {FLAGS}"))
    assert Path("m.sfc").read_bytes() == with_room
