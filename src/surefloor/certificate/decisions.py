"""The one step from floors to decisions. It returns notices as data, and never prints or warns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from surefloor.certificate.assessment import Assessment, Reason, Reasons
from surefloor.certificate.cutoffs import Cutoffs
from surefloor.certificate.fit import Fit
from surefloor.certificate.inputs import Query
from surefloor.certificate.sampling import Rates, Sampling
from surefloor.certificate.targets import TargetLike, Targets
from surefloor.data.arrays import Bools, Ints
from surefloor.errors import InputError, counted, listing, row_number

if TYPE_CHECKING:
    import polars as pl


View = TypeVar("View")

_FEW_ROWS = 8  # say nothing about a batch as a whole, and single rows should be fast


@dataclass(frozen=True)
class Policy:
    """A fit, and the targets that it is used with. With no target, no row is accepted."""

    fit: Fit
    targets: Targets
    check_range: bool = True
    sampled: Sampling = Sampling()  # noqa: RUF009  # how the new rows were kept, by true label

    @classmethod
    def of(
        cls, fit: Fit, target: TargetLike = None, check_range: bool = True, sampled: Rates = None
    ) -> "Policy":
        targets = Targets.of(target) or fit.header.targets
        if targets != fit.header.targets:
            fit.check_override(targets)
        return cls(fit, targets, check_range, Sampling.of(sampled))

    @classmethod
    def to_accept(cls, fit: Fit, target: TargetLike, check_range: bool = True) -> "Policy":
        """Like `of`, for callers that cannot do without a target."""
        if not (policy := cls.of(fit, target, check_range)).targets:
            raise InputError("this certificate was fitted with no target; pass target= (--target)")
        return policy

    def decide(self, query: Query) -> "Decisions":
        return self.judge(self.assess(query))

    def assess(self, query: Query) -> Assessment:
        if self.targets is not self.fit.header.targets:
            query = replace(query, targets=self.targets)
        if not self.check_range:
            query = replace(query, check_range=False)
        return self.fit.assess(query)

    def judge(self, rows: Assessment) -> "Decisions":
        short = ~(rows.floor >= self.targets.for_rows(rows.target_classes))
        reasons = Reason.LOW_FLOOR.where(short)
        if rows.lowered is not None:
            reasons = np.where(short & (rows.lowered > 0), rows.lowered, reasons)
        return Decisions(rows, np.where(rows.reasons, rows.reasons, reasons))

    def view(self, kind: type[View]) -> View | None:
        """The fit's view of this type, if it offers one."""
        return next((view for view in self._views if isinstance(view, kind)), None)

    @cached_property
    def cutoffs(self) -> Cutoffs | None:
        return self.fit.cutoffs(self.targets)

    @cached_property
    def _views(self) -> tuple[object, ...]:
        return self.fit.views(self.targets)


@dataclass(frozen=True)
class Decisions:
    assessment: Assessment
    reasons: Reasons  # each row's reason for review; NONE where it is accepted

    @property
    def accepted(self) -> Bools:
        return self.reasons == 0

    def table(self, predictions: bool = True) -> "pl.DataFrame":
        """The columns prediction (where known), floor, decision, reason and a cascade's model."""
        import polars as pl

        columns = [
            pl.Series("floor", self.assessment.floor),
            pl.Series("decision", ["review", "accept"]).gather(self.accepted.view(np.int8)),
            pl.Series("reason", [reason.text for reason in Reason]).gather(self.reasons),
        ]
        if predictions and (known := self.assessment.predictions) is not None:
            values = known.values
            codes = known.codes
            labels = pl.Series("prediction", [*values, None], strict=False)
            columns.insert(0, labels.gather(np.where(codes < 0, len(values), codes)))
        if self.assessment.model is not None:
            model = self.assessment.model
            columns.append(pl.Series("model", model.values).gather(model.codes))
        return pl.DataFrame(columns)


@dataclass(frozen=True)
class Totals:
    """What was decided, as counts that merge across batches."""

    reasons: Ints  # how many rows have each Reason; NONE is accepted
    score_counts: Ints  # in the slices of the fit's profile; empty without one
    first_bad: str | None

    @classmethod
    def of(
        cls,
        fit: Fit,
        decided: Decisions,
        where: Callable[[int], str] = row_number,
        shift: bool = True,
    ) -> "Totals":
        counts = np.bincount(decided.reasons, minlength=len(Reason))
        score = decided.assessment.score
        if score is not None and decided.assessment.leads is not None:
            score = score[decided.assessment.leads]  # the profile counts units
        bad = counts[Reason.BAD_VALUE] and where(
            int((decided.reasons == Reason.BAD_VALUE).argmax())
        )
        slices = (
            fit.profile.count(score) if shift and fit.profile and score is not None else counts[:0]
        )
        return cls(counts, slices, bad or None)

    def merge(self, other: "Totals") -> "Totals":
        first_bad = self.first_bad or other.first_bad
        return Totals(
            self.reasons + other.reasons, self.score_counts + other.score_counts, first_bad
        )

    @property
    def rows(self) -> int:
        return int(self.reasons.sum())

    @property
    def accepted(self) -> int:
        return int(self.reasons[Reason.NONE])

    @property
    def accepted_share(self) -> float:
        return self.accepted / max(self.rows, 1)

    def review_reasons(self) -> dict[str, int]:
        return {r.text: int(self.reasons[r]) for r in Reason if r and self.reasons[r]}

    def notices(self, fit: Fit, typical: bool = True) -> list[str]:
        """What the user should be told about these rows. Unless `typical`, a shift is expected."""
        notices = []
        if self.first_bad and fit.header.whole:
            notices.append(
                "some rows have a missing, non-finite or impossible value, so their whole units "
                f"got floor 0; the first such unit holds {self.first_bad}"
            )
        elif self.first_bad:
            notices.append(bad_values(int(self.reasons[Reason.BAD_VALUE]), self.first_bad))
        if self.rows <= _FEW_ROWS:
            return notices
        if (by := fit.input("by")) and self.rows == self.reasons[Reason.UNSEEN_GROUP]:
            notices.append(
                f"no row is in a group of the fit ({listing(by.known)}); check by= (--by) and how "
                "the groups are spelled"
            )
        if typical and fit.profile and (shift := fit.profile.shift_warning(self.score_counts)):
            notices.append(shift)
        return notices


def bad_values(count: int, first: str) -> str:
    return (
        f"{counted(count, 'row')} with a missing, non-finite or impossible value got floor 0; "
        f"the first is {first}"
    )
