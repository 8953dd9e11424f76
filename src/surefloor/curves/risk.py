"""Counting the rows of a binary risk score, for a fit or for a plan."""

from functools import partial
from typing import Any

from surefloor.certificate import Settings
from surefloor.curves.bins import Tally, tally
from surefloor.curves.rows import ScoredRows
from surefloor.data.batches import Batches
from surefloor.data.labels import Sides
from surefloor.data.rows import Census, LabelledRows
from surefloor.errors import InputError


def tally_risk(
    rows: Batches[LabelledRows], positive: Any, settings: Settings
) -> tuple[Census, Sides, Tally, list[list[float | None]]]:
    """The counts, and each group's target for the positive and for the negative label."""
    census = rows.fold(Census.of)
    sides = Sides.of(census.classes(), positive, "Monotone")
    if census.width != 1:
        raise InputError(
            f"Monotone takes one risk score a row, but X has {census.width} columns; "
            "pass the positive class's column alone"
        )
    settings.targets.require(sides.classes)
    if len(sides.classes) == 2:
        settings.sampled.require_among(sides.classes)
    counts = tally(rows.map(partial(_scored, sides)), settings.seed)
    levels = [*settings.targets.for_labels(sides.classes), None]
    targets = [[levels[side]] * len(counts.groups) for side in (sides.positive, sides.negative)]
    return census, sides, counts, targets


def _scored(sides: Sides, rows: LabelledRows) -> ScoredRows:
    hit = rows.labels.among(sides.classes) == sides.positive
    return ScoredRows(rows.features.values[:, 0], hit, rows.by)
