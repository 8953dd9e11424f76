"""What `certify` and an assumption know of each other."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, get_args

import numpy as np

from surefloor.certificate.fit import Fit
from surefloor.certificate.sampling import Rates, Sampling
from surefloor.certificate.targets import TargetLike, Targets
from surefloor.data.arrays import as_count, as_probability
from surefloor.data.batches import Batches
from surefloor.data.rows import Census, LabelledRows
from surefloor.data.units import keep_one_per_unit
from surefloor.errors import InputError, listing, warn

Seed = int | np.random.Generator | np.random.RandomState | None
Shape = Literal["monotone", "unimodal"]
Combine = Literal["cells", "additive"]


@dataclass(frozen=True)
class Settings:
    """The checked arguments that every fit takes."""

    delta: float = 0.05
    targets: Targets = Targets(0.95)  # noqa: RUF009
    seed: int = 0
    n_jobs: int | None = None
    sampled: Sampling = Sampling()  # noqa: RUF009
    unimodal: bool = False
    additive: bool = False
    meaning: str | None = None
    model_id: str | None = None
    # What the caller knows of the rows, in words for the guarantee. Each follows "that".
    given: tuple[str, ...] = ()
    assumed: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    wrapped: bool = False  # whether `CertifiedClassifier` is the caller, whose keywords differ

    @classmethod
    def checked(
        cls, delta: float, target: TargetLike, random_state: Seed, n_jobs: int | None = None, *,
        sampled: Rates = None, shape: str = "monotone", combine: str = "cells",
        meaning: str | None = None, model_id: str | None = None,
    ) -> "Settings":  # fmt: skip
        if n_jobs is not None and n_jobs != -1:
            n_jobs = as_count(n_jobs, "n_jobs")
        if (delta := as_probability(delta, "delta")) < 1e-100:
            raise InputError(f"delta={delta:g} is too small to compute with; use 1e-100 or more")
        for name, value, choices in (("shape", shape, Shape), ("combine", combine, Combine)):
            if not isinstance(value, str) or value not in get_args(choices):
                raise InputError(f"{name}={value!r} must be one of {listing(get_args(choices))}")
        if meaning is not None and not (isinstance(meaning, str) and meaning.strip()):
            raise InputError(
                f"meaning={meaning!r} must be words, such as 'the label is in the top 3'"
            )
        if not isinstance(model_id, str | None):
            raise InputError(f"model_id={model_id!r:.60} must be text, such as 'v7'")
        seed, rates = as_seed(random_state), Sampling.of(sampled)
        if meaning and rates:
            # A row that is right in another sense may have any true label.
            raise InputError(
                "sampled= (--sampled) and meaning= (--meaning) do not work together; drop one"
            )
        unimodal, additive = shape == "unimodal", combine == "additive"
        targets = Targets.of(target)
        return cls(delta, targets, seed, n_jobs, rates, unimodal, additive, meaning, model_id)

    def for_units(self, per_unit: bool) -> "Settings":
        return replace(self, sampled=replace(self.sampled, per_unit=per_unit))

    @property
    def unit_keyword(self) -> str:
        return "groups= in fit" if self.wrapped else "unit= (--unit)"

    def wants_classes(self, per_class: bool, predicted: bool = True) -> bool:
        """A target for each class is only meaningful with floors for each predicted class."""
        return bool(per_class or (predicted and self.targets.by_class))


def as_seed(random_state: Seed) -> int:
    """A seed from a whole number, a NumPy generator, or None for a fresh one."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    return as_count(random_state, "random_state", least=0) % 2**63


@dataclass(frozen=True)
class Traits:
    """What callers must know of an assumption before they fit under it."""

    takes_groups: bool = False
    takes_rates: bool = False  # whether rows may have been sampled by label
    streams: bool = False  # whether the fit works in bounded memory
    on_score: bool = False  # whether X is a model's score for the label `positive`
    noise_free: bool = False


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
    if grouped and not traits.takes_groups:
        raise InputError(
            f"{type(assumption).__name__} takes no by= (--by); its floors already depend on all "
            "the features"
        )
    return traits


def _has_context(rows: LabelledRows) -> bool:
    return rows.context is not None


def fit_under(assumption: Assumption, rows: Batches[LabelledRows], settings: Settings) -> Fit:
    traits, name = traits_of(assumption), type(assumption).__name__
    if traits.on_score:  # the pipeline for scores does all that follows
        return assumption._fit(rows, settings)  # noqa: SLF001
    if rows.first(_has_context):
        raise InputError(
            f"{name} takes no context= (--context); its floors already depend on all the features. "
            "To find weak segments, certify a model's score"
        )
    kept, every = keep_one_per_unit(rows, settings.seed)
    for given, refusal in (
        (settings.sampled and not traits.takes_rates, "sampled= (--sampled), which is for scores"),
        (every is not None and traits.noise_free, "unit= (--unit): its rows may be dependent"),
        (settings.unimodal, "shape= (--shape), which is for a model's confidence"),
        (settings.additive, "combine= (--combine), which is for scores"),
        (settings.meaning, "meaning= (--meaning): its floors are about true labels"),
    ):
        if given:
            raise InputError(f"{name} takes no {refusal}; leave it out")
    settings = settings.for_units(every is not None)
    fit = assumption._fit(kept, settings)  # noqa: SLF001
    settings.targets.require(fit.classes)
    header = fit.header.under(settings)
    if every is not None:
        header = replace(header, digest=Census.of(every).digest)
    warn(*header.notes)
    return replace(fit, header=header)
