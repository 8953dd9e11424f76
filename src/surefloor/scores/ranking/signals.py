"""An outlier gate and a learned ranking ahead of the curves. Proof: docs/proofs/signals.md."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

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
from surefloor.data.arrays import Bools, Floats, finite_rows, require_rows
from surefloor.data.batches import take
from surefloor.data.labels import Labels
from surefloor.errors import counted, in_words
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.groups.claim import Axis, Ranked
from surefloor.scores.intake.extractor import ScoredRows, ScoreExtractor
from surefloor.scores.parts import Part
from surefloor.scores.ranking.distances import Distances
from surefloor.scores.ranking.model import Ranking
from surefloor.scores.ranking.opinion import Opinion
from surefloor.scores.ranking.reference import Reference
from surefloor.scores.view import RankingView, StepView

FEWEST_ROWS_FOR_A_GATE = 50
_FARTHEST = 1e6  # in standard deviations
_DISTANCES = ("the trust score", "the distance to the predicted class")


def all_scores(rows: ScoredRows) -> Floats:
    """A column for each score, be there only one."""
    return rows.score[:, None] if rows.scores is None else rows.scores


def lengths(features: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", features, features)))


class _Measured(NamedTuple):
    columns: Floats  # the signals that the ranking takes
    reasons: Reasons  # why a row has no rank
    out_of_range: Bools  # by its features


@dataclass(frozen=True, kw_only=True)
class Signals(Part):
    """How a row's scores and features become its rank, fixed before any label counts."""

    name: ClassVar[str] = "signals"
    lowest: float  # of the first score
    highest: float
    ranking: Ranking | None = None  # None: the first score alone
    had_features: bool = False  # then new rows may bring them, even if nothing reads them
    opinion: Opinion | None = None
    reference: Reference | None = None
    farthest: float | None = None  # the gate: how far a row may lie from the reference
    least_distance: float = 1.0  # shorter ones count as this
    shortest: float = 0.0  # a shorter vector of features is out of range
    withdrawn: str | None = None  # why every floor is 0, if the ranking is known to be faulty

    # What it does to rows.

    def distances(self, features: Any, predictions: Labels | None) -> Distances:
        assert self.reference is not None and predictions is not None
        values = self.reference.read_features(features)
        require_rows(len(values), len(predictions), "features")
        found = self.reference.distances(values, predictions)
        return replace(found, nearest=np.where(finite_rows(values), found.nearest, np.nan))

    def from_distances(self, near: Distances) -> Floats:
        predicted = np.clip(near.predicted, self.least_distance, _FARTHEST)
        other = np.clip(near.other, self.least_distance, _FARTHEST)
        return np.column_stack([other / predicted, predicted])

    def _measured(self, scores: Floats, features: Any, predictions: Labels | None) -> _Measured:
        columns = scores
        usable = finite_rows(scores)
        outlier = beyond = np.zeros(len(scores), bool)
        if self.reference is not None:
            values = self.reference.read_features(features)
            near = self.distances(values, predictions)
            beyond = self._too_short(values)
            columns = np.column_stack([scores, self.from_distances(near)])
            usable &= ~np.isnan(near.nearest)
            if self.farthest is not None:
                outlier = near.nearest > self.farthest
        elif self.opinion is not None:
            values = self.opinion.space.read_features(features)
            require_rows(len(values), len(scores), "features")
            opinions, beyond = self.opinion.consult(values, predictions)
            beyond = beyond | self._too_short(values)
            columns = np.column_stack([scores, opinions])
            usable = finite_rows(columns)
            if self.opinion.classes and predictions is not None:
                usable &= predictions.codes >= 0
        reasons = np.where(usable, Reason.OUTLIER.where(outlier), np.int8(Reason.BAD_VALUE))
        return _Measured(columns, reasons, beyond)

    def _too_short(self, features: Floats) -> Bools:
        return lengths(features) < self.shortest if self.shortest else np.zeros(len(features), bool)

    def _ranks(self, measured: _Measured) -> Floats:
        columns = measured.columns
        rank = columns[:, 0] if self.ranking is None else self.ranking.rank(columns)
        return np.where(measured.reasons, np.nan, rank)

    def _limits(self, reader: ScoreExtractor) -> tuple[tuple[float, float], ...]:
        """Of each score that counts."""
        ends = [(self.lowest, self.highest)]
        if self.ranking is not None:
            ends += self.ranking.knots[1 : reader.width, [0, -1]].tolist()
        return tuple(limits(low, high) for low, high in ends)

    def rank(self, reader: ScoreExtractor, query: Query, rows: Ranked) -> Ranked:
        scores = reader.all_scores(query.new, rows.score)
        measured = self._measured(scores, query.features, rows.predictions)
        beyond = measured.out_of_range
        for column, (low, high) in zip(scores.T, self._limits(reader), strict=False):
            beyond = beyond | (column < low) | (column > high)
        return Ranked(
            score=self._ranks(measured),
            predictions=rows.predictions,
            out_of_range=beyond,
            reasons=measured.reasons,
            signals=measured.columns,
        )

    def applied(self, rows: ScoredRows) -> ScoredRows:
        measured = self._measured(all_scores(rows), rows.features, rows.predictions)
        ranked = replace(rows, score=self._ranks(measured), scores=None, features=None, truth=None)
        return take(ranked, measured.reasons == 0)

    # How it describes itself.

    def inputs(self, reader: ScoreExtractor) -> tuple[Input, ...]:
        features = Input("features", "features", "numbers")
        predictions = prediction_input(reader.own_predictions or reader.outputs is None)
        if self.reference is not None:
            return replace(features, columns=self.reference.names or ()), predictions
        if self.opinion is not None:
            features = replace(features, columns=self.opinion.space.names or ())
            return (features, predictions) if self.opinion.classes else (features,)
        # A program must not need to know which of the two rankings won.
        return (replace(features, required=False),) if self.had_features else ()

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
        if self.withdrawn is not None:
            return replace(so_far, text=f"Floor 0: {self.withdrawn}.")
        if self.ranking is None:
            return so_far
        text = so_far.text
        if so_far.floor:
            text += " These scores are those of the learned ranking."
        if self.opinion is not None and row.signals is not None:
            # Each term is about 0 for the middle row of those that taught.
            shift = sum(self.ranking.terms(row.signals)[-len(self.opinion.names) :])
            text += f" {self.opinion.in_words(row.signals[0], raised=bool(shift > 0))}"
        return replace(so_far, text=text)

    def view(self, reader: ScoreExtractor, view: StepView) -> StepView:
        ranking = self.ranking
        view = replace(view, limits=self._limits(reader))
        if self.reference is not None or self.opinion is not None:
            view = replace(view, reader=None)
        elif ranking is not None:
            exported = RankingView(ranking.knots, ranking.normal, ranking.weights)
            view = replace(view, ranking=exported)
        if self.farthest is not None:
            view = replace(view, about_rows=f"{view.about_rows}, outliers left out")
        if ranking is None:
            return view
        about = f"The ranking score combines {in_words(self.names(reader))}."
        return replace(view, score_name="ranking score", about_score=about)

    def names(self, reader: ScoreExtractor) -> list[str]:
        """Of the signals."""
        if self.reference is not None:
            return [*reader.score_names, *_DISTANCES]
        return [*reader.score_names, *(self.opinion.names if self.opinion else ())]

    def coarse(self, reader: ScoreExtractor) -> list[str]:
        """The signals that give whole cells of rows a rank of their own, by having few values."""
        if self.ranking is None:
            return []
        few = self.ranking.has_few_values()
        if reader.width == 1:  # the features spread the rows of one score over many ranks
            return self.names(reader) if few.all() else []
        return [name for name, is_few in zip(reader.score_names, few, strict=False) if is_few]

    def caveats(self, reader: ScoreExtractor) -> tuple[str, ...]:
        return () if self.withdrawn is None else (self.withdrawn,)

    def _weights(self, reader: ScoreExtractor) -> dict[str, float]:
        assert self.ranking is not None
        return dict(zip(self.names(reader), self.ranking.weights.round(3).tolist(), strict=True))

    def facts(self, reader: ScoreExtractor, curves: Curves) -> dict[str, Any]:
        names = self.names(reader)
        facts: dict[str, Any] = {"last_accepted_score": None}
        if self.withdrawn is not None:
            facts["ranking"] = "withdrawn"
        elif self.ranking is None:
            facts["ranking"] = f"{names[0]} alone (no better ranking was learned from these rows)"
        else:
            facts["ranking"] = f"learned from {in_words(names)}"
            facts["weights"] = self._weights(reader)
        if self.opinion is not None:
            facts["features"] = self.opinion.space.names or len(self.opinion.space.centre)
            facts["second_opinion"] = f"learned from {counted(self.opinion.rows, 'other row')}"
        if self.reference is not None:
            facts["features"] = self.reference.names or len(self.reference.mean)
            facts["outlier_gate"] = f"none (it needs {FEWEST_ROWS_FOR_A_GATE} labelled rows)"
        if self.farthest is not None:
            facts["outlier_gate"] = (
                f"over {self.farthest:.4g} standard deviations from the training rows"
            )
        return facts

    def remarks(self, reader: ScoreExtractor, view: StepView) -> tuple[str, ...]:
        if self.withdrawn is not None:
            return ()
        if self.ranking is None:
            first = reader.score_names[0]
            return (f"The floors use {first} alone: no better ranking was learned.",)
        named = ", ".join(f"{name} {weight:g}" for name, weight in self._weights(reader).items())
        return (f"Weights in the ranking: {named}.",)

    def privacy(self) -> str | None:
        if self.reference is None or self.reference.of_means:
            return None
        held = counted(len(self.reference.known.points), "training row")
        return f"this certificate holds {held}; protect it as you protect that data"

    # How it is saved.

    def contents(self) -> dict[str, Any]:
        return {
            "lowest": self.lowest,
            "highest": self.highest,
            "ranking": self.ranking and self.ranking.contents(),
            "had_features": self.had_features,
            "opinion": self.opinion and self.opinion.contents(),
            "reference": self.reference and self.reference.contents(),
            "gate": self.farthest,
            "least_distance": self.least_distance,
            "shortest": self.shortest,
            "withdrawn": self.withdrawn,
        }

    @classmethod
    def read(cls, reader: ScoreExtractor, file: Contents) -> Self:
        signals = cls(
            lowest=file.number("lowest"),
            highest=file.number("highest", file.number("lowest")),
            had_features=file.flag("had_features"),
            opinion=Opinion.read(file.section("opinion")) if file.has("opinion") else None,
            reference=Reference.read(file.section("reference")) if file.has("reference") else None,
            farthest=file.number("gate", 0) if file.has("gate") else None,
            least_distance=file.number("least_distance", 1e-300, _FARTHEST),
            shortest=file.number("shortest", 0),
            withdrawn=file.text("withdrawn") if file.has("withdrawn") else None,
        )
        file.require(signals.had_features or reader.width > 1, "had_features")
        file.require(signals.reference or signals.farthest is None, "reference")
        file.require(not (signals.opinion and signals.reference), "opinion")
        if not file.has("ranking"):
            file.require(signals.opinion is None, "ranking")
            return signals
        ranking = Ranking.read(file.section("ranking"), len(signals.names(reader)))
        return replace(signals, ranking=ranking)
