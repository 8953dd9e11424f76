"""`fit`'s flags for floors from features."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from cyclopts import Group, Parameter

import surefloor as sf
from surefloor.binding.layout import Layout
from surefloor.certificate import Assumption
from surefloor.cli.flags import Reading, parse_named_numbers, parse_number
from surefloor.cli.sources import open_source
from surefloor.data.arrays import Features
from surefloor.data.labels import as_labels
from surefloor.data.rows import LabelledRows, gather
from surefloor.errors import InputError
from surefloor.tables import Batch, Table

_METHODS = ("lipschitz", "grid", "margin", "realizable")


@Parameter(name="*", group=Group("With --features", sort_key=1.5))
@dataclass(frozen=True)
class Knowledge:
    """What is known about the features.

    Parameters
    ----------
    lipschitz
        A label's probability changes by at most this for each unit of distance. For columns in
        different units, give one for each, as age=0.02,income=0.00001.
    scale
        What --lipschitz limits: the probability (the default) or its log-odds.
    grid
        The same constant, for the paper's Algorithm 1 on features in [0, 1].
    cell_side
        The side of --grid's cells.
    margin
        Labels have no noise, and different ones are at least this far apart.
    unlabeled
        A table of more points for --margin to spread labels through.
    realizable
        Labels have no noise, and follow one shape of this kind.
    reference
        The model's training rows, with --score, --proba or --logits: adds distance signals and
        an outlier gate. The certificate will hold those rows.
    """

    lipschitz: str | None = None
    scale: Literal["probability", "log-odds"] | None = None
    grid: float | None = None
    cell_side: float | None = None
    margin: float | None = None
    unlabeled: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    realizable: Literal["halfspaces", "boxes", "thresholds", "singletons"] | None = None
    reference: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None

    def check(self, main: str, features: bool, positive: bool) -> None:
        given = {name for name, value in asdict(self).items() if value is not None}
        methods = [name for name in _METHODS if name in given]
        for flag, partner in (
            ("scale", "lipschitz"),
            ("cell_side", "grid"),
            ("unlabeled", "margin"),
        ):
            if flag in given and partner not in given:
                raise InputError(f"--{flag.replace('_', '-')} goes with --{partner}")
        if main == "features":
            if len(methods) != 1 or self.reference:
                raise InputError(
                    f"--features needs exactly one of --{', --'.join(_METHODS)}; or, for a model's "
                    "own predictions, --reference with --score, --proba or --logits"
                )
            if positive and not self.realizable:
                raise InputError(f"--positive does not go with --{methods[0]}; remove it")
        elif methods:
            raise InputError(f"--{methods[0]} goes with --features alone, not with --{main}")
        elif features != bool(self.reference):
            raise InputError("distance signals need both --features and --reference TRAINING_TABLE")

    def assumption(
        self, table: Table, layout: Layout, positive: str | None, reading: Reading
    ) -> Assumption:
        if layout.main.role == "risk":
            return sf.Monotone(positive)
        if self.lipschitz is not None:
            return sf.Lipschitz(_constant(self.lipschitz, table), scale=self.scale or "probability")
        if self.grid is not None:
            return sf.Grid(self.grid, self.cell_side)
        if self.realizable is not None:
            return sf.Realizable(self.realizable, positive=positive)
        assert self.margin is not None  # `check` found one method
        if self.unlabeled is None:
            return sf.Margin(self.margin)
        points = side_table(self.unlabeled, reading, layout.columns["features"], None).features
        return sf.Margin(self.margin, unlabeled=points)


def _constant(text: str, table: Table) -> float | list[float] | dict[str, float]:
    if "=" in text:
        named = parse_named_numbers(text, "--lipschitz")
        return {table.find(name, "--lipschitz"): number for name, number in named.items()}
    numbers = [parse_number(piece, "--lipschitz") for piece in text.split(",")]
    return numbers if len(numbers) > 1 else numbers[0]


def side_table(
    path: str, reading: Reading, features: Sequence[str], label: str | None
) -> LabelledRows:
    """All rows of a second table, with the features under the main table's names."""
    with open_source([path], reading) as source:
        columns = [source.table.find(name, "--features") for name in features]
        labels = [] if label is None else [source.table.find(label, "--label")]

        def rows(batch: Batch) -> LabelledRows:
            read = batch.numbers(columns, strict=True)
            points = Features(read.values, read.names and tuple(features), read.epsilon)
            if labels:
                return LabelledRows(points, batch.labels(labels[0], strict=True))
            return LabelledRows(points, as_labels(0, "label", len(batch)))

        return gather(source.batches(columns + labels).map(rows))
