"""Refusing labels that were copied from the model, not checked. See docs/proofs/made-labels.md.

Such rows are right by construction, so their floors would be far too high. Two patterns give them
away: a label that is a function of the outputs, and errors that stop dead at some score.
"""

import math
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np

from surefloor.certificate.options import Option
from surefloor.certificate.profile import ONE
from surefloor.data.arrays import Floats, Ints
from surefloor.data.batches import Batches, joined, merge_dicts
from surefloor.data.labels import Label
from surefloor.data.units import one_per_unit
from surefloor.errors import MadeLabelsError
from surefloor.scores.evidence.bins import Bins, Sample
from surefloor.scores.intake.arguments import Intake
from surefloor.scores.intake.extractor import ScoredRows

_GO_ON = "If every label really was checked, pass trust_labels=True (--trust-labels)"

_DOUBTFUL = 0.6  # a probability below this says that the model is close to guessing
_MANY_DOUBTFUL = 30
_FEWEST_A_PREDICTION = 8

_EVIDENCE = 1e3  # against errors that thin out before they stop
_NARROWEST = 12  # rows in a window
_WIDTHS_BELOW = 16
# Nobody leaves rows unchecked from a score at which the model is about half right, so an edge as
# sharp as that is taken to be real.
_LEAST_RIGHT = 0.62
_LAST_ERRORS = 60
_SPARSEST = 2  # how much further apart scores may lie at the stop than below it


@dataclass(frozen=True)
class ErrorCounts:
    """Rows and errors at each score, in rising order."""

    score: Floats
    rows: Ints
    errors: Ints

    @classmethod
    def of(cls, score: Floats, rows: Ints, errors: Ints) -> "ErrorCounts":
        """From bins in any order, of which several may have one score."""
        distinct, place = np.unique(score, return_inverse=True)
        return cls(
            score=distinct,
            rows=np.bincount(place, rows).astype(np.int64),
            errors=np.bincount(place, errors).astype(np.int64),
        )

    def accuracy_at_the_last_errors(self) -> float:
        last = np.flatnonzero(self.errors)[-1]
        errors = np.cumsum(self.errors[last::-1])
        rows = np.cumsum(self.rows[last::-1])
        wanted = max(_LAST_ERRORS, errors[-1] // 10)
        far_enough = min(int(np.searchsorted(errors, wanted)), len(errors) - 1)
        return float(1 - errors[far_enough] / rows[far_enough])

    def without_copies(self) -> "ErrorCounts":
        """One row a score, if tied rows are mostly wrong together, as copies of an item are."""
        all_wrong = self.errors == self.rows
        if 2 * np.count_nonzero(all_wrong) < np.count_nonzero(self.errors):
            return self
        return ErrorCounts(self.score, np.ones_like(self.rows), np.minimum(self.errors, 1))


def refuse_made_labels(intake: Intake, sample: Sample) -> None:
    """`sample` holds the intake's rows."""
    if Option.UNIT in sample.batches.first(ScoredRows.options):  # both checks need independent rows
        sample = sample.of(one_per_unit(sample.rows, sample.seed))
    claim = intake.claim
    bins: Bins = joined(sample.counts.bins)
    misses = ErrorCounts.of(bins.high, bins.rows, bins.rows - bins.hits)
    if not claim.all_labels:
        if intake.compared and bins.low.min() >= 0 and bins.high.max() <= ONE:
            _require_no_function(sample.batches)
        _require_no_dead_stop(misses, claim.reader.sign, "is wrong")
        return
    _require_no_dead_stop(misses, 1, f"has another label than {claim.hit}")
    hits = ErrorCounts.of(-bins.low, bins.rows, bins.hits)
    _require_no_dead_stop(hits, -1, f"has the label {claim.hit}")


def refuse_threshold_labels(rows: Batches[ScoredRows], seed: int) -> None:
    """For a risk score in a table, where the model's own answer may stand beside the truth."""
    if not rows.first(_is_separated):  # the usual case, which needs no further pass
        return
    bins: Bins = joined(Sample(rows, seed).counts.bins)
    if dead_stop(ErrorCounts.of(bins.high, bins.rows, bins.rows - bins.hits)) is not None:
        raise MadeLabelsError(
            "one threshold on the risk score gives the label, even for rows that score close to "
            f"it, so it looks like the model's own answer; give the true labels instead. {_GO_ON}"
        )


def _is_separated(rows: ScoredRows) -> bool:
    highest_miss = rows.score[~rows.hit].max(initial=-np.inf)
    return bool(highest_miss <= rows.score[rows.hit].min(initial=np.inf))


@dataclass(frozen=True)
class _Extremes:
    """For each prediction, the highest score of a wrong row and the lowest of a right one."""

    wrong: dict[Label, float]
    right: dict[Label, float]

    @classmethod
    def of(cls, rows: ScoredRows) -> "_Extremes":
        assert rows.predictions is not None, "they were compared with the labels"
        labels = rows.predictions.values
        codes = rows.predictions.codes
        wrong = np.full(len(labels), -np.inf)
        right = np.full(len(labels), np.inf)
        np.maximum.at(wrong, codes[~rows.hit], rows.score[~rows.hit])
        np.minimum.at(right, codes[rows.hit], rows.score[rows.hit])
        return cls(
            wrong=dict(zip(labels, wrong.tolist(), strict=True)),
            right=dict(zip(labels, right.tolist(), strict=True)),
        )

    def merge(self, other: "_Extremes") -> "_Extremes":
        return _Extremes(
            wrong=merge_dicts(self.wrong, other.wrong, max),
            right=merge_dicts(self.right, other.right, min),
        )

    @property
    def separate(self) -> bool:
        return all(self.wrong[label] <= lowest for label, lowest in self.right.items())


@dataclass(frozen=True)
class _Doubtful:
    """Rows with a low probability that still score above every error of their prediction."""

    rows: Counter[Label]  # by prediction

    @classmethod
    def of(cls, extremes: _Extremes, rows: ScoredRows) -> "_Doubtful":
        assert rows.predictions is not None
        wrong = np.array([extremes.wrong[label] for label in rows.predictions.values])
        above_errors = rows.score > wrong[rows.predictions.codes]
        return cls(Counter(rows.predictions[above_errors & (rows.score < _DOUBTFUL)].counts()))

    def merge(self, other: "_Doubtful") -> "_Doubtful":
        return _Doubtful(self.rows + other.rows)


def _require_no_function(rows: Batches[ScoredRows]) -> None:
    """For a score that is a probability: where a model is unsure, right and wrong rows mix."""
    if not rows.first(_Extremes.of).separate:  # the usual case, which needs no further pass
        return
    extremes = rows.fold(_Extremes.of)
    if not extremes.separate:
        return
    # The few rows of a rare prediction, such as an extracted value, are separate by chance.
    each = rows.fold(partial(_Doubtful.of, extremes)).rows.values()
    doubtful = sum(count for count in each if count >= _FEWEST_A_PREDICTION)
    if doubtful >= _MANY_DOUBTFUL:
        raise MadeLabelsError(
            "the prediction and its score tell exactly which rows are right, even among "
            f"{doubtful:,} with a score under {_DOUBTFUL}, so the label looks like the model's own "
            f"answer; give the true labels instead. {_GO_ON}"
        )


def dead_stop(counts: ErrorCounts) -> int | None:
    """The place of the highest score with an error, if errors stop there without thinning out."""
    if not counts.errors.any():
        return None
    counts = counts.without_copies()
    last = int(np.flatnonzero(counts.errors)[-1])
    rows_up_to = np.append(0, np.cumsum(counts.rows))
    errors_up_to = np.append(0, np.cumsum(counts.errors))
    stop = int(rows_up_to[last + 1])
    clean_rows = int(rows_up_to[-1]) - stop

    def errors_in(start: int, end: int) -> float:
        # The errors of tied rows are spread evenly over them.
        return float(np.diff(np.interp([start, end], rows_up_to, errors_up_to))[0])

    def span(start: int, end: int) -> float:
        lowest, highest = counts.score[np.searchsorted(rows_up_to, [start + 1, end]) - 1].tolist()
        return float(highest - lowest)

    # Three windows of rows: a long one, then `width` up to the stop, then `width` with no error.
    width = _NARROWEST
    while width <= min(clean_rows, stop // 3):
        middle = stop - width
        below = min(middle, _WIDTHS_BELOW * width)
        evidence = log_evidence(
            width=width,
            below=below,
            errors=errors_in(middle, stop),
            errors_below=errors_in(middle - below, middle),
        )
        # Where few scores lie between two kinds of row, an honest model's errors stop at once too.
        near = max(width // 4, _NARROWEST // 2)
        spacing = span(stop - near, stop + near) / (2 * near)
        spacing_below = span(middle - below, middle) / below
        if evidence >= math.log(_EVIDENCE) and spacing <= _SPARSEST * spacing_below:
            return last
        width = math.ceil(width * math.sqrt(2))
    return None


def log_evidence(width: int, below: int, errors: float, errors_below: float) -> float:
    """The logarithm of an e-value against an error rate that is convex over the three windows."""
    # A convex rate is at most this mix of the rates on either side.
    weight_below = 2 * width / (below + 3 * width)
    gain = 1 / (1 - weight_below)
    loss = gain * weight_below * width / below
    return errors * math.log1p(gain) + errors_below * math.log1p(-loss)


def _require_no_dead_stop(counts: ErrorCounts, sign: int, event: str) -> None:
    """`sign` turns a score into the user's, and `event` says what an error is."""
    last = dead_stop(counts)
    if last is None or counts.accuracy_at_the_last_errors() < _LEAST_RIGHT:
        return
    side = "above" if sign > 0 else "below"
    clean_rows = int(counts.rows[last + 1 :].sum())
    # The threshold may lie a few of the gaps between errors above the last one.
    spacing = np.diff(counts.score[counts.errors > 0][-_NARROWEST:])
    wrong = counts.score[last]
    threshold = _roundest(sign * wrong, sign * (wrong + 3 * spacing.max(initial=0)))
    raise MadeLabelsError(
        f"errors stop dead at a score of {threshold}: "
        f"they are common right up to it, and none of the {clean_rows:,} rows {side} it {event}. "
        "That happens when rows past an old threshold were never checked. Have a random sample of "
        f"all the rows labelled, and fit on that. {_GO_ON}"
    )


def _roundest(wrong: float, right: float) -> str:
    """The threshold as a person would have set it: the roundest number between two scores."""
    low, high = sorted((wrong, right))
    rounded = (f"{end:.{digits}f}" for digits in range(2, 17) for end in (wrong, right))
    return next((text for text in rounded if low <= float(text) <= high), f"{wrong:.3g}")
