"""From `fit`'s flags to a table's rows as the library takes them. `plan` shares it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from surefloor.api import wants_classes
from surefloor.binding.layout import MAIN_ROLES, Layout, feature_columns, output_columns
from surefloor.binding.vocabulary import settle
from surefloor.certificate import Settings
from surefloor.cli.flags import Columns, Labelling, Promise, parse_target
from surefloor.cli.sources import Source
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


def as_settings(promise: Promise, n_jobs: int | None = None) -> Settings:
    return Settings.checked(promise.delta, parse_target(promise.target), promise.seed, n_jobs)


def main_role(columns: Columns, promise: Promise) -> str:
    """Which kind of fit the flags ask for."""
    given = [role for role in MAIN_ROLES if getattr(columns, role) is not None]
    if given[1:] == ["features"] and given[0] in SCORE_ROLES:
        given.pop()
    if len(given) != 1:
        raise InputError(
            "give exactly one of --score (with --prediction), --proba, --logits, --risk or "
            "--features" + (f", not --{' and --'.join(given)}" if given else "")
        )
    (main,) = given
    if columns.label is None:
        raise InputError("name the column of true labels with --label")
    if main == "score" and columns.prediction is None:
        raise InputError("--score needs --prediction, the column of the model's labels")
    for flag, value, roles in (
        ("--per-class", promise.per_class, SCORE_ROLES),
        ("--reverse", promise.reverse, ("score",)),
        ("--classes", columns.classes, ("proba", "logits")),
        ("--positive", promise.positive, ("risk", "features")),
    ):
        if value and main not in roles:
            raise InputError(f"{flag} goes with --{' or --'.join(roles)}, not --{main}; remove it")
    return main


@dataclass(frozen=True)
class Fitting:
    """A table's labelled rows, ready to be read."""

    source: Source
    layout: Layout
    reader: Reader
    per_class: bool

    @classmethod
    def of(
        cls, source: Source, columns: Columns, promise: Promise, labelling: Labelling
    ) -> "Fitting":
        table, main = source.table, main_role(columns, promise)
        found, outputs = {}, None
        for role, text in columns.named().items():
            if role in ("proba", "logits"):
                found[role], outputs = _outputs(table, text, role, columns.class_list())
            elif role == "features":
                found[role] = feature_columns(table, text)
            else:
                found[role] = (table.find(text, f"--{role}"),)
        classes = outputs.classes if outputs else ()
        layout, seen = settle(source, Layout(main, found), labelling, classes)
        require_some(len(seen.cells["label"]))
        if main in SCORE_ROLES and (known := classes or seen.cells["prediction"]):
            merged = layout.class_spellings.merged
            check_labels([merged.get(str(c).strip(), c) for c in seen.cells["label"]], known)
        reader = Reader(outputs, promise.reverse, outputs is not None and "prediction" in found)
        return cls(source, layout, reader, wants_classes(promise.per_class, as_settings(promise)))

    def scored(self) -> Batches[ScoredRows]:
        convert = partial(self.layout.scored, self.reader, self.per_class)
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
