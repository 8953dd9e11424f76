"""The sets of rows that an audit checks, and their counts. No label chooses a set."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from surefloor.certificate import Policy
from surefloor.checks.evidence import Judged, classes_are_curves, groups_are_curves
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.batches import merge_dicts
from surefloor.data.labels import FEWEST_TO_NAME, MAX_GROUPS, Labels, require_few, spelling
from surefloor.scores.view import StepView

# The kinds of set.
ALL = "all"
GROUP = "group"
PREDICTION = "prediction"
SLICE = "slice"
END = "end"
TIE = "tie"

# Which rows of a set a check takes: these, or those in one range of floors.
ANY_FLOOR = "any floor"
ACCEPTED = "accepted"

# Floors above 0 fall in the ranges that start here.
RANGES = np.array([0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999])
_FLOORS = (ANY_FLOOR, ACCEPTED, *(f"{low:g} to {high:g}" for low, high in pairwise([*RANGES, 1])))
_ENDS = (0.02, 0.05, 0.12, 0.25)  # shares of the fit's rows, from the surest end of the score
_MOST_SCORES = 2**17  # with more, only scores that were common at the fit can show as ties
_FEWEST_TIED = 20
_LEAST_TIED_SHARE = 0.002
_MOST_POOLED_CLASSES = 25_000  # more different predictions than this are free text

# What is summed over a set: rows, right rows, their least chances as sampled, and their floors.
_SUMS = 4

Name = tuple[str, str, str]  # a set's kind, which one it is, and the floors that it takes
Tables = dict[str, Floats]  # for each set of one kind: (range of floor, accepted, sum)


@dataclass(frozen=True)
class Sets:
    """Only rows with a floor above 0 count: the others cannot fail, and would hide failures."""

    every: Tables
    groups: Tables
    classes: Tables | None  # None for free text
    by_prediction: bool  # whether the promise holds within each class
    ends: dict[str, Floats]
    ties: "_Ties | None"
    stages: tuple["Sets", ...] = ()  # for a cascade, of the rows that each model decided

    @classmethod
    def of(cls, policy: Policy, rows: Judged, right: Bools) -> "Sets":
        fit = policy.fit
        assessed = rows.decided.assessment
        kept = np.flatnonzero(assessed.floor > 0)
        floor = assessed.floor[kept]
        values = np.array([np.ones(len(kept)), right[kept], rows.expected[kept], floor])
        cells = floor_cells(floor, rows.decided.accepted[kept])
        # Rows of one unit depend on each other, so a set that crosses curves counts at most one.
        pooled = slice(None) if rows.pooled is None else rows.pooled[kept]

        def tables(column: Labels | None, within_a_curve: bool) -> Tables:
            if column is None:
                return {}
            counted = slice(None) if within_a_curve else pooled
            return tables_by(column[kept][counted], cells[counted], values[:, counted])

        every = Labels((ALL,), np.zeros(len(right), np.int64))
        predicted = assessed.predictions
        classes = None
        if _are_classes(len(predicted.values) if predicted else 0, fit.by_prediction):
            classes = tables(predicted, classes_are_curves(fit))
        sets = cls(
            every=tables(every, within_a_curve=False),
            groups=tables(assessed.by, groups_are_curves(fit)),
            classes=classes,
            by_prediction=fit.by_prediction,
            ends={},
            ties=None,
            stages=tuple(
                cls.of(stage.policy, its_rows, its_rows.right)
                for stage, its_rows in rows.by_stage(fit)
                if its_rows.right is not None
            ),
        )
        view = policy.view(StepView)
        if view is None or assessed.score is None:
            return sets

        score = assessed.score[kept][pooled] + 0.0  # -0.0 + 0.0 is 0.0
        values = values[:, pooled]
        ends = {name: values @ inside for name, inside in _ends(view, score).items()}
        return replace(sets, ends=ends, ties=_Ties(score, values, view.curves.profile.edges))

    def merge(self, other: "Sets") -> "Sets":
        groups = merge_dicts(self.groups, other.groups, np.add)
        require_few(len(groups), MAX_GROUPS, "groups")
        classes = None
        if self.classes is not None and other.classes is not None:
            classes = merge_dicts(self.classes, other.classes, np.add)
        return Sets(
            every=merge_dicts(self.every, other.every, np.add),
            groups=groups,
            classes=classes if _are_classes(len(classes or ()), self.by_prediction) else None,
            by_prediction=self.by_prediction,
            ends=merge_dicts(self.ends, other.ends, np.add),
            ties=self.ties.merge(other.ties) if self.ties and other.ties else None,
            stages=tuple(map(Sets.merge, self.stages, other.stages)),
        )

    def listed(self, sign: int) -> dict[Name, Floats]:
        """The sums of each set that holds rows."""
        # A rare prediction of a pooled fit may be somebody's name, which no result should repeat.
        fewest = 1 if self.by_prediction else FEWEST_TO_NAME
        sets = cut_by_floor(ALL, self.every) | cut_by_floor(GROUP, self.groups)
        if self.classes and (self.by_prediction or len(self.classes) > 1):
            sets |= cut_by_floor(PREDICTION, self.classes, fewest)

        # A tie or an end that holds every row would only repeat the first check.
        rows = sets.get((ALL, ALL, ANY_FLOOR), [0])[0]
        if self.ties is not None:
            ties = self.ties.summed()
            sizes = ties.sums[0]
            large = (sizes >= max(_FEWEST_TIED, _LEAST_TIED_SHARE * rows)) & (sizes < rows)
            for score, sums in zip(ties.scores[large], ties.sums.T[large], strict=True):
                sets[TIE, repr(float(sign * score + 0.0)), ANY_FLOOR] = sums
        for name, sums in self.ends.items():
            if 0 < sums[0] < rows:
                sets[END, name, ANY_FLOOR] = sums
        return sets


@dataclass(frozen=True)
class _Ties:
    """The sums at each score. A score may be listed several times, until they are `summed`."""

    scores: Floats
    sums: Floats  # (sum, score)
    common: Floats  # the scores that stay once there are too many
    pruned: bool = False

    def merge(self, other: "_Ties") -> "_Ties":
        if self.pruned:  # the usual case in a large table, where few rows need a look
            held = _places_among(other.scores, self.common) < len(self.common)
            other = replace(other, scores=other.scores[held], sums=other.sums[:, held])
        both = _Ties(
            scores=np.append(self.scores, other.scores),
            sums=np.concatenate([self.sums, other.sums], axis=1),
            common=self.common,
            pruned=self.pruned or other.pruned,
        )
        return both.summed()

    def summed(self) -> "_Ties":
        scores = self.common if self.pruned else np.unique(self.scores)
        pruned = self.pruned or len(scores) > _MOST_SCORES
        if pruned:
            scores = self.common
        places = _places_among(self.scores, scores)
        sums = _sums(places, self.sums, len(scores) + 1)[:-1]
        return _Ties(scores, sums.T, self.common, pruned)


def floor_cells(floor: Floats, accepted: Bools) -> Ints:
    """Each row's place in a flat table of (range of floor, accepted)."""
    cells = accepted.astype(np.int8)
    for start in RANGES[1:]:  # faster than a search
        cells += 2 * (floor >= start).view(np.int8)
    return cells.astype(np.int64)


def tables_by(column: Labels, cells: Ints, values: Floats) -> Tables:
    """A table for each value of the column that has rows."""
    require_few(len(column.values), MAX_GROUPS, "groups")
    size = 2 * len(RANGES)
    # Rows with no value go to a first table, which is dropped.
    sums = _sums((column.codes + 1) * size + cells, values, (len(column.values) + 1) * size)
    tables = sums.reshape(-1, len(RANGES), 2, _SUMS)[1:]
    held = np.flatnonzero(tables[..., 0].any(axis=(1, 2)))
    return {spelling(column.values[code]): tables[code] for code in held}


def cut_by_floor(kind: str, tables: Tables, fewest: int = 1) -> dict[Name, Floats]:
    """Each set with `fewest` rows or more: whole, its accepted rows, and each range of floors."""
    names = sorted(tables)
    if not names:
        return {}
    stacked = np.array([tables[name] for name in names])
    by_range = stacked.sum(axis=2)
    whole = by_range.sum(axis=1, keepdims=True)
    accepted = stacked[:, :, 1].sum(axis=1, keepdims=True)
    parts = np.concatenate([whole, accepted, by_range], axis=1)
    held = np.argwhere((parts[..., 0] > 0) & (whole[..., 0] >= fewest))
    return {(kind, names[at], _FLOORS[cut]): parts[at, cut] for at, cut in held.tolist()}


def _are_classes(predictions: int, by_prediction: bool) -> bool:
    return by_prediction or predictions <= _MOST_POOLED_CLASSES


def _places_among(scores: Floats, known: Floats) -> Ints:
    """Each score's position among the known ones, or one past the last. Hashing beats a search."""
    import polars as pl

    positions = pl.Series(np.arange(len(known)))
    found = pl.Series(scores).replace_strict(pl.Series(known), positions, default=len(known))
    return found.cast(pl.Int64).to_numpy()


def _sums(places: Ints, values: Floats, size: int) -> Floats:
    return np.stack([np.bincount(places, row, size) for row in values], axis=-1, dtype=np.float64)


def _ends(view: StepView, score: Floats) -> dict[str, Bools]:
    """The rows at each sure end of the score, cut where the fit's own rows were."""
    profile = view.curves.profile
    below = np.cumsum(profile.rows) / max(profile.rows.sum(), 1)
    ends = {}
    for side in view.sides:
        word = "highest" if side.direction * view.sign > 0 else "lowest"
        for share in _ENDS:
            cut = 1 - share if side.direction > 0 else share
            edge = profile.edges[np.searchsorted(below[:-1], cut - 1e-9)]
            ends[f"{word} {share:.0%}"] = score >= edge if side.direction > 0 else score <= edge
    return ends
