"""The benchmarks borrow the tests' cases, so a change here can break one of them."""

from importlib import import_module

import pytest

from benchmarks.__main__ import CHAPTERS

NEED_THE_BENCH_EXTRA = {"peers", "exporting"}


@pytest.mark.parametrize("part", sorted(CHAPTERS.keys() - NEED_THE_BENCH_EXTRA))
def test_each_part_loads(part):
    assert callable(import_module(f"benchmarks.{part}").run)
