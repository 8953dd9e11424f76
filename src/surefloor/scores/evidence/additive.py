"""Steps for every combination of groups, from one model. Proof: docs/proofs/additive.md."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from surefloor.certificate import Assessment, Explanation
from surefloor.certificate.profile import Profile
from surefloor.certificate.promise import floor_text
from surefloor.data.arrays import Floats, Ints
from surefloor.data.batches import MAX_CELLS_IN_MEMORY, joined
from surefloor.data.grouping import Combination, column_values
from surefloor.data.labels import Label, Labels, distinct
from surefloor.errors import AssumptionRefuted, InputError, counted
from surefloor.scores.draft import Draft
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.evidence.steps import Steps
from surefloor.scores.groups.claim import Levels
from surefloor.scores.groups.groups import Groups
from surefloor.scores.intake.extractor import ScoreExtractor
from surefloor.scores.parts import Part
from surefloor.scores.view import StepView

# Each combination is solved by itself, and each value is a weight in every solution.
MAX_COMBINATIONS = 1000
MAX_VALUES = 100
_CELLS = 'combine="cells" (--combine cells)'


@dataclass(frozen=True)
class AdditiveExplanation(Explanation):
    """The floor rests on all `rows` labelled rows; `own_rows` are of this row's combination."""

    rows: int
    own_rows: int


@dataclass(frozen=True)
class Additive(Part):
    """Steps that rest on one model of all the groups' rows."""

    name: ClassVar[str] = "additive"
    counts_rows: ClassVar[bool] = False

    def explain(self, curves: Curves, row: Assessment, so_far: Explanation) -> AdditiveExplanation:
        assert row.group is not None
        floor = so_far.floor
        group = int(row.group[0])
        rows = int(curves.rows.sum())
        in_group = int(curves.rows[group])
        text = (
            f"Floor {floor_text(floor)}: the lowest value at this score among the additive models "
            f"consistent with all {counted(rows, 'labelled row')}, of which {in_group:,} are in "
            f"{curves.groups.name(group)}."
        )
        return AdditiveExplanation(floor, so_far.prediction, text, rows, in_group)

    def view(self, reader: ScoreExtractor, view: StepView) -> StepView:
        about = (
            "The groups share their evidence in one model, so a combination with few labelled "
            "rows, or none, relies on the assumption. A value that the fit never saw gets floor 0."
        )
        sides = tuple(replace(side, windows=None) for side in view.sides)
        return replace(view, sides=sides, about_groups=about, about_target="")

    def facts(self, reader: ScoreExtractor, curves: Curves) -> dict[str, Any]:
        unlabelled = int(np.count_nonzero(curves.rows == 0))
        return {"combine": "additive", "groups_with_no_labelled_row": unlabelled}


def by_additive_model(draft: Draft) -> Draft:
    """Fit one model to all the rows, in memory, and store its floors as steps.

    One confidence region gives both directions, so they need not share delta.
    """
    from surefloor.scores.evidence.additive_model import fit_table

    claim = draft.claim
    settings = draft.settings
    labelled = draft.sample.rows
    score = labelled.score
    hit = labelled.hit
    classes = labelled.predictions if labelled.per_class else None
    groups, codes, sizes = _all_combinations(labelled.by, classes, len(score))
    targets = claim.targets(groups, settings.targets)
    assumption = (
        f"the log-odds of {claim.hit} are the sum of one effect for each value of "
        f"{_columns_in_words(groups)} and one curve of the score's rank, which is straight between "
        f"the labelled scores' quartiles, apart from a bend near the ends, and "
        f"{claim.trend(draft.axis)}"
    )
    group = groups.find(len(score), labelled.by, classes)
    try:
        table = fit_table(
            score, hit, codes[group], sizes, settings.delta, settings.seed, claim.directions > 1
        )
    except AssumptionRefuted as evidence:
        direction = "positive=, --positive" if claim.all_labels else "reverse=, --reverse"
        raise AssumptionRefuted(
            f"the rows refute the assumption that {assumption}: {evidence}. Check the score's "
            f"direction ({direction}), or use {_CELLS}, which assumes far less"
        ) from None
    cells = np.ravel_multi_index(tuple(codes.T), sizes)
    curves = Curves(
        groups,
        np.bincount(group, minlength=len(groups)),
        np.bincount(group[hit], minlength=len(groups)),
        _steps(table.edges, table.right[cells], score, group),
        _steps(-table.edges[::-1], table.wrong[cells, ::-1], -score, group),
        Profile.of(float(score.min()), score, np.ones(len(score), np.int64), hit.astype(np.int64)),
    )
    draft = replace(draft, proven=curves, assumption=assumption)
    return draft.with_part(Additive()).with_notes(*_shortfall(curves, targets, sum(sizes)))


def _all_combinations(
    by: Labels | None, classes: Labels | None, rows: int
) -> tuple[Groups, Ints, tuple[int, ...]]:
    """Every combination of the values seen; each one's code in each column; the columns' sizes."""
    seen: tuple[Any, ...] = () if by is None else distinct(by.counts())
    names = seen[0].names if seen and isinstance(seen[0], Combination) else ()
    by_values = column_values(seen) if names else [seen] if seen else []
    predicted = () if classes is None else distinct(classes.counts())
    values = [*by_values, predicted] if predicted else by_values
    sizes = tuple(map(len, values))
    _require_solvable(sizes, rows)

    firsts: list[Label | None] = list(seen) or [None]
    if names:
        firsts = [Combination(names, parts) for parts in itertools.product(*by_values)]
    keys = list(itertools.product(firsts, predicted or [None]))
    groups = Groups.of(keys)
    codes = np.empty((len(groups), len(sizes)), dtype=np.int64)
    codes[[groups.position(key) for key in keys]] = list(np.ndindex(sizes))
    return groups, codes, sizes


def _require_solvable(sizes: tuple[int, ...], rows: int) -> None:
    if not sizes:
        raise InputError(
            'combine="additive" (--combine additive) shares evidence between groups; name their '
            "columns with by= (--by), or leave it out"
        )
    if math.prod(sizes) > MAX_COMBINATIONS or sum(sizes) > MAX_VALUES:
        raise InputError(
            f"the group columns have {' × '.join(f'{size:,}' for size in sizes)} values, but an "
            f"additive fit takes at most {MAX_COMBINATIONS:,} combinations, and {MAX_VALUES} "
            f"values in all; merge rare values, put numbers in bands, drop a column, or use "
            f"{_CELLS}"
        )
    # The model's columns are held in four copies, and the curve adds four columns.
    if rows > (most := MAX_CELLS_IN_MEMORY // (4 * (sum(sizes) + 4))):
        raise InputError(
            f"an additive fit holds its rows in memory, and takes at most {most:,} with these "
            f"groups; give it a random sample of the rows, or use {_CELLS}"
        )


def _columns_in_words(groups: Groups) -> str:
    columns = list(groups.names) or (["the group"] if groups.by else [])
    if groups.classes:
        columns.append("the predicted class")
    return columns[0] if len(columns) == 1 else f"each column ({', '.join(columns)})"


def _steps(edges: Floats, floors: Floats, score: Floats, group: Ints) -> Steps:
    """Keep the edges at which a group's floor rises. No step has evidence of its own."""
    parts = []
    for code, of_group in enumerate(floors):
        rises = np.diff(of_group, prepend=0) > 0
        edge = edges[rises]
        ordered = np.sort(score[group == code])
        reached = len(ordered) - np.searchsorted(ordered, edge)
        none = np.zeros(len(edge), np.int64)
        parts.append(Steps(none + code, edge, of_group[rises], reached, edge, none, none))
    return joined(parts)


def _shortfall(curves: Curves, targets: tuple[Levels, Levels], values: int) -> tuple[str, ...]:
    wanted = [
        (steps.highest(group), level)
        for steps, levels in zip((curves.up, curves.down), targets, strict=True)
        for group, level in enumerate(levels)
        if level
    ]
    if not wanted or any(highest >= level for highest, level in wanted):
        return ()
    return (
        f"no prediction reaches the target (the highest floor is {floor_text(max(wanted)[0])}), "
        f"from {counted(int(curves.rows.sum()), 'labelled row')} for "
        f"{counted(values, 'group value')}; label more rows, merge rare values or lower the target",
    )
