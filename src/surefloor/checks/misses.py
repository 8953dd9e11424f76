"""Testing a certificate's limits on misses against new rows. Proof: docs/proofs/misses.md."""

from collections import Counter
from dataclasses import dataclass
from typing import Final, Self

import numpy as np

from surefloor.bounds.binomial import lower
from surefloor.certificate import Policy
from surefloor.certificate.decisions import Totals
from surefloor.certificate.promise import percent
from surefloor.certificate.targets import MissLimits
from surefloor.data.arrays import Bools, Floats
from surefloor.data.batches import take
from surefloor.data.hashing import Hashes
from surefloor.data.labels import Labels, spelling
from surefloor.data.units import one_per_unit
from surefloor.errors import InputError

MISSES: Final = "misses"  # a kind of set: the rows of one true class
UNTESTED = (
    "the limit on misses was not tested, since that takes the true labels; give them as y (--label)"
)
_BY_CHANCE = 1e-4  # how often a random sample may be refused for holding only accepted rows

MissCounts = Counter[tuple[int, bool]]  # rows, by the place of their limit and whether missed


@dataclass(frozen=True)
class ClassRows:
    """The new rows of the classes that have a limit; with units, one of each class from each."""

    label: Labels  # its values are those of the limits, in their order
    missed: Bools
    units: Hashes | None

    @classmethod
    def of(cls, limits: MissLimits, truth: Labels, missed: Bools, units: Hashes | None) -> Self:
        labels = tuple(label for label, _ in limits.by_class)
        places = truth.among(labels)
        rows: Self = take(cls(Labels(labels, places), missed, units), places >= 0)
        if units is None or not len(rows.missed):
            return rows
        return one_per_unit(rows, 0, [rows.label])

    def counts(self) -> MissCounts:
        sums = np.bincount(2 * self.label.codes + self.missed).tolist()
        return Counter({(at // 2, bool(at % 2)): rows for at, rows in enumerate(sums) if rows})


def require_reviewed_rows(policy: Policy, totals: Totals) -> None:
    """Floors can be tested on accepted rows alone. A limit cannot: its class is mostly elsewhere.

    Skipping the test would hide a model that has begun to accept everything, so this refuses.
    """
    if not (policy.fit.header.max_miss and policy.cutoffs) or totals.accepted < totals.rows:
        return
    usual = min(sum(cutoff.share for cutoff in policy.cutoffs.each), 1)
    if usual**totals.rows < _BY_CHANCE:
        raise InputError(
            f"all {totals.rows:,} of these rows are accepted, against {usual:.0%} at the fit, so "
            "they cannot test the limit on misses. Give a random sample of all rows, with those "
            "that went to review; or, to test only the floors, give correct= (--correct) in place "
            "of the true labels. If these are all the rows, the scores have changed: fit again"
        )


def allowed_shares(policy: Policy, per_unit: bool) -> Floats:
    """The most of each class that is missed if its limit holds, among the rows as kept."""
    limits = dict(policy.fit.header.max_miss.by_class)
    shares = np.array(list(limits.values()))
    if per_unit:  # thinning a class changes the weights of its units
        shares = shares / policy.sampled.rates_of(limits)
    return np.minimum(shares, 1)


@dataclass(frozen=True)
class LimitCheck:
    """One true class, of which at most the share `limit` should be accepted with another label.

    Attributes
    ----------
    at_least
        An exact lower bound on that share. The check fails if it is above `limit`.
    """

    label: str
    limit: float
    rows: int
    missed: int
    at_least: float

    @classmethod
    def all(
        cls, policy: Policy, counts: MissCounts, per_unit: bool, alpha: float
    ) -> tuple[Self, ...]:
        """One for each limit. They share `alpha`."""
        limits = policy.fit.header.max_miss.by_class
        checks = []
        for place, share in enumerate(allowed_shares(policy, per_unit).tolist()):
            missed = counts[place, True]
            rows = missed + counts[place, False]
            at_least = float(lower(missed, rows, alpha / len(limits)))
            checks.append(cls(spelling(limits[place][0]), share, rows, missed, at_least))
        return tuple(checks)

    @property
    def failed(self) -> bool:
        return self.at_least > self.limit

    def __str__(self) -> str:
        if not self.rows:
            return f"The limit on misses of {self.label!r} is untested: no row has that true label."
        result = "broken" if self.failed else "not contradicted"
        return (
            f"The limit of {percent(self.limit)} on misses of {self.label!r} is {result}: "
            f"{self.missed:,} of its {self.rows:,} rows ({self.missed / self.rows:.1%}) were "
            "accepted with another label."
        )
