"""Users' text, made safe to show."""

import re

# Control codes, the marks that reverse the direction of text, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: object, keep: str = "") -> str:
    """Spell out control codes, but for those in `keep`, so that none acts on a terminal or page."""
    return _UNPRINTABLE.sub(lambda c: c[0] if c[0] in keep else ascii(c[0])[1:-1], str(text))
