"""Floors for labels whose probabilities change slowly. Proof: docs/proofs/lipschitz.md."""

from surefloor.methods.lipschitz.assumption import Lipschitz
from surefloor.methods.lipschitz.fit import LipschitzCertificate

__all__ = ["Lipschitz", "LipschitzCertificate"]
