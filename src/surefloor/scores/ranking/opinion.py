"""A second opinion on each prediction, from where its features lie among labelled rows.

Ridge regressions on a row's place, and on its nearness to means of labelled rows, say how much it
looks like each class, and whether the score flatters rows like it. Nothing here is a bound: the
opinion only feeds the ranking. Proof: docs/proofs/signals.md.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from surefloor.certificate import Contents
from surefloor.data.arrays import Bools, Features, Floats, Ints, query_features
from surefloor.data.batches import take
from surefloor.data.labels import Label, Labels
from surefloor.data.progress import progress
from surefloor.scores.intake.extractor import ScoredRows
from surefloor.scores.ranking.means import FEWEST_IN_A_MEAN, centre_and_scale, local_means

# These bound the work for each new row.
_MOST_AXES = 160
_MOST_MEANS = 640
_MOST_CLASSES = 1000
_BLOCK = 512  # rows; so many stay in the cache
_FOLDS = 5
# Lengths, where a typical row lies 1 from the centre.
_LONGEST = 2.0  # a farther row is drawn in, so that no signal grows without limit
_BEYOND = 3.0  # times the farthest row that taught: a row out there is out of range
# Penalties of the ridge regressions. Errors are far noisier than classes.
_CLASS_RIDGE = 0.02
_SURPLUS_RIDGE = 0.3
_LINEAR_PENALTY = 10.0  # of the place itself, against that of its nearness to the means
_JITTER = 1e-3

_SURPLUS = "the errors among similar rows"
_ABOUT_CLASSES = ("the likeness to the predicted class", "its lead over the next class")


@dataclass(frozen=True)
class Space:
    """Features as places: standardised, and reduced to a few axes if they are many."""

    names: tuple[str, ...] | None
    centre: Floats
    axes: Floats  # (features, axes), with each column's scale in it
    reach: float  # how far from the centre a row is still in range

    @classmethod
    def learn(cls, features: Features) -> Self:
        centre, scale = centre_and_scale(features.values, "features")
        points = (features.values - centre) / scale
        axes = np.eye(min(len(centre), _MOST_AXES))
        if len(centre) > _MOST_AXES:
            # The principal axes of the rows themselves could point at single rows.
            means, _ = local_means(points, np.zeros(len(points), np.int64), 2 * _MOST_MEANS)
            axes = np.linalg.svd(means, full_matrices=False)[2][:_MOST_AXES].T
        lengths = np.linalg.norm(points @ axes, axis=1)
        typical = float(np.sqrt(np.mean(lengths**2))) or 1.0
        reach = _BEYOND * np.ceil(lengths.max() / typical)
        return cls(features.names, centre, axes / scale[:, None] / typical, float(reach))

    def read_features(self, data: Any) -> Floats:
        return query_features(data, "features", self.names, len(self.centre)).values

    def place(self, features: Floats) -> tuple[Floats, Floats]:
        """Each row's place, and how far out it lay. That is not finite for a bad row."""
        with np.errstate(over="ignore", invalid="ignore"):
            places = (features - self.centre) @ self.axes
            lengths = np.sqrt(np.einsum("ij,ij->i", places, places))
            places /= np.maximum(lengths / _LONGEST, 1)[:, None]
        return places, lengths

    @classmethod
    def read(cls, file: Contents) -> Self:
        centre = file.floats("centre", None)
        axes = file.floats("axes", len(centre), None)
        file.require(axes.size, "axes")
        return cls(file.column_names(len(centre)), centre, axes, file.number("reach", 0))


@dataclass(frozen=True)
class _Lessons:
    """Labelled rows, as the regressions take them."""

    places: Floats
    predicted: Ints  # among the opinion's classes, or -1
    true: Ints  # the same; -1 also where only a verdict says that the prediction was wrong
    hit: Bools
    surplus: Floats  # how much more often right than the scores foretold

    def targets(self, classes: int) -> Floats:
        """A column for each class, and then the surplus."""
        targets = np.zeros((len(self.hit), classes + 1))
        known = self.true >= 0
        targets[known, self.true[known]] = 1
        # All that such a row shows is which class it is not.
        refuted = ~known & ~self.hit & (self.predicted >= 0)
        targets[refuted, self.predicted[refuted]] = -1
        targets[:, -1] = self.surplus
        return targets


@dataclass(frozen=True)
class Regressions:
    means: Floats  # (means, axes)
    width: float  # nearness falls by a factor of e at this squared distance
    weights: Floats  # (means + axes, classes + 1)

    @classmethod
    def learn(cls, lessons: _Lessons, classes: int) -> Self:
        # Rows of no known class are kept apart by whether they were right.
        groups = np.where(lessons.true >= 0, lessons.true, -1 - lessons.hit)
        means, _ = local_means(lessons.places, groups, _MOST_MEANS)
        nearest = _squared_distances(lessons.places, means).min(axis=1, initial=1)
        # Between the distance to the nearest mean and that across all the rows, which is 2.
        width = max(float(np.sqrt(2 * nearest.mean().clip(0))), 0.01)
        blank = cls(means, width, np.empty(0))

        terms = blank._terms(lessons.places)
        gram = terms.T @ terms
        moments = terms.T @ lessons.targets(classes)
        # The kernel's own norm, so that means that lie close together do not count twice.
        penalty = np.eye(len(gram)) * _LINEAR_PENALTY
        count = len(means)
        penalty[:count, :count] = blank._terms(means)[:, :count] + _JITTER * np.eye(count)
        of_classes = np.linalg.solve(gram + _CLASS_RIDGE * penalty, moments[:, :-1])
        of_surplus = np.linalg.solve(gram + _SURPLUS_RIDGE * penalty, moments[:, -1:])
        return replace(blank, weights=np.hstack([of_classes, of_surplus]))

    def _terms(self, places: Floats) -> Floats:
        nearness = _squared_distances(places, self.means)
        nearness *= -1 / self.width
        return np.hstack([np.exp(nearness, out=nearness), places])

    def signals(self, places: Floats, predicted: Ints) -> Floats:
        """The surplus and, if there are classes, the predicted one's likeness and its lead."""
        values = self._terms(places) @ self.weights
        surplus = values[:, -1].copy()
        if values.shape[1] == 1:
            return values
        # The last column now serves the code -1: a class that was too rare to learn.
        values[:, -1] = 0
        rows = np.arange(len(values))
        likeness = values[rows, predicted]
        values[rows, predicted] = -np.inf
        return np.column_stack([surplus, likeness, likeness - values.max(axis=1)])

    @classmethod
    def read(cls, file: Contents, axes: int, classes: int) -> Self:
        means = file.floats("means", None, axes, low=-10, high=10)
        weights = file.floats("weights", len(means) + axes, classes + 1, low=-1e100, high=1e100)
        return cls(means, file.number("width", 1e-6), weights)


def _squared_distances(places: Floats, means: Floats) -> Floats:
    squares = places @ (-2 * means.T)
    squares += np.einsum("ij,ij->i", means, means)
    squares += np.einsum("ij,ij->i", places, places)[:, None]
    return squares


class Consulted(NamedTuple):
    signals: Floats
    out_of_range: Bools


@dataclass(frozen=True)
class Opinion:
    space: Space
    classes: tuple[Label, ...]  # that five or more rows taught
    regressions: Regressions
    rows: int  # that taught it

    @classmethod
    def learn(cls, rows: ScoredRows, surplus: Floats, folds: Ints) -> tuple[Self, Floats]:
        """Also gives these rows' signals, each from regressions that never saw its fold.

        A row's own signals would flatter it, and so would means that its label had chosen.
        """
        assert rows.features is not None
        space = Space.learn(rows.features)
        truth = _known_truth(rows)
        classes = _common_classes(truth)
        lessons = _Lessons(
            places=space.place(rows.features.values)[0],
            predicted=_codes(rows.predictions, classes, len(surplus)),
            true=_codes(truth, classes, len(surplus)),
            hit=rows.hit,
            surplus=surplus,
        )
        opinion = cls(space, classes, Regressions.learn(lessons, len(classes)), len(surplus))
        signals = np.empty((len(surplus), len(opinion.names)))
        with progress("Learning a second opinion", _FOLDS) as advance:
            for fold in range(_FOLDS):
                apart = folds % _FOLDS == fold
                others = Regressions.learn(take(lessons, ~apart), len(classes))
                signals[apart] = others.signals(lessons.places[apart], lessons.predicted[apart])
                advance(1)
        return opinion, signals

    @property
    def names(self) -> tuple[str, ...]:
        """Of its signals."""
        return (_SURPLUS, *_ABOUT_CLASSES) if self.classes else (_SURPLUS,)

    def consult(self, features: Floats, predictions: Labels | None) -> Consulted:
        """A row with a feature that is not finite gets signals that are not."""
        predicted = _codes(predictions, self.classes, len(features))
        signals = np.empty((len(features), len(self.names)))
        lengths = np.empty(len(features))
        for start in range(0, len(features), _BLOCK):
            block = slice(start, start + _BLOCK)
            places, lengths[block] = self.space.place(features[block])
            signals[block] = self.regressions.signals(places, predicted[block])
        signals[~np.isfinite(lengths)] = np.nan
        return Consulted(signals, lengths > self.space.reach)

    def in_words(self, signals: Floats, raised: bool) -> str:
        """The opinion on one row, whose signals end with those of `consult`."""
        moved = "raised" if raised else "lowered"
        line = f"The second opinion, from its features, {moved} its rank"
        if not self.classes:
            return f"{line}, by how often similar labelled rows were right."
        lead = signals[-1]
        if lead > 0:
            return f"{line}: it looks most like the predicted class, by a lead of {lead:.2f}."
        return f"{line}: the predicted class is not the one that it looks most like."

    def contents(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def read(cls, file: Contents) -> Self:
        space = Space.read(file.section("space"))
        classes = file.labels("classes")
        axes = space.axes.shape[1]
        regressions = Regressions.read(file.section("regressions"), axes, len(classes))
        return cls(space, classes, regressions, file.integer("rows", 1))


def _known_truth(rows: ScoredRows) -> Labels | None:
    """The true labels. Where there are only verdicts, a right row still shows its class."""
    if rows.predictions is None:
        return None
    if rows.truth is not None:
        return rows.truth
    return Labels(rows.predictions.values, np.where(rows.hit, rows.predictions.codes, -1))


def _common_classes(truth: Labels | None) -> tuple[Label, ...]:
    """The weights of a class with fewer than five rows would give those rows away."""
    if truth is None:
        return ()
    counts = np.bincount(truth.codes[truth.codes >= 0], minlength=len(truth.values))
    commonest = np.sort(np.argsort(-counts, kind="stable")[:_MOST_CLASSES])
    return tuple(truth.values[code] for code in commonest if counts[code] >= FEWEST_IN_A_MEAN)


def _codes(labels: Labels | None, classes: tuple[Label, ...], count: int) -> Ints:
    return np.full(count, -1) if labels is None else labels.among(classes)
