"""From the columns that a user named to labelled rows, as a fit or a plan takes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from surefloor.binding.layout import Layout, Naming, feature_columns, output_columns
from surefloor.binding.source import TableSource
from surefloor.binding.vocabulary import settle
from surefloor.certificate import Input
from surefloor.curves.bins import ScoredRows
from surefloor.curves.outputs import Outputs
from surefloor.curves.reader import Reader, check_labels
from surefloor.data.arrays import Features
from surefloor.data.batches import Batches
from surefloor.data.labels import Label, typed
from surefloor.data.rows import LabelledRows, require_some
from surefloor.errors import InputError
from surefloor.tables import Table

SCORE_ROLES = ("score", "proba", "logits")


@dataclass(frozen=True)
class Fitting:
    """A table's labelled rows, ready to be read."""

    source: TableSource
    layout: Layout
    reader: Reader

    @classmethod
    def of(cls, source: TableSource, main: str, naming: Naming, reverse: bool) -> "Fitting":
        table, found, outputs = source.table, {}, None
        for role, text in naming.roles.items():
            if role in ("proba", "logits"):
                found[role], outputs = _outputs(table, text, role, naming.classes)
            elif role == "features":
                found[role] = feature_columns(table, text)
            else:
                found[role] = (table.find(text, f"--{role}"),)
        classes = outputs.classes if outputs else ()
        layout, seen = settle(source, Layout(Input("new", main, "numbers"), found), naming, classes)
        require_some(len(seen.cells["label"]))
        if main in SCORE_ROLES and (known := classes or seen.cells["prediction"]):
            merged = layout.class_spellings.merged
            check_labels([merged.get(str(c).strip(), c) for c in seen.cells["label"]], known)
        return cls(
            source, layout, Reader(outputs, reverse, bool(outputs) and "prediction" in found)
        )

    def scored(self, per_class: bool) -> Batches[ScoredRows]:
        convert = partial(self.layout.scored, self.reader, per_class)
        return self.source.batches(self.layout.used).map(convert)

    def labelled(self) -> Batches[LabelledRows]:
        layout = self.layout.without("prediction")
        return self.source.batches(layout.used).map(layout.labelled_rows)


def _outputs(
    table: Table, prefix: str, kind: str, classes: Sequence[Label] | None
) -> tuple[tuple[str, ...], Outputs]:
    by_class = output_columns(table, prefix, f"--{kind}")
    columns = tuple(by_class.values())
    if "" not in by_class and classes is None:
        # Sorted, as a matrix without names will be, however this file orders its columns.
        classes, columns = zip(
            *sorted(zip(typed(list(by_class)), columns, strict=True)), strict=True
        )
    for batch in table.batches(columns):
        if len(batch):
            first = batch.numbers(columns, strict=False)
            return columns, Outputs.of(Features(first.values[:0], first.names), classes, kind)
    raise InputError(f"{table.name} has no rows; a fit needs labelled ones")
