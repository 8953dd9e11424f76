"""Numbers and names as a report shows them."""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from surefloor.certificate.guarantee import floor_text
from surefloor.curves.groups import Groups
from surefloor.curves.view import StepView
from surefloor.data.labels import Label

_LONGEST_NAME = 120


def floor_percent(floor: float) -> str:
    """Cut off, never rounded up."""
    return f"{Decimal(floor_text(floor)).scaleb(2):f}%"


def share_text(part: float, whole: float, digits: int = 1) -> str:
    """An observed share. It reads 0% or 100% only when it is exactly that."""
    if not whole:
        return "–"
    if part in (0, whole):
        return "100%" if part else "0%"
    least = 10.0 ** -(digits + 2)
    if not least <= (share := part / whole) <= 1 - least:
        return f"under {least:.{digits}%}" if share < least else f"over {1 - least:.{digits}%}"
    return f"{share:.{digits}%}"


def threshold_text(score: float, accepts_above: bool) -> str:
    return f"{_rounded(score, accepts_above)} or {'more' if accepts_above else 'less'}"


def span_text(low: float, high: float) -> str:
    ends = _rounded(low, True), _rounded(high, False)
    return "{} to {}".format(*ends if float(ends[0]) <= float(ends[1]) else (low, high))


def _rounded(score: float, accepts_above: bool) -> str:
    """Toward the accepted side, so that every score it describes is accepted."""
    nines = int(-math.log10(1 - abs(score))) if abs(score) < 1 else 0
    whole_digits = len(str(int(abs(score))))
    context = Context(
        min(3 + nines + whole_digits, 17), ROUND_CEILING if accepts_above else ROUND_FLOOR
    )
    rounded = float(context.create_decimal(repr(score + 0.0)))
    return repr(rounded).removesuffix(".0")


def shortened(text: object, most: int = _LONGEST_NAME) -> str:
    text = str(text)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def quoted(label: Label, most: int = _LONGEST_NAME) -> str:
    return f"“{shortened(label, most)}”"


def quoted_list(names: Sequence[str], most: int = 5) -> str:
    """Such as “a”, “b” and “c”. Empty without names."""
    parts = [quoted(name, 60) for name in names[:most]]
    if len(names) > most:
        parts.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def own_rows(view: StepView) -> str:
    """The rows that a view counts."""
    return "the pool" if view.of_pool else "the fit’s own rows"


def group_title(groups: Groups, group: int, most: int = _LONGEST_NAME) -> str:
    """Empty for the one group of an ungrouped fit."""
    parts = zip(("group", "predicted"), groups.key(group), strict=True)
    return sentence(", ".join(f"{w} {quoted(part, most)}" for w, part in parts if part is not None))


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
