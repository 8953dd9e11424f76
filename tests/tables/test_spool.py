"""What is kept on disk between passes comes back as it was."""

from contextlib import closing

import numpy as np
import pytest

from surefloor.tables.spool import Spool

EDGES = [sign * 2**bits + step for sign in (1, -1) for bits in (7, 15, 31) for step in (-1, 0, 1)]


@pytest.mark.parametrize("edge", [*EDGES, 2**63 - 1, -(2**63)])
def test_whole_numbers_keep_their_values_and_type(edge):
    with closing(Spool()) as spool:
        memory = spool.memory_of("batch")
        memory("codes", lambda: np.array([0, edge], np.int64))
        again = memory("codes", pytest.fail)
    assert again.tolist() == [0, edge]
    assert again.dtype == np.int64


def test_a_look_finds_what_is_kept_and_adds_nothing():
    with closing(Spool()) as spool:
        memory = spool.memory_of("batch")
        assert memory("key", lambda: 1, keep=False) == 1
        assert memory("key", lambda: 2) == 2
        assert memory("key", lambda: 3, keep=False) == 2
