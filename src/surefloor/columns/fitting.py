"""From the columns that a user named to labelled rows, as a fit or a plan takes them."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from surefloor.certificate import Clause, Input, Settings, Topic
from surefloor.columns.class_columns import ClassColumns, siblings
from surefloor.columns.context import find_context
from surefloor.columns.fields import Field, ScoredField
from surefloor.columns.finder import ColumnError
from surefloor.columns.layout import NOT_CLASSES, Layout, Naming
from surefloor.columns.numbers import bad_rows, read_numbers, refuse_row
from surefloor.columns.roles import Found, as_top_entry, find_role, layout_of
from surefloor.columns.source import TableSource
from surefloor.columns.vocabulary import Vocabulary, respelled, survey
from surefloor.data.arrays import Features
from surefloor.data.batches import Batches
from surefloor.data.labels import MAX_CLASSES, Label, distinct, require_few, spelling, typed
from surefloor.data.rows import LabelledRows, require_some
from surefloor.errors import InputError, counted, listing, warn
from surefloor.scores.intake.arguments import Intake, read_risk, with_classes
from surefloor.scores.intake.extractor import ScoreExtractor, check_labels
from surefloor.scores.intake.outputs import KINDS, Outputs
from surefloor.scores.segments.context import require_searchable
from surefloor.tables import Batch

SCORE_ROLES = ("score", *KINDS)

_VERDICT_NAME = re.compile(r"(is|was)?[\W_]*(correct|right|hit|(exact[\W_]*)?match|passed)", re.I)


@dataclass(frozen=True)
class Fitting:
    """A table's labelled rows, ready to be read."""

    source: TableSource
    layout: Layout
    reader: ScoreExtractor
    labels: tuple[Label, ...]  # that the rows hold (true ones, or else predicted), and the classes
    rows: int
    unlabelled: int  # rows that were dropped

    @classmethod
    def of(cls, source: TableSource, main: str, naming: Naming, reverse: bool) -> "Fitting":
        naming = replace(naming, roles=source.with_default_unit(naming.roles))
        try:
            found, columns = _find(source, main, naming)
            if "context" in naming.roles:
                taken = {field.column for fields in found.values() for field in fields}
                found["context"] = find_context(source.finder, naming.roles["context"], taken)
        except InputError as error:
            raise ColumnError(str(error)) from None
        known: tuple[Label, ...] = ()
        if (ranked := columns.scored if columns else None) is not None:
            listed = source.batches([one.column for one in ranked.fields])
            lists = listed.fold(partial(_Lists.of, ranked))
            known = tuple(naming.classes or lists.classes)
            if not lists.complete:
                source.notes.append(
                    f"{ranked.scores.name!r} does not list every class in every row, so its top "
                    "entry is used as the prediction and its score"
                )
                if "prediction" in found:
                    raise InputError("the top entry is the prediction, so leave --prediction out")
                main, found, columns = "score", as_top_entry(found, ranked), None
        layout = layout_of(source, Input("new", main, "numbers", known=known), found, ranked)
        if reverse and layout.takes_top:
            raise InputError("the highest score in each list is used, so leave --reverse out")
        (label,) = layout.columns.get("label", ("",))
        if main == "risk" and _VERDICT_NAME.fullmatch(label):
            warn(
                f"if {label!r} says whether the model was right, --risk also accepts the answers "
                f"that are surely wrong; use --score {naming.roles[main]} --correct {label}"
            )

        layout, seen = survey(source, layout, naming)
        if columns and not (seen.rows or seen.unlabeled or seen.unscored):
            raise InputError(f"{source.table.name} has no rows; a fit needs labelled ones")
        if "context" in found:
            require_searchable(layout.columns["context"], seen.rows)
        outputs = None
        if columns:
            layout, outputs = _outputs(source, layout, columns, naming, seen)
        classes = outputs.classes if outputs else ()
        layout = respelled(source, layout, naming, seen, classes)
        if layout.outcome:
            require_some(seen.rows)
        merged = layout.class_spellings.merged
        labels = frozenset(merged.get(str(c).strip(), c) for c in seen.cells.get("label", ()))
        predicted = seen.cells.get("prediction", frozenset())
        if main in SCORE_ROLES and labels:
            check_labels(labels, classes or predicted)
        # The promise leaves out the rows with no prediction, so new rows must show theirs.
        own = "prediction" in found and (outputs is not None or seen.unpredicted)
        scores = layout.columns.get("score", ())
        reader = ScoreExtractor(outputs, reverse, own, names=scores if len(scores) > 1 else None)
        known = distinct([*(labels or predicted), *classes])
        return cls(source, layout, reader, known, seen.rows, seen.unlabeled)

    def checked(self, settings: Settings) -> Settings:
        """With what the table adds to the guarantee. Refuses a misspelt label in --sampled."""
        if self.labels and settings.sampled:
            settings.sampled.require_among(self.labels)
        if not self.unlabelled:
            return settings
        dropped = counted(self.unlabelled, "row")
        assumed = f"having no label says nothing about a row's true label ({dropped} had none)"
        note = (
            f"{dropped} with no label ({self.unlabelled / (self.unlabelled + self.rows):.0%} of "
            "the table) were dropped. If a rule or a person chose which rows got labels, as when "
            "only approved cases have outcomes, the floors hold only for rows chosen in the same "
            "way; give that choice as --by, or label a random sample of the rest"
        )
        settings = settings.knowing(Clause(Topic.DATA, assumed))
        return replace(settings, notes=(*settings.notes, note))

    def wants_classes(self, settings: Settings, per_class: bool | None) -> bool | None:
        predicted = self.reader.outputs is not None or "prediction" in self.layout.columns
        return settings.wants_classes(per_class, predicted and self.layout.main.role != "risk")

    def intake(self, settings: Settings, per_class: bool | None, positive: str | None) -> Intake:
        """The rows of a score, of outputs or of a risk score."""
        if self.layout.main.role == "risk" and self.layout.outcome:
            return read_risk(self.labelled(), settings, positive)
        per_class = self.wants_classes(settings, per_class)
        if self.layout.main.role == "risk":
            per_class = False
        convert = partial(self.layout.scored, self.reader, bool(per_class))
        rows = self.source.batches(self.layout.used).map(convert)
        return with_classes(self.reader, rows, per_class)

    def labelled(self) -> Batches[LabelledRows]:
        # The floors are for every label, so a row's prediction says nothing about its use.
        layout = self.layout.without("prediction")
        return self.source.batches(layout.used).map(layout.labelled_rows)


@dataclass(frozen=True)
class _Lists:
    """What the rows that name their own classes hold."""

    labels: frozenset[Label]
    lengths: frozenset[int]

    @classmethod
    def of(cls, ranked: ScoredField, batch: Batch) -> "_Lists":
        rows = ranked.read(batch)
        lengths = np.unique(rows.lengths[~np.isnan(rows.top()[0])])
        return cls(frozenset(rows.labels.values), frozenset(lengths.tolist()))

    def merge(self, other: "_Lists") -> "_Lists":
        require_few(len(labels := self.labels | other.labels), MAX_CLASSES, "classes")
        return _Lists(labels, self.lengths | other.lengths)

    @property
    def classes(self) -> tuple[Label, ...]:
        return distinct(typed([spelling(label) for label in self.labels]))

    @property
    def complete(self) -> bool:
        return len(self.classes) > 1 and self.lengths == {len(self.classes)}


def _find(source: TableSource, main: str, naming: Naming) -> tuple[Found, ClassColumns | None]:
    found: Found = {}
    for role, text in naming.roles.items():
        if role == "features":
            found[role] = source.finder.features(text)
        elif role not in (*KINDS, "classes", "context"):
            found[role] = find_role(source, naming, role, naming.texts(role))
    if main not in KINDS:
        return found, None
    taken = {field.column for fields in found.values() for field in fields}
    text, labels = naming.roles[main], naming.roles.get("classes")
    columns = ClassColumns.find(source.finder, text, f"--{main}", labels, taken)
    found[main] = columns.fields
    if columns.scored:
        found["classes"] = columns.scored.fields[-1:]
    return found, columns


def _require_numbers(field: Field, batch: Batch) -> None:
    values = read_numbers(batch, [field], logits=True).values
    if len(batch) and bad_rows(values).all():
        refuse_row(batch, [field], values, 0)


def _outputs(
    source: TableSource, layout: Layout, columns: ClassColumns, naming: Naming, seen: Vocabulary
) -> tuple[Layout, Outputs]:
    kind, names, classes = layout.main.role, columns.names, naming.classes
    if columns.scored:
        known = layout.main.known
        return layout, Outputs.of(Features(np.empty((0, len(known)))), known, kind)
    if not columns.headers:
        (field,) = columns.fields
        if not naming.drop_unscored:  # or the complaint would be about its classes
            source.batches([field.column]).first(partial(_require_numbers, field))
        empty = Features(np.empty((0, field.width)), None if field.shape == "list" else names)
        return layout, Outputs.of(empty, classes, kind)
    if classes is not None and (order := columns.by_number(classes)) != names:
        source.notes.append(
            f"--classes follows the numeric column order: {listing(names := order)}"
        )
    if classes is None:
        labels: Collection[Label] = frozenset().union(*seen.cells.values())
        spelled = columns.classes(labels)
        source.notes.extend(columns.vet(source.finder, f"--{kind}", spelled, labels))
        # Sorted, as a matrix without names will be, however this file orders its columns.
        pairs = sorted(zip(typed(spelled), names, strict=True), key=lambda pair: pair[0])
        classes, names = [label for label, _ in pairs], tuple(name for _, name in pairs)
    outputs = Outputs.of(Features(np.empty((0, len(names))), names), classes, kind)
    roles = layout.columns | {kind: names}
    if columns.listed:
        others = siblings(source.finder, names, outputs.classes, kind)
        if left_out := tuple(column for column in others if column not in layout.used):
            roles[NOT_CLASSES] = left_out
    return replace(layout, columns=roles), outputs
