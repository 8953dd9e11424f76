"""Floors for labels whose probabilities change slowly. Proof: docs/proofs/lipschitz.md."""

from surefloor.features.lipschitz.assumption import Lipschitz

__all__ = ["Lipschitz"]
