"""Floors of 0 or 1, when a known class holds the truth. Proof: docs/proofs/version-space.md."""

from surefloor.features.version_space.oracle import HypothesisClass
from surefloor.features.version_space.realizable import Realizable

__all__ = ["HypothesisClass", "Realizable"]
