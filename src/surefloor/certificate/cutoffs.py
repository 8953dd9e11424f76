"""The scores that a certificate accepts, and how they are written for people."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from surefloor.certificate.promise import percent
from surefloor.data.display import TextTable
from surefloor.data.labels import Label
from surefloor.data.text import share_text

ANY_CLASS = "all together"

Span = tuple[float, float]  # the least and the greatest accepted score; infinite at an open end


@dataclass(frozen=True)
class Cutoff:
    """What one group accepts as one class."""

    place: tuple[int, int]  # of the group and the side, in the `StepView`
    group: Label | None
    label: Label | None  # None unless the floors are given the predicted class, or are for it
    target: float
    span: Span | None  # None if it accepts nothing
    share: float  # of all the fit's own rows
    model: str = ""  # in a cascade


@dataclass(frozen=True)
class Cutoffs:
    score: str  # in words
    whose: str  # the rows that the shares count
    each: list[Cutoff]  # those that accept most come first


@dataclass(frozen=True)
class Line:
    """A row of the table of cut-offs. It may stand for several, or for a part of one."""

    label: str
    group: str
    cutoff: str
    target: float | None = None  # None where nothing is proven for these rows alone
    share: float | None = None  # of all rows
    right: float | None = None  # observed
    model: str = ""

    @classmethod
    def of(cls, cutoff: Cutoff, exact: bool = False) -> "Line":
        return cls(
            label=ANY_CLASS if cutoff.label is None else str(cutoff.label),
            group="" if cutoff.group is None else str(cutoff.group),
            cutoff=span_text(cutoff.span, exact),
            target=cutoff.target if cutoff.span else None,
            share=cutoff.share,
            model=cutoff.model,
        )


def cutoff_table(
    lines: Sequence[Line],
    score: str,
    group: str = "Group",
    disputed: bool = False,
    whole: bool = False,
) -> TextTable:
    """The one table of cut-offs, for a terminal, a notebook or a page. Empty columns go.

    With `whole`, the lines count whole units, which have no predicted class.
    """
    words = {
        "Model": [line.model for line in lines],
        "Predicted class": ["" if whole else line.label for line in lines],
        group: [line.group for line in lines],
        f"Cut-off on {score}": [line.cutoff for line in lines],
    }
    numbers = {
        "Promised accuracy" if disputed else "Proven accuracy": list(map(_promise, lines)),
        "Share of units" if whole else "Share of rows": [
            "" if line.share is None else share_text(line.share, 1) for line in lines
        ],
        "Observed accuracy": [
            "" if line.right is None else share_text(line.right, bool(line.share), 2)
            for line in lines
        ],
    }
    shown = {head: cells for head, cells in (words | numbers).items() if any(cells)}
    rows = list(zip(*shown.values(), strict=True))
    return TextTable(list(shown), rows, words=len(words.keys() & shown.keys()), most=None)


def _promise(line: Line) -> str:
    if line.target:
        return f"at least {percent(line.target)}"
    return "–" if line.cutoff else "not proven alone"


def span_text(span: Span | None, exact: bool = False) -> str:
    """Rounded toward the accepted side, so that every score that it describes is accepted."""
    if span is None:
        return "none"
    ends = _rounded(span[0], ROUND_CEILING), _rounded(span[1], ROUND_FLOOR)
    if exact or ends[0] > ends[1]:
        ends = span
    low, high = (repr(end).removesuffix(".0") for end in ends)
    if ends[1] == math.inf:
        return "any" if ends[0] == -math.inf else f"{low} or more"
    return f"{high} or less" if ends[0] == -math.inf else f"{low} to {high}"


def _rounded(score: float, rounding: str) -> float:
    if not math.isfinite(score):
        return score
    nines = int(-math.log10(1 - abs(score))) if abs(score) < 1 else 0
    digits = min(3 + nines + len(str(int(abs(score)))), 17)
    return float(Context(digits, rounding).create_decimal(repr(score)))
