"""A progress bar that appears only on a terminal, and only when the work turns out long."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 1.0
_FORMAT = "{l_bar}{bar}| {remaining} left"


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], object]]:
    """Yield a function to call with each amount of work done."""
    # Not tqdm's disable=None, which still starts a thread and makes a lock between processes.
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda amount: None
        return
    from tqdm import tqdm  # type: ignore[import-untyped, unused-ignore]

    with tqdm(
        None, description, total, leave=False, delay=_QUIET_SECONDS, bar_format=_FORMAT
    ) as bar:
        yield bar.update
