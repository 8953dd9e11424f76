"""What `certify` and an assumption know of each other."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from surefloor.certificate.fit import Fit
from surefloor.certificate.options import Option, require_combinable
from surefloor.certificate.settings import Settings
from surefloor.data.batches import Batches
from surefloor.data.repeats import require_no_copies
from surefloor.data.rows import Census, LabelledRows
from surefloor.data.units import keep_one_per_unit
from surefloor.errors import InputError, warn


@dataclass(frozen=True)
class Traits:
    """What callers must know of an assumption before they fit under it."""

    takes_rates: bool = False  # whether rows may have been sampled by label
    streams: bool = False  # whether the fit works in bounded memory
    on_score: bool = False  # whether X is a model's score for the label `positive`
    noise_free: bool = False

    @property
    def options(self) -> set[Option]:
        if self.on_score:
            return {Option.RISK}
        if self.noise_free:
            return {Option.ON_FEATURES, Option.NOISE_FREE}
        if self.takes_rates:
            return {Option.ON_FEATURES}
        return {Option.ON_FEATURES, Option.ON_DISTANCES}


class Assumption(ABC):
    """Prior knowledge about the labels. Each subclass holds its settings and makes one kind."""

    _traits: ClassVar[Traits] = Traits()

    @abstractmethod
    def _fit(self, rows: Batches[LabelledRows], settings: Settings) -> Fit: ...


def traits_of(assumption: object, grouped: bool = False) -> Traits:
    """Refuses anything but an assumption that can take these rows."""
    if not isinstance(assumption, Assumption):
        raise InputError(
            f"assumption={assumption!r:.60} is not an assumption; pass one such as "
            "Lipschitz(3.0) or Monotone(positive='fraud')"
        )
    traits = assumption._traits  # noqa: SLF001
    if grouped:
        require_combinable(traits.options | {Option.BY})
    return traits


def fit_under(assumption: Assumption, rows: Batches[LabelledRows], settings: Settings) -> Fit:
    traits = traits_of(assumption)
    if traits.on_score:  # the stages for scores do all that follows
        return assumption._fit(rows, settings)  # noqa: SLF001
    require_combinable(traits.options | settings.options | rows.first(_options_of))
    kept, every = keep_one_per_unit(rows, settings.seed)
    if every is None and not traits.noise_free:
        rows.first(partial(_require_items, settings.unit_keyword))
    settings = settings.for_units(every is not None)
    fit = assumption._fit(kept, settings)  # noqa: SLF001
    settings.targets.require(fit.classes)
    header = settings.stated_in(fit.header)
    if every is not None:
        header = replace(header, digest=Census.of(every).digest)
    warn(*header.notes)
    return replace(fit, header=header)


def _require_items(keyword: str, rows: LabelledRows) -> None:
    require_no_copies(rows.features.values, rows.labels.codes, keyword)


def _options_of(rows: LabelledRows) -> set[Option]:
    columns = {Option.CONTEXT: rows.context, Option.UNIT: rows.units}
    return {option for option, column in columns.items() if column is not None}
