"""Learning the gate and the ranking on some rows. Proof: docs/proofs/signals.md."""

from dataclasses import replace

import numpy as np

from surefloor.data.arrays import Floats
from surefloor.data.batches import Batches
from surefloor.data.hashing import Hashes, hash_rows
from surefloor.data.rows import LabelledRows, take
from surefloor.data.splitting import RANKING, overlap_notes, split_units
from surefloor.errors import InputError, listing
from surefloor.scores.draft import Draft
from surefloor.scores.intake.extractor import ScoreExtractor
from surefloor.scores.intake.rows import ScoredRows
from surefloor.scores.ranking.model import Ranking
from surefloor.scores.ranking.reference import Reference
from surefloor.scores.ranking.signals import FEWEST_ROWS, Signals

_RANKING_SHARE = 0.2
BANDS = 50  # of a learned ranking, with about as many rows in each
_GATE_QUANTILE, _CLIP_QUANTILE = 0.99, 0.05
# Several scores often say much the same, so their weights are held back, toward the first alone.
_RIDGE, _FIRST_SCORE_RIDGE, _OTHER_SCORE_RIDGE = 2.0, 15.0, 60.0
# Without a gate to set, fewer rows than this all go to certifying the first score.
_FEWEST_ROWS_FOR_SCORES = 500
_FEW_VALUES, _NEARLY_ALL = 30, 0.9  # a score is refused if so few values cover this share of rows


def ranked(draft: Draft) -> Draft:
    """The ranking stage: the evidence then counts only the rows that did not teach it."""
    signals, held, notes = learn_signals(
        draft.sample.rows, draft.claim.reader, draft.settings.seed, draft.training
    )
    return draft.with_rows(held).with_part(signals).with_notes(*notes)


def learn_signals(
    rows: ScoredRows, reader: ScoreExtractor, seed: int, training: Batches[LabelledRows] | None
) -> tuple[Signals, ScoredRows, tuple[str, ...]]:
    """Fix the gate and the ranking on some rows. Also gives the rest that pass, and any notes."""
    rows = replace(rows, scores=rows.score[:, None] if rows.scores is None else rows.scores)
    signals = Signals(None, None, None, float(rows.score.min()), float(rows.score.max()))
    keys, notes, fewest = _row_hashes(rows), tuple[str, ...](), _FEWEST_ROWS_FOR_SCORES
    if training is not None:
        reference, training_hashes = Reference.of(training, seed)
        _require_common_labels(rows, reference)
        hashes = hash_rows(reference.features(rows.features))
        keys, notes, fewest = keys + hashes, overlap_notes(training_hashes, hashes), FEWEST_ROWS
        signals = replace(signals, reference=reference, least_distance=1.0)
    share = _RANKING_SHARE if len(keys) >= fewest else 0
    # A unit may have a row in each group, and none of them may help to rank another.
    tuning, held = (
        take(rows, part) for part in split_units(keys, rows.units, share, seed, RANKING)
    )
    if len(tuning.score):
        signals = _learned(signals, tuning)
    if reader.width > 1 and signals.ranking is not None:
        _require_many_values(rows, reader, signals)
    elif signals.coarse(reader):
        signals = replace(signals, ranking=None)

    if not len((held := signals.applied(held)).score):
        raise InputError("no labelled row passes the outlier gate; label more rows")
    if signals.ranking is not None:
        held = replace(held, score=_in_bands(held.score, signals.applied(tuning).score))
    elif reader.width > 1:
        notes += (
            f"there are too few labelled rows or errors to combine {reader.width} scores, so the "
            f"floors use {reader.score_names[0]} alone; label more rows to use the others",
        )
    return signals, held, notes


def _in_bands(rank: Floats, tuning: Floats) -> Floats:
    """The lower edge of each rank's band. A rank of its own would single out a cell of signals."""
    edges = np.unique(np.quantile(tuning, np.arange(BANDS) / BANDS, method="lower"))
    return edges[np.maximum(np.searchsorted(edges, rank, "right") - 1, 0)]


def _require_many_values(rows: ScoredRows, reader: ScoreExtractor, signals: Signals) -> None:
    """A sum of few values ranks whole cells, and in an order that is nearly always a bit wrong."""
    assert rows.scores is not None
    coarse = signals.coarse(reader)
    for name, column in zip(reader.score_names, rows.scores.T, strict=True):
        commonest = np.sort(np.unique(column, return_counts=True)[1])[-_FEW_VALUES:]
        if name in coarse or commonest.sum() >= _NEARLY_ALL * len(column):
            raise InputError(
                f"{name} has few distinct values, as a rating or a pass/fail check does, and a "
                "ranking learned from it would give floors that are too high; give it as a group "
                "with by= (--by) instead, or make it the only score"
            )


def _learned(signals: Signals, tuning: ScoredRows) -> Signals:
    assert tuning.scores is not None
    if (near := signals.distances(tuning.features, tuning.predictions)) is not None:
        gate = min(float(np.quantile(near.nearest, _GATE_QUANTILE, method="higher")), 1e100)
        # A repeated row lies at distance 0, far nearer than any that the weights were learned on.
        positive = near.own[(near.own > 1e-100) & (near.own < 1e6)]
        least = float(np.quantile(positive, _CLIP_QUANTILE)) if len(positive) else 1.0
        signals = replace(signals, farthest=gate, least_distance=least)
    columns, scores = signals.columns(tuning.scores, near), tuning.scores.shape[1]
    ridge = np.full(columns.shape[1], _RIDGE)
    if scores > 1:
        ridge[0], ridge[1:scores] = _FIRST_SCORE_RIDGE, _OTHER_SCORE_RIDGE
    return replace(signals, ranking=Ranking.learn(columns, tuning.hit, ridge))


def _require_common_labels(rows: ScoredRows, reference: Reference) -> None:
    if rows.predictions is None:
        raise InputError("distance signals need each row's label in predictions=")
    if (rows.predictions.among(reference.classes) < 0).all():
        raise InputError(
            f"the predictions ({listing(rows.predictions.counts())}) and the reference's labels "
            f"({listing(reference.classes)}) have nothing in common; spell them the same way"
        )


def _row_hashes(rows: ScoredRows) -> Hashes:
    assert rows.scores is not None
    hashes = hash_rows(np.column_stack([rows.scores, rows.hit]))
    labels = [one.numbered_by(hashes) for one in (rows.predictions, rows.by) if one is not None]
    return hash_rows(np.column_stack([rows.scores, rows.hit, *labels]), seed=1)
