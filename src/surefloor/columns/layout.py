"""Which columns of a table hold what, and how a batch of them becomes the library's input."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from surefloor.certificate import Input, Query
from surefloor.checks.evidence import Evidence
from surefloor.columns.context import read_context
from surefloor.columns.embedding import Embedder
from surefloor.columns.fields import Field, ScoredField, as_cells, holding
from surefloor.columns.numbers import TextColumnError, bad_rows, read_numbers, refuse_row
from surefloor.data.arrays import Bools, Features
from surefloor.data.batches import require_same_width
from surefloor.data.labels import Label, Labels, meaning
from surefloor.errors import InputError, listing
from surefloor.scores.intake.arguments import Given
from surefloor.scores.intake.outputs import KINDS
from surefloor.tables import Batch, Respelling
from surefloor.tables.recoding import RECODE

SCORE_ROLES = ("score", *KINDS)
OUTCOMES = ("label", "correct")
# Columns that look like classes, but that the fit left out. They are remembered, and never read.
NOT_CLASSES = "not_classes"
_NOT_READ = (NOT_CLASSES, RECODE)

_RIGHT = ("1", "t", "y", "yes", "pass", "passed", "correct", "right")
_WRONG = ("0", "f", "n", "no", "fail", "failed", "incorrect", "wrong")
_VERDICTS = dict.fromkeys(_RIGHT, True) | dict.fromkeys(_WRONG, False)


@dataclass(frozen=True)
class Naming:
    """What the user said about a table's columns."""

    roles: dict[str, str]  # the text of each column flag
    classes: list[Label] | None = None  # of the places in a list column
    drop_unlabeled: bool = False
    spellings: Literal["auto", "merge", "distinct"] = "auto"
    drop_unscored: bool = False
    repeats: dict[str, tuple[str, ...]] = field(default_factory=dict)  # a flag's further texts
    whole: bool = False  # whether the fit is on whole units
    embed: str | None = None  # the model that turns the features' texts into numbers

    def texts(self, role: str) -> tuple[str, ...]:
        return (self.roles[role], *self.repeats.get(role, ()))


@dataclass(frozen=True)
class Layout:
    main: Input  # what `floor` takes first
    columns: dict[str, tuple[str, ...]]  # by role, label and slices among them
    fields: Mapping[str, Field] = field(default_factory=dict)  # of names other than plain columns
    ranked: ScoredField | None = None  # where the rows name their own classes
    by_position: bool = False  # the columns stand in the certificate's order, whatever their names
    places: tuple[int, ...] = ()  # where each class stands in a list column, if out of order
    drop_unlabeled: bool = False
    drop_unscored: bool = False
    class_spellings: Respelling = field(default_factory=Respelling)
    group_spellings: tuple[Respelling, ...] = ()  # one for each group column, once settled
    integer_classes: bool = False
    whole: bool = False  # whether whole units are decided, so that a missed field has no score
    embedder: Embedder | None = None

    def __post_init__(self) -> None:
        outcome = self.columns.get(self.outcome or "", ())
        for role, names in self.columns.items():
            if role != self.outcome and set(outcome) & set(names):
                flag = "by" if role == "slices" else role
                raise InputError(
                    f"the {self.outcome} column {listing(outcome)} is also given as --{flag}; "
                    "floors must not depend on the true label, so name another column"
                )

    @property
    def outcome(self) -> str | None:
        """The role of the column that tells which rows are right, if there is one."""
        return next((role for role in OUTCOMES if role in self.columns), None)

    @property
    def judges_predictions(self) -> bool:
        """Whether the floors are for the model's own predictions, and not for every label."""
        return self.main.role in SCORE_ROLES

    @property
    def remembered(self) -> dict[str, tuple[str, ...]]:
        """What a certificate keeps, to read later tables in the same way."""
        return self.columns | (self.embedder.record() if self.embedder else {})

    @property
    def takes_top(self) -> bool:
        """Whether the prediction and its score are the top entry of each row's list."""
        return self.ranked is not None and self.main.role == "score"

    @property
    def used(self) -> list[str]:
        roles = (fields for role, fields in self._by_role.items() if role not in _NOT_READ)
        every = [*roles, self.ranked.fields] if self.ranked else roles
        return list(dict.fromkeys(field.column for fields in every for field in fields))

    @property
    def spelling_notes(self) -> list[str]:
        return [
            note for each in (self.class_spellings, *self.group_spellings) for note in each.notes
        ]

    @cached_property
    def _by_role(self) -> dict[str, list[Field]]:
        return {
            role: [self.fields.get(name) or Field(name, name) for name in names]
            for role, names in self.columns.items()
        }

    def without(self, *roles: str) -> "Layout":
        return replace(self, columns={r: c for r, c in self.columns.items() if r not in roles})

    def label_cells(self, batch: Batch, role: str, place: int = 0) -> tuple[Batch, str]:
        """A batch with this role's bare labels, and the name of their column."""
        field = self._by_role[role][place]
        if role == "prediction" and self.ranked and self.takes_top:
            _, top_labels = self.ranked.read(batch).top()
            return holding(batch, field.name, as_cells(top_labels)), field.name
        return field.label_cells(batch), field.name

    def is_blank(self, batch: Batch, role: str) -> Bools:
        cells, name = self.label_cells(batch, role)
        return cells.is_blank(name)

    def with_scores(self, batch: Batch) -> Batch:
        """With --drop-unscored, the rows that have a score and a prediction."""
        if not self.drop_unscored:
            return batch
        unscored = bad_rows(self._numbers(batch, self.main.role, strict=False).values)
        if "prediction" in self.columns:
            unscored |= self.is_blank(batch, "prediction")
        return batch.keep(~unscored)

    def labelled(self, batch: Batch) -> Batch:
        """The rows that have a label, and are not skipped for lack of a score."""
        batch = self.with_scores(batch)
        if self.outcome is None:
            return batch
        blank = self.lacks_label(batch)
        if blank.any() and not self.drop_unlabeled:
            raise self._no_label(batch, int(blank.argmax()), self.outcome)
        return batch.keep(~blank)

    def lacks_label(self, batch: Batch) -> Bools:
        assert self.outcome is not None
        return self._labels(batch, self.outcome, strict=False).codes < 0

    def _no_label(self, batch: Batch, row: int, outcome: str) -> InputError:
        # Dropping rows where nothing was there would drop just the model's false alarms.
        name = self.columns[outcome][0]
        value = "0" if outcome == "correct" else "nothing" if self.judges_predictions else "LABEL"
        return InputError(
            f"{batch.where(row)}, column {name!r}: there is no label. If an empty cell is itself "
            "an answer, as when the model found something that is not there, pass --recode "
            f"{shlex.quote(f'{name}:={value}')}. If nobody has labelled the row, fill it in, or "
            "pass --drop-unlabeled to skip such rows"
        )

    def given(self, batch: Batch) -> Given:
        """Rows that `labelled` kept, as the intake takes them. A bad cell is an error."""
        # Where the floors are for every label, a row's prediction says nothing about its use.
        if self.whole:
            self.query(batch.keep(~self.is_blank(batch, self.main.role)), strict=True)
        query = self.query(batch, not self.whole, strict_predictions=self.judges_predictions)
        new = query.new
        if self.main.role == "score" and len(self.columns["score"]) > 1:
            new = replace(new, names=self.columns["score"])
        truth = self._classes(batch, "label", strict=True)
        return Given(
            new=new,
            outcome=self._correct(batch) if truth is None else truth,
            predictions=query.predictions,
            by=query.by,
            features=query.features,
            unit=self._groups(batch, "unit", strict=True),
            context=query.context,
        )

    def respell(self, given: Given) -> Given:
        """Rows that were read before the spellings were settled, as they would be read now."""
        return replace(
            given,
            outcome=self._respelled(given.outcome),
            predictions=self._respelled(given.predictions),
            by=self._regrouped(given.by),
        )

    def respell_evidence(self, evidence: Evidence) -> Evidence:
        query = replace(
            evidence.query,
            new=self._respelled(evidence.query.new),
            predictions=self._respelled(evidence.query.predictions),
            by=self._regrouped(evidence.query.by),
        )
        return replace(evidence, query=query, truth=self._respelled(evidence.truth))

    def _respelled(self, column: Any) -> Any:
        return self._as_classes(column) if isinstance(column, Labels) else column

    def _regrouped(self, by: Labels | list[Labels] | dict[str, Labels] | None) -> Any:
        if by is None:
            return None
        if isinstance(by, dict):
            by = list(by.values())
        return self._as_groups("by", by if isinstance(by, list) else [by])

    def evidence(self, batch: Batch) -> Evidence:
        return self.evidence_of_labelled(self.labelled(batch))

    def evidence_of_labelled(self, batch: Batch) -> Evidence:
        return Evidence(
            truth=self._classes(batch, "label", strict=True),
            slices=self._slices(batch),
            unit=self._groups(batch, "unit", strict=True),
            ids=self._groups(batch, "id", strict=True),
            query=self.query(batch),
            correct=self._correct(batch),
        )

    def query(self, batch: Batch, strict: bool = False, strict_predictions: bool = True) -> Query:
        """Read rows as `floor` takes them. A bad cell is an error if `strict`, and else a gap."""
        read = self._classes if self.main.shape == "label" else self._numbers
        context = tuple(read_context(batch, field) for field in self._by_role.get("context", ()))
        return Query(
            read(batch, self.main.role, strict),
            self._classes(batch, "prediction", strict and strict_predictions),
            self._groups(batch, "by", strict),
            None if self.main.role == "features" else self._numbers(batch, "features", strict),
            context or None,
            self._groups(batch, "unit", strict=True) if self.whole else None,
        )

    def _numbers(self, batch: Batch, role: str, strict: bool) -> Any:
        if role not in self.columns:
            return None
        fields = self._by_role[role]
        if role == "features" and self.embedder is not None:
            return self.embedder.read(batch, fields, strict)
        main = role == self.main.role
        if not (main and self.ranked):
            features = read_numbers(batch, fields, role == "logits", not self.fields)
        elif self.takes_top:
            top = self.ranked.read(batch).top()[0]
            features = Features(np.where(np.isfinite(top), top, np.nan)[:, None])
        else:
            features = Features(self.ranked.read(batch).matrix(self.main.known, role))
        if strict and (bad := bad_rows(features.values)).any():
            try:
                if main and self.ranked:
                    raise self.ranked.bad_cell(batch, int(bad.argmax()))
                refuse_row(batch, fields, features.values, int(bad.argmax()))
            except InputError as error:
                raise (self._skippable(error) if main else error) from None
        if main and self.places and len(batch):
            require_same_width(len(self.places), features.values.shape[1])
            features = replace(
                features, values=np.ascontiguousarray(features.values[:, self.places])
            )
        return replace(features, names=None) if self.by_position else features

    def _labels(self, batch: Batch, role: str, strict: bool, place: int = 0) -> Labels:
        cells, name = self.label_cells(batch, role, place)
        try:
            return cells.labels(name, strict=strict)
        except InputError as error:
            raise (self._skippable(error) if role == "prediction" else error) from None

    def _skippable(self, error: InputError) -> InputError:
        if not self.outcome or self.whole or isinstance(error, TextColumnError):
            return error
        return InputError(f"{error}; --drop-unscored skips such rows")

    def _classes(self, batch: Batch, role: str, strict: bool) -> Any:
        if role not in self.columns:
            return None
        return self._as_classes(self._labels(batch, role, strict))

    def _as_classes(self, labels: Labels) -> Labels:
        labels = self.class_spellings.apply(labels)
        if self.integer_classes:
            return Labels.coded([int(label) for label in labels.values], labels.codes)
        return labels

    def _groups(self, batch: Batch, role: str, strict: bool) -> Any:
        places = range(len(self.columns.get(role, ())))
        columns = [self._labels(batch, role, strict, place) for place in places]
        return self._as_groups(role, columns) if columns else None

    def _as_groups(self, role: str, columns: list[Labels]) -> Any:
        """One column of groups, or several: by name, or in the certificate's order."""
        if role == "by" and self.group_spellings:
            columns = list(map(Respelling.apply, self.group_spellings, columns))
        if len(columns) == 1:
            return columns[0]
        if role == "by" and self.by_position:
            return columns
        return dict(zip(self.columns[role], columns, strict=True))

    def _slices(self, batch: Batch) -> dict[str, Any] | None:
        fields = self._by_role.get("slices", ())
        return {sliced.name: read_context(batch, sliced) for sliced in fields} or None

    def _correct(self, batch: Batch) -> Bools | None:
        if "correct" not in self.columns:
            return None
        labels = self._labels(batch, "correct", strict=True)
        verdicts = [_VERDICTS.get(meaning(label).lower(), -1) for label in labels.values]
        right = np.array(verdicts, dtype=np.int8)[labels.codes]
        if (right < 0).any():
            raise self._by_role["correct"][0].bad_cell(
                batch, int(right.argmin()), "must be true or false, 1 or 0, yes or no, or pass or "
                f"fail; translate other words with --recode {self.columns['correct'][0]}:good=1,"
                "bad=0. If these are the true labels themselves, use --label; if they are scores, "
                "the two columns are swapped",
            )  # fmt: skip
        return right == 1
