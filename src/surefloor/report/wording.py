"""Numbers and names as a report shows them."""

from collections.abc import Sequence
from decimal import Decimal

from surefloor.certificate.promise import floor_text
from surefloor.data.labels import FEWEST_TO_NAME, Label
from surefloor.data.text import LONGEST_NAME, sentence, shortened
from surefloor.scores.view import StepView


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


def group_key(view: StepView, group: int, new_rows: float = 0) -> tuple[Label | None, Label | None]:
    """A group's value and its predicted class. A rare value may be a person, so it is not named."""
    groups = view.curves.groups
    by, predicted = groups.key(group)
    if (
        by is not None
        and new_rows < FEWEST_TO_NAME
        and 0 < view.curves.rows[group] < FEWEST_TO_NAME
    ):
        values = groups.pairs // max(len(groups.classes), 1)
        if view.curves.rows[values == values[group]].sum() < FEWEST_TO_NAME:
            by = f"(under {FEWEST_TO_NAME} rows)"
    return by, predicted


def group_title(view: StepView, group: int, most: int = LONGEST_NAME) -> str:
    """Empty for the one group of an ungrouped fit."""
    parts = zip(("group", "predicted"), group_key(view, group), strict=True)
    return sentence(", ".join(f"{w} {quoted(part, most)}" for w, part in parts if part is not None))
