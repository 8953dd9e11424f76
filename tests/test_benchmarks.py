"""The benchmarks borrow the tests' cases, so a change here can break one of them."""

import pkgutil
from importlib import import_module
from types import SimpleNamespace

import pytest

from benchmarks import __main__ as bench
from benchmarks.__main__ import CHAPTERS

NEED_THE_BENCH_EXTRA = {"peers", "exporting"}


@pytest.mark.parametrize("part", sorted(CHAPTERS.keys() - NEED_THE_BENCH_EXTRA))
def test_each_part_loads(part):
    assert callable(import_module(f"benchmarks.{part}").run)


def test_every_part_is_listed():
    modules = {module.name for module in pkgutil.iter_modules([bench.ROOT / "benchmarks"])}
    assert modules - {"__main__", "baselines", "common", "spark"} == CHAPTERS.keys()


def test_a_failing_part_keeps_its_chapter_and_the_others_are_written(tmp_path, monkeypatch):
    page = tmp_path / "benchmarks.md"
    page.write_text("# Benchmarks\n\n## Speed\n\nold figures\n")
    parts = {
        "benchmarks.speed": SimpleNamespace(run=lambda: 1 / 0),
        "benchmarks.validity": SimpleNamespace(run=lambda: "many rows"),
    }
    monkeypatch.setattr(bench, "import_module", parts.get)
    monkeypatch.setattr(bench, "PACKAGES", ())
    monkeypatch.setattr(bench, "DATA", tmp_path)
    monkeypatch.setattr(bench, "PAGE", page)
    monkeypatch.setattr(bench, "SWEEP", tmp_path / "validity.md")

    with pytest.raises(SystemExit, match='PARTS="speed"'):
        bench.main(["speed", "validity"])

    assert "old figures" in page.read_text()
    assert "(validity.md)" in page.read_text()
    assert "many rows" in (tmp_path / "validity.md").read_text()
