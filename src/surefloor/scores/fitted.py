"""Floors on one score, once fitted: a claim, its curves, and any parts that stand before them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np

from surefloor.certificate import (
    Assessment,
    Contents,
    Explanation,
    Fit,
    Header,
    Input,
    Query,
    Reason,
    Targets,
    Topic,
)
from surefloor.certificate.assessment import MEANINGS, Reasons
from surefloor.certificate.cutoffs import Cutoffs
from surefloor.certificate.fit import WeakSegment
from surefloor.certificate.profile import Profile
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.labels import Label, Labels
from surefloor.errors import InputError, warn
from surefloor.scores.evidence.curves import REFIT_WARNING, Curves
from surefloor.scores.groups.claim import Axis, Claim
from surefloor.scores.groups.right import RightPrediction
from surefloor.scores.groups.risk import TwoLabels
from surefloor.scores.intake.extractor import ScoreExtractor
from surefloor.scores.parts import Part
from surefloor.scores.view import REWEIGHTED, StepView

_CLAIMS: dict[str, type[Claim]] = {claim.name: claim for claim in (RightPrediction, TwoLabels)}
# What a fit may hold, in the order in which it applies. By name, so that loading stays light.
PARTS = {
    "whole": "surefloor.scores.whole:Whole",
    "signals": "surefloor.scores.ranking.signals:Signals",
    "additive": "surefloor.scores.evidence.additive:Additive",
    "segments": "surefloor.scores.segments.gate:WeakSegments",
    "classes": "surefloor.scores.guard.classes:ClassGate",
}
_LIMITED = (
    "The limit on misses holds at the fit's target and above. A lower target needs a new fit, "
    "which may accept far less than is shown."
)


def axis_of(claim: Claim, parts: Iterable[Part]) -> Axis:
    axis = claim.axis
    for part in parts:
        axis = part.axis(claim.reader, axis)
    return axis


@dataclass(frozen=True, eq=False, repr=False)
class CurveFit(Fit):
    """A new row is read, ranked, placed on its group's curve, and then gated."""

    claim: Claim
    curves: Curves
    parts: tuple[Part, ...] = field(default=(), kw_only=True)

    def assess(self, query: Query) -> Assessment:
        claim = self.claim
        curves = self.curves
        values, ranked = claim.scores(query)
        by = curves.groups.code(query.by, len(ranked.score))
        for part in self.parts:
            ranked = part.rank(claim.reader, query, ranked)
        group, reasons = curves.groups.place(ranked.score, by, ranked.predictions, ranked.reasons)
        targets = query.targets or self.header.targets
        floor, predictions, classes = claim.floors(
            curves, query, targets, ranked, by, group, reasons
        )
        rows = Assessment(
            floor=floor,
            reasons=reasons,
            predictions=predictions,
            target_classes=classes,
            values=values,
            score=ranked.score,
            signals=ranked.signals,
            group=group,
            by=by,
            lowered=curves.lowered_at(ranked.score, group),
        )
        for part in self.parts:
            rows = rows.stopped(part.gate(query, rows))
        if query.check_range:
            beyond = ranked.out_of_range
            if beyond is None:
                beyond = curves.profile.out_of_range(ranked.score)
            rows = rows.stopped(Reason.OUT_OF_RANGE.where(beyond))
        for part in self.parts:
            rows = part.together(query, rows)
        return rows

    def class_floors(self, query: Query) -> Assessment:
        if not self.all_labels:
            return super().class_floors(query)
        each = [self.assess(replace(query, predictions=label)) for label in self.all_labels]
        reasons = np.max([rows.reasons for rows in each], axis=0)
        return Assessment(np.column_stack([rows.floor for rows in each]), reasons)

    def ceiling(self, query: Query) -> tuple[Floats, Reasons]:
        rows = self.assess(query)
        ceiling = self.claim.ceiling(self.curves, rows)
        for part in self.parts:
            ceiling = part.ceiling(ceiling)
        return ceiling, rows.reasons

    @property
    def has_class_floors(self) -> bool:
        return bool(self.all_labels)

    @property
    def reader(self) -> ScoreExtractor:
        return self.claim.reader

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        added = (declared for part in self.parts for declared in part.inputs(self.reader))
        inputs = {
            declared.keyword: declared
            for declared in (*self.claim.inputs(self.curves.groups), *added)
        }
        return tuple(
            sorted(inputs.values(), key=lambda declared: declared.keyword == "predictions")
        )

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.claim.classes(self.curves.groups)

    @property
    def predicts(self) -> bool:
        return self.claim.predicts

    @property
    def by_prediction(self) -> bool:
        return bool(self.curves.groups.classes)

    @property
    def all_labels(self) -> tuple[Label, ...]:
        return self.claim.all_labels

    @property
    def profile(self) -> Profile | None:
        # With units, or where a hit may have any label, nothing says which rows were thinned out.
        hits_have_one_label = self.by_prediction or self.all_labels
        unknown = self.header.sampled and (self.header.per_unit or not hits_have_one_label)
        return None if unknown else self.curves.profile

    @property
    def caveats(self) -> tuple[str, ...]:
        return tuple(caveat for part in self.parts for caveat in part.caveats(self.reader))

    @property
    def privacy(self) -> str | None:
        return next(filter(None, (part.privacy() for part in self.parts)), None)

    @property
    def remarks(self) -> tuple[str, ...]:
        view = self.step_view(self.header.targets)
        return tuple(remark for part in self.parts for remark in part.remarks(self.reader, view))

    @property
    def lowerings(self) -> tuple[str, ...]:
        view = self.step_view(self.header.targets)
        zones = [view.in_words(side, zone) for side in view.sides for zone in side.lowered]
        return *zones, *(words for part in self.parts for words in part.lowerings())

    @property
    def segments(self) -> tuple[WeakSegment, ...] | None:
        view = self.step_view(self.header.targets)
        listed = (part.segments(view) for part in self.parts)
        return next((segments for segments in listed if segments is not None), None)

    @property
    def sign(self) -> int:
        """Turns a score of the curves into the user's."""
        return axis_of(self.claim, self.parts).sign

    def explain(self, row: Assessment) -> Explanation:
        explanation = Explanation(float(row.floor[0]), row.prediction_at(0), "")
        if self._counts_rows:
            explanation = self.claim.explain(self.curves, row, self.sign, bool(self.header.sampled))
        for part in reversed(self.parts):
            explanation = part.explain(self.curves, row, explanation)
        if row.lowered is None or not row.lowered[0]:
            return explanation
        why = MEANINGS[Reason(row.lowered[0])]
        return replace(explanation, text=f"{explanation.text} It was lowered, because {why}.")

    def cause(self, query: Query, row: Assessment) -> str:
        return "".join(part.cause(query, row) for part in self.parts)

    @property
    def _counts_rows(self) -> bool:
        return all(part.counts_rows for part in self.parts)

    def fingerprint(self, rows: Assessment, truth: Labels | None, right: Bools | Ints) -> int:
        assert rows.values is not None
        return self.claim.fingerprint(rows.values.values, truth, right)

    def check_override(self, targets: Targets) -> None:
        if self.header.guarantee.has(Topic.CASCADE):
            raise InputError(
                "a stage of a cascade holds only at its own target, since that decides which rows "
                "reach each model; leave target= (--target) out, or fit the cascade again"
            )
        asked, fitted = (
            self.claim.targets(self.curves.groups, levels)
            for levels in (targets, self.header.targets)
        )
        self._require_limits_kept(targets)
        if asked != fitted and self._counts_rows:
            warn(REFIT_WARNING)

    def _require_limits_kept(self, targets: Targets) -> None:
        """The limits on misses were proven for the fit's targets, and so for any higher ones."""
        if not self.header.max_miss:
            return
        groups = self.curves.groups
        fitted = self.claim.view(self.curves, self.header.targets).sides
        asked = self.claim.view(self.curves, targets).sides
        for (label, _), (side, other), group in product(
            self.header.max_miss.by_class, zip(fitted, asked, strict=True), range(len(groups))
        ):
            is_lower = (other.targets[group] or 1) < (side.targets[group] or 1)
            if is_lower and side.can_miss(label, groups, group):
                raise InputError(
                    f"a lower target than the fit's ({self.header.targets}) would void its limit "
                    f"on misses of {label!r}; fit again with the lower target"
                )

    def step_view(self, targets: Targets) -> StepView:
        about = REWEIGHTED if self.header.sampled else ""
        view = replace(
            self.claim.view(self.curves, targets), sign=self.sign, about_rows=about,
            labels=self.curves.rows, observed=self.curves.profile,
        )  # fmt: skip
        if self.header.max_miss:
            view = replace(view, about_target=_LIMITED)
        for part in self.parts:
            view = part.view(self.reader, view)
        return view

    def views(self, targets: Targets) -> tuple[object, ...]:
        return (self.step_view(targets),)

    def cutoffs(self, targets: Targets) -> Cutoffs:
        view = self.step_view(targets)
        main = self.inputs[0]
        score = view.score_name
        if not view.about_score and main.shape == "outputs":
            score = "the model’s probability"
        elif not view.about_score and (names := dict(self.header.columns).get(main.role)):
            score = f"“{names[0]}”"
        elif not view.about_score and main.shape == "numbers":
            score = "the first score"
        return view.cutoffs(score)

    def facts(self) -> dict[str, Any]:
        facts = self.claim.facts(self.curves, self.header, self.sign)
        for part in self.parts:
            facts |= part.facts(self.reader, self.curves)
        return facts

    def contents(self) -> dict[str, Any]:
        contents = self.claim.contents() | {"curves": self.curves.contents()}
        for part in self.parts:
            contents |= part.contents()
        return contents


class ScoreFit(CurveFit):
    """Floors from one fit, as against those of a campaign."""

    @property
    def names(self) -> list[str]:
        """Of its claim, and then of its parts."""
        return [self.claim.name, *(part.name for part in self.parts)]

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.claim.name

    def contents(self) -> dict[str, Any]:
        return super().contents() | {"parts": self.names}

    @classmethod
    def read(cls, header: Header, file: Contents) -> Self:
        names = file.texts("parts")
        file.require(names and names[0] in _CLAIMS, "parts")
        claim_name, *part_names = names
        file.require_known(part_names, PARTS, "part")
        file.require(part_names == [name for name in PARTS if name in part_names], "parts")
        file.require(header.whole == ("whole" in part_names), "parts")
        part_types = [resolve_name(PARTS[name]) for name in part_names]

        counted = not header.sampled and all(part.counts_rows for part in part_types)
        curves = Curves.read(file.section("curves"), counted)
        file.require(curves.rows.any(), "curves")
        claim = _CLAIMS[claim_name].read(file, curves.groups)
        file.require(claim.reader.width == 1 or "signals" in part_names, "reader")
        parts = tuple(part.read(claim.reader, file) for part in part_types)
        return cls(header, claim, curves, parts=parts)
