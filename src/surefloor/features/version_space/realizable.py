"""The assumption that a known class holds the true labelling."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike

from surefloor.certificate import Assumption, Guarantee, Header, Schema, Settings
from surefloor.certificate.assumption import Traits
from surefloor.data.arrays import Floats, as_number
from surefloor.data.batches import Batches, gather
from surefloor.data.labels import Label, Sides, as_label
from surefloor.data.rows import Census, LabelledRows
from surefloor.errors import AssumptionRefuted, InputError, counted, listing
from surefloor.features.version_space.fit import BUILT_IN, RealizableFit
from surefloor.features.version_space.oracle import HypothesisClass, OracleSpace
from surefloor.features.version_space.rules import RuleSpace
from surefloor.features.version_space.space import Conflict, Sample, VersionSpace

_WITH_NOISE = (
    "for noisy labels use Lipschitz (--lipschitz), Monotone (--risk) or certify_scores (--score)"
)


class Predictor(Protocol):
    def predict(self, X: Floats, /) -> ArrayLike: ...


@dataclass(frozen=True)
class Realizable(Assumption):
    """One hypothesis of a known class gives every point its true label, with no noise.

    A label gets floor 1 where all hypotheses that fit the labelled rows give it, and 0 elsewhere:
    El-Yaniv and Wiener's consistent selective strategy. The built-in classes decide this exactly,
    for the features as float64 numbers. Proof: docs/proofs/version-space.md.

    Parameters
    ----------
    hypotheses
        "halfspaces", "boxes", "thresholds" or "singletons"; or a list of rules (functions from a
        matrix to its labels) and fitted models; or a `HypothesisClass`. Only the first four can
        be saved. Only a list takes more than two labels.
    positive
        The label inside the box, above the threshold or at the single point, and the one that a
        `HypothesisClass` sees as True. It defaults to 1 or True. Halfspaces and lists need none.
    approximation_error
        The share of points that the best hypothesis gets wrong. Only 0 allows any floor.

    Examples
    --------
    >>> import surefloor as sf
    >>> cert = sf.certify([1, 2, 5, 6], [0, 0, 1, 1], sf.Realizable("thresholds"))
    >>> cert.floor([0, 3, 9])
    array([1., 0., 1.])
    """

    hypotheses: str | Sequence[Callable[[Floats], ArrayLike] | Predictor] | HypothesisClass
    _: KW_ONLY
    positive: Label | None = None
    approximation_error: float = 0.0

    _traits: ClassVar[Traits] = Traits(noise_free=True)

    def __post_init__(self) -> None:
        error = as_number(self.approximation_error, "approximation_error")
        if error < 0:
            raise InputError(f"approximation_error={error:g} is a share, and cannot be below 0")
        if error > 0:
            raise InputError(
                f"approximation_error={error:g} allows no useful floor: any one unsampled point "
                "could be among those that the class gets wrong, and no sample can tell which "
                f"(Proposition 2 of Ananthakrishnan, Ben-David and Lechner); {_WITH_NOISE}"
            )

        if self.positive is not None:
            as_label(self.positive, "positive")

        if isinstance(self.hypotheses, list | tuple):
            _require_rules(self.hypotheses)
            object.__setattr__(self, "hypotheses", tuple(self.hypotheses))
        elif not _is_class_of_hypotheses(self.hypotheses):
            raise InputError(
                f"hypotheses={self.hypotheses!r:.60} must be one of {listing(BUILT_IN)}, a list "
                "of rules or fitted models, or an object (not a class) with a method fits(X, y)"
            )

    def _fit(self, rows: Batches[LabelledRows], settings: Settings) -> RealizableFit:
        labelled = gather(rows)
        census = Census.of(labelled)
        try:
            space, classes, assumption = self._version_space(labelled, census.classes())
        except Conflict as conflict:
            named = self.hypotheses if isinstance(self.hypotheses, str) else "hypotheses"
            raise AssumptionRefuted(
                f"none of the {named} fits these {counted(len(conflict.rows), 'labelled row')}: "
                f"{listing(conflict.rows.tolist(), 30)} (counting from 0). Check their labels, "
                f"and positive= if there is one, or widen the class; {_WITH_NOISE}",
                rows=conflict.rows,
            ) from None

        guarantee = Guarantee.of(
            event="a label is the true one",
            inputs=["the features as float64 numbers"],
            assumption=assumption,
            delta=0,
            rows=census.rows,
        )
        header = Header(guarantee, settings.targets, census.digest)
        return RealizableFit(header, Schema.of(census, classes), space)

    def _version_space(
        self, rows: LabelledRows, seen: tuple[Label, ...]
    ) -> tuple[VersionSpace, tuple[Label, ...], str]:
        """The space, its labels, and the assumption in words."""
        positive = None if self.positive is None else as_label(self.positive, "positive")
        if isinstance(self.hypotheses, str):
            kind = BUILT_IN[self.hypotheses]
            width = rows.features.values.shape[1]
            if kind.one_feature and width > 1:
                raise InputError(
                    f"{kind.name} take one feature, but X has {width}; pick a column, or use "
                    "'boxes' or 'halfspaces'"
                )
            if kind.symmetric and positive is None and seen not in ((0,), (-1,), (1,)):
                positive = seen[-1]
            sides = Sides.of(seen, positive, f"Realizable({kind.name!r})")

            # Check against all the rows, but keep only those that the floors depend on.
            full = kind(_sample(rows, sides), sides).checked()
            space = kind(full.essential(), sides)
            return space, sides.classes, _two_labels(sides, f"exactly {kind.region}")

        if isinstance(self.hypotheses, HypothesisClass):
            sides = Sides.of(seen, positive, "Realizable with a hypothesis class")
            oracle = OracleSpace(_sample(rows, sides), sides, self.hypotheses.fits).checked()
            region = f"exactly where some hypothesis of {type(self.hypotheses).__name__} says"
            return oracle, sides.classes, _two_labels(sides, region)

        listed = RuleSpace.of(self.hypotheses, rows, seen)
        words = f"a list of {counted(len(listed.rules), 'rule')} holds one that is never wrong"
        return listed, listed.classes, words


def _is_class_of_hypotheses(given: object) -> bool:
    """Whether it names a built-in class, or is an instance of the user's own."""
    if isinstance(given, str):
        return given in BUILT_IN
    return not isinstance(given, type) and isinstance(given, HypothesisClass)


def _require_rules(rules: Sequence[object]) -> None:
    if not rules:
        raise InputError("hypotheses is an empty list; give at least one rule or fitted model")
    for place, rule in enumerate(rules):
        if isinstance(rule, type) or not callable(getattr(rule, "predict", rule)):
            raise InputError(
                f"hypotheses[{place}] is {rule!r:.60}; give a function from X to labels, or a "
                "fitted model with predict"
            )


def _sample(rows: LabelledRows, sides: Sides) -> Sample:
    positive = rows.labels.among(sides.classes) == sides.positive
    return Sample.of(rows.features.values, positive, np.arange(len(rows)))


def _two_labels(sides: Sides, region: str) -> str:
    positive = sides.classes[sides.positive]
    return f"{sides.assumption} with no noise, and the label is {positive!r} {region}"
