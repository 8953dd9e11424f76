"""Numbers and names as a report shows them."""

from collections.abc import Sequence
from decimal import Decimal

from surefloor.certificate.promise import floor_text
from surefloor.data.labels import Label
from surefloor.data.text import LONGEST_NAME, sentence, shortened
from surefloor.scores.groups.groups import Groups


def floor_percent(floor: float) -> str:
    """Cut off, never rounded up."""
    return f"{Decimal(floor_text(floor)).scaleb(2):f}%"


def quoted(label: Label, most: int = LONGEST_NAME) -> str:
    return f"“{shortened(label, most)}”"


def quoted_list(names: Sequence[str], most: int = 5) -> str:
    """Such as “a”, “b” and “c”. Empty without names."""
    parts = [quoted(name, 60) for name in names[:most]]
    if len(names) > most:
        parts.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def group_title(groups: Groups, group: int, most: int = LONGEST_NAME) -> str:
    """Empty for the one group of an ungrouped fit."""
    parts = zip(("group", "predicted"), groups.key(group), strict=True)
    return sentence(", ".join(f"{w} {quoted(part, most)}" for w, part in parts if part is not None))
