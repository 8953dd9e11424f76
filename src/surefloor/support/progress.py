"""A progress bar that appears only on a terminal, and only when the work turns out long."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_QUIET_SECONDS = 1.0
_one_bar = threading.Lock()  # nested or concurrent work stays quiet


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function to call, from this thread, with each amount of work done."""
    if not (sys.stderr and sys.stderr.isatty() and _one_bar.acquire(blocking=False)):
        yield lambda amount: None
        return
    started, done = time.monotonic(), 0.0
    show: Callable[[float], None] | None = None

    def advance(amount: float) -> None:
        nonlocal done, show
        done += amount
        if show is None and time.monotonic() - started > _QUIET_SECONDS:
            show = _open_bar(cleanup, description, total)
        if show is not None:
            show(done)

    with ExitStack() as cleanup:
        cleanup.callback(_one_bar.release)
        yield advance


def _open_bar(cleanup: ExitStack, description: str, total: float | None) -> Callable[[float], None]:
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = cleanup.enter_context(bar).add_task(description, total=total)
    return lambda done: bar.update(task, completed=done)
