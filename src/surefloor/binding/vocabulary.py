"""A first pass over labelled rows, to settle their spellings for the whole table."""

from dataclasses import dataclass, replace
from functools import partial

from surefloor.binding.layout import Layout, Naming
from surefloor.binding.source import TableSource
from surefloor.data.labels import MAX_CLASSES, Label, require_few, whole_numbers
from surefloor.errors import counted
from surefloor.tables import Batch, reconcile

_ROLES = ("label", "prediction", "by")


@dataclass(frozen=True)
class Vocabulary:
    cells: dict[str, frozenset[Label]]  # by role
    dropped: int

    @classmethod
    def of(cls, layout: Layout, batch: Batch) -> "Vocabulary":
        kept = layout.labelled(batch)
        cells = {role: kept.spellings(names[0]) for role, names in layout.columns.items()}
        return cls(cells, len(batch) - len(kept))

    def merge(self, other: "Vocabulary") -> "Vocabulary":
        cells = {role: own | other.cells[role] for role, own in self.cells.items()}
        for role, values in cells.items():
            require_few(len(values), MAX_CLASSES, f"different values in the --{role} column")
        return Vocabulary(cells, self.dropped + other.dropped)


def settle(
    source: TableSource, layout: Layout, naming: Naming, classes: tuple[Label, ...] = ()
) -> tuple[Layout, Vocabulary]:
    """A layout that spells each class one way. `classes` are the model's, where known."""
    layout = replace(layout, drop_unlabeled=naming.drop_unlabeled)
    words = layout.without(*(role for role in layout.columns if role not in _ROLES))
    seen = source.batches(words.used).fold(partial(Vocabulary.of, words))
    if seen.dropped:
        source.notes.append(f"skipped {counted(seen.dropped, 'row')} with no label")
    cells = {layout.columns[role][0]: values for role, values in seen.cells.items() if role != "by"}
    integers = all(map(whole_numbers, cells.values()))
    model = {"the model's classes": frozenset(classes)} if classes else {}
    spellings = reconcile(model | cells, naming.spellings)
    integers = (
        integers and whole_numbers(map(str, spellings.merged.values())) and not spellings.apart
    )
    layout = replace(layout, class_spellings=spellings, integer_classes=integers)
    if "by" in seen.cells:
        groups = reconcile({layout.columns["by"][0]: seen.cells["by"]}, naming.spellings)
        layout = replace(layout, group_spellings=groups)
    source.notes.extend(layout.class_spellings.notes + layout.group_spellings.notes)
    return layout, seen
