"""Files that belong together are all replaced, or none is."""

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from surefloor.data.files import HELD_BACK, PathLike, cannot_write, draft_beside
from surefloor.data.locking import locked

_STOPS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


@contextmanager
def all_or_none(
    folder: PathLike, outdated: Callable[[], Iterable[Path]] = tuple
) -> Iterator[list[Path]]:
    """Hold back each file that the block is `replacing`, and put them all in place at its end.

    Runs for the same folder take turns. The files that `outdated` lists then are removed in the
    same step, unless the block wrote them. They are added to the list that is yielded.
    """
    drafts: dict[Path, Path | None] = {}
    removed: list[Path] = []
    try:
        with ExitStack() as holding:
            holding.callback(HELD_BACK.reset, HELD_BACK.set(drafts))
            yield removed
        with _in_turn(folder):
            removed += [path for path in outdated() if Path(os.path.realpath(path)) not in drafts]
            with _signals_waiting():
                _swap(dict.fromkeys(removed) | drafts)
    finally:
        _discard(drafts.values())


@contextmanager
def _in_turn(folder: PathLike) -> Iterator[None]:
    """Lock the folder itself, which leaves no file in it. Windows and some shares need one."""
    with ExitStack() as held:
        try:
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            held.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        except (ImportError, OSError):
            held.enter_context(locked(Path(folder, "surefloor")))
        yield


def _swap(drafts: dict[Path, Path | None]) -> None:
    """Put each draft in its place, where None removes the file. If one fails, undo the others."""
    earlier: dict[Path, Path] = {}
    placed = []
    try:
        # Every old file goes first, so that even a killed run leaves no mix of old and new.
        for final in filter(os.path.lexists, drafts):
            earlier[final] = final.rename(draft_beside(final))
        for final, draft in drafts.items():
            if draft is not None:
                placed.append(draft.replace(final))
    except OSError as error:
        _discard(placed)
        for path, kept in earlier.items():
            kept.replace(path)
        raise cannot_write(final, error) from error
    _discard(earlier.values())


def _discard(paths: Iterable[Path | None]) -> None:
    for path in filter(None, paths):
        with suppress(OSError):
            path.unlink()


@contextmanager
def _signals_waiting() -> Iterator[None]:
    """A signal to stop takes effect only after the block."""
    caught: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    try:
        with ExitStack() as restore:
            for number in _STOPS if in_main_thread else ():
                if signal.getsignal(number) is not None:
                    handler = signal.signal(number, lambda number, _: caught.append(number))
                    restore.callback(signal.signal, number, handler)
            yield
    finally:
        for number in caught:
            signal.raise_signal(number)
