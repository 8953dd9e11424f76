"""Files are written whole or not at all."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from surefloor.errors import InputError

PathLike = str | os.PathLike[str]

_DESCRIPTORS = re.compile(r"/dev/fd|/proc/.+/fd")
# Inside `together.all_or_none`, finished drafts wait here, by the path that each will take.
HELD_BACK: ContextVar[dict[Path, Path | None] | None] = ContextVar("held_back", default=None)


def draft_beside(path: Path) -> Path:
    # Hidden, and without the real extension: what a killed process leaves never looks whole.
    return path.with_name(f".{path.name[:40]}.{secrets.token_hex(4)}.partial")


def cannot_write(path: PathLike, error: OSError) -> InputError:
    return InputError(
        f"cannot write {os.fspath(path)}: {error.strerror or error}; check that its folder exists, "
        "is writable and has free space. Any earlier output is unchanged"
    )


@contextmanager
def _draft_for(path: PathLike) -> Iterator[tuple[Path, Path]]:
    """Yield a name for a draft, and the real path that it is moved to if the block succeeds."""
    final = Path(os.path.realpath(path))
    draft = draft_beside(final)
    try:
        yield draft, final
        held_back = HELD_BACK.get()
        if held_back is None:
            draft.replace(final)
        else:
            held_back[final] = waiting = draft_beside(final)
            draft.rename(waiting)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        with suppress(OSError):
            # Moved first, or tasks that are still running could add files as a folder is emptied.
            draft = draft.rename(draft_beside(final))
        with suppress(OSError):
            draft.unlink()
        shutil.rmtree(draft, ignore_errors=True)


def require_writable(path: PathLike) -> None:
    """Refuse a plainly wrong output before any long work."""
    name = os.fspath(path)
    final = Path(os.path.realpath(path))
    try:
        if name == "-" or (Path(path).exists() and (not final.is_file() or _is_stream(path))):
            raise InputError(
                f"cannot write {name}: it is a folder, a device or a stream; name a file"
            )
        if not final.parent.is_dir():
            raise InputError(f"cannot write {name}: its folder does not exist; create it first")
        # By trying, since permissions say nothing of read-only disks or of network shares.
        trial = draft_beside(final)
        trial.touch(exist_ok=False)
        trial.unlink()
    except OSError as error:
        raise cannot_write(path, error) from error


def _is_stream(path: PathLike) -> bool:
    """Whether the path leads to a file through an open descriptor, as /dev/stdout >> log does."""
    path = Path(path).absolute()
    if _DESCRIPTORS.fullmatch(os.path.realpath(path.parent)):
        return True
    return path.is_symlink() and _is_stream(path.parent / path.readlink())


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only if the block succeeds."""
    require_writable(path)
    with _draft_for(path) as (draft, final):
        draft.touch(exist_ok=False)
        if final.exists():
            # Where that is allowed, a team's file stays the team's.
            for owner in (-1, final.stat().st_uid) if os.name == "posix" else ():
                with suppress(OSError):
                    os.chown(draft, owner, final.stat().st_gid)
            shutil.copymode(final, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())


@contextmanager
def new_folder(path: PathLike) -> Iterator[Path]:
    """Yield a draft folder, which appears as `path` only if the block succeeds."""
    final = Path(os.path.realpath(path))
    # A folder cannot be replaced in one step, so an earlier output is never touched.
    if os.fspath(path) == "-" or (final.exists() and (not final.is_dir() or any(final.iterdir()))):
        raise InputError(
            f"cannot write a folder of parts at {os.fspath(path)}; name a new or empty folder, or "
            "remove this one first"
        )
    with _draft_for(path) as (draft, _):
        draft.mkdir()
        yield draft
        for leftover in draft.glob(".*.partial"):  # of a worker that was killed
            leftover.unlink()
        if final.exists():
            final.rmdir()  # Windows renames nothing onto a folder, even an empty one


def protect_inputs(output: PathLike, inputs: Iterable[PathLike]) -> None:
    """Refuse an output that is an input under any name, or lies in or around one."""
    written = Path(os.path.realpath(output))
    for name in inputs:
        read = Path(os.path.realpath(name))
        if not read.exists():
            continue
        nested = written.is_relative_to(read) or read.is_relative_to(written)
        if nested or (written.exists() and written.samefile(read)):
            raise InputError(
                f"writing {os.fspath(output)} would change the input {os.fspath(name)}; "
                "choose another output"
            )
