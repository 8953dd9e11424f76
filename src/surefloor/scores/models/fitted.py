"""A cascade as one certificate, which routes new rows itself. Proof: docs/proofs/models.md."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from surefloor.certificate import (
    Assessment,
    Certificate,
    Contents,
    Explanation,
    Fit,
    Header,
    Input,
    Policy,
    Query,
    Reason,
    Targets,
    as_certificate,
)
from surefloor.certificate.assessment import Reasons
from surefloor.certificate.cutoffs import Cutoffs
from surefloor.certificate.decisions import Decisions
from surefloor.certificate.profile import Profile
from surefloor.data.arrays import Bools, Features, Floats, Ints, as_vector, one_row
from surefloor.data.batches import joined, take
from surefloor.data.labels import Column, Label, Labels, as_labels, distinct
from surefloor.errors import InputError, abridged, in_words, listing, row_number
from surefloor.scores.fitted import ScoreFit
from surefloor.scores.groups.groups import Groups
from surefloor.scores.intake.extractor import as_correct
from surefloor.scores.models.models import naming
from surefloor.scores.view import StepView

# The columns that all models share. Each has its own score, prediction and `correct`.
SHARED_ROLES = ("by", "unit", "label")
_LARGEST = sys.float_info.max  # files hold only finite numbers


def by_value(groups: Groups, by: Labels | None, count: int) -> Ints:
    """Each row's place among the `by` values of a fit, or -1."""
    return by.among(groups.by) if groups.by and by is not None else np.zeros(count, np.int64)


@dataclass(frozen=True)
class Stage:
    """An ordinary fit on the rows that reach one model, and which of them go on to the next."""

    name: str
    fit: ScoreFit
    bounds: Floats | None  # for each `by` value, a lower score is passed on. None for the last
    reached: float  # the share of the labelled rows that got here

    def passes_on(self, rows: Assessment) -> Bools:
        """The score and the group alone decide, so neither the labels nor the guard can."""
        assert rows.score is not None
        if self.bounds is None:
            return np.zeros(len(rows.score), bool)
        curves = self.fit.curves
        bound = np.append(self.bounds, -np.inf)[by_value(curves.groups, rows.by, len(rows.score))]
        usable = (rows.reasons != Reason.BAD_VALUE) & ~curves.profile.out_of_range(rows.score)
        return usable & (rows.score < bound)

    @cached_property
    def policy(self) -> Policy:
        return Policy.of(self.fit)

    @cached_property
    def view(self) -> StepView:
        return self.fit.step_view(self.fit.header.targets)

    @property
    def accepts_any(self) -> bool:
        return any(cutoff.span for cutoff in self.fit.cutoffs(self.fit.header.targets).each)

    def route(self, following: str) -> str:
        """Which rows it passes on, in words."""
        assert self.bounds is not None
        bounds = [
            "any score" if bound >= _LARGEST else f"a score below {bound!r}"
            for bound in self.bounds.tolist()
        ]
        by = self.fit.curves.groups.by
        if by:
            bounds = [f"{words} in {value!r}" for words, value in zip(bounds, by, strict=True)]
        return f"{self.name!r} passes a row on to {following!r} at {abridged(bounds, 4)}."

    def contents(self) -> dict[str, Any]:
        bounds = None if self.bounds is None else np.minimum(self.bounds, _LARGEST)
        fit = self.fit.header.contents() | self.fit.contents()
        return {"fit": fit, "bounds": bounds, "reached": self.reached}

    @classmethod
    def read(cls, name: str, file: Contents, last: bool) -> Self:
        fit = ScoreFit.read(Header.read(file.section("fit")), file.section("fit"))
        plain = fit.inputs[0].shape == "number" and fit.sign > 0
        file.require(plain and set(fit.names) <= {"scores", "classes"}, "fit")
        bounds = None if last else file.floats("bounds", max(len(fit.curves.groups.by), 1))
        return cls(name, fit, bounds, file.number("reached", 0, 1))


@dataclass(frozen=True, eq=False, repr=False)
class CascadeFit(Fit):
    """A row gets the floor of the first stage that does not pass it on.

    A query's `new` and `predictions` hold a column for each model, by name.
    """

    kind: ClassVar[str] = "cascade"
    stages: tuple[Stage, ...]
    left_out: tuple[str, ...]  # models that were refuted, or that too few rows reached

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(stage.name for stage in self.stages)

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        return self.stages[0].fit.inputs

    def query(
        self,
        new: Any,
        predictions: Any = None,
        by: Any = None,
        features: Any = None,
        context: Any = None,
        unit: Any = None,
    ) -> Query:
        """The first model must have scored the rows. A later one may be missing, or have gaps."""
        scores = self.each_model(new, "new")
        predictions = {} if predictions is None else self.each_model(predictions, "predictions")
        if self.names[0] not in scores:
            raise InputError(f"every row starts at {self.names[0]!r}, so give its scores too")
        for stage in self.stages:
            if stage.name not in scores:
                continue
            with naming(stage.name):
                checked = stage.fit.query(
                    scores[stage.name], predictions.get(stage.name), by, features, context, unit
                )
            scores[stage.name] = checked.new
            predictions[stage.name] = checked.predictions
        return Query(scores, predictions, by)

    def each_model(self, given: Any, keyword: str) -> dict[str, Any]:
        """The columns of an argument that has one for each model."""
        if not isinstance(given, Mapping):
            example = ", ".join(f"{name!r}: ..." for name in self.names)
            raise InputError(f"for a cascade, {keyword} is a dict by model: {{{example}}}")
        unknown = [name for name in given if name not in (*self.names, *self.left_out)]
        if unknown:
            raise InputError(
                f"{keyword} names {listing(unknown)}, but the cascade's models are "
                f"{listing(self.names)}"
            )
        return {name: given[name] for name in self.names if given.get(name) is not None}

    def queries(self, query: Query) -> list[Query]:
        """For each stage. A model that has not run has NaN as each row's score."""
        count = len(as_vector(query.new[self.names[0]], "score"))
        queries = []
        for name in self.names:
            with naming(name):
                score = as_vector(query.new.get(name, np.full(count, np.nan)), "score")
            if len(score) != count:
                raise InputError(
                    f"{name!r} has {len(score):,} scores, and {self.names[0]!r} has {count:,}; "
                    "give every model the same rows, with NaN or None where it has not run"
                )
            predictions = (query.predictions or {}).get(name)
            queries.append(replace(query, new=score, predictions=predictions))
        return queries

    def assess(self, query: Query) -> Assessment:
        each = []
        for stage, its_query in zip(self.stages, self.queries(query), strict=True):
            with naming(stage.name):
                each.append(stage.fit.assess(its_query))
        count = len(each[0].floor)
        place = np.zeros(count, np.int64)
        for number, (stage, rows) in enumerate(zip(self.stages, each, strict=True)):
            place[(place == number) & stage.passes_on(rows)] += 1

        def picked(field: str, blank: Any = None) -> Any:
            """Each row's value at its own stage."""
            columns = [getattr(rows, field) for rows in each]
            if all(column is None for column in columns):
                return None
            every = joined([blank if column is None else column for column in columns])
            return take(every, place * count + np.arange(count))

        score = picked("score")
        reasons = picked("reasons")
        reasons[(place > 0) & np.isnan(score)] = Reason.NEXT_MODEL
        by = each[0].by
        return Assessment(
            floor=picked("floor"),
            reasons=reasons,
            predictions=self._predictions(picked("predictions", _blank(count)), reasons),
            values=Features(score[:, None]),
            score=each[0].score,
            group=by_value(self.stages[0].fit.curves.groups, by, count),
            by=by,
            lowered=picked("lowered", np.zeros(count, np.int8)),
            model=Labels(self.names, place),
            stages=tuple(each),
        )

    @staticmethod
    def _predictions(picked: Labels | None, reasons: Reasons) -> Labels | None:
        if picked is None:
            return None
        return Labels(picked.values, np.where(reasons == Reason.NEXT_MODEL, -1, picked.codes))

    def verdicts(self, rows: Assessment, correct: Any) -> Bools:
        """Whether each row's own model was right. No other model's verdict is read."""
        given = self.each_model(correct, "correct")
        right = np.zeros(len(rows.floor), bool)
        for place, name in enumerate(self.names):
            answered = answered_by(rows, place)
            if not answered.any():
                continue
            with naming(name):
                column = _blank(len(right))
                if name in given:
                    column = as_labels(given[name], "correct", len(right))
                unknown = answered & (column.codes < 0)
                if unknown.any():
                    raise InputError(
                        f"it decides {row_number(int(unknown.argmax()))}, but correct does not say "
                        "whether it was right; give that for every row that reaches the model"
                    )
                right[answered] = as_correct(column[answered], int(answered.sum()))
        return right

    def ceiling(self, query: Query) -> tuple[Floats, Reasons]:
        rows = self.assess(query)
        assert rows.model is not None
        queries = zip(self.stages, self.queries(query), strict=True)
        each = np.array([stage.fit.ceiling(its_query)[0] for stage, its_query in queries])
        return each[rows.model.codes, np.arange(len(rows.floor))], rows.reasons

    def check_override(self, targets: Targets) -> None:
        raise InputError(
            f"a cascade holds only at its own target, {self.header.targets}, since that decides "
            "which rows reach each model; leave target= (--target) out, or fit it again"
        )

    @property
    def classes(self) -> tuple[Label, ...]:
        return distinct(label for stage in self.stages for label in stage.fit.classes)

    @property
    def by_prediction(self) -> bool:
        return all(stage.fit.by_prediction for stage in self.stages)

    @property
    def profile(self) -> Profile | None:
        return self.stages[0].fit.profile

    @property
    def routes(self) -> tuple[str, ...]:
        return tuple(map(Stage.route, self.stages[:-1], self.names[1:]))

    @property
    def lowerings(self) -> tuple[str, ...]:
        return tuple(
            f"At {stage.name!r}: {words}" for stage in self.stages for words in stage.fit.lowerings
        )

    def cutoffs(self, targets: Targets) -> Cutoffs:
        each = [
            replace(cutoff, model=stage.name, share=cutoff.share * stage.reached)
            for stage in self.stages
            for cutoff in stage.fit.cutoffs(targets).each
        ]
        return Cutoffs("its score", self.stages[0].fit.cutoffs(targets).whose, each)

    def facts(self) -> dict[str, Any]:
        return {
            "models": self.names,
            "left_out": self.left_out or None,
            "score_columns": {
                stage.name: ", ".join(dict(stage.fit.header.columns).get("score", ()))
                for stage in self.stages
            },
            "groups": self.stages[0].fit.curves.groups.by or None,
        }

    def contents(self) -> dict[str, Any]:
        stages = {str(place): stage.contents() for place, stage in enumerate(self.stages)}
        return {"models": self.names, "left_out": self.left_out, "stages": stages}

    @classmethod
    def read(cls, header: Header, file: Contents) -> Self:
        names = file.texts("models")
        file.require(0 < len(names) == len(set(names)), "models")
        stages = tuple(
            Stage.read(name, file.section("stages").section(str(place)), name == names[-1])
            for place, name in enumerate(names)
        )
        file.require(header.targets.common, "target")
        file.require(all(stage.fit.header.targets == header.targets for stage in stages), "target")
        file.require(len({bool(stage.fit.input("by")) for stage in stages}) == 1, "stages")
        return cls(header, stages, file.texts("left_out"))


def stages_of(fit: Fit) -> tuple[Stage, ...]:
    """Empty unless it is a cascade."""
    return fit.stages if isinstance(fit, CascadeFit) else ()


def seen_by(decided: Decisions, place: int) -> Decisions:
    """A cascade's decisions, with the floors, scores and groups of one of its stages."""
    assert decided.assessment.model is not None
    passed_on = decided.assessment.model.codes > place
    reasons = np.where(passed_on, np.int8(Reason.LOW_FLOOR), decided.reasons)
    return Decisions(decided.assessment.stages[place], reasons)


def answered_by(rows: Assessment, place: int) -> Bools:
    """The rows whose floor comes from this stage."""
    assert rows.model is not None
    return np.asarray((rows.model.codes == place) & (rows.reasons != Reason.NEXT_MODEL))


def _blank(count: int) -> Labels:
    return Labels((), np.full(count, -1))


class CascadeCertificate(Certificate):
    """Floors for a chain of models. New rows, and any `predictions`, are dicts by model.

    A later model may be left out, or have NaN or None where it has not run. `decide` adds the
    column `model`: the one that answered or, with the reason "next model", the one to ask.
    """

    _fit: CascadeFit

    @property
    def models(self) -> tuple[str, ...]:
        """The models that it asks, in order."""
        return self._fit.names

    def explain(
        self,
        row: Any,
        *,
        predictions: Any = None,
        by: Column | None = None,
        features: Any = None,
        context: Any = None,
        unit: Column | None = None,
    ) -> Explanation:
        """Why each earlier model passed one row on, and the evidence behind its floor."""
        fit = self._fit
        scores = {name: one_row(score) for name, score in fit.each_model(row, "row").items()}
        query = fit.query(scores, predictions, by, features, context, unit)
        rows = fit.assess(query)
        if len(rows.floor) != 1:
            raise InputError(f"explain takes one row, not {len(rows.floor):,}")
        assert rows.model is not None
        place = int(rows.model.codes[0])
        stage = fit.stages[place]
        passed = ""
        if place:
            passed = f"Passed on by {in_words([repr(name) for name in fit.names[:place]])}. "
        if rows.reasons[0] == Reason.NEXT_MODEL:
            return Explanation(0.0, None, f"{passed}Floor 0 so far: ask {stage.name!r} next.")
        its_query = fit.queries(query)[place]
        found = as_certificate(stage.fit).explain(
            its_query.new, predictions=its_query.predictions, by=by
        )
        return replace(found, text=f"{passed}At {stage.name!r}: {found.text}")


as_certificate.register(CascadeFit, CascadeCertificate)
