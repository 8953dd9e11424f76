"""Users' text and shares, made fit to show."""

import re

LONGEST_NAME = 120

# Control codes, the marks that reverse the direction of text, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: object, keep: str = "") -> str:
    """Spell out control codes, but for those in `keep`, so that none acts on a terminal or page."""
    return _UNPRINTABLE.sub(lambda c: c[0] if c[0] in keep else ascii(c[0])[1:-1], str(text))


def shortened(text: object, most: int = LONGEST_NAME) -> str:
    text = str(text)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def share_text(part: float, whole: float, digits: int = 1) -> str:
    """An observed share. It reads 0% or 100% only when it is exactly that."""
    if not whole:
        return "–"
    if part in (0, whole):
        return "100%" if part else "0%"
    least = 10.0 ** -(digits + 2)
    share = part / whole
    if not least <= share <= 1 - least:
        return f"under {least:.{digits}%}" if share < least else f"over {1 - least:.{digits}%}"
    return f"{share:.{digits}%}"


def amount(cost: float) -> str:
    return f"{cost:,.0f}" if cost >= 1000 else f"{cost:.4g}"
