"""The command line: one module a command. Each parses, calls the library and prints."""

import atexit
import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from cyclopts import CycloptsError

from surefloor.cli.commands import COMMANDS, run_command
from surefloor.cli.console import BAD_INPUT, FAILED, notify
from surefloor.errors import AssumptionRefuted, SurefloorError, SurefloorWarning

_OBJECTS_A_COLLECTION = 20_000
_LARGE_BLOCK = 31 * 2**20  # bytes, which are never touched; glibc heeds up to 32 MB
_STOPS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
        _tune_memory()
    try:
        with _as_a_program():
            status = run_command(arguments)
            sys.stdout.flush()
    except CycloptsError as error:
        command = [word for word in arguments[:1] if word in COMMANDS]
        manual = " ".join(["surefloor", *command, "--help"])
        notify(f"{' '.join(str(error).split())} See `{manual}`.", kind="error")
        return BAD_INPUT
    except AssumptionRefuted as error:
        notify(str(error), kind="refuted")
        return FAILED
    except SurefloorError as error:
        notify(str(error), kind="error")
        return BAD_INPUT
    except BrokenPipeError:
        # The reader has seen enough. Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        notify(f"{error}; check the path, its permissions and the free disk space", kind="error")
        return BAD_INPUT
    except MemoryError:
        notify(
            "there is not enough memory for this; give it fewer rows or columns, or a larger "
            "machine. No output was left half written",
            kind="error",
        )
        return BAD_INPUT
    except _Stopped:
        with suppress(OSError):  # after SIGHUP the terminal may be gone
            notify("no output was left half written", kind="interrupted")
        return 130
    return status


def _tune_memory() -> None:
    """Only for a process that is ours. None of it changes a result."""
    # Imports make many objects and no garbage, so looking among them is wasted time.
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    atexit.register(gc.freeze)
    # Once glibc has freed a block this large, it reuses smaller ones. Until then it hands each
    # batch's arrays back to the system, and the next batch pays for every page again.
    bytes(_LARGE_BLOCK)


class _Stopped(BaseException):
    """Ctrl-C, SIGTERM or SIGHUP. Not KeyboardInterrupt, which cyclopts ends in silence."""


def _stop(number: int, _: object) -> None:
    raise _Stopped


@contextmanager
def _as_a_program() -> Iterator[None]:
    """Print warnings as plain lines, and clean up when a signal stops the process."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings(), ExitStack() as restore:
        warnings.simplefilter("always", SurefloorWarning)
        warnings.showwarning = lambda message, *_, **__: notify(str(message), kind="warning")
        for number in _STOPS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) not in (signal.SIG_IGN, None):  # as nohup leaves SIGHUP
                restore.callback(signal.signal, number, signal.signal(number, _stop))
        yield
