"""The rates at which rows were kept by true label, and how they tilt the odds.

Proof: docs/proofs/sampling.md.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefloor.certificate.promise import percent
from surefloor.certificate.storage import Contents
from surefloor.data.arrays import Floats, as_number
from surefloor.data.labels import Index, Label, as_label, distinct
from surefloor.errors import InputError, abridged, listing

Rates = Mapping[Any, float] | None
_LEAST_RATE = 1e-9
_ROUNDING = 1e-14  # far above that of the five operations in `tilt`


@dataclass(frozen=True)
class KeepRates:
    """The least and the greatest rate at which a hit, and a miss, may have been kept."""

    hit: tuple[float, float] = (1.0, 1.0)
    miss: tuple[float, float] = (1.0, 1.0)

    @property
    def max_odds_factor(self) -> float:
        """The odds of a hit among kept rows are at most this many times the true odds."""
        return self.hit[1] / self.miss[0]

    @property
    def min_odds_factor(self) -> float:
        return self.hit[0] / self.miss[1]

    def mirrored(self) -> "KeepRates":
        return KeepRates(self.miss, self.hit)


@dataclass(frozen=True)
class Sampling:
    """Labels that are not named were all kept."""

    rates: tuple[tuple[Label, float], ...] = ()
    per_unit: bool = False  # whether one row of each unit was drawn afterwards

    @classmethod
    def of(cls, sampled: Rates) -> "Sampling":
        if sampled is None:
            return cls()
        if not isinstance(sampled, Mapping):
            raise InputError(
                f"sampled={sampled!r:.60} must give each label's rate: {{'legit': 0.1}}"
            )
        rates = {
            as_label(label, "a label of sampled"): as_number(rate, f"sampled[{label!r}]")
            for label, rate in sampled.items()
        }
        if len(distinct(rates)) < len(sampled):
            raise InputError(f"sampled={sampled!r} must name each label once")
        if bad := [label for label, rate in rates.items() if not _LEAST_RATE <= rate <= 1]:
            raise InputError(
                f"sampled (--sampled) gives {bad[0]!r} the rate {rates[bad[0]]:g}; give the share "
                f"of its rows that was kept, from {_LEAST_RATE:g} to 1, such as 0.1 for a tenth"
            )
        return cls(tuple((label, rates[label]) for label in distinct(rates) if rates[label] < 1))

    def __bool__(self) -> bool:
        return bool(self.rates)

    def __str__(self) -> str:
        return abridged((f"{percent(rate)} of {label!r}" for label, rate in self.rates), 12)

    def require_among(self, labels: Iterable[Label]) -> None:
        """Refuse a rate for an unknown label: if misspelt, its rows would count as all kept."""
        index = Index(labels := distinct(labels))
        if unknown := [label for label, _ in self.rates if index.find(label) < 0]:
            raise InputError(
                f"sampled (--sampled) names {listing(unknown)}, but the labels are "
                f"{listing(labels)}; spell them the same way"
            )

    def notes(self, predicted: Iterable[Label] = ()) -> tuple[str, ...]:
        """`predicted` are the model's labels, where the true ones were not seen."""
        notes = []
        predicted = distinct(predicted)
        unknown = [label for label, _ in self.rates if Index(predicted).find(label) < 0]
        if predicted and unknown:
            notes.append(
                f"sampled names {listing(unknown)}, which is never predicted; if that is a "
                f"misspelling of one of {listing(predicted)}, fix it, or the ceilings are wrong"
            )
        if self and self.per_unit:
            notes.append(
                "with both unit= and sampled=, the floors are far lower, because they must hold "
                "for units of any size; if you can, keep one row of each unit before sampling"
            )
        return tuple(notes)

    def rates_of(self, labels: Iterable[Label]) -> Floats:
        index = Index([label for label, _ in self.rates])
        return np.array([*dict(self.rates).values(), 1.0])[[index.find(label) for label in labels]]

    def keeping(self, label: Label | None, only: Sequence[Label] = ()) -> KeepRates:
        """For hits that have this true label, or any if None. `only` lists all labels, if known."""
        named = dict(self.rates)
        least = min(named.values(), default=1.0)
        # A row that is kept may then be drawn from among fewer rows of its unit.
        gain = 1 / least if self.per_unit else 1.0
        if label is None:
            return KeepRates((least, gain), (least, gain))
        known = only if len(only) > 1 else list(named)
        its_place = Index(known).find(label)
        rates = self.rates_of(known).tolist()
        others = [rate for place, rate in enumerate(rates) if place != its_place]
        if len(only) < 2:
            others.append(1.0)  # of any label that was not named
        rate = float(self.rates_of([label])[0])
        return KeepRates((rate, rate * gain), (min(others), max(others) * gain))

    def contents(self) -> dict[str, Any] | None:
        rates = dict(self.rates)
        return {"labels": list(rates), "rates": np.array(list(rates.values()))} if self else None

    @classmethod
    def read(cls, file: Contents) -> "Sampling":
        labels = file.labels("labels")
        rates = file.floats("rates", len(labels), low=_LEAST_RATE, high=1).tolist()
        return cls(tuple(zip(labels, rates, strict=True)))


def tilt(probability: ArrayLike, factor: ArrayLike) -> Floats:
    """The probability whose odds are `factor` times as high."""
    p = np.asarray(probability, dtype=np.float64)
    return factor * p / (factor * p + (1 - p))  # type: ignore[operator]


def tilt_down(probability: ArrayLike, factor: ArrayLike) -> Floats:
    return tilt(probability, factor) * np.where(np.equal(factor, 1), 1, 1 - _ROUNDING)


def tilt_up(probability: ArrayLike, factor: ArrayLike) -> Floats:
    return tilt(probability, factor) * np.where(np.equal(factor, 1), 1, 1 + _ROUNDING)
