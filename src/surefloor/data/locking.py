"""One process at a time reads, changes and replaces a file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from surefloor.data.files import PathLike, require_writable
from surefloor.errors import InputError

WAIT_SECONDS = 60.0


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Wait for other writers of `path`, and keep them out until the block ends. Not re-entrant.

    The lock is on a hidden file beside it, and ends with its process, even a killed one.
    """
    require_writable(path)
    final = Path(os.path.realpath(path))
    lock = final.with_name(f".{final.name[:40]}.lock")
    try:
        # It is empty and stays behind, so every member of a team must be able to open it.
        held = FileLock(lock, mode=0o666).acquire(WAIT_SECONDS)
    except Timeout:
        raise InputError(
            f"another run is still changing {os.fspath(path)}, so this one changed nothing; "
            "run it again when that one has finished"
        ) from None
    except OSError as error:
        raise InputError(
            f"cannot lock {os.fspath(path)}: {error.strerror or error}; check that its folder is "
            f"writable. If another user owns {lock} and no run is going on, remove that file"
        ) from error
    with held:
        yield
