"""The one policy for compiled code, and the threads that run it.

Kernels release the GIL and run on plain threads, because numba's own `parallel=True` aborts under
Python threads and after a fork. They never use `fastmath`: the proofs count on IEEE rounding,
infinities and NaN.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import is_jitted
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
Scalar = TypeVar("Scalar", bound=np.generic)
Task = TypeVar("Task")
Result = TypeVar("Result")


class _ForgivingCache(FunctionCache):
    """A cache that is damaged, or cannot be written, costs a compilation and never the run."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()  # a new index, so that this compilation can be kept
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """Compile a function at its first call. Dividing by zero gives inf or NaN, as in NumPy.

    The machine code is kept on disk where some folder is writable. numba renews it only when the
    kernel's own file changes, so a kernel must take other modules' constants as arguments, and one
    that calls a kernel of another module is compiled afresh in every process.
    """
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    if is_jitted(compiled) and not _calls_foreign_kernel(function):
        with suppress(RuntimeError, OSError):
            # enable_caching() does just this, with a class that cannot be chosen.
            compiled._cache = _ForgivingCache(function)  # noqa: SLF001, RUF100
    return compiled


def _calls_foreign_kernel(function: Callable[..., Any]) -> bool:
    # The whole module is searched, since the call may pass through a kernel defined further down.
    return any(
        is_jitted(value) and value.py_func.__module__ != function.__module__
        for value in function.__globals__.values()
    )


def read_only(array: NDArray[Scalar]) -> NDArray[Scalar]:
    """A C-ordered, read-only view. numba compiles again for each other layout and flag."""
    view = np.require(array, requirements=("C", "A")).view()
    view.flags.writeable = False
    return view


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every core that this process may use."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(
    work: Callable[[Task], Result], tasks: Iterable[Task], n_jobs: int | None
) -> Iterator[Result]:
    """Yield each task's result, in order.

    The threads end with the iteration, so callers share no pool and a fork inherits none. Few
    tasks are started ahead, which bounds memory and the wait after an interrupt.
    """
    waiting = list(tasks)
    threads = min(thread_count(n_jobs), len(waiting))
    if threads <= 1:
        yield from map(work, waiting)
        return
    with ThreadPoolExecutor(threads, "surefloor") as pool:
        started: deque[Future[Result]] = deque()
        for task in waiting:
            started.append(pool.submit(work, task))
            if len(started) > 2 * threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
