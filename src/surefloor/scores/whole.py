"""Whole units, such as documents: each is one row of the fit. Proof: docs/proofs/whole.md.

A unit's score is the lowest of its rows', and it is right only if every row is and none is missing.
New rows are assessed one by one, and then all the rows of a unit take the answer of its weakest.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from surefloor.certificate import Assessment, Contents, Input, Policy, Query, Reason
from surefloor.certificate.decisions import Decisions
from surefloor.certificate.profile import out_of_range
from surefloor.data.arrays import Ints
from surefloor.data.batches import joined, take
from surefloor.data.hashing import Hashes
from surefloor.data.identities import id_hashes
from surefloor.errors import InputError, counted
from surefloor.scores.draft import Draft
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.groups.claim import Axis, Ranked
from surefloor.scores.guard.classes import ClassCounts, ClassGate
from surefloor.scores.intake.extractor import ScoredRows, ScoreExtractor
from surefloor.scores.parts import Part
from surefloor.scores.sample import on_one_scale, without_rare_groups
from surefloor.scores.view import StepView

NEEDS_UNITS = "this certificate decides whole units, so new rows need unit= (--unit)"
_NO_REASON = np.int8(127)  # after every reason


def whole_units(draft: Draft) -> Draft:
    """The sample stage: one row for each unit that has a score."""
    rows = draft.sample.rows
    assert rows.units is not None and draft.missed is not None
    runs = Runs.of(rows.units, rows.score)
    if rows.by is not None and runs.differ(rows.by.codes).any():
        raise InputError(
            "with whole=True (--whole), by= (--by) must be the same in all the rows of a unit, as "
            "a type of document is. For floors on each kind of field, leave whole=True out"
        )
    units = rows.units[runs.lowest]
    right = runs.each(np.minimum, rows.hit) & ~np.isin(units, draft.missed)
    by = None if rows.by is None else rows.by[runs.lowest]
    whole = draft.sample.of(ScoredRows(rows.score[runs.lowest], right, by))

    # A stray score in percent would stretch the range, and its unit would be out of range.
    usual = on_one_scale(draft)
    scores = usual.sample.rows.score
    part = Whole(
        lowest=float(scores.min()),
        highest=float(scores.max()),
        unscored=len(np.setdiff1d(draft.missed, units)),
    )
    strays = runs.each(np.maximum, (rows.score < part.lowest) | (rows.score > part.highest))
    draft = replace(usual, digest=whole.counts.digest).with_rows(take(whole.rows, ~strays))
    return without_rare_groups(_with_known_predictions(draft.with_part(part), rows))


def _with_known_predictions(draft: Draft, rows: ScoredRows) -> Draft:
    """A prediction that the fit never saw, such as an error message, is no field like these."""
    if rows.predictions is None:
        return draft
    counts = ClassCounts(Counter(rows.predictions.counts()), Counter(), Counter(), Counter())
    outputs = draft.claim.reader.outputs
    gate = ClassGate.of(counts, draft.settings.sampled, outputs.classes if outputs else ())
    return draft if gate is None else draft.with_part(gate)


@dataclass(frozen=True)
class Runs:
    """Rows in order of unit, and within a unit from the lowest score up."""

    order: Ints
    starts: Ints

    @classmethod
    def of(cls, units: Hashes, *ranks: Any) -> Self:
        """A later rank only breaks the ties of an earlier one."""
        order = np.lexsort((*reversed(ranks), units))
        return cls(order, np.unique(units[order], return_index=True)[1])

    @property
    def lowest(self) -> Ints:
        """Each unit's row with the lowest score."""
        return self.order[self.starts]

    def each(self, combine: np.ufunc, column: Any) -> Any:
        return combine.reduceat(column[self.order], self.starts)

    def differ(self, column: Ints) -> Any:
        return self.each(np.minimum, column) != self.each(np.maximum, column)

    def weakest(self, rows: Assessment) -> Assessment:
        """Each unit's lowest row, with floor 0 if any of its rows has a reason to lack one."""
        assert rows.group is not None
        reasons = self.each(np.minimum, np.where(rows.reasons, rows.reasons, _NO_REASON))
        reasons[reasons == _NO_REASON] = Reason.NONE
        reasons[self.differ(rows.group)] = Reason.BAD_VALUE
        units: Assessment = take(replace(rows, predictions=None), self.lowest)
        return replace(units, floor=np.where(reasons, 0.0, units.floor), reasons=reasons)


@dataclass(frozen=True)
class Weakest:
    """The weakest row of each unit. It merges across batches, since any may hold a unit's rows."""

    parts: tuple[tuple[Hashes, Assessment], ...]

    @classmethod
    def of(cls, policy: Policy, query: Query) -> Self:
        rows = policy.assess(replace(query, in_units=False))
        return cls((_by_unit(_units(query, rows), rows),))

    @classmethod
    def among(cls, units: Hashes, rows: Assessment) -> Self:
        return cls((_by_unit(units, rows),))

    def merge(self, other: "Weakest") -> "Weakest":
        return Weakest(self.parts + other.parts)

    def policy(self, plain: Policy) -> "SecondPass":
        """The last step after merging."""
        units, rows = map(joined, zip(*self.parts, strict=True))
        weakest = self.among(units, rows)
        return SecondPass(plain.fit, plain.targets, plain.check_range, weakest=weakest)

    def spread(self, units: Hashes, rows: Assessment) -> Assessment:
        """Each of these rows with the answer for its whole unit."""
        ((known, weakest),) = self.parts
        place = np.minimum(np.searchsorted(known, units), len(known) - 1)
        if len(units) and (not len(known) or (known[place] != units).any()):
            raise InputError("the rows changed between two passes; score a fixed copy of them")
        leads = np.zeros(len(units), bool)
        leads[np.unique(place, return_index=True)[1]] = True
        answers: Assessment = take(weakest, place)
        return replace(answers, predictions=rows.predictions, leads=leads)


@dataclass(frozen=True)
class SecondPass(Policy):
    """Decides any batch of a table whose units are all known from a first pass."""

    weakest: Weakest = field(kw_only=True)

    def assess(self, query: Query) -> Assessment:
        rows = super().assess(replace(query, in_units=False))
        return self.weakest.spread(_units(query, rows), rows)

    def places(self, query: Query) -> Ints:
        """Each row's unit, as its place in `units`."""
        ((known, _),) = self.weakest.parts
        return np.searchsorted(known, id_hashes(query.unit, "unit", len(query.unit)))

    def units(self) -> Decisions:
        """One decision for each unit."""
        ((_, rows),) = self.weakest.parts
        return self.judge(rows)


def _by_unit(units: Hashes, rows: Assessment) -> tuple[Hashes, Assessment]:
    runs = Runs.of(units, rows.score)
    return units[runs.lowest], runs.weakest(rows)


def _units(query: Query, rows: Assessment) -> Hashes:
    if query.unit is None:
        raise InputError(NEEDS_UNITS)
    # A row with no unit is an error: it could be the weak field of any of them.
    return id_hashes(query.unit, "unit", len(rows.floor))


@dataclass(frozen=True)
class Whole(Part):
    name: ClassVar[str] = "whole"
    lowest: float  # of the scores of single rows, which reach higher than those of units
    highest: float
    unscored: int  # labelled units that had only missed fields

    def rank(self, reader: ScoreExtractor, query: Query, rows: Ranked) -> Ranked:
        return rows._replace(out_of_range=out_of_range(rows.score, self.lowest, self.highest))

    def together(self, query: Query, rows: Assessment) -> Assessment:
        if not query.in_units:
            return rows
        units = _units(query, rows)
        return Weakest.among(units, rows).spread(units, rows)

    def inputs(self, reader: ScoreExtractor) -> tuple[Input, ...]:
        return (Input("unit", "unit", "groups"),)

    def axis(self, reader: ScoreExtractor, axis: Axis) -> Axis:
        return Axis(f"the unit's {_weakest_score(reader)}", axis.sign)

    def view(self, reader: ScoreExtractor, view: StepView) -> StepView:
        name = _weakest_score(reader)
        about = f"Each unit counts as one row, with the {name} of its rows."
        return replace(
            view, reader=None, score_name=name, about_score=about, whose="the fit’s units"
        )

    def facts(self, reader: ScoreExtractor, curves: Curves) -> dict[str, Any]:
        return {"whole_units": True, "units_with_no_score": self.unscored}

    def remarks(self, reader: ScoreExtractor, view: StepView) -> tuple[str, ...]:
        if not self.unscored:
            return ()
        return (
            f"{counted(self.unscored, 'unit')} had only missed fields, and so no score. They were "
            "left out. A new unit with no rows gets no decision, so send it to review.",
        )

    def contents(self) -> dict[str, Any]:
        return {"whole": vars(self)}

    @classmethod
    def read(cls, reader: ScoreExtractor, file: Contents) -> Self:
        file = file.section("whole")
        lowest = file.number("lowest")
        return cls(lowest, file.number("highest", lowest), file.integer("unscored"))


def _weakest_score(reader: ScoreExtractor) -> str:
    return "highest score" if reader.reverse else "lowest score"
