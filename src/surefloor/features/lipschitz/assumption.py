"""The assumption, and its fit: plan, tally, merge, certify."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from surefloor.bounds.binomial import MAX_ALPHA
from surefloor.certificate import Assumption, Header, Schema, Settings
from surefloor.certificate.assumption import Traits
from surefloor.certificate.promise import Guarantee, percent
from surefloor.data.arrays import Features, as_number
from surefloor.data.batches import Batches
from surefloor.data.rows import LabelledRows
from surefloor.errors import AssumptionRefuted, InputError, counted, listing
from surefloor.features.lipschitz.cells import SMALLEST_CELL, build_cones
from surefloor.features.lipschitz.fit import LipschitzFit
from surefloor.features.lipschitz.forest import Forest, require_unchanged
from surefloor.features.lipschitz.metric import Constant
from surefloor.features.lipschitz.pruning import prune
from surefloor.features.lipschitz.refutation import Crossing, steepest_crossing
from surefloor.features.lipschitz.sample import FirstPass, PointSample
from surefloor.features.lipschitz.scales import SCALES

_TRIVIAL_FLOOR = 0.05
_NEARLY_ALL = 0.95
_POINTS_CHECKED = 512


@dataclass(frozen=True)
class Lipschitz(Assumption):
    """Each label's probability changes slowly with the features. Any number of labels.

    With probability 1 - delta over the labels, no floor exceeds its label's probability, at any
    point. The rows must be labelled independently; their features may be distributed in any way.
    The floors are useful in up to about three intrinsic dimensions.
    Proof: docs/proofs/lipschitz.md.

    The constant must come from knowledge of the problem. Rows can show that it is too small, and
    the fit then raises `AssumptionRefuted`, but they can never show that it is large enough.

    Parameters
    ----------
    constant
        The most that any label's probability changes for each unit of Euclidean distance.
        For columns in different units, give one for each feature, as a sequence or as a mapping
        by column name. The change between two points is then at most
        `sqrt(sum((constant * difference) ** 2))`, and 0 marks a feature that does not matter.
        That says more than a limit on each feature moved alone: if such limits are all that you
        know, multiply each by the square root of the number of features.
    scale
        "probability", or "log-odds" if it is log(p / (1 - p)) that changes so slowly. That holds
        for a logistic truth, with the greatest distance between two classes' weight vectors as
        the constant, and gives much higher floors near 1.

    Examples
    --------
    >>> import numpy as np, surefloor as sf
    >>> rng = np.random.default_rng(0)
    >>> X = rng.random(10_000)
    >>> cert = sf.certify(X, rng.random(10_000) < X, sf.Lipschitz(1.0))
    >>> bool(0.8 < cert.floor([0.95])[0] < 0.95)
    True
    """

    constant: float | Sequence[float] | Mapping[str, float]
    scale: str = "probability"

    _traits: ClassVar[Traits] = Traits(streams=True)

    def __post_init__(self) -> None:
        if not isinstance(self.scale, str) or self.scale not in SCALES:
            raise InputError(f"scale={self.scale!r} must be 'probability' or 'log-odds'")
        object.__setattr__(self, "constant", _checked(self.constant))

    def _fit(self, rows: Batches[LabelledRows], settings: Settings) -> LipschitzFit:
        scale = SCALES[self.scale]
        n_jobs = settings.n_jobs

        # The first pass shapes the cells, from the features alone.
        first = rows.fold(partial(FirstPass.of, settings.seed))
        census = first.census
        schema = Schema.of(census, census.classes())
        forest = Forest.plan(first.sample, self._in_order(schema), settings.seed, n_jobs)

        # The second pass counts the labels in them.
        tally = rows.fold(partial(forest.tally, schema.classes, n_jobs))
        require_unchanged(tally.rows == census.rows)
        cones = build_cones(forest, tally, len(schema.classes), settings.delta, n_jobs)
        metric = forest.metric
        del forest, tally  # free their memory before the searches

        # If the cells' own bounds need a steeper slope than was stated, the constant is refuted.
        crossing = steepest_crossing(cones, n_jobs)
        slope = crossing.slope * scale.least_stretch
        smallest = min(slope * metric.unit, sys.float_info.max)
        if slope > metric.slope:
            message = self._refusal(crossing, smallest, schema, settings.delta)
            raise AssumptionRefuted(message, smallest_constant=smallest)

        guarantee = Guarantee.of(
            event="a label is the true one",
            inputs=["the features"],
            assumption=self._in_words(metric.constant, schema),
            delta=settings.delta,
            rows=census.rows,
        )
        header = Header(guarantee, settings.targets, census.digest)

        kept, active = prune(cones, scale, metric.slope, n_jobs)
        fitted = LipschitzFit(
            header=header,
            schema=schema,
            smallest_constant=smallest,
            metric=metric,
            scale=scale,
            cones=kept,
            active=active,
            n_jobs=n_jobs,
        )
        return fitted.with_header(notes=_advice(fitted, first.sample))

    def _in_order(self, schema: Schema) -> Constant:
        """The constant, with those of single features in the order of the columns."""
        if isinstance(self.constant, Mapping):
            if schema.names is None:
                raise InputError(
                    "constant names its features, but X has no column names; pass a data frame, "
                    "or the constants as a list in column order"
                )
            if set(self.constant) != set(schema.names):
                raise InputError(
                    f"constant names {listing(self.constant)}, but X has the columns "
                    f"{listing(schema.names)}; give one constant for each column"
                )
            return tuple(self.constant[name] for name in schema.names)

        if not isinstance(self.constant, Sequence):
            return self.constant
        if len(self.constant) != schema.width:
            raise InputError(
                f"constant has {counted(len(self.constant), 'number')}, but X has "
                f"{counted(schema.width, 'column')}; give one number, or one for each column"
            )
        return tuple(self.constant)

    def _in_words(self, constant: Constant, schema: Schema) -> str:
        changes = "probability changes" if self.scale == "probability" else "log-odds change"
        opening = f"the rows are labelled independently and each label's {changes} by at most"
        if not isinstance(constant, tuple):
            return f"{opening} {constant:.15g} for each unit of Euclidean distance"
        names = schema.names or [f"column {place}" for place in range(schema.width)]
        each = ", ".join(f"{name}: {c:.15g}" for name, c in zip(names, constant, strict=True))
        return (
            f"{opening} the Euclidean distance between two rows once each feature is multiplied "
            f"by its constant ({each})"
        )

    def _refusal(self, crossing: Crossing, smallest: float, schema: Schema, delta: float) -> str:
        stated = "the constants"
        needed = f"constants at least {smallest:.6g} times as large"
        if isinstance(self.constant, float):
            stated = f"constant={self.constant:g}"
            needed = f"a constant of at least {smallest:.6g}"
        return (
            f"the labelled rows refute {stated} on the {self.scale} scale, with "
            f"{percent(1 - delta)} confidence: the probability of "
            f"{schema.classes[crossing.label]!r} is at least {crossing.floor:.3f} in one cell and "
            f"at most {crossing.ceiling:.3f} in another, which needs {needed}. The true constant "
            "may be far larger: choose it from what you know of the problem, or use certify_scores "
            "(--score), which needs no constant"
        )


def _checked(constant: Any) -> float | tuple[float, ...] | dict[str, float]:
    if hasattr(constant, "keys") and any(isinstance(key, str) for key in dict(constant)):
        named = dict(constant).items()
        return {str(key): _not_negative(value, f"constant[{key!r}]") for key, value in named}
    if isinstance(constant, Mapping):
        raise InputError(
            f"constant={constant!r:.60} must map column names to numbers; for columns without "
            "names pass a list"
        )

    # Arrays and series become plain lists.
    values = constant.tolist() if hasattr(constant, "tolist") else constant
    values = values.to_list() if hasattr(values, "to_list") else values
    if isinstance(values, Sequence) and not isinstance(values, str | bytes):
        return tuple(_not_negative(value, f"constant[{i}]") for i, value in enumerate(values))
    return _not_negative(values, "constant")


def _not_negative(value: object, name: str) -> float:
    number = as_number(value, name)
    if number < 0:
        raise InputError(f"{name}={value!r} must be 0 or more")
    return number


def _advice(fitted: LipschitzFit, sample: PointSample) -> tuple[str, ...]:
    rows = fitted.header.guarantee.rows
    delta = min(fitted.header.guarantee.delta, MAX_ALPHA)
    floors = fitted.floors_at(Features(sample.points[:_POINTS_CHECKED])).max(axis=1)
    notes = []
    if np.average(floors < _TRIVIAL_FLOOR, weights=sample.counts[: len(floors)]) >= _NEARLY_ALL:
        notes.append(
            f"nearly all floors are trivial (below {_TRIVIAL_FLOOR} even at the labelled rows): "
            "there are too many dimensions or too few rows for this constant; certify a model's "
            "scores with certify_scores (--score) instead"
        )

    levels = fitted.header.targets.for_labels(fitted.schema.classes)
    target = min((level for level in levels if level), default=None)
    if target:
        # The bound of k rows that all agree is alpha ** (1 / (k - 1)).
        needed = max(math.ceil(1 + math.log(delta) / math.log(target)), SMALLEST_CELL)
        if rows < needed:
            notes.append(
                f"{counted(rows, 'labelled row')} cannot reach the target of {percent(target)}: "
                f"it takes at least {needed:,} that agree, and many more if they lie apart"
            )
    return tuple(notes)
