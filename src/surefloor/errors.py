"""The errors and the warning that surefloor raises."""

import warnings
from collections.abc import Iterable
from inspect import currentframe
from pathlib import Path
from typing import Any


class SurefloorError(Exception):
    """The base of every error that surefloor raises on purpose."""


class InputError(SurefloorError, ValueError):
    """An argument, table or file cannot be used. The message says where, and what to do."""


class MadeLabelsError(InputError):
    """The labels look copied from the model. Rarely, honest ones do too."""


class AssumptionRefuted(SurefloorError):
    """The labelled rows contradict the stated assumption, so no floor is given.

    Attributes
    ----------
    smallest_constant
        For `Lipschitz`, the smallest constant that the rows allow. It is only a lower bound.
    rows
        For the noise-free assumptions, the positions of a few rows that conflict.
    certificate
        From a campaign: the refuted certificate. It has all the labels and accepts nothing, so
        save it in place of the earlier one.
    """

    def __init__(
        self, message: str, *, smallest_constant: float | None = None, rows: Iterable[int] = (),
        certificate: Any = None,
    ) -> None:  # fmt: skip
        super().__init__(message)
        self.smallest_constant = smallest_constant
        self.certificate = certificate
        self.rows = tuple(int(row) for row in rows)


class SurefloorWarning(UserWarning):
    """The result is usable, but something about it needs a look."""


def warn(*messages: str) -> None:
    """Issue a `SurefloorWarning` for each message, pointing at the caller's own code."""
    for message in messages:
        frame = currentframe()
        level = 1
        while frame is not None and frame.f_code.co_filename.startswith(str(Path(__file__).parent)):
            frame = frame.f_back
            level = level + 1
        warnings.warn(message, SurefloorWarning, stacklevel=level)


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values for a message."""
    return abridged(map(repr, values), most)


def abridged(texts: Iterable[str], most: int) -> str:
    shown = list(texts)
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "1,200 rows"."""
    plural = "es" if noun.endswith(("s", "ch")) else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural}"


def in_words(names: Iterable[str]) -> str:
    """Return "a", "a and b" or "a, b and c"."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def row_number(row: int) -> str:
    return f"row {row} (counting from 0)"
