"""Floors of 0 or 1, when different labels lie a margin apart. Proof: docs/proofs/margin.md."""

from surefloor.features.margin.assumption import Margin

__all__ = ["Margin"]
