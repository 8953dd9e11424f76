"""A first pass over labelled rows, to settle their spellings for the whole table."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any, TypeVar

from surefloor.columns.layout import OUTCOMES, Layout, Naming
from surefloor.columns.source import TableSource
from surefloor.data.arrays import Ints
from surefloor.data.batches import Batches, Pipeline, Stream
from surefloor.data.labels import MAX_CLASSES, Label, require_few, whole_numbers
from surefloor.errors import InputError, counted
from surefloor.tables import Batch, reconcile
from surefloor.tables.source import Source
from surefloor.tables.spool import Memory

Rows = TypeVar("Rows")
Where = Callable[[int], str]  # names a row by its place in the file


@dataclass(frozen=True)
class Vocabulary:
    cells: dict[str, frozenset[Label]]  # of the label and the prediction, by role
    groups: tuple[frozenset[Label], ...]  # of each group column
    rows: int  # that are kept
    unlabeled: int
    unscored: int
    unpredicted: bool  # some row was skipped for lack of a prediction

    @classmethod
    def of(cls, layout: Layout, batch: Batch) -> "Vocabulary":
        return cls.with_rows(layout, batch)[0]

    @classmethod
    def with_rows(cls, layout: Layout, batch: Batch) -> tuple["Vocabulary", Batch]:
        """What the batch holds, and its rows that are kept."""
        scored = layout.with_scores(batch)
        kept = replace(layout, drop_unscored=False).labelled(scored)

        def spellings(role: str, place: int = 0) -> frozenset[Label]:
            return Batch.spellings(*layout.label_cells(kept, role, place))

        predicts = layout.drop_unscored and "prediction" in layout.columns and not layout.takes_top
        classes = [role for role in ("label", "prediction") if role in layout.columns]
        group_columns = range(len(layout.columns.get("by", ())))
        seen = cls(
            cells={role: spellings(role) for role in classes},
            groups=tuple(spellings("by", place) for place in group_columns),
            rows=len(kept),
            unlabeled=len(scored) - len(kept),
            unscored=len(batch) - len(scored),
            unpredicted=predicts and bool(layout.is_blank(batch, "prediction").any()),
        )
        return seen, kept

    def merge(self, other: "Vocabulary") -> "Vocabulary":
        cells = {role: values | other.cells[role] for role, values in self.cells.items()}
        groups = tuple(map(frozenset.union, self.groups, other.groups))
        for role, values in (*cells.items(), *(("by", values) for values in groups)):
            require_few(len(values), MAX_CLASSES, f"different values in the --{role} column")
        return Vocabulary(
            cells=cells,
            groups=groups,
            rows=self.rows + other.rows,
            unlabeled=self.unlabeled + other.unlabeled,
            unscored=self.unscored + other.unscored,
            unpredicted=self.unpredicted or other.unpredicted,
        )

    def notes(self) -> list[str]:
        notes = []
        if self.unlabeled:
            notes.append(f"skipped {counted(self.unlabeled, 'row')} with no label")
        if self.unscored:
            notes.append(
                f"skipped {counted(self.unscored, 'row')} with no score or no prediction; such "
                "rows get floor 0"
            )
        return notes


def read_once(
    source: TableSource, layout: Layout, read: Callable[[Batch], Rows], columns: list[str]
) -> tuple[Vocabulary, Batches[tuple[Rows, Where]]]:
    """`survey`, and in the same pass `read` of the rows that are kept. Later passes parse nothing.

    The rows come as they are spelled, so give them to the layout from `respelled`.
    """
    batches = source.batches(columns).map(partial(_remembered, object(), layout, read))
    seen = batches.fold(itemgetter(0))
    source.notes.extend(seen.notes())
    # Ctrl-C waits for the batch in hand, and one that is solved from features may take minutes.
    if isinstance(batches, Stream) and layout.judges_predictions:
        batches = Pipeline(batches.read)
    return seen, batches.map(itemgetter(1, 2))


def _remembered(
    key: object, layout: Layout, read: Callable[[Batch], Rows], batch: Batch
) -> tuple[Vocabulary, Rows, Where]:
    def parse() -> tuple[Vocabulary, Rows, Ints | None]:
        # The steps share what they make of the cells, but only their result goes to disk.
        shared = replace(batch, memory=partial(_held, {}, batch.memory))
        seen, kept = Vocabulary.with_rows(layout, shared)
        return seen, read(kept), kept.cells.places if len(kept) < len(batch) else None

    seen, rows, places = batch.memory(key, parse)
    places = batch.cells.places if places is None else places
    return seen, rows, partial(_where, batch.source, places)


def _held(
    made: dict[Hashable, Any],
    earlier: Memory,
    what: Hashable,
    make: Callable[[], Any],
    keep: bool = True,
) -> Any:
    if what not in made:
        made[what] = earlier(what, make, keep=False)
    return made[what]


def _where(source: Source, places: Ints, row: int) -> str:
    return source.where(places[row])


def survey(source: TableSource, layout: Layout, naming: Naming) -> tuple[Layout, Vocabulary]:
    """A layout that skips what the user lets it skip, and what the other rows hold."""
    layout = skipping(layout, naming)
    needed = {*OUTCOMES, "prediction", "by"}
    if naming.drop_unscored:
        needed.add(layout.main.role)
    words = layout.without(*(role for role in layout.columns if role not in needed))
    seen = source.batches(words.used or layout.used[:1]).fold(partial(Vocabulary.of, words))
    source.notes.extend(seen.notes())
    return layout, seen


def skipping(layout: Layout, naming: Naming) -> Layout:
    """A layout that skips the rows that the user lets it skip."""
    if layout.whole and (naming.drop_unlabeled or naming.drop_unscored):
        raise InputError(
            "a whole unit is right only if all its rows are, so none may be skipped; leave out "
            "--drop-unlabeled and --drop-unscored. Give each missed field as a wrong row with no "
            "score, and remove any unit that is not fully labelled"
        )
    return replace(layout, drop_unlabeled=naming.drop_unlabeled, drop_unscored=naming.drop_unscored)


def respelled(
    source: TableSource,
    layout: Layout,
    naming: Naming,
    seen: Vocabulary,
    classes: tuple[Label, ...],
) -> Layout:
    cells = {layout.columns[role][0]: values for role, values in seen.cells.items()}
    model = {"the model's classes": frozenset(classes)} if classes else {}
    spellings = reconcile(model | cells, naming.spellings)
    texts = [*cells.values(), map(str, spellings.merged.values())]
    groups = zip(layout.columns.get("by", ()), seen.groups, strict=True)
    layout = replace(
        layout,
        class_spellings=spellings,
        integer_classes=all(map(whole_numbers, texts)) and not spellings.apart,
        group_spellings=tuple(reconcile({name: held}, naming.spellings) for name, held in groups),
    )
    source.notes.extend(layout.spelling_notes)
    return layout
