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
    Settings,
    Targets,
    prediction_input,
)
from surefloor.certificate.assessment import Reasons
from surefloor.certificate.profile import out_of_range
from surefloor.curves.bins import ScoredRows
from surefloor.curves.curves import Curves
from surefloor.curves.fit import CurveFit
from surefloor.curves.reader import Reader
from surefloor.curves.view import StepView
from surefloor.data.arrays import Bools, Floats, finite_rows, require_rows
from surefloor.data.batches import Batches, in_memory
from surefloor.data.hashing import Hashes, digest, hash_rows
from surefloor.data.labels import Labels
from surefloor.data.rows import LabelledRows, gather, require_some, take
from surefloor.data.splitting import RANKING, overlap_notes, split_rows
from surefloor.errors import InputError, counted, listing
from surefloor.methods.scores.fit import fit_scores
from surefloor.methods.scores.ranking import FEWEST_OUTCOMES, Ranking
from surefloor.methods.scores.reference import Reference

_RANKING_SHARE = 0.2
_GATE_QUANTILE = 0.99
_FEWEST_ROWS = 50  # below this, no rows are set aside, and there is no gate


def fit_signals(
    batches: Batches[ScoredRows], reader: Reader, settings: Settings, training: LabelledRows
) -> "SignalFit":
    """Fix the gate and the ranking on some rows; then certify those of the rest that pass."""
    rows = gather(batches)
    require_some(len(rows.score))
    reference = Reference.of(training, settings.seed)
    features, predictions = reference.features(rows.features), _predictions(rows.predictions)
    if (predictions.among(reference.classes) < 0).all():
        raise InputError(
            f"the predictions ({listing(predictions.counts())}) and the reference's labels "
            f"({listing(reference.classes)}) have nothing in common; spell them the same way"
        )
    hashes = hash_rows(features)
    share = _RANKING_SHARE if len(features) >= _FEWEST_ROWS else 0
    tuning, held = split_rows(hashes + _other_hashes(rows), share, settings.seed, RANKING)

    gate = ranking = None
    if len(tuning):
        near = reference.distances(features[tuning], predictions[tuning])
        gate = min(float(np.quantile(near.nearest, _GATE_QUANTILE, method="higher")), 1e100)
        ranking = Ranking.learn(rows.score[tuning], near, rows.hit[tuning])
    signals = Signals(reference, gate, ranking, float(rows.score.min()), float(rows.score.max()))

    rank, passed = signals.rank(rows.score[held], features[held], predictions[held])
    if not passed.any():
        raise InputError("no labelled row passes the outlier gate; label more rows")
    ranked = replace(take(rows, held[passed]), score=rank[passed], features=None)
    name = "the score" if ranking is None else "the learned ranking"
    band = fit_scores(in_memory(ranked), signals.band_reader(reader), settings, name)

    guarantee = band.header.guarantee
    if gate is not None:
        guarantee = replace(
            guarantee,
            given=f"{guarantee.given} and that the row passed the outlier gate",
            assumption=f"{guarantee.assumption}, among rows that pass the outlier gate",
        )
    notes = overlap_notes(hash_rows(training.features.values), hashes) + band.header.notes
    header = Header(guarantee, settings.targets, digest(rows.score, rows.hit), notes)
    return SignalFit(header, reader, band.curves, signals)


def _predictions(predictions: Labels | None) -> Labels:
    if predictions is None:
        raise InputError("distance signals need each row's label in predictions=")
    return predictions


def _other_hashes(rows: ScoredRows) -> Hashes:
    labels = [column.checksums() for column in (rows.predictions, rows.by) if column is not None]
    return hash_rows(np.column_stack([rows.score, rows.hit, *labels]), seed=1)


@dataclass(frozen=True)
class Signals:
    """Everything that is fixed before the band sees a label."""

    reference: Reference
    gate: float | None  # the farthest that a row may lie from its nearest training row
    ranking: Ranking | None  # None: the score alone
    lowest: float  # of the scores
    highest: float

    def rank(self, score: Floats, features: Floats, predictions: Labels) -> tuple[Floats, Bools]:
        """Each row's place in the ranking, and whether it passes the gate."""
        distances = self.reference.distances(features, predictions)
        rank = score if self.ranking is None else self.ranking.rank(score, distances)
        gate = np.inf if self.gate is None else self.gate
        return rank, np.isfinite(rank) & (distances.nearest <= gate)

    def band_reader(self, reader: Reader) -> Reader:
        # A learned ranking rises with accuracy, whichever way the score runs.
        return reader if self.ranking is None else replace(reader, reverse=False)


@dataclass(frozen=True, eq=False, repr=False)
class SignalFit(CurveFit):
    """Floors from a model's score and each row's distance to the training rows, which it holds."""

    kind: ClassVar[str] = "signals"
    signals: Signals

    @property
    def sign(self) -> int:
        return self.signals.band_reader(self.reader).sign

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        features = Input("features", "features", "numbers", self.signals.reference.names or ())
        predictions = prediction_input(self.reader.own_predictions or not self.predicts)
        return self.reader.input(), *self.curves.groups.inputs(), features, predictions

    def rank(
        self, query: Query, score: Floats, predictions: Labels | None
    ) -> tuple[Floats, Bools, Reasons]:
        signals = self.signals
        features = signals.reference.features(query.features)
        require_rows(len(features), len(score), "features")
        rank, passed = signals.rank(score, features, _predictions(predictions))
        usable = finite_rows(features) & np.isfinite(score)
        reasons = np.where(usable, Reason.OUTLIER.where(~passed), np.int8(Reason.BAD_VALUE))
        beyond = out_of_range(score, signals.lowest, signals.highest)
        return np.where(reasons, np.nan, rank), beyond, reasons

    def explain(self, row: Assessment) -> Explanation:
        explanation = super().explain(row)
        if self.signals.ranking is None or not explanation.floor:
            return explanation
        text = f"{explanation.text} These scores are those of the learned ranking."
        return replace(explanation, text=text)

    def step_view(self, targets: Targets) -> StepView:
        view = replace(super().step_view(targets), reader=None, about_rows=", outliers left out")
        if self.signals.ranking is None:
            return view
        about = "The ranking score combines the model’s score with distances to its training rows."
        return replace(view, score_name="ranking score", about_score=about)

    def facts(self) -> dict[str, Any]:
        signals = self.signals
        points = signals.reference.known.points
        alone = f"the score alone (a ranking needs {FEWEST_OUTCOMES} errors in a fifth of the rows)"
        learned = "learned from the score, the trust score and the distance to the predicted class"
        return super().facts() | {
            "last_accepted_score": None,
            "features": signals.reference.names or points.shape[1],
            "ranking": alone if signals.ranking is None else learned,
            "outlier_gate": f"none (it needs {_FEWEST_ROWS} labelled rows)"
            if signals.gate is None
            else f"over {signals.gate:.4g} standard deviations from every training row kept",
            "privacy": f"this certificate holds {counted(len(points), 'training row')}; "
            "share it only as you would share them",
        }

    def contents(self) -> dict[str, Any]:
        signals = self.signals
        return super().contents() | {
            "reference": signals.reference.contents(),
            "gate": signals.gate,
            "ranking": signals.ranking and signals.ranking.contents(),
            "lowest": signals.lowest,
            "highest": signals.highest,
        }

    @classmethod
    def read(cls, header: Header, file: Contents) -> Self:
        signals = Signals(
            Reference.read(file.section("reference")),
            file.number("gate", 0) if file.has("gate") else None,
            Ranking.read(file.section("ranking")) if file.has("ranking") else None,
            file.number("lowest"),
            file.number("highest", file.number("lowest")),
        )
        reader = Reader.restore(file.section("reader"))
        return cls(header, reader, Curves.read(file.section("curves")), signals)
