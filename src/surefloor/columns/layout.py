"""Which columns of a table hold what, and how a batch of them becomes the library's input."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from surefloor.certificate import Input, Query
from surefloor.checks.evidence import Evidence
from surefloor.columns.context import read_context
from surefloor.columns.fields import Field, ScoredField, as_cells, holding
from surefloor.columns.numbers import TextColumnError, bad_rows, read_numbers, refuse_row
from surefloor.data.arrays import Bools, Features
from surefloor.data.grouping import as_groups
from surefloor.data.identities import id_hashes
from surefloor.data.labels import Label, Labels, meaning
from surefloor.data.rows import LabelledRows, require_same_width
from surefloor.errors import InputError, listing
from surefloor.scores.intake.extractor import ScoreExtractor
from surefloor.scores.intake.rows import ScoredRows
from surefloor.tables import Batch, Respelling
from surefloor.tables.recoding import RECODE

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
    def takes_top(self) -> bool:
        """Whether the prediction and its score are the top entry of each row's list."""
        return self.ranked is not None and self.main.role == "score"

    @property
    def used(self) -> list[str]:
        roles = (fields for role, fields in self._by_role.items() if role not in _NOT_READ)
        every = [*roles, self.ranked.fields] if self.ranked else roles
        return list(dict.fromkeys(one.column for fields in every for one in fields))

    @property
    def spelling_notes(self) -> list[str]:
        return [note for one in (self.class_spellings, *self.group_spellings) for note in one.notes]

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
        own = self._by_role[role][place]
        if role == "prediction" and self.ranked and self.takes_top:
            return holding(batch, own.name, as_cells(self.ranked.read(batch).top()[1])), own.name
        return own.label_cells(batch), own.name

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
        if self.outcome is None or not (blank := self.is_blank(batch, self.outcome)).any():
            return batch
        if not self.drop_unlabeled:
            raise InputError(
                f"{batch.where(int(blank.argmax()))}, column {self.columns[self.outcome][0]!r}: "
                "there is no label; fill it in, or pass --drop-unlabeled to skip such rows"
            )
        return batch.keep(~blank)

    def scored(self, reader: ScoreExtractor, per_class: bool, batch: Batch) -> ScoredRows:
        batch = self.labelled(batch)
        query, outcome = self.query(batch, strict=True), self._correct(batch)
        if reader.outputs is not None and len(batch):
            reader.outputs.require_usable(reader.outputs.matrix(query.new), batch.where)
        if outcome is None:
            truth = self._classes(batch, "label", strict=True)
            outcome = truth if reader.outputs or truth is None else truth.same_as(query.predictions)
        unit = self._groups(batch, "unit", strict=True)
        rows = reader.scored(
            per_class, query.new, outcome, query.predictions, query.by, query.features, unit
        )
        return replace(rows, where=batch.where, context=query.context or ())

    def labelled_rows(self, batch: Batch) -> LabelledRows:
        batch = self.labelled(batch)
        query = self.query(batch, strict=True)
        by = None if query.by is None else as_groups(query.by, "--by", len(batch), complete=True)
        unit = self._groups(batch, "unit", strict=True)
        units = None if unit is None else id_hashes(unit, "--unit")
        labels = self._classes(batch, "label", strict=True)
        return LabelledRows(query.new, labels, by, units, batch.where, query.context)

    def evidence(self, batch: Batch) -> Evidence:
        batch = self.labelled(batch)
        truth, slices = self._classes(batch, "label", True), self._slices(batch)
        unit, ids = (self._groups(batch, role, strict=True) for role in ("unit", "id"))
        return Evidence(self.query(batch), truth, self._correct(batch), slices, unit, ids)

    def query(self, batch: Batch, strict: bool = False) -> Query:
        """Read rows as `floor` takes them. A bad cell is an error if `strict`, and else a gap."""
        read = self._classes if self.main.shape == "label" else self._numbers
        return Query(
            read(batch, self.main.role, strict),
            self._classes(batch, "prediction", strict),
            self._groups(batch, "by", strict),
            None if self.main.role == "features" else self._numbers(batch, "features", strict),
            tuple(read_context(batch, one) for one in self._by_role.get("context", ())) or None,
        )

    def _numbers(self, batch: Batch, role: str, strict: bool) -> Any:
        if role not in self.columns:
            return None
        fields, main = self._by_role[role], role == self.main.role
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
        if not self.outcome or isinstance(error, TextColumnError):
            return error
        return InputError(f"{error}; --drop-unscored skips such rows")

    def _classes(self, batch: Batch, role: str, strict: bool) -> Any:
        if role not in self.columns:
            return None
        labels = self.class_spellings.apply(self._labels(batch, role, strict))
        if self.integer_classes:
            return Labels.coded([int(label) for label in labels.values], labels.codes)
        return labels

    def _groups(self, batch: Batch, role: str, strict: bool) -> Any:
        """One column of groups, or several: by name, or in the certificate's order."""
        if not (names := self.columns.get(role)):
            return None
        columns = [self._labels(batch, role, strict, place) for place in range(len(names))]
        if role == "by" and self.group_spellings:
            columns = list(map(Respelling.apply, self.group_spellings, columns))
        if len(columns) == 1:
            return columns[0]
        if role == "by" and self.by_position:
            return columns
        return dict(zip(names, columns, strict=True))

    def _slices(self, batch: Batch) -> dict[str, Any] | None:
        columns = {}
        for place, own in enumerate(self._by_role.get("slices", ())):
            # Codes such as 007 keep their spelling. Reading fractions that way would be slow.
            fractions = ((column := read_context(batch, own)).numbers % 1).any()
            columns[own.name] = column if fractions else self._labels(batch, "slices", False, place)
        return columns or None

    def _correct(self, batch: Batch) -> Bools | None:
        if "correct" not in self.columns:
            return None
        labels = self._labels(batch, "correct", strict=True)
        verdicts = [_VERDICTS.get(meaning(label).lower(), -1) for label in labels.values]
        if ((right := np.array(verdicts, dtype=np.int8)[labels.codes]) < 0).any():
            raise self._by_role["correct"][0].bad_cell(
                batch, int(right.argmin()), "must be true or false, 1 or 0, yes or no, or pass or "
                f"fail; translate other words with --recode {self.columns['correct'][0]}:good=1,"
                "bad=0. If these are the true labels themselves, use --label; if they are scores, "
                "the two columns are swapped",
            )  # fmt: skip
        return right == 1
