"""The assumption that points with different labels lie a margin apart."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from surefloor.certificate import Assumption, Guarantee, Header, Schema, Settings
from surefloor.certificate.assumption import Traits
from surefloor.data import arrays
from surefloor.data.arrays import Features, Numbers
from surefloor.data.batches import Batches, gather
from surefloor.data.rows import Census, LabelledRows
from surefloor.errors import InputError
from surefloor.features.margin.fit import MarginFit
from surefloor.features.margin.ruler import Ruler
from surefloor.features.margin.spreading import spread

_NOTABLE_ALLOWANCE = 0.1
_MORE_PRECISION = "subtract a common offset from the features, and compute them in float64"


@dataclass(frozen=True, eq=False)
class Margin(Assumption):
    """Each point has one label, and points with different labels are at least `margin` apart.

    A label spreads through steps strictly shorter than the margin, and gets floor 1 wherever it
    arrives alone. Every new row must be a point that can really occur: one made up between two
    classes may be given either. Proof: docs/proofs/margin.md.

    Parameters
    ----------
    margin
        The least Euclidean distance between two points with different labels. For noise-free
        labels that are λ-Lipschitz, it is 1 / λ.
    unlabeled
        More points that can really occur, with the columns of X. Labels spread through them.

    Examples
    --------
    >>> import surefloor as sf
    >>> cert = sf.certify([0, 10], ["a", "b"], sf.Margin(1.5, unlabeled=[1, 2, 3]))
    >>> cert.floor([4, 6, 9])
    array([1., 0., 1.])
    """

    margin: float
    unlabeled: Numbers | None = field(default=None, repr=False)

    _traits: ClassVar[Traits] = Traits(noise_free=True)

    def __post_init__(self) -> None:
        arrays.as_positive(self.margin, "margin")

    def _fit(self, rows: Batches[LabelledRows], settings: Settings) -> MarginFit:
        labelled = gather(rows)
        census = Census.of(labelled)
        classes = census.classes()
        unlabeled = self._unlabeled(census)
        points = np.concatenate([labelled.features.values, unlabeled.values]) + 0.0

        # The margin is rounded too: float32(0.1) is above 0.1.
        given = (labelled.features, unlabeled, arrays.as_features([self.margin], "margin"))
        epsilon = max(features.epsilon for features in given)
        ruler = Ruler(
            margin=float(self.margin),
            size=float(abs(points).max()),
            width=census.width,
            epsilon=epsilon,
        )
        notes = _check_precision(ruler)

        labels = labelled.labels.among(classes)
        known = spread(points, labels, scaled=ruler.scaled(points), reach=ruler.reach)

        words = (
            "labels have no noise, and any two points with different labels, among the labelled, "
            f"unlabelled and new rows, are at least {ruler.margin:.15g} apart"
        )
        guarantee = Guarantee.of(
            event="a label is the true one",
            inputs=["the features"],
            assumption=words,
            delta=0,
            rows=census.rows,
        )
        header = Header(guarantee, settings.targets, digest=census.digest, notes=notes)
        return MarginFit(header=header, schema=Schema.of(census, classes), ruler=ruler, known=known)

    def _unlabeled(self, census: Census) -> Features:
        given: Numbers = [] if self.unlabeled is None else self.unlabeled
        features = arrays.query_features(given, "unlabeled", census.names, census.width)
        arrays.require_finite(features.values, "unlabeled", features.names)
        return features


def _check_precision(ruler: Ruler) -> tuple[str, ...]:
    cause = f"coordinates as large as {ruler.size:.3g} are rounded"
    if ruler.reach == 0:
        raise InputError(
            f"{cause} too coarsely to measure margin={ruler.margin:g}; {_MORE_PRECISION}"
        )
    if ruler.allowance > _NOTABLE_ALLOWANCE:
        return (f"{cause}, which costs {ruler.allowance:.0%} of the margin; {_MORE_PRECISION}",)
    return ()
