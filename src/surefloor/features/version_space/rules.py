"""The version space of a finite list of rules or fitted models, with any number of labels."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints, Numbers
from surefloor.data.labels import Index, Label, Labels, as_labels, distinct, meaning
from surefloor.data.rows import LabelledRows
from surefloor.errors import InputError, listing
from surefloor.features.version_space.space import Conflict, Hypothesis, VersionSpace


@dataclass(frozen=True)
class Rule:
    """One entry of the user's list. Calling it gives its labels."""

    position: int
    source: Any
    names: tuple[str, ...] | None  # of the fit's columns

    def __call__(self, X: Numbers) -> Any:
        return getattr(self.source, "predict", self.source)(X)

    def __str__(self) -> str:
        return f"entry {self.position} of the list (counting from 0)"

    def labels(self, points: Floats) -> Labels:
        given = self(self._as_fitted(points))
        # A rule written for one row would give the whole batch one label, made from all of it.
        if not isinstance(given, list | tuple) and np.ndim(given) == 0:
            raise InputError(
                f"{self} returned {given!r:.60}; make it take a matrix and return a label a row"
            )
        return as_labels(given, f"the result of {self}", len(points))

    def _as_fitted(self, points: Floats) -> Any:
        """A copy that the rule may change: a data frame, for a model that was fitted on one."""
        wanted = getattr(self.source, "feature_names_in_", None)
        if wanted is None or self.names is None:
            return points.copy()
        missing = [name for name in wanted if name not in self.names]
        if missing:
            raise InputError(f"X lacks the column {listing(missing)}, which {self} was fitted on")
        import polars as pl

        return pl.DataFrame({name: points[:, self.names.index(name)].copy() for name in wanted})


@dataclass(frozen=True, eq=False)
class RuleSpace(VersionSpace):
    rules: tuple[Rule, ...]
    classes: tuple[Label, ...]
    errors: Bools  # (rules, rows), for one row of each pattern
    rows: Ints

    @classmethod
    def of(cls, sources: Sequence[Any], rows: LabelledRows, seen: tuple[Label, ...]) -> Self:
        names = rows.features.names
        rules = tuple(Rule(place, _snapshot(rule), names) for place, rule in enumerate(sources))

        errors = np.empty((len(rules), len(rows)), dtype=bool)
        given = set[Label]()
        truth = rows.labels.among(seen)
        for rule in rules:
            labels = rule.labels(rows.features.values)
            errors[rule.position] = labels.among(seen) != truth
            given.update(labels.values)
        if len(seen) > 1 and all(Index(seen).find(label) < 0 for label in given):
            raise InputError(
                f"the rules return {listing(distinct(given)) or 'no label'}, but y holds "
                f"{listing(seen)}; make each rule return the labels themselves"
            )

        wrong = errors.any(axis=1)
        if wrong.all():
            raise Conflict(_cover(errors))

        # Rows on which the same rules err say the same thing, so one of each kind is kept.
        patterns = np.ascontiguousarray(np.packbits(errors, axis=0).T)
        first = np.unique(patterns.view(f"V{patterns.shape[1]}").ravel(), return_index=True)[1]
        fitting = [rules[place] for place in np.flatnonzero(~wrong)]
        return cls(
            rules=rules, classes=_classes(seen, fitting), errors=errors[:, first], rows=first
        )

    @property
    def fitting(self) -> list[Rule]:
        return [self.rules[place] for place in np.flatnonzero(~self.errors.any(axis=1))]

    def facts(self) -> dict[str, Any]:
        return {"rules": len(self.rules), "rules_that_fit": len(self.fitting)}

    def certain(self, points: Floats) -> Bools:
        first, *others = self.fitting
        agreed = first.labels(points).among(self.classes)
        for rule in others:
            agreed[rule.labels(points).among(self.classes) != agreed] = -1
        return agreed[:, None] == np.arange(len(self.classes))

    def dissenter(self, point: Floats, label: int) -> Hypothesis:
        labels = np.concatenate([rule.labels(point).among(self.classes) for rule in self.rules])
        for rule in self.fitting:
            if labels[rule.position] != label:
                return rule
        raise Conflict(self.rows[_cover(self.errors[labels != label])])


def _snapshot(rule: Any) -> Any:
    """A copy where one can be made, so that training a model again cannot change a certificate."""
    with suppress(TypeError, ValueError, RuntimeError, copy.Error):
        return copy.deepcopy(rule)
    return rule


def _classes(seen: tuple[Label, ...], fitting: list[Rule]) -> tuple[Label, ...]:
    """The labels seen, and the unseen ones that the rules may yet agree on."""
    known = [label for rule in fitting for label in getattr(rule.source, "classes_", ())]
    if len(seen) == 1 and not known and seen[0] in (0, 1):
        known = [type(seen[0])(not seen[0])]
    meant = {meaning(label) for label in seen}
    unseen = [label for label in as_labels(known, "classes_").values if meaning(label) not in meant]
    return distinct([*seen, *unseen])


def _cover(errors: Bools) -> Ints:
    """A few columns, chosen greedily, such that every rule errs on one of them."""
    chosen = []
    while len(errors):
        chosen.append(errors.sum(axis=0).argmax())
        errors = errors[~errors[:, chosen[-1]]]
    return np.array(chosen, dtype=np.int64)
