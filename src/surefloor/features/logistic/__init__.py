"""Floors given the whole input, if the log-odds are linear. Proof: docs/proofs/logistic.md."""

from surefloor.features.logistic.assumption import Logistic

__all__ = ["Logistic"]
