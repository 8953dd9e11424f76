"""The checked arguments that every fit takes, and what they add to its promise."""

from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np

from surefloor.certificate.header import Header
from surefloor.certificate.options import Option, require_combinable
from surefloor.certificate.promise import Clause, Topic
from surefloor.certificate.sampling import Rates, Sampling
from surefloor.certificate.targets import MaxMiss, MissLimits, TargetLike, Targets
from surefloor.data.arrays import as_count, as_probability
from surefloor.errors import InputError, listing

Seed = int | np.random.Generator | np.random.RandomState | None
Shape = Literal["monotone", "unimodal"]
Combine = Literal["cells", "additive"]

_UNCHOSEN = Clause(Topic.UNCHOSEN, "no other model, rule or column chose the labelled rows")
_WHOLE = Clause(
    Topic.WHOLE,
    "units are independent, the labelled ones list every missed field, and each new one is "
    "decided with all its rows",
)


@dataclass(frozen=True)
class Settings:
    delta: float = 0.05
    targets: Targets = Targets(0.95)  # noqa: RUF009
    seed: int = 0
    n_jobs: int | None = None
    sampled: Sampling = Sampling()  # noqa: RUF009
    unimodal: bool = False
    additive: bool = False
    whole: bool = False
    max_miss: MissLimits = MissLimits()  # noqa: RUF009
    meaning: str | None = None
    model_id: str | None = None
    clauses: tuple[Clause, ...] = ()  # what the caller knows of the rows, for the guarantee
    notes: tuple[str, ...] = ()
    vet_labels: bool = False  # whether to refuse labels that look copied from the model
    wrapped: bool = False  # whether `CertifiedClassifier` is the caller, whose keywords differ

    @classmethod
    def checked(
        cls,
        delta: float,
        target: TargetLike,
        random_state: Seed,
        n_jobs: int | None = None,
        *,
        sampled: Rates = None,
        shape: str = "monotone",
        combine: str = "cells",
        whole: bool = False,
        max_miss: MaxMiss = None,
        meaning: str | None = None,
        model_id: str | None = None,
        vet_labels: bool = False,
    ) -> Self:
        if n_jobs is not None and n_jobs != -1:
            n_jobs = as_count(n_jobs, "n_jobs")
        delta = as_probability(delta, "delta")
        if delta < 1e-100:
            raise InputError(f"delta={delta:g} is too small to compute with; use 1e-100 or more")
        _require_among("shape", shape, get_args(Shape))
        _require_among("combine", combine, get_args(Combine))
        if meaning is not None and not (isinstance(meaning, str) and meaning.strip()):
            raise InputError(
                f"meaning={meaning!r} must be words, such as 'the label is in the top 3'"
            )
        if not isinstance(model_id, str | None):
            raise InputError(f"model_id={model_id!r:.60} must be text, such as 'v7'")
        settings = cls(
            delta=delta,
            targets=Targets.of(target),
            seed=as_seed(random_state),
            n_jobs=n_jobs,
            sampled=Sampling.of(sampled),
            unimodal=shape == "unimodal",
            additive=combine == "additive",
            whole=bool(whole),
            max_miss=MissLimits.of(max_miss),
            meaning=meaning,
            model_id=model_id,
            vet_labels=vet_labels,
        )
        require_combinable(settings.options)
        return settings

    @property
    def options(self) -> set[Option]:
        """Those that the settings hold. The rows bring the others."""
        chosen = {
            Option.NO_TARGET: not self.targets,
            Option.SAMPLED: self.sampled,
            Option.SHAPE: self.unimodal,
            Option.COMBINE: self.additive,
            Option.WHOLE: self.whole,
            Option.MAX_MISS: self.max_miss,
            Option.MEANING: self.meaning,
        }
        return {option for option, value in chosen.items() if value}

    def for_units(self, per_unit: bool) -> Self:
        return replace(self, sampled=replace(self.sampled, per_unit=per_unit))

    def knowing(self, *clauses: Clause) -> Self:
        return replace(self, clauses=self.clauses + clauses)

    @property
    def unit_keyword(self) -> str:
        return "groups= in fit" if self.wrapped else "unit= (--unit)"

    def wants_classes(self, per_class: bool | None, predicted: bool = True) -> bool | None:
        """Whether each predicted class gets floors of its own. None leaves it to their number."""
        if self.whole:  # a unit has no class
            require_combinable({Option.WHOLE, *([Option.PER_CLASS] if per_class else [])})
            return False
        if predicted and self.targets.by_class:  # such targets mean nothing to pooled floors
            return True
        return per_class if per_class is None else bool(per_class)

    def stated_in(self, header: Header, by_group: bool = False) -> Header:
        """The header with what the user said about the rows, in its fields and its guarantee.

        `by_group` says that a unit gave one row to each group.
        """
        promise = header.guarantee
        if self.whole:
            event = "every row of a unit is right and none is missing"
            promise = replace(promise, event=event).adding(_WHOLE)
        if self.meaning:
            promise = replace(promise, event=f"{promise.event} (meaning: {self.meaning})")
        promise = promise.adding(*self.clauses)
        if self.sampled.per_unit:
            promise = promise.adding(*_unit_clauses(by_group))
        if self.sampled:
            kept = f"rows were kept at random by true label: {self.sampled}, and all others"
            promise = promise.adding(Clause(Topic.DATA, kept))
        if promise.delta:  # a noise-free promise holds however the rows were chosen
            promise = promise.adding(_UNCHOSEN)
        promise = promise.adding(*self.max_miss.clauses(self.sampled.per_unit))
        return replace(
            header,
            guarantee=promise,
            notes=self.notes + header.notes,
            meaning=self.meaning,
            per_unit=self.sampled.per_unit,
            sampled=self.sampled,
            max_miss=self.max_miss,
            model_id=self.model_id,
        )


def _unit_clauses(by_group: bool) -> tuple[Clause, Clause]:
    if by_group:
        return (
            Clause(
                Topic.UNIT_IN_GROUP, "a row drawn at random from a new unit's rows in that group"
            ),
            Clause(Topic.DATA, "units are independent (one row of each was kept in each group)"),
        )
    return (
        Clause(Topic.UNIT, "a row drawn at random from a new unit"),
        Clause(Topic.DATA, "units are independent (one row of each was kept)"),
    )


def _require_among(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name}={value!r} must be one of {listing(choices)}")


def as_seed(random_state: Seed) -> int:
    """A seed from a whole number, a NumPy generator, or None for a fresh one."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    return as_count(random_state, "random_state", least=0) % 2**63
