"""A gate and a learned ranking ahead of the band. Proof: docs/proofs/signals.md."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from surefloor.certificate import (
    Assessment,
    Contents,
    Explanation,
    Header,
    Input,
    Query,
    Reason,
    Targets,
    prediction_input,
)
from surefloor.certificate.assessment import Reasons
from surefloor.certificate.profile import limits, out_of_range
from surefloor.curves.curves import Curves
from surefloor.curves.fit import CurveFit
from surefloor.curves.reader import Reader
from surefloor.curves.view import RankingView, StepView
from surefloor.data.arrays import Bools, Floats, finite_rows, require_rows
from surefloor.data.labels import Labels
from surefloor.errors import counted
from surefloor.methods.scores.distances import Distances
from surefloor.methods.scores.ranking import LogRanking, Ranking
from surefloor.methods.scores.reference import Reference

FEWEST_ROWS = 50  # below this, no rows are set aside, and there is no gate
_FARTHEST = 1e6  # in standard deviations
_OUTDATED = (
    "this certificate's distance signals are from an earlier release, whose ranking could give a "
    "much-repeated row too high a floor. Its floors are unchanged; it should be fitted again"
)


@dataclass(frozen=True)
class Signals:
    """Everything that is fixed before the band sees a label."""

    reference: Reference | None
    gate: float | None  # the farthest that a row may lie from its nearest training row
    ranking: Ranking | LogRanking | None  # None: the first score alone
    lowest: float  # of the first score
    highest: float
    least_distance: float | None = None  # shorter ones count as this; None in format version 1

    def distances(self, features: Any, predictions: Labels | None) -> Distances | None:
        if self.reference is None or predictions is None:
            return None
        values = self.reference.features(features)
        require_rows(len(values), len(predictions), "features")
        found = self.reference.distances(values, predictions)
        return replace(found, nearest=np.where(finite_rows(values), found.nearest, np.nan))

    def columns(self, scores: Floats, near: Distances | None) -> Floats:
        """The signals that the ranking takes."""
        if near is None:
            return scores
        if self.least_distance is None:
            return np.column_stack([scores, near.own, near.other])
        own, other = np.clip([near.own, near.other], self.least_distance, _FARTHEST)
        return np.column_stack([scores, other / own, own])

    def rank(self, scores: Floats, near: Distances | None) -> tuple[Floats, Reasons]:
        """Each row's place in the ranking, and its reason to have none."""
        rank = (
            scores[:, 0] if self.ranking is None else self.ranking.rank(self.columns(scores, near))
        )
        usable, passed = finite_rows(scores), np.isfinite(rank)
        if near is not None:
            usable &= ~np.isnan(near.nearest)
            passed &= near.nearest <= (np.inf if self.gate is None else self.gate)
        return rank, np.where(usable, Reason.OUTLIER.where(~passed), np.int8(Reason.BAD_VALUE))

    def band_reader(self, reader: Reader) -> Reader:
        # A learned ranking rises with accuracy, whichever way the score runs.
        return reader if self.ranking is None else replace(reader, reverse=False)


@dataclass(frozen=True, eq=False, repr=False)
class SignalFit(CurveFit):
    """Floors from several scores, or from each row's distance to training rows that it holds."""

    kind: ClassVar[str] = "signals"
    signals: Signals

    @property
    def sign(self) -> int:
        return self.signals.band_reader(self.reader).sign

    @property
    def caveats(self) -> tuple[str, ...]:
        outdated = self.signals.reference and self.signals.least_distance is None
        return (_OUTDATED,) if outdated else ()

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        if (reference := self.signals.reference) is None:
            return super().inputs
        features = Input("features", "features", "numbers", reference.names or ())
        predictions = prediction_input(self.reader.own_predictions or not self.predicts)
        return self.reader.input(), *self.curves.groups.inputs(), features, predictions

    def rank(
        self, query: Query, score: Floats, predictions: Labels | None
    ) -> tuple[Floats, Bools, Reasons]:
        signals, scores = self.signals, self.reader.all_scores(query.new, score)
        rank, reasons = signals.rank(scores, signals.distances(query.features, predictions))
        beyond = out_of_range(score, signals.lowest, signals.highest)
        if isinstance(signals.ranking, Ranking):
            for column, knots in zip(scores.T[1:], signals.ranking.knots[1:], strict=False):
                beyond |= out_of_range(column, knots[0], knots[-1])
        return np.where(reasons, np.nan, rank), beyond, reasons

    def explain(self, row: Assessment) -> Explanation:
        explanation = super().explain(row)
        if self.signals.ranking is None or not explanation.floor:
            return explanation
        text = f"{explanation.text} These scores are those of the learned ranking."
        return replace(explanation, text=text)

    def step_view(self, targets: Targets) -> StepView:
        view = super().step_view(targets)
        if self.signals.reference is not None:
            view = replace(view, reader=None)
        elif isinstance(learned := self.signals.ranking, Ranking):
            ends = [(self.signals.lowest, self.signals.highest), *learned.knots[1:, [0, -1]]]
            ranges = tuple(limits(float(low), float(high)) for low, high in ends)
            ranking = RankingView(learned.knots, learned.normal, learned.weights, ranges)
            view = replace(view, ranking=ranking)
        if self.signals.gate is not None:
            view = replace(view, about_rows=f"{view.about_rows}, outliers left out")
        if self.signals.ranking is None:
            return view
        about = f"The ranking score combines {self._signals_in_words()}."
        return replace(view, score_name="ranking score", about_score=about)

    def _signal_names(self) -> list[str]:
        distances = ["the trust score", "the distance to the predicted class"]
        return [*self.reader.score_names, *(distances if self.signals.reference else [])]

    def _signals_in_words(self) -> str:
        *others, last = self._signal_names()
        return f"{', '.join(others)} and {last}"

    def facts(self) -> dict[str, Any]:
        signals, names = self.signals, self._signal_names()
        facts = super().facts() | {"last_accepted_score": None}
        facts["ranking"] = f"learned from {self._signals_in_words()}"
        if signals.ranking is None:
            facts["ranking"] = f"{names[0]} alone (there were too few rows or errors to learn more)"
        elif isinstance(signals.ranking, Ranking):
            facts["weights"] = dict(
                zip(names, signals.ranking.weights.round(3).tolist(), strict=True)
            )
        if signals.reference is None:
            return facts
        points = signals.reference.known.points
        return facts | {
            "features": signals.reference.names or points.shape[1],
            "outlier_gate": f"none (it needs {FEWEST_ROWS} labelled rows)"
            if signals.gate is None
            else f"over {signals.gate:.4g} standard deviations from every training row kept",
            "privacy": f"this certificate holds {counted(len(points), 'training row')}; "
            "share it only as you would share them",
        }

    def contents(self) -> dict[str, Any]:
        signals = self.signals
        return super().contents() | {
            "reference": signals.reference and signals.reference.contents(),
            "gate": signals.gate,
            "ranking": signals.ranking and signals.ranking.contents(),
            "lowest": signals.lowest,
            "highest": signals.highest,
            "least_distance": signals.least_distance,
        }

    @classmethod
    def read(cls, header: Header, file: Contents) -> Self:
        reader = Reader.restore(file.section("reader"))
        reference = Reference.read(file.section("reference")) if file.has("reference") else None
        file.require(reference or reader.width > 1, "reference")
        clipped = file.has("least_distance", since=2)
        ranking: Ranking | LogRanking | None = None
        if file.has("ranking") and reference and not clipped:
            file.require(reader.width == 1, "ranking")
            ranking = LogRanking.read(file.section("ranking"))
        elif file.has("ranking"):
            ranking = Ranking.read(file.section("ranking"), reader.width + (2 if reference else 0))
        signals = Signals(
            reference,
            file.number("gate", 0) if file.has("gate") else None,
            ranking,
            file.number("lowest"),
            file.number("highest", file.number("lowest")),
            file.number("least_distance", 1e-300, _FARTHEST) if clipped else None,
        )
        return cls(header, reader, Curves.read(file.section("curves"), not header.sampled), signals)
