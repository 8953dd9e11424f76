"""What a certificate takes: its declared inputs, and new rows as the caller gave them."""

from dataclasses import dataclass
from typing import Any, Literal

from surefloor.certificate.targets import Targets
from surefloor.data.labels import Label, Labels, as_labels


@dataclass(frozen=True)
class Input:
    """One argument of `floor`, described so that a table's columns can be found for it."""

    keyword: Literal["new", "predictions", "by", "features", "context", "unit"]
    role: str  # the flag that names its columns, and their key in `Header.columns`
    shape: Literal["number", "numbers", "outputs", "label", "groups", "table"]  # outputs: by class
    columns: tuple[str, ...] = ()  # to look for when the header remembers none
    required: bool = True
    known: tuple[Label, ...] = ()  # the classes of outputs, or the labels that the fit saw


def prediction_input(required: bool = False) -> Input:
    return Input("predictions", "prediction", "label", ("prediction",), required)


@dataclass(frozen=True)
class Query:
    new: Any
    predictions: Any = None
    by: Any = None
    features: Any = None
    context: Any = None
    unit: Any = None  # only where whole units are decided
    targets: Targets | None = None  # in place of the fit's, where they choose a row's label
    check_range: bool = True  # whether scores far outside those of the fit get floor 0
    in_units: bool = True  # False: each row alone, since other batches may hold more of its unit

    @property
    def columns(self) -> dict[str, Any]:
        """The rows' own values, by the keywords of `floor`."""
        names = ("new", "predictions", "by", "features", "context", "unit")
        return {name: getattr(self, name) for name in names}

    def predicted(self, rows: int) -> Labels | None:
        return (
            None if self.predictions is None else as_labels(self.predictions, "predictions", rows)
        )
