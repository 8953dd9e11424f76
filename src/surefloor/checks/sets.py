"""The sets of rows that an audit checks, and their counts. No label chooses a set."""

from dataclasses import dataclass

import numpy as np

from surefloor.certificate import Policy
from surefloor.checks.evidence import Judged, within_one_group
from surefloor.checks.slices import full_cross
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.batches import merge_dicts
from surefloor.data.labels import MAX_CLASSES, MAX_GROUPS, as_labels, require_few, spelling
from surefloor.scores.view import StepView

ALL, GROUP, PREDICTION, SLICE, END, TIE = "all", "group", "prediction", "slice", "end", "tie"
# Floors above 0 fall in the ranges that start here.
RANGES = np.array([0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999])
_ENDS = (0.02, 0.05, 0.12, 0.25)  # shares of the fit's rows, from the surest end of the score
_MOST_SCORES = 2**17  # with more, only scores that were common at the fit can show as ties
_FEWEST_TIED, _LEAST_TIED_SHARE = 20, 0.002

# What is summed over a set: rows, right rows, their least chances as sampled, and their floors.
_SUMS = 4


@dataclass(frozen=True)
class Sets:
    """Only rows with a floor above 0 count: the others cannot fail, and would hide failures."""

    cells: dict[tuple[str, str], Floats]  # by kind and name: (range of floor, accepted, sum)
    ends: dict[str, Floats]
    scores: Floats  # distinct
    at_scores: Floats  # (score, sum)
    common: Floats  # the scores that stay once there are too many
    pruned: bool

    @classmethod
    def of(cls, policy: Policy, rows: Judged, right: Bools) -> "Sets":
        assessed, view = rows.decided.assessment, policy.view(StepView)
        kept = assessed.floor > 0
        floor = assessed.floor[kept]
        # Rows of one unit depend on each other, so a set that crosses groups counts at most one.
        pooled = np.ones(len(floor), bool) if rows.pooled is None else rows.pooled[kept]
        apart = (GROUP, PREDICTION) if within_one_group(policy.fit) else ()
        values = np.array([np.ones(len(floor)), right[kept], rows.expected[kept], floor])
        cell = 2 * (np.searchsorted(RANGES, floor, "right") - 1) + rows.decided.accepted[kept]
        columns = {
            ALL: as_labels(ALL, ALL, len(right)),
            GROUP: assessed.by,
            PREDICTION: assessed.predictions if policy.fit.by_prediction else None,
            SLICE: full_cross(rows.slices),
        }
        cells: dict[tuple[str, str], Floats] = {}
        size = 2 * len(RANGES)
        for kind, column in ((kind, c) for kind, c in columns.items() if c is not None):
            require_few(len(column.values), MAX_GROUPS, "groups")
            # Rows with no value go to a first table, which is dropped.
            codes = (column.codes[kept] + 1) * (pooled | (kind in apart))
            sums = _sums(codes * size + cell, values, (len(column.values) + 1) * size)
            tables = zip(column.values, sums.reshape(-1, len(RANGES), 2, _SUMS)[1:], strict=True)
            cells |= {(kind, spelling(name)): table for name, table in tables if table.any()}
        if view is None or assessed.score is None:
            return cls(cells, {}, floor[:0], np.zeros((0, _SUMS)), floor[:0], False)
        score, values = assessed.score[kept][pooled], values[:, pooled]
        ends = {name: values @ held for name, held in _ends(view, score).items()}
        return cls(cells, ends, score + 0.0, values.T, view.curves.profile.edges, False).summed()

    def merge(self, other: "Sets") -> "Sets":
        cells = merge_dicts(self.cells, other.cells, np.add)
        require_few(len(cells), MAX_CLASSES + 2 * MAX_GROUPS, "groups and slices")
        return Sets(
            cells,
            merge_dicts(self.ends, other.ends, np.add),
            np.append(self.scores, other.scores),
            np.concatenate([self.at_scores, other.at_scores]),
            self.common,
            self.pruned or other.pruned,
        ).summed()

    def summed(self) -> "Sets":
        scores, place = np.unique(self.scores, return_inverse=True)
        sums = _sums(place, self.at_scores.T, len(scores))
        pruned = self.pruned or len(scores) > _MOST_SCORES
        kept = np.isin(scores, self.common) if pruned else slice(None)
        return Sets(self.cells, self.ends, scores[kept], sums[kept], self.common, pruned)

    def listed(self, sign: int) -> dict[tuple[str, str, str], Floats]:
        """The sums of each set that holds rows, by its kind, its name and which floors it takes."""
        ranges = [
            f"{low:g} to {high:g}" for low, high in zip(RANGES, [*RANGES[1:], 1], strict=True)
        ]
        sets = {}
        for (kind, name), cell in sorted(self.cells.items()):
            parts = [cell.sum(axis=(0, 1)), cell[:, 1].sum(axis=0), *cell.sum(axis=1)]
            for floors, part in zip(["any floor", "accepted", *ranges], parts, strict=True):
                sets[kind, name, floors] = part
        rows = sets.get((ALL, ALL, "any floor"), [0])[0]
        least = max(_FEWEST_TIED, _LEAST_TIED_SHARE * rows)
        tied = (self.at_scores[:, 0] >= least) & (self.at_scores[:, 0] < rows)
        for score, part in zip(self.scores[tied], self.at_scores[tied], strict=True):
            sets[TIE, repr(float(sign * score + 0.0)), "any floor"] = part
        sets |= {
            (END, name, "any floor"): part for name, part in self.ends.items() if part[0] < rows
        }
        return {key: part for key, part in sets.items() if part[0]}


def _sums(place: Ints, values: Floats, size: int) -> Floats:
    return np.stack([np.bincount(place, one, size) for one in values], axis=-1, dtype=np.float64)


def _ends(view: StepView, score: Floats) -> dict[str, Bools]:
    """The rows at each sure end of the score, cut where the fit's own rows were."""
    profile, ends = view.curves.profile, {}
    below = np.cumsum(profile.rows) / max(profile.rows.sum(), 1)
    for side in view.sides:
        word = "highest" if side.direction * view.sign > 0 else "lowest"
        for share in _ENDS:
            cut = 1 - share if side.direction > 0 else share
            edge = profile.edges[np.searchsorted(below[:-1], cut - 1e-9)]
            ends[f"{word} {share:.0%}"] = side.direction * score >= side.direction * edge
    return ends
