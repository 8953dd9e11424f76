"""Which spellings in a table are one class, settled once for the whole table."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from surefloor.data.labels import (
    MAX_CLASSES,
    Label,
    Labels,
    distinct,
    meaning,
    require_few,
    spelling,
)
from surefloor.errors import InputError, listing

_EXAMPLES = 3
_PADDED = re.compile(r"[0-9]{1,15}([.,][0-9]+)?")  # a number that may have extra zeros


@dataclass(frozen=True)
class Respelling:
    """Makes equal spelling mean the same class, in every batch."""

    merged: Mapping[str, Label] = field(default_factory=dict)  # by spelling
    apart: tuple[Label, ...] = ()
    notes: list[str] = field(default_factory=list)

    def apply(self, labels: Labels) -> Labels:
        if not self.merged and not self.apart:
            return labels
        cells = [self.merged.get(spelling(value), value) for value in labels.values]
        # Every batch lists all the labels kept apart, or one that lacked "1" would match by
        # meaning and take its "1.0" for it.
        present = set(map(spelling, cells))
        cells += [label for label in self.apart if spelling(label) not in present]
        return Labels.coded(cells, labels.codes)


def reconcile(
    columns: Mapping[str, frozenset[Label]], mode: Literal["auto", "merge", "distinct"] = "auto"
) -> Respelling:
    """Settle the spellings of columns that must match. A merged class takes the first column's."""
    meant: dict[str, str] = {}  # by spelling
    for column, cells in columns.items():
        require_few(len(cells), MAX_CLASSES, f"different values in column {column!r}")
        meant |= {text: meaning(text) for text in map(spelling, cells)}
    # Only a meaning with several spellings needs a look, and there may be 100,000 others.
    spellings = Counter(meant.values())
    shared: dict[str, dict[str, list[Label]]] = defaultdict(dict)
    for column, cells in columns.items():
        for label in distinct(cell for cell in cells if spellings[meant[spelling(cell)]] > 1):
            shared[meaning(label)].setdefault(column, []).append(label)

    merged: dict[str, Label] = {}
    joined = []
    apart = []
    for _, held in sorted(shared.items()):
        variants = distinct(label for labels in held.values() for label in labels)
        if mode == "merge" or (mode == "auto" and _one_class(held, len(columns))):
            chosen = min(next(iter(held.values())), key=lambda label: len(spelling(label)))
            merged |= dict.fromkeys(map(spelling, variants), chosen)
            joined.append(variants)
        else:
            apart.append(variants)

    where = f"in {' and '.join(map(repr, columns))}"
    notes = []
    spaced = _spaced([cell for cells in columns.values() for cell in cells])
    if spaced:
        notes.append(f"{where}, merged despite spaces or Unicode form: {_sets(spaced)}")
    if joined:
        notes.append(f"{where}, merged: {_sets(joined)} (--spellings distinct keeps them apart)")
    if apart:
        notes.append(f"{where}, kept apart: {_sets(apart)} (--spellings merge joins them)")
    alike = _lookalikes(meant)
    if alike:
        notes.append(
            f"{where}, kept apart though they look alike: {_sets(alike)} (if they are one class, "
            "spell them the same in the file)"
        )
    return Respelling(merged, tuple(label for labels in apart for label in labels), notes)


def _one_class(held: Mapping[str, list[Label]], columns: int) -> bool:
    doubled = {column: labels for column, labels in held.items() if len(labels) > 1}
    if len(doubled) == columns:
        return False
    for column, labels in doubled.items():
        if {spelling(label).lower() for label in labels} not in ({"true"}, {"false"}):
            raise InputError(
                f"column {column!r} holds {listing(labels)}, which may be one class or several; "
                "pass --spellings merge or --spellings distinct"
            )
    return True


def _spaced(cells: list[Label]) -> list[list[str]]:
    """The ways of writing each spelling that has several."""
    untidy = {spelling(cell) for cell in cells if isinstance(cell, str) and cell != spelling(cell)}
    forms = defaultdict(set)
    for cell in cells if untidy else ():
        text = spelling(cell)
        if text in untidy:
            forms[text].add(cell if isinstance(cell, str) else text)
    return sorted(sorted(texts) for texts in forms.values() if len(texts) > 1)


def _lookalikes(meant: Mapping[str, str]) -> list[list[str]]:
    """Labels that differ only in case, width, invisible marks, a last stop or padding zeros."""
    spelled = {meant[text]: text for text in sorted(meant, reverse=True)}
    meanings = sorted(spelled)
    looks = list(map(_look, meanings))
    counts = Counter(looks)
    groups = defaultdict(list)
    for key, look in zip(meanings, looks, strict=True):
        if counts[look] > 1:
            groups[look].append(spelled[key])
    return list(groups.values())


def _look(text: str) -> str | float:
    text = unicodedata.normalize("NFKC", text).casefold()
    text = text if text.isprintable() else "".join(filter(str.isprintable, text))
    text = text.strip("\"'").rstrip(".")
    return float(text.replace(",", ".")) if _PADDED.fullmatch(text) else text


def _sets(groups: Iterable[Iterable[Label]]) -> str:
    texts = [" / ".join(f"{label!r:.60}" for label in group) for group in groups]
    rest = f" and {len(texts) - _EXAMPLES:,} more" if len(texts) > _EXAMPLES else ""
    return "; ".join(texts[:_EXAMPLES]) + rest
