"""Numbers and names as a report shows them."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from surefloor.certificate.guarantee import floor_text
from surefloor.curves.groups import Groups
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
    """Rounded toward the accepted side, so that every score it describes is accepted."""
    nines = int(-math.log10(1 - abs(score))) if abs(score) < 1 else 0
    whole_digits = len(str(int(abs(score))))
    context = Context(
        min(3 + nines + whole_digits, 17), ROUND_CEILING if accepts_above else ROUND_FLOOR
    )
    rounded = float(context.create_decimal(repr(score + 0.0)))
    return f"{repr(rounded).removesuffix('.0')} or {'more' if accepts_above else 'less'}"


def shortened(text: object, most: int = _LONGEST_NAME) -> str:
    text = str(text)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def quoted(label: Label, most: int = _LONGEST_NAME) -> str:
    return f"“{shortened(label, most)}”"


def group_title(groups: Groups, group: int, most: int = _LONGEST_NAME) -> str:
    """Empty for the one group of an ungrouped fit."""
    parts = zip(("group", "predicted"), groups.key(group), strict=True)
    return sentence(", ".join(f"{w} {quoted(part, most)}" for w, part in parts if part is not None))


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
