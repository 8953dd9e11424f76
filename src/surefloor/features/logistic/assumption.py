"""The assumption that the log-odds of a label are linear in the features."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from surefloor.bounds.binomial import lower
from surefloor.bounds.likelihood.exact import Exact
from surefloor.bounds.likelihood.region import fit_region
from surefloor.certificate import Assumption, Guarantee, Header, Schema, Settings
from surefloor.certificate.assumption import Traits
from surefloor.certificate.promise import floor_text
from surefloor.data.arrays import Bools, Features, Floats
from surefloor.data.batches import Batches, gather
from surefloor.data.labels import Label, Sides, as_label
from surefloor.data.rows import Census, LabelledRows
from surefloor.errors import AssumptionRefuted, InputError, counted, listing
from surefloor.features.logistic.fit import LogisticFit

_PROBES = 17  # labelled rows whose floors show whether any row is likely to be accepted
_ROWS_A_WEIGHT = 20  # of the rarer label; with fewer, a false assumption is rarely refuted
_SLOW = 1000  # rows scored a second


@dataclass(frozen=True)
class Logistic(Assumption):
    """There are two labels, and their log-odds are linear in the features.

    A floor is the lowest probability over a confidence region for the weights. It works in many
    dimensions and any units, but the assumption is strong, and most raw tables refute it. With few
    rows, the saved certificate contains them. Proof: docs/proofs/logistic.md.

    Parameters
    ----------
    positive
        The label whose log-odds the guarantee names; by default the last in sorted order. It
        changes no floor.

    Examples
    --------
    >>> import surefloor as sf
    >>> y = [0] * 490 + [1] * 10 + [0] * 10 + [1] * 490
    >>> sf.certify([-1] * 500 + [1] * 500, y, sf.Logistic()).accept([0, 2])
    array([False,  True])
    """

    positive: Label | None = None

    _traits: ClassVar[Traits] = Traits(takes_rates=True)

    def __post_init__(self) -> None:
        if self.positive is not None:
            as_label(self.positive, "positive")

    def _fit(self, rows: Batches[LabelledRows], settings: Settings) -> LogisticFit:
        labelled = gather(rows)
        census = Census.of(labelled)
        sides = self._sides(census.classes())

        settings.targets.require(sides.classes)
        settings.sampled.require_among(sides.classes)
        if settings.sampled and settings.sampled.per_unit:
            raise InputError(
                f"Logistic cannot take both sampled= (--sampled) and {settings.unit_keyword}, "
                "because a row's chance to be kept then depends on its unit's size. Keep one row "
                "of each unit before you sample, and give only the rates"
            )
        if census.rows <= census.width + 1:
            raise InputError(
                f"too few rows for Logistic: {counted(census.rows, 'labelled row')} for "
                f"{counted(census.width, 'column')}. It needs more than {census.width + 1:,}, and "
                "about 100 per column for useful floors; label more rows, use fewer columns, or "
                "certify a model's scores instead"
            )

        linear = f"the log-odds of {sides.classes[sides.positive]!r} are linear in the features"
        positive = labelled.labels.among(sides.classes) == sides.positive
        try:
            region = fit_region(labelled.features.values, positive, settings.delta, settings.seed)
        except AssumptionRefuted as evidence:
            raise AssumptionRefuted(
                f"the rows refute the assumption that {linear}: {evidence}. Add columns that let "
                "the log-odds bend (splines, products) and certify on fresh rows, or certify a "
                "model's scores instead, which assumes far less"
            ) from None

        guarantee = Guarantee.of(
            event="a label is the true one",
            inputs=["the features"],
            assumption=f"{sides.assumption}, and {linear}",
            delta=settings.delta,
            rows=census.rows,
        )
        header = Header(guarantee, settings.targets, census.digest, sampled=settings.sampled)
        fit = LogisticFit(
            header=header, schema=Schema.of(census, sides.classes), sides=sides, region=region
        )

        # Too few rows could not have refuted the assumption, so simple counts cap the floors.
        untested = _untested(fit, positive)
        if untested:
            estimate = region.estimate(labelled.features.values)
            negative_cap = _cap(-estimate, ~positive, settings.delta)
            positive_cap = _cap(estimate, positive, settings.delta)
            fit = replace(fit, caps=np.array([negative_cap, positive_cap]))

        notes = (*untested, *_shortfall(fit, labelled.features), *_slowness(fit))
        return fit.with_header(notes=notes)

    def _sides(self, seen: tuple[Label, ...]) -> Sides:
        if len(seen) > 2:
            raise InputError(
                f"Logistic takes two labels, but the rows hold {listing(seen)}; certify one label "
                "against the rest, or make the label whether a model's prediction is right"
            )
        # Where the rows hold only 0 or only 1, Sides supplies the other.
        unnamed = None if seen in ((0,), (1,)) else seen[-1]
        return Sides.of(seen, unnamed if self.positive is None else self.positive, "Logistic")


def _untested(fit: LogisticFit, positive: Bools) -> list[str]:
    """A note when the rows are too few to refute the assumption, even where it is far off."""
    sides = fit.sides
    needed = _ROWS_A_WEIGHT * fit.region.basis.rank
    count, rarer = min((positive.sum(), sides.positive), ((~positive).sum(), sides.negative))
    if not 0 < count < needed:  # one label alone gives no slope to carry too far
        return []
    return [
        f"too few rows to test that the log-odds are linear: {counted(int(count), 'row')} of "
        f"{fit.classes[rarer]!r}, where about {needed:,} are needed. If they are not linear, "
        "floors can be far too high, so each label's floors are capped by a bound from simple "
        "counts. Label more rows, or audit with fresh labels before you rely on them"
    ]


def _cap(log_odds: Floats, has_label: Bools, delta: float) -> float:
    """The best lower bound on a label's share among the rows that seem surest to have it.

    It is no floor, since the labels chose the rows. It only lowers floors.
    """
    order = np.lexsort((has_label, -log_odds))
    sizes = np.unique(np.geomspace(1, len(has_label), 200).astype(int))
    agreeing = np.cumsum(has_label[order])[sizes - 1]
    return float(lower(agreeing, sizes, delta).max())


def _shortfall(fit: LogisticFit, features: Features) -> list[str]:
    """A note when labelled rows from one end of the fitted log-odds to the other all fall short."""
    targets = np.array([level or np.inf for level in fit.header.targets.for_labels(fit.classes)])
    if np.isinf(targets).all():
        return []

    order = np.argsort(fit.region.estimate(features.values))
    probes = features.values[order[np.linspace(0, len(order) - 1, _PROBES).astype(int)]]
    floors = fit.floors_at(Features(probes))
    if (floors >= targets).any():
        return []
    return [
        "few rows or none will reach the target: the floors of the labelled rows go up to about "
        f"{floor_text(floors.max(), 2)}, from {counted(len(order), 'row')} for "
        f"{counted(fit.region.basis.rank, 'weight')}; label more rows, use fewer or more "
        "informative columns, or lower the target"
    ]


def _slowness(fit: LogisticFit) -> list[str]:
    shape = fit.region.shape
    if not isinstance(shape, Exact) or shape.speed > _SLOW:
        return []
    return [
        f"scoring will be slow, about {counted(shape.speed, 'row')} a second, because each floor "
        "is solved from all the labelled rows. To score millions of rows, train the model on "
        "other rows and certify its scores instead"
    ]
