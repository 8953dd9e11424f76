import threading

import numba
import numpy as np
import pytest

from surefloor.data.kernels import in_threads, kernel, read_only
from surefloor.features.lipschitz import search, tree


def test_a_kernel_works_where_nothing_can_be_cached():
    # numba finds no folder for code without a file, just as when every folder is read-only.
    scope = {"__name__": "nowhere"}
    exec("def ratio(a, b): return a / b", scope)
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(scope["ratio"])
    assert kernel(scope["ratio"])(1.0, 0.0) == np.inf


def test_a_kernel_that_could_go_stale_is_not_cached(monkeypatch):
    assert kernel(search._value.py_func).stats.cache_path is not None
    monkeypatch.setattr(search, "foreign", tree._partition, raising=False)
    assert kernel(search._value.py_func).stats.cache_path is None


def test_read_only_leaves_the_original_writable():
    array = np.zeros((3, 2))
    assert not read_only(array).flags.writeable
    assert read_only(array.T).flags.c_contiguous
    assert array.flags.writeable


def test_tasks_run_together_and_come_back_in_order():
    both = threading.Barrier(2, timeout=60)

    def work(task):
        both.wait()
        return task

    assert list(in_threads(work, range(20), 2)) == list(range(20))


def test_an_error_stops_the_work_and_the_threads():
    started = []
    with pytest.raises(ZeroDivisionError):
        list(in_threads(lambda task: started.append(task) or 1 / task, range(1000), 2))
    assert len(started) <= 5
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("surefloor")]


@pytest.fixture
def double(tmp_path, monkeypatch):
    """A plain function whose machine code is cached under `tmp_path`."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return _double


def _double(x):
    return 2 * x


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_an_empty_cache_file_is_written_again(double, tmp_path, suffix):
    kernel(double)(1)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(b"")
    assert kernel(double)(2) == 4
    again = kernel(double)
    assert (again(3), sum(again.stats.cache_hits.values())) == (6, 1)


def test_a_cache_that_cannot_be_written_is_passed_over(double, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    compiled = kernel(double)
    assert compiled.stats.cache_path is not None
    monkeypatch.setattr("os.replace", full)
    assert compiled(2) == 4
