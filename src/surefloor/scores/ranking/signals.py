"""An outlier gate and a learned ranking ahead of the curves. Proof: docs/proofs/signals.md."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from surefloor.certificate import (
    Assessment,
    Clause,
    Contents,
    Explanation,
    Input,
    Query,
    Reason,
    Topic,
    prediction_input,
)
from surefloor.certificate.assessment import Reasons
from surefloor.certificate.profile import limits
from surefloor.data.arrays import Floats, finite_rows, require_rows
from surefloor.data.labels import Labels
from surefloor.data.rows import take
from surefloor.errors import counted, in_words
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.intake.extractor import ScoreExtractor
from surefloor.scores.intake.rows import ScoredRows
from surefloor.scores.parts import Axis, Part, Ranked
from surefloor.scores.ranking.distances import Distances
from surefloor.scores.ranking.model import LogRanking, Ranking
from surefloor.scores.ranking.reference import Reference
from surefloor.scores.view import RankingView, StepView

FEWEST_ROWS = 50  # below this, no rows are set aside, and there is no gate
_FARTHEST = 1e6  # in standard deviations
_OUTDATED = (
    "this certificate's distance signals are from an earlier release, whose ranking could give too "
    "high a floor to a row with many duplicates. Its floors are unchanged; fit it again"
)
_FEW_VALUES = (
    "this certificate is from an earlier release, and its ranking combines a signal that has few "
    "values ({}), so its floors may be too high. They are unchanged; fit it again, and give any "
    "rating or pass/fail score as by= (--by)"
)


@dataclass(frozen=True)
class Signals(Part):
    """Several scores, or each row's distance to training rows, fixed before any label counts."""

    name: ClassVar[str] = "signals"
    reference: Reference | None
    farthest: float | None  # the gate: how far a row may lie from its nearest training row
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

    def _ranks(self, scores: Floats, near: Distances | None) -> tuple[Floats, Reasons]:
        """Each row's place in the ranking, and its reason to have none."""
        rank = (
            scores[:, 0] if self.ranking is None else self.ranking.rank(self.columns(scores, near))
        )
        usable, passed = finite_rows(scores), np.isfinite(rank)
        if near is not None:
            usable &= ~np.isnan(near.nearest)
            passed &= near.nearest <= (np.inf if self.farthest is None else self.farthest)
        return rank, np.where(usable, Reason.OUTLIER.where(~passed), np.int8(Reason.BAD_VALUE))

    def _limits(self, reader: ScoreExtractor) -> tuple[tuple[float, float], ...]:
        """Of each score that counts."""
        ends = [(self.lowest, self.highest)]
        if isinstance(self.ranking, Ranking):
            ends += self.ranking.knots[1 : reader.width, [0, -1]].tolist()
        return tuple(limits(low, high) for low, high in ends)

    def rank(self, reader: ScoreExtractor, query: Query, rows: Ranked) -> Ranked:
        scores = reader.all_scores(query.new, rows.score)
        rank, reasons = self._ranks(scores, self.distances(query.features, rows.predictions))
        beyond = np.zeros(len(scores), dtype=bool)
        for column, (low, high) in zip(scores.T, self._limits(reader), strict=False):
            beyond |= (column < low) | (column > high)
        return Ranked(np.where(reasons, np.nan, rank), rows.predictions, beyond, reasons)

    def applied(self, rows: ScoredRows) -> ScoredRows:
        scores = rows.score[:, None] if rows.scores is None else rows.scores
        rank, reasons = self._ranks(scores, self.distances(rows.features, rows.predictions))
        return take(replace(rows, score=rank, scores=None, features=None), reasons == 0)

    def inputs(self, reader: ScoreExtractor) -> tuple[Input, ...]:
        if self.reference is None:
            return ()
        features = Input("features", "features", "numbers", self.reference.names or ())
        return features, prediction_input(reader.own_predictions or reader.outputs is None)

    def axis(self, reader: ScoreExtractor, axis: Axis) -> Axis:
        if self.ranking is not None:  # it rises with accuracy, whichever way the score runs
            return Axis("the learned ranking", 1, banded=True)
        return axis if reader.width == 1 else Axis("the first score", axis.sign)

    def clauses(self) -> tuple[Clause, ...]:
        if self.farthest is None:
            return ()
        return (
            Clause(Topic.GATE, "the row passed the outlier gate"),
            Clause(Topic.SCOPE, "among rows that pass the outlier gate"),
        )

    def explain(self, curves: Curves, row: Assessment, so_far: Explanation) -> Explanation:
        if self.ranking is None or not so_far.floor:
            return so_far
        return replace(so_far, text=f"{so_far.text} These scores are those of the learned ranking.")

    def view(self, reader: ScoreExtractor, view: StepView) -> StepView:
        view = replace(view, limits=self._limits(reader))
        if self.reference is not None:
            view = replace(view, reader=None)
        elif isinstance(own := self.ranking, Ranking):
            view = replace(view, ranking=RankingView(own.knots, own.normal, own.weights))
        if self.farthest is not None:
            view = replace(view, about_rows=f"{view.about_rows}, outliers left out")
        if self.ranking is None:
            return view
        about = f"The ranking score combines {in_words(self.names(reader))}."
        return replace(view, score_name="ranking score", about_score=about)

    def names(self, reader: ScoreExtractor) -> list[str]:
        distances = ["the trust score", "the distance to the predicted class"]
        return [*reader.score_names, *(distances if self.reference else [])]

    def coarse(self, reader: ScoreExtractor) -> list[str]:
        """The signals that give whole cells of rows a rank of their own, by having few values."""
        if not isinstance(self.ranking, Ranking):
            return []
        few = self.ranking.has_few_values()
        if reader.width == 1:  # distances spread the rows of one score over many ranks
            return self.names(reader) if few.all() else []
        return [name for name, own in zip(reader.score_names, few, strict=False) if own]

    def caveats(self, reader: ScoreExtractor) -> tuple[str, ...]:
        if coarse := self.coarse(reader):
            return (_FEW_VALUES.format(in_words(coarse)),)
        return (_OUTDATED,) if self.reference and self.least_distance is None else ()

    def facts(self, reader: ScoreExtractor, curves: Curves) -> dict[str, Any]:
        names = self.names(reader)
        facts: dict[str, Any] = {"last_accepted_score": None}
        facts["ranking"] = f"learned from {in_words(names)}"
        if self.ranking is None:
            facts["ranking"] = f"{names[0]} alone (there were too few rows or errors to learn more)"
        elif isinstance(self.ranking, Ranking):
            facts["weights"] = dict(zip(names, self.ranking.weights.round(3).tolist(), strict=True))
        if self.reference is None:
            return facts
        points = self.reference.known.points
        return facts | {
            "features": self.reference.names or points.shape[1],
            "outlier_gate": f"none (it needs {FEWEST_ROWS} labelled rows)"
            if self.farthest is None
            else f"over {self.farthest:.4g} standard deviations from every training row kept",
        }

    def remarks(self, reader: ScoreExtractor, view: StepView) -> tuple[str, ...]:
        if not isinstance(self.ranking, Ranking):
            return ()
        weights = zip(self.names(reader), self.ranking.weights.round(3), strict=True)
        named = ", ".join(f"{name} {weight:g}" for name, weight in weights)
        return (f"Weights in the ranking: {named}.",)

    def privacy(self) -> str | None:
        if self.reference is None:
            return None
        held = counted(len(self.reference.known.points), "training row")
        return f"this certificate holds {held}; protect it as you protect that data"

    def contents(self) -> dict[str, Any]:
        return {
            "reference": self.reference and self.reference.contents(),
            "gate": self.farthest,
            "ranking": self.ranking and self.ranking.contents(),
            "lowest": self.lowest,
            "highest": self.highest,
            "least_distance": self.least_distance,
        }

    @classmethod
    def read(cls, reader: ScoreExtractor, file: Contents) -> Self:
        reference = Reference.read(file.section("reference")) if file.has("reference") else None
        file.require(reference or reader.width > 1, "reference")
        clipped = file.has("least_distance")
        ranking: Ranking | LogRanking | None = None
        if file.has("ranking") and reference and not clipped:
            file.require(reader.width == 1, "ranking")
            ranking = LogRanking.read(file.section("ranking"))
        elif file.has("ranking"):
            ranking = Ranking.read(file.section("ranking"), reader.width + (2 if reference else 0))
        return cls(
            reference,
            file.number("gate", 0) if file.has("gate") else None,
            ranking,
            file.number("lowest"),
            file.number("highest", file.number("lowest")),
            file.number("least_distance", 1e-300, _FARTHEST) if clipped else None,
        )
