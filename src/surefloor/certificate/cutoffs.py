"""The scores that a certificate accepts, and how they are written for people."""

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from surefloor.data.labels import Label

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


@dataclass(frozen=True)
class Cutoffs:
    score: str  # in words
    whose: str  # the rows that the shares count
    each: list[Cutoff]  # those that accept most come first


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
