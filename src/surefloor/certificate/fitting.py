"""What `certify` and an assumption know of each other."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from surefloor.certificate.decisions import TargetLike, Targets
from surefloor.certificate.labelled import LabelCertificate
from surefloor.data.arrays import as_count, as_probability
from surefloor.data.batches import Batches
from surefloor.data.rows import LabelledRows
from surefloor.errors import InputError


@dataclass(frozen=True)
class Settings:
    """The checked arguments that every fit takes."""

    delta: float = 0.05
    targets: Targets = Targets(0.95)  # noqa: RUF009
    seed: int = 0
    n_jobs: int | None = None

    @classmethod
    def checked(
        cls, delta: float, target: TargetLike, random_state: Any, n_jobs: int | None = None
    ) -> "Settings":
        if n_jobs is not None and n_jobs != -1:
            n_jobs = as_count(n_jobs, "n_jobs")
        if (delta := as_probability(delta, "delta")) < 1e-100:
            raise InputError(f"delta={delta:g} is too small to compute with; use 1e-100 or more")
        return cls(delta, Targets.of(target), as_seed(random_state), n_jobs)


def as_seed(random_state: Any) -> int:
    """A seed from a whole number, a NumPy generator, or None for a fresh one."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    return as_count(random_state, "random_state", least=0) % 2**63


class Assumption(ABC):
    """Prior knowledge about the labels. Each subclass holds its settings and makes one kind."""

    _takes_groups: ClassVar[bool] = False
    _streams: ClassVar[bool] = False  # whether the fit works in bounded memory

    @abstractmethod
    def _certify(self, rows: Batches[LabelledRows], settings: Settings) -> LabelCertificate: ...
