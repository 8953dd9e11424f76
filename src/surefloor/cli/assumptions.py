"""`fit`'s flags for floors from features."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from cyclopts import Group, Parameter

import surefloor as sf
from surefloor.certificate import Assumption, Input
from surefloor.cli.flags import Columns, Reading, parse_named_numbers, parse_number
from surefloor.cli.sources import open_source
from surefloor.columns.layout import Layout, Naming
from surefloor.columns.roles import find_role, layout_of
from surefloor.data.arrays import Features
from surefloor.data.batches import Batches, gather
from surefloor.data.labels import as_labels
from surefloor.data.rows import LabelledRows
from surefloor.errors import InputError
from surefloor.tables import Batch, Table

_METHODS = ("lipschitz", "grid", "margin", "realizable", "logistic")


ON_FEATURES = Group("Floors on --features alone, as in the paper", sort_key=9)
_PAPER = Parameter(group=ON_FEATURES)
_SIGNALS = Parameter(group=Group("With --features and a model's scores", sort_key=1.5))
_PATH = Parameter(allow_leading_hyphen=True)
_Hypotheses = Literal["halfspaces", "boxes", "thresholds", "singletons"]


@Parameter(name="*")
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
        The Lipschitz constant for the paper's Algorithm 1 on features in [0, 1].
    cell_side
        The side of --grid's cells.
    margin
        Labels have no noise, and rows with different labels are at least this far apart.
    unlabeled
        A table of more points for --margin to spread labels through.
    realizable
        Labels have no noise, and follow one shape of this kind.
    logistic
        There are two labels, whose log-odds are linear in the features.
    reference
        The model's training rows, with --score, --proba or --logits: adds distance signals and
        an outlier gate. The certificate keeps only means of five or more of them.
    """

    lipschitz: Annotated[str | None, _PAPER] = None
    scale: Annotated[Literal["probability", "log-odds"] | None, _PAPER] = None
    grid: Annotated[float | None, _PAPER] = None
    cell_side: Annotated[float | None, _PAPER] = None
    margin: Annotated[float | None, _PAPER] = None
    unlabeled: Annotated[str | None, _PAPER, _PATH] = None
    realizable: Annotated[_Hypotheses | None, _PAPER] = None
    logistic: Annotated[bool, _PAPER] = False
    reference: Annotated[str | None, _SIGNALS, _PATH] = None

    def check(self, main: str, columns: Columns, positive: bool) -> None:
        given = {name for name, value in asdict(self).items() if value is not None}
        if not self.logistic:
            given.remove("logistic")
        methods = [name for name in _METHODS if name in given]
        for flag, partner in (
            ("scale", "lipschitz"),
            ("cell_side", "grid"),
            ("unlabeled", "margin"),
        ):
            if flag in given and partner not in given:
                raise InputError(f"--{flag.replace('_', '-')} goes with --{partner}")
        if columns.embed is not None and (methods or self.reference):
            other = methods[0] if methods else "reference"
            raise InputError(f"--{other} takes columns of numbers; leave it out, or --embed")
        if main == "features":
            if len(methods) != 1 or self.reference:
                raise InputError(
                    f"--features needs exactly one of --{', --'.join(_METHODS)}; or, for a model's "
                    "own predictions, --score, --proba or --logits"
                )
            if positive and not (self.realizable or self.logistic):
                raise InputError(f"--positive does not go with --{methods[0]}; remove it")
        elif methods:
            raise InputError(f"--{methods[0]} goes with --features alone, not with --{main}")
        elif self.reference and columns.features is None:
            raise InputError("--reference needs the labelled rows' own columns; add --features")
        elif self.reference and columns.label is None:
            raise InputError("--reference needs the true labels, so give --label and not --correct")

    def assumption(
        self, table: Table, layout: Layout, positive: str | None, reading: Reading
    ) -> Assumption:
        if layout.main.role == "risk":
            return sf.Monotone(positive)
        if self.lipschitz is not None:
            return sf.Lipschitz(_constant(self.lipschitz, table), scale=self.scale or "probability")
        if self.logistic:
            return sf.Logistic(positive)
        if self.grid is not None:
            return sf.Grid(self.grid, self.cell_side)
        if self.realizable is not None:
            return sf.Realizable(self.realizable, positive=positive)
        assert self.margin is not None  # `check` found one method
        if self.unlabeled is None:
            return sf.Margin(self.margin)
        with side_table(self.unlabeled, reading, layout.columns["features"], None) as points:
            return sf.Margin(self.margin, unlabeled=gather(points).features)


def _constant(text: str, table: Table) -> float | list[float] | dict[str, float]:
    if "=" in text:
        named = parse_named_numbers(text, "--lipschitz")
        return {table.find(name, "--lipschitz"): number for name, number in named.items()}
    numbers = [parse_number(piece, "--lipschitz") for piece in text.split(",")]
    return numbers if len(numbers) > 1 else numbers[0]


@contextmanager
def side_table(
    path: str, reading: Reading, features: Sequence[str], label: str | None
) -> Iterator[Batches[LabelledRows]]:
    """The rows of a second table, with the features under the main table's names."""
    with open_source([path], reading, secondary=True) as source:
        found = {"features": source.finder.several(features, "--features", "list")}
        if label is not None:
            found["label"] = find_role(source, Naming({}), "label", [label])
        layout = layout_of(source, Input("new", "features", "numbers"), found, None)

        def rows(batch: Batch) -> LabelledRows:
            read = layout.query(batch, strict=True).new
            points = Features(read.values, read.names and tuple(features), read.epsilon)
            if label is None:
                return LabelledRows(points, as_labels(0, "label", len(batch)))
            cells, name = layout.label_cells(batch, "label")
            return LabelledRows(points, cells.labels(name, strict=True))

        yield source.batches(layout.used).map(rows)
