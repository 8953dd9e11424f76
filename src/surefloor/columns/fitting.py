"""From the columns that a user named to labelled rows, as a fit or a plan takes them."""

import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from surefloor.certificate import Clause, Input, Query, Settings, Topic
from surefloor.checks.evidence import Evidence
from surefloor.columns.class_columns import ClassColumns, siblings
from surefloor.columns.context import find_context
from surefloor.columns.embedding import Embedder
from surefloor.columns.fields import ScoredField
from surefloor.columns.finder import ColumnError, ItemsError
from surefloor.columns.layout import NOT_CLASSES, Layout, Naming
from surefloor.columns.roles import Found, as_top_entry, find_role, layout_of
from surefloor.columns.source import TableSource
from surefloor.columns.unlabelled import require_random_sample
from surefloor.columns.vocabulary import Vocabulary, Where, read_once, respelled, skipping
from surefloor.data.arrays import Features
from surefloor.data.batches import Batches, require_some
from surefloor.data.labels import Label, Labels, distinct, spelling, typed
from surefloor.data.rows import LabelledRows
from surefloor.errors import InputError, counted, listing
from surefloor.scores.intake.arguments import (
    Given,
    Intake,
    ListedLabels,
    read_outputs,
    read_risk,
    read_scores,
)
from surefloor.scores.intake.made_labels import refuse_threshold_labels
from surefloor.scores.intake.outputs import KINDS, Outputs
from surefloor.scores.segments.context import require_searchable
from surefloor.tables import Batch

# The last word of a column's name, and its values, where it says whether the model was right.
_VERDICT_NAME = re.compile(r"(is|was)?((in)?correct|right|wrong|ok|hit|(exact)?match|passed)", re.I)
_VERDICT_WORDS = {"correct", "incorrect", "right", "wrong"}


@dataclass(frozen=True)
class Fitting:
    """A table's rows, parsed once, in the form in which a caller would give them in Python."""

    source: TableSource
    layout: Layout
    given: Batches[Given]
    seen: Vocabulary
    classes: tuple[Label, ...]  # of the model's outputs, if those are given
    reverse: bool

    @classmethod
    def of(cls, source: TableSource, main: str, naming: Naming, reverse: bool) -> "Fitting":
        naming = replace(naming, roles=source.with_default_unit(naming.roles))
        layout, columns = _layout(source, main, naming)
        if reverse and layout.takes_top:
            raise InputError("the highest score in each list is used, so leave --reverse out")

        surveyed = layout if layout.judges_predictions else layout.without("prediction")
        seen, read = read_once(source, surveyed, layout.given, layout.used)
        if columns and not (seen.rows or seen.unlabeled or seen.unscored):
            raise InputError(f"{source.table.name} has no rows; a fit needs labelled ones")
        if "context" in layout.columns:
            require_searchable(layout.columns["context"], seen.rows)

        # The order of the classes, and their spellings, depend on all the rows.
        given = read.map(_placed)
        classes: tuple[Label, ...] = ()
        if columns:
            layout, outputs = _outputs(source, layout, columns, naming, seen)
            classes = outputs.classes
            given = given.map(partial(_in_order, outputs.names))
        layout = respelled(source, layout, naming, seen, classes)
        if layout.outcome:
            require_some(seen.rows)
        return cls(source, layout, given.map(layout.respell), seen, classes, reverse)

    def checked(self, settings: Settings) -> Settings:
        """With what the table adds to the guarantee. Refuses a misspelt label in --sampled."""
        if settings.sampled:
            held = self._labels("label") or self._labels("prediction")
            labels = distinct([*held, *self.classes])
            if labels:
                settings.sampled.require_among(labels)
        unlabelled = self.seen.unlabeled
        if not unlabelled:
            return settings
        if settings.max_miss and self.seen.rows and self.layout.main.role != "features":
            require_random_sample(self.source, self.layout, otherwise="leave out --max-miss")

        dropped = counted(unlabelled, "row")
        assumed = f"having no label says nothing about a row's true label ({dropped} had none)"
        note = (
            f"{dropped} with no label ({unlabelled / (unlabelled + self.seen.rows):.0%} of "
            "the table) were dropped. If a rule or a person chose which rows got labels, as when "
            "only approved cases have outcomes, the floors hold only for rows chosen in the same "
            "way; give that choice as --by, or label a random sample of the rest"
        )
        settings = settings.knowing(Clause(Topic.DATA, assumed))
        return replace(settings, notes=(*settings.notes, note))

    def vet_risk_labels(self, settings: Settings, positive: str | None) -> None:
        """Refuse a --label of a risk score that seems to be the wrong column."""
        if self.layout.main.role != "risk" or not settings.vet_labels:
            return
        self._refuse_verdicts()
        rows = read_risk(self.labelled(), settings, positive).rows
        refuse_threshold_labels(rows, settings.seed)

    def _labels(self, role: str) -> tuple[Label, ...]:
        """Those that a column holds, as the fit spells them."""
        merged = self.layout.class_spellings.merged
        cells = self.seen.cells.get(role, ())
        return distinct(merged.get(spelling(cell), cell) for cell in cells)

    def _refuse_verdicts(self) -> None:
        """A risk score accepts both its labels, so as verdicts it would accept wrong answers."""
        (label,) = self.layout.columns["label"]
        last_word = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", label)[-1:]
        words = {spelling(cell).lower() for cell in self.seen.cells["label"]}
        if (last_word and _VERDICT_NAME.fullmatch(last_word[0])) or words <= _VERDICT_WORDS:
            score = shlex.quote(self.layout.columns["risk"][0])
            raise InputError(
                f"{label!r} seems to say whether the model was right, and --risk would then also "
                f"accept the answers that are surely wrong; use --score {score} --correct "
                f"{shlex.quote(label)}. If it holds the true classes, pass --trust-labels"
            )

    def intake(self, settings: Settings, per_class: bool | None, positive: str | None) -> Intake:
        """The rows of a score, of outputs or of a risk score."""
        role = self.layout.main.role
        if role in KINDS:
            return read_outputs(self.given, settings, per_class, self.classes, kind=role)
        if role == "score":
            return read_scores(
                self.given,
                settings,
                per_class,
                self.reverse,
                true_labels=self.layout.outcome == "label",
                # The promise leaves out the rows with no prediction, so new rows must show theirs.
                needs_predictions=self.seen.unpredicted,
            )
        if self.layout.outcome:
            return read_risk(self.labelled(), settings, positive)
        # A pool of risk scores, whose two labels the caller names.
        return read_scores(self.given.map(partial(replace, predictions=None)), settings, False)

    def labelled(self) -> Batches[LabelledRows]:
        return self.given.map(_as_labelled)

    def evidence(self) -> Batches[Evidence]:
        """The same rows, to count what a certificate does with them."""
        return self.given.map(_as_evidence)


def _placed(read: tuple[Given, Where]) -> Given:
    given, where = read
    return replace(given, where=where)


def _in_order(names: tuple[str, ...] | None, given: Given) -> Given:
    outputs = given.new
    if names and outputs.names and names != outputs.names:
        places = {name: place for place, name in enumerate(outputs.names)}
        outputs = replace(outputs, values=outputs.values.take([places[n] for n in names], axis=1))
    return replace(given, new=replace(outputs, names=names))


def _as_labelled(given: Given) -> LabelledRows:
    rows = LabelledRows.checked(given.new, given.outcome, given.by, given.unit, given.context)
    return replace(rows, where=given.where)


def _as_evidence(given: Given) -> Evidence:
    query = Query(given.new, given.predictions, given.by, given.features, given.context)
    if isinstance(given.outcome, Labels):
        return Evidence(query, truth=given.outcome, unit=given.unit)
    return Evidence(query, correct=given.outcome, unit=given.unit)


def _layout(source: TableSource, main: str, naming: Naming) -> tuple[Layout, ClassColumns | None]:
    """The columns that the flags name, and those of the classes if the model's outputs are used."""
    try:
        found, columns = _find(source, main, naming)
        if "context" in naming.roles:
            taken = {field.column for fields in found.values() for field in fields}
            found["context"] = find_context(
                source.finder, naming.roles["context"], taken, source.notes
            )
    except ItemsError:
        raise  # other column flags would not help
    except InputError as error:
        raise ColumnError(str(error)) from None

    known: tuple[Label, ...] = ()
    ranked = columns.scored if columns else None
    if ranked is not None:
        lists = source.batches([field.column for field in ranked.fields])
        listed = lists.fold(partial(_listed, ranked))
        known = tuple(naming.classes or distinct(typed(list(map(spelling, listed.labels)))))
        if not listed.complete:
            source.notes.append(
                f"{ranked.scores.name!r} does not list every class in every row, so its top "
                "entry is used as the prediction and its score"
            )
            if "prediction" in found:
                raise InputError("the top entry is the prediction, so leave --prediction out")
            main = "score"
            found = as_top_entry(found, ranked)
            columns = None
    layout = layout_of(source, Input("new", main, "numbers", known=known), found, ranked)
    layout = replace(layout, embedder=Embedder.for_fit(naming.embed, found))
    return skipping(replace(layout, whole=naming.whole), naming), columns


def _listed(ranked: ScoredField, batch: Batch) -> ListedLabels:
    rows = ranked.read(batch)
    lengths = np.unique(rows.lengths[~np.isnan(rows.top()[0])])
    return ListedLabels(frozenset(rows.labels.values), frozenset(lengths.tolist()))


def _find(source: TableSource, main: str, naming: Naming) -> tuple[Found, ClassColumns | None]:
    found: Found = {}
    for role, text in naming.roles.items():
        if role == "features":
            found[role] = source.finder.features(text)
        elif role not in (*KINDS, "classes", "context"):
            found[role] = find_role(source, naming, role, naming.texts(role))
    if main not in KINDS:
        return found, None
    labels = naming.roles.get("classes")
    columns = ClassColumns.find(source.finder, naming.roles[main], f"--{main}", labels, found)
    found[main] = columns.fields
    if columns.scored:
        found["classes"] = columns.scored.fields[-1:]
    return found, columns


def _outputs(
    source: TableSource, layout: Layout, columns: ClassColumns, naming: Naming, seen: Vocabulary
) -> tuple[Layout, Outputs]:
    """Which class each of the columns stands for."""
    kind = layout.main.role
    names = columns.names
    classes = naming.classes
    if columns.scored:
        known = layout.main.known
        return layout, Outputs.of(Features(np.empty((0, len(known)))), known, kind)
    if not columns.headers:
        (field,) = columns.fields
        empty = Features(np.empty((0, field.width)), None if field.shape == "list" else names)
        return layout, Outputs.of(empty, classes, kind)
    if classes is not None:
        names = columns.by_number(classes)
        if names != columns.names:
            source.notes.append(f"--classes follows the numeric column order: {listing(names)}")
    else:
        labels: Collection[Label] = frozenset().union(*seen.cells.values())
        columns.require_none_left(f"--{kind}", labels)
        spelled = columns.classes(labels)
        source.notes.extend(columns.vet(source.finder, f"--{kind}", spelled, labels))
        # Sorted, as a matrix without names will be, however this file orders its columns.
        pairs = sorted(zip(typed(spelled), names, strict=True), key=lambda pair: pair[0])
        classes = [label for label, _ in pairs]
        names = tuple(name for _, name in pairs)
    outputs = Outputs.of(Features(np.empty((0, len(names))), names), classes, kind)
    roles = layout.columns | {kind: names}
    if columns.listed:
        others = siblings(source.finder, names, outputs.classes, kind)
        if left_out := tuple(column for column in others if column not in layout.used):
            roles[NOT_CLASSES] = left_out
    return replace(layout, columns=roles), outputs
