"""The assumption that makes X a risk score."""

from dataclasses import dataclass
from typing import ClassVar

from surefloor.certificate import Assumption, Fit, Settings
from surefloor.certificate.assumption import Traits
from surefloor.data.batches import Batches
from surefloor.data.labels import Label
from surefloor.data.rows import LabelledRows
from surefloor.scores.fitting import fit_curves
from surefloor.scores.intake.arguments import read_risk


@dataclass(frozen=True)
class Monotone(Assumption):
    """X is one risk score, and P(positive | risk) does not fall as the risk rises.

    Gives floors for both labels, each with its own target. Proofs: docs/proofs/band.md and
    docs/proofs/target-test.md.

    Parameters
    ----------
    positive
        The label that a high risk points to. It may be left out when it is 1 or True.

    Examples
    --------
    >>> import surefloor as sf
    >>> cert = sf.certify([0.1] * 99 + [0.9] * 99, ["ok"] * 99 + ["bad"] * 99, sf.Monotone("bad"))
    >>> cert.predict([0.05, 0.95]).tolist()
    ['ok', 'bad']
    """

    positive: Label | None = None

    _traits: ClassVar[Traits] = Traits(takes_rates=True, streams=True, on_score=True)

    def _fit(self, rows: Batches[LabelledRows], settings: Settings) -> Fit:
        return fit_curves(read_risk(rows, settings, self.positive), settings)
