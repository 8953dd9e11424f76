"""A cascade's new rows in a table: each stage finds its columns as any certificate does."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from surefloor.certificate import Fit, Query, Reason, Topic
from surefloor.checks.evidence import Evidence
from surefloor.columns.layout import Layout, Naming
from surefloor.columns.source import TableSource
from surefloor.columns.vocabulary import Vocabulary, respelled, skipping
from surefloor.data.labels import Labels
from surefloor.errors import InputError, listing
from surefloor.scores.models.fitted import CascadeFit, answered_by
from surefloor.scores.models.models import naming as about_model
from surefloor.tables import Batch

_OWN_ROLES = ("score", "prediction", "correct")

Match = Callable[[Fit, Naming], Layout]


@dataclass(frozen=True)
class StageLayouts:
    """Reads a batch as a `Layout` does, with a column for each model."""

    fit: CascadeFit
    layouts: dict[str, Layout]  # by model; a later one is missing if the table lacks its scores
    drop_unlabeled: bool

    @classmethod
    def of(
        cls, fit: CascadeFit, source: TableSource, naming: Naming, match: Match
    ) -> "StageLayouts":
        named = {role: _by_model(fit, naming, role) for role in _OWN_ROLES}
        shared = {role: text for role, text in naming.roles.items() if role not in _OWN_ROLES}
        repeats = {role: texts for role, texts in naming.repeats.items() if role in shared}
        layouts: dict[str, Layout] = {}
        for stage in fit.stages:
            roles = {
                role: names[stage.name] for role, names in named.items() if stage.name in names
            }
            (score,) = dict(stage.fit.header.columns).get("score", ("score",))
            if layouts and "score" not in roles and not source.finder.lookup(score):
                source.notes.append(
                    f"the table has no column {score!r}, so {stage.name!r} counts as not run; if "
                    f"it has run, name its scores with --score {stage.name}=COLUMN"
                )
                continue
            with about_model(stage.name):
                its_naming = replace(naming, roles=shared | roles, repeats=repeats)
                layouts[stage.name] = match(stage.fit, its_naming)
        source.notes[:] = dict.fromkeys(source.notes)
        return cls(fit, layouts, naming.drop_unlabeled)

    @property
    def first(self) -> Layout:
        return self.layouts[self.fit.names[0]]

    @property
    def predicts(self) -> bool:
        return any("prediction" in layout.columns for layout in self.layouts.values())

    @property
    def used(self) -> list[str]:
        return list(dict.fromkeys(name for layout in self.layouts.values() for name in layout.used))

    def settled(self, source: TableSource, naming: Naming) -> "StageLayouts":
        """With each class spelled one way, in the label and in every model's prediction."""
        layouts = {}
        seen = {}
        for name, layout in self.layouts.items():
            layouts[name] = skipping(layout, naming)
            later = name != self.fit.names[0]
            words = replace(layouts[name], drop_unscored=naming.drop_unscored or later)
            words = words.without("correct")
            seen[name] = source.batches(words.used).fold(partial(Vocabulary.of, words))
        source.notes.extend(seen[self.fit.names[0]].notes())

        for name, its_words in seen.items():
            cells = {
                role: frozenset().union(*(words.cells.get(role, ()) for words in seen.values()))
                for role in its_words.cells
            }
            shared = replace(its_words, cells=cells)
            layouts[name] = respelled(source, layouts[name], naming, shared, classes=())
        source.notes[:] = dict.fromkeys(source.notes)
        return replace(self, layouts=layouts)

    def query(self, batch: Batch) -> Query:
        scores = {}
        predictions = {}
        for name, layout in self.layouts.items():
            query = layout.query(batch)
            score = query.new.values[:, 0]
            # An empty cell asks for the model. Any other that is no number is a bad value.
            unreadable = np.isnan(score) & ~layout.is_blank(batch, "score")
            scores[name] = np.where(unreadable, np.inf, score)
            predictions[name] = query.predictions
        return Query(scores, predictions, self.first.query(batch).by)

    def evidence(self, batch: Batch) -> Evidence:
        outcomes = {layout.outcome for layout in self.layouts.values()}
        if "correct" not in outcomes:
            batch = self.first.labelled(batch)
            return replace(self.first.evidence(batch), query=self.query(batch))

        batch = self._with_verdicts(self.first.with_scores(batch))
        correct = {}
        for name, layout in self.layouts.items():
            if layout.outcome == "correct":
                filled = ~layout.lacks_label(batch)
                codes = np.full(len(batch), -1)
                codes[filled] = layout.evidence_of_labelled(batch.keep(filled)).correct
                correct[name] = Labels((0, 1), codes)
        shared = self.first.without("correct").evidence(batch)
        return replace(shared, query=self.query(batch), correct=correct)

    def _with_verdicts(self, batch: Batch) -> Batch:
        """A row needs the verdict of the model that decides it, and of no other."""
        rows = self.fit.assess(self.query(batch))
        lacking = np.zeros(len(batch), bool)
        for name, layout in self.layouts.items():
            answered = answered_by(rows, self.fit.names.index(name))
            if layout.outcome == "correct":
                with about_model(name):
                    strict = replace(layout, drop_unlabeled=self.drop_unlabeled)
                    strict.labelled(batch.keep(answered))
                lacking |= answered & layout.lacks_label(batch)
            elif answered.any():
                raise InputError(
                    f"no column says where {name!r} was right; name it with --correct {name}=COLUMN"
                )
        return batch.keep(~lacking)


def _by_model(fit: CascadeFit, naming: Naming, role: str) -> dict[str, str]:
    """The columns of a flag such as --score small=a,large=b."""
    columns = {}
    for text in naming.texts(role) if role in naming.roles else ():
        for pair in re.split(r",(?=[^,]*=)", text):
            name, _, column = pair.partition("=")
            if not column or name not in (*fit.names, *fit.left_out):
                raise InputError(
                    f"for a cascade, --{role} names a model and its column, as in "
                    f"{fit.names[0]}=COLUMN; its models are {listing(fit.names)}"
                )
            columns[name] = column
    return columns


@dataclass(frozen=True)
class PassedOn:
    """The rows for a later stage in a file of its own, as release 0.3 wrote them."""

    column: str  # of the reasons that the stage before it gave

    @classmethod
    def of(cls, fit: Fit, source: TableSource, prefix: str = "") -> "PassedOn | None":
        """None for any other certificate. Refuses a table that does not show those rows."""
        if not fit.header.guarantee.has(Topic.PASSED_ON):
            return None
        columns = source.table.columns
        for start in (prefix, ""):
            if all(start + name in columns for name in ("floor", "decision", "reason")):
                source.notes.append(
                    "took only the rows that the earlier stage passed on, with the reason 'low "
                    "floor'. For the other rows, its decisions stand"
                )
                return cls(f"{start}reason")
        raise InputError(
            "this stage holds only for rows that the earlier stages passed on, and the table does "
            "not show which those are. Give it the table that `score` wrote for the stage before, "
            "or fit the cascade again as one file with `surefloor compare --cascade`"
        )

    def __call__(self, batch: Batch) -> Batch:
        reasons = batch.column(self.column).cast(pl.String)
        return batch.keep(reasons.eq_missing(Reason.LOW_FLOOR.text).to_numpy())
