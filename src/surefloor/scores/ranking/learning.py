"""Learning the gate and the ranking on some rows. Proof: docs/proofs/signals.md."""

from dataclasses import replace

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.batches import Batches, take
from surefloor.data.hashing import Hashes, hash_rows
from surefloor.data.rows import LabelledRows
from surefloor.data.splitting import GATE, RANKING, also_among, split_units, without_training_note
from surefloor.errors import InputError, listing
from surefloor.scores.draft import Draft
from surefloor.scores.guard.diagnosis import has_copies
from surefloor.scores.intake.extractor import ScoredRows, ScoreExtractor
from surefloor.scores.ranking.model import Ranking
from surefloor.scores.ranking.opinion import Opinion
from surefloor.scores.ranking.reference import Reference
from surefloor.scores.ranking.signals import FEWEST_ROWS_FOR_A_GATE, Signals, all_scores, lengths

BANDS = 50  # of a learned ranking, with about as many rows in each
FEWEST_ROWS = 500  # with fewer, they all go to certifying the first score
# Shares of delta.
_SCORE_ALONE = 0.6
_LEARNED = 0.4
# Shares of the rows that teach. A few weights need few rows, but a second opinion needs many.
_FOR_WEIGHTS = 0.2
_FOR_AN_OPINION = 0.5
_MOST_FOR_AN_OPINION = 25_000
_FOR_A_GATE = 0.1  # of the units, where there are any
_GATE_QUANTILE = 0.99
_CLIP_QUANTILE = 0.05
_FAR_SHORTER = 3.0
_RIDGE = 2.0
# Several scores often say much the same, so their weights are held back, toward the first alone.
_FIRST_SCORE_RIDGE = 15.0
_OTHER_SCORE_RIDGE = 60.0
# A signal is too coarse to rank by if so few values cover this share of the rows.
_FEW_VALUES = 30
_NEARLY_ALL = 0.9


def ranked(draft: Draft) -> Draft:
    """The ranking stage. It gives the learned ranking, with the score alone as its rival."""
    rows = draft.sample.rows
    signals = Signals(
        lowest=float(rows.score.min()),
        highest=float(rows.score.max()),
        had_features=rows.features is not None,
        shortest=0.0 if rows.features is None else _shortest(rows.features.values),
    )
    if draft.training is not None:
        draft, signals = _gated(draft, signals, draft.training)
        rows = draft.sample.rows
    alone = replace(draft, unranked=draft.sample).with_rows(_bare(rows)).with_part(signals)
    if len(rows.hit) < FEWEST_ROWS:
        return alone.with_notes(*_too_few_notes(draft, signals))

    alone = replace(alone, share_of_delta=_SCORE_ALONE)
    learned = _with_ranking(draft, signals)
    return alone if learned is None else replace(learned, share_of_delta=_LEARNED, rival=alone)


def _shortest(features: Floats) -> float:
    """Where all vectors are about as long, as embeddings are, a length far below any of them.

    A failed embedding is often all zeros. That lies amid the rows, so no distance shows it.
    """
    each = lengths(features)
    if each.min() <= np.median(each) / _FAR_SHORTER:
        return 0.0
    return float(2 ** np.floor(np.log2(each.min() / _FAR_SHORTER)))  # not one row's exact length


def _bare(rows: ScoredRows) -> ScoredRows:
    """Without what only the ranking reads."""
    return replace(rows, scores=None, features=None, truth=None)


def _without_in_units(draft: Draft, learned_from: Bools) -> Draft:
    """Drop these from all the rows of the units."""
    draft = draft.having_learned_from(take(draft.units, learned_from))
    return replace(draft, units=take(draft.units, ~learned_from))


def _too_few_notes(draft: Draft, signals: Signals) -> tuple[str, ...]:
    if draft.settings.wrapped or signals.reference is not None:
        return ()
    return (
        f"a ranking is learned from {FEWEST_ROWS} labelled rows or more, so the floors use "
        f"{draft.claim.reader.score_names[0]} alone; label more rows to use the other signals",
    )


def _gated(
    draft: Draft, signals: Signals, training: Batches[LabelledRows]
) -> tuple[Draft, Signals]:
    """Fix the outlier gate, and keep the rows that pass it and are not training rows."""
    rows = draft.sample.rows
    reference, training_hashes, usual = Reference.of(training, draft.settings.seed)
    _require_common_labels(rows, reference)
    signals = replace(signals, reference=reference)

    if not draft.settings.wrapped:  # which has done this on X, where the features may be coarser
        trained_on = also_among(training_hashes, hash_rows(reference.read_features(rows.features)))
        draft = draft.with_notes(*without_training_note(trained_on))
        draft = draft.having_learned_from(take(rows, trained_on))
        rows = take(rows, ~trained_on)
        draft = draft.with_rows(rows)
        if draft.units is not None and trained_on.any():
            hashes = hash_rows(reference.read_features(draft.units.features))
            draft = _without_in_units(draft, np.isin(hashes, training_hashes))
    if len(rows.hit) < FEWEST_ROWS_FOR_A_GATE:
        return draft, signals

    nearest = signals.distances(rows.features, rows.predictions).nearest
    setting = counting = np.arange(len(nearest))
    if rows.units is not None and len(np.unique(rows.units)) < len(nearest):
        # A unit's row in one group must not help to set the gate for its row in another.
        setting, counting = split_units(
            _row_keys(rows), rows.units, _FOR_A_GATE, draft.settings.seed, GATE
        )
    farthest = _gate(nearest[setting], usual)
    passing = counting[nearest[counting] <= farthest]
    if not len(passing):
        raise InputError(
            "no labelled row passes the outlier gate: they lie equally far beyond the training "
            "rows. Check that both have the same features, or leave reference= (--reference) out"
        )
    return draft.with_rows(take(rows, passing)), replace(signals, farthest=farthest)


def _gate(labelled: Floats, training: Floats) -> float:
    """Just short of the farthest hundredth of the labelled rows, or else of the training rows.

    The rows that set it do not pass it, so those that do are still independent draws.
    """
    farthest = float(np.quantile(training, _GATE_QUANTILE, method="higher"))
    if len(labelled):
        first_stopped = np.quantile(labelled, _GATE_QUANTILE, method="higher")
        farthest = max(farthest, float(np.nextafter(first_stopped, 0)))
    return min(farthest, 1e100)


def _with_ranking(draft: Draft, signals: Signals) -> Draft | None:
    """Learn on some rows, and keep the others, in bands. None if there is too little to learn."""
    rows = draft.sample.rows
    reader = draft.claim.reader
    share = _FOR_WEIGHTS
    wants_opinion = signals.had_features and signals.reference is None
    if wants_opinion:
        assert rows.features is not None
        wants_opinion = not _has_few_values(hash_rows(rows.features.values))
        if not wants_opinion and reader.width == 1:
            return None
    if wants_opinion:
        share = min(_FOR_AN_OPINION, _MOST_FOR_AN_OPINION / len(rows.hit))

    # No row may help to rank another of its unit, or a copy of itself.
    together = rows.units
    if together is None and has_copies(draft.sample.counts):
        together = hash_rows(rows.score)
    teaching, held = split_units(_row_keys(rows), together, share, draft.settings.seed, RANKING)
    folds = np.arange(len(teaching))
    if together is not None:
        folds = np.unique(together[teaching], return_inverse=True)[1]
    teachers = take(rows, teaching)
    taught = _taught(signals, teachers, folds if wants_opinion else None)
    if taught is None or not len(held):
        return None
    signals, ranks = taught
    if reader.width > 1:
        _require_many_values(rows, reader, signals)
    elif signals.coarse(reader):
        return None

    # The guard, too, must judge the ranking only by rows that did not teach it.
    unranked = take(rows, held)
    draft = draft.having_learned_from(teachers)
    if draft.units is not None:
        assert draft.units.units is not None
        draft = _without_in_units(draft, np.isin(draft.units.units, teachers.units))
    counted = signals.applied(unranked)
    counted = replace(counted, score=_in_bands(counted.score, ranks))
    return replace(draft, unranked=draft.sample.of(unranked)).with_rows(counted).with_part(signals)


def _taught(
    signals: Signals, rows: ScoredRows, folds: Ints | None
) -> tuple[Signals, Floats] | None:
    """The signals with their ranking, and these rows' ranks. `folds` asks for a second opinion."""
    columns = scores = all_scores(rows)
    ridge = np.full(scores.shape[1], _RIDGE)
    if len(ridge) > 1:
        ridge[0] = _FIRST_SCORE_RIDGE
        ridge[1:] = _OTHER_SCORE_RIDGE
    by_scores = Ranking.learn(scores, rows.hit, ridge)
    if by_scores is None:
        return None

    if signals.reference is not None:
        near = signals.distances(rows.features, rows.predictions)
        # A repeated row can lie far nearer than any that the weights were learned on.
        positive = near.predicted[(near.predicted > 1e-100) & (near.predicted < 1e6)]
        if len(positive):
            signals = replace(signals, least_distance=float(np.quantile(positive, _CLIP_QUANTILE)))
        columns = np.column_stack([scores, signals.from_distances(near)])
    elif folds is not None:
        opinion, opinions = Opinion.learn(rows, by_scores.surplus(scores, rows.hit), folds)
        signals = replace(signals, opinion=opinion)
        columns = np.column_stack([scores, opinions])

    ridge = np.append(ridge, np.full(columns.shape[1] - len(ridge), _RIDGE))
    ranking = by_scores if columns is scores else Ranking.learn(columns, rows.hit, ridge)
    return None if ranking is None else (replace(signals, ranking=ranking), ranking.rank(columns))


def _in_bands(rank: Floats, teaching: Floats) -> Floats:
    """The lower edge of each rank's band. A rank of its own would single out a cell of signals."""
    edges = np.unique(np.quantile(teaching, np.arange(BANDS) / BANDS, method="lower"))
    return edges[np.maximum(np.searchsorted(edges, rank, "right") - 1, 0)]


def _has_few_values(column: Floats | Hashes) -> bool:
    commonest = np.sort(np.unique(column, return_counts=True)[1])[-_FEW_VALUES:]
    return bool(commonest.sum() >= _NEARLY_ALL * len(column))


def _require_many_values(rows: ScoredRows, reader: ScoreExtractor, signals: Signals) -> None:
    """A sum of few values ranks whole cells, and in an order that is nearly always a bit wrong."""
    coarse = signals.coarse(reader)
    for name, column in zip(reader.score_names, all_scores(rows).T, strict=True):
        if name in coarse or _has_few_values(column):
            raise InputError(
                f"{name} has few distinct values, as a rating or a pass/fail check does, and a "
                "ranking learned from it would give floors that are too high; give it as a group "
                "with by= (--by) instead, or make it the only score"
            )


def _require_common_labels(rows: ScoredRows, reference: Reference) -> None:
    if rows.predictions is None:
        raise InputError("distance signals need each row's label in predictions=")
    if (rows.predictions.among(reference.classes) < 0).all():
        raise InputError(
            f"the predictions ({listing(rows.predictions.counts())}) and the reference's labels "
            f"({listing(reference.classes)}) have nothing in common; spell them the same way"
        )


def _row_keys(rows: ScoredRows) -> Hashes:
    """Hashes of whole rows, which put them in an order that their file's cannot touch."""
    numbers = np.column_stack([all_scores(rows), rows.hit])
    hashes = hash_rows(numbers)
    columns = (rows.predictions, rows.by, rows.truth)
    labels = [column.numbered_by(hashes) for column in columns if column is not None]
    keys = hash_rows(np.column_stack([numbers, *labels]), seed=1)
    return keys if rows.features is None else keys + hash_rows(rows.features.values)
